"""Reductions to tridiagonal and to bidiagonal form, by panels of Householder reflectors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from clblas.core.elements import FLOAT32, Element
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
from clblas.dispatch.self_check import Expectation, SelfCheck, uploaded
from clblas.families.common.local_memory import largest_checked, require_local_memory
from clblas.families.lapack.blocks import fill, subtract_product, zero_words
from clblas.families.lapack.common import lanes_of, program_for, tuning_weight
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument, Plan
from clblas.runtime.templates import Source

# The widest vector has this many entries.
ROW_MULTIPLE = 16
_SMALL = 1200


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


class _Panel(NamedTuple):
    first: int
    columns: int
    # The work-groups of each member that multiply, and the arguments that every kernel starts with.
    groups: int
    arguments: tuple[Argument, ...]


class Condense(Family[Condensation]):
    name = "condense_steps"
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
        a, diagonal = problem.a, problem.diagonal
        element, n, batch = a.element, concrete(a.rows), concrete(a.batch)
        most_groups = max(1, plan.device.compute_units * p.groups_per_unit // batch)
        # There are two vectors x, a partial product for each tile, L, R, and the scalars.
        tiles, panels = ceil_div(n, p.tile), ceil_div(n, p.block)
        pitch = tiles * p.tile + ROW_MULTIPLE
        places = [pitch * (2 + tiles + 2 * p.block * index) for index in range(3)]
        length = places[-1] + 4 + 2 * p.block + most_groups
        fill(plan, work := plan.scratch(element, (batch, length), ROW_MULTIPLE), 0)
        left, right = (
            View(work.memory, element, place, (batch, n, 2 * p.block), (work.strides[0], 1, pitch))
            for place in places[:2]
        )
        counters = zero_words(plan, 2 + panels * batch).memory
        fields = n, round_up(n, ROW_MULTIPLE), a.strides[-1], a.strides[0]
        layout = tiles, pitch, work.strides[0], 2 * pitch, *places

        for first in range(0, n, p.block):
            count, side = min(p.block, n - first), tiles - first // p.tile
            tasks = 2 * p.block + 2 + (side * (side + 1) // 2 if diagonal else side * side)
            groups, each = min(most_groups, tasks), 1 if diagonal else 2
            struct = packed("14q", *fields, *layout, each * first, each * n, groups)
            panel = _Panel(first, count, groups, (a.memory, work.memory, struct, counters))
            self._reduce(plan, problem, panel, p)
            rest = first + count, n - first - count
            flags = (LOWER | HERMITIAN * element.is_complex) if diagonal else 0
            below, beside = left.sliced(-2, *rest), right.sliced(-2, *rest).adjoint()
            subtract_product(plan, below, beside, a.block(*rest, *rest).structured(flags))

    def _reduce(self, plan: Plan, problem: Condensation, panel: _Panel, p: Parameters) -> None:
        top, batch, start = panel.first // p.tile * p.tile, problem.a.batch, len(plan.steps)
        reflecting = (round_up(problem.a.rows, p.tile) - top) // p.rows
        for form in ("right",) if problem.diagonal else ("right", "left"):
            program = _program(plan.device, problem, p, form)
            plan.launch(program, "multiply", batch * panel.groups, p.threads, *panel.arguments)
            arguments = *panel.arguments, top, reflecting, *_results(problem)
            plan.launch(program, "reflect", batch * reflecting, p.threads, *arguments)
        plan.repeat(start, panel.columns)


class ChainedCondense(Condense):
    """A panel is one launch, whose work-groups meet twice at every step.

    They must all run at once. Only one on each compute unit is sure to, whatever its registers.
    """

    name = "condense_chained"
    portable = False
    space: ClassVar[Space] = {
        "block": Condense.space["block"],
        "tile": (64, 128),
        "threads": (256, 512),
        "rows": (16, 32),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        p = Parameters(block=32, tile=128, threads=512, rows=32)
        fits = element.size <= 8 and _local_bytes(p, element) <= largest_checked(device)
        return p if fits else Parameters(p, tile=64, threads=256)

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)
        limit = largest_checked(device)
        yield f"at most {limit} bytes of local memory", _local_bytes(p, element) <= limit

    def search_space(self, device: Device, element: Element) -> Space:
        return self.space

    def lacks(self, device: Device, element: Element) -> str | None:
        is_able = device.profile.has_ptx_shuffles
        return None if is_able else "an NVIDIA GPU of compute capability 7.0 or more"

    def self_check(self, element: Element) -> SelfCheck:
        return _CHECK

    def run(self, plan: Plan, problem: Condensation, p: Parameters) -> None:
        if problem.a.rows <= _SMALL:
            # Large tiles would leave most compute units idle.
            p = Parameters(p, tile=64, threads=256, rows=16)
            plan.report_fitted(p)
        require_local_memory(plan.device, _local_bytes(p, problem.element))
        super().run(plan, problem, Parameters(p, groups_per_unit=1))

    def _reduce(self, plan: Plan, problem: Condensation, panel: _Panel, p: Parameters) -> None:
        program, batch = _program(plan.device, problem, p, "chained"), problem.a.batch
        counters = panel.first // p.block * batch
        arguments = *panel.arguments, counters, panel.columns, *_results(problem)
        plan.launch(program, "reduce_panel", batch * panel.groups, p.threads, *arguments)


def _program(device: Device, problem: Condensation, p: Parameters, form: str) -> Source:
    return program_for(
        "spectra/condense",
        device,
        problem.element,
        lanes_of(device, problem.element) if p.threads == 1 else 1,
        p.threads,
        form=form,
        is_symmetric=bool(problem.diagonal),
        tile=p.tile,
        rows=p.rows,
        most_count=2 * p.block,
        threads_m=_threads_m(p),
    )


def _results(problem: Condensation) -> list[Argument]:
    return [view and view.memory for view in problem[1:]]


def _threads_m(p: Parameters) -> int:
    """Those along a tile's columns. The others take different columns."""
    return min(p.tile, p.threads // square_side(p.threads))


def _local_bytes(p: Parameters, element: Element) -> int:
    sums = _threads_m(p) + p.threads // _threads_m(p)
    return (sums * (p.tile + 1) + 6 * p.threads + 2 * p.rows) * element.size


def _reduce_known_matrix(plan: Plan) -> Expectation:
    """LAPACK's reflectors are the same, so its diagonal is too."""
    from scipy.linalg import lapack

    n = 128
    values = np.random.default_rng(0).uniform(-1, 1, (n, n)) / n + np.diag(np.linspace(-1, 1, n))
    values = (values + values.T) / 2
    outputs = [uploaded(plan, np.zeros((1, n)), FLOAT32) for _ in range(3)]
    problem = Condensation(uploaded(plan, values[None], FLOAT32).transposed(), *outputs)
    p = Parameters(block=32, tile=64, threads=256, rows=16)
    ChainedCondense().run(plan, problem, p)
    return Expectation(outputs[2], lapack.dsytrd(values, lower=1)[1][None], 1e-2)


_CHECK = SelfCheck("chained reduction to tridiagonal form", _reduce_known_matrix)


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if weight := tuning_weight(element):
        yield Sample("eigvalsh", (4096 if device.profile.is_large else 1200,), weight)


CONDENSE: Operation[Condensation] = Operation(
    "condense", (ChainedCondense(), Condense()), (0.5, 0.5), (4096, 1), _samples
)
