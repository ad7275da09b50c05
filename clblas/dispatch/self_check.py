"""Tries what goes beyond a driver's promises, before any routine relies on it.

After a fault on an NVIDIA GPU, no context of that process works again. So each check runs in a
process of its own, and a pass or a lost race is remembered on disk for that device, driver and
source.
"""

from __future__ import annotations

import contextlib
import hashlib
import logging
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import platformdirs
import pyopencl as cl
from numpy.typing import NDArray

from clblas.core.elements import Element
from clblas.core.views import View, dense_strides
from clblas.dispatch.fingerprint import fingerprint
from clblas.runtime.children import child_command, child_environment
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan
from clblas.runtime.selection import all_devices, new_queue
from clblas.runtime.transfers import raw_bytes
from clblas.runtime.workspaces import Workspace, workspace_of

logger = logging.getLogger("clblas")

_TIME_LIMIT = 60
_TIMED_ROUNDS = 5
# The exit status of a check whose result was right, but which lost its race.
_SLOWER = 75
_LOST = "it was timed, and the portable kernel was faster"

_failures: dict[tuple[cl.Device, str], str | None] = {}
_locks: dict[tuple[cl.Device, str], threading.Lock] = {}
# The process that runs a check must try the kernel, and not wait for checks of its own.
_is_checking_process = False


class Expectation(NamedTuple):
    """`result`, which came from `uploaded`, must end within `tolerance` of `values`."""

    result: View
    values: NDArray[Any]
    tolerance: float = 0


class SelfCheck(NamedTuple):
    """Something that a driver may refuse or get wrong, and a small problem that exercises it."""

    name: str
    # Adds the launches to a plan. It is pickled, so it must be a module's function or a partial.
    exercise: Callable[[Plan], Expectation]
    # Where nobody has measured the gain: a large problem with what is checked, and without it.
    race: tuple[Callable[[Plan], None], Callable[[Plan], None]] | None = None

    def failure(self, device: Device) -> str | None:
        """Why it is off on this device, if it is. The first use runs the check."""
        key = device.handle, self.name
        if key not in _failures:
            with _locks.setdefault(key, threading.Lock()):
                if key not in _failures:
                    failure = _failures[key] = None if _is_checking_process else self._run(device)
                    if failure:
                        message = "%s is off on %s, so other kernels serve: %s"
                        level = logging.INFO if failure == _LOST else logging.WARNING
                        logger.log(level, message, self.name, device.name, failure)
        return _failures[key]

    def _run(self, device: Device) -> str | None:
        key = hashlib.sha256(f"{self.name} {device.name} {fingerprint(device)}".encode())
        passed = platformdirs.user_cache_path("clblas") / f"passed-{key.hexdigest()[:24]}"
        slower = passed.with_name(passed.name.replace("passed", "slower"))
        if os.path.exists(passed):
            return None
        if os.path.exists(slower):
            return _LOST
        index = [each.handle for each in all_devices()].index(device.handle)
        try:
            done = subprocess.run(
                child_command(__name__),
                input=pickle.dumps((index, self)),
                env=child_environment(),
                capture_output=True,
                timeout=_TIME_LIMIT,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"its self-check did not finish ({error})"
        has_lost = self.race is not None and done.returncode == _SLOWER
        if done.returncode != 0 and not has_lost:
            words = done.stderr.decode(errors="replace").strip() or f"status {done.returncode}"
            return f"its self-check failed: {words}"
        with contextlib.suppress(OSError):
            passed.parent.mkdir(parents=True, exist_ok=True)
            (slower if has_lost else passed).touch()
        return _LOST if has_lost else None


def uploaded(plan: Plan, values: NDArray[Any], element: Element) -> View:
    """An operand or the result of a check, in C order in a buffer of its own."""
    buffer = plan.workspace.upload(np.ascontiguousarray(values, element.dtype))
    return View(plan.attach(buffer), element, 0, values.shape, dense_strides(values.shape))


def small_integers(*shapes: tuple[int, ...]) -> list[NDArray[np.float64]]:
    """Arrays of -1, 0 and 1, whose sums of a few hundred products are exact in every element."""
    generator = np.random.default_rng(0)
    return [generator.integers(-1, 2, shape).astype(np.float64) for shape in shapes]


def main() -> None:
    global _is_checking_process
    _is_checking_process = True
    try:
        index, check = pickle.load(sys.stdin.buffer)
        workspace = workspace_of(new_queue(all_devices()[index]))
        is_right = _is_right(workspace, check)
        if is_right and not _wins_race(workspace, check):
            sys.exit(_SLOWER)
    except Exception as error:
        sys.exit(str(error) or repr(error))
    sys.exit(None if is_right else "the result was wrong")


def _wins_race(workspace: Workspace, check: SelfCheck) -> bool:
    """The rounds alternate, and each side's best counts, since a GPU's clock rises under load."""
    if check.race is None:
        return True
    plans, best = [Plan(workspace), Plan(workspace)], [math.inf, math.inf]
    for plan, add_launches in zip(plans, check.race, strict=True):
        add_launches(plan)
    for side in (0, 1) * _TIMED_ROUNDS:
        start = time.perf_counter()
        plans[side].submit(plans[side].values.copy())
        workspace.queue.finish()
        best[side] = min(best[side], time.perf_counter() - start)
    return best[0] < best[1]


def _is_right(workspace: Workspace, check: SelfCheck) -> bool:
    plan = Plan(workspace)
    result, values, tolerance = check.exercise(plan)
    plan.submit(plan.values.copy(), [])
    got = np.empty(result.shape, result.element.dtype)
    cl.enqueue_copy(plan.workspace.queue, raw_bytes(got), plan.values[result.memory.slot])
    return bool((np.abs(got.astype(np.float64) - values) <= tolerance).all())
