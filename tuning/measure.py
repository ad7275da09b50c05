"""Measures candidates on a team of workers: prepared side by side, and timed one at a time."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Collection, Sequence

from clblas.tuning.jobs import Candidate, Failure, Job
from clblas.tuning.pool import Team, Worker
from clblas.workloads.case import Case
from clblas.workloads.recipes import awkward, shrunk

# Some compilers never return.
PREPARE_SECONDS = 60.0
_SEARCH_ROUNDS = 3

# For each candidate, its time in every round, or else why it has none.
Rounds = dict[Candidate, list[float] | Failure]


def time_candidates(
    team: Team,
    candidates: Sequence[Candidate],
    case: Case,
    best: float,
    limit: float,
    deserves_check: Callable[[Candidate, float], bool],
) -> list[float | Failure]:
    """Time each candidate. `best` is the time to beat; `limit` bounds each step.

    A check can cost as much as a build, so it is kept for those whose time deserves one.
    """
    jobs = [Job(candidate, case) for candidate in candidates]
    failures = team.in_parallel(
        lambda worker, job: worker.ask("prepare", job, True, limit=limit), jobs
    )
    answers: list[float | Failure] = []
    with team.alone():
        for index, (job, failure) in enumerate(zip(jobs, failures, strict=True)):
            answers.append(failure or _time(team.worker(index), job, _SEARCH_ROUNDS, best, limit))
    doubted = {
        job
        for job, answer in zip(jobs, answers, strict=True)
        if not isinstance(answer, Failure) and deserves_check(job.candidate, answer)
    }
    if not doubted:
        return answers
    faults = team.in_parallel(
        lambda worker, job: job in doubted and worker.ask("verify", job, limit=PREPARE_SECONDS),
        jobs,
    )
    return [fault or answer for fault, answer in zip(faults, answers, strict=True)]


def compare(
    team: Team,
    candidates: Sequence[Candidate],
    cases: Sequence[Case],
    rounds: int,
    doubted: Collection[Candidate] = (),
) -> Rounds:
    """Time candidates in turns, after checking the `doubted` on each case.

    A round's time is the geometric mean over `cases`.
    """

    def prepare(worker: Worker, job: Job) -> Failure | None:
        request = ("verify", job) if job.candidate in doubted else ("prepare", job, False)
        failure: Failure | None = worker.ask(*request, limit=PREPARE_SECONDS)
        return failure

    failures: dict[Candidate, Failure] = {}
    times: dict[Job, list[float]] = {}
    # A worker holds the operands of one case, so take only as many cases as there is room for.
    at_once = max(1, len(team.workers) // len(candidates))
    for first in range(0, len(cases), at_once):
        jobs = [
            Job(each, case)
            for case in cases[first : first + at_once]
            for each in candidates
            if each not in failures
        ]
        prepared = team.in_parallel(prepare, jobs)
        failures |= {
            job.candidate: failure for job, failure in zip(jobs, prepared, strict=True) if failure
        }
        turns = list(enumerate(jobs))
        with team.alone():
            for _ in range(rounds):
                for index, job in turns:
                    if job.candidate not in failures:
                        answer = _time(team.worker(index), job, 1, math.inf, PREPARE_SECONDS)
                        if isinstance(answer, Failure):
                            failures[job.candidate] = answer
                        else:
                            times.setdefault(job, []).append(answer)
                # Neither a drift nor going first may favour one side.
                turns.reverse()

    def means(candidate: Candidate) -> list[float]:
        by_case = [times[Job(candidate, case)] for case in cases]
        return [statistics.geometric_mean(each) for each in zip(*by_case, strict=True)]

    return {each: failures.get(each) or means(each) for each in candidates}


def fault_on_small_cases(team: Team, candidate: Candidate, cases: Sequence[Case]) -> Failure | None:
    """Check thoroughly, with awkward scalars and on sizes that no tile divides."""
    variants = {case.variant: case for case in reversed(cases)}.values()
    jobs = [Job(candidate, small) for case in variants for small in (*awkward(case), shrunk(case))]
    faults = team.in_parallel(
        lambda worker, job: worker.ask("verify", job, limit=PREPARE_SECONDS), jobs
    )
    return next(filter(None, faults), None)


def _time(worker: Worker, job: Job, rounds: int, best: float, limit: float) -> float | Failure:
    answer: float | Failure = worker.ask("time", job, rounds, best, limit=limit)
    if isinstance(answer, Failure) or 0 < answer < math.inf:
        return answer
    return Failure(f"it claims to take {answer} s")
