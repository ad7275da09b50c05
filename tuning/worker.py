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
from typing import IO, Any, ClassVar

from clblas.core.elements import Element
from clblas.core.errors import BuildError
from clblas.database.entries import shape_class_of
from clblas.database.lookup import Catalogue
from clblas.dispatch.family import Family, Parameters, Problem, Space
from clblas.dispatch.operation import Override, catalogue_of, overriding, set_catalogue
from clblas.families.registry import BY_OPERATION, FAMILIES
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.selection import all_devices, new_queue
from clblas.runtime.trace import trace
from clblas.tuning.jobs import Candidate, Failure, Job, Probe
from clblas.workloads.case import Case
from clblas.workloads.trial import Trial, calls_to_fill, seconds_per_call

# A timed batch is long enough to amortise the clock and the wait for the device.
_BATCH_SECONDS = 0.002
# A candidate this many times slower than the best is not timed any further.
_HOPELESS = 1.25
_ENOUGH_SECONDS = 0.04


class Bench:
    """The requests that a worker serves."""

    def open(self, device_index: int) -> None:
        self._device = all_devices()[device_index]
        self._queue = new_queue(self._device)
        self._trials: dict[Case, Trial] = {}
        self._prepared: set[Job] = set()

    def reset(self, catalogue: Catalogue) -> None:
        """Run with the winners so far, in the other operations that a call involves."""
        self._trials = {case: kept for case, kept in self._trials.items() if not case.thorough}
        self._prepared.clear()
        set_catalogue(self._device, catalogue)

    def probe(self, case: Case, operation_name: str, catalogue: Catalogue) -> Probe | Failure:
        """The operation and the family that serve a case, and the shape class that they look up.

        The named operation has the first claim. If it takes part nothing is built or run, because
        the entry in use may be the very thing that is broken.
        """
        in_use = catalogue_of(self._device)
        set_catalogue(self._device, catalogue)
        try:
            with trace() as launches:
                problem = self._problem_of(case, operation_name)
                named = BY_OPERATION[operation_name]
                if problem is not None and named.family_for(problem, self._device).delegates:
                    problem = None
                    self._trial(case).run()
            if problem is None and launches:
                # What comes before the last launch only rearranges operands.
                operation_name = FAMILIES[launches[-1].family][0].name
                problem = self._problem_of(case, operation_name)
            if problem is None:
                return Failure("it launches no kernel")
            operation, device = BY_OPERATION[operation_name], self._device
            declining = tuple(
                family.name
                for family in operation.families
                if family.lacks(device, problem.element) or not family.takes(problem, device)
            )
            serving = operation.family_for(problem, device).name
            return Probe(operation_name, serving, shape_class_of(problem.size), declining)
        finally:
            set_catalogue(self._device, in_use)

    def weigh(self, case: Case) -> float:
        """The seconds that a case takes with the parameters in use."""
        trial = self._trial(case)
        trial.run()
        first = seconds_per_call(trial.run, self._queue.finish, 1)
        calls = calls_to_fill(_BATCH_SECONDS, first)
        return min(first, seconds_per_call(trial.run, self._queue.finish, calls))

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

    def prepare(self, job: Job, must_serve: bool) -> Failure | None:
        """Build what a job needs, and run it once.

        Unless it `must_serve`, it may leave the case to the next family, as it would in use.
        """
        if job in self._prepared and not must_serve:
            return None
        with _forcing(job.candidate), trace() as launches:
            self._trial(job.case).run()
        self._queue.finish()
        self._prepared.add(job)
        if must_serve and all(launch.family != job.candidate.family.name for launch in launches):
            return Failure(f"it does not take {job.case}")
        return None

    def verify(self, job: Job) -> Failure | None:
        """Run a job on fresh operands, and compare the result with the reference."""
        with _forcing(job.candidate):
            fault = self._trial(job.case).fault()
        self._prepared.add(job)
        return Failure(f"wrong on {job.case}: {fault}", is_wrong_result=True) if fault else None

    def time(self, job: Job, rounds: int, best: float) -> float:
        """The wall time of the whole public routine."""
        # Another candidate's fault may have cost the process that prepared this one.
        self.prepare(job, False)
        trial = self._trial(job.case)
        with _forcing(job.candidate):
            first = seconds_per_call(trial.run, self._queue.finish, 1)
            if first < _BATCH_SECONDS:
                # The first call under an override is planned anew, which outweighs a short call.
                first = seconds_per_call(trial.run, self._queue.finish, 1)
            calls = calls_to_fill(_BATCH_SECONDS, first)
            times = [first] if first > 10 * _BATCH_SECONDS else []
            while len(times) < rounds and not _is_settled(times, best):
                times.append(seconds_per_call(trial.run, self._queue.finish, calls))
        # Disturbances only ever add time, so of two timings the lesser is the better guess.
        return statistics.median_low(times)

    def _problem_of(self, case: Case, operation_name: str) -> Problem | None:
        spy = _Spy()
        with overriding(Override(operation_name, spy, None, ())), contextlib.suppress(_SeenError):
            self._trial(case).run()
        self._queue.finish()
        return spy.problem

    def _trial(self, case: Case) -> Trial:
        if case not in self._trials:
            if not case.thorough:
                # A worker keeps only one large set of operands at a time.
                self._trials = {key: kept for key, kept in self._trials.items() if key.thorough}
                self._prepared.clear()
            self._trials[case] = Trial(case, self._queue)
        return self._trials[case]


def _is_settled(times: list[float], best: float) -> bool:
    """Whether more timings are a waste, because the candidate is hopeless or its calls are long."""
    is_long = len(times) > 1 and sum(times) > _ENOUGH_SECONDS
    return is_long or (bool(times) and min(times) > _HOPELESS * best)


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
            answer, is_healthy = (
                Failure(str(error).strip() or repr(error)),
                isinstance(error, BuildError),
            )
        pickle.dump((answer, is_healthy), answers)
        answers.flush()
