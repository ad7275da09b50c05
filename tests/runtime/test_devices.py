import ast
import subprocess
import sys
from pathlib import Path

import pyopencl as cl
import pytest

import clblas
from clblas.runtime.devices import all_devices, find_device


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
    with pytest.raises(clblas.Error, match=r"no OpenCL device.*pocl"):
        find_device()


def test_import_touches_neither_opencl_nor_the_tools():
    script = """
import sys, pyopencl
pyopencl.get_platforms = None
import clblas
assert not {"clblas.tuning", "clblas.cli", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("folder", "banned"),
    [
        ("database", ("cli", "tuning", "routines", "families", "runtime", "workloads")),
        ("runtime", ("cli", "tuning", "routines", "families", "workloads")),
        ("families", ("cli", "tuning", "routines", "workloads")),
        ("routines", ("cli", "tuning", "workloads")),
        ("tuning", ("cli",)),
    ],
)
def test_imports_point_one_way(folder, banned):
    files = list(Path(__import__(f"clblas.{folder}", fromlist="_").__file__).parent.rglob("*.py"))
    nodes = (node for path in files for node in ast.walk(ast.parse(path.read_text())))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert files
    assert not [name for name in imported if name.startswith(tuple(f"clblas.{b}" for b in banned))]
