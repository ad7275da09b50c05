"""What routines know of an array on a device. The public class, with its methods, is above them."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np
import pyopencl as cl

from clblas.core.layouts import Layout
from clblas.runtime.storage import Storage


class DeviceArray:
    __slots__ = ("__weakref__", "_is_writeable", "layout", "queue", "storage")
    # The class of results. It lies above the routines that it calls, so it puts itself here.
    public: ClassVar[type[Any]]
    # Its subclass for a result of no axes that stands for one of numpy's scalars.
    scalar: ClassVar[type[Any]]

    def __init__(
        self, layout: Layout, storage: Storage, queue: cl.CommandQueue, is_writeable: bool = True
    ) -> None:
        self.layout, self.storage, self.queue = layout, storage, queue
        self._is_writeable = is_writeable

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.layout.element.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    @property
    def ndim(self) -> int:
        return len(self.layout.shape)

    @property
    def size(self) -> int:
        return math.prod(self.layout.shape)

    @property
    def context(self) -> cl.Context:
        return self.storage.context
