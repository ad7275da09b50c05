"""What `clblas.linalg` builds on eigenvalues and singular values, and the rest of numpy's names."""

import numpy as np
import pytest
from pyopencl.array import to_device

import clblas
from clblas import linalg
from clblas.core.elements import COMPLEX64, FLOAT64
from tests.routines.lapack.matrices import adjoint, with_singular_values
from tests.solvers.test_dense import assert_like
from tests.support import on_device, random_array, skip_unless_supported, to_host

elements = pytest.mark.parametrize(
    "element", [FLOAT64, pytest.param(COMPLEX64, marks=pytest.mark.slow)], ids=str
)


def test_every_name_of_numpys_is_there():
    assert set(np.linalg.__all__) <= set(linalg.__all__)


@elements
@pytest.mark.parametrize("shape", [(9, 5), (5, 9), (6, 6), (70, 70)])
def test_what_is_built_on_singular_values(shape, element, rng):
    k = min(shape)
    spectra = np.linspace(2, 1, k), np.linspace(2, 1, k) * (np.arange(k) < 3)
    full, deficient = (with_singular_values(rng, shape, each, element) for each in spectra)
    stack = np.stack([full, deficient])
    assert_like("pinv", rng, stack, 1e-4)
    assert_like("pinv", rng, stack, rtol=[0.72, 1e-4])
    assert_like("pinv", rng, full)
    assert_like("matrix_rank", rng, stack)
    assert_like("matrix_rank", rng, full, 1.45)
    assert_like("matrix_rank", rng, stack, rtol=[0.72, 1e-4])
    for order in 2, -2, "nuc":
        assert_like("norm", rng, full, order)
        assert_like("norm", rng, np.stack([full, 2 * full], 1), order, (2, 0), True)
    for order in None, -2, *((1, np.inf, "fro", "nuc") if shape[0] == shape[1] else ()):
        assert_like("cond", rng, full, order)


@elements
def test_hermitian_matrices_go_by_their_eigenvalues(element, rng):
    q = np.linalg.qr(random_array(rng, (2, 4, 4), element))[0]
    a = (q * np.float32([1, -3, 0, 2]) @ adjoint(q)).astype(element.dtype)
    assert_like("pinv", rng, a, 1e-4, True)
    assert_like("matrix_rank", rng, a, 1e-4, True)
    assert_like("svd", rng, a, True, False, True)
    u, values, vh = linalg.svd(a, hermitian=True)
    np.testing.assert_allclose(u * values[:, None] @ vh, a, atol=50 * element.epsilon)
    np.testing.assert_allclose(vh @ adjoint(vh), [np.eye(4)] * 2, atol=50 * element.epsilon)


@elements
def test_a_singular_matrix_has_an_infinite_condition_number(element):
    skip_unless_supported(element)
    stack = np.array([np.zeros((2, 2)), [[1, 0], [0, 0]], np.eye(2)], element.dtype)
    for order in None, 1, "nuc":
        assert linalg.cond(stack, order).tolist() == [np.inf, np.inf, 4 if order == "nuc" else 1]


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (0, 2, 2)])
def test_empty_matrices(shape, rng):
    a = np.zeros(shape, "f")
    for name in "svd", "svdvals", "pinv", *(("eigh", "eigvalsh") if shape[-1] == shape[-2] else ()):
        assert_like(name, rng, a)
    if len(shape) == 2:
        assert_like("lstsq", rng, a, np.ones((shape[0], 2), "f"))
        assert_like("lstsq", rng, np.eye(3, 2, dtype="f"), np.ones((3, 0), "f"))


def test_eig_runs_on_the_host_and_says_so():
    rotation = on_device(np.float32([[0, -1], [1, 0]]))
    with clblas.trace() as launches:
        values, vectors = linalg.eig(rotation)
    assert [launch.family for launch in launches] == ["host"]
    assert (type(vectors), values.tolist()) == (clblas.Array, [1j, -1j])
    assert linalg.eigvals([[2, 1], [0, 3]]).tolist() == [2, 3]
    with pytest.raises(linalg.LinAlgError, match=r"^eig: "):
        linalg.eig([[np.nan]])


@pytest.mark.parametrize(
    "dtype", ["d", *(pytest.param(each, marks=pytest.mark.slow) for each in "Fi")]
)
def test_products(dtype, rng):
    def array(*shape):
        values = random_array(rng, shape, COMPLEX64 if dtype == "F" else FLOAT64)
        return (9 * values).astype(dtype)

    assert_like("matmul", rng, array(2, 3, 11), array(11))
    assert_like("matmul", rng, array(11), array(2, 11, 3))
    assert_like("outer", rng, array(3), array(4))
    assert_like("vecdot", rng, array(5, 2, 1), array(5, 1, 3), axis=0)
    assert_like("vecdot", rng, array(5), array(5))
    assert_like("cross", rng, array(3, 4), array(3, 1), axis=0)
    assert_like("tensordot", rng, array(2, 3, 4), array(3, 4, 5))
    assert_like("tensordot", rng, array(2, 3, 4), array(4, 5, 2), axes=([2, 0], [0, 2]))
    assert_like("tensordot", rng, array(2), array(2), axes=1)
    for name in "trace", "diagonal":
        assert_like(name, rng, array(2, 4, 5), offset=-1)
    assert_like("matrix_transpose", rng, array(2, 4, 5))
    factors = array(4), array(4, 9), array(9, 2), array(2, 3)
    product = to_host(linalg.multi_dot([on_device(factors[0]), *factors[1:]]))
    np.testing.assert_allclose(product, np.linalg.multi_dot(factors), rtol=1e-4)


def test_tensor_systems(rng):
    a = (random_array(rng, (6, 6), FLOAT64) + 6 * np.eye(6)).reshape(2, 3, 3, 2)
    assert_like("tensorinv", rng, a)
    assert_like("tensorsolve", rng, a, a[..., 0, 0])
    assert_like("tensorsolve", rng, a.transpose(2, 0, 1, 3), a[..., 0, 0], (0, 3))
    with pytest.raises(linalg.LinAlgError, match="as many entries"):
        linalg.tensorinv(a, 1)


def test_axes_may_be_arrays(rng):
    a = (random_array(rng, (4, 4), FLOAT64) + 4 * np.eye(4)).reshape(2, 2, 4)
    assert_like("tensordot", rng, a, a, axes=np.array([[0, 2], [1, 2]]))
    assert_like("tensorsolve", rng, a, a[0, 0], axes=np.array([0, 1]))


def test_an_infinity_stays_in_its_part_of_a_trace():
    assert linalg.trace(np.diag(np.complex64([np.inf, 1j]))) == complex(np.inf, 1)


def test_a_product_goes_to_any_kind_of_array(queue):
    a = np.arange(4.0).reshape(2, 2)
    for out in np.zeros_like(a), on_device(0 * a), to_device(queue, 0 * a):
        assert linalg.multi_dot([a, a], out=out) is out
        assert (to_host(out) == a @ a).all()


EYES = np.stack([np.eye(3)] * 2)


@pytest.mark.parametrize(
    ("name", "arguments", "options", "message"),
    [
        ("cond", [EYES * np.nan], {}, "matrix 0 of the stack"),
        ("pinv", [EYES], {"rcond": [1, 2, 3]}, "rcond is"),
        ("pinv", [EYES], {"rtol": 1j}, "rtol is"),
        ("matrix_rank", [EYES], {"tol": [1, 2, 3]}, "tol is"),
        ("tensordot", [EYES, EYES], {"axes": 1.5}, "axes is"),
        ("tensordot", [EYES, EYES], {"axes": (0, 1, 1)}, "axes is"),
        ("diagonal", [EYES], {"offset": 1.5}, "offset is"),
        ("trace", [EYES], {"offset": 1.5}, "offset is"),
        ("multi_dot", [3], {}, "arrays is"),
        ("multi_dot", [EYES], {"out": [1]}, "out is"),
        ("multi_dot", [EYES], {"out": np.broadcast_to(EYES[0], (3, 3))}, "out is read-only"),
    ],
)
def test_bad_input_is_named(name, arguments, options, message):
    with pytest.raises(clblas.Error, match=f"^{name}: {message}"):
        getattr(linalg, name)(*arguments, **options)
