"""Tries the paths that go beyond what a driver promises, before any routine relies on them.

After a fault on an NVIDIA GPU, no context of that process works again. So each check runs in a
process of its own, and a pass is remembered on disk for that device, driver and source.
"""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import pickle
import subprocess
import sys
import threading
from typing import NamedTuple

import numpy as np
import platformdirs
import pyopencl as cl

from clblas.core.elements import FLOAT16
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.dispatch.family import Family, Parameters
from clblas.dispatch.fingerprint import fingerprint
from clblas.families.gemm.product import Product
from clblas.runtime.children import child_command, child_environment
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.selection import all_devices, new_queue
from clblas.runtime.workspaces import workspace_of

logger = logging.getLogger("clblas")

# Several tiles and stages, none of them whole.
_M, _N, _K = 328, 296, 392
_TIME_LIMIT = 60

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
                failure = _failures[device, self.name] = self._check(device)
                if failure:
                    message = "%s is off on %s, so slower kernels serve: %s"
                    logger.warning(message, self.name, device.name, failure)
            return _failures[device, self.name]

    def _check(self, device: Device) -> str | None:
        key = hashlib.sha256(f"{self.name} {device.name} {fingerprint(device)}".encode())
        passed = platformdirs.user_cache_path("clblas") / f"passed-{key.hexdigest()[:24]}"
        if os.path.exists(passed):
            return None
        try:
            done = subprocess.run(
                child_command(__name__),
                input=pickle.dumps((all_devices().index(device), self)),
                env=child_environment(),
                capture_output=True,
                timeout=_TIME_LIMIT,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"its self-check did not finish ({error})"
        if done.returncode != 0:
            words = done.stderr.decode(errors="replace").strip() or f"status {done.returncode}"
            return f"its self-check failed: {words}"
        with contextlib.suppress(OSError):
            passed.parent.mkdir(parents=True, exist_ok=True)
            passed.touch()
        return None


def main() -> None:
    try:
        index, path = pickle.load(sys.stdin.buffer)
        is_right = _multiplies_rightly(all_devices()[index], path)
    except Exception as error:
        sys.exit(str(error))
    sys.exit(None if is_right else "the result was wrong")


def _multiplies_rightly(device: Device, path: Path) -> bool:
    # Small integers make the right result exact.
    generator = np.random.default_rng(0)
    a, b = (generator.integers(-1, 2, shape).astype(np.float32) for shape in ((_M, _K), (_K, _N)))
    c = np.full((_M, _N), np.nan, np.float16)
    plan = Plan(workspace_of(new_queue(device)))
    left, right, target = (
        View(plan.upload(x.astype(np.float16)), FLOAT16, 0, x.shape, (x.shape[1], 1))
        for x in (a, b, c)
    )
    path.family.run(
        plan, Product(Scalar(1, FLOAT16), left, right, Scalar(0, FLOAT16), target), path.parameters
    )
    plan.submit(plan.values, [])
    cl.enqueue_copy(plan.workspace.queue, c, plan.values[target.memory.slot])
    return np.array_equal(c, a @ b)
