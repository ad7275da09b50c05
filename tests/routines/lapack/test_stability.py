"""Hard matrices, failures, and the faults that users have met in other libraries."""

import numpy as np
import pytest
import scipy.linalg

import clblas
from clblas import lapack, linalg
from clblas.core.elements import FLOAT64
from tests.families.forcing import forced
from tests.routines.lapack.matrices import (
    KINDS,
    adjoint,
    assert_orthonormal,
    assert_residual,
    definite,
    full_elements,
    hard_matrix,
)
from tests.support import assert_close, exact, random_array, skip_unless_supported

# Those of one launch, and of a recursion.
SIDES = pytest.mark.parametrize("n", [12, 150])


def assert_is_qr(a, element):
    q, r = linalg.qr(a)
    assert_orthonormal(q, element)
    unit = 2.0 ** np.frexp(np.abs(exact(a)).max(0))[1]
    assert_residual(exact(q) @ (exact(r) / unit), exact(a) / unit, element, len(a), 1)


@full_elements
@SIDES
@pytest.mark.parametrize("kind", KINDS)
def test_q_is_orthonormal_at_any_condition_number(kind, n, element, rng):
    assert_is_qr(hard_matrix(rng, (n + 20, n), kind, element), element)


@full_elements
@pytest.mark.parametrize("kind", [*KINDS, "zeros", "offset", "vandermonde"])
def test_so_is_that_of_the_route_for_tall_matrices(kind, element, rng):
    m, n = 1500, 21
    others = {
        "zeros": np.zeros((m, n)),
        "offset": 1000 + rng.random((m, n)),
        "vandermonde": np.vander(np.linspace(0, 1, m), n),
    }
    skip_unless_supported(element)
    is_other = kind in others
    a = others[kind].astype(element.dtype) if is_other else hard_matrix(rng, (m, n), kind, element)
    with forced("qr_tall"):
        assert_is_qr(a, element)


def test_a_tall_matrix_takes_that_route(device):
    with clblas.trace() as launches:
        lapack.sgeqrf(clblas.zeros((4000 * max(5, device.compute_units), 3), "f"))
    assert "qr_tall" in {launch.family for launch in launches}


@full_elements
@SIDES
@pytest.mark.parametrize("kind", KINDS)
def test_lu_has_a_small_residual_and_small_multipliers(kind, n, element, rng):
    a = hard_matrix(rng, (n, n), kind, element)
    lu, pivots, info = lapack.getrf(a)
    assert info == 2 * (kind == "ones") or kind in ("graded", "nearly singular")
    lower = np.tril(exact(lu), -1) + np.eye(n)
    assert np.abs(lower).max() <= (2**0.5 if element.is_complex else 1)
    swapped = scipy.linalg.get_lapack_funcs("laswp", (a,))(a, pivots)
    assert_residual(lower @ np.triu(lu), exact(swapped), element, n)


@full_elements
@SIDES
@pytest.mark.parametrize("kind", ["graded", "scaled"])
def test_cholesky_has_a_small_residual(kind, n, element, rng):
    q, limits = np.linalg.qr(exact(random_array(rng, (n, n), element)))[0], np.finfo(element.dtype)
    values = np.geomspace(1, 100 * limits.eps if kind == "graded" else 0.1, n)
    roots = np.ones(n) if kind == "graded" else np.geomspace(limits.max**0.4, limits.tiny**0.4, n)
    a = (roots[:, None] * (q * values @ adjoint(q)) * roots).astype(element.dtype)
    factor = exact(linalg.cholesky(a)) / roots[:, None]
    assert_residual(factor @ adjoint(factor), a / roots[:, None] / roots, element, n, 1)


@pytest.mark.parametrize("rows", [5, 700, 40_000])
def test_among_equal_pivots_the_first_wins(rows, rng):
    skip_unless_supported(FLOAT64)
    # Every step is exact, so that ties stay ties.
    a = rng.integers(-1, 2, (rows, 3)).astype(float) * [1, 2, 4]
    np.testing.assert_array_equal(lapack.dgetrf(a)[1][:2], scipy.linalg.lapack.dgetrf(a)[1][:2])


def test_a_complex_pivot_has_the_largest_sum_of_parts():
    assert lapack.cgetrf([[5, 0], [3 + 3j, 1]])[1].tolist() == [1, 1]


@full_elements
@pytest.mark.parametrize("n", [3, 150])
def test_a_zero_pivot_spreads_no_nan(n, element):
    skip_unless_supported(element)
    a, wanted = np.eye(n, dtype=element.dtype), np.eye(n)
    a[-3:, -3:] = [[0, 2, 1], [0, 1, 3], [0, 4, 4]]
    wanted[-3:, -3:] = [[0, 2, 1], [0, 4, 4], [0, 0.25, 2]]
    lu, pivots, info = lapack.getrf(a)
    np.testing.assert_array_equal(lu, wanted)
    assert (pivots[-3:].tolist(), info) == ([n - 3, n - 1, n - 1], n - 2)


@pytest.mark.parametrize("dtype", "fd")
def test_equal_rows_cancel_exactly(dtype):
    skip_unless_supported(FLOAT64)
    stack = np.arange(1, 201, dtype=dtype)[:, None, None] * np.ones((2, 2), dtype)
    assert (lapack.getrf(stack)[2] == 2).all()


@full_elements
@pytest.mark.parametrize(("n", "place"), [(2, 0), (9, 8), (150, 3), (150, 64), (150, 149)])
@pytest.mark.parametrize("value", [np.nan, 0, -1])
def test_the_first_minor_that_is_not_positive_is_reported(value, n, place, element, rng):
    a = definite(rng, (n, n), element)
    a[place, place] = a[-1, -1] = value
    for lower in 0, 1:
        c, info = lapack.potrf(a, lower)
        assert info == place + 1
        head = exact(c[:place, :place])
        head = head if lower else adjoint(head)
        assert_residual(head @ adjoint(head), exact(a[:place, :place]), element, n)


@pytest.mark.parametrize("n", [4, 100])
def test_a_failure_leaves_what_was_to_be_overwritten(n, rng):
    skip_unless_supported(FLOAT64)
    a, pivots = np.triu(rng.uniform(1, 2, (n, n))) + n * np.eye(n), np.arange(n)
    a[2, 2] = 0
    for routine, arguments in (
        (lapack.gesv, lambda b: (a, b, 0, 1)),
        (lapack.posv, lambda b: (a, b, 0, 0, 1)),
        (lapack.trtrs, lambda b: (a, b, 0, 0, 0, None, 1)),
        (lapack.gels, lambda b: (a, b, "N", None, 0, 1)),
        (lapack.trtri, lambda b: (b, 0, 0, 1)),
        (lapack.potri, lambda b: (b, 0, 1)),
        (lapack.getri, lambda b: (b, pivots, None, 1)),
    ):
        b = clblas.asarray(a)
        assert int(routine(*arguments(b))[-1]) == 3, routine
        np.testing.assert_array_equal(b.get(), a)


@full_elements
@pytest.mark.parametrize("shape", [(80, 9), (9, 80)])
@pytest.mark.parametrize("end", ["max", "tiny"])
def test_gels_scales_entries_near_the_ends_of_the_range(end, shape, element, rng):
    limits = np.finfo(element.dtype)
    # The norm of a column overflows, or its squares underflow. These entries scale exactly.
    size = 2.0 ** (limits.maxexp - 1 if end == "max" else limits.minexp + 8)
    a, b = (np.round(random_array(rng, s, element) * 128) / 128 for s in (shape, (80, 2)))
    _, x, info = lapack.gels(a * size, b * size)
    wanted = np.linalg.lstsq(exact(a), exact(b[: shape[0]]))[0]
    assert info == 0
    assert_residual(x[: shape[1]], wanted, element, 80)


def test_gels_of_zeros_is_zero():
    skip_unless_supported(FLOAT64)
    _, x, info = lapack.dgels(np.zeros((3, 2)), np.ones(3))
    assert (x.tolist(), info) == ([0, 0, 0], 0)


@pytest.mark.parametrize("n", [5, 100])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_what_is_not_finite_spreads_and_breaks_nothing(value, n, rng):
    a = random_array(rng, (n, n), FLOAT64)
    a[3, 1] = value
    lu, pivots, _ = lapack.getrf(a)
    assert ((np.arange(n) <= pivots) & (pivots < n)).all()
    assert not np.isfinite(lu).all()
    assert not np.isfinite(linalg.qr(a, "r")).all()
    assert not np.isfinite(linalg.det(a))


def test_determinants_need_no_threshold_and_never_overflow_on_the_way():
    sign, logarithm = linalg.slogdet(np.diag(np.float32([1e-15, 2])))
    assert (sign, logarithm) == (1, pytest.approx(-33.8456, abs=1e-4))
    extremes = np.diag(np.float32([2**100] * 40 + [-3] + [2**-100] * 40))
    assert linalg.det(extremes) == -3
    assert linalg.det(extremes[:40, :40]) == np.inf
    assert linalg.slogdet(extremes[:41, :41]) == (-1, pytest.approx(4000 * np.log(2) + np.log(3)))
    assert linalg.slogdet(np.ones((3, 3), "f")) == (0, -np.inf)


def test_a_gpus_work_items_trade_whole_doubles(untuned_gpu, rng):
    """A trade through a pointer that may not alias is dropped by PoCL 7, with the pivot in it."""
    a = random_array(rng, (12, 12), FLOAT64)
    lu, pivots, _ = lapack.dgetrf(a)
    wanted, wanted_pivots, _ = scipy.linalg.lapack.dgetrf(a)
    np.testing.assert_array_equal(pivots, wanted_pivots)
    assert_close(lu, wanted, FLOAT64, a.size)
