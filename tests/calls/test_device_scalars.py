"""Any scalar may be a 0-d device array, and the call does not wait for it."""

import ml_dtypes
import numpy as np
import pyopencl as cl
import pytest

import clblas
from clblas.core.elements import COMPLEX64, FLOAT16, FLOAT32
from tests.support import assert_close, on_device, random_array, to_host

N = 70
# Each takes two scalars, a function that gives a fresh matrix, and one that gives a vector.
REAL_CALLS = {
    "axpy": lambda s, t, m, v: clblas.axpy(v(0), v(1), a=s),
    "scal": lambda s, t, m, v: clblas.scal(s, v(0)),
    "had": lambda s, t, m, v: clblas.had(s, v(0), v(1), t, v(2)),
    "gemv": lambda s, t, m, v: clblas.gemv(s, m(0), v(0), t, v(1)),
    "ger": lambda s, t, m, v: clblas.ger(s, v(0), v(1), a=m(0)),
    "gemm": lambda s, t, m, v: clblas.gemm(s, m(0), m(1), t, m(2)),
    "trsm": lambda s, t, m, v: clblas.trsm(s, m(0), m(1), diag=1),
    "omatcopy": lambda s, t, m, v: clblas.omatcopy(s, m(0), trans=1),
}
COMPLEX_CALLS = {
    "rot": lambda s, t, m, v: clblas.rot(v(0), v(1), t, t)[1],
    "csscal": lambda s, t, m, v: clblas.csscal(t, v(0)),
    "her2": lambda s, t, m, v: clblas.her2(s, v(0), v(1), a=m(0)),
    "her2k": lambda s, t, m, v: clblas.her2k(s, m(0), m(1), t, m(2)),
}
CASES = [
    *((name, FLOAT32) for name in REAL_CALLS),
    *((name, COMPLEX64) for name in COMPLEX_CALLS),
    ("gemm", FLOAT16),
    ("axpy", FLOAT16),
]


@pytest.mark.parametrize(("name", "element"), CASES, ids=str)
def test_the_result_is_that_of_a_host_scalar(name, element, rng, queue):
    call, values = (REAL_CALLS | COMPLEX_CALLS)[name], random_array(rng, (3, N, N), element) / 8
    makers = (lambda i: on_device(values[i])), (lambda i: on_device(values[i, 0]))
    for s, t in (0.75 - 0.5j if element.is_complex else 0.75, -0.5), (0, 2), (2, 0):
        held = on_device(s, element.dtype), on_device(t, element.real.dtype)
        gate = cl.UserEvent(queue.context)
        held[0].add_event(gate)
        try:
            result = call(*held, *makers)
        finally:
            gate.set_status(cl.command_execution_status.COMPLETE)
        assert_close(result, to_host(call(s, t, *makers)), element, N)


@pytest.mark.parametrize("name", ["axpy", "gemv", "gemm", "trsm", "omatcopy"])
def test_zeros_keep_nan_out(name):
    makers = (
        (lambda i: on_device(np.full((N, N), np.nan), "f")),
        (lambda i: on_device(np.full(N, 0 if name == "axpy" and i else np.nan), "f")),
    )
    zero = on_device(0, "f")
    assert not to_host(REAL_CALLS[name](zero, zero, *makers)).any()


@pytest.mark.parametrize("dtype", ["d", "i8", "i1", "?", ml_dtypes.bfloat16, "F"], ids=str)
def test_a_scalar_of_any_dtype(dtype):
    for value in 1, 0:
        result = clblas.saxpy(on_device([3], "f"), on_device([4], "f"), a=on_device(value, dtype))
        assert to_host(result) == 4 + 3 * value


def test_an_imaginary_part_is_still_refused():
    with pytest.raises(TypeError, match="must be real"):
        clblas.sscal(on_device(1j, "F"), on_device([3], "f"))


def test_a_scalar_inside_the_output_is_read_first():
    x = on_device(np.full(100_000, 3), "f")
    assert to_host(clblas.sscal(x[0], x)).tolist() == [9] * 100_000


def test_the_scalars_of_the_array_functions():
    x, nan = on_device([np.nan, 1], "f"), on_device(5, "f")
    assert to_host(clblas.elementwise.nan_to_num(x, nan=nan)).tolist() == [5, 1]
    q = on_device(np.arange(8).reshape(1, 1, 2, 4) / 8, "f")
    expected = to_host(clblas.nn.attention(q, q, q, scale=5))
    assert_close(clblas.nn.attention(q, q, q, scale=nan), expected, FLOAT32, 4)
