"""A tuning run: shares a budget among tasks, and keeps what each one finds."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from clblas.core.errors import ArgumentValueError
from clblas.database.lookup import Catalogue, user_file
from clblas.runtime.devices import Device
from clblas.runtime.selection import find_device
from clblas.tuning.contest import Contest, Context, OutOfTimeError
from clblas.tuning.journal import Journal, open_journal
from clblas.tuning.pool import Pool
from clblas.tuning.results import Measurement, Outcome, Results, store
from clblas.tuning.strategies import STRATEGIES
from clblas.tuning.tasks import Task, select_tasks

DEFAULT_BUDGET = 600.0
# In less time a task only measures its starting points, so it is better to reach fewer tasks.
_LEAST_SECONDS = 8.0
_LEAST_SECONDS_WITH_MANY_WORKERS = 3.0


class Progress:
    """Callbacks for a run's progress. They do nothing unless a subclass overrides them."""

    def started(self, problem: str, number: int, total: int) -> None:
        """A problem's turn has come."""

    def measured(self, problem: str, measurement: Measurement) -> None:
        """A candidate has been timed, or has failed."""

    def finished(self, outcome: Outcome) -> None:
        """A problem has its winner."""


def tune(
    *,
    device: str | int | None = None,
    routines: Sequence[str] = (),
    precisions: Sequence[str] = (),
    sizes: Sequence[Sequence[int]] = (),
    families: Sequence[str] = (),
    budget: float = DEFAULT_BUDGET,
    strategy: str = "pso",
    seed: int = 0,
    database: Path | str | None = None,
    progress: Progress | None = None,
) -> Results:
    """Find the fastest parameters for a device within `budget` seconds.

    The arguments are the options of `clblas-tune`. Nothing is printed, and nothing is written
    unless `database` names a folder: then winners are stored there as they are found, and an
    interrupted run resumes. Otherwise use the result's `apply` or `save`.
    """
    deadline = time.monotonic() + budget
    if not 0 < budget < math.inf:
        raise ArgumentValueError(f"budget is {budget}, but must be a positive number of seconds")
    if strategy not in STRATEGIES:
        raise ArgumentValueError(f"strategy is {strategy!r}, but must be one of {list(STRATEGIES)}")
    if seed < 0:
        raise ArgumentValueError(f"seed is {seed}, but must not be negative")
    chosen = find_device(None if device is None else str(device))
    names = ([each] if isinstance(each, str) else each for each in (routines, precisions, families))
    routines, precisions, families = names
    tasks = select_tasks(chosen, routines, precisions, [tuple(size) for size in sizes], families)
    folder = None if database is None else Path(database)
    return run_tasks(chosen, tasks, deadline, strategy, seed, folder, progress or Progress())


def run_tasks(
    device: Device,
    tasks: Sequence[Task],
    deadline: float,
    strategy: str,
    seed: int,
    folder: Path | None,
    progress: Progress,
) -> Results:
    journal, path = Journal(), user_file(device.identity, folder)
    if folder is not None:
        # Find out now, and not after minutes of work, if the results cannot be kept.
        store(path, device, [])
        options = [(str(task), [f.name for f in task.families]) for task in tasks], strategy, seed
        journal = open_journal(folder, device, options)
    results, catalogue = Results(device), Catalogue(device.identity, folder)
    waiting = [task for task in tasks if str(task) not in journal.outcomes]
    results.outcomes += (journal.outcomes[str(task)] for task in tasks if task not in waiting)

    with Pool(device, folder, deadline) as pool:
        generator = np.random.default_rng(seed)
        context = Context(
            device, pool, catalogue, journal, STRATEGIES[strategy], generator, progress.measured
        )
        least = _LEAST_SECONDS if len(pool.workers) < 8 else _LEAST_SECONDS_WITH_MANY_WORKERS
        while waiting:
            progress.started(str(waiting[0]), len(results.outcomes) + 1, len(tasks))
            pool.next_round(results.entries)
            try:
                outcome = Contest(context, waiting[0]).run(_share(waiting, pool.time_left, least))
            except OutOfTimeError:
                break
            if folder is not None:
                store(path, device, outcome.entries)
            journal.add_outcome(outcome)
            catalogue.prefer(outcome.entries)
            results.outcomes.append(outcome)
            progress.finished(outcome)
            del waiting[0]
    results.unreached = [str(task) for task in waiting]
    if not waiting:
        journal.discard()
    return results


def _share(waiting: Sequence[Task], seconds: float, least: float) -> float:
    """The first task's part of `seconds`, among as many tasks as can each get `least`."""
    weights = [task.sample.weight for task in waiting]
    while len(weights) > 1 and least * len(weights) > 0.7 * seconds:
        weights.pop()
    return least + (seconds - least * len(weights)) * weights[0] / sum(weights)
