import numpy as np
import pyopencl as cl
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
    """An array, indices from both ends, and an axis."""
    rng, shape = data.draw(generators), data.draw(shapes(shortest=1))
    axis = data.draw(st.none() | axes_of(shape))
    x = any_bits(rng, shape, dtype)
    n = x.size if axis is None else shape[axis]
    indices = rng.integers(-min(n, 128), min(n, 128), data.draw(shapes(0, longest=4))).astype(index)
    return x, np.asarray(indices), axis


def selection(x, indices, axis):
    """The array or its flat copy, and numpy's index for the same entries."""
    x, axis = (x.flatten(), 0) if axis is None else (x.copy(), axis % x.ndim)
    return x, (*[slice(None)] * axis, indices.astype(np.int64))


@cases
@examples
@given(data=st.data())
def test_take(dtype, index, is_gpu, device, pretend, data):
    pretend(**as_gpu(device) if is_gpu else {})
    x, indices, axis = draw_selection(data, dtype, index)
    whole, where = selection(x, indices, axis)
    placed = Placed(x, data.draw(layouts))
    result = arrays.take(placed.array, Placed(indices, data.draw(layouts)).array, axis=axis)
    if np.isscalar(result):
        np.testing.assert_equal(result, whole[where].item())
    else:
        assert_same_bits(result, whole[where])
    placed.assert_unchanged()


@cases
@examples
@given(data=st.data())
def test_put(dtype, index, is_gpu, device, pretend, data):
    pretend(**as_gpu(device) if is_gpu else {})
    x, indices, axis = draw_selection(data, dtype, index)
    whole, where = selection(x, indices, axis)
    shape = whole[where].shape[data.draw(st.integers(0, 2)) :]
    values = any_bits(data.draw(generators), shape, dtype)
    spread = np.broadcast_to(values, whole[where].shape)
    for each in np.ndindex(indices.shape):
        whole[(*where[:-1], where[-1][each])] = spread[(*where[:-1], *each)]
    target, *others = (Placed(each, data.draw(layouts)) for each in (x, indices, values))
    result = arrays.put(target.array, *(each.array for each in others), axis=axis)
    expected = whole.reshape(x.shape)
    assert_same_bits(target.values(), expected)
    assert_same_bits(result, expected)


@pytest.mark.parametrize(
    "index",
    [each.dtype if each.name in ("int8", "uint64") else slow(each.dtype) for each in INTEGERS],
    ids=str,
)
def test_the_ends_of_an_index_type(index):
    x, limits = np.arange(1, 201, dtype="f"), np.iinfo(index)
    assert arrays.take(x, np.array([5, 127], index)).tolist() == [6, 128]
    for extreme in limits.min, limits.max:
        indices = on_device([extreme], index)
        if -200 <= extreme < 200:
            assert arrays.take(x, indices).tolist() == [x[extreme]]
        else:
            with pytest.raises(IndexError):
                arrays.take(x, indices).get()


def test_empty_axes_and_lists():
    assert arrays.take(np.ones((3, 4), "f"), [], axis=0).shape == (0, 4)
    for indices in [0, -1], on_device([0], "i"):
        with pytest.raises(IndexError, match="outside a length of 0"):
            arrays.take(np.ones((0, 4), "f"), indices, axis=0)
        with pytest.raises(IndexError, match="outside a length of 0"):
            arrays.put(np.ones((0, 4), "f"), indices, 5, axis=0)


@pytest.mark.parametrize("place", [np.array, on_device], ids=["host", "device"])
@pytest.mark.parametrize("bad", [3, -4])
def test_a_bad_index_on_the_host_raises_at_once_even_under_a_kept_plan(place, bad):
    x = place([1, 2, 3], "f")
    for call in arrays.take, lambda x, indices: arrays.put(x, indices, np.ones(2, "f")):
        call(place([0, 0, 0], "f"), np.array([0, 1]))
        with pytest.raises(IndexError, match=f"index {bad} is outside a length of 3"):
            call(x, np.array([1, bad]))
    assert to_host(x).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "wait", [lambda x: x.get(), lambda x: x.finish(), float, lambda x: clblas.sasum([1])]
)
@pytest.mark.parametrize("call", [arrays.take, lambda x, indices: arrays.put(x, indices, x[:2])])
def test_a_bad_index_on_the_device_raises_once_at_the_next_wait(call, wait, queue):
    x, other = on_device([1, 2, 3], "f"), on_device(4, "f")
    elsewhere = clblas.asarray([5], queue=cl.CommandQueue(queue.context))
    call(x, on_device([0, 3], "i"))
    assert elsewhere.tolist() == [5]
    with pytest.raises(IndexError, match="index on the device was out of range"):
        wait(other)
    wait(other)


def test_a_bad_index_is_not_forgotten_with_the_caches():
    x, index = on_device([1, 2, 3], "f"), on_device([3], "i")
    with clblas.record() as step:
        y = x[index]
    for run in lambda: x[index], step.run:
        run()
        clblas.clear_cache()
        with pytest.raises(IndexError):
            y.get()


def test_the_flag_is_read_only_after_a_kernel_that_may_set_it(monkeypatch):
    x, reads = on_device([1, 2, 3], "f"), []
    monkeypatch.setattr("clblas.runtime.faults.read_buffer", lambda *args: reads.append(args))
    assert x[[2, 0]].tolist() == [3, 1]
    assert reads == []
    assert x[on_device([2], "i")].tolist() == [3]
    assert (x.tolist(), len(reads)) == ([1, 2, 3], 1)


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
    with pytest.raises(IndexError):
        cache.finish()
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
