"""Every recipe, by the name of its routine."""

from __future__ import annotations

import itertools
import re

from clblas.core.elements import BY_PREFIX, Element
from clblas.core.errors import ArgumentValueError
from clblas.workloads import arrays, level1, level2, level3
from clblas.workloads.case import Case, Maker, Recipe, Work

RECIPES: dict[str, Recipe] = {
    **level1.RECIPES,
    **level2.RECIPES,
    **level3.RECIPES,
    **arrays.RECIPES,
}

# The host holds a copy of each operand.
MAX_OPERAND = 2**31

# The prefixed names that do not follow the rule.
_IRREGULAR = {
    "scnrm2": "cnrm2",
    "dznrm2": "znrm2",
    "scasum": "casum",
    "dzasum": "zasum",
    "csscal": "cscal",
    "zdscal": "zscal",
    "csrot": "crot",
    "zdrot": "zrot",
}


def work_for(case: Case) -> Work:
    return RECIPES[case.routine].make(Maker(case))


def elements_of(routine: str) -> tuple[Element, ...]:
    return RECIPES[routine].elements


def parse_routine(name: str) -> tuple[str, Element | None]:
    """The recipe's name and the element in a name such as "gemm", "dgemm" or "isamax"."""
    regular = re.sub(r"(dot|ger)c$", r"\1", _IRREGULAR.get(name, name))
    regular = re.sub(r"^i([sdczhb])(a?m(ax|in))$", r"\1i\2", regular)
    if regular in RECIPES:
        return regular, None
    element = BY_PREFIX.get(regular[:1])
    if regular[1:] in RECIPES and element in elements_of(regular[1:]):
        return regular[1:], element
    raise ArgumentValueError(
        f"there is no routine {name!r}; choose from {', '.join(RECIPES)}, with or without a prefix"
    )


def check_size(routine: str, size: tuple[int, ...]) -> tuple[int, ...]:
    """A size for a routine. One length stands for all."""
    example = RECIPES[routine].large
    if len(size) == 1 and routine[1] != "b" and len(example) < 4:
        size *= len(example)
    if len(size) != len(example) or min(size) < 1:
        raise ArgumentValueError(
            f"the size of {routine} is {'x'.join(map(str, size))}, but must be positive lengths "
            f"like {'x'.join(map(str, example))}"
        )
    pairs = [a * b for a, b in itertools.combinations(size, 2)]
    if max(pairs or [size[0] ** (1 + (routine in level2.RECIPES))]) > MAX_OPERAND:
        raise ArgumentValueError(
            f"{routine} of size {'x'.join(map(str, size))} takes too much memory: an operand may "
            f"have at most {MAX_OPERAND:,} entries"
        )
    return size


def shrunk(case: Case) -> Case:
    """A quick, thorough case that is aligned as `case` is, and so runs the same kernel."""
    limits = RECIPES[case.routine].small
    size = tuple(min(n, limit + n % 8) for n, limit in zip(case.size, limits, strict=True))
    return case._replace(size=size, thorough=True)


def awkward(case: Case) -> list[Case]:
    """Thorough cases like `case`, of sizes that divide nothing."""
    small = shrunk(case)
    odd = tuple(max(1, n - n % 2 - 1 - 2 * axis) for axis, n in enumerate(small.size))
    tiny = (3, 1, 5, 2, 1)[: len(odd)] if case.routine != "gbmv" else (5, 1)
    return [small._replace(size=size) for size in (odd, tiny)]
