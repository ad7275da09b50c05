"""Drivers that are known to crash, or to compute wrongly, on the device that they offer."""

from __future__ import annotations

import functools
import logging

import pyopencl as cl


def defect_of(handle: cl.Device) -> str | None:
    """Why the device must never be the default, if it must not. Nothing is built or run."""
    if "llvmpipe" in handle.name:
        return (
            "Mesa's llvmpipe ends loops after 65,535 iterations, so large problems get wrong "
            "results with no error"
        )
    return None


@functools.cache
def warn_of_defect(handle: cl.Device) -> None:
    """Warn, once for each device."""
    if defect := defect_of(handle):
        logging.getLogger("clblas").warning("do not rely on %s: %s", handle.name.strip(), defect)
