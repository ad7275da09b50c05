"""Scalar arguments that lie on the device. Kernels read them there, so the call does not wait."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyopencl.array import Array

from clblas.calls.operands import origin_of
from clblas.core.elements import STORED_BY_DTYPE, Element
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.families.arrays.copy_matrix import copy_matrix, dense_copy
from clblas.runtime.plan import Plan


def readable_element(plan: Plan, array: Array, wanted: Element) -> Element | None:
    """The element of `array`, if a kernel can take it for a scalar of `wanted`.

    Only the host can refuse a complex number whose imaginary part should have been zero.
    """
    stored = STORED_BY_DTYPE.get(array.dtype)
    if stored is None or array.size != 1 or array.context != plan.workspace.context:
        return None
    is_computable = plan.device.has_float64 or not stored.is_double
    return stored if is_computable and (wanted.is_complex or not stored.is_complex) else None


def held(plan: Plan, array: Array, view: View, element: Element, others: Sequence[Array]) -> Scalar:
    """The scalar in `array`, which `view` shows. The call may write to any of the `others`."""
    wide, root = element.wide, origin_of(array.base_data)[0]
    place = View(view.memory, view.element, view.offset, (1,), (1,))
    if place.element is not wide or any(origin_of(o.base_data)[0] == root for o in others):
        copy = plan.scratch(wide, (1,))
        # The load seam gives zeros outside a matrix, and so a real number its imaginary part.
        parts = (
            copy
            if place.element.is_complex
            else View(copy.memory, wide.real, 0, (wide.parts,), (1,))
        )
        copy_matrix(plan, place, parts)
        place = copy
    return Scalar(math.nan, element, held=place)


def conjugated(plan: Plan, scalar: Scalar) -> Scalar:
    if scalar.held:
        return scalar._replace(held=dense_copy(plan, scalar.held.conjugated()))
    return scalar._replace(value=scalar.value.conjugate(), is_conjugated=not scalar.is_conjugated)
