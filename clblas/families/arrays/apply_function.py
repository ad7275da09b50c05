"""out = f(x, y, ...), entry by entry, for arrays of any strides and elements, and numbers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from clblas.core.elements import BITS, FLOAT32, REALS, Element, Kind
from clblas.core.functions import CONVERT, Function
from clblas.core.scalars import Literal, Scalar
from clblas.core.views import View
from clblas.dispatch.family import Parameters, Size, ceil_div, power_of_two_from
from clblas.dispatch.operation import Operation, Sample
from clblas.families.arrays import map_layout
from clblas.families.arrays.map_layout import Access, Reading, access_to
from clblas.families.common import simd
from clblas.families.common.grid_stride import GridStrideFamily, long_vector
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument, Plan
from clblas.runtime.templates import source

# The axes that one launch can keep apart.
MAX_AXES = 8

Input: TypeAlias = View | Scalar | Literal

_NAMES = "xyzw"
# A square of this side, and a work-group of this many, leave a GPU enough registers.
_LARGEST_SQUARE, _TRANSPOSING_THREADS = 8, 128
# The entries down and across the tile of a work-group that is a single work-item.
_LONE_TILE = 256, 128


class Formula(NamedTuple):
    # It is OpenCL C in x, y, z and w. See `core/functions.py`.
    definition: str
    # The element that each input is converted to first.
    operands: tuple[Element, ...]
    # The element of the definition's value, which is then converted to the output's.
    result: Element


class Application(NamedTuple):
    formula: Formula
    inputs: Sequence[Input]
    # The output and then the inputs that are arrays, as `in_memory_order` gives them.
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


class ApplyFunction(GridStrideFamily[Application]):
    name = "elementwise"

    def run(self, plan: Plan, problem: Application, p: Parameters) -> None:
        # Single bytes borrow the parameters of a type that is twice their size.
        width = p.vector_width * problem.element.size // problem.widest.size
        elements = problem.widest, problem.views[0].element, *problem.formula.operands
        width = min(width, max(simd.WIDTHS) // max(element.parts for element in elements))
        side = min(width, _LARGEST_SQUARE)
        axis = map_layout.axis_to_transpose(problem.views, side)
        if axis is None:
            self._along_rows(plan, problem, Parameters(p, vector_width=width))
        else:
            self._in_squares(plan, problem, Parameters(p, vector_width=side), axis)

    def _along_rows(self, plan: Plan, problem: Application, p: Parameters) -> None:
        device, out, width = plan.device, problem.views[0], p.vector_width
        start = simd.common_start([out], width, device) or 0 if len(out.shape) == 1 else 0
        if device.profile.has_warps and access_to(out, width, device, start) is Access.ENTRIES:
            # Single entries coalesce only if neighbouring work-items take neighbours.
            unroll = min(p.unroll * width, max(self.space["unroll"]))
            p, width = Parameters(p, vector_width=1, unroll=unroll), 1
        accesses = [(access_to(view, width, device, start), False) for view in problem.views]
        in_row = ceil_div(out.shape[-1] - start, width)
        vectors = in_row * math.prod(out.shape[:-1])
        groups, rounds = self.geometry(vectors * width, device, problem.widest, p)
        launch = _Launch("apply_function", groups, accesses, (in_row,), (start, vectors, rounds))
        _launch(plan, problem, p, launch)

    def _in_squares(self, plan: Plan, problem: Application, p: Parameters, axis: int) -> None:
        device, width, last = plan.device, p.vector_width, len(problem.views[0].shape) - 1
        order = [*(other for other in range(last) if other != axis), axis, last]
        views = [view.permuted(order) for view in problem.views]
        accesses = [
            (access_to(view.transposed() if is_turned else view, width, device), is_turned)
            for view in views
            for is_turned in [view is not views[0] and map_layout.runs_across(view, -2)]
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
        launch = _Launch("apply_transposed", groups, accesses, tiles, (across, *squares))
        fitted = Parameters(p, threads=threads, unroll=1)
        _launch(plan, problem._replace(views=views), fitted, launch)


class _Launch(NamedTuple):
    kernel: str
    groups: int
    # For each view: its access, and whether it is transposed.
    accesses: list[tuple[Access, bool]]
    inner_counts: tuple[int, ...]
    arguments: tuple[int, ...]


def _launch(plan: Plan, problem: Application, p: Parameters, launch: _Launch) -> None:
    formula, inputs, views = problem
    device, out, computed = plan.device, views[0], formula.operands[-1]
    accesses, readings = iter(launch.accesses[1:]), []
    numbers: list[Argument] = []
    for name, each, operand in zip(_NAMES, inputs, formula.operands, strict=False):
        if isinstance(each, View):
            readings.append(Reading(name, each.element, operand, *next(accesses)))
        else:
            stored = each.element.wide if isinstance(each, Scalar) else each.element
            readings.append(Reading(name, stored, operand, Access.ARGUMENT))
            numbers.append(each)
    floating = computed if computed.kind in (Kind.REAL, Kind.COMPLEX) else FLOAT32
    program = source(
        f"arrays/{launch.kernel}.cl",
        **ApplyFunction.constants(device, floating, p),
        definition=formula.definition,
        inputs=tuple(readings),
        result=formula.result,
        output=out.element,
        stores_vectors=launch.accesses[0][0] is Access.VECTORS,
        non_temporal=_should_bypass_cache(views, device),
        rank=map_layout.kernel_rank(out),
        is_huge=len(out.shape) > 1 and out.size >= map_layout.QUICK_INDICES,
    )
    plan.report_fitted(p)
    plan.launch(
        program,
        "map",
        launch.groups,
        p.threads,
        *[part for view in views for part in (view.memory, view.offset)],
        *numbers,
        map_layout.axes_struct(views, launch.inner_counts),
        *launch.arguments,
    )


def _should_bypass_cache(views: Sequence[View], device: Device) -> bool:
    """Whether to use non-temporal stores, which spare the cache reading lines that it writes."""
    out, least = views[0], device.profile.non_temporal_bytes
    if least is None or out.size * out.element.size < least:
        return False
    return all(view.memory.root != out.memory.root for view in views[1:])


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in REALS:
        # A predicate moves the fewest bytes for each work-item, and so is the hardest to keep fast.
        yield Sample(
            "ispositive", (long_vector(device, element),), 1.5 if element is FLOAT32 else 0.6
        )


APPLY_FUNCTION = Operation("elementwise", (ApplyFunction(),), (0.25,), (2**26,), _samples)


def apply_formula(plan: Plan, formula: Formula, inputs: Sequence[Input], out: View) -> None:
    """The inputs broadcast to `out`. One may share memory with it only entry for entry."""
    if out.size:
        placed = [each.held or each if isinstance(each, Scalar) else each for each in inputs]
        arrays = [each.expanded(out.shape) for each in placed if isinstance(each, View)]
        _apply(plan, formula, placed, [out, *arrays])


def _apply(plan: Plan, formula: Formula, inputs: Sequence[Input], views: list[View]) -> None:
    views = map_layout.in_memory_order(views)
    shape = views[0].shape
    if len(shape) <= MAX_AXES:
        APPLY_FUNCTION(plan, Application(formula, inputs, views))
        return
    axis = shape.index(min(shape))
    for index in range(shape[axis]):
        _apply(plan, formula, inputs, [view.sliced(axis, index, 1) for view in views])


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
