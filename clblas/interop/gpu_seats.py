"""Shares out a host's GPUs among workers, which may belong to several jobs.

A worker holds a lock on a file that names its GPU and its job. The lock ends with the process, so a
worker that is restarted gets the GPU that became free.
"""

from __future__ import annotations

import hashlib
import os
import re
import socket
import sys
import tempfile
import uuid
from collections import Counter
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

# An index means the same GPU only to processes that agree on these variables.
_VISIBILITY = re.compile(r".*_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK|CLBLAS_DEVICE")
# A batch system can give each job its own GPUs under the same indices, through a cgroup.
_BATCH_JOB = re.compile(r"(SLURM_|PBS_|LSB_|OAR_|FLUX_)?JOB_?ID|_CONDOR_SCRATCH_DIR")


def take_seat(gpus: int, scheduler: str) -> tuple[int, BaseFileLock]:
    """The index of the GPU that is least used, by this job and then by all, and its lock."""
    # A container's user may have no name, and on Windows the folder is the user's own.
    user = "" if sys.platform == "win32" else os.getuid()
    host, job = _digest(socket.gethostname(), _VISIBILITY), _digest(scheduler, _BATCH_JOB)
    folder = Path(tempfile.gettempdir(), f"clblas-workers-{user}", host)
    with FileLock(folder / "choosing.lock"):
        seats = [path.name.split(".") for path in folder.glob("*.seat") if _is_held(path)]
        by_all = Counter(int(index) for index, *_ in seats)
        by_job = Counter(int(index) for index, owner, *_ in seats if owner == job)
        chosen = min(range(gpus), key=lambda index: (by_job[index], by_all[index]))
        seat = FileLock(folder / f"{chosen}.{job}.{uuid.uuid4().hex}.seat", thread_local=False)
        seat.acquire()
    return chosen, seat


def _digest(name: str, variables: re.Pattern[str]) -> str:
    settings = sorted(each for each in os.environ.items() if variables.fullmatch(each[0]))
    return hashlib.sha256(ascii([name, settings]).encode()).hexdigest()[:16]


def _is_held(seat: Path) -> bool:
    """The file of a worker that has gone is deleted."""
    try:
        with FileLock(seat, timeout=0):
            pass
    except Timeout:
        return True
    seat.unlink(missing_ok=True)
    return False
