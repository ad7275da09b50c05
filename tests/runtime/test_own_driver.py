"""`clblas driver`, against channels made here. CI installs the real one."""

import io
import json
import os
import signal
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from filelock import FileLock

from clblas.runtime import own_driver
from clblas.runtime.children import child_command, child_environment
from clblas.runtime.own_driver import is_installable, library_in, prefix_link, register_own_driver

pytestmark = pytest.mark.skipif(not is_installable(), reason="the driver is for Linux")


@pytest.fixture(autouse=True)
def link(tmp_path, monkeypatch, queue):
    """Where the driver would be, in an empty data folder, with the system's drivers hidden.

    It asks for the queue so that this process has found its own drivers before they are hidden.
    """
    (tmp_path / "vendors").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "vendors"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "däta home"))
    for name in "CLBLAS_DEVICE", "OCL_ICD_FILENAMES":
        monkeypatch.delenv(name, raising=False)
    prefix_link().parent.mkdir(parents=True)
    return prefix_link()


@pytest.fixture
def installed(link):
    library = library_in(link.parent / "pocl-test")
    library.parent.mkdir(parents=True)
    link.symlink_to("pocl-test")
    return library


@pytest.fixture
def port():
    """A socket that refuses connections until it is told to listen, and its channel's URL."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(100)
        yield server, f"http://127.0.0.1:{server.getsockname()[1]}/channel"


def start(*arguments):
    return subprocess.Popen(
        child_command("clblas.cli.main", "driver", *arguments),
        env=child_environment(NO_PROXY="127.0.0.1"),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, status):
    output = process.communicate(timeout=200)[0]
    assert process.returncode == status, output
    assert "Traceback" not in output
    return output


def left_in(folder):
    return {path.name for path in folder.iterdir()} - {"lock"}


def loaded_pocl():
    mapped = [line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
    return next((path for path in mapped if "/libpocl.so" in path), None) or pytest.skip("no PoCL")


def offered_libraries():
    return {path.read_text().strip() for path in Path(os.environ["OCL_ICD_VENDORS"]).iterdir()}


def test_it_joins_the_systems_drivers_in_place_of_their_pocl(installed, tmp_path, monkeypatch):
    vendors = Path(os.environ["OCL_ICD_VENDORS"])
    monkeypatch.delenv("OCL_ICD_VENDORS")
    monkeypatch.setenv("OPENCL_VENDOR_PATH", str(vendors))
    (vendors / "gpu.icd").write_text("libgpu.so.1\n")
    (vendors / "pocl.icd").write_text("libpocl.so.2")
    (vendors / "gone.icd").symlink_to(tmp_path / "gone")
    register_own_driver()
    assert offered_libraries() == {"libgpu.so.1", str(installed)}

    # A child process must number the devices as its parent does.
    folder = os.environ["OCL_ICD_VENDORS"]
    register_own_driver()
    assert os.environ["OCL_ICD_VENDORS"] == folder

    monkeypatch.delenv("OCL_ICD_VENDORS")
    (vendors / "later.icd").write_text("liblater.so")
    register_own_driver()
    assert offered_libraries() == {"libgpu.so.1", "liblater.so", str(installed)}


@pytest.mark.parametrize("is_activated", [True, False])
def test_it_joins_the_drivers_of_a_conda_environment(
    installed, tmp_path, monkeypatch, is_activated
):
    (vendors := tmp_path / "conda/etc/OpenCL/vendors").mkdir(parents=True)
    (vendors / "gpu.icd").write_text("/conda/lib/libgpu.so")
    (vendors / "pocl.icd").write_text("/conda/lib/libpocl.so.2")
    for name in "OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH", "CONDA_PREFIX":
        monkeypatch.delenv(name, raising=False)
    if is_activated:
        monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "conda"))
    else:
        monkeypatch.setattr(sys, "base_prefix", str(tmp_path / "conda"))
    # The system's Mesa is not to be loaded into this process.
    monkeypatch.setattr(own_driver, "_bind_mesa_early", lambda: None)
    register_own_driver()
    systems = {path.read_text().strip() for path in Path("/etc/OpenCL/vendors").glob("*.icd")}
    others = {library for library in systems if "libpocl" not in library}
    assert offered_libraries() == {"/conda/lib/libgpu.so", str(installed), *others}


@pytest.mark.parametrize("named", ["vendors", "vendors/pocl.icd", "libgpu.so.1"])
def test_it_gives_way_to_a_driver_that_the_user_names(installed, tmp_path, monkeypatch, named):
    (tmp_path / "vendors/pocl.icd").write_text("/opt/lib/libpocl.so.2")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / named))
    register_own_driver()
    assert os.environ["OCL_ICD_VENDORS"] == str(tmp_path / named)


@pytest.mark.parametrize("is_late", [False, True])
def test_importing_offers_it_unless_opencl_has_started(installed, is_late):
    # To have loaded a driver's library is to have started OpenCL.
    loading = f"ctypes.CDLL({loaded_pocl()!r})" if is_late else ""
    script = f"import ctypes, os\n{loading}\nimport clblas\nprint(os.environ['OCL_ICD_VENDORS'])"
    folder = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    assert (folder == os.environ["OCL_ICD_VENDORS"]) == is_late


def test_a_second_install_downloads_nothing_and_remove_removes(installed, link, port):
    real = loaded_pocl()
    if not (Path(real).parent.parent / "share/pocl").exists():
        pytest.skip("no PoCL of conda-forge's can stand in for the installed one")
    installed.parent.rmdir()
    for name in "bin", "lib", "share":
        (link / name).symlink_to(Path(real).parent.parent / name)
    assert "already installed" in finish(start("install", "--channel", port[1]), 0)
    assert "removed" in finish(start("remove"), 0)
    assert left_in(link.parent) == set()
    assert os.path.exists(real)


def test_offline(link, port):
    pytest.importorskip("rattler")
    (link.parent / "pocl-left-by-a-kill").mkdir()
    output = finish(start("install", "--channel", port[1]), 1)
    assert "could not be downloaded" in output
    assert left_in(link.parent) == set()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted(link, port, number):
    pytest.importorskip("rattler")
    server, url = port
    server.listen()
    process = start("install", "--channel", url)
    with server.accept()[0]:
        assert left_in(link.parent)
        process.send_signal(number)
        assert "interrupted" in finish(process, 1)
    assert left_in(link.parent) == set()


def test_a_command_waits_for_another(link):
    (link.parent / "pocl-being-made").mkdir()
    with FileLock(link.parent / "lock"):
        process = start("remove")
        assert "Waiting" in process.stdout.readline()
        assert left_in(link.parent) == {"pocl-being-made"}
    finish(process, 0)


def test_a_driver_that_does_not_load_is_not_kept(link, tmp_path):
    subdir = str(pytest.importorskip("rattler").Subdir.current())
    folder, packages = tmp_path / "channel" / subdir, {}
    folder.mkdir(parents=True)
    for name, file in ("pocl-cpu", "lib/libpocl.so"), (f"ld_impl_{subdir}", "bin/ld"):
        index = {"name": name, "version": "7", "build": "0", "build_number": 0, "depends": []}
        packages[f"{name}-7-0.tar.bz2"] = index
        contents = {"info/index.json": json.dumps(index), "info/files": file, file: "not ELF"}
        with tarfile.open(folder / f"{name}-7-0.tar.bz2", "w:bz2") as archive:
            for path, text in contents.items():
                member = tarfile.TarInfo(path)
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
    (folder / "repodata.json").write_text(json.dumps({"packages": packages}))
    (folder.parent / "noarch").mkdir()
    (folder.parent / "noarch/repodata.json").write_text("{}")
    output = finish(start("install", "--channel", folder.parent.as_uri()), 1)
    assert "libpocl.so" in output
    assert "does not work on this machine" in output
    assert left_in(link.parent) == set()
