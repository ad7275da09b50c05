"""Runs the families' functions on host arrays, below the public routines."""

import math

import numpy as np
import pyopencl as cl
import pytest

import clblas
from clblas.core.elements import STORED_BY_DTYPE
from clblas.core.scalars import Scalar
from clblas.core.views import View, dense_strides
from clblas.families.registry import FAMILIES
from clblas.runtime.plan import Plan
from clblas.runtime.workspaces import workspace_of


class Bench:
    """A plan, with operands that are on the device already."""

    def __init__(self):
        self.queue = clblas.default_queue()
        self.plan = Plan(workspace_of(self.queue))
        self.families = []

    def view(self, array):
        array = np.array(array, order="C")
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        buffer = cl.Buffer(self.queue.context, flags, hostbuf=array.reshape(-1).view(np.uint8))
        element = STORED_BY_DTYPE[array.dtype]
        return View(self.plan.attach(buffer), element, 0, array.shape, dense_strides(array.shape))

    def scalar(self, value, element, *, held):
        if not held:
            return Scalar(value, element)
        among_others = self.view(np.array([math.nan, value, math.nan], element.wide.dtype))
        return Scalar(math.nan, element, held=among_others._replace(offset=1, shape=(), strides=()))

    def result(self, view):
        """Run the plan, and fetch an array that `view` made."""
        with clblas.trace() as launches:
            done = self.plan.submit(list(self.plan.values), ())
        self.families = [launch.family for launch in launches]
        raw = np.empty(view.size * view.element.size, np.uint8)
        cl.enqueue_copy(self.queue, raw, self.plan.values[view.memory.slot], wait_for=[done])
        return raw.view(view.element.dtype).reshape(view.shape)


def skip_unless_present(family, device, element):
    if missing := FAMILIES[family][1].missing(device, element):
        pytest.skip(f"{family} needs {missing}")
