"""Stable sorts along an axis, whole or for the first few entries.

A short line is sorted in one launch, and a long one by a radix sort on each byte. Where only a few
entries are wanted, pieces of a long line are sorted, and their best go on to the next round.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import FLOAT32, FLOAT64, Element
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Space,
    ceil_div,
    fits_group,
    fits_local_memory,
    largest_group,
    power_of_two_from,
    powers_of_two,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.arrays.sort_problem import Entries, Move, Sorting
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument, Plan
from clblas.runtime.templates import Source, source

_DIGITS, _WORD = 256, 4
# The most work-items that add up one digit's counts.
_MOST_SHARES = 32


class Sort(Family[Sorting]):
    """What both designs share: the choice of method, and the passes of the radix sort."""

    @abstractmethod
    def piece_length(self, plan: Plan, problem: Sorting, n: int, p: Parameters) -> int | None:
        """How much of a line of `n` entries `sort_pieces` should take; None for a radix sort."""

    @abstractmethod
    def sort_pieces(
        self, plan: Plan, problem: Sorting, move: Move, length: int, p: Parameters
    ) -> None: ...

    @abstractmethod
    def chunking(self, plan: Plan, problem: Sorting, p: Parameters) -> _Chunking: ...

    def run(self, plan: Plan, problem: Sorting, p: Parameters) -> None:
        entries, n, keep = Entries(problem.x), problem.x.shape[-1], problem.keep
        if self.piece_length(plan, problem, n, p) is None:
            _radix_sort(plan, problem, self.chunking(plan, problem, p))
            return
        while entries is not problem.result:
            length = self.piece_length(plan, problem, n, p)
            assert length
            is_last, n = length >= n, n // length * keep + min(keep, n % length)
            best = problem.result if is_last else problem.scratch(plan, n)
            self.sort_pieces(plan, problem, Move.between(entries, best), length, p)
            entries = best


class _Chunking(NamedTuple):
    """How a radix sort shares out each line."""

    program: Source
    threads: int
    chunks: int
    # The work-groups that scatter a line.
    tiles: int
    # The kernels' arguments after `chunks`.
    arguments: tuple[Argument, ...]


def _radix_sort(plan: Plan, problem: Sorting, chunking: _Chunking) -> None:
    program, threads, chunks, tiles, arguments = chunking
    n, lines, passes = problem.x.shape[-1], problem.lines, problem.x.element.size
    table_bytes = lines * chunks * (_DIGITS + 1) * _WORD
    below = plan.scratch_bytes(table_bytes)
    places = plan.scratch_bytes(table_bytes) if chunks > 1 else below
    shares = min(threads, _MOST_SHARES, power_of_two_from(ceil_div(chunks, 8)))
    in_line = ceil_div(_DIGITS, threads // shares)
    spares = [problem.scratch(plan, n) for _ in range(min(2, passes - 1))]
    stages = [Entries(problem.x), *(spares * passes)[: passes - 1], problem.result]
    for byte, move in enumerate(map(Move.between, stages, stages[1:])):
        keys = move.lines, problem.order, 8 * byte
        counting = move.buffers[0], *keys, below, chunks, *arguments
        plan.launch(program, "count_digits", lines * chunks, threads, *counting)
        if chunks > 1:
            placing = below, places, chunks, shares.bit_length() - 1, in_line
            plan.launch(program, "place_chunks", lines * in_line, threads, *placing)
        moving = *move.buffers, *keys, places, chunks, *arguments, move.target.layout.shape[-1]
        plan.launch(program, "scatter_digits", lines * tiles, threads, *moving)


class SerialSort(Sort):
    name = "sort_serial"
    space: ClassVar[Space] = {
        # The most entries of four bytes that are sorted, or picked, without the radix sort.
        "short_line": (128, 256, 512),
        "groups_per_unit": (1, 2, 4, 8),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        return Parameters(short_line=256, groups_per_unit=2)

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return not device.profile.has_warps

    def piece_length(self, plan: Plan, problem: Sorting, n: int, p: Parameters) -> int | None:
        if problem.keep > self._short_line(problem, p):
            return None
        return ceil_div(n, self._parts(plan, problem, n, p))

    def sort_pieces(
        self, plan: Plan, problem: Sorting, move: Move, length: int, p: Parameters
    ) -> None:
        pieces, lines_each = ceil_div(move.n, length), max(1, self._share(plan) // length)
        in_row = ceil_div(move.inner.length, lines_each)
        capacity = 2 * self._short_line(problem, p)
        plan.launch(
            source("arrays/sort_pieces_serial.cl", **problem.constants, capacity=capacity),
            "sort_pieces",
            move.rows * in_row * pieces,
            1,
            *(*move.buffers, move.lines, problem.order),
            *(pieces, length, problem.keep, in_row, lines_each),
        )

    def chunking(self, plan: Plan, problem: Sorting, p: Parameters) -> _Chunking:
        n = problem.x.shape[-1]
        length = ceil_div(n, self._parts(plan, problem, n, p))
        program = source("arrays/sort_digits.cl", **problem.constants, threads=1, tiled=False)
        return _Chunking(program, 1, ceil_div(n, length), ceil_div(n, length), (length,))

    def _parts(self, plan: Plan, problem: Sorting, n: int, p: Parameters) -> int:
        wanted = p.groups_per_unit * plan.device.compute_units // problem.lines
        return max(1, min(wanted, n // max(self._share(plan), 2 * self._short_line(problem, p))))

    @staticmethod
    def _short_line(problem: Sorting, p: Parameters) -> int:
        """The radix sort takes a pass for each byte, so it wins later for wider entries."""
        return max(32, p.short_line * problem.x.element.size**2 // 16)

    @staticmethod
    def _share(plan: Plan) -> int:
        """The fewest entries that are worth a compute unit's waking."""
        return plan.device.profile.waking_bytes // 8


class TiledSort(Sort):
    name = "sort_tiled"
    space: ClassVar[Space] = {
        "threads": powers_of_two(8, 512),
        "keys_each": (4, 8, 16, 32),
        # A line is counted in chunks, until there are this many for each compute unit.
        "groups_per_unit": (2, 4, 8, 16),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        threads = max(largest_group(device, 256), min(self.space["threads"]))
        # Wider entries take twice the registers.
        keys = 8 if element.size == 8 or device.profile.has_few_registers else 16
        p = Parameters(threads=threads, keys_each=keys, groups_per_unit=8)
        while _local_bytes(p, element) > device.local_bytes and p.threads > 32:
            p = Parameters(p, threads=p.threads // 2)
        return p

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)
        yield fits_local_memory(_local_bytes(p, element), device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": powers_of_two(min(64, largest_group(device, 64)), 512)}

    def suits_hardware(self, device: Device, element: Element) -> bool:
        return device.profile.has_warps

    def piece_length(self, plan: Plan, problem: Sorting, n: int, p: Parameters) -> int | None:
        tile = p.threads * p.keys_each
        # Each round must shorten the line by enough to be worth its launch.
        return min(tile, power_of_two_from(n)) if n <= tile or 4 * problem.keep <= tile else None

    def sort_pieces(
        self, plan: Plan, problem: Sorting, move: Move, length: int, p: Parameters
    ) -> None:
        pieces = ceil_div(move.n, length)
        in_row = ceil_div(move.inner.length, p.threads * p.keys_each // length)
        are_across = (
            int(0 < abs(stride) < abs(step))
            for stride, step in zip(move.inner.strides, move.steps, strict=True)
        )
        plan.launch(
            source("arrays/sort_pieces_tiled.cl", **problem.constants, **_tile_constants(p)),
            "sort_pieces",
            move.rows * in_row * pieces,
            p.threads,
            *(*move.buffers, move.lines, problem.order),
            *(pieces, length.bit_length() - 1, problem.keep, in_row, *are_across),
        )

    def chunking(self, plan: Plan, problem: Sorting, p: Parameters) -> _Chunking:
        tiles = ceil_div(problem.x.shape[-1], p.threads * p.keys_each)
        wanted = max(1, p.groups_per_unit * plan.device.compute_units // problem.lines)
        chunk_tiles = ceil_div(tiles, wanted)
        earlier = plan.scratch_bytes(problem.lines * tiles * _DIGITS * _WORD)
        constants = {**problem.constants, **_tile_constants(p), "tiled": True}
        program, chunks = source("arrays/sort_digits.cl", **constants), ceil_div(tiles, chunk_tiles)
        return _Chunking(program, p.threads, chunks, tiles, (chunk_tiles, earlier, tiles))


def _tile_constants(p: Parameters) -> dict[str, int]:
    return p.without("groups_per_unit")


def _local_bytes(p: Parameters, element: Element) -> int:
    """The most that either kernel declares, with its padding."""
    tile = p.threads * p.keys_each
    merging = tile * (max(element.size, _WORD) + 2)
    scattering = _WORD * (tile + 10 * p.threads + _DIGITS)
    return max(merging, scattering) * 33 // 32


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in (FLOAT32, FLOAT64):
        entries, short = (2**25, 1024) if device.profile.is_large else (2**21, 100)
        weight = 0.5 if element is FLOAT32 else 0.2
        yield Sample("argsort", (1, entries), weight)
        yield Sample("argsort", (entries // short, short), weight)


SORT: Operation[Sorting] = Operation(
    "sort", (TiledSort(), SerialSort()), (0.5,), (2**25,), _samples
)
