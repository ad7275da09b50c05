"""The recursion that LU and QR share, and the two ways in which work-groups share their panels.

+----+---------+      The left columns are factored, which updates the right ones, and then
|    |  done   |      what remains of those is factored. The left part is one block while more
|left+---------+      than a block remains, and half of the columns within a block. That ends in
|    |  rest   |      a panel, which one kernel factors.
+----+---------+
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from clblas.core.elements import Element
from clblas.core.symbols import concrete, packed
from clblas.core.views import Memory, View
from clblas.core.windows import divisor
from clblas.dispatch.family import (
    Constraints,
    Family,
    Parameters,
    Size,
    Space,
    ceil_div,
    fits_group,
    groups_worth_trying,
    power_of_two_from,
    powers_of_two,
    round_up,
    useful_group,
)
from clblas.dispatch.self_check import SelfCheck
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.common.local_memory import largest_checked, require_local_memory
from clblas.families.lapack.blocks import columns_scratch, zero_words
from clblas.families.lapack.common import lanes_of, program_for
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument, Plan

BLOCKS = 32, 64, 96, 128, 192, 256, 384, 512, 768, 1024
_MOST_GROUPS = 256
# A launch for each column pays only where it spreads a panel over so many work-groups.
_FEWEST_GROUPS = 8
# A panel that is too tall for local memory is this wide, so that much of it stays in the cache.
_TALL_WIDTH = 8


class Factorisation(NamedTuple):
    """A batch of matrices, to be factored in place."""

    a: View
    # The pivots or the taus. Like `info`, they are dense and start their buffer.
    extras: View
    info: View | None = None

    @property
    def element(self) -> Element:
        return self.a.element

    @property
    def size(self) -> Size:
        return self.a.rows, self.a.columns, self.a.batch


class Method(ABC):
    """What LU and QR do differently. Ranges of columns are given as a start and a count."""

    template: ClassVar[str]

    def __init__(self, plan: Plan, problem: Factorisation, block: int) -> None:
        self.plan, self.problem = plan, problem

    @abstractmethod
    def update(self, first: int, count: int, later: int) -> None:
        """Bring the `later` columns that follow these factored ones up to date with them."""

    def spread(self, first: int, count: int, start: int, length: int) -> None:  # noqa: B027
        """Tell a range of columns what has happened in these among them."""

    def finish_block(self, first: int, count: int) -> None:  # noqa: B027
        """Tell the rest of the matrix what has happened in these columns."""


class Sharing(NamedTuple):
    """How the work-groups share a panel of at most `width` columns."""

    width: int
    # There are no more work-groups than this, for these rows or for fewer.
    room: int
    rows_each: int
    threads: int
    threads_n: int
    # The entries of the local tile and the distance of its columns, if there is one.
    capacity: int = 0
    pitch: int = 0


class Panels(Family[Factorisation]):
    is_chained: ClassVar[bool] = False
    # How many times the usual room its mail takes, at most.
    mail_factor: ClassVar[int] = 1

    def __init__(self, name: str, method: type[Method]) -> None:
        self.name, self._method = name, method

    @abstractmethod
    def sharing(self, device: Device, a: View, rows: int, p: Parameters) -> Sharing:
        """For a panel of so many rows."""

    def block(self, columns: int, p: Parameters) -> int:
        """How many of so many remaining columns are factored before the others are updated."""
        return p.block

    def run(self, plan: Plan, problem: Factorisation, p: Parameters) -> None:
        a, device = problem.a, plan.device
        m, n = concrete(a.rows), concrete(a.columns)
        k, method = min(m, n), self._method(plan, problem, self.block(n, p))
        tallest = self.sharing(device, a, m, p)
        # `panel.cl` lays out the mail. Half of each word of it is a tag.
        words = a.batch * tallest.room * (4 + 2 * p.width) * a.element.size * self.mail_factor
        mail = zero_words(plan, words).memory if self.is_chained else plan.scratch_bytes(4 * words)
        stand_in = None
        if a.strides[-2] != 1 and not tallest.capacity:
            stand_in = columns_scratch(plan, a.element, a.batch, m, min(k, tallest.width))

        def factor(first: int, count: int, block: tuple[int, int]) -> None:
            sharing = self.sharing(device, a, m - first, p)
            if count > sharing.width:
                half = round_up(ceil_div(count, 2), sharing.width)
                factor(first, half, block)
                method.update(first, half, count - half)
                factor(first + half, count - half, block)
                return
            panel = own = a.block(first, m - first, first, count)
            if stand_in and not sharing.capacity:
                copy_matrix(plan, own, panel := stand_in.block(0, m - first, 0, count))
            self._launch(plan, problem._replace(a=panel), first, sharing, mail)
            if panel is not own:
                copy_matrix(plan, panel, own)
            method.spread(first, count, *block)

        first = 0
        while first < k:
            count = min(self.block(n - first, p), k - first)
            factor(first, count, (first, count))
            method.finish_block(first, count)
            if first + count < n:
                method.update(first, count, n - first - count)
            first += count

    def template(self) -> str:
        return self._method.template

    def steps_at_once(self, sharing: Sharing) -> int:
        return sharing.width + 1 if self.is_chained or sharing.room == 1 else 1

    def _launch(
        self, plan: Plan, problem: Factorisation, corner: int, sharing: Sharing, mail: Memory
    ) -> None:
        (a, extras, info), device = problem, plan.device
        width, _, rows_each, threads, threads_n, capacity, pitch = sharing
        groups = ceil_div(a.rows, rows_each)
        if capacity:
            require_local_memory(device, capacity * a.element.size + _spare_bytes(threads))
        program = program_for(
            f"lapack/{self.template()}",
            device,
            a.element,
            lanes_of(device, a.element) if threads == 1 else 1,
            threads,
            most_columns=width,
            threads_n=threads_n,
            capacity=capacity,
            chained=self.is_chained,
        )
        fields = corner, extras.shape[-1], groups, rows_each, pitch or a.strides[-1]
        outputs: list[Argument] = [extras.memory, *([info.memory] if info else [])]
        steps, each = a.columns + 1, self.steps_at_once(sharing)
        for step in range(0, steps, each):
            panel = packed("7q3I4x", *fields, step, min(step + each, steps), *divisor(rows_each))
            arguments = a.memory, a.layout(), panel, mail, *outputs
            plan.launch(program, "factor_panel", a.batch * groups, threads, *arguments)


class PortablePanels(Panels):
    """A panel stays where it is, in the cache. One work-group has all of it, unless it is tall."""

    space: ClassVar[Space] = {
        "block": BLOCKS,
        "width": powers_of_two(4, 64),
        # Those of each work-group, if there are several.
        "rows": powers_of_two(64, 2**14),
        "threads": powers_of_two(1, 1024),
        # The columns that a work-group updates at once.
        "threads_n": powers_of_two(1, 16),
    }

    def defaults(self, device: Device, element: Element) -> Parameters:
        threads, has_warps = useful_group(device, 256), device.profile.has_warps
        return Parameters(
            block=256,
            width=16,
            rows=1024 if has_warps else 4096,
            threads=threads,
            threads_n=ceil_div(threads, 64),
        )

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)
        yield "no more columns at once than threads", p.threads_n <= p.threads

    def search_space(self, device: Device, element: Element) -> Space:
        space = {**self.space, "rows": powers_of_two(512, 2**13)}
        space["threads"] = groups_worth_trying(device, 128, 1024)
        return space if device.profile.has_warps else {**space, "threads_n": (1,)}

    def sharing(self, device: Device, a: View, rows: int, p: Parameters) -> Sharing:
        is_shared = rows > _FEWEST_GROUPS * p.rows and a.batch < device.compute_units
        groups = min(ceil_div(rows, p.rows), _MOST_GROUPS) if is_shared else 1
        rows_each = max(p.rows, ceil_div(rows, groups))
        return Sharing(p.width, groups, rows_each, p.threads, p.threads_n)


class ChainedPanels(Panels):
    """A panel is one launch, of work-groups that keep their rows in local memory and wait for each
    other at every column. There are no more of them than compute units, so that all run at once."""

    portable, is_chained = False, True
    space: ClassVar[Space] = {
        "block": BLOCKS,
        "width": powers_of_two(_TALL_WIDTH, 128),
        # Those of each work-group, unless that would take too many.
        "rows": (96, 128, 160, 192, 256, 384, 512),
        "threads": powers_of_two(128, 1024),
    }

    def __init__(self, name: str, method: type[Method], check: SelfCheck) -> None:
        super().__init__(name, method)
        self._check = check

    def defaults(self, device: Device, element: Element) -> Parameters:
        p = Parameters(block=512, width=64, rows=128, threads=512)
        while p.width > _TALL_WIDTH and not self._fits(p, device, element):
            p["width"] //= 2
        return p

    def constraints(self, p: Parameters, device: Device, element: Element) -> Constraints:
        yield fits_group(p.threads, device)
        yield "more rows than columns", p.rows > p.width
        yield "a tile that fits local memory", self._fits(p, device, element)

    def _fits(self, p: Parameters, device: Device, element: Element) -> bool:
        return _capacity(p) * element.size + _spare_bytes(p.threads) <= largest_checked(device)

    def lacks(self, device: Device, element: Element) -> str | None:
        is_able = device.profile.has_ptx_shuffles
        return None if is_able else "an NVIDIA GPU of compute capability 7.0 or more"

    def self_check(self, element: Element) -> SelfCheck:
        return self._check

    def block(self, columns: int, p: Parameters) -> int:
        """A deep block makes a large product quicker, but costs more in triangular solves."""
        return min(p.block, max(2 * p.width, power_of_two_from(ceil_div(columns, 32))))

    def sharing(self, device: Device, a: View, rows: int, p: Parameters) -> Sharing:
        units = max(1, device.compute_units // concrete(a.batch))
        rows_each = max(p.rows, round_up(ceil_div(rows, units), 32))
        groups, capacity = min(units, ceil_div(rows, p.rows)), _capacity(p)
        for width in reversed(powers_of_two(_TALL_WIDTH, p.width)):
            if width * (pitch := _pitch(rows_each, p.threads // width)) <= capacity:
                return Sharing(width, groups, rows_each, p.threads, width, capacity, pitch)
        return Sharing(_TALL_WIDTH, groups, rows_each, p.threads, 1)


def _spare_bytes(threads: int) -> int:
    """The local memory that a panel's kernel takes beside its tile, at most."""
    return 32 * threads + 2**13


def _pitch(rows: int, team: int) -> int:
    """The teams of a warp have a column each, and must not share a bank of local memory."""
    return rows + team % 32


def _capacity(p: Parameters) -> int:
    return p.width * _pitch(p.rows, p.threads // p.width)
