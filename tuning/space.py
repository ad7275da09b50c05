"""A search space: a lattice of parameter values, of which only some points are valid."""

from __future__ import annotations

import functools
import heapq
import itertools
import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

# The index of a value for each parameter.
Point = tuple[int, ...]

# Looking further than this for a valid point takes longer than measuring one.
_MAX_VISITS = 4000


class SearchSpace:
    def __init__(
        self, values: Mapping[str, Sequence[int]], is_valid: Callable[[dict[str, int]], bool]
    ) -> None:
        self.values = {name: tuple(options) for name, options in values.items()}
        self.lengths = tuple(len(options) for options in self.values.values())
        self.is_valid = functools.cache(lambda point: is_valid(self.parameters(point)))

    def parameters(self, point: Point) -> dict[str, int]:
        return {
            name: options[i] for (name, options), i in zip(self.values.items(), point, strict=True)
        }

    def point(self, parameters: Mapping[str, Any]) -> Point | None:
        """The point with these values, if the space has them all."""
        if any(parameters.get(name) not in options for name, options in self.values.items()):
            return None
        return tuple(options.index(parameters[name]) for name, options in self.values.items())

    def __iter__(self) -> Iterator[Point]:
        return filter(self.is_valid, itertools.product(*map(range, self.lengths)))

    def neighbours(self, point: Point) -> Iterator[Point]:
        """The points one step away along one axis, valid or not."""
        for axis, length in enumerate(self.lengths):
            for index in point[axis] - 1, point[axis] + 1:
                if 0 <= index < length:
                    yield (*point[:axis], index, *point[axis + 1 :])

    def nearest(self, position: Sequence[float], taken: Container[Point]) -> Point | None:
        """The valid point closest to `position` that is not taken, if one is near."""
        start = tuple(
            min(max(round(x), 0), n - 1) for x, n in zip(position, self.lengths, strict=True)
        )
        frontier, visited = [(0.0, start)], {start}
        while frontier and len(visited) < _MAX_VISITS:
            _, point = heapq.heappop(frontier)
            if point not in taken and self.is_valid(point):
                return point
            for neighbour in self.neighbours(point):
                if neighbour not in visited:
                    visited.add(neighbour)
                    heapq.heappush(frontier, (math.dist(neighbour, position), neighbour))
        return None

    def random(self, generator: np.random.Generator, taken: Container[Point]) -> Point | None:
        """A valid point that is not taken, each as likely as another; None once none is left."""
        for _ in range(_MAX_VISITS // 50):
            for point in map(
                tuple, generator.integers(self.lengths, size=(50, len(self.lengths))).tolist()
            ):
                if point not in taken and self.is_valid(point):
                    return point
        return next((point for point in self if point not in taken), None)
