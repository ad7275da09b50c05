"""numpy's `Generator`, with its state and its numbers on a device."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clblas.array import creation
from clblas.array.functions import joining, making, maths, selecting, sorting, totals, ufuncs, views
from clblas.array.functions.conversion import asarray, device_array, element_on, returned
from clblas.array.functions.searching import searchsorted
from clblas.calls.arguments import Queue, count, describe
from clblas.calls.device_array import DeviceArray
from clblas.calls.operands import as_array, queue_for
from clblas.calls.plain_arrays import is_on_device
from clblas.core import indexing
from clblas.core.elements import Kind
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.routines.arrays.axes import one_axis
from clblas.routines.arrays.drawing import draw
from clblas.runtime.driver_errors import errors_of
from clblas.runtime.recorder import active_recorder

Dtype = DTypeLike | None
# From a population so many times its size, a sample is found by discarding repeated draws.
_SPARSE_SAMPLE, _SMALL_POPULATION = 16, 2**16


def _with_named_errors(method: Any) -> Any:
    @functools.wraps(method)
    def named(*args: Any, **kwargs: Any) -> Any:
        with errors_of(method.__name__):
            return method(*args, **kwargs)

    return named


class Generator:
    """Draws from Philox4x32-10. Make one with `default_rng`.

    Each draw advances a count on the device, so a recording gets fresh numbers at every run.
    """

    __module__ = "clblas.numpy.random"

    def __init__(self, seed: Any = None, device: Queue = None) -> None:
        entropy = making.asnumpy(seed).tolist() if is_on_device(seed) else seed
        try:
            is_ready = isinstance(seed, np.random.SeedSequence)
            self._seeds = seed if is_ready else np.random.SeedSequence(entropy)
        except (TypeError, ValueError) as error:
            raise ArgumentValueError(f"default_rng: seed is {describe(seed)}: {error}") from None
        words = self._seeds.generate_state(2, np.uint64)
        self._state = creation.asarray(words, queue=queue_for(device, {}))

    def __repr__(self) -> str:
        return "<clblas.numpy.random.Generator (Philox4x32-10)>"

    @_with_named_errors
    def spawn(self, n_children: int) -> list[Generator]:
        """New generators on this device, whose streams are independent of all others."""
        seeds = self._seeds.spawn(count("n_children", n_children))
        return [Generator(each, self._state.queue) for each in seeds]

    @_with_named_errors
    def random(self, size: Any = None, dtype: Dtype = None, out: Any = None) -> Any:
        """Uniform numbers from 0 up to but without 1."""
        return self._reals("uniform", 0, 1, size, dtype, out)

    @_with_named_errors
    def uniform(
        self, low: Any = 0.0, high: Any = 1.0, size: Any = None, *, dtype: Dtype = None
    ) -> Any:
        """Uniform numbers from `low` to `high`."""
        low, high = (_parameter(name, each) for name, each in (("low", low), ("high", high)))
        span = high * 1.0 - low
        _require((span >= 0) & (span < math.inf), "high - low must be finite and not negative")
        return self._reals("uniform", low, span, size, dtype)

    @_with_named_errors
    def standard_normal(self, size: Any = None, dtype: Dtype = None, out: Any = None) -> Any:
        """Normal numbers of mean 0 and variance 1."""
        return self._reals("normal", 0, 1, size, dtype, out)

    @_with_named_errors
    def normal(
        self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None, *, dtype: Dtype = None
    ) -> Any:
        """Normal numbers of this mean and standard deviation."""
        return self._reals("normal", _parameter("loc", loc), _positive("scale", scale), size, dtype)

    @_with_named_errors
    def lognormal(
        self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None, *, dtype: Dtype = None
    ) -> Any:
        """Numbers whose logarithms are normal, with this mean and standard deviation."""
        logs = self._reals(
            "normal", _parameter("mean", mean), _positive("sigma", sigma), size, dtype
        )
        return ufuncs.exp(logs, out=logs)

    @_with_named_errors
    def standard_exponential(
        self, size: Any = None, dtype: Dtype = None, *, out: Any = None
    ) -> Any:
        """Exponential numbers of mean 1."""
        return self._reals("exponential", 0, 1, size, dtype, out)

    @_with_named_errors
    def exponential(self, scale: Any = 1.0, size: Any = None, *, dtype: Dtype = None) -> Any:
        """Exponential numbers of this mean."""
        return self._reals("exponential", 0, _positive("scale", scale), size, dtype)

    @_with_named_errors
    def standard_gamma(
        self, shape: Any, size: Any = None, dtype: Dtype = None, out: Any = None
    ) -> Any:
        """Gamma numbers of this shape and the scale 1."""
        return self._reals("gamma", _positive("shape", shape), 1, size, dtype, out)

    @_with_named_errors
    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None, *, dtype: Dtype = None) -> Any:
        """Gamma numbers of this shape and scale."""
        return self._reals(
            "gamma", _positive("shape", shape), _positive("scale", scale), size, dtype
        )

    @_with_named_errors
    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Dtype = int,
        endpoint: bool = False,
    ) -> Any:
        """Integers from `low` up to `high`, or from 0 up to `low`, all equally likely."""
        element = element_on(self._state.queue, dtype)
        if element.kind not in (Kind.INTEGER, Kind.BOOLEAN):
            raise ArgumentTypeError(f"dtype is {element}, but must be an integer one or bool")
        low, high = map(_whole, (0, low) if high is None else (low, high))
        limits = np.iinfo(element.dtype) if element.kind is Kind.INTEGER else None
        least, greatest = (int(limits.min), int(limits.max)) if limits else (0, 1)
        if size is not None and 0 in indexing.lengths(size):
            return making.empty(size, element.dtype, device=self._state.queue)
        _require(low <= high if endpoint else low < high, "there is no integer from low to high")
        _require(
            (low >= least) & (high <= greatest + (not endpoint)), f"the range exceeds {element}"
        )
        low, high = (e % 2**64 if type(e) is int else e.astype(np.uint64) for e in (low, high))
        span = high - low + bool(endpoint)
        parameters = low, span % 2**64 if type(span) is int else span
        return self._drawn("integers", parameters, np.uint64, size, element.dtype)

    @_with_named_errors
    def permutation(self, x: Any, axis: int = 0) -> Any:
        """The integers below x in a random order, or a copy of an array shuffled along an axis."""
        if indexing.is_single(x):
            # Equal keys would keep their order, but hardly ever occur among 2^64.
            return sorting.argsort(self.integers(2**64, size=count("x", x), dtype=np.uint64))
        x = device_array(x, self._state.queue)
        return selecting.take(x, self.permutation(x.shape[one_axis(axis, x.shape)]), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Shuffle an array on a device along an axis, in place."""
        if not is_on_device(x):
            raise ArgumentTypeError(f"shuffle: x is {describe(x)}, but must be on a device")
        device_array(x).fill(self.permutation(x, axis))

    @_with_named_errors
    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """A sample of the integers below a, or of an array along an axis, with probabilities p."""
        queue, shape = self._state.queue, () if size is None else indexing.lengths(size)
        population = device_array(a, queue) if views.ndim(a) else None
        n = (
            count("a", a)
            if population is None
            else population.shape[one_axis(axis, population.shape, "a")]
        )
        wanted = math.prod(shape)
        if wanted > n * (math.inf if replace and n else 1):
            raise ArgumentValueError(f"{wanted} cannot be drawn from a population of {n}")
        if not wanted:
            chosen = making.empty(shape, int, device=queue)
        elif p is not None:
            chosen = self._weighted(device_array(p, queue), n, wanted, replace)
        else:
            chosen = self.integers(n, size=wanted) if replace else self._different(n, wanted)
        chosen = chosen.reshape(shape)
        return returned(chosen) if population is None else selecting.take(population, chosen, axis)

    def _weighted(self, p: Any, n: int, wanted: int, replace: bool) -> Any:
        if p.shape != (n,) or p.dtype.kind == "c":
            raise ArgumentValueError(f"p is {describe(p)}, but must be {n} probabilities")
        slack = 0 if p.dtype.kind in "biu" else math.sqrt(p.layout.element.epsilon)
        p = p.astype(float)
        _require(
            (abs(p.sum() - 1) <= slack) & totals.all(p >= 0),
            "p must be probabilities that add up to 1",
        )
        if replace:
            # A scan rounds in a tree, and might else give room to a probability of 0.
            ends = ufuncs.maximum.accumulate(maths.where(p > 0, totals.cumsum(p), 0))
            return searchsorted(ends / ends[-1], self.random(wanted), "right")
        _require(
            totals.count_nonzero(p) >= wanted, f"fewer than {wanted} entries of p are positive"
        )
        # The order in which exponential clocks of these rates ring is that of successive draws.
        return sorting.argsort(self.standard_exponential(n) / p)[:wanted]

    def _different(self, n: int, wanted: int) -> Any:
        if n <= max(_SMALL_POPULATION, _SPARSE_SAMPLE * wanted) or active_recorder.get():
            return self.permutation(n)[:wanted].copy()
        found = self.integers(n, size=0)
        while found.size < wanted:
            found = joining.concatenate([found, self.integers(n, size=wanted + wanted // 8)])
            found = found[sorting.sort(sorting.unique(found, return_index=True)[1])]
        return found[:wanted]

    def _reals(self, kind: str, a: Any, b: Any, size: Any, dtype: Dtype, out: Any = None) -> Any:
        if out is not None and not is_on_device(out):
            raise ArgumentTypeError(f"out is {describe(out)}, but must be on a device")
        element = element_on(
            self._state.queue, getattr(out, "dtype", None) if dtype is None else dtype
        )
        if element.kind is not Kind.REAL:
            raise ArgumentTypeError(f"dtype is {element}, but must be a real floating-point one")
        return self._drawn(kind, (a, b), element.wide.dtype, size, element.dtype, out)

    def _drawn(
        self, kind: str, parameters: Any, computed: Any, size: Any, dtype: Any, out: Any = None
    ) -> Any:
        queue = self._state.queue
        given = [
            e if type(e) in (int, float) else asarray(e, computed, device=queue) for e in parameters
        ]
        if size is None and out is None:
            try:
                size = np.broadcast_shapes(*(getattr(each, "shape", ()) for each in given))
            except ValueError:
                raise ArgumentValueError("the parameters' shapes do not broadcast") from None
        if out is None:
            return returned(
                draw(creation.empty(size, dtype, queue=queue), self._state, kind, *given)[0]
            )
        if out.dtype != dtype or (size is not None and indexing.lengths(size) != out.shape):
            raise ArgumentValueError(f"out is {describe(out)}, but must have this size and dtype")
        draw(out, self._state, kind, *given)
        return out


def _parameter(name: str, value: Any) -> Any:
    """A float, or an array of reals on the host or on a device."""
    if type(value) is float:
        return value
    if (array := as_array(name, value)).dtype.kind == "c":
        raise ArgumentTypeError(f"{name} is {describe(value)}, but must be real")
    return array if array.ndim or isinstance(array, DeviceArray) else float(array)


def _positive(name: str, value: Any) -> Any:
    value = _parameter(name, value)
    _require((value >= 0) | (value != value), f"{name} must not be negative")
    return value


def _whole(bound: Any) -> Any:
    """An int, or an array of integers. As in numpy, a float is cut off."""
    if isinstance(bound, int):
        return int(bound)
    if (array := as_array("a bound", bound)).dtype.kind not in "biu":
        _require(abs(array) < 2.0**63, "a bound is not finite, or too large for a float to hold")
    array = array if array.dtype.kind in "iu" else array.astype(np.int64)
    return array if array.ndim or isinstance(array, DeviceArray) else int(array)


def _require(condition: Any, message: str) -> None:
    """It waits for a condition on a device. A recording cannot, and so leaves it unchecked."""
    if condition is True or (isinstance(condition, DeviceArray) and active_recorder.get()):
        return
    if not np.all(condition):
        raise ArgumentValueError(message)
