"""Times one case: clblas and its peers take turns, after each one's result has been checked."""

from __future__ import annotations

import importlib.util
import logging
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pyopencl as cl

from clblas.cli.peers.clblast import ClBlast
from clblas.cli.peers.copy import PlainCopy
from clblas.cli.peers.cublas import CuBlas
from clblas.cli.peers.openblas import OpenBlas
from clblas.cli.peers.peer import Contestant, Peer
from clblas.cli.peers.pytorch import PyTorch
from clblas.cli.peers.pytorch_host import PyTorchFromHost
from clblas.cli.peers.signals import CuPy
from clblas.cli.peers.sparse import CuSparse, SciPy
from clblas.cli.peers.untuned import Untuned
from clblas.cli.peers.with_numpy import Numpy
from clblas.core.errors import ArgumentValueError, DeviceError
from clblas.database.lookup import SHIPPED_ORIGINS, user_file
from clblas.runtime.devices import describe
from clblas.runtime.trace import trace
from clblas.workloads.case import Case, Work
from clblas.workloads.trial import SPIN_SECONDS, Trial, calls_to_fill, seconds_per_call, wait_awake

logger = logging.getLogger("clblas")

OURS = "clblas"
PEER_NAMES = (
    "openblas",
    "numpy",
    "scipy",
    "cublas",
    "cusparse",
    "cupy",
    "pytorch",
    "copy",
    "clblast",
    "shipped",
    "defaults",
)
_BATCH_SECONDS = 0.02
# A peer that has used this long has been timed well enough.
_PATIENCE_SECONDS = 2.0


@dataclass
class Row:
    case: Case
    families: list[str]
    flops: float
    bytes: float
    seconds: dict[str, float]

    @property
    def ratios(self) -> dict[str, float]:
        """Our speed over each peer's."""
        return {name: t / self.seconds[OURS] for name, t in self.seconds.items() if name != OURS}


def find_peers(
    queue: cl.CommandQueue,
    wanted: Sequence[str],
    *,
    on_host: bool = False,
    without: Sequence[str] = (),
) -> list[Peer]:
    device = describe(queue.device)
    is_nvidia = bool(device.compute_capability)
    has_torch_for_cpu = device.is_cpu and importlib.util.find_spec("torch") is not None
    makers: dict[str, tuple[bool, Callable[[], Peer]]] = {
        "openblas": (device.is_cpu, OpenBlas),
        "numpy": (device.is_cpu, Numpy),
        "scipy": (device.is_cpu, SciPy),
        "cublas": (is_nvidia, lambda: CuBlas(device.name)),
        "cusparse": (is_nvidia, lambda: CuSparse(device.name)),
        "cupy": (is_nvidia, lambda: CuPy(device.name)),
        "pytorch": (
            is_nvidia or has_torch_for_cpu,
            lambda: PyTorch(None if device.is_cpu else device.name),
        ),
        "copy": (not device.is_cpu, lambda: PlainCopy(queue)),
        "clblast": (True, lambda: ClBlast(queue)),
        "shipped": (
            user_file(device.identity).exists(),
            lambda: Untuned("shipped", device, SHIPPED_ORIGINS),
        ),
        "defaults": (False, lambda: Untuned("defaults", device, ())),
    }
    if on_host:
        makers = {
            "openblas": (True, OpenBlas),
            "numpy": (True, Numpy),
            "pytorch": (is_nvidia, lambda: PyTorchFromHost(device.name)),
        }
        if others := [name for name in wanted if name in PEER_NAMES and name not in makers]:
            raise ArgumentValueError(
                f"{others[0]} takes no host arrays; choose from {list(makers)}"
            )
    peers = []
    for name, (suits_device, make) in makers.items():
        if name in wanted if wanted else suits_device and name not in without:
            try:
                peers.append(make())
            except (ImportError, OSError, RuntimeError, ValueError) as error:
                logger.warning("%s is not available: %s", name, error)
    return peers


def time_case(
    case: Case,
    queue: cl.CommandQueue,
    peers: Sequence[Peer],
    rounds: int,
    *,
    on_host: bool = False,
    work: Work | None = None,
) -> Row:
    return checked_case(case, queue, peers, on_host=on_host, work=work)(rounds)


def checked_case(
    case: Case,
    queue: cl.CommandQueue,
    peers: Sequence[Peer],
    *,
    on_host: bool = False,
    work: Work | None = None,
) -> Callable[[int], Row]:
    """A function that times it for so many rounds."""
    trial = Trial(case, queue, on_host=on_host, work=work)
    with trace() as launches:
        if fault := trial.fault():
            raise DeviceError(f"{case} is wrong, so it was not timed: {fault}")
    contestants = {OURS: Contestant(trial.run, queue.finish)}
    for peer in peers:
        try:
            if contestant := peer.contestant(case, trial.work):
                contestant.run()
                contestant.finish()
                if contestant.output and (fault := trial.peer_mismatch(contestant.output())):
                    raise RuntimeError(fault)
                contestants[peer.name] = contestant
        except RuntimeError as error:
            logger.warning("%s is left out of %s: %s", peer.name, case, error)
    families = list(dict.fromkeys(launch.family for launch in launches))
    traffic = trial.work.traffic * case.element.size
    # The right result came from numpy, whose BLAS threads are still spinning on the other cores.
    wait_awake(SPIN_SECONDS * (on_host or describe(queue.device).is_cpu))
    return lambda rounds: Row(
        case, families, trial.work.flops, traffic, interleaved(contestants, rounds)
    )


def interleaved(contestants: Mapping[str, Contestant], rounds: int) -> dict[str, float]:
    """The median seconds per call of each."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, (run, finish, _, rest) in reversed(list(contestants.items())):
            if name != OURS and sum(times[name]) > _PATIENCE_SECONDS:
                continue
            one = times[name][-1] if times[name] else 0
            if one < _BATCH_SECONDS:
                # This call wakes threads and warms caches. It may take many times as long as the
                # next, so a batch is sized by it only if there is nothing better.
                waking = seconds_per_call(run, finish, 1)
                one = one or waking
            times[name].append(seconds_per_call(run, finish, calls_to_fill(_BATCH_SECONDS, one)))
            wait_awake(rest)
    return {name: statistics.median(each) for name, each in times.items()}
