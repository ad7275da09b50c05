"""Tries, once on each device, the paths that go beyond what its driver promises."""

from __future__ import annotations

import logging
import threading
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from clblas.elements import FLOAT16
from clblas.errors import Error
from clblas.families.family import Family, Parameters
from clblas.families.product import Product
from clblas.runtime.devices import Device, new_queue
from clblas.runtime.plan import Plan
from clblas.runtime.programs import Programs
from clblas.runtime.streams import Stream
from clblas.scalars import Scalar
from clblas.views import View

logger = logging.getLogger("clblas")

# Several tiles and stages, none of them whole.
_M, _N, _K = 328, 296, 392

_failures: dict[tuple[Device, str], str | None] = {}
_lock = threading.Lock()


class Path(NamedTuple):
    """Something that a driver may refuse or get wrong, and a product that exercises it."""

    name: str
    family: Family[Product]
    parameters: Parameters

    def failure(self, device: Device) -> str | None:
        """Why the path is off on this device, if it is."""
        with _lock:
            if (device, self.name) not in _failures:
                failure = _failures[device, self.name] = self._try(device)
                if failure:
                    logger.warning(
                        "%s is off on %s, so slower kernels serve: %s",
                        self.name,
                        device.name,
                        failure,
                    )
            return _failures[device, self.name]

    def _try(self, device: Device) -> str | None:
        # Small integers make the right result exact.
        generator = np.random.default_rng(0)
        a, b = (
            generator.integers(-1, 2, shape).astype(np.float32) for shape in ((_M, _K), (_K, _N))
        )
        try:
            c = self._multiply(device, a.astype(np.float16), b.astype(np.float16))
        except (Error, cl.Error) as error:
            return f"its self-check did not run ({error})"
        return None if np.array_equal(c, a @ b) else "its self-check gave a wrong result"

    def _multiply(self, device: Device, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        # A context of its own, because a fault kills every queue of the context it happens in.
        queue = new_queue(device)
        plan = Plan(Stream(queue, Programs(queue.context, device)))
        c = np.full((_M, _N), np.nan, np.float16)
        views = [View(plan.upload(x), FLOAT16, 0, x.shape, (x.shape[1], 1)) for x in (a, b, c)]
        product = Product(Scalar(1, FLOAT16), views[0], views[1], Scalar(0, FLOAT16), views[2])
        self.family.run(plan, product, self.parameters)
        plan.submit(plan.values, [])
        cl.enqueue_copy(queue, c, plan.values[views[2].memory.slot])
        return c
