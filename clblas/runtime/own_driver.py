"""Where `clblas driver install` puts PoCL, and how OpenCL's ICD loader is told of it."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import logging
import os
import platform
import re
import shlex
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import platformdirs

_VENDORS = "etc/OpenCL/vendors"


def is_installable() -> bool:
    return sys.platform == "linux" and platform.machine() in ("x86_64", "aarch64")


def install_command() -> str:
    """The command as it must be typed: a virtual environment's is often not on the PATH."""
    program = shutil.which("clblas", path=sysconfig.get_path("scripts")) or "clblas"
    return f"{shlex.quote(program)} driver install"


def prefix_link() -> Path:
    """A link to the driver's folder. Making it is the last step of an installation."""
    return platformdirs.user_data_path("clblas") / "driver" / "pocl"


def library_in(prefix: Path) -> Path:
    return prefix / "lib" / "libpocl.so"


def register_own_driver() -> None:
    """Offer the installed driver, unless the environment names a PoCL or one driver alone."""
    # Unlike Path.exists, this answers False for a home folder that may not be read.
    if not os.path.exists(link := prefix_link()):
        return
    if named := os.environ.get("OCL_ICD_VENDORS"):
        is_one_driver = re.search(r"\.(icd|so[.0-9]*)$", named) and not os.path.isdir(named)
        if is_one_driver or any(map(_is_pocl, _listed_libraries())):
            # That PoCL may be ours, offered by a parent process.
            _bind_mesa_early()
            return
    try:
        register_driver(link.resolve())
    except OSError as error:
        logging.getLogger("clblas").warning("the PoCL in %s is not used: %s", link, error)


def register_driver(prefix: Path) -> None:
    """Have the ICD loader, here and in child processes, load the PoCL in `prefix` too.

    The loader reads one folder of ICD files, at the process's first call to OpenCL. So it is given
    a folder that lists both this driver and the system's. The system's PoCL is left out, because
    the plug-ins of one PoCL would bind to the other's symbols and crash.
    """
    libraries = [library for library in _listed_libraries() if not _is_pocl(library)]
    libraries.append(os.fsencode(library_in(prefix)))
    folder = prefix / "vendors" / hashlib.sha256(b"\n".join(libraries)).hexdigest()[:16]
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        # Another process may be reading or making the folder, so it appears whole or not at all.
        with tempfile.TemporaryDirectory(dir=folder.parent) as drafts:
            (draft := Path(drafts) / "vendors").mkdir()
            for index, library in enumerate(libraries):
                (draft / f"{index}.icd").write_bytes(library + b"\n")
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():
                    raise
    os.environ["OCL_ICD_VENDORS"] = str(folder)
    _bind_mesa_early()


def _bind_mesa_early() -> None:
    """Once started, PoCL makes its Clang's symbols global. Mesa binds lazily, so it would call
    those and crash. ctypes binds all of a library's symbols as it loads it."""
    for library in _listed_libraries():
        if os.path.basename(library).startswith((b"libRusticlOpenCL", b"libMesaOpenCL")):
            with contextlib.suppress(OSError):
                ctypes.CDLL(os.fsdecode(library))


def _listed_libraries() -> list[bytes]:
    """What the ICD files name, in the folders that a loader would read."""
    files = [file for folder in _vendor_folders() for file in sorted(folder.glob("*.icd"))]
    names = (file.read_bytes().strip() for file in files if os.access(file, os.R_OK))
    return list(dict.fromkeys(names))


def _vendor_folders() -> list[Path]:
    """Conda's loader reads its environment's folder, and the one in pyopencl's wheel the system's.
    This process and its children may have either."""
    if named := os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OPENCL_VENDOR_PATH"):
        return [Path(named)]
    # An environment's Python also runs without being activated.
    roots = sys.base_prefix, os.environ.get("CONDA_PREFIX"), "/"
    return [Path(root, _VENDORS) for root in roots if root]


def _is_pocl(library: bytes) -> bool:
    return os.path.basename(library).startswith(b"libpocl")
