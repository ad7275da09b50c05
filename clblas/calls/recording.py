"""Gathering a sequence of calls on device arrays, to run it again with one Python call."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from clblas.calls.arguments import Events, events
from clblas.core.errors import Error, RecordingError
from clblas.runtime.bound_launches import BoundLaunches
from clblas.runtime.driver_errors import DRIVER_ERRORS, explained
from clblas.runtime.event_guard import ADVICE
from clblas.runtime.recorder import Recorder, active_recorder

__all__ = ["Recording", "record"]


class Recording:
    """The calls that a `record` block has gathered."""

    def __init__(self) -> None:
        self._is_whole = False
        self._launches: BoundLaunches | None = None

    def run(self, *, wait_for: Events = None) -> None:
        """Run all the calls, on the same arrays. Like each of them, it does not wait."""
        if not self._is_whole or active_recorder.get():
            raise RecordingError(
                "run: a recording can run once its block has ended without an error, "
                "and not inside another's block"
            )
        try:
            if self._launches:
                self._launches.enqueue(events(wait_for))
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
    recording, recorder = Recording(), Recorder()
    token = active_recorder.set(recorder)
    try:
        yield recording
        recording._launches = recorder.finish()
    except DRIVER_ERRORS as error:
        raise explained("record", error) from error
    except RuntimeError as error:
        # This is all that pyopencl says of a view whose events are blocked.
        if not isinstance(error, Error):
            error.add_note(f"This was inside clblas.record(), where {ADVICE}.")
        raise
    finally:
        active_recorder.reset(token)
        recorder.guard.lift()
    recording._is_whole = True


def repeatable(calls: Callable[[], None]) -> Callable[[int], None]:
    """A function that runs the library's own `calls` a number of times, from a recording.

    Unlike `record` it blocks no array, so other threads may go on reading the operands.
    """
    recorder = Recorder(blocks_arrays=False)
    token = active_recorder.set(recorder)
    try:
        calls()
    finally:
        active_recorder.reset(token)
    launches = recorder.finish()
    assert launches
    return lambda times: launches.enqueue([], times)
