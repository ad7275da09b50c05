"""Every recipe, by the name of its routine. Each module in this folder has some as `RECIPES`."""

from __future__ import annotations

import functools
import importlib
import pkgutil

from clblas.core.elements import Element
from clblas.core.errors import ArgumentValueError
from clblas.routines.blas.names import SYNONYMS, spellings
from clblas.workloads.case import Case, Work
from clblas.workloads.maker import Maker
from clblas.workloads.recipe import Recipe

RECIPES: dict[str, Recipe] = {
    name: recipe
    for module in pkgutil.iter_modules(__path__)
    for name, recipe in importlib.import_module(f"{__name__}.{module.name}").RECIPES.items()
}

# The host holds a copy of each operand.
MAX_OPERAND = 2**31
# Axis by axis, the lengths of a case that is smaller than any tile.
_TINY = (3, 1, 5, 2, 3)


def work_for(case: Case) -> Work:
    return RECIPES[case.routine].make(Maker(case))


def elements_of(routine: str) -> tuple[Element, ...]:
    return RECIPES[routine].elements


def parse_routine(name: str) -> tuple[str, Element | None]:
    """The recipe's name and the element in a name such as "gemm", "dgemm" or "isamax"."""
    if (stem := SYNONYMS.get(name, name)) in RECIPES:
        return stem, None
    if name in _prefixed_names():
        return _prefixed_names()[name]
    raise ArgumentValueError(
        f"there is no routine {name!r}; choose from {', '.join(RECIPES)}, with or without a prefix"
    )


@functools.cache
def _prefixed_names() -> dict[str, tuple[str, Element]]:
    """Where recipes share a name, as `dot` and `dotu` share "sdot", the first has it."""
    return {
        name: (stem, element)
        for stem in reversed(RECIPES)
        for element in elements_of(stem)
        for name in spellings(stem, element)
    }


def check_size(routine: str, size: tuple[int, ...]) -> tuple[int, ...]:
    """A size for a routine. Where its axes are alike, one length stands for all."""
    axes, example = RECIPES[routine].axes, RECIPES[routine].large
    if len(size) == 1 and axes.are_alike:
        size *= len(axes.names)
    if len(size) != len(axes.names) or min(size) < 1:
        raise ArgumentValueError(
            f"the size of {routine} is {'x'.join(map(str, size))}, but must be positive lengths "
            f"({', '.join(axes.names)}) like {'x'.join(map(str, example))}"
        )
    if axes.largest_operand(*size) > MAX_OPERAND:
        raise ArgumentValueError(
            f"{routine} of size {'x'.join(map(str, size))} ({', '.join(axes.names)}) takes too "
            f"much memory: an operand may have at most {MAX_OPERAND:,} entries"
        )
    return size


def shrunk(case: Case) -> Case:
    """A quick, thorough case whose lengths are those of `case` modulo 8.

    It need not run the same kernels: families fit their tiles and split-K to the size.
    """
    limits = RECIPES[case.routine].small
    size = tuple(
        min(n, limit + (n - limit) % 8) for n, limit in zip(case.size, limits, strict=True)
    )
    return case._replace(size=size, thorough=True)


def awkward(case: Case) -> list[Case]:
    """Thorough cases like `case`, of sizes that no tile divides."""
    small = shrunk(case)
    # A length of 1 may send the call to another operation, as a 1x1 convolution goes to GEMM.
    odd = tuple(max(min(n, 3), n - n % 2 - 1 - 2 * axis) for axis, n in enumerate(small.size))
    tiny = RECIPES[case.routine].tiny or tuple(_TINY[axis % len(_TINY)] for axis in range(len(odd)))
    return [small._replace(size=size) for size in (odd, tiny)]
