"""AMD's and Intel's compilers, which build for an absent GPU and say what a kernel takes."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from clblas.runtime.programs import build_options
from clblas.runtime.templates import render

# This is the folder of ROCm's `ocml.bc`, which holds OpenCL's built-in functions for AMD.
_LIBRARIES = "CLBLAS_TEST_ROCM_BITCODE"
_BLOCK = re.compile(r"^(?=\.LBB\d+_\d+:|; %bb\.\d+:)", re.M)
# Before gfx11, scratch memory is reached through a buffer descriptor. Nothing else is.
_SCRATCH_ACCESS = re.compile(r"^\s+(scratch|buffer)_(load|store)", re.M)


class Build(NamedTuple):
    """What is wrong with a program, and what its hungriest kernel takes."""

    faults: list[str]
    # AMD counts the 32-bit registers of a work-item. Intel gives every thread all that there are.
    registers: int = 0
    local_bytes: int = 0
    assembly: str = ""


def missing_compiler(target):
    """Why nothing can be built for this target on this machine, if so."""
    if not target.startswith("gfx"):
        return None if shutil.which("ocloc") else "Intel's ocloc is not installed"
    if not shutil.which("clang-19"):
        return "clang-19 is not installed"
    if not Path(os.environ.get(_LIBRARIES, ""), "ocml.bc").exists():
        return f"{_LIBRARIES} does not name the folder of ROCm's device libraries"
    return None


def build(source, device, target):
    """Build for one of LLVM's AMD processors, such as gfx1100, or for a device of ocloc's."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernel.cl").write_text(render(source))
        for_vendor = _for_amd if target.startswith("gfx") else _for_intel
        return for_vendor(folder, target, build_options(source, device))


def _complaints(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    words = done.stdout + done.stderr
    found = re.findall(r"^.*\b(?:warning|error):.*$", words, re.M | re.I)
    return list(dict.fromkeys(found)) or ([words or "no output"] if done.returncode else [])


def _most(field, text):
    return max(map(int, re.findall(rf"\b{field}: +(\d+)", text)), default=0)


def _for_amd(folder, target, options):
    command = ["clang-19", "-x", "cl", "-cl-std=CL1.2", "-O3", "-S", "-target", "amdgcn-amd-amdhsa"]
    command += f"-mcpu={target}", f"--rocm-device-lib-path={os.environ[_LIBRARIES]}"
    faults = _complaints([*command, *options, "kernel.cl"], folder)
    if not (folder / "kernel.s").exists():
        return Build(faults)
    text = (folder / "kernel.s").read_text()
    # Scalar registers spill into lanes of vector registers, and so never reach memory.
    if spilled := _most("vgpr_spill_count", text):
        faults.append(f"{spilled} registers are spilled")
    # The compiler heads each basic block with a comment on the loops that it lies in.
    if any("Loop" in block and _SCRATCH_ACCESS.search(block) for block in _BLOCK.split(text)):
        faults.append("a loop touches scratch memory")
    return Build(faults, _most("vgpr_count", text), _most("group_segment_fixed_size", text), text)


def _for_intel(folder, target, options):
    command = ["ocloc", "compile", "-file", "kernel.cl", "-device", target, "--format", "zebin"]
    faults = _complaints([*command, "-options", " ".join(options)], folder)
    # The binary holds its description as YAML. That does not say where scratch memory is used.
    text = "".join(path.read_text("latin-1") for path in folder.glob("*.bin"))
    if "per_thread_memory_buffers" in text:
        faults.append("it uses scratch memory")
    return Build(faults, local_bytes=_most("slm_size", text))
