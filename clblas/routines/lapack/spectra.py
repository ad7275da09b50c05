"""The steps to eigenvalues and singular values. Every view has a batch axis, and none is empty.

A small matrix goes to Jacobi's method. A larger one is scaled, reduced to two or three diagonals
by reflectors, and split by divide and conquer, and the reflectors then go to its vectors.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from clblas.calls.call import Call
from clblas.core.views import HERMITIAN, LOWER, MIRRORED, UPPER, View
from clblas.dispatch.family import round_up
from clblas.families.arrays.apply_function import copy_array
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.lapack.blocks import (
    columns_scratch,
    fill,
    fill_with_identity,
    store_product,
)
from clblas.families.lapack.stack import LARGEST_SIDE
from clblas.families.spectra.condense import CONDENSE, ROW_MULTIPLE, Condensation
from clblas.families.spectra.jacobi import JACOBI, Rotations
from clblas.families.spectra.secular import SECULAR, Spectrum
from clblas.routines.lapack.qr import Reflectors, factor_qr
from clblas.routines.lapack.scaling import as_reals, compute, largest_part, unit_for
from clblas.runtime.plan import Plan


class Scaled(NamedTuple):
    """Matrices that have been divided by their units. One that was not finite has NaN for its unit,
    and zeros for its entries."""

    a: View
    units: View

    def restore(self, plan: Plan, values: View, info: View) -> None:
        compute(plan, "x * y", values, values, self.units.as_column())
        compute(plan, "x != x ? K(1.0) : y", info, self.units, info)


def scaled_copy(call: Call, a: View) -> Scaled:
    plan, (copy, memory) = call.plan, _padded_copy(call.plan, a)
    units, parts = largest_part(call, memory, 0), as_reals(memory)
    compute(plan, unit_for(a.element, "x"), units, units)
    compute(plan, "y == y ? x / y : K(0.0)", parts, parts, units.as_column().as_column())
    return Scaled(copy, units)


def _padded_copy(plan: Plan, a: View) -> tuple[View, View]:
    """A copy by columns, padded as `Condensation` needs, and all of its memory."""
    rows = round_up(a.rows, ROW_MULTIPLE)
    # Columns that are a large power of two apart would share the sets of a cache.
    rows += ROW_MULTIPLE * (rows % 256 == 0)
    memory = plan.scratch(a.element, (a.batch, a.columns, rows))
    copy_matrix(plan, a, memory.transposed())
    return memory.transposed().sliced(-2, 0, a.rows), memory


def eigen(call: Call, a: View, values: View, info: View, vectors: View | None) -> None:
    """For the Hermitian matrices of a lower triangle. `vectors` may be `a`."""
    plan, n = call.plan, a.rows
    if n <= LARGEST_SIDE:
        JACOBI(plan, Rotations(a, False, values, info, v=vectors))
        return
    scaled = scaled_copy(call, a.structured(LOWER | MIRRORED | HERMITIAN * a.element.is_complex))
    taus, betas = _steps_scratch(plan, a, n)
    diagonal = plan.scratch(betas.element, betas.shape)
    CONDENSE(plan, Condensation(scaled.a, taus, betas, diagonal))
    fill(plan, info, 0)
    with _real(plan, vectors) as real:
        SECULAR(
            plan, Spectrum(diagonal, betas.sliced(-1, 1, n - 1), False, values, info, right=real)
        )
    if vectors:
        below = scaled.a.block(1, n - 1, 0, n - 1)
        q = Reflectors(plan, below, taus.sliced(-1, 1, n - 1), may_spoil=True)
        q.apply(vectors.sliced(-2, 1, n - 1), adjoint=False)
    scaled.restore(plan, values, info)


def singular(
    call: Call, a: View, values: View, info: View, u: View | None, vh: View | None
) -> None:
    """A = U diag(values) V^H. Either both of those are wanted, or neither."""
    plan, (m, n) = call.plan, a.shape[1:]
    if m < n:
        singular(call, a.transposed(), values, info, vh and vh.transposed(), u and u.transposed())
    elif m <= LARGEST_SIDE:
        JACOBI(plan, Rotations(_stored(plan, a), True, values, info, u, vh and vh.adjoint()))
    else:
        _through_bidiagonal(call, scaled := scaled_copy(call, a), values, info, u, vh)
        scaled.restore(plan, values, info)


def _through_bidiagonal(
    call: Call, scaled: Scaled, values: View, info: View, u: View | None, vh: View | None
) -> None:
    plan, a, n = call.plan, scaled.a, scaled.a.columns
    if a.rows > n:
        factor_qr(plan, a, a, taus := plan.scratch(a.element, (a.batch, n)))
        if u:
            fill_with_identity(plan, u)
        singular(
            call, a.sliced(-2, 0, n).structured(UPPER), values, info, u and u.block(0, n, 0, n), vh
        )
        if u:
            Reflectors(plan, a, taus, may_spoil=True).apply(u, adjoint=False)
        return
    form = _Bidiagonal(call, a, values, info)
    # The transpose of V^H is conj(P) times the bidiagonal matrix's V.
    v = vh and vh.transposed()
    with _real(plan, u) as left, _real(plan, v) as right:
        SECULAR(plan, form.spectrum._replace(left=left, right=right))
    if u and v:
        form.apply_q(u, adjoint=False)
        form.apply_p(v, View.conjugated)


def solve_by_svd(
    call: Call, a: View, c: View, values: View, info: View, between: Callable[[View], None]
) -> None:
    """C = V f(U^H C), for a C that runs along its rows. `between` plans f in place, on a real view.

    A is a square from `scaled_copy`, or a triangle of one. Only a small one has U and V formed.
    """
    plan = call.plan
    if a.rows <= LARGEST_SIDE:
        u, v, inner = (plan.scratch(a.element, view.shape) for view in (a, a, c))
        JACOBI(plan, Rotations(_stored(plan, a), True, values, info, u, v))
        store_product(plan, u.adjoint(), c, inner)
        between(as_reals(inner))
        store_product(plan, v, inner, c)
        return
    form = _Bidiagonal(call, _padded_copy(plan, a)[0] if a.flags else a, values, info)
    form.apply_q(c, adjoint=True)
    SECULAR(plan, form.spectrum._replace(sides=(as_reals(c), between)))
    form.apply_p(c, lambda view: view)


def _stored(plan: Plan, a: View) -> View:
    """Jacobi's kernel knows no triangles."""
    if not a.zero_triangle:
        return a
    copy_matrix(plan, a, copy := plan.scratch(a.element, a.shape))
    return copy


class _Bidiagonal:
    """A = Q B P^H, in place."""

    def __init__(self, call: Call, a: View, values: View, info: View) -> None:
        self._plan, self._a, n = call.plan, a, a.rows
        self._taus, betas = _steps_scratch(call.plan, a, 2 * n)
        CONDENSE(call.plan, Condensation(self._a, self._taus, betas))
        fill(call.plan, info, 0)
        diagonal, beside = betas.sliced(-1, 1, n, 2), betas.sliced(-1, 2, n - 1, 2)
        self.spectrum = Spectrum(diagonal, beside, True, values, info)

    def apply_q(self, c: View, *, adjoint: bool) -> None:
        taus = self._taus.sliced(-1, 1, c.rows, 2)
        Reflectors(self._plan, self._a, taus).apply(c, adjoint=adjoint)

    def apply_p(self, c: View, seen: Callable[[View], View]) -> None:
        n = c.rows - 1
        rows, taus = self._a.transposed().block(1, n, 0, n), self._taus.sliced(-1, 2, n, 2)
        Reflectors(self._plan, seen(rows), seen(taus)).apply(c.sliced(-2, 1, n), adjoint=False)


def _steps_scratch(plan: Plan, a: View, steps: int) -> tuple[View, View]:
    shape = a.batch, steps
    return plan.scratch(a.element, shape), plan.scratch(a.element.real, shape)


@contextlib.contextmanager
def _real(plan: Plan, target: View | None) -> Iterator[View | None]:
    """Where the real vectors for `target` are made."""
    if not (target and target.element.is_complex):
        yield target
        return
    yield (real := columns_scratch(plan, target.element.real, *target.shape))
    copy_array(plan, real, target)
