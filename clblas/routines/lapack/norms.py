"""The norms of vectors that lie along some axes of an array."""

from __future__ import annotations

from clblas.calls.arguments import Events, Number, Operand, Queue
from clblas.calls.call import Call
from clblas.calls.forms import Outcome
from clblas.calls.results import Result
from clblas.core.errors import ArgumentValueError
from clblas.core.formulas import Formula
from clblas.core.functions import FUNCTIONS
from clblas.core.views import dense_strides
from clblas.families.arrays.apply_function import apply_formula
from clblas.families.lapack.blocks import fill
from clblas.routines.arrays.axes import in_memory_order
from clblas.routines.lapack.for_linalg import behind
from clblas.routines.lapack.scaling import compute, reduce

# Magnitudes are divided by y, their extreme, so that their powers stay in range. Squares within
# these bounds are safe as they are, and so are not rounded once more. So are powers z near zero,
# for which a quotient that underflows would still have counted.
_UNIT = "((y > 0) & (y < INFINITY) & (z * z > K(0.25)) ? y : K(1.0))"
_UNIT_OF_SQUARES = f"((y > K(0x1p-32)) & (y < K(0x1p32)) ? K(1.0) : {_UNIT})"


def _vector_norm(
    call: Call,
    x: Operand,
    axes: tuple[int, ...],
    keepdims: bool,
    kind: str,
    ord: Number,
    queue: Queue,
    wait_for: Events,
) -> Outcome:
    """`kind` is "max", "min", "sum", "count", "squares", or "positive" or "negative" powers."""
    call.begin(queue, wait_for, x=x)
    plan, source, element, real = call.plan, call.array("x"), call.element, call.element.real
    kept = tuple(1 if axis in axes else n for axis, n in enumerate(source.shape))
    shown = tuple(n for axis, n in enumerate(kept) if keepdims or axis not in axes)
    power = call.real_scalar("ord", ord)._replace(element=real)
    result = Result(call.new(shown, "C", real))
    out = result.view._replace(shape=kept, strides=dense_strides(kept))
    if not source.size:
        if kind == "min" and out.size:
            raise ArgumentValueError(
                f"x has shape {source.shape}, but an empty axis has no minimum"
            )
        fill(plan, out, float("inf") if kind == "negative" else 0)
        return result

    # The magnitudes lie as x does, so that both are read in the order of memory.
    ranking = in_memory_order(source, [*range(len(kept))])
    sizes = plan.scratch(real, source.permuted(ranking).shape)
    sizes = sizes.permuted([ranking.index(axis) for axis in range(len(kept))])
    magnitude = FUNCTIONS["abs"].definition(element)
    assert magnitude
    apply_formula(plan, Formula(magnitude, (element,), real), (source,), sizes)
    if kind == "count":
        compute(plan, "x != 0 ? K(1.0) : K(0.0)", sizes, sizes)
    if kind in ("max", "min", "sum", "count"):
        reduce(call, "sum" if kind == "count" else kind, sizes, [*axes], out)
        return result
    extreme = reduce(call, "min" if kind == "negative" else "max", sizes, [*axes])
    if kind == "squares":
        terms, root = f"power(x / {_UNIT_OF_SQUARES}, K(2.0))", f"sqrt(x) * {_UNIT_OF_SQUARES}"
    else:
        terms, root = f"power(x / {_UNIT}, z)", f"power(x, 1 / z) * {_UNIT}"
    compute(plan, terms, sizes, sizes, extreme, power)
    compute(plan, root, out, reduce(call, "sum", sizes, [*axes]), extreme, power)
    return result


vector_norm = behind(_vector_norm, "norm")
