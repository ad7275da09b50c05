"""What the C libraries call. Each holds this text, and runs it before clblas has been imported."""

import enum
import logging
import sys


class Status(enum.IntEnum):
    """As in library.h."""

    DONE = 0
    LEFT_TO_HOST = 1
    NO_DEVICE = 2
    HALF_WRITTEN = 3
    # Nothing but the `info` has been written.
    NOT_CONVERGED = 4


def serve(routine: "str | None", address: int, thread: int) -> int:
    """Make a call whose arguments are at `address`; or without a routine, get ready.

    That needs the default device if `address` is that of a table of routines.
    """
    is_clblasts = routine.startswith("CLBlast") if routine else not address
    if not is_clblasts and _is_ours(thread):
        return Status.LEFT_TO_HOST
    try:
        from clblas.core.errors import Error
        from clblas.interop.cblas import bridge, clblast_bridge
        from clblas.interop.sides import LeftToHostError
    except ImportError as error:
        message = "no call can reach the device: %s cannot import clblas (%s)"
        logging.getLogger("clblas").warning(message, sys.executable, error)
        return Status.NO_DEVICE
    if not routine:
        return Status.DONE if is_clblasts or bridge.find_device(address) else Status.NO_DEVICE
    if is_clblasts:
        return clblast_bridge.call(routine, address)
    try:
        return bridge.call(routine, address)
    except LeftToHostError:
        return Status.LEFT_TO_HOST
    except (Error, MemoryError) as error:
        logging.getLogger("clblas").error("%s", error)
        return Status.HALF_WRITTEN


def _is_ours(thread: int) -> bool:
    """Whether the caller is clblas, or numpy as it is imported. Both hold locks that we need."""
    frame = sys._current_frames().get(thread)
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module == "numpy" or module.partition(".")[0] == "clblas":
            return True
        frame = frame.f_back
    return False
