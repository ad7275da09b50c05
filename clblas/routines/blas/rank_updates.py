"""Level 2: adding outer products of vectors to a matrix."""

from __future__ import annotations

from typing import Any

from clblas.calls.arguments import Events, Number, Operand, Queue, count, triangle
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, forms
from clblas.calls.results import Result
from clblas.calls.vector_argument import VectorArgument
from clblas.core.errors import ArgumentValueError
from clblas.core.lines import Lines
from clblas.core.views import HERMITIAN
from clblas.families.level2.rank_update import Term, update_rank
from clblas.routines.blas import storage


def _gerc(
    call: Call,
    alpha: Number,
    x: Operand,
    y: Operand,
    incx: int = 1,
    incy: int = 1,
    a: Operand | None = None,
    overwrite_x: int = 1,
    overwrite_y: int = 1,
    overwrite_a: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """a += alpha x y^H. x and y are never changed, whatever their `overwrite_` says."""
    call.begin(queue, wait_for, x=x, y=y, a=a)
    return _general(call, alpha, incx, incy, overwrite_a, conjugates=True)


def _geru(
    call: Call,
    alpha: Number,
    x: Operand,
    y: Operand,
    incx: int = 1,
    incy: int = 1,
    a: Operand | None = None,
    overwrite_x: int = 1,
    overwrite_y: int = 1,
    overwrite_a: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """a += alpha x y^T. x and y are never changed, whatever their `overwrite_` says."""
    call.begin(queue, wait_for, x=x, y=y, a=a)
    return _general(call, alpha, incx, incy, overwrite_a, conjugates=False)


def _syr(
    call: Call,
    alpha: Number,
    x: Operand,
    lower: int = 0,
    incx: int = 1,
    offx: int = 0,
    n: int | None = None,
    a: Operand | None = None,
    overwrite_a: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """a += alpha x x^T, in one triangle."""
    call.begin(queue, wait_for, x=x, a=a)
    vectors = [VectorArgument(call, "x", offx, incx)]
    return _full(call, alpha, vectors, n, triangle(lower), overwrite_a)


def _her(
    call: Call,
    alpha: Number,
    x: Operand,
    lower: int = 0,
    incx: int = 1,
    offx: int = 0,
    n: int | None = None,
    a: Operand | None = None,
    overwrite_a: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """a += alpha x x^H, in one triangle, for a real alpha."""
    call.begin(queue, wait_for, x=x, a=a)
    vectors = [VectorArgument(call, "x", offx, incx)]
    return _full(call, alpha, vectors, n, triangle(lower) | HERMITIAN, overwrite_a)


def _syr2(
    call: Call,
    alpha: Number,
    x: Operand,
    y: Operand,
    lower: int = 0,
    incx: int = 1,
    offx: int = 0,
    incy: int = 1,
    offy: int = 0,
    n: int | None = None,
    a: Operand | None = None,
    overwrite_a: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """a += alpha x y^T + alpha y x^T, in one triangle."""
    call.begin(queue, wait_for, x=x, y=y, a=a)
    vectors = [VectorArgument(call, "x", offx, incx), VectorArgument(call, "y", offy, incy)]
    return _full(call, alpha, vectors, n, triangle(lower), overwrite_a)


def _her2(
    call: Call,
    alpha: Number,
    x: Operand,
    y: Operand,
    lower: int = 0,
    incx: int = 1,
    offx: int = 0,
    incy: int = 1,
    offy: int = 0,
    n: int | None = None,
    a: Operand | None = None,
    overwrite_a: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """a += alpha x y^H + conj(alpha) y x^H, in one triangle."""
    call.begin(queue, wait_for, x=x, y=y, a=a)
    vectors = [VectorArgument(call, "x", offx, incx), VectorArgument(call, "y", offy, incy)]
    return _full(call, alpha, vectors, n, triangle(lower) | HERMITIAN, overwrite_a)


def _spr(
    call: Call,
    n: int,
    alpha: Number,
    x: Operand,
    ap: Operand,
    incx: int = 1,
    offx: int = 0,
    lower: int = 0,
    overwrite_ap: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """As `syr`, with the triangle's columns packed in `ap`."""
    call.begin(queue, wait_for, x=x, ap=ap)
    vectors = [VectorArgument(call, "x", offx, incx)]
    return _packed(call, alpha, vectors, n, triangle(lower), overwrite_ap)


def _hpr(
    call: Call,
    n: int,
    alpha: Number,
    x: Operand,
    ap: Operand,
    incx: int = 1,
    offx: int = 0,
    lower: int = 0,
    overwrite_ap: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """As `her`, with the triangle's columns packed in `ap`."""
    call.begin(queue, wait_for, x=x, ap=ap)
    vectors = [VectorArgument(call, "x", offx, incx)]
    return _packed(call, alpha, vectors, n, triangle(lower) | HERMITIAN, overwrite_ap)


def _spr2(
    call: Call,
    n: int,
    alpha: Number,
    x: Operand,
    y: Operand,
    ap: Operand,
    incx: int = 1,
    offx: int = 0,
    incy: int = 1,
    offy: int = 0,
    lower: int = 0,
    overwrite_ap: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """As `syr2`, with the triangle's columns packed in `ap`."""
    call.begin(queue, wait_for, x=x, y=y, ap=ap)
    vectors = [VectorArgument(call, "x", offx, incx), VectorArgument(call, "y", offy, incy)]
    return _packed(call, alpha, vectors, n, triangle(lower), overwrite_ap)


def _hpr2(
    call: Call,
    n: int,
    alpha: Number,
    x: Operand,
    y: Operand,
    ap: Operand,
    incx: int = 1,
    offx: int = 0,
    incy: int = 1,
    offy: int = 0,
    lower: int = 0,
    overwrite_ap: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """As `her2`, with the triangle's columns packed in `ap`."""
    call.begin(queue, wait_for, x=x, y=y, ap=ap)
    vectors = [VectorArgument(call, "x", offx, incx), VectorArgument(call, "y", offy, incy)]
    return _packed(call, alpha, vectors, n, triangle(lower) | HERMITIAN, overwrite_ap)


def _general(
    call: Call, alpha: Any, incx: Any, incy: Any, overwrite: Any, *, conjugates: bool
) -> Result:
    xs, ys = VectorArgument(call, "x", 0, incx), VectorArgument(call, "y", 0, incy)
    for name, vector in ("incx", xs), ("incy", ys):
        if abs(vector.increment) != 1:
            raise ArgumentValueError(f"{name} is {vector.increment}, but must be 1 or -1")
    scale = call.scalar("alpha", alpha)
    target, result = call.output_matrix("a", (xs.length, ys.length), overwrite)
    x, y = xs.read(xs.length), ys.read(ys.length)
    update_rank(call.plan, Lines.full(target), Term(scale, x, y.conjugated() if conjugates else y))
    return result


def _full(
    call: Call, alpha: Any, vectors: list[VectorArgument], n: Any, structure: int, overwrite: Any
) -> Result:
    n = count("n", n, min(vector.available for vector in vectors))
    for vector in vectors:
        vector.check(n)
    target, result = call.output_matrix("a", (n, n), overwrite)
    _add_to_triangle(call, alpha, vectors, Lines.full(target.structured(structure)))
    return result


def _packed(
    call: Call, alpha: Any, vectors: list[VectorArgument], n: Any, structure: int, overwrite: Any
) -> Result:
    n = count("n", n)
    target, result = VectorArgument(call, "ap").write(storage.packed_size(call, n), overwrite)
    _add_to_triangle(call, alpha, vectors, Lines.packed(target.structured(structure), n))
    return result


def _add_to_triangle(call: Call, alpha: Any, vectors: list[VectorArgument], a: Lines) -> None:
    columns = [vector.read(a.lines) for vector in vectors]
    is_hermitian = a.flags & HERMITIAN
    rows = [column.conjugated() if is_hermitian else column for column in reversed(columns)]
    must_be_real = is_hermitian and len(vectors) == 1
    scale = call.real_scalar("alpha", alpha) if must_be_real else call.scalar("alpha", alpha)
    scales = scale, call.conjugated(scale) if is_hermitian else scale
    update_rank(call.plan, a, *map(Term, scales, columns, rows))


sger, dger, hger, ger = forms(_gerc, "ger", "sdh")
cgerc, zgerc, gerc = forms(_gerc, "gerc", "cz")
cgeru, zgeru, geru = forms(_geru, "geru", "cz")
ssyr, dsyr, csyr, zsyr, hsyr, syr = forms(_syr, "syr")
cher, zher, her = forms(_her, "her", "cz")
ssyr2, dsyr2, hsyr2, syr2 = forms(_syr2, "syr2", "sdh")
cher2, zher2, her2 = forms(_her2, "her2", "cz")
sspr, dspr, cspr, zspr, hspr, spr = forms(_spr, "spr")
chpr, zhpr, hpr = forms(_hpr, "hpr", "cz")
sspr2, dspr2, hspr2, spr2 = forms(_spr2, "spr2", "sdh")
chpr2, zhpr2, hpr2 = forms(_hpr2, "hpr2", "cz")

# fmt: off
__all__ = [
    "sger", "dger", "hger", "ger",
    "cgerc", "zgerc", "gerc",
    "cgeru", "zgeru", "geru",
    "ssyr", "dsyr", "csyr", "zsyr", "hsyr", "syr",
    "cher", "zher", "her",
    "ssyr2", "dsyr2", "hsyr2", "syr2",
    "cher2", "zher2", "her2",
    "sspr", "dspr", "cspr", "zspr", "hspr", "spr",
    "chpr", "zhpr", "hpr",
    "sspr2", "dspr2", "hspr2", "spr2",
    "chpr2", "zhpr2", "hpr2",
]
