"""What a routine declares to be checked, benchmarked, precompiled and tuned."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from clblas.core.elements import ELEMENTS, Element
from clblas.dispatch.family import Size
from clblas.workloads.case import Work
from clblas.workloads.maker import Maker


class Axes(NamedTuple):
    """What the lengths in a routine's size mean."""

    names: tuple[str, ...]
    # From the lengths, the number of entries in the largest operand.
    largest_operand: Callable[..., int]
    # Whether the lengths are of one kind, so that a single one may stand for all.
    are_alike: bool = True


VECTOR = Axes(("n",), lambda n: n)
MATRIX = Axes(("m", "n"), lambda m, n: m * n)
PRODUCT = Axes(("m", "n", "k"), lambda m, n, k: max(m * k, k * n, m * n))


class Benchmark(NamedTuple):
    """A case of `clblas bench --suite`."""

    prefix: str
    on_gpu: Size
    on_cpu: Size
    variant: str = ""


class Recipe(NamedTuple):
    make: Callable[[Maker], Work]
    # The operation that does most of the work.
    operation: str
    axes: Axes
    # The size for checks, which spans several tiles.
    small: Size
    # The default size of `clblas bench`.
    large: Size
    variants: tuple[str, ...] = ("",)
    elements: tuple[Element, ...] = ELEMENTS
    # Sizes and variants for Oclgrind: tiny, since it interprets, but with whole tiles as well as
    # edges. Together, an operation's recipes must reach each of its portable families.
    simulated: tuple[tuple[Size, str], ...] = ()
    suite: tuple[Benchmark, ...] = ()
    # Only where smaller problems go to another operation: one of the smallest that do not.
    tiny: Size = ()
