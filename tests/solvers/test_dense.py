"""`clblas.linalg` beside numpy's and SciPy's functions."""

import numpy as np
import pyopencl as cl
import pytest
import scipy.linalg
from pyopencl.array import to_device

import clblas
from clblas import linalg
from clblas.core.elements import COMPLEX64, FLOAT64
from tests.routines.lapack.matrices import definite, full_elements, one_quick_element
from tests.support import (
    LAYOUTS,
    Placed,
    assert_close,
    on_device,
    random_array,
    skip_unless_supported,
    to_host,
)


def assert_like(name, rng, *operands, reference=np.linalg, **options):
    """With its arrays in random layouts, a function gives what the reference does."""
    placed = [
        Placed(each, rng.choice(LAYOUTS)) for each in operands if isinstance(each, np.ndarray)
    ]
    results = getattr(linalg, name)(*(p.array for p in placed), *operands[len(placed) :], **options)
    wanted = getattr(reference, name)(*operands, **options)
    assert getattr(results, "_fields", None) == getattr(wanted, "_fields", None)
    if not isinstance(wanted, tuple):
        results, wanted = (results,), (wanted,)
    for result, values in zip(results, wanted, strict=True):
        is_on_host = all(each.on_host for each in placed)
        assert isinstance(result, type(values) if is_on_host else clblas.Array)
        got = to_host(result)
        assert (got.shape, got.dtype) == (values.shape, values.dtype)
        rounding = 200 * np.finfo(values.dtype).eps if values.dtype.kind in "fc" else 0
        largest = np.abs(values[np.isfinite(values)]).max(initial=0)
        np.testing.assert_allclose(got, values, rtol=0, atol=rounding * largest)
    for each in placed:
        each.assert_unchanged()


def test_a_complex_determinant_and_its_sign(rng):
    a = definite(rng, (7, 7), COMPLEX64) * np.complex64(0.1 + 0.05j)
    assert_like("det", rng, a)
    assert_like("slogdet", rng, a)


@one_quick_element
@pytest.mark.parametrize(
    "shape", [(1, 1), (7, 7), (90, 90), (19, 5, 5), (2, 3, 66, 66), (0, 0), (0, 4, 4), (3, 0, 0)]
)
def test_square_matrices(shape, element, rng):
    n = shape[-1]
    a = (random_array(rng, shape, element) / (n + 1) + np.eye(n, dtype=element.dtype))[..., ::-1, :]
    for name in "inv", "det", "slogdet":
        assert_like(name, rng, a * (1 + (name == "slogdet")))
    for exponent in -2, 0, 1, 5:
        assert_like("matrix_power", rng, a, exponent)
    for upper in False, True:
        # The other triangle must not count.
        junk = np.tril(a, -1) if upper else np.triu(a, 1)
        assert_like("cholesky", rng, definite(rng, shape, element) + junk, upper=upper)


@pytest.mark.parametrize("n", [4, 70])
@pytest.mark.parametrize(
    ("stack", "sides"),
    [
        ((), ()),
        ((), (80,)),
        ((9,), ()),
        ((9,), (9, 1)),
        ((), (3, 2, 5)),
        ((3, 1), (4, 2)),
        ((1, 4), (3, 1, 2)),
        ((2, 1, 3), (4, 1, 2)),
        ((3,), (3, 0)),
        ((1,), (0, 2)),
    ],
)
def test_stacks_broadcast(stack, sides, n, rng):
    a = definite(rng, (*stack, n, n), FLOAT64)[..., ::-1, :]
    assert_like("solve", rng, a, random_array(rng, (*sides[:-1], n, *sides[-1:]), FLOAT64))


def test_a_matrix_is_not_taken_for_a_stack_of_vectors():
    x = linalg.solve(np.float32([np.eye(2), 2 * np.eye(2)]), np.float32([[2, 4], [6, 8]]))
    assert x.tolist() == [[[2, 4], [6, 8]], [[1, 2], [3, 4]]]


@full_elements
@pytest.mark.parametrize(
    "shape",
    [
        (9, 4),
        (4, 9),
        (19, 6, 3),
        (300, 20),
        (20, 90),
        (90, 90),
        (2, 80, 30),
        (0, 3),
        (3, 0),
        (0, 2, 2),
    ],
)
def test_qr_in_every_mode(shape, element, rng):
    a = random_array(rng, shape, element)
    for mode in "reduced", "complete", "r", "raw":
        assert_like("qr", rng, a, mode)


def test_dtypes_are_promoted_as_in_numpy(rng):
    skip_unless_supported(FLOAT64)
    whole = np.array([[3, 1], [1, 2]], np.int16)
    assert_like("inv", rng, whole)
    assert_like("solve", rng, whole.astype("f"), whole)
    assert_like("norm", rng, whole)
    assert linalg.solve(whole.astype(">f8"), [4, 3]).tolist() == [1, 1]
    assert_like("matrix_power", rng, np.array([[1, 1], [1, 0]]), 100)
    assert_like("matrix_power", rng, rng.random((2, 11, 11)) < 0.2, 3)
    with pytest.raises(TypeError, match=r"inv: .*float16"):
        linalg.inv(whole.astype("e"))


@pytest.mark.parametrize("place", [np.asarray, on_device])
def test_an_error_names_the_member_of_a_stack(place):
    stack = np.float32([[[1, 0], [0, 2]], [[1, 2], [2, 4]]])
    for function in linalg.inv, lambda a: linalg.solve(a, a), lambda a: linalg.matrix_power(a, -1):
        with pytest.raises(np.linalg.LinAlgError, match="matrix 1 of the stack is singular"):
            function(place(stack))
    with pytest.raises(
        clblas.Error, match=r"cholesky: matrix \(0, 1\) of the stack .* order 2.*2 of"
    ):
        linalg.cholesky(place(np.stack([stack, stack])))
    with pytest.raises(linalg.LinAlgError, match="cho_factor: the matrix is not positive"):
        linalg.cho_factor(place(stack[1]))
    with pytest.raises(linalg.LinAlgError, match="solve_triangular: the matrix is singular"):
        linalg.solve_triangular(place(stack[0, ::-1]), stack[0])
    with pytest.warns(scipy.linalg.LinAlgWarning, match="pivot 1 is zero"):
        linalg.lu_factor(place(stack[1]))


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("inv", [(2, 3)], linalg.LinAlgError, "square"),
        ("qr", [(3,)], linalg.LinAlgError, "must be a matrix"),
        ("qr", [(3, 3), "full"], ValueError, "mode"),
        ("solve", [(3, 3), (2,)], ValueError, "length 3"),
        ("solve", [(3, 3), ()], ValueError, "length 3"),
        ("matrix_power", [(3, 3), 1.5], TypeError, "integer"),
        ("norm", [(3,), "fro"], ValueError, "for vectors"),
        ("norm", [(3, 3), 3], ValueError, "for matrices"),
        ("norm", [(3, 3, 3), 1], ValueError, "one axis or two"),
        ("norm", [(3, 3), (2,)], ValueError, "a number or a name"),
        ("norm", [(3, 3), 1, 2], np.exceptions.AxisError, "axis"),
        ("norm", [(0,), -np.inf], ValueError, "no minimum"),
        ("lu_solve", [(3, 3), (3,)], ValueError, "pair"),
    ],
)
def test_bad_input_is_named(name, arguments, error, message):
    given = [np.ones(each, "f") if isinstance(each, tuple) else each for each in arguments]
    with pytest.raises(error, match=f"^{name}: .*{message}"):
        getattr(linalg, name)(*given)


@pytest.mark.parametrize(
    "name", sorted({*linalg.__all__} - {"LinAlgError", "diagonal", "matrix_transpose"})
)
def test_an_error_from_below_names_the_function(name):
    a = np.eye(2, dtype="f")
    arguments = {
        **dict.fromkeys(("solve", "solve_triangular", "lstsq", "matmul", "vecdot"), (a, a)),
        **dict.fromkeys(("tensordot", "outer", "cross"), (a, a)),
        "multi_dot": ([a, a],),
        "tensorsolve": (a, a[0]),
        "tensorinv": (a, 1),
        "cho_solve": ((a, True), a),
        "lu_solve": ((a, [0, 1]), a),
        "matrix_power": (a, 2),
    }
    with pytest.raises(TypeError, match=f"^{name}: .*queue is 3"):
        getattr(linalg, name)(*arguments.get(name, (a,)), queue=3)


def test_a_power_waits_without_holding_up_its_operand(queue, rng):
    values = random_array(rng, (5, 5), FLOAT64)
    a, other = on_device(values), cl.CommandQueue(queue.context)
    linalg.matrix_power(a, 2, queue=other, wait_for=[cl.enqueue_marker(other)]).finish()
    gate = cl.UserEvent(queue.context)
    try:
        square = linalg.matrix_power(a, 2, queue=other, wait_for=[gate])
        assert gate not in a.events
        assert square.events[-1].command_execution_status != cl.command_execution_status.COMPLETE
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert_close(square, values @ values, FLOAT64, 5)


def test_an_overwritten_pyopencl_array_is_returned(queue, rng):
    values = definite(rng, (5, 5), FLOAT64)
    a, b = to_device(queue, values), to_device(queue, values)
    assert linalg.cho_factor(a, overwrite_a=True)[0] is a
    assert linalg.cho_solve((a, False), b, overwrite_b=True) is b
    assert_close(b, np.eye(5), FLOAT64, 25)


def test_only_what_may_raise_refuses_to_be_recorded():
    a = on_device(np.eye(2, dtype="f"))
    with clblas.record() as recording:
        values = linalg.det(a), linalg.norm(a, 1), linalg.qr(a).R[1, 1]
        with pytest.raises(clblas.errors.RecordingError, match=r"clblas\.lapack\.gesv"):
            linalg.solve(a, a)
    a *= 3
    recording.run()
    assert [float(each) for each in values] == [9, 3, 3]


@pytest.mark.parametrize(
    "element", [FLOAT64, pytest.param(COMPLEX64, marks=pytest.mark.slow)], ids=str
)
def test_norms(element, rng):
    x = random_array(rng, (3, 40, 5), element)
    x[0, 3] = 0
    for order in 2, 1, 0, 3, 0.5, np.inf, -np.inf:
        assert_like("norm", rng, x, order, 1)
        assert_like("vector_norm", rng, x, axis=(2, 0), keepdims=True, ord=order)
    assert_like("vector_norm", rng, x[1:], ord=-2)
    for order in "fro", 1, -1, np.inf, -np.inf:
        assert_like("norm", rng, x, order, (2, 0))
        assert_like("matrix_norm", rng, x[1], ord=order)
    for each in x, x[0, 0, 0, ...], x[:0]:
        assert_like("norm", rng, each, keepdims=True)


@pytest.mark.parametrize("size", [1e-300, 1, 1e300])
def test_norms_neither_overflow_nor_underflow(size):
    skip_unless_supported(FLOAT64)
    x = np.array([[2, 3, 6], [0, 0, 0], [1, np.inf, 1], [1, np.nan, 1]]) * size
    wanted = np.array([7, 0, np.inf, np.nan]) * size
    np.testing.assert_allclose(linalg.norm(x, axis=1), wanted, rtol=5e-16 * (size != 1))
    np.testing.assert_allclose(linalg.norm(x[0], 3), 251 ** (1 / 3) * size, rtol=1e-15)


@pytest.mark.parametrize(
    ("x", "order"),
    [([1e200, 1e-200], 2**-7), ([1e200, 1e-200], -(2**-7)), ([1e-200] * 256, 2**-7)],
    ids=["underflow", "overflow", "root"],
)
def test_every_entry_counts_in_a_norm_of_an_order_near_zero(x, order):
    skip_unless_supported(FLOAT64)
    # The root multiplies the sum's error by 1 / order.
    allowed = 8 * FLOAT64.epsilon / abs(order)
    np.testing.assert_allclose(linalg.norm(x, order), np.linalg.norm(x, order), rtol=allowed)


def test_a_narrow_norm_is_rounded_once():
    norm = linalg.norm(np.full(10_000, 300, np.float16))
    assert (type(norm), norm) == (np.float16, 30_000)


@one_quick_element
@pytest.mark.parametrize("shape", [(80, 80), (3, 5, 5)])
def test_factors_are_interchangeable_with_scipys(shape, element, rng):
    a, b = definite(rng, shape, element), random_array(rng, (*shape[:-1], 2), element)
    wanted = pytest.approx(np.linalg.solve(a, b), abs=100 * element.epsilon)
    for factor, solve in (linalg, scipy.linalg), (scipy.linalg, linalg):
        if len(shape) == 2 or solve is linalg:
            assert solve.cho_solve(factor.cho_factor(a, lower=True), b) == wanted
            assert solve.lu_solve(factor.lu_factor(a), b, trans=2) == wanted
    assert linalg.cho_solve(linalg.cho_factor(on_device(a)), b).get() == wanted
    for trans in 0, "T", "C":
        assert_like("solve_triangular", rng, a, b, trans, True, reference=scipy.linalg)


@pytest.mark.parametrize("place", [np.asarray, on_device])
def test_scipys_functions_check_for_nan(place):
    a = place(np.float32([[1, np.nan], [0, 1]]))
    with pytest.raises(ValueError, match="a must not contain infs or NaNs"):
        linalg.cho_factor(a, lower=True)
    assert to_host(linalg.cho_factor(a, True, check_finite=False)[0])[1].tolist() == [0, 1]
