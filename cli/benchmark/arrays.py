"""Small steps of array programs, and transfers, with the same text for clblas and for its peer."""

from __future__ import annotations

import functools
import itertools
import logging
import statistics
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clblas.array.creation import asarray
from clblas.array.transfers import pinned_empty
from clblas.cli.peers.cublas import cupy_on
from clblas.cli.peers.pytorch import torch_on
from clblas.cli.terminal import duration, table
from clblas.routines.arrays.matmul import matmul
from clblas.routines.blas.vector_reductions import nrm2
from clblas.routines.lapack.cholesky import potrf
from clblas.routines.lapack.lu import getrf
from clblas.routines.lapack.qr import geqrf
from clblas.runtime.devices import Device, describe
from clblas.workloads.trial import SPIN_SECONDS, seconds_per_call, wait_awake

_SIDES = range(8, 129)
# Before the turns that are timed, each library meets this many other shapes.
_EARLIER_SHAPES, _SHAPES_IN_A_TURN = 2000, 200
_TRANSFER_ENTRIES, _PINNED_SIDE, _FACTORED_SIDE = 2**27, 4096, 2000


class Library(NamedTuple):
    name: str
    asarray: Callable[[Any], Any]
    norm: Callable[[Any], Any]
    finish: Callable[[], object]


# For a library, it gives what to time in each turn, and how many calls that makes.
Turns = Callable[[Library], Iterator[tuple[Callable[[], object], int]]]


def arrays_table(queue: cl.CommandQueue, rounds: int) -> str:
    device = describe(queue.device)
    ours = Library("clblas", functools.partial(asarray, queue=queue), nrm2, queue.finish)
    peer = Library("numpy", np.array, np.linalg.norm, tuple)
    cases: dict[str, Turns] = {}
    for name, operation in ("x + y", _add), ("x @ y", _multiply):
        cases[f"{name}, of a new shape"] = functools.partial(_calls, operation, True)
        cases[f"{name}, repeated"] = functools.partial(_calls, operation, False)
    cases["a step of Gram-Schmidt, at a new width"] = _gram_schmidt
    if cupy := found_peer(cupy_on, device):
        peer = Library("CuPy", cupy.asarray, cupy.linalg.norm, cupy.cuda.runtime.deviceSynchronize)
        cases |= {"asarray of 512 MiB": _uploads, "get of 512 MiB": _downloads}
    rows = [["case", "clblas", "peer", "its time", "our speed over it"]]
    rows += [_row(name, turns, ours, peer, rounds) for name, turns in cases.items()]
    for routine in (potrf, getrf, geqrf) if device.has_float64 else ():
        name, sizes = (
            f"d{routine.__name__} near {_FACTORED_SIDE}, of a new size",
            functools.partial(_factorisations, routine),
        )
        rows.append(_row(name, sizes, ours, ours._replace(name="repeated"), rounds))
    if torch := found_peer(torch_on, device):
        theirs = peer._replace(name="PyTorch", finish=torch.cuda.synchronize)
        products = functools.partial(_pinned_products, queue, torch)
        rows.append(_row(f"sgemm {_PINNED_SIDE} in pinned memory", products, ours, theirs, rounds))
    return table(rows)


def found_peer(load: Callable[[str], Any], device: Device) -> Any:
    try:
        return load(device.name) if device.compute_capability else None
    except (ImportError, RuntimeError, ValueError) as error:
        logging.getLogger("clblas").warning("a peer is not available: %s", error)
        return None


def _row(name: str, turns: Turns, ours: Library, peer: Library, rounds: int) -> list[str]:
    """The first turn of each is not counted."""
    sides: list[Any] = [(library, turns(library), []) for library in (ours, peer)]
    for _ in range(1 + rounds):
        for library, own, times in sides:
            if turn := next(own, None):
                times.append(seconds_per_call(turn[0], library.finish, 1) / turn[1])
            wait_awake(SPIN_SECONDS * (library.name == "numpy"))
    mine, other = (statistics.median(times[1:]) for _, _, times in sides)
    return [name, duration(mine), peer.name, duration(other), f"{other / mine:.2f}"]


def _random(*shape: int) -> Any:
    return np.random.default_rng(shape).random(shape, np.float32)


def _add(x: Any, y: Any, m: int, n: int, k: int) -> tuple[Callable[..., Any], Any, Any]:
    return lambda x, y: x + y, x[: m * n].reshape(m, n), y[: m * n].reshape(m, n)


def _multiply(x: Any, y: Any, m: int, n: int, k: int) -> tuple[Callable[..., Any], Any, Any]:
    return lambda x, y: x @ y, x[: m * k].reshape(m, k), y[: k * n].reshape(k, n)


def _calls(
    operation: Callable[..., Any], are_new: bool, library: Library
) -> Iterator[tuple[Callable[[], object], int]]:
    """No two shapes share their m and n. The repeated one has the sides in the middle."""
    x, y = (library.asarray(_random(_SIDES[-1] ** 2)) for _ in range(2))
    rng, middle = np.random.default_rng(0), int(statistics.median(_SIDES))
    pairs = rng.permutation(list(itertools.product(_SIDES, repeat=2))).tolist()
    shapes = ((m, n, int(rng.choice(_SIDES))) if are_new else (middle,) * 3 for m, n in pairs)

    def run(calls: list[Any]) -> None:
        for function, left, right in calls:
            function(left, right)

    for count in itertools.chain([_EARLIER_SHAPES], itertools.repeat(_SHAPES_IN_A_TURN)):
        if not (calls := [operation(x, y, *shape) for shape in itertools.islice(shapes, count)]):
            return
        yield functools.partial(run, calls), len(calls)


def _gram_schmidt(library: Library) -> Iterator[tuple[Callable[[], object], int]]:
    """Each turn orthogonalises the next 40 columns."""
    a, q = (library.asarray(_random(2000, 400) - 0.5) for _ in range(2))

    def run(columns: range) -> None:
        for j in columns:
            v = a[:, j] - q[:, :j] @ (q[:, :j].T @ a[:, j])
            q[:, j] = v / library.norm(v)

    for start in range(0, 400, 40):
        yield functools.partial(run, range(start, start + 40)), 40


def _factorisations(
    routine: Callable[..., Any], library: Library
) -> Iterator[tuple[Callable[[], object], int]]:
    """The sides are new to the process, unless the library stands for repeated calls."""
    sides = _FACTORED_SIDE + np.random.default_rng(0).permutation(np.r_[-60:0, 1:61])
    largest = _random(*[sides.max()] * 2) + np.diag(np.full(sides.max(), 2.0 * _FACTORED_SIDE))
    for side in [_FACTORED_SIDE] * len(sides) if library.name == "repeated" else sides:
        yield (
            functools.partial(routine, library.asarray(np.asfortranarray(largest[:side, :side]))),
            1,
        )


def _uploads(library: Library) -> Iterator[tuple[Callable[[], object], int]]:
    return itertools.repeat((functools.partial(library.asarray, _random(_TRANSFER_ENTRIES)), 1))


def _downloads(library: Library) -> Iterator[tuple[Callable[[], object], int]]:
    return itertools.repeat((library.asarray(_random(_TRANSFER_ENTRIES)).get, 1))


def _pinned_products(
    queue: cl.CommandQueue, torch: Any, library: Library
) -> Iterator[tuple[Callable[[], object], int]]:
    """Both operands and the result lie in each library's own pinned memory."""
    values = _random(_PINNED_SIDE, _PINNED_SIDE)
    if library.name == "PyTorch":
        left, right, out = (torch.from_numpy(values).pin_memory() for _ in range(3))

        def run() -> None:
            product = left.cuda(non_blocking=True) @ right.cuda(non_blocking=True)
            out.copy_(product, non_blocking=True)

        return itertools.repeat((run, 1))
    a, b, c = (pinned_empty(values.shape, values.dtype, queue=queue) for _ in range(3))
    a[...] = b[...] = values
    return itertools.repeat((functools.partial(matmul, a, b, c, queue=queue), 1))
