"""Errors that only a kernel can see. They are raised by the next fetch or wait on its queue."""

from __future__ import annotations

import functools

import numpy as np
import pyopencl as cl

from clblas.core.errors import ArgumentIndexError
from clblas.runtime.allocation import buffer_with
from clblas.runtime.direct_api import read_buffer
from clblas.runtime.transfers import address_of


class Faults:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        # Whether a kernel that has the flag has been enqueued since it was last read.
        self.may_be_set = False

    @functools.cached_property
    def flag(self) -> cl.Buffer:
        return buffer_with(self._queue.context, np.zeros(1, np.uint32))

    def check(self) -> None:
        if not self.may_be_set:
            return
        queue, flag = self._queue, np.zeros(1, np.uint32)
        # Out of order, a kernel that was enqueued earlier may run after the flag has been read.
        self.may_be_set = bool(
            queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        )
        read_buffer(queue, self.flag, 0, address_of(flag), flag.nbytes)
        if flag[0]:
            cl.enqueue_copy(queue, self.flag, np.zeros_like(flag))
            raise ArgumentIndexError(
                "an index on the device was out of range, in an earlier take, put or x[indices] on "
                "this queue, or among pivots; what that read is wrong, and what it wrote is "
                "incomplete"
            )
