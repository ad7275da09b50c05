"""Drivers that cannot build, or are known to crash or compute wrongly, on a device they offer."""

from __future__ import annotations

import functools
import logging
import sys
import warnings

import pyopencl as cl

from clblas.runtime.own_driver import install_command, is_installable, prefix_link

_POCL = "Portable Computing Language"

_TRIVIAL_KERNEL = "kernel void clear(global int *x) { *x = 0; }"


def defect_of(handle: cl.Device) -> str | None:
    """Why the device must never be the default, if it must not. Nothing is built or run."""
    if "llvmpipe" in handle.name:
        return (
            "Mesa's llvmpipe ends loops after 65,535 iterations, so large problems get wrong "
            "results with no error"
        )
    # Its LLVM takes a Zen 4 for a Zen 3, and then cannot place the AVX-512 registers.
    is_old_pocl = handle.platform.name == _POCL and handle.driver_version.startswith("3.0")
    if is_old_pocl and handle.vendor == "AuthenticAMD" and handle.native_vector_width_float >= 16:
        return "PoCL 3.0 aborts the process, or builds nothing, on AMD CPUs with AVX-512"
    return None


@functools.cache
def warn_of_defect(handle: cl.Device) -> None:
    """Warn, once for each device."""
    if defect := defect_of(handle):
        message = "do not rely on %s: %s. Choose another device from `clblas devices`"
        logging.getLogger("clblas").warning(message, handle.name.strip(), defect)


def build_failure(context: cl.Context) -> str | None:
    """Why the context's driver builds nothing, if so.

    A pass is not remembered on disk: machines that share a home folder may have different CPUs
    under one name. The driver's own cache makes the build brief.
    """
    try:
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            cl.Program(context, _TRIVIAL_KERNEL).build()
    except cl.Error as error:
        lines = str(error).strip().splitlines()
        cause = next((line for line in lines if "error:" in line), lines[0])
        return f"its driver cannot build kernels ({cause.strip()})"
    return None


def cure() -> str:
    """What to do when no device is usable."""
    if sys.platform == "darwin":
        return "macOS has OpenCL built in, but most virtual machines offer it no device."
    if not is_installable():
        return "Install the OpenCL driver from the maker of your GPU or CPU."
    if prefix_link().exists():
        return (
            "clblas has a CPU driver of its own. It is found if clblas is imported before OpenCL "
            "is first used, and OCL_ICD_VENDORS names no other PoCL nor one driver alone. To test "
            f"and repair it, run: {install_command()}"
        )
    return f"To get a current CPU driver, with no need for root, run: {install_command()}"
