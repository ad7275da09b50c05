"""Starts a driver in a child process, to learn whether it would take this one down."""

from __future__ import annotations

import contextlib
import logging
import subprocess
import sys

from clblas.routines.blas.vector_updates import sscal
from clblas.runtime.children import child_command, child_environment, how_it_ended
from clblas.runtime.defects import cure
from clblas.runtime.selection import find_device, new_queue

_SECONDS = 300
_LAST_LINES = 10


def crash_at_start(device: str | None) -> str | None:
    """A report, if loading the drivers or running one kernel on `device` crashes or hangs."""
    try:
        done = subprocess.run(
            child_command(__name__, device or ""),
            env=child_environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"the driver did not run one small kernel within {_SECONDS} s.\n{cure()}"
    if done.returncode == 0:
        return None
    words = [f"  {line}" for line in done.stdout.splitlines()[-_LAST_LINES:]]
    return "\n".join([f"the driver crashed with {how_it_ended(done.returncode)}.", *words, cure()])


def main() -> None:
    logging.disable()
    # An exception is no crash, and the parent will meet and report it.
    with contextlib.suppress(Exception):
        print("loading the drivers", flush=True)
        device = find_device(sys.argv[1])
        print(f"running sscal on {device.name} ({device.driver})", flush=True)
        sscal(2, [1, 2, 3], queue=new_queue(device))
