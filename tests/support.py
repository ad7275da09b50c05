"""Operands in every layout with canaries round them, and the comparison with a reference."""

import math

import numpy as np
import pytest

import clblas
from clblas import Array
from clblas.calls.plain_arrays import is_on_device
from clblas.core.elements import BY_DTYPE, ELEMENTS, STORED_BY_DTYPE
from clblas.core.layouts import Layout
from clblas.runtime.devices import describe

DEVICE_LAYOUTS = ("C", "F", "padded C", "padded F", "strided", "reversed")
HOST_LAYOUTS = tuple(f"host {layout}" for layout in DEVICE_LAYOUTS)
LAYOUTS = (*HOST_LAYOUTS, *DEVICE_LAYOUTS, *DEVICE_LAYOUTS)

every_element = pytest.mark.parametrize("element", ELEMENTS, ids=str)


def skip_unless_supported(element):
    if element.is_double and not describe(clblas.default_queue().device).has_float64:
        pytest.skip("the device has no float64")


def random_array(rng, shape, element):
    skip_unless_supported(element)
    values = rng.uniform(-1, 1, shape)
    if element.is_complex:
        values = values + 1j * rng.uniform(-1, 1, shape)
    return np.asarray(values).astype(element.dtype)


def exact(array):
    array = np.asarray(array)
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


class Placed:
    """An array on the host or on a device, inside a larger block whose other bytes are NaN."""

    def __init__(self, values, layout="C", queue=None):
        self.queue = queue or clblas.default_queue()
        self.original = values = np.asarray(values)
        kind = layout.removeprefix("host ")
        step = {"strided": 2, "reversed": -1}.get(kind, 1)
        gap = 3 if kind.startswith("padded") else 0
        outer = [length * abs(step) + gap for length in values.shape]
        # 64 entries keep a plain array aligned; one more puts the others off every boundary.
        start = 64 if kind in "CF" else 65
        self._raw = np.full((start + math.prod(outer) + 64) * values.itemsize, 0xFF, np.uint8)
        self._shape_block = lambda raw: raw.view(values.dtype)[start:-64].reshape(
            outer, order="F" if kind.endswith("F") else "C"
        )[(..., *(slice(None, None if step != 1 else length, step) for length in values.shape))]
        inner = self._shape_block(self._raw)
        inner[...] = values
        self.on_host = layout.startswith("host")
        if self.on_host:
            self.array = inner
        else:
            self._block, size = clblas.asarray(self._raw, queue=self.queue), values.itemsize
            offset = inner.ctypes.data - self._raw.ctypes.data if inner.size else 0
            strides = tuple(stride // size for stride in inner.strides)
            layout = Layout(STORED_BY_DTYPE[values.dtype], inner.shape, strides, offset // size)
            self.array = Array(layout, self._block.storage, self.queue)

    def values(self):
        """The array's entries now, after checking that no canary has changed."""
        raw = self._raw.copy() if self.on_host else self._block.get()
        inner = self._shape_block(raw)
        values = inner.copy()
        inner[..., None].view(np.uint8)[...] = 0xFF
        assert (raw == 0xFF).all(), "memory outside the array was written"
        return values

    def assert_unchanged(self):
        assert self.values().tobytes() == self.original.tobytes(), "an input was changed"


def on_device(values, dtype=None, layout="C", queue=None):
    return Placed(np.asarray(values, dtype), layout, queue).array


def to_host(result):
    """Any result as a numpy array, whatever its strides."""
    return clblas.asarray(result).get() if is_on_device(result) else np.asarray(result)


def assert_close(result, expected, element, terms=1):
    """Within the rounding of `element`, and of a sum of `terms` products of numbers below one."""
    got, expected = exact(to_host(result)), exact(expected)
    assert got.shape == expected.shape
    largest, root = np.abs(expected[np.isfinite(expected)]).max(initial=0), math.sqrt(terms)
    # Sums are in float32 at least, so their length does not widen a 16-bit type's rounding.
    summing = max(largest, root / 2) * element.wide.epsilon * 4 * (1 + root)
    allowed = largest * element.epsilon + summing
    least_step = element.tiny * element.epsilon
    np.testing.assert_allclose(got, expected, rtol=0, atol=max(allowed, least_step), equal_nan=True)


def check_call(routine, arguments, expected, rng, terms=1, layouts=LAYOUTS, written=()):
    """Call a routine with its arrays in random layouts, and check all that it did.

    `written` names the arguments that it must update in place, in the order of its results.
    """
    placed = {
        name: Placed(value, rng.choice(layouts))
        for name, value in arguments.items()
        if isinstance(value, np.ndarray)
    }
    element = BY_DTYPE[next(iter(placed.values())).original.dtype]
    results = routine(**arguments | {name: each.array for name, each in placed.items()})
    if not isinstance(expected, tuple):
        results, expected = (results,), (expected,)
    is_on_device = not all(each.on_host for each in placed.values())

    for position, (result, values) in enumerate(zip(results, expected, strict=True)):
        assert isinstance(result, Array) == is_on_device
        if np.asarray(values).dtype.kind == "i":
            assert to_host(result) == values
            continue
        if np.ndim(values):
            assert result.dtype == element.dtype
        assert_close(result, values, element, terms)
        if position < len(written) and written[position]:
            target = placed.pop(written[position])
            assert result is target.array or (target.on_host and is_on_device)
            assert_close(target.values(), values, element, terms)
    for each in placed.values():
        each.assert_unchanged()
