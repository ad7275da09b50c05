"""Nearest-neighbour search among shape classes, with a k-d tree."""

from __future__ import annotations

import heapq
import math
import operator
from collections.abc import Iterator, Sequence
from functools import cached_property

from clblas.database.entries import size_of_class

# The base-2 logarithm of each length.
Point = tuple[float, ...]


def point_of(shape_class: str, axes: int) -> Point:
    """A missing length is 1."""
    return (*map(math.log2, size_of_class(shape_class)), *[0.0] * axes)[:axes]


class Tree:
    """Numbered points in their bounding box. A node is split when a search first enters it."""

    def __init__(self, points: list[tuple[float, ...]]) -> None:
        """Each tuple is a point's number, and then its coordinates."""
        numbers, *axes = zip(*points, strict=True)
        self._points, self._first = points, int(min(numbers))
        self._box = [(min(axis), max(axis)) for axis in axes]

    def nearest(self, target: Point, weights: Sequence[float]) -> Iterator[tuple[float, int]]:
        """Each point's weighted Manhattan distance and its number, in ascending order."""
        # Nodes in the heap share no point, so their least numbers settle every tie.
        heap = [(self._distance(target, weights), self._first, self)]
        while heap:
            distance, number, node = heapq.heappop(heap)
            if len(node._points) == 1:
                yield distance, number
            else:
                for half in node._halves:
                    heapq.heappush(heap, (half._distance(target, weights), half._first, half))

    def _distance(self, target: Point, weights: Sequence[float]) -> float:
        """A lower bound for the points in the box, which is exact for a single point."""
        total = 0.0
        for (low, high), place, weight in zip(self._box, target, weights, strict=True):
            if place < low:
                total += weight * (low - place)
            elif place > high:
                total += weight * (place - high)
        return total

    @cached_property
    def _halves(self) -> tuple[Tree, Tree]:
        extents = [high - low for low, high in self._box]
        widest = extents.index(max(extents))
        points = sorted(self._points, key=operator.itemgetter(1 + widest))
        return Tree(points[: len(points) // 2]), Tree(points[len(points) // 2 :])
