"""The inspection API of the array API standard."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyopencl as cl

from clblas.array.functions.conversion import element_on, has_float64
from clblas.calls.arguments import Queue
from clblas.calls.operands import queue_for
from clblas.core.elements import BOOLEAN, FLOAT64, FULL_ELEMENTS, INDEX, INTEGERS
from clblas.interop.devices import default_queues
from clblas.runtime.selection import default_queue


class Inspection:
    """What `clblas.numpy` and its devices can do."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> cl.CommandQueue:
        return default_queue()

    def devices(self) -> tuple[cl.CommandQueue, ...]:
        """The default queue, and one for each other GPU. Any queue of your own serves too."""
        return tuple(dict.fromkeys((default_queue(), *default_queues())))

    def default_dtypes(self, *, device: Queue = None) -> dict[str, np.dtype[Any]]:
        queue = queue_for(device, {})
        return {
            "real floating": element_on(queue, float).dtype,
            "complex floating": element_on(queue, complex).dtype,
            "integral": INDEX.dtype,
            "indexing": INDEX.dtype,
        }

    def dtypes(self, *, device: Queue = None, kind: Any = None) -> dict[str, np.dtype[Any]]:
        """The standard's dtypes that the device has, by name."""
        has_all = has_float64(queue_for(device, {}))
        return {
            each.name: each.dtype
            for each in (BOOLEAN, *INTEGERS, *FULL_ELEMENTS)
            if (has_all or each.real is not FLOAT64)
            and (kind is None or np.isdtype(each.dtype, kind))
        }
