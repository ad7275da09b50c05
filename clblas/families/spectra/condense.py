"""Reductions to tridiagonal and to bidiagonal form, by panels of Householder reflectors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from clblas.core.elements import Element
from clblas.core.symbols import concrete, packed
from clblas.core.views import HERMITIAN, LOWER, View
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    fits_local_memory,
    groups_worth_trying,
    powers_of_two,
    round_up,
    square_side,
    useful_group,
)
from clblas.dispatch.operation import Operation, Sample
from clblas.families.lapack.blocks import fill, subtract_product, zero_words
from clblas.families.lapack.common import lanes_of, program_for, tuning_weight
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan

# The widest vector has this many entries.
ROW_MULTIPLE = 16


class Condensation(NamedTuple):
    """`a` is a batch of square matrices, stored by columns, whose entries are at most about one.

    Each column is padded with zeros to `ROW_MULTIPLE`. The reflectors replace the entries that they
    annihilate. The other views are dense, with an entry for each step of `spectra/condense.cl`.
    """

    a: View
    taus: View
    betas: View
    # If this is given, the matrices are Hermitian.
    diagonal: View | None = None

    @property
    def element(self) -> Element:
        return self.a.element

    @property
    def size(self) -> Size:
        return self.a.rows, self.a.batch


class Condense(Family[Condensation]):
    name = "condense"
    space: ClassVar[Space] = {
        # The columns that are reduced before the rest of the matrix is updated.
        "block": (16, 32, 64),
        "tile": powers_of_two(32, 256),
        "threads": powers_of_two(1, 512),
        "groups_per_unit": (1, 2, 3, 4, 6, 8),
        # Those of a work-group that applies a reflector.
        "rows": powers_of_two(16, 128),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        if not device.profile.has_warps:
            return Parameters(block=32, tile=128, threads=1, groups_per_unit=2, rows=64)
        threads = useful_group(device, 256)
        p = Parameters(block=32, tile=64, threads=threads, groups_per_unit=4, rows=16)
        while _local_bytes(p, element) > device.local_bytes:
            p["threads"] //= 2
            p["tile"] = 32
        return p

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)
        yield "no more rows than a tile has", p.rows <= p.tile
        yield fits_local_memory(_local_bytes(p, element), device)

    def search_space(self, device: Device, element: Element) -> Space:
        return {**self.space, "threads": groups_worth_trying(device, 128, 512)}

    def run(self, plan: Plan, problem: Condensation, p: Parameters) -> None:
        (a, taus, betas, diagonal), device = problem, plan.device
        element, n, batch = a.element, concrete(a.rows), concrete(a.batch)
        kinds = ("symmetric",) if diagonal else ("right", "left")
        width = lanes_of(device, element) if p.threads == 1 else 1
        constants = {"tile": p.tile, "rows": p.rows, "most_count": 2 * p.block}
        constants["threads_m"] = _threads_m(p)
        programs = [
            program_for(
                "spectra/condense", device, element, width, p.threads, kind=kind, **constants
            )
            for kind in kinds
        ]

        # There are two vectors x, a partial product for each tile, L, R, and the scalars.
        tiles, most_groups = (
            ceil_div(n, p.tile),
            ceil_div(device.compute_units * p.groups_per_unit, batch),
        )
        pitch = tiles * p.tile + ROW_MULTIPLE
        places = [pitch * (2 + tiles + 2 * p.block * index) for index in range(3)]
        work = plan.scratch(
            element, (batch, places[-1] + 4 + 2 * p.block + most_groups), ROW_MULTIPLE
        )
        fill(plan, work, 0)
        left, right = (
            View(work.memory, element, place, (batch, n, 2 * p.block), (work.strides[0], 1, pitch))
            for place in places[:2]
        )
        counters = zero_words(plan, 2).memory
        outputs = taus.memory, betas.memory, diagonal and diagonal.memory
        fields = n, round_up(n, ROW_MULTIPLE), a.strides[-1], a.strides[0]
        layout = tiles, pitch, work.strides[0], 2 * pitch, *places

        for first in range(0, n, p.block):
            count, side = min(p.block, n - first), tiles - first // p.tile
            tasks = 2 * p.block + 2 + (side * (side + 1) // 2 if diagonal else side * side)
            groups, reflecting = min(most_groups, tasks), side * p.tile // p.rows
            steps = first * len(kinds), n * len(kinds)
            shared = (
                a.memory,
                work.memory,
                packed("14q", *fields, *layout, *steps, groups),
                counters,
            )
            rows, start = (first // p.tile * p.tile, reflecting), len(plan.steps)
            for program in programs:
                plan.launch(program, "multiply", batch * groups, p.threads, *shared)
                plan.launch(
                    program, "reflect", batch * reflecting, p.threads, *shared, *rows, *outputs
                )
            plan.repeat(start, count)
            rest = first + count, n - first - count
            flags = (LOWER | HERMITIAN * element.is_complex) if diagonal else 0
            below, beside = left.sliced(-2, *rest), right.sliced(-2, *rest).adjoint()
            subtract_product(plan, below, beside, a.block(*rest, *rest).structured(flags))


def _threads_m(p: Parameters) -> int:
    """Those along a tile's columns. The others take different columns."""
    return min(p.tile, p.threads // square_side(p.threads))


def _local_bytes(p: Parameters, element: Element) -> int:
    sums = _threads_m(p) + p.threads // _threads_m(p)
    return (sums * (p.tile + 1) + 5 * p.threads + 2 * p.rows) * element.size


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if weight := tuning_weight(element):
        yield Sample("eigvalsh", (4096 if device.profile.is_large else 1200,), weight)


CONDENSE = Operation("condense", (Condense(),), (0.5, 0.5), (4096, 1), _samples)
