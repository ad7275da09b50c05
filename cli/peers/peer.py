"""What the benchmark needs from another library."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from clblas.workloads.case import Case, Work


class Contestant(NamedTuple):
    """A call on operands of its own, which is ready to repeat."""

    run: Callable[[], object]
    finish: Callable[[], object]
    # Its output after one run, if that can be checked.
    output: Callable[[], NDArray[Any]] | None = None
    # Seconds for its threads to stop spinning, before another is timed on the same cores.
    rest: float = 0


class Peer(Protocol):
    name: str

    def contestant(self, case: Case, work: Work) -> Contestant | None:
        """None if the library has no such routine."""


def arrays_of(work: Work) -> dict[str, NDArray[Any]]:
    return {name: value for name, value in work.arguments.items() if isinstance(value, np.ndarray)}


def shaped_like(array: NDArray[Any], raw: NDArray[np.uint8]) -> NDArray[Any]:
    return np.ndarray(array.shape, array.dtype, raw, strides=array.strides)
