"""Work that a call hands to other threads, and that must not outlast the call."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor, Future, wait


class Tasks:
    """Knows each task before its executor does.

    Ctrl-C can come inside `Executor.submit`, when the task is already running. The executor then
    returns no future, and does not even wait for that thread when it is shut down.
    """

    def __init__(self, threads: Executor) -> None:
        self._threads = threads
        self._futures: list[Future[None]] = []

    def start(self, function: Callable[..., object], *arguments: object) -> Future[None]:
        future: Future[None] = Future()
        self._futures.append(future)
        self._threads.submit(_run, future, function, *arguments)
        return future

    def finish(self) -> None:
        """Cancel those that have not begun, and wait for the others."""
        wait([future for future in self._futures if not future.cancel()])


def _run(future: Future[None], function: Callable[..., object], *arguments: object) -> None:
    if future.set_running_or_notify_cancel():
        try:
            function(*arguments)
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(None)
