"""Inside `clblas.fuse`, element-wise work is put off. It is done before its operands change."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

from clblas.runtime.storage import Storage

# The class is above the routines that it calls.
active_fusion: ContextVar[Any] = ContextVar("clblas_fusion", default=None)


def before_writing(storage: Storage | None = None) -> None:
    """Do the work that reads this storage; or for None, all of it."""
    if (fusion := active_fusion.get()) is not None:
        fusion.settle(storage)
