"""Reading and overriding the parameters that kernels run with."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from clblas.calls.arguments import Queue, count, describe, element_for, integer
from clblas.calls.operands import queue_for
from clblas.core.errors import ArgumentValueError
from clblas.dispatch.family import Family
from clblas.dispatch.operation import Operation, Override, overriding
from clblas.families.registry import FAMILIES
from clblas.runtime.workspaces import workspace_of


@contextlib.contextmanager
def override_parameters(
    family: str, parameters: Mapping[str, int] | None = None, *, dtype: DTypeLike | None = None
) -> Iterator[None]:
    """Inside the block, this thread's calls use `family` wherever it can serve.

    It runs with `parameters`, and with the database's values for any that are not given. With
    `dtype`, only calls of that type are affected.
    """
    operation, found = _family_named(family)
    values = {name: integer(name, value) for name, value in (parameters or {}).items()}
    if fault := found.foreign_value(values):
        raise ArgumentValueError(f"override_parameters: {fault}")
    element = None if dtype is None else element_for(dtype)
    with overriding(Override(operation.name, found, element, tuple(values.items()))):
        yield


def retrieve_parameters(
    family: str, dtype: DTypeLike, size: Sequence[int] | None = None, *, queue: Queue = None
) -> dict[str, int]:
    """The parameters that `family` runs with on the queue's device.

    `size` is the problem's, such as (m, n, k) for a product; by default a large one.
    """
    operation, found = _family_named(family)
    lengths = operation.large_size if size is None else tuple(count("size", n) for n in size)
    device = workspace_of(queue_for(queue, {})).device
    padded = (*lengths, *[1] * len(operation.weights))[: len(operation.weights)]
    return dict(operation.parameters(found, device, element_for(dtype), padded)[0])


def _family_named(name: str) -> tuple[Operation[Any], Family[Any]]:
    if not isinstance(name, str) or name not in FAMILIES:
        raise ArgumentValueError(
            f"family is {describe(name)}, but must be one of {', '.join(FAMILIES)}"
        )
    return FAMILIES[name]
