"""A calculation, entry by entry, for arrays of any strides and elements, and numbers."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from clblas.core.elements import BITS, FLOAT32, INDEX, REALS, Element
from clblas.core.formulas import Calculation, Formula
from clblas.core.functions import CONVERT, Function
from clblas.core.scalars import Literal, Scalar
from clblas.core.views import View
from clblas.dispatch.family import Parameters, Size, ceil_div, power_of_two_from
from clblas.dispatch.operation import Operation, Sample, is_forced
from clblas.families.arrays import map_layout
from clblas.families.arrays.map_layout import Access, Reading, access_to
from clblas.families.common import simd
from clblas.families.common.grid_stride import GridStrideFamily, long_vector
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument, Plan
from clblas.runtime.templates import source

# A number comes from the call's arguments, or as an int from its sizes.
Input: TypeAlias = View | Scalar | Literal | int

# Up to this many entries, one plain kernel serves every layout, and builds in half the time.
FEW_ENTRIES, _PLAIN_RANK = 256, 4
# A CPU would fill the vectors of shorter rows entry by entry.
_SHORTEST_VECTOR_ROW = 8
# A longer calculation keeps the device busy without unrolling, which would only prolong its build.
LONGEST_UNROLLED = 8
# A square of this side, and a work-group of this many, leave a GPU enough registers.
_LARGEST_SQUARE, _TRANSPOSING_THREADS = 8, 128
# The entries down and across the tile of a work-group that is a single work-item.
_LONE_TILE = 256, 128
# IEEE 754 fixes these to the last bit, and programs rely on 6 / 3 being 2.
_CORRECTLY_ROUNDED = "x / y", "1 / x", "sqrt(x)"


class Application(NamedTuple):
    calculation: Calculation
    inputs: Sequence[Input]
    # The outputs and then the inputs that are arrays, all with the same axes.
    views: Sequence[View]

    @property
    def widest(self) -> Element:
        return max((view.element for view in reversed(self.views)), key=lambda each: each.size)

    @property
    def element(self) -> Element:
        return self.widest.tuned_as

    @property
    def size(self) -> Size:
        return (self.views[0].size,)

    @property
    def most_axes(self) -> int:
        numbers = (each for each in self.inputs if not isinstance(each, View))
        parts = sum(1 if isinstance(each, int) else each.element.parts for each in numbers)
        return map_layout.most_axes(len(self.views), parts)

    def width_for(self, p: Parameters) -> int:
        # Single bytes borrow the parameters of a type that is twice their size.
        width = p.vector_width * self.element.size // self.widest.size
        steps = self.calculation.steps
        elements = [view.element for view in self.views] + [step.element for step in steps]
        elements += [operand for step in steps for operand in step.formula.operands]
        return min(width, max(simd.WIDTHS) // max(element.parts for element in elements))


class Launch(NamedTuple):
    kernel: str
    groups: int
    # For each view: its access, and whether it is transposed.
    accesses: list[tuple[Access, bool]]
    # The steps along some axes, which count from the innermost.
    counts: dict[int, int]
    arguments: tuple[int, ...]
    # Axes of length 1 are added to make it up, so that fewer kernels are built.
    rank: int
    is_plain: bool = False


class ApplyFunction(GridStrideFamily[Application]):
    name = "elementwise"

    def run(self, plan: Plan, problem: Application, p: Parameters) -> None:
        width, out = problem.width_for(p), problem.views[0]
        if len(problem.calculation.steps) > LONGEST_UNROLLED:
            p = Parameters(p, unroll=1)
        has_short_rows = p.threads == 1 and out.shape[-1] < _SHORTEST_VECTOR_ROW
        if (out.size <= FEW_ENTRIES or has_short_rows) and not is_forced(self.name, *self.space):
            self._along_rows(plan, problem, Parameters(p, vector_width=1, unroll=1), is_plain=True)
            return
        side = min(width, _LARGEST_SQUARE)
        axis = map_layout.axis_to_transpose(problem.views, side)
        if axis is None:
            self._along_rows(plan, problem, Parameters(p, vector_width=width))
        else:
            self._in_squares(plan, problem, Parameters(p, vector_width=side), axis)

    def _along_rows(
        self, plan: Plan, problem: Application, p: Parameters, *, is_plain: bool = False
    ) -> None:
        device, out, width = plan.device, problem.views[0], p.vector_width
        start = simd.common_start([out], width, device) or 0 if len(out.shape) == 1 else 0
        has_entries = not is_plain and access_to(out, width, device, start) is Access.ENTRIES
        if device.profile.has_warps and has_entries:
            # Single entries coalesce only if neighbouring work-items take neighbours.
            unroll = min(p.unroll * width, max(self.space["unroll"]))
            p, width = Parameters(p, vector_width=1, unroll=unroll), 1
        accesses = [(access_to(view, width, device, start), False) for view in problem.views]
        in_row = ceil_div(out.shape[-1] - start, width)
        vectors = in_row * math.prod(out.shape[:-1])
        groups, rounds = self.geometry(vectors * width, device, problem.widest, p)
        rank = _rank(problem, _PLAIN_RANK if is_plain else 1)
        arguments = start, vectors, rounds
        launch = Launch("apply_function", groups, accesses, {0: in_row}, arguments, rank, is_plain)
        add_launch(plan, problem, p, launch)

    def _in_squares(self, plan: Plan, problem: Application, p: Parameters, axis: int) -> None:
        device, width, last = plan.device, p.vector_width, len(problem.views[0].shape) - 1
        order = [*(other for other in range(last) if other != axis), axis, last]
        views = [view.permuted(order) for view in problem.views]
        accesses = [
            (access_to(view.transposed() if is_turned else view, width, device), is_turned)
            for number, view in enumerate(views, -len(problem.calculation.results))
            for is_turned in [number >= 0 and map_layout.runs_across(view, -2)]
        ]
        *outer, rows, columns = views[0].shape
        rows, columns = ceil_div(rows, width), ceil_div(columns, width)
        threads = min(p.threads, _TRANSPOSING_THREADS)
        across = min(threads, max(8, threads // power_of_two_from(rows)))
        across = min(across, power_of_two_from(columns))
        squares = [side // width if threads == 1 else 1 for side in _LONE_TILE]
        tiles = (
            ceil_div(columns, squares[1] * across),
            ceil_div(rows, squares[0] * threads // across),
        )
        groups = math.prod((*outer, *tiles))
        counts, arguments = dict(enumerate(tiles)), (across, *squares)
        launch = Launch("apply_transposed", groups, accesses, counts, arguments, _rank(problem))
        fitted = Parameters(p, threads=threads, unroll=1)
        add_launch(plan, problem._replace(views=views), fitted, launch)


def _rank(problem: Application, least: int = 1) -> int:
    return min(max(least, power_of_two_from(len(problem.views[0].shape))), problem.most_axes)


def add_launch(
    plan: Plan, problem: Application, p: Parameters, launch: Launch, **constants: Hashable
) -> None:
    """Launch a kernel that includes `arrays/map_operands.cl`."""
    (calculation, inputs, views), device = problem, plan.device
    accesses = iter(
        (Access.ENTRIES if launch.is_plain and access is not Access.POSITIONS else access, turned)
        for access, turned in launch.accesses
    )
    outs, readings = views[: len(calculation.results)], []
    outputs = [Reading(f"out{n}", view.element, *next(accesses)) for n, view in enumerate(outs)]
    numbers: list[Argument] = []
    for number, each in enumerate(inputs):
        if isinstance(each, View):
            readings.append(Reading(f"in{number}", each.element, *next(accesses)))
            continue
        stored = INDEX if isinstance(each, int) else each.element
        stored = stored.wide if isinstance(each, Scalar) else stored
        readings.append(Reading(f"in{number}", stored, Access.ARGUMENT))
        numbers.append(each)
    rounds = any(step.formula.definition in _CORRECTLY_ROUNDED for step in calculation.steps)
    program = source(
        f"arrays/{launch.kernel}.cl",
        ("-cl-fp32-correctly-rounded-divide-sqrt",) if rounds and device.rounds_division else (),
        **ApplyFunction.constants(device, FLOAT32, p),
        **constants,
        calculation=calculation,
        inputs=tuple(readings),
        outputs=tuple(outputs),
        non_temporal=not constants and _should_bypass_cache(outs, views, device),
        rank=launch.rank,
        is_huge=launch.rank > 1 and views[0].size >= map_layout.QUICK_INDICES,
    )
    places: list[Argument] = []
    for view in views:
        places += 0 if view.memory is map_layout.NO_MEMORY else view.memory, view.offset
    axes = map_layout.axes_struct(views, launch.counts, launch.rank)
    plan.report_fitted(p)
    plan.launch(
        program, "map", launch.groups, p.threads, *places, *numbers, axes, *launch.arguments
    )


def _should_bypass_cache(outs: Sequence[View], views: Sequence[View], device: Device) -> bool:
    """Whether to use non-temporal stores, which spare the cache reading lines that it writes."""
    least = device.profile.non_temporal_bytes
    if least is None or sum(out.size * out.element.size for out in outs) < least:
        return False
    return all(view.memory.root != outs[0].memory.root for view in views[len(outs) :])


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in REALS:
        # A predicate moves the fewest bytes for each work-item, and so is the hardest to keep fast.
        yield Sample(
            "ispositive", (long_vector(device, element),), 1.5 if element is FLOAT32 else 0.6
        )


APPLY_FUNCTION = Operation("elementwise", (ApplyFunction(),), (0.25,), (2**26,), _samples)


def apply_formula(plan: Plan, formula: Formula, inputs: Sequence[Input], out: View) -> None:
    calculate(plan, Calculation.of(formula, out.element), inputs, [out])


def calculate(
    plan: Plan, calculation: Calculation, inputs: Sequence[Input], outs: Sequence[View]
) -> None:
    """The inputs broadcast to `outs`. One may share memory with an output only entry for entry."""
    if outs[0].size:
        placed = [each.held or each if isinstance(each, Scalar) else each for each in inputs]
        arrays = [each.expanded(outs[0].shape) for each in placed if isinstance(each, View)]
        _apply(plan, Application(calculation, placed, [*outs, *arrays]))


def _apply(plan: Plan, problem: Application) -> None:
    views = map_layout.in_memory_order(problem.views)
    shape = views[0].shape
    if len(shape) <= problem.most_axes:
        APPLY_FUNCTION(plan, problem._replace(views=views))
        return
    axis = shape.index(min(shape))
    for index in range(shape[axis]):
        _apply(plan, problem._replace(views=[view.sliced(axis, index, 1) for view in views]))


def apply_function(plan: Plan, function: Function, x: View, out: View, *given: Scalar) -> None:
    """out = f(x), for a function that is defined for the element of x."""
    if function is CONVERT and x.element is out.element and (bits := BITS.get(x.element.size)):
        # This keeps every bit of a NaN, and lets all elements of one size share a kernel.
        x, out = x._replace(element=bits), out._replace(element=bits)
    definition = function.definition(x.element)
    assert definition
    formula = Formula(definition, (x.element,) * (1 + len(given)), x.element)
    apply_formula(plan, formula, (x, *given), out)


def copy_array(plan: Plan, source: View, target: View) -> None:
    """Between arrays of one element it keeps every bit, as no arithmetic would a NaN's."""
    apply_function(plan, CONVERT, source, target)


def contiguous_copy(plan: Plan, x: View) -> View:
    """An array of any rank and element, in C order in scratch memory."""
    copy = plan.scratch(x.element, x.shape)
    apply_function(plan, CONVERT, x, copy)
    return copy
