"""A tuning run: gives tasks their turns on teams of workers, and keeps what each one finds."""

from __future__ import annotations

import contextlib
import functools
import math
import queue
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from clblas.core.errors import ArgumentValueError
from clblas.database.lookup import Catalogue, user_file
from clblas.families.registry import BY_OPERATION
from clblas.runtime.devices import Device
from clblas.runtime.selection import find_device
from clblas.tuning.contest import Contest, Context, OutOfTimeError
from clblas.tuning.jobs import Failure
from clblas.tuning.journal import Journal, open_journal
from clblas.tuning.load import is_busy
from clblas.tuning.measure import PREPARE_SECONDS
from clblas.tuning.pool import WAIT_SECONDS, Pool, Team, Worker, usable_cores
from clblas.tuning.program import read_calls
from clblas.tuning.results import Measurement, Outcome, Results, store
from clblas.tuning.schedule import Item, Schedule, Turn, Visit
from clblas.tuning.strategies import STRATEGIES
from clblas.tuning.tasks import Task, as_served, select_tasks

DEFAULT_BUDGET = 600.0
_SECONDS_BETWEEN_LOAD_CHECKS = 20.0
# The machine counts as busy if more than this share of the checks find it so.
_BUSY_SHARE = 0.1
# With very many sizes, finding out what serves them may take only this share of the budget.
_MOST_FOR_PROBES = 0.25
# A program's call with less than this share of its time is not worth any of the budget.
_LEAST_SHARE = 0.01


class Progress:
    """Callbacks for a run's progress. They do nothing unless a subclass overrides them.

    They come on the thread that called `tune`. Several problems are under way at once, and a
    problem may have several turns.
    """

    def started(self, problem: str, number: int, total: int) -> None:
        """A problem's turn has come. Problems are numbered in the order of their first turns."""

    def measured(self, problem: str, measurement: Measurement) -> None:
        """A candidate has been timed, or has failed."""

    def finished(self, outcome: Outcome) -> None:
        """A turn has ended, and the problem has a winner."""


def tune(
    *,
    device: str | int | None = None,
    routines: Sequence[str] = (),
    precisions: Sequence[str] = (),
    sizes: Sequence[Sequence[int]] = (),
    families: Sequence[str] = (),
    like: Path | str | None = None,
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
    if like is None:
        tasks = select_tasks(chosen, routines, precisions, list(map(tuple, sizes)), families)
    elif routines or precisions or sizes or families:
        raise ArgumentValueError("a list of calls takes no routines, precisions, sizes or families")
    else:
        tasks = [t for t in read_calls(Path(like)) if chosen.has_float64 or not t.element.is_double]
        if not tasks:
            raise ArgumentValueError(f"{like} has no call that {chosen.name} can run")
    folder = None if database is None else Path(database)
    options = deadline, strategy, seed, folder, progress or Progress()
    return run_tasks(chosen, tasks, *options, bool(sizes), are_counted=like is not None)


def run_tasks(
    device: Device,
    tasks: Sequence[Task],
    deadline: float,
    strategy: str,
    seed: int,
    folder: Path | None,
    progress: Progress,
    has_own_sizes: bool = False,
    *,
    are_counted: bool = False,
) -> Results:
    """If the tasks `are_counted`, each one's weight is how often a program makes its call."""
    seconds: dict[str, float] = {}
    journal, path = Journal(), None
    if folder is not None:
        # Find out now, and not after minutes of work, if the results cannot be kept.
        store(path := user_file(device.identity, folder), device, [])
        options = [(str(task), [f.name for f in task.families]) for task in tasks], strategy, seed
        journal = open_journal(folder, device, options)
    catalogue = Catalogue(device.identity, folder)
    for outcome in list(journal.outcomes.values()):
        # A reset, an import or a run with other options may have replaced its entries since.
        if not all(map(catalogue.has_own, outcome.entries)):
            journal.forget(outcome.problem)
    # The pool ends first, which ends whatever the threads are waiting for.
    with ThreadPoolExecutor(usable_cores()) as threads, Pool(device, deadline) as pool:
        if has_own_sizes:
            tasks = _as_served(pool, tasks, catalogue)
        if are_counted:
            tasks, seconds = _by_share(pool, tasks, catalogue)
        run = _Run(device, tasks, catalogue, journal, path, strategy, seed, progress)
        run.take_turns(pool, threads)
    names = list(map(str, tasks))
    outcomes = [journal.outcomes[name] for name in names if name in journal.outcomes]
    unreached = [name for name in names if name not in journal.outcomes]
    if not unreached and all(outcome.is_finished for outcome in outcomes):
        journal.discard()
    return Results(device, outcomes, unreached, run.was_busy, seconds)


def _as_served(pool: Pool, tasks: Sequence[Task], catalogue: Catalogue) -> list[Task]:
    """Only planning a call of the user's own size shows which operation serves it."""
    end = time.monotonic() + _MOST_FOR_PROBES * pool.time_left

    def split(worker: Worker, task: Task) -> list[Task]:
        if time.monotonic() > end:
            return [task]
        servers = []
        for case in task.cases:
            answer = worker.ask(
                "probe", case, task.operation.name, catalogue, limit=PREPARE_SECONDS
            )
            if isinstance(answer, Failure):
                return [task]
            servers.append((answer.operation, answer.shape_class))
        return as_served(task, servers)

    return [task for parts in pool.teams(1)[0].in_parallel(split, tasks) for task in parts]


def _by_share(
    pool: Pool, tasks: Sequence[Task], catalogue: Catalogue
) -> tuple[list[Task], dict[str, float]]:
    """The tasks that matter, weighed by their share of the time, and each task's seconds."""
    end, team = time.monotonic() + _MOST_FOR_PROBES * pool.time_left, pool.teams(1)[0]
    team.begin(catalogue)
    timed: dict[str, Task] = {}
    seconds: dict[str, float] = {}
    # If time runs out, those that are left have the least work.
    for task in sorted(tasks, key=lambda each: -each.sample.weight * math.prod(each.sample.size)):
        if timed and time.monotonic() > end:
            break
        case, ask = task.cases[0], functools.partial(team.workers[0].ask, limit=PREPARE_SECONDS)
        served, once = ask("probe", case, task.operation.name, catalogue), ask("weigh", case)
        if not (isinstance(served, Failure) or isinstance(once, Failure)):
            timed[str(task)] = task._replace(operation=BY_OPERATION[served.operation])
            seconds[str(task)] = seconds.get(str(task), 0) + once * task.sample.weight
    total = sum(seconds.values())
    return [
        task._replace(sample=task.sample._replace(weight=seconds[name] / total))
        for name, task in sorted(timed.items(), key=lambda pair: -seconds[pair[0]])
        if seconds[name] / total >= min(_LEAST_SHARE, 0.5 / len(seconds))
    ], seconds


class _Run:
    """Each turn has a thread. All that they share is changed by the calling thread alone."""

    def __init__(
        self,
        device: Device,
        tasks: Sequence[Task],
        catalogue: Catalogue,
        journal: Journal,
        path: Path | None,
        strategy: str,
        seed: int,
        progress: Progress,
    ) -> None:
        self._device, self._catalogue, self._journal, self._path = device, catalogue, journal, path
        self._tasks, self._progress = {str(task): task for task in tasks}, progress
        self._strategy, self._generator = STRATEGIES[strategy], np.random.default_rng(seed)
        self._numbers = {name: number for number, name in enumerate(journal.outcomes, start=1)}
        self._running: dict[str, Team] = {}
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._load_checks: list[bool] = []
        self._next_load_check = 0.0

    @property
    def was_busy(self) -> bool:
        return sum(self._load_checks) > _BUSY_SHARE * len(self._load_checks)

    def take_turns(self, pool: Pool, threads: ThreadPoolExecutor) -> None:
        teams = pool.teams(len(self._tasks))
        items = [
            Item(
                name,
                task.sample.weight,
                task.operation.name,
                task.element.name,
                task.sample.routine,
            )
            for name, task in self._tasks.items()
        ]
        schedule = Schedule(items, len(teams), pool.time_left)
        while True:
            for team in teams:
                if team not in self._running.values():
                    turn = schedule.next_turn(self._journal.visits, self._running, pool.time_left)
                    if turn is None:
                        break
                    self._start(turn, team, threads)
            if not (count := len(self._running)):
                return
            while len(self._running) == count:
                event = None
                with contextlib.suppress(queue.Empty):
                    event = self._events.get(timeout=WAIT_SECONDS)
                if event:
                    event()

    def _start(self, turn: Turn, team: Team, threads: ThreadPoolExecutor) -> None:
        name, journal, events = turn.name, self._journal, self._events
        self._running[name] = team
        number = self._numbers.setdefault(name, len(self._numbers) + 1)
        self._progress.started(name, number, len(self._tasks))
        context = Context(
            self._device,
            team,
            self._catalogue.preferring(()),
            journal.entries,
            self._strategy,
            self._generator.spawn(1)[0],
            lambda measurement: events.put(functools.partial(self._measured, name, measurement)),
        )
        contest = Contest(context, self._tasks[name], journal.so_far(name), journal.judged[name])
        if checks_load := time.monotonic() > self._next_load_check:
            self._next_load_check = time.monotonic() + _SECONDS_BETWEEN_LOAD_CHECKS

        def play() -> tuple[Outcome, Visit]:
            if checks_load:
                with team.alone():
                    events.put(functools.partial(self._load_checks.append, is_busy(usable_cores())))
            return contest.run(turn)

        threads.submit(play).add_done_callback(
            lambda done: events.put(functools.partial(self._ended, name, done))
        )

    def _measured(self, name: str, measurement: Measurement) -> None:
        self._journal.add_measurement(name, measurement)
        self._progress.measured(name, measurement)

    def _ended(self, name: str, done: Future[tuple[Outcome, Visit]]) -> None:
        del self._running[name]
        try:
            outcome, visit = done.result()
        except OutOfTimeError:
            return
        if self._path is not None:
            store(self._path, self._device, outcome.entries)
        self._journal.add_outcome(outcome, visit)
        self._progress.finished(outcome)
