import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import clblas
from clblas.interop.cblas import build
from clblas.interop.sides import usable_device

PROGRAMS = Path(__file__).parent / "programs"


class CLibrary:
    """The C library, with the means to build and run programs around it."""

    def __init__(self, sources, cache):
        self.cache = cache
        self.path = build.cached_library(sources)
        self.folder = Path(tempfile.mkdtemp(dir=cache))
        self.host = self.compile(PROGRAMS / "host_blas.c", "-shared", "-fPIC", name="libhost.so")

    def compile(self, source, *options, name=None):
        program = self.folder / (name or source.stem)
        flags = "-D_GNU_SOURCE", "-Wall", "-Werror", "-pthread", f"-I{self.path.parent}"
        subprocess.run(["cc", *flags, source, *options, "-lm", "-ldl", "-o", program], check=True)
        return program

    def alone(self, source):
        """A program that is linked with the library, and with no other BLAS."""
        return self.compile(source, self.path, f"-Wl,-rpath,{self.path.parent}")

    def run(self, *command, preload=True, status=0, folder=None, given=None, **variables):
        environment = {name: text for name, text in os.environ.items() if name != "CLBLAS_OFFLOAD"}
        environment |= {"LD_PRELOAD": self.path} if preload else {}
        done = subprocess.run(
            command,
            env=environment | variables,
            cwd=folder,
            input=given,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == status, done.stderr[-3000:]
        return done


@pytest.fixture(scope="session")
def c_library(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("the C library takes Linux and a C compiler")
    if not usable_device().has_float64:
        pytest.skip("the device has no float64")
    cache = tmp_path_factory.mktemp("cache")
    try:
        sources = build.sources_for(usable_device())
    except clblas.Error as error:
        pytest.skip(str(error))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        return CLibrary(sources, cache)
