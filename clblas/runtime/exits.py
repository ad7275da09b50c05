"""Keeps the process from ending under a CPU driver's threads.

PoCL compiles a kernel at its first launch, on one of those. If the interpreter ends meanwhile,
LLVM's static destructors run under the compiler, which crashes.
"""

from __future__ import annotations

import contextlib
import os
import time

import pyopencl as cl

from clblas.runtime.devices import Device
from clblas.runtime.storage import COMPLETE

_POLL_SECONDS = 0.002
# A queue whose process uses less than a tenth of a core for this long is waiting for a user event.
_IDLE_SECONDS = 0.5
# The time may be another thread's, and no kernel takes this long to compile.
_MOST_SECONDS = 15

# By the process that made them, markers behind the last work of each queue.
_markers: dict[int, list[cl.Event]] = {}


def finish_before_exit(queue: cl.CommandQueue, device: Device) -> None:
    if device.is_cpu:
        with contextlib.suppress(cl.Error):
            _markers[os.getpid()] = [*_pending(), cl.enqueue_marker(queue)]
            queue.flush()


def await_busy_queues() -> None:
    limit = time.monotonic() + _MOST_SECONDS
    while _pending() and time.monotonic() < limit:
        used, end = time.process_time(), time.monotonic() + _IDLE_SECONDS
        while _pending() and time.monotonic() < end:
            time.sleep(_POLL_SECONDS)
        if time.process_time() - used < _IDLE_SECONDS / 10:
            return


def _pending() -> list[cl.Event]:
    return [e for e in _markers.get(os.getpid(), ()) if e.command_execution_status > COMPLETE]
