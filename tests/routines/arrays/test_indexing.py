import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clblas
from clblas import arrays
from clblas.core.elements import INTEGERS
from tests.families.test_any_parameters import as_gpu
from tests.routines.arrays.strategies import (
    any_bits,
    assert_same_bits,
    axes_of,
    examples,
    generators,
    layouts,
    shapes,
    slow,
)
from tests.support import Placed, on_device, to_host

cases = pytest.mark.parametrize(
    ("dtype", "index", "is_gpu"),
    [
        ("f", "q", False),
        ("q", "i", True),
        slow("?", "b", True),
        slow("e", "h", False),
        slow("F", "q", True),
    ],
)


def draw_selection(data, dtype, index):
    """An array, indices on both sides of its range, an axis, and the length of that axis."""
    rng, shape = data.draw(generators), data.draw(shapes(shortest=1))
    axis = data.draw(st.none() | axes_of(shape))
    x = any_bits(rng, shape, dtype)
    n = x.size if axis is None else shape[axis]
    indices = rng.integers(-n - 2, n + 2, data.draw(shapes(0, longest=4))).astype(index)
    return x, np.asarray(indices), axis, n


def padded_with_zeros(x, indices, axis, n):
    """The same selection, where every index that is out of range names a slice of zeros."""
    x, axis = (x.ravel(), 0) if axis is None else (x, axis % x.ndim)
    wide = indices.astype(np.int64)
    padded = np.concatenate([x, np.zeros_like(x.take([0], axis))], axis)
    return padded, (*[slice(None)] * axis, np.where((-n <= wide) & (wide < n), wide % n, n)), axis


@cases
@examples
@given(data=st.data())
def test_take(dtype, index, is_gpu, device, pretend, data):
    pretend(**as_gpu(device) if is_gpu else {})
    x, indices, axis, n = draw_selection(data, dtype, index)
    padded, where, _ = padded_with_zeros(x, indices, axis, n)
    placed = Placed(x, data.draw(layouts))
    result = arrays.take(placed.array, Placed(indices, data.draw(layouts)).array, axis=axis)
    if np.isscalar(result):
        np.testing.assert_equal(result, padded[where].item())
    else:
        assert_same_bits(result, padded[where])
    placed.assert_unchanged()


@cases
@examples
@given(data=st.data())
def test_put(dtype, index, is_gpu, device, pretend, data):
    pretend(**as_gpu(device) if is_gpu else {})
    x, indices, axis, n = draw_selection(data, dtype, index)
    padded, where, along = padded_with_zeros(x, indices, axis, n)
    shape = padded[where].shape[data.draw(st.integers(0, 2)) :]
    values = any_bits(data.draw(generators), shape, dtype)
    spread = np.broadcast_to(values, padded[where].shape)
    for each in np.ndindex(indices.shape):
        padded[(*where[:-1], where[-1][each])] = spread[(*where[:-1], *each)]
    target, *others = (Placed(each, data.draw(layouts)) for each in (x, indices, values))
    result = arrays.put(target.array, *(each.array for each in others), axis=axis)
    expected = padded.take(range(n), along).reshape(x.shape)
    assert_same_bits(target.values(), expected)
    assert_same_bits(result, expected)


@pytest.mark.parametrize(
    "index",
    [each.dtype if each.name in ("int8", "uint64") else slow(each.dtype) for each in INTEGERS],
    ids=str,
)
def test_the_ends_of_an_index_type(index):
    x, limits = np.arange(1, 201, dtype="f"), np.iinfo(index)
    wanted = [limits.min, limits.max, 5]
    expected = [x[each] if -200 <= each < 200 else 0 for each in wanted]
    assert arrays.take(x, np.array(wanted, index)).tolist() == expected


def test_empty_axes_and_lists():
    assert arrays.take(np.ones((0, 4), "f"), [0, -1], axis=0).tolist() == [[0] * 4] * 2
    assert arrays.take(np.ones((3, 4), "f"), [], axis=0).shape == (0, 4)
    assert arrays.put(np.ones((0, 4), "f"), [0, 1], 5, axis=0).shape == (0, 4)


def test_put_reads_its_operands_before_it_writes():
    x = on_device([2, 0, 1], "q")
    assert to_host(arrays.put(x, x, x[::-1])).tolist() == [0, 2, 1]


def test_one_recording_writes_each_position_of_a_cache(rng):
    table = rng.random((10, 8), "f")
    cache, on_table, position = (
        on_device(np.zeros((2, 5, 8), "f")),
        on_device(table),
        on_device([0], "q"),
    )
    with clblas.record() as step:
        arrays.put(cache, position, arrays.take(on_table, position, axis=0), axis=1)
    for index in 3, 1, 7:
        position.set(np.array([index]))
        step.run()
    expected = np.zeros((2, 5, 8), "f")
    expected[:, [1, 3]] = table[[1, 3]]
    assert_same_bits(cache, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: arrays.take(x, [0.5]), "take: indices is of float64, but must be"),
        (lambda x: arrays.take(x, [True]), "take: indices is of bool"),
        (lambda x: arrays.take(x, [0], axis=2), r"axis is 2, but x has shape \(2, 3\)"),
        (lambda x: arrays.put(x, [0], [1, 2], axis=0), r"must broadcast to \(1, 3\)"),
        (lambda x: arrays.put(x, [0], on_device([1], "i")), "values is of int32, but must be"),
        (lambda x: arrays.put(x.tolist(), [0], 1), "put: x "),
        (lambda x: arrays.put(np.broadcast_to(x, x.shape), [0], 1), "put: x "),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(clblas.Error, match=message):
        call(np.ones((2, 3), "f"))


@pytest.mark.parametrize("shares_memory", [True, False])
def test_put_writes_a_host_array_in_place(shares_memory, device, pretend):
    pretend(shares_host_memory=shares_memory and device.shares_host_memory)
    x = np.zeros(3, "q")
    assert arrays.put(x, [1], 7) is x
    assert x.tolist() == [0, 7, 0]
