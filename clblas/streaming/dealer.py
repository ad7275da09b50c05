"""Gives each tile of C to whichever device is free, until all have been stored."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from clblas.streaming.problem import Tile

# A free device takes a tile away from another if it expects to be done this many times sooner.
_LEAD = 1.5
# That expectation changes with time alone, so a free device thinks again this often, in seconds.
_PATIENCE = 0.02


@dataclass(eq=False)
class Job:
    """One device's work on one tile."""

    tile: Tile
    owner: object
    steps: int
    started: float
    steps_done: int = 0
    # Another device has started the tile afresh.
    is_taken_over: bool = False

    def seconds_left(self) -> float:
        """An estimate from its pace so far, which counts the step under way as done."""
        elapsed = time.monotonic() - self.started
        return elapsed * (self.steps - self.steps_done) / (self.steps_done + 1)


class Dealer:
    """All its methods are safe from threads."""

    def __init__(self, tiles: Iterator[Tile], count: int) -> None:
        self._fresh, self._count, self._stored = tiles, count, 0
        self._returned: list[Tile] = []
        self._jobs: list[Job] = []
        # The seconds that each owner needs for a tile.
        self._paces: dict[object, float] = {}
        self._news = threading.Condition()
        self.is_stopped = False

    def take(self, owner: object, steps: int) -> Job | None:
        """A tile that nobody has, if there is one."""
        with self._news:
            tile = self._returned.pop() if self._returned else next(self._fresh, None)
            if tile is None or self.is_stopped:
                return None
            self._jobs.append(Job(tile, owner, steps, time.monotonic()))
            return self._jobs[-1]

    def wait_and_take(self, owner: object, steps: int) -> Job | None:
        """For an owner that is idle: the tile of a slow or failed device, or None at the end."""
        with self._news:
            while self._jobs and not (self._returned or self.is_stopped):
                slowest = max(self._jobs, key=Job.seconds_left)
                if slowest.seconds_left() > _LEAD * self._paces.get(owner, math.inf):
                    slowest.is_taken_over = True
                    self._take_back([slowest])
                else:
                    self._news.wait(_PATIENCE)
            return self.take(owner, steps)

    def count_step(self, job: Job) -> bool:
        """Whether the tile is now complete, and this job is the one to store it."""
        with self._news:
            job.steps_done += 1
            self._paces[job.owner] = (time.monotonic() - job.started) * job.steps / job.steps_done
            return job.steps_done == job.steps and not job.is_taken_over

    def count_stored(self, job: Job) -> None:
        with self._news:
            self._jobs.remove(job)
            self._stored += 1
            self._news.notify_all()

    def resign(self, owner: object) -> None:
        """The owner has failed, and no longer writes to C."""
        with self._news:
            self._take_back([job for job in self._jobs if job.owner is owner])

    def stop(self) -> None:
        with self._news:
            self.is_stopped = True
            self._news.notify_all()

    def share_done(self) -> float:
        """It reaches 1 when every tile has been stored, and no sooner."""
        with self._news:
            under_way = sum(job.steps_done / (job.steps + 1) for job in self._jobs)
            return (self._stored + under_way) / self._count

    def _take_back(self, jobs: list[Job]) -> None:
        for job in jobs:
            self._jobs.remove(job)
            self._returned.append(job.tile)
        self._news.notify_all()
