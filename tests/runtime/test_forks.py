import subprocess
import sys

import pytest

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
    sys.exit(os.waitpid(child, 0)[1] != 0)
signal.alarm(100)
try:
    print(clblas.sscal(2, x))
except clblas.errors.DeviceError as error:
    print(error)
"""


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
    command = [sys.executable, "-c", SCRIPT.format(before=before)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert expected in done.stdout
