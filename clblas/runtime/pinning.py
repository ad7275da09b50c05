"""Has PoCL pin one of its threads to each core, where that is safe.

Left to itself, Linux often wakes two of them on one core, and a kernel of a few milliseconds is
over before it moves one.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator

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
    try:
        yield
    finally:
        os.environ.pop(_SWITCH, None)
