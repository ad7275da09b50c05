"""Scalar arguments that lie on the device. Kernels read them there, so the call does not wait."""

from __future__ import annotations

import math
from collections.abc import Sequence

from clblas.calls.device_array import DeviceArray
from clblas.core.elements import Element
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.runtime.plan import Plan


def readable_element(plan: Plan, array: DeviceArray, wanted: Element) -> Element | None:
    """The element of `array`, if a kernel can take it for a scalar of `wanted`.

    Only the host can refuse a complex number whose imaginary part should have been zero.
    """
    stored = array.layout.element
    if array.size != 1 or array.context != plan.workspace.context:
        return None
    is_computable = plan.device.has_float64 or not stored.is_double
    return stored if is_computable and (wanted.is_complex or not stored.is_complex) else None


def held(
    plan: Plan, array: DeviceArray, view: View, element: Element, others: Sequence[DeviceArray]
) -> Scalar:
    """The scalar in `array`, which `view` shows. The call may write to any of the `others`."""
    wide, root = element.wide, array.storage.root
    place = View(view.memory, view.element, view.offset, (1,), (1,))
    if place.element is not wide or any(o.storage.root == root for o in others):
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
