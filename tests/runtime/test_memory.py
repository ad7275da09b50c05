"""Scratch memory and caches stay bounded."""

import dataclasses
import subprocess
import sys
import time

import numpy as np
import pyopencl as cl
import pytest
from pyopencl.array import Array, to_device, zeros

import clblas
from clblas.families.gemm.packed import SCRATCH_FLOOR_PER_WORKER
from clblas.runtime import programs, workspaces
from clblas.runtime.memory import BufferPool


def scratch_bytes(queue):
    return sum(buffer.size for buffer in workspaces.workspace_of(queue).scratch.buffers.values())


@pytest.mark.parametrize(
    "size", [(512, 8, 50_000), (900, 900, 900), (2000, 2000, 8), (48, 48, 99_999)]
)
def test_scratch_is_within_the_operands_and_is_reused(queue, device, size):
    own, (m, n, k) = cl.CommandQueue(queue.context), size
    a, b, c = (zeros(own, shape, "f") for shape in ((m, k), (k, n), (m, n)))
    clblas.sgemm(1, a, b, 0, c, overwrite_c=1)
    buffers = dict(workspaces.workspace_of(own).scratch.buffers)
    for _ in range(10):
        clblas.sgemm(1, a, b, 0, c, overwrite_c=1)
    own.finish()
    assert workspaces.workspace_of(own).scratch.buffers == buffers
    floor = device.compute_units * SCRATCH_FLOOR_PER_WORKER if device.is_cpu else 0
    assert scratch_bytes(own) <= max(a.nbytes + b.nbytes + c.nbytes, floor)


def test_a_band_is_never_made_dense(queue):
    own, n = cl.CommandQueue(queue.context), 200_000
    band, x = zeros(own, (71, n), "f", order="F"), zeros(own, n, "f")
    clblas.ssbmv(70, 1, band, x)
    clblas.stbsv(70, band, x, diag=1).finish()
    assert scratch_bytes(own) < band.nbytes


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the process's size from /proc")
def test_dropped_contexts_and_many_calls_leave_memory_flat():
    script = """
import resource, numpy as np, pyopencl as cl, pyopencl.array, clblas
device, sizes = clblas.default_queue().device, []
for round in range(24):
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    a = pyopencl.array.to_device(queue, np.ones((2000, 1000), "f"))
    clblas.sgemm(1, a, a[:200], trans_b=1)
    for _ in range(200):
        clblas.sdot(a[0], a[1])
    queue.finish()
    sizes.append(int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize())
print(min(sizes[-4:]) - max(sizes[6:12]))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stderr == ""
    # Keeping each round's operands would add 8 MB a round.
    assert int(done.stdout) < 30e6


def test_a_new_size_builds_nothing_and_precompile_builds_ahead(queue, monkeypatch):
    context = cl.Context([queue.device])
    own = cl.CommandQueue(context)
    clblas.precompile(["axpy", "sdot"], size=[5000], queue=own)
    monkeypatch.setattr(programs.Programs, "_build", None)
    for n in 4999, 5000, 5100:
        assert (
            clblas.sdot(np.ones(n), clblas.saxpy(np.ones(n), np.ones(n), queue=own), queue=own)
            == 2 * n
        )


def test_precompile_refuses_an_unknown_routine():
    with pytest.raises(clblas.Error, match="precompile: there is no routine 'gemn'"):
        clblas.precompile("gemn")


def test_clear_cache_lets_go_and_calls_still_work(queue):
    # In place, the product must read a copy of x.
    clblas.strmv(np.eye(300), zeros(queue, 300, "f"), overwrite_x=True)
    assert scratch_bytes(queue) > 0
    clblas.clear_cache()
    assert scratch_bytes(queue) == 0
    assert clblas.strmv(np.eye(300), np.ones(300)).sum() == 300


def test_a_dropped_result_is_reused_unless_another_queue_has_used_it(queue):
    own, other = cl.CommandQueue(queue.context), cl.CommandQueue(queue.context)
    x = clblas.asarray(np.ones(1000, "f"), queue=own)
    kept, dropped = -x, (-x).storage.buffer
    assert clblas.sasum(kept, queue=other).get() == 1000
    held = kept.storage.buffer
    del kept
    later = [x * x for _ in range(2)]
    assert later[0].storage.buffer is dropped
    assert later[1].storage.buffer is not held


def test_another_queue_does_not_overtake_the_last_user_of_reused_memory(queue):
    own, gate = cl.CommandQueue(queue.context), cl.UserEvent(queue.context)
    x = clblas.asarray(np.ones(1000, "f"), queue=own)
    clblas.empty(1000, "f", queue=own).fill(5).finish()
    try:
        clblas.elementwise.neg(x, wait_for=[gate])
        reused = clblas.empty(1000, "f", queue=own).fill(7, cl.CommandQueue(queue.context))
        time.sleep(0.1)
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    own.finish()
    assert (reused.get() == 7).all()


def test_a_large_copy_into_the_callers_own_unaligned_memory(queue, device, rng):
    if not device.is_cpu:
        pytest.skip("only a CPU works in the caller's memory")
    a = rng.random((3008, 3008), np.float32)
    spare = np.empty(a.size + 16, np.float32)
    memory = spare[(4 - spare.ctypes.data) % 64 // 4 :][: a.size]
    buffer = cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=memory)
    b = Array(queue, a.shape, a.dtype, data=buffer)
    np.testing.assert_array_equal(clblas.somatcopy(1, a, b, trans=1, overwrite_b=1).get(), a.T)


def test_a_result_that_is_mapped_or_kept_in_any_way_is_not_reused(queue, device):
    context = cl.Context([queue.device])
    own = cl.CommandQueue(context)
    x = to_device(own, np.ones((32, 32), "f"))
    mapped, buffer = (
        clblas.matmul(x, x).to_pyopencl().map_to_host(),
        clblas.sgemm(1.0, x, x).base_data,
    )
    kept = [Array(own, 256, "f", data=buffer)]
    # Releasing sub-buffers crashes NVIDIA's driver, even without clblas.
    if not device.compute_capability:
        parts = (
            clblas.sgemm(1.0, x, x).base_data[:1024],
            clblas.sgemm(1.0, x, x).base_data.get_sub_region(0, 1024),
        )
        kept += (Array(own, 256, "f", data=part) for part in parts)
    clblas.sgemm(1.0, x, x).base_data.release()
    later = [clblas.sgemm(2.0, x, x) for _ in range(6)]
    assert all((result.get() == 64).all() for result in later)
    assert all((values == 32).all() for values in (mapped, *(array.get() for array in kept)))


def test_a_result_may_fill_the_largest_buffer(device, queue):
    largest = dataclasses.replace(device, max_buffer_bytes=1_000_001)
    pool = BufferPool(queue.context, largest, None, None)
    assert pool.capacity_for(1_000_000) == pool.capacity_for(900_000) == 1_000_001
    pool = BufferPool(queue.context, device, None, None)
    assert 9_000_000 <= pool.capacity_for(9_000_000) < 9_600_000
