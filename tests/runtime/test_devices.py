import subprocess
import sys

import pyopencl as cl
import pytest

import clblas
from clblas.runtime.selection import all_devices, find_device


@pytest.fixture(autouse=True)
def _no_choice(monkeypatch):
    monkeypatch.delenv("CLBLAS_DEVICE", raising=False)
    monkeypatch.delenv("PYOPENCL_CTX", raising=False)


def test_choice_by_index_or_name(monkeypatch):
    devices = all_devices()
    monkeypatch.setenv("PYOPENCL_CTX", "0")
    assert find_device() == devices[0]
    monkeypatch.setenv("CLBLAS_DEVICE", str(len(devices) - 1))
    assert find_device() == devices[-1]
    assert devices[0].name[2:] in find_device(devices[0].name[2:].upper()).name


@pytest.mark.parametrize("variable", ["CLBLAS_DEVICE", "PYOPENCL_CTX"])
@pytest.mark.parametrize("value", ["99", "no such device"])
def test_a_choice_that_matches_nothing(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(clblas.Error, match=value):
        find_device()


def test_no_driver(monkeypatch):
    monkeypatch.setattr(cl, "get_platforms", list)
    with pytest.raises(clblas.Error, match=r"no OpenCL device.*river"):
        find_device()


def test_import_touches_neither_opencl_nor_the_tools():
    script = """
import sys, pyopencl
pyopencl.get_platforms = None
import clblas
assert not {"clblas.tuning", "clblas.cli", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
