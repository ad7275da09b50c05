import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse import linalg

import clblas
from clblas import sparse
from clblas.core.elements import COMPLEX64, FLOAT64
from tests.families.test_any_parameters import as_gpu
from tests.solvers.systems import diffusion, relative_residual, tridiagonal
from tests.support import assert_close, exact, random_array


def product_of_incomplete_factors(a):
    """By Gaussian elimination that drops what falls outside the pattern."""
    lu, identity = exact(a), np.eye(len(a))
    for k in range(len(a)):
        lu[k + 1 :, k] /= lu[k, k]
        lu[k + 1 :, k + 1 :] -= (
            np.outer(lu[k + 1 :, k], lu[k, k + 1 :]) * (a != 0)[k + 1 :, k + 1 :]
        )
    return (np.tril(lu, -1) + identity) @ np.triu(lu)


@pytest.mark.parametrize(
    ("element", "is_gpu"), [(FLOAT64, False), pytest.param(COMPLEX64, True, marks=pytest.mark.slow)]
)
def test_against_dense_elimination(element, is_gpu, rng, device, pretend):
    pretend(**as_gpu(device) if is_gpu else {})
    is_stored = rng.random((90, 90)) < 0.06
    is_stored[40] = is_stored[:, 3] = True
    a = random_array(rng, (90, 90), element) * is_stored + 8 * np.eye(90, dtype=element.dtype)
    x = random_array(rng, (90, 2), element)
    for m, matrix in [
        (sparse.ilu0(a), product_of_incomplete_factors(a)),
        (sparse.jacobi(a), np.diag(exact(a).diagonal())),
    ]:
        assert_close(m @ x, np.linalg.solve(matrix, x), element)
        assert_close(m.rmatvec(x[:, 0]), np.linalg.solve(matrix.conj().T, x[:, 0]), element)


@pytest.mark.parametrize("noise", [0, 1e-17])
@pytest.mark.parametrize("dtype", ["d", pytest.param("D", marks=pytest.mark.slow)])
def test_symmetric_values_in_a_pattern_that_is_not(dtype, noise):
    a, identity = diffusion(4, dtype=dtype), np.eye(16)
    is_stored = a.toarray() != 0
    is_stored[4, 1] = is_stored[6, 9] = is_stored[13, 10] = True

    def stored_at(mask):
        return sp.coo_array((a.toarray()[mask] + noise, mask.nonzero()))

    lopsided = sparse.asarray(stored_at(is_stored))
    m = (sparse.ilu0(lopsided) @ identity).get()
    np.testing.assert_allclose(m, m.conj().T, rtol=0, atol=1e-15)
    paired = sparse.ilu0(stored_at(is_stored | is_stored.T))
    np.testing.assert_allclose(m, (paired @ identity).get(), rtol=0, atol=1e-15)
    # With other values, the same pattern is taken as it is.
    other = lopsided.with_values(lopsided.get().data + 0.1)
    expected = np.linalg.inv(product_of_incomplete_factors(other.get().toarray()))
    np.testing.assert_allclose((sparse.ilu0(other) @ identity).get(), expected, rtol=0, atol=1e-15)


def test_a_diagonal_entry_that_is_not_stored():
    # Nothing is dropped from so small a matrix, so this is its inverse.
    m = sparse.ilu0(sp.csr_array([[2.0, 1], [1, 0]]))
    assert (m @ np.eye(2)).tolist() == [[0, 1], [1, -2]]


@pytest.mark.parametrize(
    ("make", "matrix", "message"),
    [
        (sparse.jacobi, [[0, 0], [0, 4]], "jacobi: the diagonal entry of row 0 is 0.0"),
        (sparse.jacobi, [[1, 0], [0, np.nan]], "row 1 is nan"),
        (sparse.ilu0, [[1, 2, 0], [2, 4, 1], [0, 1, 1]], "ilu0: the pivot of row 1 is 0.0"),
        (sparse.ilu0, [[0, 1], [1, 0]], "row 0 is 0.0"),
        (sparse.ilu0, [[0, 0], [0, 0]], "row 0 is 0.0"),
        (sparse.ilu0, [[1, 2]], "must be square"),
    ],
)
def test_an_unusable_pivot_is_named(make, matrix, message):
    with pytest.raises(clblas.Error, match=message):
        make(sp.csr_array(np.array(matrix, float)))


def test_a_chain_of_small_levels_shares_its_launches():
    a, x = tridiagonal(50_000, -0.5, -1), np.sin(np.arange(50_000))
    with clblas.trace() as launches:
        assert_close(sparse.ilu0(a) @ (a @ x), x, FLOAT64, 10)
    assert sum(launch.family == "sparse_levels" for launch in launches) <= 12


def test_wide_levels_between_narrow_ones(rng):
    a, x = diffusion(70, 0.3), rng.random(4900)
    chained = sparse.ilu0(a) @ x
    with clblas.override_parameters("sparse_levels", {"chained_entries": 64, "threads": 1}):
        m = sparse.ilu0(a)
        with clblas.trace() as launches:
            assert_close(m @ x, chained.get(), FLOAT64)
    assert 100 < len(launches) < 2 * 139


@pytest.mark.parametrize("make", [sparse.jacobi, sparse.ilu0])
@pytest.mark.parametrize("solve", [linalg.gmres, linalg.bicg, linalg.lgmres])
def test_in_scipys_own_solvers(solve, make, rng):
    matrix, b = diffusion(10, 0.3), rng.random(100)
    a = sparse.asarray(matrix)
    x, info = solve(a, b, M=make(a), rtol=1e-9)
    assert (type(x), info) == (np.ndarray, 0)
    assert relative_residual(matrix, x, b) < 2e-9


def test_in_scipys_eigenvalues_and_least_squares():
    a = sparse.asarray(tridiagonal(30))
    (largest,) = linalg.eigsh(a, 1, return_eigenvectors=False)
    assert largest == pytest.approx(2 + 2 * np.cos(np.pi / 31))
    line = sparse.asarray(sp.csr_array([[1.0, 0], [1, 1], [1, 2]]))
    assert linalg.lsqr(line, np.array([1.0, 3, 5]))[0] == pytest.approx([1, 2])


def test_a_preconditioner_in_a_recording():
    m, x = sparse.ilu0(sp.csr_array([[2.0, 1], [1, 1]])), clblas.zeros(2, "d")
    with clblas.record() as step:
        y = m @ x
    x.set(np.array([3.0, 2]))
    step.run()
    assert y.tolist() == [1, 1]
