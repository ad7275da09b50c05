"""`einsum`, as a series of contractions of two arrays."""

from __future__ import annotations

import string
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from clblas.array.functions import totals, views
from clblas.array.functions.conversion import device_arrays, returned
from clblas.array.functions.dtypes import result_type
from clblas.array.functions.products import contracted
from clblas.core.errors import ArgumentValueError
from clblas.runtime.driver_errors import errors_of

__all__ = ["einsum"]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def einsum(
    *operands: Any, out: Any = None, dtype: DTypeLike | None = None, optimize: Any = False
) -> Any:
    """Sums of products, in Einstein's notation.

    The order of the contractions is always chosen to be cheap, unless `optimize` is a path.
    """
    with errors_of("einsum"):
        text, given = (operands[0], operands[1:]) if _is_text(operands) else _as_text(operands)
        arrays = device_arrays(*given)
        terms, wanted = _parsed(text, [each.ndim for each in arrays])
        common = result_type(*arrays) if dtype is None else np.dtype(dtype)
        arrays = [each.astype(common, copy=False) for each in arrays]
        lengths = _lengths(terms, arrays)
        factors = [_simplified(*each, lengths) for each in zip(arrays, terms, strict=True)]
        for chosen in _path(factors, wanted, optimize):
            own = [factors.pop(place) for place in sorted(chosen, reverse=True)]
            while len(own) > 1:
                first, second = own.pop(), own.pop()
                later = wanted + "".join(labels for _, labels in factors + own)
                own.append(_contracted(first, second, later, wanted if later == wanted else None))
            factors += own
        ((result, labels),) = factors
        result, labels = _summed(result, labels, wanted)
        return returned(result.transpose([labels.index(each) for each in wanted]), out)


def _is_text(operands: tuple[Any, ...]) -> bool:
    return bool(operands) and isinstance(operands[0], str)


def _as_text(operands: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    """From the form in which each array is followed by a list of numbers for its axes."""
    count = len(operands) // 2 * 2
    try:
        *terms, result = (
            "".join("..." if each is Ellipsis else _LETTERS[each] for each in labels)
            for labels in (*operands[1:count:2], *(operands[count:] or [()]))
        )
    except (TypeError, IndexError):
        raise ArgumentValueError("each array needs a list of integers below 52") from None
    return ",".join(terms) + f"->{result}" * (count < len(operands)), operands[:count:2]


def _parsed(text: str, ranks: list[int]) -> tuple[list[str], str]:
    """A letter for each axis of each operand, and of the result."""
    inputs, arrow, output = text.replace(" ", "").partition("->")
    terms, spare = inputs.split(","), "".join(e for e in _LETTERS if e not in text)
    if len(terms) != len(ranks):
        raise ArgumentValueError(f"{text!r} is for {len(terms)} arrays, and not for {len(ranks)}")
    left_out = [
        max(0, rank - len(term) + 3) * ("..." in term)
        for term, rank in zip(terms, ranks, strict=True)
    ]
    stack = spare[: max(left_out)]
    terms = [
        t.replace("...", stack[len(stack) - n :], 1) for t, n in zip(terms, left_out, strict=True)
    ]
    if [len(term) for term in terms] != ranks or not set("".join(terms)) <= set(_LETTERS):
        raise ArgumentValueError(f"{text!r} does not have a letter for each of {ranks} axes")
    counts = Counter("".join(terms))
    single = "".join(sorted(e for e, count in counts.items() if count == 1 and e not in stack))
    wanted = output.replace("...", stack, 1) if arrow else stack + single
    if len(set(wanted)) < len(wanted) or not set(stack) <= set(wanted) <= set(counts):
        raise ArgumentValueError(
            f"the result of {text!r} may name each axis of the operands once, and needs their '...'"
        )
    return terms, wanted


def _lengths(terms: list[str], arrays: list[Any]) -> dict[str, int]:
    lengths: dict[str, int] = {}
    for term, array in zip(terms, arrays, strict=True):
        for label, n in zip(term, array.shape, strict=True):
            if n != array.shape[term.index(label)] or 1 != n != lengths.get(label, 1) != 1:
                raise ArgumentValueError(f"the axes that are called {label!r} differ in length")
            lengths[label] = lengths.get(label, 1) if n == 1 else n
    return lengths


def _simplified(array: Any, labels: str, lengths: dict[str, int]) -> tuple[Any, str]:
    """With a diagonal for each label that is repeated, and without the axes that broadcast."""
    while label := next((each for each in labels if labels.count(each) > 1), ""):
        first = labels.index(label)
        # Unlike `diagonal`, `einsum` gives a view that can be written to.
        array = array._view(views.diagonal(array, 0, first, labels.index(label, first + 1)).layout)
        labels = labels.replace(label, "", 2) + label
    kept = [each for each, n in zip(labels, array.shape, strict=True) if n == lengths[each]]
    return array[(*(slice(None) if each in kept else 0 for each in labels), ...)], "".join(kept)


def _path(factors: list[tuple[Any, str]], wanted: str, optimize: Any) -> list[tuple[int, ...]]:
    if isinstance(optimize, list) and optimize[:1] == ["einsum_path"]:
        return optimize[1:]
    if len(factors) < 3:
        return [tuple(range(len(factors)))]
    text = f"{','.join(labels for _, labels in factors)}->{wanted}"
    outlines = [np.broadcast_to(0, array.shape) for array, _ in factors]
    search: Any = "optimal" if optimize == "optimal" else "greedy", 2**62
    return np.einsum_path(text, *outlines, optimize=search)[0][1:]


def _summed(array: Any, labels: str, needed: str) -> tuple[Any, str]:
    if axes := tuple(axis for axis, label in enumerate(labels) if label not in needed):
        array = totals.sum(array, axes, array.dtype)
    return array, "".join(label for label in labels if label in needed)


def _contracted(
    first: tuple[Any, str], second: tuple[Any, str], later: str, order: str | None
) -> tuple[Any, str]:
    """`later` has the labels that are still needed after this step."""
    (a, of_a), (b, of_b) = _summed(*first, later + second[1]), _summed(*second, later + first[1])
    labels = "".join(each for each in order or dict.fromkeys(of_a + of_b) if each in later)
    labels = "".join(each for each in labels if each in of_a + of_b)
    return contracted(a, of_a, b, of_b, labels), labels
