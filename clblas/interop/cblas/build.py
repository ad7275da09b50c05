"""Builds the C libraries for this Python, this installation and the default device."""

from __future__ import annotations

import functools
import hashlib
import math
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import platformdirs
from mako.template import Template

from clblas.core.errors import Error
from clblas.interop.cblas.bridge import crossovers_on
from clblas.interop.cblas.clblast_table import FUNCTIONS
from clblas.interop.cblas.lapack_source import LapackSource
from clblas.interop.cblas.source import NAMINGS, RoutineSource
from clblas.interop.cblas.words import MIXED_DOT
from clblas.interop.forms import LAPACK_FORMS, STANDARD_FORMS
from clblas.runtime.devices import Device

LIBRARY, HEADER, CLBLAST = "libclblas.so", "cblas.h", "libclblast.so.1"

_PACKAGE = Path(__file__).parent
# Octave's xerbla throws an exception through the routine that called it.
_COMPILING = "-std=gnu11 -O1 -fPIC -fvisibility=hidden -D_GNU_SOURCE -pthread -fexceptions -c"
# The server's thread outlives a dlclose.
_LINKING = "-shared -pthread -Wl,-z,nodelete -ldl -lm"
# Both libraries have these, with which they reach Python.
_SERVER = "library.h installation.c lifetime.c messages.c python.c server.c signals.c"
_BLAS = "cblas.h dispatch.c errors.c far_copy.c next_blas.c rotations.c routes.c routes.h tally.c"

# The import of `signal` installs a handler, and the library undoes that once this has run.
_SETUP = """
import logging, signal, sys
sys.path[:] = {path!a}
logging.basicConfig(format="clblas: %(message)s")
"""


def sources_for(device: Device | None) -> dict[str, str]:
    """The text of each file of libclblas.so, by its name."""
    values = {
        "routines": [RoutineSource(form) for form in STANDARD_FORMS],
        "mixed_dot": RoutineSource(MIXED_DOT),
        "lapack": [LapackSource(form) for form in LAPACK_FORMS],
        "crossovers": {name: _in_c(*row) for name, row in crossovers_on(device).items()},
    }
    sources = _server_sources()
    sources |= {name: _text(name, **values, naming=NAMINGS["standard"]) for name in _BLAS.split()}
    return sources | {
        f"{name}_names.c": _text("exports.c", **values, naming=naming)
        for name, naming in NAMINGS.items()
    }


def clblast_sources() -> dict[str, str]:
    return _server_sources() | {"clblast.c": _text("clblast.c", functions=FUNCTIONS)}


def _server_sources() -> dict[str, str]:
    if sys.platform != "linux":
        raise Error("the C library is for Linux only")
    strings = {
        "libpython_path": os.fsencode(_libpython()),
        "python_executable": os.fsencode(sys.executable),
        "python_setup": _SETUP.format(path=_search_path()).encode(),
        "python_entry": (_PACKAGE / "entry.py").read_bytes(),
    }
    return {name: _text(name, strings=strings) for name in _SERVER.split()}


def _text(name: str, **values: Any) -> str:
    if (path := _PACKAGE / "c" / name).exists():
        return path.read_text(encoding="utf-8")
    return str(_template(name).render(**values))


@functools.cache
def _template(name: str) -> Template:
    text = (_PACKAGE / "c" / f"{name}.mako").read_text(encoding="utf-8")
    return Template(text, strict_undefined=True)


def build(sources: Mapping[str, str], folder: Path, library: str = LIBRARY) -> Path:
    """Put a library and any header in `folder`. Running programs keep the library they have."""
    compiler, units = _compiler(), [name[:-2] for name in sources if name.endswith(".c")]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as drafts:

        def run(*words: str) -> None:
            done = subprocess.run(
                [*compiler, *words], cwd=drafts, capture_output=True, text=True, errors="replace"
            )
            if done.returncode:
                raise Error(f"{compiler[0]} could not build the C library:\n{done.stderr.strip()}")

        for name, text in sources.items():
            Path(drafts, name).write_text(text, encoding="utf-8")
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            list(threads.map(lambda unit: run(*_COMPILING.split(), f"{unit}.c"), units))
        objects = [f"{unit}.o" for unit in units]
        run(*objects, *_LINKING.split(), f"-Wl,-soname,{library}", "-o", library)
        for name in *(sources.keys() & {HEADER}), library:
            Path(drafts, name).replace(folder / name)
    return folder / library


def cached_library(sources: Mapping[str, str]) -> Path:
    """The library in the user's cache, which is built if these sources are new."""
    digest = hashlib.sha256(ascii([sysconfig.get_platform(), sources]).encode()).hexdigest()
    folder = platformdirs.user_cache_path("clblas") / "cblas" / digest[:16]
    return folder / LIBRARY if (folder / LIBRARY).exists() else build(sources, folder)


def _compiler() -> list[str]:
    named = shlex.split(os.environ.get("CC", ""))
    for program in named[:1] or ["cc", "gcc", "clang"]:
        if found := shutil.which(program):
            return [os.path.abspath(found), *named[1:]]
    missing = f"CC names {named[0]!r}, which was not found" if named else "none was found"
    raise Error(
        f"the C library needs a C compiler, and {missing}; install gcc or clang, or name one in CC"
    )


def _libpython() -> Path:
    """A Python that is linked statically, as Debian's and conda's are, may have one beside it."""
    variable = sysconfig.get_config_var
    name = f"libpython{variable('LDVERSION')}.so.1.0"
    libdir = Path(variable("LIBDIR") or "")
    for folder in libdir, libdir / (variable("MULTIARCH") or ""), Path(sys.base_prefix, "lib"):
        if (folder / name).exists():
            return folder / name
    raise Error(
        f"the C library needs a shared libpython, and there is no {name} in {libdir}. On Debian "
        f"and Ubuntu, install libpython{variable('VERSION')}; a Python that you build needs "
        "--enable-shared"
    )


def _search_path() -> list[str]:
    """This process's path, but for the script's folder. An editable clblas may not be on it."""
    folders = [*sys.path[0 if sys.flags.safe_path else 1 :], str(_PACKAGE.parents[2])]
    return list(dict.fromkeys(map(os.path.abspath, folders)))


def _in_c(overhead: float, entry_cost: float, needs_slow_host: bool) -> str:
    least = "INFINITY" if overhead == math.inf else repr(float(overhead))
    return f"{least}, {float(entry_cost)!r}, {int(needs_slow_host)}"
