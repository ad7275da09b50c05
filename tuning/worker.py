"""A process that builds, checks and times candidates, so that their faults stay out of the tuner.

It reads pickled requests from standard input and writes pickled answers to standard output.
"""

from __future__ import annotations

import contextlib
import logging
import os
import pickle
import queue
import statistics
import sys
import threading
import time
from pathlib import Path
from typing import IO, Any, ClassVar

import pyopencl as cl

from clblas.core.elements import Element
from clblas.core.errors import BuildError
from clblas.database.entries import Entry, shape_class_of
from clblas.database.lookup import Catalogue
from clblas.dispatch.family import Family, Parameters, Problem, Space
from clblas.dispatch.operation import Override, overriding, set_catalogue
from clblas.families.registry import BY_OPERATION
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.selection import all_devices, new_queue
from clblas.runtime.trace import Launch, trace
from clblas.tuning.jobs import Candidate, Failure, Job
from clblas.workloads.case import Case
from clblas.workloads.trial import Trial, calls_to_fill, seconds_per_call

# A timed batch is long enough to amortise the clock and the wait for the device.
_BATCH_SECONDS = 0.002
_BRIEF_SECONDS, _BRIEF_CALLS = 1e-4, 100
# A candidate this many times slower than the best is not timed any further.
_HOPELESS = 1.5


class Bench:
    """The requests that a worker serves."""

    def open(self, device_index: int, folder: Path | None) -> None:
        self._device, self._folder = all_devices()[device_index], folder
        self._queue = new_queue(self._device)
        self._trials: dict[Case, Trial] = {}

    def reset(self, entries: list[Entry]) -> None:
        """Drop all operands, and run with the winners so far."""
        self._trials.clear()
        catalogue = Catalogue(self._device.identity, self._folder)
        catalogue.prefer(entries)
        set_catalogue(self._device, catalogue)

    def probe(self, case: Case, operation_name: str) -> tuple[str, str] | Failure:
        """The family that serves a case now, and the shape class that it is looked up by.

        Nothing is built or run, because the entry in use may be the very thing that is broken.
        """
        operation = BY_OPERATION[operation_name]
        spy = _Spy()
        with overriding(Override(operation_name, spy, None, ())), contextlib.suppress(_SeenError):
            self._trial(case).run()
        if spy.problem is None:
            return Failure(f"{operation_name} has no part in it")
        family = operation.family_for(spy.problem, self._device)
        return family.name, shape_class_of(spy.problem.size)

    def check(self, cases: list[Case]) -> Failure | None:
        """Check cases with the parameters in use."""
        for case in cases:
            with trace() as launches:
                fault = Trial(case, self._queue).fault()
            if fault:
                used = dict.fromkeys(
                    f"{each.family} ({each.origin}) {each.parameters}" for each in launches
                )
                return Failure(
                    "\n  ".join([f"wrong on {case}: {fault}", *used]), is_wrong_result=True
                )
        return None

    def prepare(self, job: Job, checks: list[Case], must_serve: bool) -> Failure | None:
        """Check a candidate on some cases, and build what its own case needs.

        Families fit their tiles to a problem. So if no check launched what the job's own case
        does, that case is checked too.

        Unless it `must_serve`, it may leave that case to the next family, as it would in use.
        """
        with _forcing(job.candidate):
            checked = []
            for case in checks:
                with trace() as launches:
                    if failure := self._wrong(case):
                        return failure
                checked.append(_kernels_of(launches))
            with trace() as launches:
                self._trial(job.case).run()
            self._queue.finish()
            is_unchecked = checks and _kernels_of(launches) not in checked
            if is_unchecked and (failure := self._wrong(job.case)):
                return failure
        if must_serve and all(launch.family != job.candidate.family.name for launch in launches):
            return Failure(f"it does not take {job.case}")
        return None

    def time(self, job: Job, rounds: int, best: float) -> float:
        """The wall time of the whole public routine."""
        trial = self._trial(job.case)
        with _forcing(job.candidate):
            first = seconds_per_call(trial.run, self._queue.finish, 1)
            if not self._device.is_cpu and first < _BRIEF_SECONDS:
                return statistics.median(seconds_per_brief_call(trial) for _ in range(rounds))
            calls = calls_to_fill(_BATCH_SECONDS, first)
            times = [first] if first > 10 * _BATCH_SECONDS else []
            while len(times) < rounds and not (times and min(times) > _HOPELESS * best):
                times.append(seconds_per_call(trial.run, self._queue.finish, calls))
        return statistics.median(times)

    def _wrong(self, case: Case) -> Failure | None:
        fault = self._trial(case).fault()
        return Failure(f"wrong on {case}: {fault}", is_wrong_result=True) if fault else None

    def _trial(self, case: Case) -> Trial:
        if case not in self._trials:
            if not case.thorough:
                # A worker keeps only one large set of operands at a time.
                self._trials = {key: kept for key, kept in self._trials.items() if key.thorough}
            self._trials[case] = Trial(case, self._queue)
        return self._trials[case]


def _kernels_of(launches: list[Launch]) -> list[tuple[str, dict[str, int]]]:
    return [(launch.family, launch.parameters) for launch in launches]


def seconds_per_brief_call(trial: Trial) -> float:
    """The time of a launch-bound call, on which all candidates would otherwise tie.

    A user event holds the queue while it fills, so that the device's own time decides between
    candidates with the same overhead on the host.
    """
    gate = cl.UserEvent(trial.queue.context)
    cl.enqueue_barrier(trial.queue, wait_for=[gate])
    try:
        host = min(seconds_per_call(trial.run, lambda: None, 1) for _ in range(_BRIEF_CALLS))
    finally:
        start = time.perf_counter()
        gate.set_status(cl.command_execution_status.COMPLETE)
    trial.queue.finish()
    device = (time.perf_counter() - start) / _BRIEF_CALLS
    return max(device, (2 * host + device) / 3)


class _SeenError(Exception):
    """Ends a call once its problem has been seen."""


class _Spy(Family[Any]):
    """Takes an operation's problem, only to look at it."""

    name = "spy"
    space: ClassVar[Space] = {}
    problem: Problem | None = None

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters()

    def run(self, plan: Plan, problem: Problem, p: Parameters) -> None:
        self.problem = problem
        raise _SeenError


def _forcing(candidate: Candidate) -> contextlib.AbstractContextManager[None]:
    return overriding(
        Override(
            candidate.operation, candidate.family, None, candidate.parameters, acts_as_entry=True
        )
    )


def _listen(stream: IO[bytes], requests: queue.SimpleQueue[Any]) -> None:
    # The pipe closes however the tuner ends, and that ends this process even inside a kernel.
    try:
        while True:
            requests.put(pickle.load(stream))
    finally:
        os._exit(0)


def main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    # Drivers print to standard output, which would corrupt the answers.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # On Windows, loading a DLL touches standard input, and deadlocks with a read that waits on it.
    questions = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    logging.disable()
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(questions, requests), daemon=True).start()
    bench = Bench()
    while True:
        name, arguments = requests.get()
        is_healthy = True
        try:
            answer = getattr(bench, name)(*arguments)
            # A kernel that gave wrong values may have written anywhere.
            is_healthy = not isinstance(answer, Failure) or not answer.is_wrong_result
        except Exception as error:
            answer, is_healthy = Failure(str(error).strip()), isinstance(error, BuildError)
        pickle.dump((answer, is_healthy), answers)
        answers.flush()
