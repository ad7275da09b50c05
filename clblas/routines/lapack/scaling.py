"""Brings a matrix whose entries lie near an end of the range back from there, as LAPACK does."""

from __future__ import annotations

import math

import numpy as np

from clblas.calls.call import Call
from clblas.core.elements import Element
from clblas.core.formulas import Formula
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.families.arrays.along_axis import ALONG_AXIS, AxisProblem
from clblas.families.arrays.apply_function import apply_formula
from clblas.routines.arrays.axes import along_lines, in_memory_order
from clblas.runtime.plan import Plan


def reduce(call: Call, kind: str, x: View, axes: list[int], out: View | None = None) -> View:
    """A reduction that keeps its axes, in `out` or else in scratch memory."""
    shape = tuple(1 if axis in axes else n for axis, n in enumerate(x.shape))
    out = out or call.plan.scratch(x.element, shape)

    def run(x: View, y: View) -> None:
        ALONG_AXIS(call.plan, AxisProblem(kind, x, y))

    along_lines(call, x._replace(flags=0), out, in_memory_order(x, axes), run)
    return out


def compute(plan: Plan, definition: str, out: View, *inputs: View | Scalar) -> None:
    """A formula in the real numbers of the first input's precision."""
    real = inputs[0].element.real
    apply_formula(plan, Formula(definition, (real,) * len(inputs), real), inputs, out)


def as_reals(x: View) -> View:
    """An array whose last axis is dense, with each complex entry along it as two reals.

    Any array has such an axis after `as_column`.
    """
    parts = x.element.parts
    shape, strides = (*x.shape[:-1], parts * x.shape[-1]), [parts * s for s in x.strides[:-1]]
    return View(x.memory, x.element.real, parts * x.offset, shape, (*strides, 1))


def largest_part(call: Call, x: View, *kept: int) -> View:
    """The largest magnitude of a real or imaginary part, or NaN, over all axes but the kept."""
    parts = as_reals(x.as_column())
    axes = [axis for axis in range(len(parts.shape)) if axis not in kept]
    most, least = (reduce(call, kind, parts, axes) for kind in ("max", "min"))
    compute(call.plan, "x < -y ? -y : x", most, most, least)
    shape, strides = (tuple(each[axis] for axis in kept) for each in (most.shape, most.strides))
    return most._replace(shape=shape, strides=strides)


def held(call: Call, definition: str, *inputs: View) -> Scalar:
    """A scalar on the device, from a formula in real numbers."""
    compute(call.plan, definition, place := call.plan.scratch(call.element, ()), *inputs)
    return Scalar(math.nan, call.element, held=place)


def safe_factor(call: Call, name: str) -> str:
    """A formula for the power of two to scale by, where the operand `name` is the largest part."""
    limits = np.finfo(call.element.real.dtype)
    digits = limits.nmant + 1
    large, small = f"K(0x1p{limits.maxexp - digits})", f"K(0x1p{limits.minexp + digits})"
    down, up = f"K(0x1p{-digits})", f"K(0x1p{2 * digits})"
    return f"({name} > {large} ? {down} : {name} < {small} ? {up} : K(1.0))"


def unit_for(element: Element, name: str) -> str:
    """A formula for the power of two near the operand `name`, or NaN if that is not finite."""
    exponent = np.finfo(element.real.dtype).minexp
    size = f"clamp({name}, K(0x1p{exponent}), K(0x1p{-exponent}))"
    return f"{name} < INFINITY ? ldexp((operand)(1), ilogb({size})) : (operand)(NAN)"
