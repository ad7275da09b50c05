import os
import subprocess
import sys

import pytest

SCRIPT = """
import os, sys, clblas
allowed = set(eval(sys.argv[1]))
os.sched_setaffinity(0, allowed)
assert clblas.sasum([1, 2]) == 3
threads = [int(thread) for thread in os.listdir("/proc/self/task")]
masks = [os.sched_getaffinity(thread) for thread in threads]
assert os.sched_getaffinity(0) == allowed
for thread, mask in zip(threads, masks):
    policy = os.sched_getscheduler(thread)
    assert policy == (os.SCHED_BATCH if mask < allowed else os.SCHED_OTHER), (mask, policy)
print(sorted({min(mask) for mask in masks if len(mask) == 1}), os.environ.get("POCL_AFFINITY"))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux pins threads")
def test_pocl_has_pinned_batch_threads_only_where_the_process_has_every_core(device, monkeypatch):
    cores = list(range(os.cpu_count()))
    if "Portable" not in device.driver or len(cores) < 2 or os.sched_getaffinity(0) != set(cores):
        pytest.skip("it needs PoCL, and every one of several cores")
    if os.sched_getscheduler(0) != os.SCHED_OTHER:
        pytest.skip("threads keep a policy that the user has chosen")

    def pinned(allowed):
        command = [sys.executable, "-c", SCRIPT, repr(allowed)]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    monkeypatch.delenv("POCL_AFFINITY", raising=False)
    assert pinned(cores) == f"{cores} None"
    assert pinned(cores[-1:]) == f"{cores[-1:]} None"
    monkeypatch.setenv("POCL_AFFINITY", "0")
    assert pinned(cores) == "[] 0"
