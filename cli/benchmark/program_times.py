"""Times the programs of `programs.py` beside numpy or CuPy, as they are and with `fuse`."""

from __future__ import annotations

import functools
import statistics
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyopencl as cl

import clblas.numpy as ours
from clblas.array.fusion import fuse
from clblas.cli.benchmark.arrays import found_peer
from clblas.cli.benchmark.programs import PROGRAMS, Run, Setting
from clblas.cli.peers.cublas import cupy_on
from clblas.cli.terminal import duration, table
from clblas.core.errors import DeviceError
from clblas.runtime.devices import describe
from clblas.workloads.trial import SPIN_SECONDS, seconds_per_call, wait_awake

# A GPU's data is this many times a CPU's.
_LARGE = 16
# numpy adds up millions of float32 one after another, and each library has its own random numbers.
_TOLERANCE = 2e-3


def programs_table(
    queue: cl.CommandQueue,
    rounds: int,
    size: float | None = None,
    programs: Sequence[Callable[[Setting], Run]] = PROGRAMS,
) -> str:
    device = describe(queue.device)
    size = size or (_LARGE if device.profile.is_large else 1)
    cupy = found_peer(cupy_on, device)
    peer, name = (cupy, "CuPy") if cupy else (np, "numpy")
    finish: Callable[[], object] = cupy.cuda.runtime.deviceSynchronize if cupy else tuple
    # The programs name no device, and this need not be the default one.
    own = SimpleNamespace(**vars(ours) | {"eye": functools.partial(ours.eye, device=queue)})
    put = functools.partial(ours.asarray, device=queue)
    generator = functools.partial(ours.random.default_rng, device=queue)
    rows = [["program", name, "clblas", "our speed over it", "with fuse", "over it"]]
    ratios: tuple[list[float], ...] = [], []
    for program in programs:
        if program.__name__ == "gaussian_process" and not device.has_float64:
            continue
        marked: list[object] = []
        sides = [
            (
                program(
                    Setting(peer, peer.asarray, peer.random.default_rng, _noting(marked), size)
                ),
                finish,
            )
        ]
        for fusing in [_noting([]), fuse][: 1 + bool(marked)]:
            sides.append((program(Setting(own, put, generator, fusing, size)), queue.finish))
        theirs, *mine = _checked_times(program.__name__, sides, rounds, spins=not cupy)
        rows.append([program.__name__.replace("_", " "), duration(theirs), "", "", "", ""])
        for column, seconds in enumerate(mine):
            rows[-1][2 + 2 * column : 4 + 2 * column] = duration(seconds), f"{theirs / seconds:.2f}"
            ratios[column].append(theirs / seconds)
    for title, summary in ("median", statistics.median), ("worst", min):
        plain, fused = (f"{summary(each):.2f}" if each else "" for each in ratios)
        rows.append([title, "", "", plain, "", fused])
    return table(rows)


def _noting(marked: list[object]) -> Callable[[Any], Any]:
    """A decorator that changes nothing."""

    def note(function: Any) -> Any:
        marked.append(function)
        return function

    return note


def _checked_times(
    name: str, sides: list[tuple[Run, Callable[[], object]]], rounds: int, *, spins: bool
) -> list[float]:
    """The first side is the peer's. The run whose result is checked is not timed."""
    expected, *results = (getattr(each := run(), "get", each.copy)() for run, _ in sides)
    for result in results:
        if not np.abs(result - expected).max() <= _TOLERANCE * np.abs(expected).max():
            raise DeviceError(f"{name} gives another result than on its peer")
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(rounds):
        for number, (run, finish) in enumerate(sides):
            times[number].append(seconds_per_call(run, finish, 1))
            wait_awake(SPIN_SECONDS * (spins and not number))
    return [statistics.median(each) for each in times]
