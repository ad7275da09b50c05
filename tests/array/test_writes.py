"""A write goes where numpy's would, or raises. None is lost, and none lands elsewhere."""

import collections
import copy
import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view

import clblas
from clblas import asarray, quantization, sparse
from tests.array.test_array import MATRIX, assert_equal, counting

Point = collections.namedtuple("Point", "row column")


def test_an_entry_is_a_value():
    x, history = asarray([1, 2, 3], "f"), []
    x[0], x[1] = x[1], x[0]
    total = x[2]
    for _ in range(2):
        history += x[0], total
        x += 1
        total += 10
    x[1] *= 2
    assert (x.tolist(), [each.item() for each in history]) == ([4, 6, 5], [2, 3, 3, 13])


@pytest.mark.parametrize(
    "write",
    [lambda e: e.fill(9), lambda e: e.__setitem__(..., 9), lambda e: clblas.sscal(9, e)],
)
def test_only_an_ellipsis_gives_an_entry_to_write_to(write):
    x = asarray([1, 1], "f")
    with pytest.raises(ValueError, match=r"x\[0, ...\] is a view"):
        write(x[0])
    write(x[1, ...])
    assert x.tolist() == [1, 9]


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.real,
        lambda x: np.imag(x)[1],
        lambda x: x[::2].ravel(),
        lambda x: x[:, ::2].reshape(-1),
        lambda x: x.T.ravel(),
        lambda x: np.ravel(x)[3:],
        lambda x: np.reshape(x, (2, 6))[1],
        lambda x: np.swapaxes(x, 0, 1)[0],
        lambda x: x.swapaxes(1, 0)[1],
        lambda x: np.moveaxis(x, 0, -1)[2],
        lambda x: np.split(x, 2, axis=1)[1],
        lambda x: np.array_split(x, [1])[1],
        lambda x: np.hsplit(x, 4)[2],
        lambda x: np.flip(x)[0],
        lambda x: np.rot90(x)[0],
        lambda x: np.atleast_3d(x)[1],
        lambda x: np.expand_dims(x[1:], 0),
        lambda x: np.squeeze(x[:1]),
        lambda x: np.transpose(x)[3],
    ],
)
def test_a_write_through_a_view(view):
    host = (MATRIX + 20j).astype("F")
    x = asarray(host)
    assert_equal(view(x), view(host))
    view(x)[...] = view(host)[...] = 0
    assert_equal(x, host)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: np.nan_to_num(x.__itruediv__(np.inf), copy=False),
        lambda x: np.cumsum(MATRIX, 0, out=x),
        lambda x: np.sqrt(MATRIX**2 * 4, out=x),
        lambda x: np.einsum("ij->ji", x).fill(0),
    ],
)
def test_numpys_functions_write_to_the_array(write):
    x, host = asarray(MATRIX), MATRIX.copy()
    write(x)
    write(host)
    assert_equal(x, host)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: np.put(np.broadcast_to(x, (3, 4)), 0, 0),
        lambda x: np.place(x, MATRIX > 0, 0),
        lambda x: np.broadcast_to(x, (2, 3, 4)).fill(0),
        lambda x: np.diagonal(x).fill(0),
        lambda x: sliding_window_view(x, 2, 1).fill(0),
        lambda x: x.imag.fill(1),
        lambda x: setattr(x, "shape", (4, 3)),
        lambda x: setattr(x, "strides", (4, 12)),
        lambda x: setattr(x, "dtype", np.int32),
    ],
)
def test_a_write_that_cannot_reach_the_array_raises(write):
    x = asarray(MATRIX)
    with pytest.raises((ValueError, TypeError, AttributeError)):
        write(x)
    assert_equal(x, MATRIX)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.fill(0),
        lambda x: x.set(0 * MATRIX),
        lambda x: x.__iadd__(1),
        lambda x: x.T[1:].fill(0),
        lambda x: x.__setitem__([0], 0),
        lambda x: x.__setitem__(x > 0, 0),
        lambda x: clblas.sscal(2, x),
    ],
)
def test_a_read_only_array_stays_as_it_is_even_under_a_kept_plan(write):
    write(asarray(MATRIX))
    x = asarray(MATRIX)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        write(x)
    assert_equal(x, MATRIX)
    assert x.copy().flags.writeable


def test_an_integer_on_the_device_indexes_as_one_on_the_host():
    host, order = MATRIX.copy(), np.array([2, 0])
    x = asarray(host)
    for each, p in (x, asarray(order)), (host, order):
        each[p[0]][:2] = -1
        row, entry = each[p[1]], each[p[0], 3]
        kept = entry
        row *= 2
        entry += 1
        each[p[0], p[1]] += kept
        each[Point(1, 2)] = 9
    assert_equal(x, host)
    first = asarray(0)
    with clblas.record() as step:
        x[first] += 1
        with pytest.raises(ValueError, match="read-only"):
            x[first][:] = 0
    step.run()
    assert_equal(x[0], host[0] + 1)


def test_flags_are_numpys():
    x = asarray(MATRIX)
    for index in np.s_[...], np.s_[:1], np.s_[:, ::2], np.s_[:0]:
        for key in (
            "C_CONTIGUOUS",
            "F_CONTIGUOUS",
            "C",
            "F",
            "CARRAY",
            "WRITEABLE",
            "ALIGNED",
        ):
            assert x.T[index].flags[key] == MATRIX.T[index].flags[key]
    with pytest.raises(KeyError):
        x.flags["SPARSE"]


@pytest.mark.parametrize(
    "value",
    [[2**40, 1], range(2**40, 2**40 + 2), 2**40, np.int64(2**40), [np.nan, 1], [1j, 1]],
    ids=repr,
)
def test_numbers_that_do_not_fit_are_refused(value):
    x = asarray(counting(2))
    for index in slice(None), [0, 1]:
        with pytest.raises(ValueError, match="int32"):
            x[index] = value
    assert_equal(x, counting(2))
    with pytest.raises(ValueError, match="int32"):
        clblas.arrays.put(x, [0, 1], [2**40, 1])


def test_spare_leading_axes_in_a_value():
    x = clblas.zeros(4, "f")
    x[[1, 2]] = [[4, 5]]
    assert x.tolist() == [0, 4, 5, 0]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_every_kind_of_array_is_copied_and_pickled(duplicate):
    x, csr = asarray(MATRIX), scipy.sparse.csr_array(MATRIX)
    quantized = quantization.quantize(x, "uint8", 0)
    kept = duplicate({"x": x.T, "entry": x[2, 3], "a": sparse.asarray(csr), "q": quantized})
    expected = quantization.dequantize(quantized).get()
    x[...] = quantized.codes[...] = 0
    assert_equal(kept["x"], MATRIX.T)
    assert_equal(kept["entry"], MATRIX[2, 3])
    assert (kept["a"].get() != csr).nnz == 0
    assert_equal(quantization.dequantize(kept["q"]), expected)


def test_scipy_takes_our_results():
    from scipy.sparse.linalg import LinearOperator, lobpcg

    a = sparse.asarray(scipy.sparse.diags_array(np.arange(1.0, 41)), "f")
    start = np.random.default_rng(0).random((40, 2), "f")
    operator = LinearOperator(a.shape, a.matvec, matmat=a.matvec, dtype="f")
    for given in operator, lambda block: a @ block:
        values, _ = lobpcg(given, start.copy(), tol=1e-2, maxiter=200)
        np.testing.assert_allclose(values, [40, 39], rtol=1e-3)


def test_a_value_for_some_indices_is_allocated_like_any_new_array():
    x, where = asarray(np.zeros(3, "f")), asarray([0, 2])
    with clblas.record() as step:
        x[where] = 7
    step.run()
    assert x.tolist() == [7, 0, 7]
    with pytest.raises(MemoryError, match="empty: needs a buffer"):
        x[where] = np.broadcast_to(1.0, 2**50)
