"""Arrays and masks as indices, to read, to assign and in `ufunc.at`."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clblas
import clblas.numpy as xp
from tests.numpy_api.support import assert_same, on_both
from tests.routines.arrays.strategies import examples, generators, shapes
from tests.support import DEVICE_LAYOUTS, Placed


def random_index(rng, shape):
    """It has every kind of entry, and arrays that broadcast."""
    index, axis, count = [], 0, int(rng.integers(0, 4))
    has_mask = has_ellipsis = False
    while axis < len(shape):
        n, kind = shape[axis], rng.choice(["slice", "integer", "array", "mask", "new", "ellipsis"])
        if kind == "mask" and not has_mask:
            lengths = shape[axis : axis + rng.integers(0, 3)]
            mask = np.zeros(math.prod(lengths), bool)
            mask[rng.permutation(mask.size)[: count if count <= mask.size else 1]] = True
            index.append(mask.reshape(lengths))
            has_mask, axis = True, axis + len(lengths)
        elif kind == "ellipsis" and not has_ellipsis:
            index.append(...)
            has_ellipsis, axis = True, axis + rng.integers(0, len(shape) - axis + 1)
        elif kind == "new":
            index.append(None)
        else:
            own = [(), (count,), (2, 1)][rng.integers(3)]
            entries = {"integer": int(rng.integers(-n, n)), "array": rng.integers(-n, n, own)}
            index.append(entries.get(kind, slice(rng.integers(n), None, rng.choice([1, 2, -1]))))
            axis += 1
    return tuple(index)


def placed(index, rng):
    return tuple(
        clblas.asarray(each) if isinstance(each, np.ndarray) and rng.integers(3) else each
        for each in index
    )


def check_index(shape, layout, rng):
    host, index = rng.integers(0, 99, shape, np.int32), random_index(rng, shape)
    x = Placed(host.copy(), layout)
    assert_same(x.array[placed(index, rng)], host[index])
    values = rng.integers(0, 99, host[index].shape[rng.integers(0, 3) :], np.int32)
    np.add.at(host, index, values)
    np.add.at(x.array, placed(index, rng), values)
    np.testing.assert_array_equal(x.values(), host)
    host[index] = values
    x.array[placed(index, rng)] = clblas.asarray(values)
    np.testing.assert_array_equal(x.values(), host)


@examples
@given(shapes(shortest=1, longest=4), st.sampled_from(DEVICE_LAYOUTS), generators)
def test_any_index(shape, layout, rng):
    check_index(shape, layout, rng)


@pytest.mark.slow
@pytest.mark.parametrize("layout", DEVICE_LAYOUTS)
def test_many_more_indices(layout, rng, any_device):
    for _ in range(150):
        check_index(tuple(rng.integers(1, 9, rng.integers(1, 5)).tolist()), layout, rng)


@pytest.mark.parametrize(
    "text",
    [
        "x = xp.zeros(4); x[[1, 2]] = [[4, 5]]; x",
        "t[t[..., 0] > 4, 2] = -1; t",
        "xp.asarray([1]) < 2**64",
        "np.unique_counts(xp.asarray([np.nan, 0, -0.0, np.nan, 1]))",
        "x = xp.zeros(3); np.add.at(x, [1, 1, 1], 1); x",
        "t[t > 4] *= 2; t",
        "t[[t[0, 0, 1], t[0, 0, 0]]], t[0, 0, 0, True], t[..., 0, 0, 0, False], t[:, [], 0]",
    ],
)
def test_faults_that_other_libraries_have_had(text):
    assert_same(*on_both(text, {"t": np.arange(12).reshape(2, 2, 3)}))


@pytest.mark.parametrize("function", ["add", "subtract", "maximum"])
def test_a_long_run_of_one_index_is_right_and_repeats_bit_for_bit(function, rng, any_device):
    indices = rng.integers(-2, 2, 70_000) * (rng.random(70_000) < 0.05)
    values, expected = rng.normal(size=70_000), np.ones(3)
    getattr(np, function).at(expected, indices, values)
    results = [xp.ones(3) for _ in range(2)]
    for each in results:
        getattr(np, function).at(each, xp.asarray(indices), xp.asarray(values))
    assert results[0].get().tobytes() == results[1].get().tobytes()
    np.testing.assert_allclose(results[0].get(), expected, atol=70_000 * 2.0**-52 * 16)


def test_at_takes_a_function_of_one_operand_and_refuses_to_lose_fractions():
    x = xp.arange(4)
    np.negative.at(x, [1, 2, 2])
    with pytest.raises(TypeError, match="result is float64, which cannot be written"):
        np.add.at(x, [0], 0.5)
    with pytest.raises(TypeError, match="takes an array on a device"):
        np.add.at(np.zeros(4), x[:1], 1)
    assert x.tolist() == [0, -1, 2, 3]


@pytest.mark.slow
@pytest.mark.parametrize("function", ["minimum", "maximum", "floor_divide", "remainder", "add"])
def test_at_does_not_narrow_its_values_first(function):
    arrays = {"u": np.array([9, 200, 7], np.uint8), "k": np.array([258, 2**31 + 5])}
    assert_same(*on_both(f"np.{function}.at(u, [0, 1], k); u", arrays))


@pytest.mark.parametrize("bad", [(0, 3), (2, -4), (-3, 0)])
def test_an_index_outside_one_axis_never_reaches_the_next(bad, any_device):
    x, index = xp.zeros((2, 3), int), tuple(xp.asarray([each, 1]) for each in bad)
    for use in lambda: x[index], lambda: x.__setitem__(index, 1), lambda: np.add.at(x, index, 1):
        use()
        with pytest.raises(IndexError):
            x.get()
    assert x.tolist() == [[0, 0, 0], [0, 2, 0]]


def test_a_long_mask(rng, any_device):
    host = rng.random((301, 97)).astype("f")
    assert_same(*on_both("x[x > 0.3], np.nonzero(x.T[::2] < 0.01), x.T[x.T > 2]", {"x": host}))


def test_only_what_needs_no_count_is_recorded():
    x = xp.arange(4)
    with clblas.record() as step:
        x[x > 1] = 7
        np.add.at(x, x[:1], 1)
        with pytest.raises(clblas.errors.RecordingError, match="true entries"):
            x[x > 1]
    step.run()
    assert x.tolist() == [1, 1, 7, 7]
