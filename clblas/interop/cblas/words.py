"""Reads a call's arguments, which the C library passes as 64-bit words in the standard's order.

The first word is 1 for a layout by rows, if the routine has layouts. Flags have our routines'
numbers, and scalars come by address. The last word is the address for the result, if there is one.
"""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import FLOAT32, FLOAT64, INDEX, Element
from clblas.interop.forms import Form
from clblas.routines.blas.standard import SIGNATURES, Argument, Diagonals, Kind, value_of

Given = dict[str, Any]

# It sums float32 products in float64.
MIXED_DOT = Form("dsdot", "dot", FLOAT32, SIGNATURES["dot"])
ROTATION_LENGTH = 5
OPERAND_KINDS = Kind.VECTOR, Kind.MATRIX, Kind.PACKED_MATRIX, Kind.ROTATION


class Arguments(NamedTuple):
    given: Given
    by_rows: bool
    # A 0-d array for the result, if there is one.
    result: Any


class _Memory:
    """Lets numpy view memory of which only the entries themselves are known to exist."""

    def __init__(self, interface: dict[str, Any]) -> None:
        self.__array_interface__ = interface


def element_of(form: Form, kind: Kind) -> Element:
    return {Kind.REAL_SCALAR: form.element.real, Kind.INDEX: INDEX}.get(kind, form.element)


def result_element(form: Form) -> Element | None:
    kind = form.signature.returns
    return FLOAT64 if form is MIXED_DOT else kind and element_of(form, kind)


def words_at(address: int) -> Iterator[int]:
    return map(ctypes.cast(address, ctypes.POINTER(ctypes.c_int64)).__getitem__, itertools.count())


def read_arguments(form: Form, address: int) -> Arguments:
    signature, given, words = form.signature, Given(), words_at(address)
    by_rows = signature.has_layout and bool(next(words))
    for name, kind in signature.arguments:
        word, element = next(words), element_of(form, kind)
        if kind in (Kind.SCALAR, Kind.REAL_SCALAR):
            given[name] = host_view(word, element, (), ()).item()
        elif kind in OPERAND_KINDS:
            step = next(words) if kind in (Kind.VECTOR, Kind.MATRIX) else 1
            shape, steps = geometry(form, Argument(name, kind), given, step, by_rows=by_rows)
            first = word + max(0, -step) * (shape[0] - 1) * element.size
            given[name] = host_view(first, element, shape, steps)
        else:
            given[name] = word
    if given.get("alpha") == 0:
        # The inputs then need not exist, and a transfer would read them.
        for name in signature.shapes.keys() - signature.outputs:
            given[name] = np.broadcast_to(form.element.dtype.type(0), given[name].shape)
    returned = result_element(form)
    return Arguments(given, by_rows, returned and host_view(next(words), returned, (), ()))


def geometry(
    form: Form, argument: Argument, given: Given, step: int, *, by_rows: bool
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The shape and the strides of an operand with this increment or leading dimension."""
    extents = form.signature.shapes.get(argument.name, ())
    shape = tuple([value_of(extent, given) for extent in extents])
    match argument.kind:
        case Kind.ROTATION:
            return (ROTATION_LENGTH,), (1,)
        case Kind.PACKED_MATRIX:
            return (given["n"] * (given["n"] + 1) // 2,), (1,)
        case Kind.VECTOR:
            return shape, (step,)
    if by_rows and isinstance(extents[0], Diagonals):
        # This is the band of the transpose.
        return (shape[0], given["m" if "m" in given else "n"]), (1, step)
    return shape, (step, 1) if by_rows else (1, step)


def host_view(
    address: int, element: Element, shape: Sequence[int], steps: Sequence[int]
) -> NDArray[Any]:
    if not address:
        # numpy refuses a null pointer, which is allowed for an operand that is never read.
        return np.broadcast_to(element.dtype.type(0), shape)
    interface = {
        "version": 3,
        "typestr": element.dtype.str,
        "data": (address, False),
        "shape": tuple(shape),
        # numpy gives a negative stride as a huge increment, which wraps round as addresses do.
        "strides": tuple([ctypes.c_int64(step * element.size).value for step in steps]),
    }
    return np.asarray(_Memory(interface))
