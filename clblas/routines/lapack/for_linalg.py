"""The routines behind `clblas.linalg`. Results are in C order, and factors stay in scratch memory.

Their callers have checked that the operands are stacks of matrices, and square where need be.
"""

from __future__ import annotations

from clblas.calls.arguments import Events, Operand, Queue, precision_named
from clblas.calls.call import Call
from clblas.calls.forms import Definition, DeviceRoutine, Outcome, P, form
from clblas.calls.operands import as_matrix
from clblas.calls.results import Result
from clblas.core.elements import FULL_ELEMENTS, INT32
from clblas.core.symbols import least
from clblas.core.views import UPPER
from clblas.families.arrays.apply_function import copy_array
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.lapack.blocks import fill, fill_with_identity
from clblas.families.lapack.diagonal import READ_DIAGONALS, Diagonals
from clblas.families.lapack.stack import FACTOR_STACK, Stack, is_small
from clblas.routines.lapack import stacks
from clblas.routines.lapack.any_rank import least_squares
from clblas.routines.lapack.cholesky import factor_cholesky
from clblas.routines.lapack.eigen import find_eigenvalues, find_singular_values
from clblas.routines.lapack.lu import factor_lu, solve_system
from clblas.routines.lapack.qr import Reflectors, factor_qr
from clblas.routines.lapack.scaling import as_reals, compute, reduce


def _cholesky(
    call: Call,
    a: Operand,
    lower: bool,
    precision: str,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    call.begin(queue, wait_for, a=a)
    call.plan.precision = precision_named(precision)
    source = stacks.square("a", call.array("a"))
    factor = call.new(source.shape, "C")
    return Result(factor), factor_cholesky(call, source, factor, lower, clean=True)


def _solve(
    call: Call,
    a: Operand,
    b: Operand | None,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    call.begin(queue, wait_for, a=a, b=b)
    call.plan.precision = precision_named(precision)
    plan, source = call.plan, stacks.square("a", call.array("a"))
    shape = source.shape if b is None else stacks.shape_of_solutions(source.shape, call.shape("b"))
    result, info = Result(x := call.new(shape, "C")), stacks.new_info(call, source)
    sides = None if b is None else call.array("b").expanded(shape)
    if sides and len(call.shape("b")) == 1:
        sides, x = sides.as_column(), x.as_column()
    if not source.size:
        fill(plan, info.view, 0)
    elif not x.size:
        pivots = plan.scratch(INT32, source.shape[:-1])
        factor_lu(plan, stacks.batch_of(plan, source), None, pivots, info.view)
    elif sides and x.shape[:-2] != source.shape[:-2]:
        copy_array(plan, sides, x)
        with stacks.systems_of(plan, source.shape[:-2], x) as systems:
            solve_system(plan, stacks.batch_of(plan, source), systems, systems, info.view)
    else:
        source, x = stacks.batch_of(plan, source), stacks.batch_of(plan, x)
        solve_system(plan, source, sides and stacks.batch_of(plan, sides), x, info.view)
    return result, info


def _determinant(
    call: Call, a: Operand, in_logarithms: bool, queue: Queue = None, wait_for: Events = None
) -> Outcome:
    call.begin(queue, wait_for, a=a)
    plan, source = call.plan, stacks.square("a", call.array("a"))
    values = call.new(stack := source.shape[:-2], "C")
    logarithms = call.new(stack, "C", call.element.real) if in_logarithms else None
    if values.size:
        factors, pivots = stacks.batch_of(plan, source), plan.scratch(INT32, source.shape[:-1])
        if source.size:
            factors = factor_lu(plan, factors, None, pivots, plan.scratch(INT32, stack))
        READ_DIAGONALS(plan, Diagonals(factors, pivots, None, values, logarithms))
    return (Result(values), Result(logarithms)) if logarithms else Result(values)


def _qr(
    call: Call, a: Operand, mode: str, precision: str, queue: Queue = None, wait_for: Events = None
) -> Outcome:
    call.begin(queue, wait_for, a=a)
    call.plan.precision = precision_named(precision)
    plan, source = call.plan, stacks.as_matrices("a", call.array("a"))
    *stack, m, n = source.shape
    k, matrices = least(m, n), stacks.batch_of(plan, source)
    if mode == "raw":
        h, taus = call.new((*stack, n, m), "C"), call.new((*stack, k), "C")
        if source.size:
            factor_qr(plan, matrices, stacks.batch_of(plan, h).transposed(), taus)
        return Result(h), Result(taus)

    inner = m if mode == "complete" else k
    q = None if mode == "r" else call.new((*stack, m, inner), "C")
    r = call.new((*stack, inner, n), "C")
    upper, columns = stacks.batch_of(plan, r), q and stacks.batch_of(plan, q)
    if not source.size:
        if q:
            fill_with_identity(plan, q)
    elif is_small(plan.device, source):
        FACTOR_STACK(plan, Stack("qr", matrices, upper.structured(UPPER), x=columns))
    else:
        taus = plan.scratch(call.element, (matrices.batch, k))
        # A square matrix is factored where its Q, or else its R, will be.
        home = (columns or upper) if m == n else None
        factors = factor_qr(plan, matrices, home, taus)
        copy_matrix(plan, factors.sliced(-2, 0, inner).structured(UPPER), upper)
        if columns:
            Reflectors(plan, factors, taus, may_spoil=not home).form(columns)
    return (Result(q), Result(r)) if q else Result(r)


def _eigh(
    call: Call,
    a: Operand,
    lower: bool,
    has_vectors: bool,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    call.begin(queue, wait_for, a=a)
    source = stacks.square("a", call.array("a"))
    vectors = call.new(source.shape, "C") if has_vectors else None
    values, info = find_eigenvalues(call, source, lower, vectors)
    return (values, Result(vectors), info) if vectors else (values, info)


def _svd(
    call: Call,
    a: Operand,
    full: bool,
    has_vectors: bool,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    call.begin(queue, wait_for, a=a)
    return find_singular_values(call, "C", full=full, has_vectors=has_vectors)


def _lstsq(
    call: Call, a: Operand, b: Operand, rcond: float, queue: Queue = None, wait_for: Events = None
) -> Outcome:
    """x, the sums of the squares of residuals, the rank, the singular values, and info."""
    call.begin(queue, wait_for, a=a, b=b)
    matrix, sides = as_matrix("a", call.array("a")), as_matrix("b", call.array("b"))
    n, real = matrix.columns, call.element.real
    x, squares = call.new((n, *call.shape("b")[1:]), "C"), call.new((sides.columns,), "C", real)
    solved, values, rank, info = least_squares(
        call, matrix, sides, call.real_scalar("rcond", rcond)
    )
    copy_array(call.plan, solved.sliced(0, 0, n), as_matrix("x", x))
    rest = solved.sliced(0, n, solved.rows - n)
    if rest.size:
        parts = as_reals(rest.as_column())
        compute(call.plan, "x * x", parts, parts)
        reduce(call, "sum", parts, [0, 2], squares.as_row().as_column())
    else:
        fill(call.plan, squares, 0)
    return Result(x), Result(squares), rank, values, info


def behind(definition: Definition[P], name: str) -> DeviceRoutine[P]:
    """Its errors begin with the name of the function that the user called."""
    return form(definition, name, *FULL_ELEMENTS, module="clblas.linalg")


cholesky, qr = behind(_cholesky, "cholesky"), behind(_qr, "qr")
solve, inv = behind(_solve, "solve"), behind(_solve, "inv")
det, slogdet = behind(_determinant, "det"), behind(_determinant, "slogdet")
eigh, svd, lstsq = behind(_eigh, "eigh"), behind(_svd, "svd"), behind(_lstsq, "lstsq")
