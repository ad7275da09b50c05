"""Tells whether other programs are using the processor."""

from __future__ import annotations

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor

# Some systems count processor time in ticks of 10 ms or more.
_SECONDS = 0.2
_LEAST_FREE_SHARE = 0.75


def is_busy(cores: int) -> bool:
    """Whether a thread for each core gets much less processor time than it asks for.

    The load average would count the tuner's own workers, and its previous run.
    """
    # With smaller blocks, many threads would spend their time in waiting for the GIL.
    block, end = bytes(2**22), time.monotonic() + _SECONDS

    def spin(_: int) -> None:
        while time.monotonic() < end:
            # Hashing releases the GIL.
            hashlib.sha256(block)

    start = time.process_time()
    with ThreadPoolExecutor(cores) as threads:
        list(threads.map(spin, range(cores)))
    return time.process_time() - start < _LEAST_FREE_SHARE * cores * _SECONDS
