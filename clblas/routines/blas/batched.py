"""Many small problems of one size, in a fixed number of launches."""

from __future__ import annotations

import numpy as np

from clblas.calls.arguments import (
    Events,
    Number,
    Operand,
    Queue,
    count,
    precision_named,
    transposition,
    triangle,
)
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, forms
from clblas.calls.product_shapes import check_inner_sizes
from clblas.calls.results import Result
from clblas.calls.vector_argument import VectorArgument
from clblas.core.errors import ArgumentValueError
from clblas.core.views import View
from clblas.families.gemm.multiply import multiply
from clblas.families.gemm.product import Product, Table
from clblas.families.level1.map import Batch, Map, map_vectors
from clblas.routines.blas import members
from clblas.routines.blas.members import Factors, Offsets
from clblas.routines.blas.triangular_matrix import solve_sided


def _gemm_strided_batched(
    call: Call,
    alpha: Number,
    a: Operand,
    b: Operand,
    beta: Number = 0.0,
    c: Operand | None = None,
    trans_a: int = 0,
    trans_b: int = 0,
    overwrite_c: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """c[i] = alpha op(a[i]) op(b[i]) + beta c[i], for arrays of shape (batch, rows, columns).

    An `a` or `b` that is one matrix serves every product.
    """
    call.begin(queue, wait_for, a=a, b=b, c=c)
    scale, weight = call.scalar("alpha", alpha), call.weight(beta, "c")
    left = _stack(call, "a").operated(transposition("trans_a", trans_a))
    right = _stack(call, "b").operated(transposition("trans_b", trans_b))
    check_inner_sizes(left.shape, right.shape)
    batch = right.batch if left.batch == 1 else left.batch
    if right.batch not in (1, batch):
        raise ArgumentValueError(f"a has {left.batch} matrices, but b has {right.batch}")
    shape = batch, left.rows, right.columns
    if c is not None and call.shape("c") != shape:
        raise ArgumentValueError(f"c has shape {call.shape('c')}, but must be {shape}")
    result = (
        Result(call.new(shape, "C"))
        if c is None
        else call.output("c", overwrite_c, keep=not weight.is_zero, order="C")
    )
    target = result.view
    left, right = (call.apart(view).broadcast((batch,)) for view in (left, right))
    multiply(call.plan, Product(scale, left, right, weight, target), precision_named(precision))
    return result


def _gemm_batched(
    call: Call,
    m: int,
    n: int,
    k: int,
    alpha: Factors,
    a: Operand,
    b: Operand,
    offa: Offsets,
    offb: Offsets,
    beta: Factors = 0.0,
    c: Operand | None = None,
    offc: Offsets | None = None,
    trans_a: int = 0,
    trans_b: int = 0,
    lda: int | None = None,
    ldb: int | None = None,
    ldc: int | None = None,
    overwrite_c: int = 0,
    *,
    precision: str = "strict",
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """C_i = alpha[i] op(A_i) op(B_i) + beta[i] C_i, where C_i is m x n and each sum has k terms.

    a, b and c are vectors. A_i lies in `a` by columns, from `offa[i]` on, with its columns `lda`
    apart (by default, with no gaps); likewise B_i and C_i. By default the C_i follow one another.
    An offset or a scalar may be one number for all products.
    """
    call.begin(queue, wait_for, a=a, b=b, c=c)
    m, n, k = count("m", m), count("n", n), count("k", k)
    trans_a, trans_b = transposition("trans_a", trans_a), transposition("trans_b", trans_b)
    precision = precision_named(precision)
    given = {"offa": offa, "offb": offb} | ({} if offc is None else {"offc": offc})
    table = members.table(
        call.element, given, {"alpha": alpha, "beta": 0 if beta is None else beta}
    )
    lefts = members.matrices("a", table["offa"], (k, m) if trans_a else (m, k), lda)
    rights = members.matrices("b", table["offb"], (n, k) if trans_b else (k, n), ldb)
    targets = members.matrices("c", table.get("offc", len(table["offa"])), (m, n), ldc)

    target, result = targets.write(call, overwrite_c)
    left, right = lefts.read(call).operated(trans_a), rights.read(call).operated(trans_b)
    offsets = [lefts.steps(left), rights.steps(right), targets.steps(target)]
    own = Table(np.column_stack(offsets), np.column_stack([table["alpha"], table["beta"]]))
    one = call.constant(1)
    multiply(call.plan, Product(one, left, right, one, target, own), precision)
    return result


def _axpy_batched(
    call: Call,
    x: Operand,
    y: Operand,
    n: int,
    a: Factors,
    offx: Offsets,
    offy: Offsets,
    incx: int = 1,
    incy: int = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """y_i += a[i] x_i in place, for vectors of n entries from `offx[i]` and `offy[i]` on.

    An offset or `a` may be one number for all.
    """
    call.begin(queue, wait_for, x=x, y=y)
    n = count("n", n)
    table = members.table(call.element, {"offx": offx, "offy": offy}, {"a": a})
    xs = members.vectors("x", table["offx"], n, VectorArgument(call, "x", 0, incx).increment)
    ys = members.vectors("y", table["offy"], n, VectorArgument(call, "y", 0, incy).increment)
    target, result = ys.write(call, overwrite=True)
    source = xs.read(call)
    offsets = np.column_stack([xs.steps(source), ys.steps(target)])
    batch = Batch(len(offsets), call.plan.upload(offsets), call.plan.upload(table["a"]))
    first = tuple(view._replace(shape=(n,), strides=view.strides[2:]) for view in (source, target))
    map_vectors(call.plan, Map("axpy", first, batch=batch))
    return result


def _trsm_strided_batched(
    call: Call,
    alpha: Number,
    a: Operand,
    b: Operand,
    side: int = 0,
    lower: int = 0,
    trans_a: int = 0,
    diag: int = 0,
    overwrite_b: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """`trsm` for each of a[i] and b[i], in arrays of shape (batch, rows, columns).

    An `a` that is one matrix serves every system.
    """
    call.begin(queue, wait_for, a=a, b=b)
    scale, matrix, shape = call.scalar("alpha", alpha), _stack(call, "a"), call.shape("b")
    if len(shape) != 3 or matrix.rows != matrix.columns or matrix.batch not in (1, shape[0]):
        raise ArgumentValueError(
            f"a has shape {matrix.shape} and b has {shape}, but b must be a stack of matrices, "
            "and a one square matrix or as many"
        )
    result = call.output("b", overwrite_b, order="C")
    matrix = call.apart(matrix).broadcast(shape[:1]).structured(triangle(lower, diag))
    solve_sided(call, scale, matrix.operated(transposition("trans_a", trans_a)), result.view, side)
    return result


def _stack(call: Call, name: str) -> View:
    if len(call.shape(name)) not in (2, 3):
        raise ArgumentValueError(
            f"{name} has shape {call.shape(name)}, but must be a matrix or a stack of matrices"
        )
    return call.array(name)


(
    sgemm_strided_batched,
    dgemm_strided_batched,
    cgemm_strided_batched,
    zgemm_strided_batched,
    hgemm_strided_batched,
    gemm_strided_batched,
) = forms(_gemm_strided_batched, "gemm_strided_batched")
(
    strsm_strided_batched,
    dtrsm_strided_batched,
    ctrsm_strided_batched,
    ztrsm_strided_batched,
    htrsm_strided_batched,
    trsm_strided_batched,
) = forms(_trsm_strided_batched, "trsm_strided_batched")
sgemm_batched, dgemm_batched, cgemm_batched, zgemm_batched, hgemm_batched, gemm_batched = forms(
    _gemm_batched, "gemm_batched"
)
saxpy_batched, daxpy_batched, caxpy_batched, zaxpy_batched, haxpy_batched, axpy_batched = forms(
    _axpy_batched, "axpy_batched"
)

# fmt: off
__all__ = [
    "sgemm_strided_batched", "dgemm_strided_batched", "cgemm_strided_batched",
    "zgemm_strided_batched", "hgemm_strided_batched", "gemm_strided_batched",
    "strsm_strided_batched", "dtrsm_strided_batched", "ctrsm_strided_batched",
    "ztrsm_strided_batched", "htrsm_strided_batched", "trsm_strided_batched",
    "sgemm_batched", "dgemm_batched", "cgemm_batched",
    "zgemm_batched", "hgemm_batched", "gemm_batched",
    "saxpy_batched", "daxpy_batched", "caxpy_batched",
    "zaxpy_batched", "haxpy_batched", "axpy_batched",
]
