"""Every routine beside SciPy's, over flags, sizes, offsets, increments and layouts."""

import inspect
import re

import numpy as np
import pytest
from scipy.linalg import blas

import clblas
from clblas.core.elements import BFLOAT16, BY_PREFIX, FLOAT16
from tests.routines.blas.calls import SCIPY_NAMES, RandomCall, split_name
from tests.support import LAYOUTS, check_call, exact

ON_DEVICE = [name for name in SCIPY_NAMES if not re.fullmatch(r".rotm?g", name)]
SINGLE = [name for name in SCIPY_NAMES if split_name(name)[0] == "s"]
CALLS_EACH = 16


def in_double(name):
    prefix, stem = split_name(name)
    twin = {"s": "d", "c": "z"}.get(prefix, prefix), stem
    same_kind = (other for other in SCIPY_NAMES if len(other) == len(name))
    return getattr(blas, next(other for other in same_kind if split_name(other) == twin))


def compare(routine, scipy_name, element, rng, calls=CALLS_EACH, layouts=LAYOUTS):
    keywords = inspect.signature(routine).parameters
    for _ in range(calls):
        call = RandomCall(split_name(scipy_name)[1], element, keywords, rng)
        given = call.arguments | call.clean
        expected = in_double(scipy_name)(
            **{name: exact(value) if np.ndim(value) else value for name, value in given.items()}
        )
        print({name: np.shape(value) or value for name, value in call.arguments.items()})
        check_call(
            routine, call.arguments, expected, rng, call.terms, layouts, written=call.written
        )


@pytest.mark.parametrize("name", ON_DEVICE)
def test_scipy_routine(name, rng):
    compare(getattr(clblas, name), name, BY_PREFIX[split_name(name)[0]], rng)


@pytest.mark.parametrize("name", [name for name in SINGLE if name in ON_DEVICE])
def test_half_form(name, rng):
    compare(getattr(clblas, name.replace("s", "h", 1)), name, FLOAT16, rng, CALLS_EACH // 2)


@pytest.mark.parametrize("name", [name for name in SINGLE if name in ON_DEVICE])
def test_unprefixed_form_on_bfloat16(name, rng):
    compare(getattr(clblas, split_name(name)[1]), name, BFLOAT16, rng, CALLS_EACH // 4)


def test_scipy_has_the_routines_we_know_of():
    assert len(SCIPY_NAMES) == 150


@pytest.mark.parametrize("name", SCIPY_NAMES)
def test_signature_is_scipys(name):
    documentation = getattr(blas, name).__doc__
    required, _, optional = re.search(r"\((.*)\)", documentation)[1].partition("[")
    ours = inspect.signature(getattr(clblas, name)).parameters
    positional = {key: each for key, each in ours.items() if each.kind is not each.KEYWORD_ONLY}
    assert list(positional) == re.findall(r"\w+", required + optional)
    assert [key for key, each in positional.items() if each.default is each.empty] == re.findall(
        r"\w+", required
    )
    for key, default in re.findall(
        r"(\w+) : input [^-\n]*optional\s+Default: \(?([\d.]+)", documentation
    ):
        assert positional[key].default == float(default)
    assert hasattr(clblas, split_name(name)[1])
    assert getattr(clblas, name).__doc__


@pytest.mark.parametrize("name", ["dasum", "dnrm2", "idamax", "dscal", "ddot", "daxpy", "drot"])
def test_default_n_is_scipys(name):
    def call(library):
        x = np.array([1.0, 0, 2, 0, 3])
        arguments = {"dscal": (2.0, x), "drot": (x, x + 1, 0.6, 0.8)}.get(name, (x,))
        if name in ("ddot", "daxpy"):
            arguments = x, x + 1
        return getattr(library, name)(*arguments, incx=2)

    np.testing.assert_allclose(call(clblas), call(blas), rtol=1e-15)


@pytest.mark.parametrize(
    "call",
    [
        lambda library: library.dgemm(1, [[1, 2], [3, 4]], [1, 1]),
        lambda library: library.dgemm(2, 3, 4),
        lambda library: library.dgemm(1, np.eye(2), [1, 2], 1, [5, 6]),
        lambda library: library.sgemm(
            1, np.eye(2, dtype=bool), np.eye(2, dtype=">f8"), None, None, None
        ),
        lambda library: library.dgemm(np.array([2.0]), np.eye(2), np.eye(2), trans_a=True),
        lambda library: library.dgemv(1, np.ones((2, 0)), [1.0], 2, [1.0, 2.0]),
        lambda library: library.daxpy(np.arange(6.0).reshape(2, 3), np.ones((3, 2)), n=4),
        lambda library: library.ddot([1, 2, 3], (4, 5, 6)),
        lambda library: library.zdotc([1j, 2], [3, 4j]),
        lambda library: library.idamax([1, -5, 2]),
        lambda library: library.dtrmm(1, np.arange(9.0).reshape(3, 3), np.ones((2, 2))),
        lambda library: library.dtrsm(1, [[2, 1], [0, 4]], [2, 4]),
    ],
)
def test_host_operands_are_read_as_scipy_reads_them(call):
    ours, theirs = call(clblas), call(blas)
    assert type(ours) is type(theirs)
    np.testing.assert_array_equal(ours, theirs, strict=True)


def test_a_new_matrix_is_in_fortran_order():
    assert clblas.sgemm(1, np.ones((3, 2)), np.ones((2, 4))).flags.f_contiguous


def test_an_array_that_must_be_cast_is_not_overwritten():
    y = np.ones(3, np.float32)
    assert clblas.daxpy(np.ones(3), y).tolist() == [2, 2, 2]
    assert y.tolist() == [1, 1, 1]


@pytest.mark.parametrize("dtypes", ["f", "d", "F", "D", "e", "i", "b", "fd", "dF", "fF"])
@pytest.mark.parametrize("stem", ["gemm", "dot", "nrm2", "ger", "axpy"])
def test_get_blas_funcs_chooses_as_scipy_does(stem, dtypes):
    arrays = [np.ones((2, 2), dtype) for dtype in dtypes]
    (ours,), (theirs,) = clblas.get_blas_funcs([stem], arrays), blas.get_blas_funcs([stem], arrays)
    assert ours.__name__ == theirs.__name__.split()[-1]
    assert (ours.typecode, ours.prefix, ours.dtype) == (
        theirs.typecode,
        theirs.prefix,
        theirs.dtype,
    )
    assert clblas.find_best_blas_type(arrays) == blas.find_best_blas_type(arrays)


def test_get_blas_funcs_by_name_and_dtype():
    assert clblas.get_blas_funcs("gemm") is clblas.dgemm
    assert clblas.get_blas_funcs("iamax", dtype="F") is clblas.icamax
    with pytest.raises(ValueError, match="no routine 'gemmm'"):
        clblas.get_blas_funcs("gemmm")
