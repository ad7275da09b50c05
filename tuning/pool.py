"""The tuner's side of its worker processes: time limits, and replacing those that die."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import IO, Any, TypeVar

from clblas.database.entries import Entry
from clblas.runtime.children import child_command, child_environment
from clblas.runtime.devices import Device
from clblas.runtime.selection import all_devices
from clblas.tuning.jobs import OUT_OF_TIME, Failure

T = TypeVar("T")

MAX_WORKERS = 16
_START_SECONDS = 60
# Ctrl-C does not interrupt a wait for a lock on Windows, so long waits are made in such steps.
_WAIT_SECONDS = 0.25

# Ctrl-C is the tuner's to handle. A worker that died of it would be blamed on its candidate.
_OWN_PROCESS_GROUP: dict[str, Any]
if sys.platform == "win32":
    _OWN_PROCESS_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    _OWN_PROCESS_GROUP = {"start_new_session": True}


class Worker:
    """One process, started when it is first needed and again after any fault."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._process: subprocess.Popen[bytes] | None = None
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._round = -1

    def ask(self, request: str, *arguments: Any, limit: float) -> Any:
        """The answer of `worker.Bench`, or a `Failure`. It comes within `limit` seconds."""
        pool = self._pool
        if pool.time_left <= 0:
            return OUT_OF_TIME
        failure = None
        if self._process is None:
            self._start()
            failure = self._exchange("open", (pool.device_index, pool.folder), _START_SECONDS)
        if failure is None and self._round != pool.round:
            self._round = pool.round
            failure = self._exchange("reset", (pool.entries,), _START_SECONDS)
        return failure or self._exchange(request, arguments, limit)

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.wait()
            with contextlib.suppress(OSError):
                assert process.stdin
                process.stdin.close()

    def _start(self) -> None:
        # Checks multiply with numpy, whose threads would spin while a CPU is being timed.
        environment = child_environment(
            OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1"
        )
        self._process = subprocess.Popen(
            child_command("clblas.tuning.worker"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
            **_OWN_PROCESS_GROUP,
        )
        self._answers, self._round = queue.SimpleQueue(), -1
        listening = self._process.stdout, self._answers
        threading.Thread(target=_listen, args=listening, daemon=True).start()

    def _exchange(self, request: str, arguments: tuple[Any, ...], limit: float) -> Any:
        time_left = self._pool.time_left
        try:
            if (process := self._process) is None or process.stdin is None or time_left <= 0:
                raise queue.Empty
            process.stdin.write(pickle.dumps((request, arguments)))
            process.stdin.flush()
            answer, is_healthy = _next_within(self._answers, min(limit, time_left))
        except (OSError, ValueError):
            answer, is_healthy = _DIED
        except queue.Empty:
            hung = Failure(f"it did not finish within {limit:.3g} s")
            answer, is_healthy = OUT_OF_TIME if time_left < limit else hung, False
        if not is_healthy:
            self.stop()
        return answer


_DIED = Failure("its process died"), False


def _next_within(answers: queue.SimpleQueue[Any], seconds: float) -> Any:
    deadline = time.monotonic() + seconds
    while deadline - time.monotonic() > _WAIT_SECONDS:
        with contextlib.suppress(queue.Empty):
            return answers.get(timeout=_WAIT_SECONDS)
    return answers.get(timeout=max(0, deadline - time.monotonic()))


def _listen(stream: IO[bytes], answers: queue.SimpleQueue[Any]) -> None:
    with stream, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            answers.put(pickle.load(stream))
    answers.put(_DIED)


class Pool:
    """Workers for one device. None of them outlives the `with` block, nor works past `deadline`."""

    def __init__(self, device: Device, folder: Path | None, deadline: float) -> None:
        self.device_index = all_devices().index(device)
        self.folder, self.deadline = folder, deadline
        self.entries: list[Entry] = []
        self.round = 0
        # Each worker holds a context and up to a gibibyte of operands.
        count = max(1, min(MAX_WORKERS, _usable_cores(), device.memory_bytes // 2**31))
        self.workers = [Worker(self) for _ in range(count)]
        self._threads = ThreadPoolExecutor(count)

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *_: object) -> None:
        self.deadline = 0
        for _round in range(2):
            # A thread may be starting a worker just now, so workers are stopped twice.
            for worker in self.workers:
                worker.stop()
            self._threads.shutdown(cancel_futures=True)

    @property
    def time_left(self) -> float:
        return self.deadline - time.monotonic()

    def next_round(self, entries: Sequence[Entry]) -> None:
        """Have workers drop their operands, and prefer `entries` to the database's."""
        self.entries = list(entries)
        self.round += 1

    def in_parallel(self, action: Callable[[Worker, T], Any], items: Sequence[T]) -> list[Any]:
        """Item i goes to worker i modulo their number. All are idle again on return."""

        def share(first: int) -> list[Any]:
            return [action(self.workers[first], item) for item in items[first :: len(self.workers)]]

        futures = [
            self._threads.submit(share, i) for i in range(min(len(items), len(self.workers)))
        ]
        while wait(futures, _WAIT_SECONDS).not_done:
            pass
        shares = [future.result() for future in futures]
        return [shares[i % len(self.workers)][i // len(self.workers)] for i in range(len(items))]


def _usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
