"""The default device, posing as one with little memory of its own."""

import dataclasses
import weakref

import pyopencl as cl

import clblas
from clblas.runtime import allocation, workspaces
from clblas.runtime.devices import describe


class FullError(cl.MemoryError):
    code = cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE

    def __str__(self):
        return "MEM_OBJECT_ALLOCATION_FAILURE"


class ScarceMemory:
    """It counts the bytes of the living buffers that were committed, and refuses any too many."""

    def __init__(self, monkeypatch):
        self.capacity, self.in_use, self.peak, self.refusals = 2**62, 0, 0, 0
        handle, self._commit = clblas.default_queue().device, allocation.commit
        device = dataclasses.replace(describe(handle), shares_host_memory=False)
        self._context = cl.Context([handle])
        self.queue = cl.CommandQueue(self._context)
        monkeypatch.setattr(workspaces, "describe", lambda _: device)
        monkeypatch.setattr(allocation, "commit", self._count)
        # pyopencl's own class takes no weak references.
        monkeypatch.setattr(cl, "Buffer", type("Buffer", (cl.Buffer,), {}))

    def _count(self, queue, buffer):
        if self.in_use + buffer.size > self.capacity:
            self.refusals += 1
            raise FullError
        self._change(buffer.size)
        weakref.finalize(buffer, self._change, -buffer.size)
        self._commit(queue, buffer)

    def _change(self, size):
        self.in_use += size
        self.peak = max(self.peak, self.in_use)
