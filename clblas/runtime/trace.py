"""A record of the kernels that calls launch."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Launch:
    """One kernel launch: its family, the parameters it ran with, and where they came from."""

    family: str
    parameters: dict[str, int]
    origin: str
    shape_class: str


active_traces: ContextVar[tuple[list[Launch], ...]] = ContextVar("clblas_traces", default=())


@contextlib.contextmanager
def trace() -> Iterator[list[Launch]]:
    """Collect a record of each kernel that this thread launches inside the block.

    A record has `.family`, `.parameters` and `.origin`, which is one of "override", "user",
    "device", "architecture", "vendor" and "default". `.shape_class` is what was looked up.
    """
    launches: list[Launch] = []
    token = active_traces.set((*active_traces.get(), launches))
    try:
        yield launches
    finally:
        active_traces.reset(token)
