"""A case names a call; a recipe turns it into operands and the right result."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from clblas.core.elements import Element
from clblas.core.errors import ArgumentValueError
from clblas.core.formats import FORMATS
from clblas.routines.blas.names import regular_name
from clblas.workloads.patterns import PATTERNS

PRECISIONS = ("tf32", "tf32x3", "int8")
_FLAGS = "upper", "lower", "right", "unit", "causal", "new", "nchw", "nhwc"
_WORDS = (*_FLAGS, *PATTERNS, *PRECISIONS, *FORMATS)


class Case(NamedTuple):
    routine: str
    element: Element
    size: tuple[int, ...]
    # Words for the flags: "nt" or "c" for transposes, "lower", "right", "unit", a precision,
    # "new" for a gemm that makes its result, "nhwc" for channels-last images, or the kind of a
    # sparse pattern.
    variant: str = ""
    # A thorough case is for checking: it has awkward scalars, and NaN where nothing may read.
    # Any other is for timing, and can be repeated in place without its numbers blowing up.
    thorough: bool = False

    def __str__(self) -> str:
        size = "x".join(map(str, self.size))
        return f"{regular_name(self.routine, self.element)} {size} {self.variant}".strip()


def check_variant(variant: str) -> str:
    for word in variant.split():
        if word not in _WORDS and not (len(word) <= 2 and set(word) <= set("ntc")):
            raise ArgumentValueError(
                f"{word!r} is not a flag; use transposes like t or nc, and {', '.join(_WORDS)}"
            )
    return variant


class Expected(NamedTuple):
    """What `output[where]` must be. Each entry is a sum of about `terms` products."""

    values: Any
    terms: int = 1
    where: Any = ...
    # The products are about this large at most.
    term_size: float = 1
    # Sums are in float32 at least, so as a rule a 16-bit type rounds only the result. Where it also
    # holds what comes between, that may add the error of rounding a number of this size.
    intermediate_size: float = 0


@dataclass
class Work:
    """Keyword arguments for a routine, and the results that they must give."""

    arguments: dict[str, Any]
    # The reference for each of `outputs`, or without those for each result that is returned.
    expected: Callable[[], list[Expected]]
    flops: float = 0
    # The elements that must travel to or from memory.
    traffic: float = 0
    # The arguments that are written.
    outputs: tuple[str, ...] = ()
    # The lengths by their names in the BLAS standard.
    lengths: Mapping[str, int] = field(default_factory=dict)
    # The function's path under `clblas`, if that is not the recipe's name.
    function: str = ""
    # The relative error that hardware may add by keeping fewer bits of a sum than float32 has.
    truncation: float = 0
    # For a factorisation, this takes the place of a reference: from the results, their residual
    # over what rounding would leave, as LAPACK's testers measure it.
    residual_ratio: Callable[..., float] | None = None
