import subprocess
import sys

import pytest

from clblas.runtime.selection import all_devices

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")

OWN_ARRAY = """
x = pyopencl.array.to_device(cl.CommandQueue(cl.create_some_context(False)), np.float32(x))
"""
SCRIPT = """
import os, signal, sys
import numpy as np, pyopencl as cl, pyopencl.array
import clblas

x = [1, 2]
{before}
if child := os.fork():
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    sys.exit(f"the child ended with {{status}}" if status else 0)
signal.alarm(100)
try:
    print(clblas.sscal(2, x))
except clblas.errors.DeviceError as error:
    print(error)
{after}
"""
# A child that ends in the ordinary way has pyopencl release its parent's objects, which crashes
# NVIDIA's driver even without clblas. On a GPU it leaves as the workers of multiprocessing do.
ABRUPT_END = "sys.stdout.flush(); os._exit(0)"


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("", "[2. 4.]"),
        ("clblas.sscal(2, x)", "spawn"),
        (OWN_ARRAY, "spawn"),
        (OWN_ARRAY + "clblas.sscal(2, x); clblas.sscal(2, x).get()", "spawn"),
    ],
    ids=["unused", "default queue", "pyopencl alone", "kept plan"],
)
def test_a_call_in_a_forked_child(before, expected):
    after = ABRUPT_END if before and not all(each.is_cpu for each in all_devices()) else ""
    command = [sys.executable, "-c", SCRIPT.format(before=before, after=after)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert expected in done.stdout
