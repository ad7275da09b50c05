"""Runs a program with the C library preloaded, and then says what its calls did.

`clblas cblas run` becomes this script, which imports nothing of clblas and so holds no device. Its
arguments are the value of LD_PRELOAD, "report" or "quiet", and the command.
"""

from __future__ import annotations

import ctypes
import os
import resource
import signal
import struct
import sys
from collections.abc import Iterable

# As in tally.c.
_HEADER, _ROW, _ROWS = struct.Struct("3q"), struct.Struct("16s4q"), 512
_PASSED_ON = {
    getattr(signal, f"SIG{name}") for name in ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM")
}
_SET_PARENT_DEATH_SIGNAL = 1
_NOT_LOADED = (
    "the program never loaded the library. It may be linked statically or be set-user-ID, or it "
    "may be for another architecture"
)
_NOT_CALLED = (
    "no call reached the library. The program makes none, has a BLAS linked into it as PyTorch, "
    "JAX and Eigen do, or opens its BLAS by itself as Julia does"
)


def main(preload: str, mode: str, *command: str) -> None:
    with open(os.memfd_create("clblas-tally"), "r+b", buffering=0) as tally:
        path = f"/proc/{os.getpid()}/fd/{tally.fileno()}"
        tally.write(_HEADER.pack(mode == "report", 0, 0) + bytes(_ROWS * _ROW.size))
        status = _run(command, {**os.environ, "LD_PRELOAD": preload, "CLBLAS_TALLY": path})
        tally.seek(0)
        content = tally.read()
    is_timed, is_loaded, is_called = _HEADER.unpack_from(content)
    if not is_called and (is_loaded or not status):
        print(f"clblas: {_NOT_CALLED if is_loaded else _NOT_LOADED}", file=sys.stderr)
    elif is_called and is_timed:
        print(_table(content[_HEADER.size :]), file=sys.stderr)
    if status < 0:
        # The caller sees the signal that ended the program.
        if status != -signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.raise_signal(-status)
    sys.exit(status)


def _run(command: tuple[str, ...], environment: dict[str, str]) -> int:
    """The program's exit status, or minus the signal that ended it."""
    awaited = {*_PASSED_ON, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    callers = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    if not (child := os.fork()):
        _become(command, environment, callers)
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        received = signal.sigwaitinfo(awaited)
        # A terminal's signals, which have no sender, reach the program by themselves.
        if received.si_signo in _PASSED_ON and received.si_code <= 0:
            os.kill(child, received.si_signo)
    return os.waitstatus_to_exitcode(ended[1])


def _become(command: tuple[str, ...], environment: dict[str, str], blocked: Iterable[int]) -> None:
    # This signal cannot be passed on, so the kernel sends it when the parent has gone.
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
    # Python ignores these, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        print(f"Error: cannot run {command[0]!r}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(1)


def _table(content: bytes) -> str:
    """The routines that took longest come first."""
    rows = sorted(_ROW.iter_unpack(content), key=lambda row: -sum(row[3:]))
    lines = [f"{'routine':<10}{'device calls':>14}{'seconds':>10}{'host calls':>14}{'seconds':>10}"]
    for padded, on_host, on_device, host_time, device_time in rows:
        if name := padded.rstrip(b"\0").decode():
            sides = (on_device, device_time), (on_host, host_time)
            lines.append(
                f"{name:<10}" + "".join(f"{n:>14}{time / 1e9:>10.3f}" for n, time in sides)
            )
    return "\n".join(lines)


if __name__ == "__main__":
    main(*sys.argv[1:])
