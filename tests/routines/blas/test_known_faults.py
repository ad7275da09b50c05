"""Kinds of fault that users have met in other BLAS libraries, over every routine they could hit."""

import ml_dtypes
import numpy as np
import pyopencl as cl
import pytest

import clblas
from clblas.core.elements import FLOAT64
from tests.support import Placed, every_element, exact, on_device, skip_unless_supported, to_host

NAN, INF = np.nan, np.inf


def assert_equal(result, expected):
    np.testing.assert_array_equal(exact(to_host(result)), expected)


@pytest.fixture
def array(element):
    skip_unless_supported(element)
    return lambda values: on_device(values, element.dtype)


@every_element
def test_beta_zero_never_reads_the_output(array):
    eye, b = array(np.eye(2)), [[1, 2], [3, 4]]
    for routine in clblas.gemm, clblas.symm, clblas.hemm:
        assert_equal(routine(1, eye, array(b), 0, array(np.full((2, 2), NAN)), overwrite_c=1), b)
    for routine in clblas.gemv, clblas.symv, clblas.hemv:
        assert_equal(routine(1, eye, array([1, 2]), 0, array([NAN, NAN]), overwrite_y=1), [1, 2])
    assert_equal(clblas.had(1, array([2]), array([3]), 0, array([NAN]), overwrite_z=1), [6])


@every_element
def test_alpha_zero_never_reads_the_inputs(array):
    bad, b = array(np.full((2, 2), NAN)), np.array([[1, 2], [3, 4]])
    assert_equal(clblas.gemm(0, bad, bad, 2, array(b)), 2 * b)
    assert_equal(clblas.symm(0, bad, bad, 2, array(b)), 2 * b)
    assert_equal(clblas.syrk(0, bad, 2, array(b)), [[2, 4], [3, 8]])
    assert_equal(clblas.gemv(0, bad, bad[0], 2, array([1, 2])), [2, 4])
    assert_equal(clblas.ger(0, bad[0], bad[0], a=array(b)), b)
    assert_equal(clblas.axpy(bad[0], array([1, 2]), a=0), [1, 2])
    for routine in clblas.trmm, clblas.trsm:
        assert_equal(routine(0, bad, bad), np.zeros((2, 2)))


@every_element
def test_scaling_by_zero_does_not_hide_nan(array):
    assert np.isnan(exact(to_host(clblas.scal(0, array([NAN, INF]))))).all()


@every_element
def test_empty_operands(array):
    c = np.array([[1, 2], [3, 4]])
    assert_equal(
        clblas.gemm(NAN, array(np.ones((2, 0))), array(np.ones((0, 2))), 2, array(c)), 2 * c
    )
    assert_equal(clblas.syrk(1, array(np.ones((2, 0))), 2, array(c)), [[2, 4], [3, 8]])
    none, nothing = array([]), array(np.ones((0, 0)))
    for routine in clblas.nrm2, clblas.asum, clblas.sum:
        assert_equal(routine(none), 0)
    assert_equal(clblas.dotc(none, none), 0)
    assert_equal(clblas.iamax(none), -1)
    for result in (
        clblas.axpy(none, none), clblas.gemv(1, nothing, none), clblas.trsv(nothing, none),
        clblas.ger(1, none, none), clblas.spmv(0, 1, none, none), clblas.trsm(1, nothing, nothing),
    ):  # fmt: skip
        assert result.size == 0


@every_element
def test_norms_neither_overflow_nor_underflow(array, element):
    limits = ml_dtypes.finfo(element.real.dtype)
    for size in float(limits.max) / 8, float(limits.tiny), 1.0:
        norm = float(exact(to_host(clblas.nrm2(array([0, 3 * size, 0, -4 * size])))))
        assert norm == pytest.approx(5 * size, rel=2 * element.epsilon, abs=0)
    assert_equal(clblas.nrm2(array([0, -INF, 0])), INF)
    assert_equal(clblas.nrm2(array([1, NAN, INF])), NAN)


@pytest.mark.parametrize(
    ("dtype", "tiny"), [("f", 1e-45), ("d", 5e-324), ("F", 1e-45), ("D", 5e-324)]
)
def test_a_tiny_diagonal_is_never_inverted(queue, dtype, tiny):
    config = queue.device.double_fp_config if dtype in "dD" else queue.device.single_fp_config
    if not config & cl.device_fp_config.DENORM:
        pytest.skip("the device has no subnormals of this type")
    a = np.eye(3, dtype=dtype) * tiny
    assert_equal(clblas.trsm(1, a, a), np.eye(3))
    assert_equal(clblas.trsv(a, a[0]), [1, 0, 0])


@every_element
def test_indices(array):
    assert_equal(clblas.iamax(array([8, -7, 9, 5, 9, 8, 7, 7])), 2)
    assert_equal(clblas.iamax(array(np.arange(27) / 10 + 1), n=14, incx=2), 13)
    assert_equal(clblas.iamax(array([9, 1, -4, 2, 3]), offx=1), 1)
    for routine in clblas.iamax, clblas.iamin:
        assert_equal(routine(array([0, NAN, 2, NAN])), 1)
        assert_equal(routine(array(np.zeros(100_000)), offx=3), 0)
        assert_equal(routine(array(np.full(100, INF))), 0)
        late = np.ones(200_001)
        late[[150_000, 199_999]] = NAN
        assert_equal(routine(array(late)), 150_000)


@every_element
def test_infinity_stays_on_its_side_of_the_diagonal(array):
    a, x = np.triu(np.ones((40, 40))), np.ones(40)
    x[0] = INF
    assert_equal(clblas.trmv(array(a), array(x))[1:], np.arange(39, 0, -1))


def test_a_python_float_scales_half_precision():
    assert_equal(clblas.hgemm(1.0, np.eye(2), [[1, 2], [3, 4]]), [[1, 2], [3, 4]])
    # alpha is beyond float16's range, but the arithmetic is float32's.
    assert_equal(clblas.hgemm(2.0**20, [[2.0**-10]], [[2.0**-10]]), [[1]])


def test_narrow_types_accumulate_in_float32():
    ones = np.ones(4096, np.float16)
    assert clblas.hdot(ones, ones) == 4096
    assert_equal(
        clblas.hgemm(1, ones[None].repeat(3, 0), ones[:, None].repeat(3, 1)), np.full((3, 3), 4096)
    )


def test_complex_details():
    assert clblas.icamax([5, 3 + 3j]) == 1
    assert clblas.csum([1 + 2j, 3 - 4j]) == 4 - 2j
    assert_equal(clblas.zsyr(1, [1, 2j], incx=-1), [[-4, 2j], [0, 1]])
    assert_equal(clblas.zspr(2, 1, [1, 2j], [0, 0, 0], incx=-1), [-4, 2j, 1])
    assert_equal(clblas.zhbmv(0, 1, [[1 + 5j, 2 - 3j]], [1, 1]), [1, 2])
    assert_equal(clblas.comatcopy(1, [[1 + 1j, 2], [3j, 4]], trans=2), [[1 - 1j, -3j], [2, 4]])
    assert_equal(
        clblas.cgemm(1, np.eye(2), [[1, 2j], [3, 4]], 0, np.full((2, 2), NAN)), [[1, 2j], [3, 4]]
    )


def test_each_vector_has_its_own_stride():
    assert_equal(clblas.dsyr2(1, [1, 2], [3, 9, 4], incy=2, n=2), [[6, 10], [0, 16]])
    assert_equal(clblas.dtrmv([[1, 2], [0, 3]], [1, 9, 1], incx=2), [3, 9, 3])


@pytest.mark.parametrize("layout", ["host C", "C"])
def test_overwrite_works_in_c_order(layout):
    c = Placed(np.zeros((3, 3)), layout)
    assert clblas.dsyrk(1, Placed(np.eye(3), layout).array, c=c.array, overwrite_c=True) is c.array
    assert_equal(c.values(), np.eye(3))


def test_the_same_call_gives_the_same_bits(rng):
    a, x = on_device(rng.random((300, 9000)), "f"), on_device(rng.random(900_000), "f")
    for call in (
        lambda: clblas.sgemm(1, a[:40], a[:50], trans_b=1),
        lambda: clblas.sgemv(1, a, x, trans=1),
        lambda: clblas.sdot(x, x),
    ):
        assert len({to_host(call()).tobytes() for _ in range(8)}) == 1


@pytest.mark.parametrize("trans", [0, 1])
@pytest.mark.parametrize(("m", "n", "kl", "ku"), [(2, 1, 1, 2), (1, 5, 3, 3), (3, 4, 5, 0)])
def test_a_band_may_be_wider_than_its_matrix(m, n, kl, ku, trans):
    full = np.triu(np.tril(np.arange(1.0, m * n + 1).reshape(m, n), ku), -kl)
    band = np.full((kl + ku + 1, n), np.nan)
    for i, j in np.argwhere(full):
        band[ku + i - j, j] = full[i, j]
    x = np.arange(1.0, (m if trans else n) + 1)
    result = clblas.sgbmv(m, n, kl, ku, 1, band, x, trans=trans)
    np.testing.assert_array_equal(result, (full.T if trans else full) @ x)


SQUARE, VECTOR = np.array([[1.0, 2], [3, 4]]), np.array([1.0, 2, 3])


@pytest.mark.parametrize("place", [np.asarray, clblas.asarray])
@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("sum", (SQUARE, 0), "reductions.sum"),
        ("sum", (SQUARE, 1), "reductions.sum"),
        ("sum", (VECTOR, -1), "reductions.sum"),
        ("dot", (SQUARE, SQUARE), "matmul"),
        ("dot", (VECTOR[:2], SQUARE), "matmul"),
        ("dot", (np.array(2.0), VECTOR), "one length"),
        ("dot", (VECTOR[:2], VECTOR), "one length"),
        ("dot", (VECTOR * 1j, VECTOR * 1j), "dotc .* dotu"),
        ("dot", (VECTOR, VECTOR, np.array(0.0)), "n is"),
        ("copy", (SQUARE,), "missing"),
        ("copy", (SQUARE, "F"), "y is"),
    ],
)
def test_a_call_that_numpy_reads_another_way_is_refused(name, arguments, advice, place):
    skip_unless_supported(FLOAT64)
    with pytest.raises(clblas.Error, match=f"^{name}: .*{advice}"):
        getattr(clblas, name)(*(place(a) if isinstance(a, np.ndarray) else a for a in arguments))


def test_calls_that_have_only_one_meaning():
    square, vector = np.float32(SQUARE), np.float32(VECTOR)
    assert (clblas.sum(square), clblas.sum(square, None), clblas.dot(vector, vector)) == (
        10,
        10,
        14,
    )
    assert clblas.sum(square, n=2) == clblas.ssum(square, 2) == 4
    assert clblas.dot(square, square, 4) == clblas.sdot(square, square) == 30
    assert clblas.dot(square, vector, incx=2) == 5


def test_unprefixed_sums_of_small_integers_are_exact(device):
    if not device.has_float64:
        pytest.skip("the device has no float64")
    pixels = np.full(100_001, 255, np.uint8)
    assert clblas.sum(pixels) == 255 * 100_001
    assert clblas.dot(pixels, pixels) == 255**2 * 100_001
    with pytest.raises(TypeError, match="boolean"):
        clblas.dot(pixels > 0, pixels > 0)
