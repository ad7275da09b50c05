"""Eigenvalues of Hermitian matrices, and singular values."""

from __future__ import annotations

from typing import Any

from clblas.calls.arguments import Events, Number, Operand, Queue, choice, integer, triangle
from clblas.calls.call import Call
from clblas.calls.forms import Definition, DeviceRoutine, Outcome, P, form
from clblas.calls.results import Result
from clblas.core.elements import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, INT32, Element
from clblas.core.symbols import least
from clblas.core.views import LOWER, View
from clblas.families.arrays.apply_function import copy_array
from clblas.families.lapack.blocks import fill, fill_with_identity
from clblas.routines.lapack import spectra, stacks
from clblas.routines.lapack.qr import letter


def find_eigenvalues(
    call: Call, a: View, lower: Any, vectors: View | None
) -> tuple[Result, Result]:
    """The values and the `info`. `vectors` may be `a`."""
    plan, is_lower = call.plan, triangle(lower) == LOWER
    values, info = Result(call.new(a.shape[:-1], "C", a.element.real)), stacks.new_info(call, a)
    if not a.size:
        fill(plan, info.view, 0)
        return values, info
    matrices = stacks.batch_of(plan, a if is_lower else a.adjoint())
    outputs = stacks.batch_of(plan, values.view, 1), _flat(info.view)
    if vectors is None:
        spectra.eigen(call, matrices, *outputs, None)
    else:
        with stacks.updated(plan, vectors) as batch:
            spectra.eigen(call, matrices, *outputs, batch)
    return values, info


def find_singular_values(
    call: Call, order: str, *, full: bool, has_vectors: bool
) -> tuple[Result, ...]:
    """U, the values, V^H and the `info` of the operand `a`; or only the second and the last."""
    plan, a = call.plan, stacks.as_matrices("a", call.array("a"))
    *stack, m, n = a.shape
    k, info = least(m, n), stacks.new_info(call, a)
    values = call.new((*stack, k), "C", a.element.real)
    shapes = [(m, m), (n, n)] if full else [(m, k), (k, n)]
    vectors = [call.new((*stack, *shape), order) for shape in shapes] if has_vectors else []
    if a.size:
        u, vh = [stacks.batch_of(plan, view) for view in vectors] or (None, None)
        outputs = stacks.batch_of(plan, values, 1), _flat(info.view)
        spectra.singular(call, stacks.batch_of(plan, a), *outputs, u, vh)
    else:
        fill(plan, info.view, 0)
        for view in vectors:
            fill_with_identity(plan, view)
    return *map(Result, (*vectors[:1], values, *vectors[1:])), info


def _flat(info: View) -> View:
    return info._replace(shape=(info.size,), strides=(1,))


def _syevd(
    call: Call,
    a: Operand,
    compute_v: int = 1,
    lower: int = 0,
    lwork: int | None = None,
    liwork: int | None = None,
    overwrite_a: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """w, v, info: the eigenvalues, ascending, and the eigenvectors, from one triangle of `a`.

    Without `compute_v`, v is `a`. `info` is 1 if that triangle is not finite, or if an iteration
    did not converge.
    """
    call.begin(queue, wait_for, a=a)
    integer("lwork", lwork, 0), integer("liwork", liwork, 0)
    has_vectors = choice("compute_v", compute_v, ("values only", "vectors too"))
    source, target, result = stacks.overwritten(call, "a", overwrite_a)
    if not has_vectors and source != target:
        copy_array(call.plan, source, target)
    source = stacks.square("a", source)
    values, info = find_eigenvalues(call, source, lower, target if has_vectors else None)
    return values, result, info


def _heevd(
    call: Call,
    a: Operand,
    compute_v: int = 1,
    lower: int = 0,
    lwork: int | None = None,
    liwork: int | None = None,
    lrwork: int | None = None,
    overwrite_a: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """w, v, info: as `syevd`, for a Hermitian matrix."""
    integer("lrwork", lrwork, 0)
    flags = compute_v, lower, lwork, liwork, overwrite_a
    return _syevd(call, a, *flags, queue=queue, wait_for=wait_for)


def _syevr(
    call: Call,
    a: Operand,
    compute_v: int = 1,
    range: str = "A",
    lower: int = 0,
    vl: Number = 0.0,
    vu: Number = 1.0,
    il: int = 1,
    iu: int | None = None,
    abstol: Number = 0.0,
    lwork: int | None = None,
    liwork: int | None = None,
    overwrite_a: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """w, z, m, isuppz, info: `syevd` with another interface. `a` is never overwritten.

    `range` must be "A", for the whole spectrum, so its bounds and `abstol` are not used. m is the
    side of `a`, and `isuppz` gives every vector all rows as its support.
    """
    call.begin(queue, wait_for, a=a)
    letter("range", range, "A")
    integer("lwork", lwork, 0), integer("liwork", liwork, 0), integer("overwrite_a", overwrite_a, 0)
    has_vectors = choice("compute_v", compute_v, ("values only", "vectors too"))
    plan, source = call.plan, stacks.square("a", call.array("a"))
    stack, n = source.shape[:-2], source.rows if has_vectors else 0
    vectors = call.new((*stack, n, n), stacks.order_for(source.shape))
    values, info = find_eigenvalues(call, source, lower, vectors if has_vectors else None)
    count, support = stacks.new_info(call, source), call.new((*stack, 2 * n), "C", INT32)
    fill(plan, count.view, source.rows)
    if support.size:
        fill(plan, support.sliced(-1, 0, n, 2), 1)
        fill(plan, support.sliced(-1, 1, n, 2), n)
    return values, Result(vectors), count, Result(support), info


def _heevr(
    call: Call,
    a: Operand,
    compute_v: int = 1,
    range: str = "A",
    lower: int = 0,
    vl: Number = 0.0,
    vu: Number = 1.0,
    il: int = 1,
    iu: int | None = None,
    abstol: Number = 0.0,
    lwork: int | None = None,
    lrwork: int | None = None,
    liwork: int | None = None,
    overwrite_a: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """w, z, m, isuppz, info: as `syevr`, for a Hermitian matrix."""
    integer("lrwork", lrwork, 0)
    others = compute_v, range, lower, vl, vu, il, iu, abstol, lwork, liwork, overwrite_a
    return _syevr(call, a, *others, queue=queue, wait_for=wait_for)


def _gesdd(
    call: Call,
    a: Operand,
    compute_uv: int = 1,
    full_matrices: int = 1,
    lwork: int | None = None,
    overwrite_a: int = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """u, s, vt, info: A = U diag(s) V^H, with s descending. `a` is never overwritten.

    Without `compute_uv`, u and vt are 1 x 1. `info` is 1 if `a` is not finite, or if an iteration
    did not converge.
    """
    call.begin(queue, wait_for, a=a)
    integer("lwork", lwork, 0), integer("overwrite_a", overwrite_a, 0)
    has_vectors = bool(choice("compute_uv", compute_uv, ("values only", "vectors too")))
    full = bool(choice("full_matrices", full_matrices, ("reduced", "square")))
    order = stacks.order_for(call.shape("a"))
    results = find_singular_values(call, order, full=full, has_vectors=has_vectors)
    if has_vectors:
        return results
    return Result(call.zeros((1, 1))), results[0], Result(call.zeros((1, 1))), results[1]


def _forms(definition: Definition[P], stem: str, *elements: Element) -> list[DeviceRoutine[P]]:
    own = [form(definition, each.prefix + stem, each, module=stacks.MODULE) for each in elements]
    return [*own, form(definition, stem, *elements, module=stacks.MODULE)]


ssyevd, dsyevd, syevd = _forms(_syevd, "syevd", FLOAT32, FLOAT64)
cheevd, zheevd, heevd = _forms(_heevd, "heevd", COMPLEX64, COMPLEX128)
ssyevr, dsyevr, syevr = _forms(_syevr, "syevr", FLOAT32, FLOAT64)
cheevr, zheevr, heevr = _forms(_heevr, "heevr", COMPLEX64, COMPLEX128)
sgesdd, dgesdd, cgesdd, zgesdd, gesdd = stacks.forms(_gesdd, "gesdd")

# fmt: off
__all__ = [
    "ssyevd", "dsyevd", "syevd", "cheevd", "zheevd", "heevd",
    "ssyevr", "dsyevr", "syevr", "cheevr", "zheevr", "heevr",
    "sgesdd", "dgesdd", "cgesdd", "zgesdd", "gesdd",
]
