"""The tuner's side of its worker processes: time limits, and replacing those that die."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import IO, Any, TypeVar

from clblas.database.lookup import Catalogue
from clblas.runtime.children import child_command, child_environment, how_it_ended
from clblas.runtime.devices import Device
from clblas.runtime.selection import all_devices
from clblas.tuning.gate import Gate
from clblas.tuning.jobs import OUT_OF_TIME, Failure

T = TypeVar("T")

MAX_WORKERS = 16
_START_SECONDS = 60
# Ctrl-C does not interrupt a wait for a lock on Windows, so long waits are made in such steps.
WAIT_SECONDS = 0.25
# How long a dying process may take to end, and how much of its output is reported.
_DYING_SECONDS, _LAST_LINES, _LAST_BYTES = 5, 6, 2000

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
        self._output: IO[bytes] | None = None
        # The entries that it is to run with, and those that its process has.
        self.catalogue: Catalogue | None = None
        self._sent: Catalogue | None = None

    def ask(self, request: str, *arguments: Any, limit: float) -> Any:
        """The answer of `worker.Bench`, or a `Failure`. It comes within `limit` seconds."""
        pool = self._pool
        if pool.time_left <= 0:
            return OUT_OF_TIME
        failure = None
        if self._process is None:
            self._start()
            failure = self._exchange("open", (pool.device_index,), _START_SECONDS)
        if failure is None and self._sent is not self.catalogue:
            self._sent = self.catalogue
            failure = self._exchange("reset", (self.catalogue,), _START_SECONDS)
        return failure or self._exchange(request, arguments, limit)

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.wait()
            with contextlib.suppress(OSError):
                assert process.stdin
                process.stdin.close()

    def close(self) -> None:
        self.stop()
        if self._output:
            self._output.close()

    def _start(self) -> None:
        # Checks multiply with numpy, whose threads would spin while a CPU is being timed.
        environment = child_environment(
            OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1"
        )
        self.close()
        # Unlike a pipe, a file never blocks a driver that has much to say.
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            child_command("clblas.tuning.worker"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            env=environment,
            **_OWN_PROCESS_GROUP,
        )
        self._answers, self._sent = queue.SimpleQueue(), None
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
        if self._pool.deadline == _CLOSED:
            answer = OUT_OF_TIME
        elif (answer, is_healthy) == _DIED:
            answer = self._death()
        if not is_healthy:
            self.stop()
        return answer

    def _death(self) -> Failure:
        """How the process ended, and the last that it or the driver wrote."""
        process, output = self._process, self._output
        if process is None or output is None:
            return OUT_OF_TIME
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_DYING_SECONDS)
        self.stop()
        output.seek(max(0, output.seek(0, os.SEEK_END) - _LAST_BYTES))
        lines = output.read().decode(errors="replace").strip().splitlines()[-_LAST_LINES:]
        heading = f"its process died with {how_it_ended(process.wait())}"
        return Failure("\n  ".join([heading, *lines]))


_DIED = None, False
# The deadline of a pool that has ended its workers itself.
_CLOSED = 0


def _next_within(answers: queue.SimpleQueue[Any], seconds: float) -> Any:
    deadline = time.monotonic() + seconds
    while deadline - time.monotonic() > WAIT_SECONDS:
        with contextlib.suppress(queue.Empty):
            return answers.get(timeout=WAIT_SECONDS)
    return answers.get(timeout=max(0, deadline - time.monotonic()))


def _listen(stream: IO[bytes], answers: queue.SimpleQueue[Any]) -> None:
    with stream, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            answers.put(pickle.load(stream))
    answers.put(_DIED)


class Pool:
    """Workers for one device. None of them outlives the `with` block, nor works past `deadline`."""

    def __init__(self, device: Device, deadline: float) -> None:
        self.device_index, self.deadline = all_devices().index(device), deadline
        # Each worker holds a context and up to a gibibyte of operands.
        count = max(1, min(MAX_WORKERS, usable_cores(), device.memory_bytes // 2**31))
        self.workers = [Worker(self) for _ in range(count)]
        self.threads = ThreadPoolExecutor(count)

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *_: object) -> None:
        self.deadline = _CLOSED
        for worker in self.workers:
            worker.stop()
        self.threads.shutdown()
        # A thread may have been starting a worker just then.
        for worker in self.workers:
            worker.close()

    @property
    def time_left(self) -> float:
        return self.deadline - time.monotonic()

    def teams(self, most: int) -> list[Team]:
        """The workers, divided into at most so many teams."""
        count = min(most, len(self.workers))
        gate = Gate(count)
        return [Team(self, self.workers[first::count], gate) for first in range(count)]


class Team:
    """Workers that serve one thread. While one team times something, the others stand still."""

    def __init__(self, pool: Pool, workers: Sequence[Worker], gate: Gate) -> None:
        self._pool, self.workers, self._gate = pool, workers, gate
        self.alone = gate.alone

    @property
    def deadline(self) -> float:
        return self._pool.deadline

    def begin(self, catalogue: Catalogue) -> None:
        """Have the workers run with these entries."""
        for worker in self.workers:
            worker.catalogue = catalogue

    def worker(self, index: int) -> Worker:
        """The one that `in_parallel` gives the item with this index."""
        return self.workers[index % len(self.workers)]

    def in_parallel(self, action: Callable[[Worker, T], Any], items: Sequence[T]) -> list[Any]:
        """Item i goes to worker i modulo their number. All are idle again on return."""

        def share(first: int) -> list[Any]:
            answers = []
            for item in items[first :: len(self.workers)]:
                with self._gate.shared():
                    answers.append(action(self.workers[first], item))
            return answers

        count = min(len(items), len(self.workers))
        futures = [self._pool.threads.submit(share, first) for first in range(count)]
        while wait(futures, WAIT_SECONDS).not_done:
            pass
        shares = [future.result() for future in futures]
        return [shares[i % len(self.workers)][i // len(self.workers)] for i in range(len(items))]


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
