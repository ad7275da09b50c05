"""A program may end while its kernels are being compiled, or wait for what never comes."""

import subprocess
import sys

import pytest

from clblas.runtime.children import child_environment

START = """
import atexit
def report():
    print(last.command_execution_status)
atexit.register(report)
import pyopencl as cl, clblas
x = clblas.empty(100, "f")
"""


def ending(script, **environment):
    command = [sys.executable, "-c", START + script]
    done = subprocess.run(
        command, env=child_environment(**environment), capture_output=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


@pytest.mark.parametrize("then", ["", pytest.param("clblas.clear_cache()", marks=pytest.mark.slow)])
def test_the_process_outlives_the_compiler(then, device, tmp_path):
    if not device.is_cpu:
        pytest.skip("only a CPU's driver compiles on threads of its own")
    script = f"last = x.fill(1).events[-1]; {then}"
    assert ending(script, POCL_CACHE_DIR=str(tmp_path)) == 0


def test_a_queue_that_waits_for_ever_does_not_hold_up_the_end(device):
    if not device.is_cpu:
        pytest.skip("only a CPU's queues are waited for")
    script = "gate = cl.UserEvent(x.context); last = x.fill(1, wait_for=[gate]).events[-1]"
    assert ending(script) > 0
