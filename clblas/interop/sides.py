"""The one rule for where a call on host memory runs: on the host's BLAS, or on the device."""

from __future__ import annotations

import enum
import functools
import logging
import math
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from clblas.core.elements import Element
from clblas.core.errors import ArgumentValueError, DeviceError, Error
from clblas.database.crossovers import NEVER, Crossover, crossover_family, crossover_fault
from clblas.dispatch.operation import catalogue_of
from clblas.interop.forms import Form
from clblas.routines.blas.standard import Signature, value_of
from clblas.runtime.devices import Device, describe
from clblas.runtime.selection import default_queue
from clblas.runtime.trace import trace

logger = logging.getLogger("clblas")

# By level, the work that a host finishes before any device has answered. Below it there is no
# need to ask which device there is, so small calls never start OpenCL.
LEAST_WORK = {0: math.inf, 1: 2**18, 2: 2**18, 3: 2**22}

# The first is a little above what an H100 beside 16 cores measures for gemm. A device that shares
# the host's memory is hardly faster than the host, so it needs more work.
_DISCRETE, _SHARED = Crossover(1.6e8, 50), Crossover(2**30, 128)
# With one size repeated, an H200 draws with 16 cores at a work of 8e6 to 5e7 in LAPACK. These are
# far higher, since each new size is planned afresh, and the first call builds dozens of kernels.
_ELIMINATING, _REFLECTING = Crossover(2**32, 50), Crossover(2**30, 16)
_BY_REFLECTORS = "geqrf", "orgqr", "gels", "syevd", "syevr", "gesdd", "gelsd"
# A complex multiply-add takes as long as four real ones, and its entries are twice as large.
_COMPLEX_WORK, _COMPLEX_SIZE = 4, 2


class Offload(enum.Enum):
    AUTO = "auto"
    ALWAYS = "always"
    NEVER = "never"


def offload_setting() -> Offload:
    given = os.environ.get("CLBLAS_OFFLOAD") or "auto"
    try:
        return Offload(given.lower())
    except ValueError:
        raise ArgumentValueError(
            f"CLBLAS_OFFLOAD is {given!r}, but must be auto, always or never"
        ) from None


class Cost(NamedTuple):
    # The multiply-adds, up to a factor that is the same for all calls of a routine.
    work: int
    # The entries of all operands. An output that is also read counts twice.
    entries: int


def cost_of(signature: Signature, given: Mapping[str, int], *, reads_output: bool) -> Cost:
    """`given` has the call's lengths and flags. The C library has the same sums, in `source`."""
    entries = 0
    for name, shape in signature.shapes.items():
        trips = 2 if reads_output and name in signature.outputs else 1
        entries += trips * math.prod(value_of(extent, given) for extent in shape)
    return Cost(math.prod(value_of(extent, given) for extent in signature.work), entries)


def crossover_for(device: Device | None, form: Form) -> tuple[Crossover, str]:
    """With its origin, as in a trace. With no device, it is the default for a fast GPU."""
    stem, element, level = form.stem, form.element, form.signature.level
    if device is not None and (device.has_float64 or not element.is_double):
        catalogue = catalogue_of(device)
        for found in catalogue.own(crossover_family(stem), element.name):
            if fault := crossover_fault(found.entry):
                catalogue.reject(found, fault)
                continue
            overhead, entry_cost = Crossover.of(found.entry)
            return Crossover(max(overhead, LEAST_WORK[level]), entry_cost), found.origin
    # Levels 1 and 2 use each entry once, and the host has read it before it could have travelled.
    if level < 3 or (device is not None and not computes_quickly(device, element)):
        return NEVER, "default"
    is_shared = device is not None and device.shares_host_memory
    if not form.is_lapack:
        overhead, entry_cost = _SHARED if is_shared else _DISCRETE
    elif is_shared:
        return NEVER, "default"
    else:
        overhead, entry_cost = _REFLECTING if stem in _BY_REFLECTORS else _ELIMINATING
    if element.is_complex:
        overhead, entry_cost = overhead / _COMPLEX_WORK, entry_cost * _COMPLEX_SIZE / _COMPLEX_WORK
    return Crossover(overhead, entry_cost), "default"


def computes_quickly(device: Device, element: Element) -> bool:
    """Most GPUs are slower than their hosts in double precision."""
    is_quick = device.is_cpu or device.profile.has_fast_float64
    return not element.is_double or (device.has_float64 and is_quick)


@functools.cache
def usable_device() -> Device | None:
    """The default device, or else None after one warning."""
    try:
        return describe(default_queue().device)
    except DeviceError as error:
        logger.warning("BLAS calls stay on the host: %s", error)
        return None


if sys.platform != "win32":
    os.register_at_fork(after_in_child=usable_device.cache_clear)


class LeftToHostError(Exception):
    """The device has not made a call, and the host's BLAS may."""


# The routines that have failed, each with the type of its error.
_reported: set[tuple[str, type]] = set()


def attempt(
    routine: Callable[..., Any], arguments: Mapping[str, Any], *, can_be_redone: bool = False
) -> Any:
    """Call a routine on the device. Its own error means that an output may be half written.

    A call `can_be_redone` at any stage if it does not read what it writes.
    """
    with trace() as launches:
        try:
            return routine(**arguments)
        except (Error, MemoryError) as error:
            if launches and not can_be_redone:
                raise
            # The host's BLAS is the judge of arguments.
            is_failure = isinstance(error, DeviceError | MemoryError)
            if is_failure and (key := (routine.__name__, type(error))) not in _reported:
                _reported.add(key)
                logger.warning("the device failed, so the host makes the call: %s", error)
            raise LeftToHostError from error
