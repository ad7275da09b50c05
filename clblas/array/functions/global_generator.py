"""`default_rng`, and numpy's older functions, which share one generator."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike

from clblas.array.functions.generator import Generator
from clblas.calls.arguments import Queue

# fmt: off
__all__ = [
    "Generator", "choice", "default_rng", "exponential", "gamma", "lognormal", "normal",
    "permutation", "rand", "randint", "randn", "random", "random_sample", "seed", "shuffle",
    "standard_exponential", "standard_gamma", "standard_normal", "uniform",
]
# fmt: on


def default_rng(seed: Any = None, *, device: Queue = None) -> Generator:
    """A generator on a device. The seed is what numpy's `SeedSequence` takes, or one of those."""
    return seed if isinstance(seed, Generator) else Generator(seed, device)


@functools.cache
def _shared() -> Generator:
    return Generator()


def seed(seed: Any = None) -> None:
    """Start the shared generator afresh. Recordings that draw from it follow."""
    _shared()._state.fill(Generator(seed)._state)


def _of_shared(method: Callable[..., Any]) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        return method(_shared(), *args, **kwargs)

    function.__name__, function.__doc__ = method.__name__, method.__doc__
    function.__signature__ = inspect.signature(functools.partial(method, None))  # type: ignore[attr-defined]
    return function


random, uniform = _of_shared(Generator.random), _of_shared(Generator.uniform)
normal, standard_normal = _of_shared(Generator.normal), _of_shared(Generator.standard_normal)
exponential, gamma = _of_shared(Generator.exponential), _of_shared(Generator.gamma)
lognormal, choice = _of_shared(Generator.lognormal), _of_shared(Generator.choice)
permutation, shuffle = _of_shared(Generator.permutation), _of_shared(Generator.shuffle)
standard_exponential = _of_shared(Generator.standard_exponential)
standard_gamma, random_sample = _of_shared(Generator.standard_gamma), random


def rand(*shape: int) -> Any:
    """`random`, with the lengths as separate arguments."""
    return random(shape)


def randn(*shape: int) -> Any:
    """`standard_normal`, with the lengths as separate arguments."""
    return standard_normal(shape)


def randint(low: Any, high: Any = None, size: Any = None, dtype: DTypeLike = int) -> Any:
    """Integers from `low` up to but without `high`, or from 0 up to `low`."""
    return _shared().integers(low, high, size, dtype)
