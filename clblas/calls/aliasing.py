"""Keeps a call's inputs apart from its outputs, and its outputs from each other."""

from __future__ import annotations

from collections.abc import Sequence

from clblas.core.elements import ELEMENTS
from clblas.core.errors import ArgumentValueError
from clblas.core.overlap import overlap, overlaps_itself, same_elements
from clblas.core.views import View, dense_strides, merge_axes
from clblas.families.arrays.apply_function import contiguous_copy, copy_array
from clblas.families.arrays.copy_matrix import dense_copy
from clblas.runtime.plan import Plan


class Aliasing:
    """The elements that a call writes. They must be declared before its inputs are used."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._written: list[tuple[str, View]] = []
        # Outputs, each with the copy that stands in for it until the call's last steps.
        self.stand_ins: list[tuple[View, View]] = []

    def writes(self, name: str, view: View, *, may_repeat: bool = False) -> View:
        """With `may_repeat` the elements may be exactly those of another output."""
        if overlaps_itself(view):
            raise self_overlap(name, [stride * view.element.size for stride in view.strides])
        for other, written in self._written:
            if overlap(view, written) and not (may_repeat and same_elements(view, written)):
                raise both_written(other, name)
        self._written.append((name, view))
        return view

    def is_written(self, view: View, *, unless_in_place: bool = False) -> bool:
        for _, written in self._written:
            if overlap(view, written) and not (unless_in_place and same_elements(view, written)):
                return True
        return False

    def apart(self, view: View) -> View:
        """An input as it is before the call writes anything: a copy, if an output overlaps it."""
        if not self.is_written(view):
            return view
        if 0 < len(view.shape) <= 3 and view.element in ELEMENTS:
            return dense_copy(self._plan, view._replace(flags=0))._replace(flags=view.flags)
        return contiguous_copy(self._plan, view)

    def flattened(self, view: View, output: str | None = None) -> View:
        """An array as one vector in Fortran order, which is how SciPy reads it.

        If it is the `output` of that name and has to be copied, the copy stands in for it.
        """
        shape, (strides,) = merge_axes(view.shape[::-1], [view.strides[::-1]])
        if len(shape) <= 1 or view.size == 0:
            return View(view.memory, view.element, view.offset, (view.size,), strides[:1] or (1,))
        # Two outputs in one array share a copy, or each would undo the other on its way back.
        copy = next((c for own, c in self.stand_ins if output and same_elements(own, view)), None)
        if copy is None:
            flat = self._plan.scratch(view.element, (view.size,))
            copy = flat._replace(shape=view.shape, strides=dense_strides(view.shape, "F"))
            copy_array(self._plan, view, copy)
            if output:
                self.stand_ins.append((self.writes(output, view), copy))
        return copy._replace(shape=(view.size,), strides=(1,))


def both_written(first: str, second: str) -> ArgumentValueError:
    return ArgumentValueError(
        f"{first} and {second} share memory, but both are written; pass a copy of one"
    )


def self_overlap(name: str, strides: Sequence[int]) -> ArgumentValueError:
    return ArgumentValueError(
        f"{name} is written to, but with strides {tuple(strides)} it overlaps itself; "
        "give each element its own memory"
    )
