"""What a call costs beyond its arithmetic: the first one, and a tiny one."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import warnings

import pyopencl as cl

from clblas.cli.benchmark.timing import OURS, Row, interleaved
from clblas.cli.peers.clblast import ClBlast
from clblas.cli.peers.peer import Contestant
from clblas.core.elements import FLOAT32
from clblas.runtime.children import child_command, child_environment
from clblas.runtime.devices import describe
from clblas.runtime.selection import all_devices, new_queue
from clblas.workloads.case import Case
from clblas.workloads.trial import Trial, seconds_per_call

BARE = "a bare launch"
_FIRST = Case("gemm", FLOAT32, (1024, 1024, 1024), "nn")
_TINY = Case("axpy", FLOAT32, (64,)), Case("gemm", FLOAT32, (8, 8, 8), "nn")
_BARE_SOURCE = "kernel void bare(global float *x, global float *y) { y[0] = x[0]; }"


def latency_rows(queue: cl.CommandQueue, rounds: int, *, with_clblast: bool) -> list[Row]:
    index = all_devices().index(describe(queue.device))
    first = {name: _first_call(index, name) for name in [OURS, *[ClBlast.name] * with_clblast]}
    rows = [Row(_FIRST._replace(variant="first call"), [], 0, 0, first)]

    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        kernel = cl.Kernel(cl.Program(queue.context, _BARE_SOURCE).build(), "bare")
    x, y = (cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4) for _ in range(2))
    bare = Contestant(lambda: kernel(queue, (1,), (1,), x, y), queue.finish)
    for case in _TINY:
        contestants = {OURS: Contestant(Trial(case, queue).run, queue.finish), BARE: bare}
        for contestant in contestants.values():
            seconds_per_call(contestant.run, contestant.finish, 1)
        rows.append(Row(case, [], 0, 0, interleaved(contestants, rounds)))
    return rows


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
