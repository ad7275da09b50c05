import numpy as np
import pyopencl as cl
import pytest
import scipy.sparse as sp

import clblas
from clblas import sparse
from clblas.array.sparse import pattern

DENSE = np.array([[1.0, 0, 2, 0], [0, 0, 0, 0], [3, 4, 0, 5]], np.float32)
SQUARE = np.array([[4.0, 1, 0], [2, 0, 0], [0, 3, 5]], np.float32)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("name", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_every_format_comes_back(name, kind):
    a = sparse.asarray(getattr(sp, f"{name}_{kind}")(DENSE))
    assert (a.shape, a.dtype, a.nnz) == ((3, 4), np.float32, 5)
    assert np.array_equal(a.get().toarray(), DENSE)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_unsorted_and_repeated_entries_and_explicit_zeros(index_type):
    given = sp.csr_array((np.float32([1, 2, 0, 4, 5]), [2, 0, 1, 2, 0], [0, 4, 4, 5]), (3, 3))
    given.indices, given.indptr = given.indices.astype(index_type), given.indptr.astype(index_type)
    a = sparse.asarray(given)
    assert a.get().data.tolist() == [2, 0, 5, 5]
    assert (a @ np.float32([1, 10, 100])).tolist() == [502, 0, 5]
    assert given.indices.tolist() == [2, 0, 1, 2, 0]


@pytest.mark.parametrize("name", ["coo", "csr", "csc"])
@pytest.mark.parametrize(
    ("values", "dtype", "total"),
    [
        (np.ones(300, "u1"), "d", 300),
        (np.ones(300, "i1"), None, 300),
        (np.ones(300, "?"), None, 300),
        (np.int64([2**62] * 4), None, 2**64),
        (np.float32([2**24, 1]), "d", 2**24 + 1),
        (np.float64([2**24 + 1, -(2**24)]), "f", 1),
    ],
)
def test_repeated_entries_are_added_in_a_dtype_that_holds_them(values, dtype, total, name):
    zeros = np.zeros(len(values), int)
    indices = [(zeros, zeros)] if name == "coo" else [zeros, [0, len(values)]]
    given = getattr(sp, f"{name}_array")((values, *indices))
    a = sparse.asarray(given, dtype)
    assert a.get().data.tolist() == [total]
    assert (given.dtype, given.nnz) == (values.dtype, len(values))
    if dtype is None:
        assert a.with_values(given).get().data.tolist() == [total]


@pytest.mark.parametrize(
    ("given", "stored"),
    [("?", "f"), ("i1", "f"), ("i8", "d"), ("e", "f"), (">f4", "f"), ("F", "F"), ("g", "d")],
)
def test_dtypes(given, stored):
    a = sparse.asarray(DENSE.astype(given))
    assert a.dtype == stored
    assert np.array_equal(a.get().toarray(), DENSE.astype(given))


@pytest.mark.parametrize("bad", [-1, 4, 2**32 + 1])
@pytest.mark.parametrize("name", ["csr", "csc", "coo", "bsr"])
def test_an_index_out_of_range_is_refused(name, bad):
    given = sp.coo_array(DENSE).asformat(name)
    if name == "coo":
        given.coords = given.row.astype(np.int64), np.append(given.col[:-1].astype(np.int64), bad)
    else:
        given.indices = np.append(given.indices[:-1].astype(np.int64), bad)
    with pytest.raises(clblas.Error, match=r"asarray: the indices do not describe .* \(3, 4\)"):
        sparse.asarray(given)


@pytest.mark.parametrize("starts", [[0, 3, 2, 5], [0, 2, 2, 9], [1, 2, 2, 5], [0, 5, 0, 0]])
def test_bad_row_starts_are_refused(starts):
    given = sp.csr_array(DENSE)
    given.indptr[:] = starts
    with pytest.raises(clblas.Error, match="the indices do not describe"):
        sparse.asarray(given)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: sparse.asarray(sp.coo_array((2**40, 2))), "asarray: .* at most 2,146,435,072"),
        (lambda a: sparse.asarray(np.ones(3)), "must have two axes"),
        (lambda a: sparse.asarray("a.mtx"), "must be an array of numbers"),
        (lambda a: sparse.asarray(DENSE * 1j, "f"), "the values are complex"),
        (lambda a: sparse.asarray(DENSE, "e"), "must be one of float32"),
        (lambda a: a @ np.ones(3), r"matmul: a has shape \(3, 4\) and x has shape \(3,\)"),
        (lambda a: np.ones(4) @ a, r"matmul: x has shape \(4,\), but must be \(3,\)"),
        (lambda a: a @ a, "x is a sparse matrix, but must be dense"),
        (lambda a: a @ a.get().T, "x is a sparse matrix, but must be dense"),
        (lambda a: clblas.matmul(a, DENSE[0]), r"multiply with `@`, or use \.toarray"),
        (lambda a: sparse.matmul(DENSE, np.ones(4)), "must come from sparse.asarray"),
        (lambda a: sparse.matmul(a, DENSE[0], np.ones(4, "f"), beta=1), r"must be \(3,\)"),
        (lambda a: sparse.matmul(a, DENSE[0], np.ones(3), beta=1), "an array of float32"),
        (lambda a: a.with_values(np.ones(4)), r"with_values: values has shape \(4,\)"),
        (lambda a: a.with_values(sp.csr_array(DENSE[::-1])), "another pattern"),
        (lambda a: a.permuted([0, 1, 2]), "permuted: .* must be square"),
        (lambda a: sparse.asarray(SQUARE).permuted([0, 1, 1]), "each integer below 3 once"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(clblas.Error, match=message):
        call(sparse.asarray(DENSE))


def test_new_values_need_no_new_analysis(monkeypatch):
    a, x = sparse.asarray(SQUARE), np.float32([1, 10, 100])
    sparse.ilu0(a.T)
    monkeypatch.delattr(pattern, "structure_of")
    monkeypatch.delattr(pattern, "schedule_of")
    on_device = clblas.asarray(2 * a.get().data)
    for values in on_device, on_device.get(), sp.coo_array(2 * SQUARE):
        doubled = a.with_values(values)
        assert np.array_equal(doubled @ x, 2 * SQUARE @ x)
        assert np.array_equal(doubled.T @ x, 2 * x @ SQUARE)
        assert np.allclose(sparse.ilu0(doubled.T) @ x, np.linalg.solve(2 * SQUARE.T, x))
    assert np.array_equal(a @ x, SQUARE @ x)


def test_a_recording_follows_new_values_into_the_transpose():
    a, x = sparse.asarray(SQUARE), clblas.asarray([1, 10, 100], "f")
    values = clblas.asarray(a.get().data)
    with pytest.raises(clblas.Error, match="first transposition"), clblas.record():
        a.T @ x
    assert a.T is a.T
    with clblas.record() as step:
        b = a.with_values(values)
        y = b.T @ x
    for factor in 2, 3:
        values.set(factor * a.get().data)
        step.run()
        assert y.tolist() == (b.T @ x).tolist() == (factor * x.get() @ SQUARE).tolist()


def test_a_diagonal_entry_that_is_not_stored_is_zero():
    assert sparse.asarray(SQUARE).diagonal().tolist() == [4, 0, 5]
    assert sparse.asarray(np.zeros((2, 3), "f")).diagonal().tolist() == [0, 0]


def test_reverse_cuthill_mckee_finds_a_shuffled_band(rng):
    shuffle = rng.permutation(200)
    # The entries of a skew-symmetric matrix cancel those of its transpose.
    band = sp.diags_array([-1.0, 1.0], offsets=[-1, 1], shape=(200, 200), dtype="f").tocsr()
    given = band[shuffle][:, shuffle]
    a = sparse.asarray(given)
    order = sparse.reverse_cuthill_mckee(a)
    assert np.array_equal(order, sparse.reverse_cuthill_mckee(given))
    permuted = a.permuted(order).get().tocoo()
    assert np.abs(permuted.row - permuted.col).max() == 1
    assert np.array_equal(permuted.toarray(), given.toarray()[order][:, order])


def test_a_matrix_moves_to_another_context(queue):
    other = cl.CommandQueue(cl.Context([queue.device]))
    a = sparse.asarray(sparse.asarray(DENSE), queue=other)
    assert a.queue == other
    assert np.array_equal(a.get().toarray(), DENSE)
    with pytest.raises(clblas.Error, match="different OpenCL contexts"):
        a @ clblas.asarray(DENSE[0])


@pytest.mark.parametrize("dense", [DENSE, 0 * DENSE], ids=["some entries", "none"])
def test_scaling_sums_and_the_dense_form(dense):
    a, two = sparse.asarray(dense), clblas.asarray(np.float32(2))
    for scaled, factor in (
        (-a, -1),
        (a * 2, 2),
        (np.float32(2) * a, 2),
        (two * a, 2),
        (a / two, 0.5),
    ):
        assert (scaled.dtype, scaled.toarray().tolist()) == (a.dtype, (dense * factor).tolist())
    assert (1j * a).get().dtype == np.complex64
    for axis in None, 0, 1, -1:
        assert a.sum(axis).tolist() == dense.sum(axis).tolist()
    for other in a, dense:
        with pytest.raises(TypeError, match="scaled by one number"):
            a * other
