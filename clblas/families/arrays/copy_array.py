"""A copy between two arrays of one shape, with any number of axes."""

from __future__ import annotations

from clblas.core.views import View, with_fewest_axes
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.runtime.plan import Plan


def copy_array(plan: Plan, source: View, target: View) -> None:
    source, target = with_fewest_axes(source, target)
    if len(target.shape) <= 3:
        copy_matrix(plan, source, target)
        return
    # A launch takes a batch of matrices, so the shortest axis makes the fewest launches.
    axis = target.shape.index(min(target.shape))
    for index in range(target.shape[axis]):
        copy_array(plan, source.sliced(axis, index, 1), target.sliced(axis, index, 1))
