"""Good places to start: what has won for neighbouring shapes, and for other dtypes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from clblas.core.elements import ELEMENTS, Element
from clblas.database.lookup import Catalogue
from clblas.dispatch.family import Family
from clblas.runtime.devices import Device

# How many of the nearest entries are considered, of the same dtype and of each other one.
_NEIGHBOURS, _FOREIGN_NEIGHBOURS = 6, 1


def guesses(
    family: Family[Any],
    device: Device,
    element: Element,
    shape_class: str,
    weights: Sequence[float],
    catalogue: Catalogue,
) -> Iterator[dict[str, Any]]:
    """Parameters, the likeliest first. They may repeat, and need not be valid."""
    defaults = family.defaults(device, element)

    def nearest(other: Element, count: int) -> list[Mapping[str, Any]]:
        ranked = catalogue.ranked(family.name, other.name, shape_class, weights)
        return [found.entry.parameters for found in itertools.islice(ranked, count)]

    def carried(other: Element) -> Iterator[dict[str, Any]]:
        # Defaults already allow for an element's size, so only the departures from them carry over.
        theirs = family.defaults(device, other)
        for won in nearest(other, _FOREIGN_NEIGHBOURS):
            if changes := {name: value for name, value in won.items() if value != theirs.get(name)}:
                yield {**defaults, **changes}

    own = [{**defaults, **won} for won in nearest(element, _NEIGHBOURS)]
    others = sorted(
        (e for e in ELEMENTS if e is not element and not family.lacks(device, e)),
        key=lambda e: (e.is_complex != element.is_complex, abs(e.size - element.size)),
    )
    foreign = [guess for other in others for guess in carried(other)]
    yield from (*own[:1], *foreign[:1], *own[1:3], dict(defaults), *foreign[1:], *own[3:])
