import numpy as np
import pytest

import clblas
from clblas.core.elements import FLOAT16, FLOAT32, REALS
from tests.support import (
    DEVICE_LAYOUTS,
    assert_close,
    check_call,
    every_element,
    exact,
    on_device,
    random_array,
    to_host,
)


def operated(a, trans):
    return [a, a.swapaxes(-1, -2), a.swapaxes(-1, -2).conj(), a.conj()][trans]


@every_element
@pytest.mark.parametrize("n", [1, 67, 40_001])
def test_sum_and_indices(element, n, rng):
    x = random_array(rng, 2 * n + 1, element)
    chosen = exact(x)[1::2]
    expected = {"sum": chosen.sum(), "iamin": (abs(chosen.real) + abs(chosen.imag)).argmin()}
    if element in REALS:
        expected |= {"imax": chosen.argmax(), "imin": chosen.argmin()}
    for name, value in expected.items():
        check_call(getattr(clblas, name), {"x": x, "offx": 1, "incx": 2}, value, rng, n)
        check_call(getattr(clblas, name), {"x": x[1::2].copy()}, value, rng, n, ["C"])


def test_signed_extremes_are_for_reals():
    with pytest.raises(TypeError, match="imax: the operands are complex128"):
        clblas.imax([1j])


@every_element
def test_had(element, rng):
    x, y, z = (random_array(rng, 1001, element) for _ in range(3))
    arguments = {"alpha": 2, "x": x, "y": y, "incy": -1}
    product = 2 * exact(x) * exact(y)[::-1]
    check_call(clblas.had, arguments, product, rng)
    arguments |= {"beta": -0.5, "z": z, "overwrite_z": 1}
    check_call(clblas.had, arguments, product - exact(z) / 2, rng, written="z")


@every_element
@pytest.mark.parametrize("shape", [(1, 1), (64, 64), (67, 300), (0, 3)])
def test_omatcopy(element, shape, rng):
    a = random_array(rng, shape, element)
    for trans in range(4):
        expected = -2 * operated(exact(a), trans)
        arguments = {"alpha": -2, "a": a, "trans": trans}
        check_call(clblas.omatcopy, arguments, expected, rng)
        arguments |= {"b": np.full(expected.shape, np.nan, a.dtype), "overwrite_b": 1}
        check_call(clblas.omatcopy, arguments, expected, rng, written="b")


@every_element
@pytest.mark.parametrize("n", [5, 203])
def test_gemmt(element, n, rng):
    a, b, c = (random_array(rng, shape, element) for shape in ((70, n), (70, n), (n, n)))
    for lower in 0, 1:
        full = 2 * exact(a).conj().T @ exact(b) + exact(c) / 2
        expected = np.where(
            np.tri(n, dtype=bool) if lower else np.tri(n, dtype=bool).T, full, exact(c)
        )
        arguments = {"alpha": 2, "a": a, "b": b, "beta": 0.5, "c": c, "trans_a": 2, "lower": lower}
        check_call(clblas.gemmt, arguments, expected, rng, 70)


@every_element
@pytest.mark.parametrize(("batch", "m", "n", "k"), [(37, 5, 9, 3), (3, 190, 67, 40), (0, 2, 2, 2)])
def test_gemm_strided_batched(element, batch, m, n, k, rng):
    a, b, c = (random_array(rng, (batch, *shape), element) for shape in ((k, m), (k, n), (m, n)))
    arguments = {"alpha": 2, "a": a, "b": b, "beta": 0.5, "c": c, "trans_a": 2, "overwrite_c": 1}
    expected = 2 * operated(exact(a), 2) @ exact(b) + exact(c) / 2
    check_call(clblas.gemm_strided_batched, arguments, expected, rng, k, written="c")
    shared = random_array(rng, (m, k), element)
    check_call(
        clblas.gemm_strided_batched,
        {"alpha": 1, "a": shared, "b": b},
        exact(shared) @ exact(b),
        rng,
        k,
    )


@every_element
@pytest.mark.parametrize(("m", "n", "k"), [(5, 9, 3), (190, 24, 40), (2, 2, 0)])
def test_gemm_batched(element, m, n, k, rng):
    def member(vector, offset, rows, columns, leading):
        return vector[offset:][: leading * columns].reshape(columns, leading).T[:rows]

    a, b = (random_array(rng, 9000, element) for _ in range(2))
    c = random_array(rng, 4 * (m + 2) * n + 9, element)
    offa, offb, offc = [7, 0, 7, 301], [1, 2, 3, 800], [(m + 2) * n * i + i for i in (2, 0, 3, 1)]
    alpha, beta = [1, -2, 0, 0.5], [0, 1, 2, -0.5]
    member(c, offc[0], m, n, m + 2)[...] = np.nan
    expected = exact(c)
    for i in range(4):
        product = member(exact(a), offa[i], m, k, m) @ member(exact(b), offb[i], n, k, n + 1).T
        target = member(expected, offc[i], m, n, m + 2)
        target[...] = alpha[i] * product + beta[i] * np.nan_to_num(target)
    arguments = {"m": m, "n": n, "k": k, "alpha": alpha, "a": a, "b": b, "beta": beta, "c": c}
    arguments |= {
        "offa": offa,
        "offb": offb,
        "offc": offc,
        "trans_b": 1,
        "ldb": n + 1,
        "ldc": m + 2,
    }
    check_call(
        clblas.gemm_batched, arguments | {"overwrite_c": 1}, expected, rng, k + 1, written="c"
    )


def test_gemm_batched_makes_its_own_output():
    c = clblas.dgemm_batched(1, 1, 2, 1.0, [1, 2, 3], [1, 1], [0, 1], 0)
    assert c.tolist() == [3, 5]


@every_element
@pytest.mark.parametrize(("n", "incx"), [(3, -2), (5000, 1)])
def test_axpy_batched(element, n, incx, rng):
    x, y = (random_array(rng, 3 * n + 20, element) for _ in range(2))
    offx, offy, factors = [0, 5, 5], [2 * n + 3, 1, n + 1], [2, 0, -0.5]
    expected = exact(y)
    for a, i, j in zip(factors, offx, offy, strict=True):
        expected[j : j + n] += a * exact(x)[i :: abs(incx)][:n][:: np.sign(incx)]
    arguments = {"x": x, "y": y, "n": n, "a": factors, "offx": offx, "offy": offy, "incx": incx}
    check_call(clblas.axpy_batched, arguments, expected, rng, written="y")


def test_members_may_interleave_but_not_overlap():
    ones = np.ones(4)
    assert clblas.daxpy_batched(ones, np.zeros(4), 2, [1, 2], 0, [0, 1], incy=2).tolist() == [
        1,
        2,
        1,
        2,
    ]
    with pytest.raises(clblas.Error, match="offy = 0 and 2 overlap"):
        clblas.daxpy_batched(ones, np.zeros(6), 2, 1, 0, [0, 2], incy=2)
    blocks = clblas.dgemm_batched(2, 2, 1, [1, 2], ones, ones, 0, 0, offc=[0, 2], ldc=4)
    assert blocks.tolist() == [1, 1, 2, 2, 1, 1, 2, 2]
    with pytest.raises(clblas.Error, match="offc = 0 and 3 overlap"):
        clblas.dgemm_batched(2, 2, 1, 1, ones, ones, 0, 0, offc=[0, 3], ldc=4)


def test_a_batch_is_one_launch():
    stack, flat, offsets = (
        on_device(np.ones((500, 4, 4)), "f"),
        on_device(np.ones(8000), "f"),
        range(0, 8000, 16),
    )
    out = flat.copy()
    with clblas.trace() as launches:
        clblas.gemm_strided_batched(1, stack, stack)
        clblas.gemm_batched(4, 4, 4, 1, flat, flat, offsets, offsets, c=out, overwrite_c=1)
        clblas.axpy_batched(flat, out, 16, 2, offsets, offsets)
    assert len(launches) == 3


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((5,), (5,)), ((5,), (5, 3)), ((3, 5), (5,)), ((300, 260), (260,)), ((260,), (260, 300)),
        ((7, 3, 5), (5,)), ((5,), (7, 5, 3)), ((7, 3, 5), (5, 4)), ((3, 5), (7, 5, 4)),
        ((2, 1, 3, 5), (6, 5, 4)), ((2, 3, 2, 40, 50), (3, 1, 50, 200)), ((0, 3, 5), (5, 2)),
        ((3, 0), (0, 2)), ((2, 3, 1, 4), (2, 3, 4, 1)),
    ],
)  # fmt: skip
def test_matmul_follows_numpy(first, second, rng):
    a, b = random_array(rng, first, FLOAT32), random_array(rng, second, FLOAT32)
    expected = exact(a) @ exact(b)
    for _ in range(3):
        check_call(clblas.matmul, {"a": a, "b": b}, expected, rng, first[-1])
        arguments = {"a": a, "b": b, "out": np.full(np.shape(expected), np.nan, "f")}
        check_call(clblas.matmul, arguments, expected, rng, first[-1], DEVICE_LAYOUTS, ["out"])


@pytest.mark.parametrize("layout", ["C", "padded F", "host C"])
def test_a_large_gram_matrix_is_computed_as_one_triangle(layout, rng):
    host = rng.integers(-3, 4, (401, 390)).astype("f")
    x = on_device(host, layout=layout)
    for a, b in (x.T, x), (x[1:].T, x[:-1]):
        assert np.array_equal(to_host(clblas.matmul(a, b)), to_host(a) @ to_host(b))
    with clblas.trace() as launches:
        clblas.matmul(x.T, x)
    assert layout == "host C" or launches[-1].family == "copy_matrix"


def test_matmul_on_the_host_promotes_and_writes_out():
    out = np.zeros((2, 2))
    assert clblas.matmul(np.eye(2, dtype="f"), [[1, 2], [3, 4]], out) is out
    assert out.tolist() == [[1, 2], [3, 4]]
    assert clblas.matmul(np.ones((2, 3)), np.ones((3, 4))).flags.c_contiguous


def test_a_scalar_may_stay_on_the_device(rng):
    x, y = random_array(rng, 100, FLOAT32), random_array(rng, 100, FLOAT32)
    dx, dy = on_device(x), on_device(y)
    for _ in range(2):
        y = y + x.dot(y) * x
        assert_close(clblas.axpy(dx, dy, a=clblas.dot(dx, dy)), y, FLOAT32, 100)
    assert_close(clblas.scal(clblas.nrm2(dx), dx), x * np.linalg.norm(x), FLOAT32, 100)


def test_a_device_matrix_is_a_vector_in_fortran_order():
    x, y = np.arange(6.0, dtype="f").reshape(2, 3), on_device(np.zeros((3, 2)), "f")
    clblas.scopy(on_device(x), y, n=5)
    assert to_host(y).ravel("F").tolist() == [0, 3, 1, 4, 2, 0]


@pytest.mark.parametrize("element", [FLOAT32, FLOAT16], ids=str)
@pytest.mark.parametrize(("m", "n"), [(1, 300), (300, 1)])
@pytest.mark.parametrize("layout", "CF")
def test_one_row_or_column_with_an_epilogue_is_a_matrix_vector_product(m, n, layout, element, rng):
    a, b, bias = (random_array(rng, shape, element) for shape in ((m, 280), (280, n), n))
    operands = on_device(a, layout=layout), on_device(b, layout=layout)
    with clblas.trace() as launches:
        result = clblas.matmul(*operands, bias=on_device(bias, layout="strided"), activation="relu")
    assert_close(result, np.maximum(exact(a) @ exact(b) + exact(bias), 0), element, 280)
    assert all(launch.family.startswith("matvec") for launch in launches)
