"""The shortest solution of a least-squares problem of any rank and shape, by the SVD."""

from __future__ import annotations

from clblas.calls.arguments import Events, Number, Operand, Queue, integer
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import as_matrix
from clblas.calls.results import Result
from clblas.core.elements import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, INT32
from clblas.core.errors import ArgumentValueError
from clblas.core.scalars import Scalar
from clblas.core.symbols import least, most
from clblas.core.views import UPPER, View
from clblas.families.arrays.apply_function import copy_array
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.lapack.blocks import fill
from clblas.routines.lapack import spectra, stacks
from clblas.routines.lapack.qr import Reflectors, factor_qr
from clblas.routines.lapack.scaling import as_reals, compute, largest_part, reduce, unit_for


def least_squares(
    call: Call, a: View, b: View, cond: Scalar
) -> tuple[View, Result, Result, Result]:
    """The solutions in scratch memory, the singular values, the rank and the `info`.

    Under the solutions for a tall A come entries whose norms are those of the residuals.
    """
    plan, (m, n), real = call.plan, a.shape, call.element.real
    k, x = least(m, n), plan.scratch(call.element, (1, most(m, n), b.columns or 1))
    values, rank, info = (
        call.new((k,), "C", real),
        call.new((), "C", INT32),
        call.new((), "C", INT32),
    )
    solutions = x._replace(shape=(x.rows, b.columns), strides=x.strides[1:])
    results = solutions, Result(values), Result(rank), Result(info)
    # The load seam gives zeros under a short B.
    if b.size:
        copy_matrix(plan, stacks.batch_of(plan, b), x)
    else:
        fill(plan, x, 0)
    if not a.size:
        fill(plan, rank, 0)
        fill(plan, info, 0)
        return results

    parts, head = as_reals(x.as_column()), x.sliced(-2, 0, k)
    values, info = values.as_row(), info._replace(shape=(1,), strides=(1,))
    # Each right-hand side has its own unit, so that no other's size or NaN can spoil it.
    of_b = largest_part(call, x, 2).as_column()
    compute(plan, f"x < INFINITY ? {unit_for(real, 'x')} : K(1.0)", of_b, of_b)
    compute(plan, "x / y", parts, parts, of_b)
    scaled = spectra.scaled_copy(call, stacks.batch_of(plan, a.adjoint() if m < n else a))
    square, q = scaled.a, None
    if m != n:
        factor_qr(plan, scaled.a, scaled.a, taus := plan.scratch(call.element, (1, k)))
        square = scaled.a.sliced(-2, 0, k).structured(UPPER)
        square, q = square.adjoint() if m < n else square, Reflectors(plan, scaled.a, taus)
    # As in LAPACK, a threshold that is not between 0 and 1 stands for the rounding error.
    rounding = f"K({real.epsilon / 2})"
    counts = f"(x > y * ((z > 0) & (z < 1) ? z : {rounding}))"
    given = values.as_column(), values.sliced(-1, 0, 1).as_column(), cond._replace(element=real)

    def divide(inner: View) -> None:
        compute(plan, f"{counts} ? w / x : K(0.0)", inner, *given, inner)

    if q and m > n:
        q.apply(x, adjoint=True)
    spectra.solve_by_svd(call, square, head, values, info, divide)
    if q and m < n:
        q.apply(x, adjoint=False)

    flags = plan.scratch(real, (1, k, 1))
    compute(plan, f"{counts} ? K(1.0) : K(0.0)", flags, *given)
    copy_array(plan, reduce(call, "sum", flags, [1])._replace(shape=(), strides=()), rank)
    unknowns, rest = parts.sliced(1, 0, n), parts.sliced(1, n, x.rows - n)
    # The quotient of the units may be out of range where the solution is not.
    quotient = "z == z ? ldexp(x, ilogb(y) - ilogb(z)) : z"
    compute(plan, quotient, unknowns, unknowns, of_b, scaled.units)
    compute(plan, "x * y", rest, rest, of_b)
    scaled.restore(plan, values, info)
    return results


def _gelsd(
    call: Call,
    a: Operand,
    b: Operand,
    lwork: int,
    size_iwork: int,
    cond: Number = -1.0,
    overwrite_a: int = 0,
    overwrite_b: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x, s, rank, info: the shortest x that minimises |a x - b|, and the singular values of `a`.

    Those no larger than `cond` times the first count as zero. `b` and x have as many rows as the
    longer side of `a`, which is never overwritten. The sizes of work space are not used. `info` is
    1 if `a` is not finite, or if an iteration did not converge.
    """
    call.begin(queue, wait_for, a=a, b=b)
    integer("lwork", lwork), integer("size_iwork", size_iwork)
    integer("overwrite_a", overwrite_a, 0)
    matrix = as_matrix("a", call.array("a"))
    source, target, result = stacks.overwritten(call, "b", overwrite_b)
    if len(source.shape) != 2 or source.rows != most(*matrix.shape):
        raise ArgumentValueError(
            f"b has shape {call.shape('b')}, but must have {most(*matrix.shape)} rows"
        )
    sides, threshold = source.sliced(0, 0, matrix.rows), call.real_scalar("cond", cond)
    solved, *others = least_squares(call, matrix, sides, threshold)
    copy_array(call.plan, solved, target)
    return result, *others


def _complex_gelsd(
    call: Call,
    a: Operand,
    b: Operand,
    lwork: int,
    size_rwork: int,
    size_iwork: int,
    cond: Number = -1.0,
    overwrite_a: int = 0,
    overwrite_b: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """x, s, rank, info: as `dgelsd`, with one more size of work space that is not used."""
    integer("size_rwork", size_rwork)
    others = lwork, size_iwork, cond, overwrite_a, overwrite_b
    return _gelsd(call, a, b, *others, queue=queue, wait_for=wait_for)


sgelsd = form(_gelsd, "sgelsd", FLOAT32, module=stacks.MODULE)
dgelsd = form(_gelsd, "dgelsd", FLOAT64, module=stacks.MODULE)
cgelsd = form(_complex_gelsd, "cgelsd", COMPLEX64, module=stacks.MODULE)
zgelsd = form(_complex_gelsd, "zgelsd", COMPLEX128, module=stacks.MODULE)

__all__ = ["sgelsd", "dgelsd", "cgelsd", "zgelsd"]
