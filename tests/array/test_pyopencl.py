"""Our arrays and pyopencl's share memory when asked to, and neither is taken for the other."""

import subprocess
import sys

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from pyopencl import tools
from pyopencl.elementwise import ElementwiseKernel

import clblas
from clblas import asarray
from tests.array.test_array import MATRIX, assert_equal

pytestmark = pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
KEPT = []


def test_importing_clblas_changes_nothing_in_pyopencl():
    script = """
import pyopencl.array, pyopencl.reduction, pyopencl.compyte.dtypes as dtypes
def state():
    return dict(vars(pyopencl.reduction)), dict(dtypes.TYPE_REGISTRY.name_to_dtype)
before = state()
import clblas
assert state() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_to_pyopencl_shares_memory_and_events():
    x = asarray(MATRIX) * 2
    plain = x.to_pyopencl()
    plain += 1
    assert (type(plain), plain.events is x.events) == (cla.Array, True)
    assert_equal(x, 2 * MATRIX + 1)
    np.testing.assert_array_equal(x[1:].to_pyopencl().get(), 2 * MATRIX[1:] + 1)
    assert x[:0].to_pyopencl().shape == (0, 4)
    for other in x.T, x[:, ::2]:
        with pytest.raises(ValueError, match="copy"):
            other.to_pyopencl()


def test_pyopencls_operations_refuse_our_arrays(queue):
    plain, x = cla.to_device(queue, MATRIX), asarray(np.asfortranarray(MATRIX))
    with pytest.raises(TypeError, match=r"clblas\.asarray\(plain\)"):
        plain += x
    with pytest.raises((TypeError, AttributeError, AssertionError)):
        cla.dot(x, x)
    with pytest.raises(AttributeError, match="to_pyopencl"):
        ElementwiseKernel(queue.context, "float *y, float *x", "y[i] = x[i]")(plain, x)
    assert_equal(plain + x, 2 * MATRIX)
    np.testing.assert_array_equal(plain.get(), MATRIX)


def test_routines_take_and_return_pyopencls_arrays(queue):
    a, c = cla.to_device(queue, MATRIX), cla.zeros(queue, (4, 4), "f")
    for _ in range(2):
        assert clblas.sgemm(1.0, a.T, a, 1.0, c=c, overwrite_c=1) is c
    np.testing.assert_array_equal(c.get(), 2 * MATRIX.T @ MATRIX)
    assert_equal(clblas.matmul(a[:, ::-2], c[:2]), MATRIX[:, ::-2] @ c.get()[:2])
    with pytest.raises(
        TypeError, match=r"sasum: x is a device array of .*, but must be of numbers"
    ):
        clblas.sasum(cla.empty(queue, 3, cl.cltypes.float4))


def test_pyopencls_mask_is_not_taken_for_indices(queue):
    x, plain = asarray(MATRIX[0]), cla.to_device(queue, MATRIX[0] + 2)
    with pytest.raises(IndexError, match=r"astype\(bool\)"):
        x[plain < 0] = 0
    x[asarray(plain < 0).astype(bool)] = 0
    assert x.tolist() == [0, 0, -2, -1]


def test_releasing_a_buffer_leaves_the_array_whole(queue):
    plain = cla.to_device(queue, MATRIX)
    x, shared = asarray(MATRIX), asarray(plain)
    x.data.release()
    plain.data.release()
    assert_equal(x + shared, 2 * MATRIX)
    pooled = cla.to_device(queue, MATRIX, tools.MemoryPool(tools.ImmediateAllocator(queue)))
    y, operand = clblas.elementwise.neg(pooled), cla.to_device(queue, MATRIX)
    with clblas.record() as step:
        z = y + operand
    y.data.release()
    operand.data.release()
    clblas.elementwise.abs(pooled)
    step.run()
    assert_equal(z, 0 * MATRIX)


def test_a_kernel_of_ones_own(queue):
    x = asarray(MATRIX)[1:]
    source = "kernel void f(global float *x, long at) { x[at + get_global_id(0)] = 7; }"
    kernel, other = cl.Program(queue.context, source).build().f, cl.CommandQueue(queue.context)
    x.add_event(kernel(other, (4,), None, x.base_data, np.int64(x.offset // 4), wait_for=x.events))
    assert (x + 0).tolist() == [[7] * 4, MATRIX[2].tolist()]
    with pytest.raises(ValueError, match="use base_data and offset"):
        _ = x.data


@pytest.mark.parametrize(
    "calls",
    [
        lambda x, plain: x + plain * 2,
        lambda x, plain: x + asarray(plain * 2),
        lambda x, plain: (x + plain, plain.fill(0)),
        lambda x, plain: x.to_pyopencl(),
        lambda x, plain: (clblas.saxpy(x, plain), KEPT.append(plain * 2)),
    ],
)
def test_a_recording_refuses_what_pyopencl_computes_inside_it(calls, queue):
    x, plain = asarray(MATRIX), cla.to_device(queue, MATRIX) * 3
    wrapped = asarray(plain * 0) * 1
    wrapped.to_pyopencl().fill(0)
    with clblas.record() as step:
        y = x + plain.T.T + wrapped
    step.run()
    assert_equal(y, 4 * MATRIX)
    with pytest.raises(clblas.errors.RecordingError), clblas.record():
        calls(x, plain)


@pytest.mark.parametrize("is_ours", [False, True])
def test_a_recording_notices_pyopencls_write_to_shared_memory(is_ours, queue):
    x = asarray(MATRIX if is_ours else cla.to_device(queue, MATRIX))
    plain = x.to_pyopencl()
    with pytest.raises(clblas.errors.RecordingError), clblas.record():
        x + plain.fill(1).size
