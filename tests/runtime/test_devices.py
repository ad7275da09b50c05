import logging
import subprocess
import sys
from types import SimpleNamespace

import pyopencl as cl
import pytest
from click.testing import CliRunner

import clblas
from clblas.cli.main import main
from clblas.runtime import defects, selection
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
    with pytest.raises(clblas.Error, match=r"no OpenCL device.*driver"):
        find_device()


def test_a_driver_that_the_loader_lists_twice(monkeypatch):
    devices, platforms = all_devices(), cl.get_platforms()
    monkeypatch.setattr(cl, "get_platforms", lambda: platforms * 2)
    assert all_devices() == devices


def offered(name, platform, version, vendor="AuthenticAMD", floats=8, kind=cl.device_type.CPU):
    handle = SimpleNamespace(
        name=name,
        platform=SimpleNamespace(name=platform),
        driver_version=version,
        vendor=vendor,
        native_vector_width_float=floats,
        type=kind,
    )
    return SimpleNamespace(name=name, driver=f"{platform} {version}", handle=handle)


POCL = "Portable Computing Language"
OFFERED = [
    offered("llvmpipe", "rusticl", "22.3.6", "Mesa/X.org", 1, cl.device_type.GPU),
    offered("zen3-wheel", POCL, "3.0-rc2"),
    offered("zen4-wheel", POCL, "3.0-rc2", floats=16),
    offered("xeon-wheel", POCL, "3.0-rc2", "GenuineIntel", 16),
    offered("zen4-debian", POCL, "3.1+debian", floats=16),
    offered("zen4-conda", POCL, "7.1", floats=16),
    offered("radeon", "AMD", "3649.0", kind=cl.device_type.GPU),
    offered("broken-gpu", "Clover", "22.3.6", kind=cl.device_type.GPU),
]


@pytest.fixture
def machine(monkeypatch):
    """Replaces the devices with some of OFFERED, and gives the names of those that get built on."""
    built = []

    def build_failure(context):
        built.append(context.devices[0].name)
        return "it builds nothing" if "broken" in built[-1] else None

    def having(names):
        devices = [next(d for d in OFFERED if d.name == name) for name in names.split()]
        monkeypatch.setattr(selection, "all_devices", lambda: devices)
        return built

    monkeypatch.setattr(selection, "describe", lambda handle: handle)
    monkeypatch.setattr(selection, "build_failure", build_failure)
    monkeypatch.setattr(cl, "Context", lambda handles: SimpleNamespace(devices=handles))
    return having


@pytest.mark.parametrize(
    ("names", "tried"),
    [
        ("zen4-conda radeon", "radeon"),
        ("llvmpipe zen3-wheel", "zen3-wheel"),
        ("xeon-wheel", "xeon-wheel"),
        ("zen4-wheel zen4-debian", "zen4-debian"),
        ("zen4-debian zen4-conda", "zen4-conda"),
        ("zen4-conda broken-gpu", "broken-gpu zen4-conda"),
    ],
)
def test_the_default_is_the_best_that_works(machine, names, tried):
    built = machine(names)
    assert find_device().name == built[-1]
    assert built == tried.split()


def test_with_no_usable_device_each_reason_and_the_cure_are_given(machine):
    machine("llvmpipe zen4-wheel broken-gpu")
    with pytest.raises(clblas.Error) as raised:
        find_device()
    for words in "65,535 iterations", "AVX-512", "builds nothing", defects.cure():
        assert words in str(raised.value)


def test_a_device_with_a_defect_can_be_asked_for_unless_it_builds_nothing(machine):
    machine("llvmpipe zen4-wheel zen4-debian broken-gpu")
    assert find_device("llvmpipe").name == "llvmpipe"
    assert find_device("zen4").name == "zen4-debian"
    with pytest.raises(clblas.Error, match="builds nothing"):
        find_device("broken")


def test_devices_tells_of_a_driver_that_cannot_build(monkeypatch, caplog):
    monkeypatch.setattr(defects, "_TRIVIAL_KERNEL", "#error unknown target CPU")
    output = CliRunner().invoke(main, ["devices"], catch_exceptions=False).output
    assert "(not usable)" in output
    assert "unknown target CPU" in output
    assert "(default)" not in output
    assert defects.cure() in caplog.text


def test_own_queues_on_a_defective_device_get_one_warning(monkeypatch, caplog, queue):
    monkeypatch.setattr(defects, "defect_of", lambda _: "it is wrong")
    defects.warn_of_defect.cache_clear()
    clblas.clear_cache()
    for _ in range(2):
        clblas.sscal(2, [1, 2], queue=cl.CommandQueue(queue.context))
    (record,) = caplog.records
    assert record.levelno == logging.WARNING
    assert "it is wrong" in record.getMessage()


def test_check_reports_a_driver_that_crashes(monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, pyopencl\n"
        "pyopencl.get_platforms = lambda: (os.write(2, b'LLVM ERROR: no'), os.abort())"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["check"], catch_exceptions=False)
    assert result.exit_code == 1
    for words in "the driver crashed", "LLVM ERROR: no", "pyopencl":
        assert words in result.output


def test_import_touches_neither_opencl_nor_the_tools():
    script = """
import sys, pyopencl
pyopencl.get_platforms = None
import clblas
assert not {"clblas.tuning", "clblas.cli", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
