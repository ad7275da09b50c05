"""A copy between two arrays of one shape, with any number of axes and any elements."""

from __future__ import annotations

from clblas.core.elements import ELEMENTS
from clblas.core.functions import CONVERT
from clblas.core.views import View, with_fewest_axes
from clblas.families.arrays.apply_function import apply_function
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.runtime.plan import Plan


def copy_array(plan: Plan, source: View, target: View) -> None:
    source, target = with_fewest_axes(source, target)
    if len(target.shape) <= 3 and source.element is target.element in ELEMENTS:
        copy_matrix(plan, source, target)
    else:
        apply_function(plan, CONVERT, source, target)
