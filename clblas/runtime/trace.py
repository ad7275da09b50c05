"""A record of the kernels that calls launch."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass

from clblas.database.entries import shape_class_of


@dataclass(frozen=True)
class Launch:
    """One kernel launch: its family, the parameters it ran with, and where they came from."""

    family: str
    parameters: dict[str, int]
    origin: str
    shape_class: str = ""


active_traces: ContextVar[tuple[list[Launch], ...]] = ContextVar("clblas_traces", default=())


def report(records: Iterable[tuple[Launch, Sequence[int]]]) -> None:
    """Add launches, each with its problem's size, to the active traces. Each gets its own copy."""
    for record, size in records:
        for launches in active_traces.get():
            shape_class = shape_class_of(size) if size else record.shape_class
            launches.append(
                Launch(record.family, dict(record.parameters), record.origin, shape_class)
            )


@contextlib.contextmanager
def trace() -> Iterator[list[Launch]]:
    """Collect a record of each kernel that this thread launches inside the block.

    A record has `.family`, `.parameters` and `.origin`, which is one of "override", "user",
    "device", "architecture", "vendor" and "default". `.shape_class` is what was looked up.
    A call that `clblas.auto` hands to the host's BLAS gives one record, of the family "host".
    """
    launches: list[Launch] = []
    token = active_traces.set((*active_traces.get(), launches))
    try:
        yield launches
    finally:
        active_traces.reset(token)
