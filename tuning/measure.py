"""Measures candidates on a pool of workers: prepared side by side, and timed one at a time."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Sequence

from clblas.tuning.jobs import Candidate, Failure, Job
from clblas.tuning.pool import Pool, Worker
from clblas.workloads.case import Case
from clblas.workloads.recipes import awkward, shrunk

# Some compilers never return.
PREPARE_SECONDS = 60.0
_SEARCH_ROUNDS = 3


def final_rounds(cases: Sequence[Case]) -> int:
    """A round over several cases already averages out some noise."""
    return 5 if len(cases) == 1 else 3


def time_candidates(
    pool: Pool,
    candidates: Sequence[Candidate],
    case: Case,
    best: float,
    limit: float,
    arrived: Callable[[Candidate, float | Failure], None],
) -> None:
    """Check and time each candidate. `best` is the time to beat; `limit` bounds each step."""
    for first in range(0, len(candidates), len(pool.workers)):
        jobs = [Job(candidate, case) for candidate in candidates[first : first + len(pool.workers)]]
        failures = pool.in_parallel(
            lambda worker, job: worker.ask("prepare", job, [shrunk(case)], True, limit=limit), jobs
        )
        for worker, job, failure in zip(pool.workers, jobs, failures, strict=False):
            answer = failure or _time(worker, job, _SEARCH_ROUNDS, best, limit)
            best = best if isinstance(answer, Failure) else min(best, answer)
            arrived(job.candidate, answer)


def compare_finalists(
    pool: Pool, finalists: Sequence[Candidate], cases: Sequence[Case], trusted: Sequence[Candidate]
) -> dict[Candidate, list[float] | Failure]:
    """Check finalists thoroughly, and time them in turns. Each gets a time for every round.

    A round's time is the geometric mean over `cases`. The `trusted` are in use already, and
    are only timed.
    """

    def prepare(worker: Worker, job: Job) -> Failure | None:
        checks = (
            [] if job.candidate in trusted else [*awkward(job.case), shrunk(job.case), job.case]
        )
        failure: Failure | None = worker.ask(
            "prepare", job, checks, False, limit=3 * PREPARE_SECONDS
        )
        return failure

    failures: dict[Candidate, Failure] = {}
    times: dict[Job, list[float]] = {}
    # A worker holds the operands of one case, so take only as many cases as there is room for.
    at_once = max(1, len(pool.workers) // len(finalists))
    for first in range(0, len(cases), at_once):
        jobs = [
            Job(c, case)
            for case in cases[first : first + at_once]
            for c in finalists
            if c not in failures
        ]
        prepared = pool.in_parallel(prepare, jobs)
        failures |= {
            job.candidate: failure for job, failure in zip(jobs, prepared, strict=True) if failure
        }
        for _ in range(final_rounds(cases)):
            for index, job in enumerate(jobs):
                if job.candidate not in failures:
                    answer = _time(
                        pool.workers[index % len(pool.workers)], job, 1, math.inf, PREPARE_SECONDS
                    )
                    if isinstance(answer, Failure):
                        failures[job.candidate] = answer
                    else:
                        times.setdefault(job, []).append(answer)

    def rounds(finalist: Candidate) -> list[float]:
        by_case = [times[Job(finalist, case)] for case in cases]
        return [statistics.geometric_mean(each) for each in zip(*by_case, strict=True)]

    return {finalist: failures.get(finalist) or rounds(finalist) for finalist in finalists}


def _time(worker: Worker, job: Job, rounds: int, best: float, limit: float) -> float | Failure:
    answer: float | Failure = worker.ask("time", job, rounds, best, limit=limit)
    if isinstance(answer, Failure) or 0 < answer < math.inf:
        return answer
    return Failure(f"it claims to take {answer} s")
