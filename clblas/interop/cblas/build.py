"""Builds libclblas.so for this Python, this installation and the default device."""

from __future__ import annotations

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
from pathlib import Path

import platformdirs
from mako.template import Template

from clblas.core.errors import Error
from clblas.database.crossovers import Crossover
from clblas.interop.cblas.bridge import crossovers_on
from clblas.interop.cblas.source import RoutineSource
from clblas.interop.cblas.words import MIXED_DOT
from clblas.interop.forms import STANDARD_FORMS
from clblas.runtime.devices import Device

LIBRARY, HEADER = "libclblas.so", "cblas.h"

_PACKAGE = Path(__file__).parent
_OPTIONS = (
    "-std=gnu11 -O2 -shared -fPIC -fvisibility=hidden -D_GNU_SOURCE -pthread "
    # Octave's xerbla throws an exception through the routine that called it.
    "-fexceptions "
    # The server's thread outlives a dlclose.
    f"-Wl,-z,nodelete,-soname,{LIBRARY} -o {LIBRARY}"
).split()

# The import of `signal` installs a handler, and the library undoes that once this has run.
_SETUP = """
import logging, signal, sys
sys.path[:] = {path!a}
logging.basicConfig(format="clblas: %(message)s")
"""


def sources_for(device: Device | None) -> dict[str, str]:
    """The text of each file, by its name."""
    if sys.platform != "linux":
        raise Error("the C library is for Linux only")
    strings = {
        "libpython_path": os.fsencode(_libpython()),
        "python_executable": os.fsencode(sys.executable),
        "python_setup": _SETUP.format(path=_search_path()).encode(),
        "python_entry": (_PACKAGE / "entry.py").read_bytes(),
    }
    values = {
        "routines": [RoutineSource(form) for form in STANDARD_FORMS],
        "mixed_dot": RoutineSource(MIXED_DOT),
        "crossovers": {name: _in_c(each) for name, each in crossovers_on(device).items()},
        "strings": strings,
    }
    sources = {}
    for path in sorted((_PACKAGE / "c").iterdir()):
        text = path.read_text(encoding="utf-8")
        if path.suffix == ".mako":
            sources[path.stem] = Template(text, strict_undefined=True).render(**values)
        else:
            sources[path.name] = text
    return sources


def build(sources: Mapping[str, str], folder: Path) -> Path:
    """Put the library and its header in `folder`. Running programs keep the library they have."""
    command = [*_compiler(), *_OPTIONS, *(name for name in sources if name.endswith(".c"))]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as drafts:
        for name, text in sources.items():
            Path(drafts, name).write_text(text, encoding="utf-8")
        done = subprocess.run(
            [*command, "-ldl", "-lm"], cwd=drafts, capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            raise Error(f"{command[0]} could not build the C library:\n{done.stderr.strip()}")
        for name in HEADER, LIBRARY:
            Path(drafts, name).replace(folder / name)
    return folder / LIBRARY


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


def _in_c(crossover: Crossover) -> str:
    return ", ".join("INFINITY" if cost == math.inf else repr(float(cost)) for cost in crossover)
