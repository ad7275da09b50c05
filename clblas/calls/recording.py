"""Gathering a sequence of calls on device arrays, to run it again with one Python call."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from clblas.calls.arguments import Events, events
from clblas.calls.deferral import active_fusion, before_writing
from clblas.calls.plain_arrays import events_of_plain_arrays
from clblas.core.errors import RecordingError
from clblas.runtime.driver_errors import DRIVER_ERRORS, errors_of, explained
from clblas.runtime.recorder import Recorder, active_recorder

__all__ = ["Recording", "record"]


class Recording:
    """The calls that a `record` block has gathered."""

    def __init__(self) -> None:
        self._recorder: Recorder | None = None

    def run(self, *, wait_for: Events = None) -> None:
        """Run all the calls, on the same arrays. Like each of them, it does not wait."""
        if not self._recorder or active_recorder.get():
            raise RecordingError(
                "run: a recording can run once its block has ended without an error, "
                "and not inside another's block"
            )
        before_writing()
        try:
            self._recorder.run(events(wait_for))
        except DRIVER_ERRORS as error:
            raise explained("run", error) from error


@contextlib.contextmanager
def record() -> Iterator[Recording]:
    """Gather the calls that this thread makes inside the block. None runs until `run()`.

    Their operands must be on the device. Results get their values at each run, from what the
    operands hold then; scalars from the host stay as they were recorded.
    """
    if active_recorder.get():
        raise RecordingError("record: a recording is under way already, and they do not nest")
    recording, earlier = Recording(), events_of_plain_arrays()
    with _gathering() as recorder:
        yield recording
    used = [storage.shared_events() for storage in recorder.adopted]
    is_shared = any(storage.is_pyopencls for storage in recorder.operands)
    if is_shared and events_of_plain_arrays().union(*used) - earlier:
        raise RecordingError(
            "record: pyopencl has worked on an array inside the block, which happens once and not "
            "at each run; wrap it with clblas.asarray, and use that array's operators"
        )
    with errors_of("record"):
        recorder.finish()
    recording._recorder = recorder


def repeatable(calls: Callable[[], None]) -> Callable[[int], None]:
    """A function that runs the library's own `calls` a number of times, from a recording."""
    with _gathering() as recorder:
        calls()
    recorder.finish()

    def run(times: int) -> None:
        before_writing()
        recorder.run((), times)

    return run


@contextlib.contextmanager
def _gathering() -> Iterator[Recorder]:
    # Work that is put off across either end of the block would be recorded, or not, by chance.
    before_writing()
    token, fusing = active_recorder.set(recorder := Recorder()), active_fusion.set(None)
    try:
        yield recorder
    finally:
        active_fusion.reset(fusing)
        active_recorder.reset(token)
