"""Eigenvalues, singular values and least squares, on the kinds of matrix of LAPACK's testers."""

import numpy as np
import pytest
from scipy.linalg import lapack as reference

import clblas
from clblas import lapack, linalg
from clblas.core.elements import COMPLEX64, FLOAT64, FULL_ELEMENTS
from clblas.runtime.plan import Plan
from tests.routines.lapack.matrices import (
    KINDS,
    adjoint,
    assert_orthonormal,
    assert_residual,
    hard_matrix,
    one_quick_element,
    with_singular_values,
)
from tests.support import Placed, exact, on_device, random_array, skip_unless_supported, to_host

SLOW = pytest.mark.slow
SPECTRA = {
    "clustered": lambda n, epsilon: 1 + epsilon * np.arange(n),
    "repeated": lambda n, epsilon: np.arange(n) % 3,
    "one large": lambda n, epsilon: np.r_[1, np.full(n - 1, epsilon)],
}
PATTERNS = {
    "zeros": lambda n: np.zeros((n, n)),
    "identity": np.eye,
    "shift": lambda n: np.eye(n, k=1),
    # Wilkinson's matrices, glued together, have pairs of eigenvalues that agree to many digits.
    "wilkinson": lambda n: np.diag(abs(np.arange(n) % 21 - 10)) + np.eye(n, k=1) + np.eye(n, k=-1),
    "laplacian": lambda n: 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1),
}
EVERY_KIND = pytest.mark.parametrize("kind", [*KINDS, *SPECTRA, *PATTERNS, "both graded"])


def matrix_of(kind, shape, element, rng, *, is_hermitian=False):
    skip_unless_supported(element)
    n = min(shape)
    if kind in SPECTRA:
        values = SPECTRA[kind](n, element.epsilon)
        q = np.linalg.qr(exact(random_array(rng, shape, element)))[0]
        a = (
            q * values @ adjoint(q)
            if is_hermitian
            else with_singular_values(rng, shape, values, element)
        )
    elif kind in PATTERNS:
        a = PATTERNS[kind](max(shape))[: shape[0], : shape[1]]
    elif kind == "both graded":
        sizes = np.geomspace(1, np.finfo(element.dtype).tiny ** 0.45, max(shape))
        a = random_array(rng, shape, element) * np.outer(sizes[: shape[0]], sizes[: shape[1]])
    else:
        a = hard_matrix(rng, shape, kind, element)
    return (a / 2 + adjoint(a) / 2 if is_hermitian else a).astype(element.dtype)


def in_range(a, *others):
    """In float64, and divided by one power of two, so that references stay in range."""
    unit = 2.0 ** np.frexp(np.abs(exact(a)).max(initial=0))[1]
    return (exact(to_host(each)) / unit for each in (a, *others))


def assert_is_svd(a, u, values, vh, element):
    a, values = in_range(a, values)
    wanted, k = np.linalg.svdvals(a), values.shape[-1]
    u, vh, length = exact(to_host(u)), exact(to_host(vh)), max(a.shape[-2:])
    assert (np.diff(values) <= 0).all()
    assert (values >= 0).all()
    assert_residual(values, wanted, element, length, wanted.max())
    assert_orthonormal(u, element)
    assert_orthonormal(adjoint(vh), element)
    assert_residual(
        u[..., :k] * values[..., None, :] @ vh[..., :k, :], a, element, length, wanted.max()
    )


def assert_is_eigh(a, values, vectors, element):
    a, values = in_range(a, values)
    wanted, v, n = np.linalg.eigvalsh(a), exact(to_host(vectors)), a.shape[-1]
    assert (np.diff(values) >= 0).all()
    assert_residual(values, wanted, element, n, np.abs(wanted).max())
    assert_orthonormal(v, element)
    assert_residual(a @ v, v * values[..., None, :], element, n, np.abs(wanted).max())


@one_quick_element
@pytest.mark.parametrize("n", [13, 64, 131])
@EVERY_KIND
def test_eigh(kind, n, element, rng):
    a = matrix_of(kind, (n, n), element, rng, is_hermitian=True)
    values, vectors = linalg.eigh(a)
    assert_is_eigh(a, values, vectors, element)
    np.testing.assert_array_equal(linalg.eigvalsh(a), values)


@one_quick_element
@pytest.mark.parametrize("shape", [(13, 9), (64, 64), (131, 131), (70, 200)])
@EVERY_KIND
def test_svd(kind, shape, element, rng):
    a = matrix_of(kind, shape, element, rng)
    u, values, vh = linalg.svd(a)
    assert_is_svd(a, u, values, vh, element)
    np.testing.assert_array_equal(linalg.svdvals(a), values)


@pytest.mark.parametrize("n", [1, 2, 3, 65, 96, 127, 128, 129, pytest.param(700, marks=SLOW)])
def test_every_shape_of_the_tree(n, rng):
    a = random_array(rng, (n, n), FLOAT64)
    assert_is_svd(a, *linalg.svd(a), FLOAT64)
    assert_is_eigh(a + a.T, *linalg.eigh(a + a.T), FLOAT64)


@pytest.mark.parametrize("layout", ["C", "padded F", "reversed", "host strided"])
@pytest.mark.parametrize("shape", [(19, 7, 7), (3, 2, 5, 33), (2, 2, 75, 75), (3, 80, 4)])
def test_stacks_in_any_layout(shape, layout, rng):
    sizes = 10.0 ** rng.integers(-2, 1, (*shape[:-2], 1, 1))
    a = Placed(random_array(rng, shape, FLOAT64) * sizes, layout)
    for full in False, True:
        u, values, vh = linalg.svd(a.array, full)
        assert [x.shape for x in (u, values, vh)] == [
            x.shape for x in np.linalg.svd(a.original, full)
        ]
        assert_is_svd(a.original, u, values, vh, FLOAT64)
    for uplo, half in ("L", np.tril(a.original)), ("u", np.triu(a.original)):
        if shape[-1] == shape[-2]:
            whole = half + adjoint(half) - half * np.eye(shape[-1])
            assert_is_eigh(whole, *linalg.eigh(a.array, uplo), FLOAT64)
    a.assert_unchanged()


@pytest.mark.parametrize("name", ["eigh", "svd"])
def test_a_stack_of_small_matrices_is_one_launch(name):
    a = clblas.zeros((9, 64, 64), "f")
    with clblas.trace() as launches:
        getattr(linalg, name)(a)
    assert [launch.family for launch in launches] == ["jacobi"]


@pytest.mark.parametrize("n", [6, 70])
def test_the_values_of_a_diagonal_matrix_are_exact_and_small_ones_survive(n, rng):
    skip_unless_supported(FLOAT64)
    values = np.geomspace(1e-14, 1, n)
    np.testing.assert_array_equal(linalg.eigvalsh(np.diag(rng.permutation(values))), values)
    np.testing.assert_allclose(linalg.svdvals(np.diag(values))[::-1], values, rtol=1e-15)


def test_vectors_are_orthogonal_where_there_is_no_direction_to_normalise():
    for a, wanted in (np.zeros((3, 2), "f"), [0, 0]), (np.float32([[0, 0], [3, 4]]), [5, 0]):
        u, values, vh = linalg.svd(a)
        np.testing.assert_allclose(values, wanted, atol=1e-6 * wanted[0])
        for q in u, vh:
            np.testing.assert_allclose(q @ q.T, np.eye(len(q)), atol=1e-6)


@pytest.mark.parametrize("n", [4, 70])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_what_is_not_finite_is_an_error_at_once(value, n, rng):
    a = random_array(rng, (3, n, n), FLOAT64)
    a[1, 2, 1] = value
    for function in linalg.eigh, linalg.svd, linalg.pinv, lambda a: linalg.svdvals(a[..., :3]):
        with pytest.raises(
            linalg.LinAlgError, match="matrix 1 of the stack has entries that are not"
        ):
            function(on_device(a))
    with pytest.raises(linalg.LinAlgError, match="not finite"):
        linalg.lstsq(a[1], a[0])
    values, _, info = lapack.dsyevd(a, lower=1)
    assert (info.tolist(), np.isnan(values).all(1).tolist()) == ([0, 1, 0], [False, True, False])
    assert np.isfinite(linalg.eigvalsh(a, "U")).all()


@one_quick_element
@pytest.mark.parametrize("shape", [(30, 8), (8, 30), (9, 9), (200, 90), (90, 200), (100, 100)])
@pytest.mark.parametrize("rank", [0, 5, None])
def test_least_squares_of_any_rank_and_shape(rank, shape, element, rng):
    k = min(shape)
    spectrum = np.linspace(2, 1, k) * (np.arange(k) < (k if rank is None else rank))
    a = with_singular_values(rng, shape, spectrum, element)
    for b in random_array(rng, (shape[0], 3), element), random_array(rng, shape[:1], element):
        x, squares, found, values = linalg.lstsq(a, b)
        wanted = np.linalg.lstsq(a, b, element.epsilon * max(shape))
        assert (found, type(found)) == (wanted[2], type(wanted[2]))
        for got, right in zip((x, squares, values), (*wanted[:2], wanted[3]), strict=True):
            assert (got.shape, got.dtype) == (right.shape, right.dtype)
            assert_residual(got, right, element, max(shape), np.abs(right).max(initial=0))


@pytest.mark.parametrize("n", [2, 70])
@pytest.mark.parametrize(("of_a", "of_b"), [(1e307, 1e307), (1e-300, 1e-300), (1e-200, 1e100)])
def test_least_squares_near_the_ends_of_the_range(of_a, of_b, n, rng):
    a, b = random_array(rng, (150, n), FLOAT64), random_array(rng, (150,), FLOAT64)
    x, _, rank, _ = linalg.lstsq(a * of_a, b * of_b)
    assert rank == n
    assert_residual(x * (of_a / of_b), np.linalg.lstsq(a, b)[0], FLOAT64, 150, 1)


@pytest.mark.parametrize("shape", [(9, 4), (80, 70), (70, 80)])
def test_no_right_hand_side_spoils_another(shape, rng):
    a = with_singular_values(rng, shape, np.linspace(2, 1, min(shape)), FLOAT64)
    b, sizes = random_array(rng, (shape[0], 1), FLOAT64), [1e-300, 1, 1e308, np.nan, np.inf]
    x = linalg.lstsq(4 * a, b / np.abs(b).max() * sizes)[0]
    wanted = np.linalg.lstsq(4 * a, b / np.abs(b).max())[0]
    assert_residual(x[:, :3] / sizes[:3], wanted, FLOAT64, max(shape))
    assert not np.isfinite(x[:, 3:]).any()


@one_quick_element
def test_a_rank_below_full(element):
    skip_unless_supported(element)
    a, b = np.array([[1, 2], [2, 4], [3, 6]], element.dtype), np.array([5, 10, 15], element.dtype)
    x, squares, rank, _ = linalg.lstsq(a, b)
    wanted = pytest.approx([1, 2], abs=80 * element.epsilon)
    assert (x.tolist(), squares.size, rank) == (wanted, 0, 1)


@pytest.mark.parametrize(
    ("element", "n"),
    [
        # One complex case stands for the others in the default run.
        pytest.param(e, n, marks=() if e is FLOAT64 or (e, n) == (COMPLEX64, 80) else SLOW)
        for e in FULL_ELEMENTS
        for n in (7, 80)
    ],
    ids=str,
)
def test_the_routines_give_what_scipys_do(n, element, rng):
    def both(stem, *arguments, **options):
        name = element.prefix + stem
        given = (on_device(each) if isinstance(each, np.ndarray) else each for each in arguments)
        ours = [to_host(each) for each in getattr(lapack, name)(*given, **options)]
        wanted = getattr(reference, name)(*arguments, **options)
        assert [each.shape for each in ours] == [np.shape(each) for each in wanted]
        assert ours[-1] == wanted[-1] == 0
        return ours, wanted

    a, b = random_array(rng, (n + 5, n), element), random_array(rng, (n + 5, 2), element)
    for options in {}, {"lower": 1, "overwrite_a": 1}, {"compute_v": 0}:
        (values, vectors, _), wanted = both(
            "heevd" if element.is_complex else "syevd", a[:n].copy(), **options
        )
        assert_residual(values, wanted[0], element, n, n)
        if options.get("compute_v", 1):
            half = np.tril(a[:n], -1) if options else np.triu(a[:n], 1)
            assert_is_eigh(
                half + adjoint(half) + np.diag(a.diagonal().real), values, vectors, element
            )
    for options in {}, {"full_matrices": 0}:
        assert_is_svd(a, *both("gesdd", a, **options)[0][:3], element)
    both("gesdd", a, compute_uv=0)
    a = with_singular_values(rng, a.shape, np.linspace(4, 0.4, n), element)
    for matrix in a, a.T:
        (x, _, rank, _), wanted = both(
            "gelsd", matrix, b, *[10**5] * (2 + element.is_complex), cond=0.3
        )
        assert 0 < rank == wanted[2] < n
        assert_residual(x[: matrix.shape[1]], wanted[0][: matrix.shape[1]], element, 10 * n, 1)


@pytest.mark.parametrize("n", [5, 70])
def test_a_recording_finds_the_spectrum_afresh(n, rng):
    a = on_device(random_array(rng, (n, n), FLOAT64))
    with clblas.record() as recording:
        values, vectors, _ = lapack.dsyevd(a)
        *factors, _ = lapack.dgesdd(a)
    a.set(symmetric := matrix_of("repeated", (n, n), FLOAT64, rng, is_hermitian=True))
    recording.run()
    assert_is_eigh(symmetric, values, vectors, FLOAT64)
    assert_is_svd(symmetric, *factors, FLOAT64)


@pytest.mark.parametrize("n", [5, 70])
def test_a_result_may_overwrite_a_view_of_an_operand(n, rng):
    both = random_array(rng, (n + 9, n + 2), FLOAT64)
    shared = on_device(both)
    x = lapack.dgelsd(shared[:, :n], shared[:, n - 1 :], 1, 1, overwrite_b=1)[0]
    wanted = np.linalg.lstsq(both[:, :n], both[:, n - 1 :])[0]
    assert_residual(to_host(x)[:n], wanted, FLOAT64, 10 * n)
    np.testing.assert_array_equal(to_host(shared)[:, : n - 1], both[:, : n - 1])


class _PlannedError(Exception):
    pass


@pytest.mark.parametrize("n", [1000, pytest.param(3162, marks=SLOW)])
@pytest.mark.parametrize(
    ("name", "options", "matrices"),
    [("ssyevd", {}, 3), ("sgesdd", {}, 4), ("sgesdd", {"compute_uv": 0}, 1.25)],
)
def test_work_space_is_within_lapacks_and_one_matrix(name, options, matrices, n, monkeypatch):
    def submit(plan, *_, **__):
        raise _PlannedError(sum(plan.scratch_needs))

    a = clblas.empty((n, n), "f")
    monkeypatch.setattr(Plan, "submit", submit)
    with pytest.raises(_PlannedError) as raised:
        getattr(lapack, name)(a, **options)
    assert raised.value.args[0] <= matrices * a.nbytes
