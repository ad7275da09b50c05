"""A record of the kernels that calls launch."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Launch:
    """One kernel launch: its family, the parameters it ran with, and where they came from."""

    family: str
    parameters: dict[str, int]
    origin: str
    shape_class: str


active_traces: ContextVar[tuple[list[Launch], ...]] = ContextVar("clblas_traces", default=())


def report(records: Iterable[Launch]) -> None:
    """Add launches to the active traces, each of which gets its own copies."""
    for record in records:
        for launches in active_traces.get():
            launches.append(replace(record, parameters=dict(record.parameters)))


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
