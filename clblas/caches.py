"""Building kernels ahead of use, and letting go of what is cached."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from numpy.typing import DTypeLike

from clblas.calls.arguments import Queue, count, element_for
from clblas.calls.operands import queue_for
from clblas.core.errors import ArgumentValueError, Error
from clblas.dispatch.operation import forget_catalogues
from clblas.runtime.driver_errors import explained
from clblas.runtime.workspaces import forget_workspaces
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, check_size, elements_of, parse_routine
from clblas.workloads.trial import Trial


def precompile(
    routines: str | Iterable[str] | None = None,
    dtype: DTypeLike = "float32",
    size: Sequence[int] | None = None,
    *,
    queue: Queue = None,
) -> None:
    """Build the kernels of `routines` (by default, of all) now, and not at their first call.

    A name without a prefix takes `dtype`. Parameters depend on the size of a problem, so give
    the `size` you will use, such as (m, n, k); by default it is a few hundred. Some drivers
    compile only at a launch, so each routine is run once with each of its usual flags.
    """
    try:
        queue, element = queue_for(queue, {}), element_for(dtype)
        if routines is None:
            routines = [name for name in RECIPES if element in elements_of(name)]
        for name in [routines] if isinstance(routines, str) else routines:
            routine, own = parse_routine(str(name))
            if (own or element) not in elements_of(routine):
                raise ArgumentValueError(f"{routine} does not take {element}")
            recipe = RECIPES[routine]
            lengths = recipe.small if size is None else tuple(count("size", n) for n in size)
            for variant in recipe.variants:
                Trial(
                    Case(routine, own or element, check_size(routine, lengths), variant), queue
                ).run()
        queue.finish()
    except Error as error:
        raise explained("precompile", error) from None


def clear_cache() -> None:
    """Free the built kernels and scratch memory, and read the database afresh at the next call."""
    forget_workspaces()
    forget_catalogues()
