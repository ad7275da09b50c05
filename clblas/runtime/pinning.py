"""Has PoCL pin one of its threads to each core, where that is safe.

Left to itself, Linux often wakes two of them on one core, and a kernel of a few milliseconds is
over before it moves one. A pinned thread shares its core with the caller at times, so it also gets
the batch policy: it then waits for the caller to block, and does not preempt it at each launch.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_SWITCH = "POCL_AFFINITY"
# With fewer threads than cores, every process would take the same first cores.
_THREAD_COUNTS = ("POCL_CPU_MAX_CU_COUNT", "POCL_MAX_PTHREAD_COUNT")


def may_pin() -> bool:
    """PoCL pins thread i to core i, whichever cores the process has been confined to."""
    if sys.platform != "linux" or not os.environ.keys().isdisjoint((_SWITCH, *_THREAD_COUNTS)):
        return False
    return os.sched_getaffinity(0) == set(range(os.cpu_count() or 1))


@contextlib.contextmanager
def pinning_threads() -> Iterator[None]:
    """PoCL reads the switch as it starts. Child processes must decide for themselves."""
    if not may_pin():
        yield
        return
    os.environ[_SWITCH] = "1"
    earlier = _threads()
    try:
        yield
    finally:
        os.environ.pop(_SWITCH, None)
    for thread in _threads() - earlier:
        # The thread may have ended, and a sandbox may forbid the change.
        with contextlib.suppress(OSError):
            is_pinned = os.sched_getaffinity(thread) < os.sched_getaffinity(0)
            if is_pinned and os.sched_getscheduler(thread) == os.SCHED_OTHER:
                os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))


def _threads() -> set[int]:
    return {int(path.name) for path in Path("/proc/self/task").glob("*")}
