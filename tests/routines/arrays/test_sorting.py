import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clblas
from clblas import arrays
from clblas.core.elements import STORED
from tests.families.forcing import forced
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
from tests.support import Placed, on_device, skip_unless_supported, to_host

# With small tiles, lines of a few hundred entries take every method.
FAMILIES = {"sort_serial": {}, "sort_tiled": {"threads": 32, "keys_each": 4}}
QUICK = {("float32", "sort_serial"), ("int8", "sort_serial"), ("int64", "sort_tiled")}
CASES = [
    (element, family) if (element.name, family) in QUICK else slow(element, family)
    for element in STORED
    if not element.is_complex
    for family in FAMILIES
]


def stable_order(x, axis, descending):
    with np.errstate(invalid="ignore"):
        keys = x if x.dtype.kind in "biu" else x.astype(np.float64)
    if not descending:
        return np.argsort(keys, axis, stable=True)
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(keys, axis), axis, stable=True), axis)


def with_ties(rng, shape, dtype, distinct):
    pool = any_bits(rng, (distinct,), dtype)
    if pool.dtype.kind not in "biu":
        special = np.array([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf]).astype(dtype)
    else:
        limits = np.iinfo("B" if pool.dtype.kind == "b" else dtype)
        special = np.array([limits.min, limits.max], limits.dtype).astype(dtype)
    return rng.choice(np.concatenate([pool, special]), shape)


def check_all(x, array, axis, descending, k):
    lines, along = (x.ravel(), 0) if axis is None else (x, axis)
    order = stable_order(lines, along, descending)
    assert_same_bits(arrays.argsort(array, axis, descending=descending), order)
    values = arrays.sort(array, axis, descending=descending)
    assert_same_bits(values, np.take_along_axis(lines, order, along))
    best = stable_order(lines, along, True).take(range(k), along)
    values, indices = arrays.top_k(array, k, axis)
    assert_same_bits(indices, best)
    assert_same_bits(values, np.take_along_axis(lines, best, along))


@pytest.mark.parametrize(("element", "family"), CASES, ids=str)
@examples
@given(data=st.data())
def test_against_numpy(element, family, data):
    skip_unless_supported(element)
    shape = list(data.draw(shapes(shortest=1, longest=4)))
    axis = data.draw(axes_of(shape))
    shape[axis] = data.draw(st.integers(1, 140) | st.integers(100, 1500))
    distinct = data.draw(st.sampled_from([1, 30, 3000]))
    x = with_ties(data.draw(generators), shape, element.dtype, distinct)
    k = min(shape[axis], data.draw(st.integers(0, 40) | st.integers(0, 1500)))
    placed = Placed(x, data.draw(layouts))
    with forced(family, FAMILIES[family]):
        check_all(x, placed.array, axis, data.draw(st.booleans()), k)
    placed.assert_unchanged()


@pytest.mark.parametrize("is_gpu", [False, True], ids=["CPU", "GPU"])
def test_lines_that_many_work_groups_share(is_gpu, device, pretend, rng):
    pretend(**as_gpu(device) if is_gpu else {}, compute_units=16)
    for shape, k in ((300_001,), 50), ((3, 50_257), 1), ((2, 70_000), 1500), ((5000, 3), 2):
        x = with_ties(rng, shape, np.float32, 100_000)
        check_all(x, on_device(x), -1, False, k)
    rising = np.arange(50_000, dtype="f")
    check_all(rising, on_device(rising), 0, True, 100)


def test_no_axis_means_all_entries(rng):
    x = with_ties(rng, (7, 5, 3), np.float32, 20)
    check_all(x, on_device(x, layout="padded F"), None, False, 4)


def test_empty_arrays():
    assert arrays.sort(np.ones((0, 3), "f")).shape == (0, 3)
    assert arrays.argsort(on_device(np.ones((3, 0), "f"))).shape == (3, 0)
    assert [each.shape for each in arrays.top_k(np.ones((2, 3), "f"), 0)] == [(2, 0)] * 2


def test_a_recording_sorts_new_values():
    x = on_device([3, 1, 2], "f")
    with clblas.record() as step:
        values, indices = arrays.top_k(x, 2)
    x.set(np.array([4, 6, 5], "f"))
    step.run()
    assert (to_host(values).tolist(), to_host(indices).tolist()) == ([6, 5], [1, 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: arrays.sort([1j]), "sort: x is of complex128, but must be"),
        (lambda: arrays.argsort([1], 1), r"argsort: axis is 1, but x has shape \(1,\)"),
        (lambda: arrays.top_k([1, 2], 3), "top_k: k is 3, but the axis has 2 entries"),
        (lambda: arrays.top_k([1, 2], -1), "k is -1, but must not be negative"),
        (lambda: arrays.sort(np.broadcast_to(1, 2**31 + 1)), "the limit is 2,147,483,648"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(clblas.Error, match=message):
        call()
