"""What a call costs beyond its arithmetic: the first one, and tiny ones of each kind."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable

import numpy as np
import pyopencl as cl

from clblas.calls.recording import record
from clblas.cli.benchmark.timing import OURS, Row, interleaved
from clblas.cli.peers.clblast import ClBlast
from clblas.cli.peers.peer import Contestant
from clblas.core.elements import FLOAT32, FLOAT64
from clblas.routines.blas.vector_updates import axpy
from clblas.runtime.children import child_command, child_environment
from clblas.runtime.devices import describe
from clblas.runtime.selection import all_devices, new_queue
from clblas.workloads.case import Case
from clblas.workloads.trial import Trial, seconds_per_call

BARE, BY_HAND = "a bare launch", "pyopencl by hand"
_FIRST = Case("gemm", FLOAT32, (1024, 1024, 1024), "nn")
_TINY = Case("axpy", FLOAT32, (64,)), Case("gemm", FLOAT32, (8, 8, 8), "nn")
_RECORDED_CALLS = 100

_BARE_SOURCE = "kernel void bare(global float *x, global float *y) { y[0] = x[0]; }"
_AXPY_SOURCE = """
#if DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
kernel void axpy(REAL a, global const REAL *x, global REAL *y)
{
    y[get_global_id(0)] += a * x[get_global_id(0)];
}
"""


def latency_rows(queue: cl.CommandQueue, rounds: int, *, with_clblast: bool) -> list[Row]:
    index = all_devices().index(describe(queue.device))
    first = {name: _first_call(index, name) for name in [OURS, *[ClBlast.name] * with_clblast]}
    rows = [Row(_FIRST._replace(variant="first call"), [], 0, 0, first)]

    def timed(case: Case, runs: dict[str, Callable[[], object]], calls: int = 1) -> None:
        contestants = {name: Contestant(run, queue.finish) for name, run in runs.items()}
        for run in runs.values():
            seconds_per_call(run, queue.finish, 1)
        seconds = interleaved(contestants, rounds)
        rows.append(Row(case, [], 0, 0, seconds | {OURS: seconds[OURS] / calls}))

    kernel = _kernel(queue, _BARE_SOURCE, "bare")
    x, y = (cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4) for _ in range(2))
    bare = {BARE: lambda: kernel(queue, (1,), (1,), x, y)}
    for case in _TINY:
        timed(case, {OURS: Trial(case, queue).run, **bare})
    trial = Trial(_TINY[0], queue)
    with record() as recording:
        for _ in range(_RECORDED_CALLS):
            trial.run()
    timed(_TINY[0]._replace(variant="recorded"), {OURS: recording.run, **bare}, _RECORDED_CALLS)
    element = FLOAT64 if describe(queue.device).has_float64 else FLOAT32
    on_host = Case("axpy", element, (100,), "on the host")
    timed(on_host, _host_calls(queue, on_host))
    return rows


def _kernel(queue: cl.CommandQueue, source: str, name: str, *options: str) -> cl.Kernel:
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        return cl.Kernel(cl.Program(queue.context, source).build(list(options)), name)


def _host_calls(queue: cl.CommandQueue, case: Case) -> dict[str, Callable[[], object]]:
    """By hand, the kernel and the buffers are made beforehand, and only the last copy waits."""
    dtype, is_double = case.element.dtype, case.element.is_double
    options = f"-DDOUBLE={int(is_double)}", f"-DREAL={case.element.c_type}"
    kernel = _kernel(queue, _AXPY_SOURCE, "axpy", *options)
    kernel.set_scalar_arg_dtypes([dtype, None, None])
    x, y = np.ones(case.size, dtype), np.ones(case.size, dtype)
    buffers = [cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, x.nbytes) for _ in range(2)]

    def by_hand() -> object:
        # pyopencl waits for a copy when its event is dropped.
        copies = [
            cl.enqueue_copy(queue, buffer, array, is_blocking=False)
            for buffer, array in zip(buffers, (x, y), strict=True)
        ]
        kernel(queue, case.size, None, 0.5, *buffers)
        return copies, cl.enqueue_copy(queue, y, buffers[1])

    return {OURS: lambda: axpy(x, y, a=0.5, queue=queue), BY_HAND: by_hand}


def _first_call(device_index: int, library: str) -> float:
    """Seconds for the first sgemm of a new process whose kernel caches are empty."""
    with tempfile.TemporaryDirectory() as empty:
        caches = dict.fromkeys(("POCL_CACHE_DIR", "XDG_CACHE_HOME", "CUDA_CACHE_PATH"), empty)
        command = child_command(__name__, str(device_index), library)
        done = subprocess.run(
            command, env=child_environment(**caches), capture_output=True, check=True
        )
    return float(done.stdout.split()[-1])


def main() -> None:
    own_queue = new_queue(all_devices()[int(sys.argv[1])])
    trial = Trial(_FIRST, own_queue)
    peer = None if sys.argv[2] == OURS else ClBlast(own_queue).contestant(_FIRST, trial.work)
    print(seconds_per_call(peer.run if peer else trial.run, own_queue.finish, 1))
