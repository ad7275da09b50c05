"""Timings of a whole space, on which strategies can be compared without a device.

python -m clblas.tuning.recordings record FILE gemm_tiled sgemm 4096 tile_k=8,16 band=8
python -m clblas.tuning.recordings replay FILE
"""

from __future__ import annotations

import json
import math
import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clblas.core.elements import FLOAT32
from clblas.families.registry import FAMILIES
from clblas.runtime.selection import find_device
from clblas.tuning.contest import space_of
from clblas.tuning.jobs import Failure, candidate
from clblas.tuning.measure import PREPARE_SECONDS, time_candidates
from clblas.tuning.pool import Pool
from clblas.tuning.space import Point, SearchSpace
from clblas.tuning.strategies import STRATEGIES, Search, evaluations
from clblas.workloads.case import Case
from clblas.workloads.recipes import check_size, parse_routine


class Timings(NamedTuple):
    space: SearchSpace
    seconds: dict[Point, float]

    @classmethod
    def load(cls, path: Path) -> Timings:
        stored = json.loads(path.read_bytes())
        seconds = {
            tuple(map(int, key)): time or math.inf for key, time in stored["seconds"].items()
        }
        lattice = SearchSpace(stored["values"], lambda _: True)
        return cls(SearchSpace(stored["values"], lambda p: lattice.point(p) in seconds), seconds)

    def excess(self, strategy: Callable[[Search], None], budget: int, seeds: int) -> list[float]:
        """For each seed, by what share the strategy's best is slower than the true optimum."""
        results = []
        for seed in range(seeds):
            generator = np.random.default_rng(seed)
            search = Search(self.space, self._cost, generator, evaluations(budget))
            strategy(search)
            results.append(self.seconds[search.best] / min(self.seconds.values()) - 1)
        return results

    def _cost(self, points: Sequence[Point]) -> list[float]:
        return [self.seconds[point] for point in points]


def record(path: Path, family_name: str, case: Case, narrowed: Mapping[str, Sequence[int]]) -> None:
    """Time every valid point of a family's space, with some parameters held to fewer values."""
    device, (operation, family) = find_device(), FAMILIES[family_name]
    whole = space_of(family, device, case.element)
    space = SearchSpace(
        {**whole.values, **narrowed},
        lambda p: bool((point := whole.point(p)) and whole.is_valid(point)),
    )
    keys = {
        candidate(operation.name, family, space.parameters(p)): "".join(map(str, p)) for p in space
    }
    with Pool(device, math.inf) as pool:
        (team,) = pool.teams(1)
        times = time_candidates(team, list(keys), case, math.inf, PREPARE_SECONDS, lambda *_: True)
    answers = dict(zip(keys.values(), times, strict=True))
    seconds = {
        key: None if isinstance(t, Failure) else float(f"{t:.4g}") for key, t in answers.items()
    }
    about = {
        "device": device.name,
        "driver": device.driver,
        "family": family_name,
        "problem": str(case),
    }
    # A key has a digit for each parameter: the index of its value.
    path.write_text(json.dumps({**about, "values": space.values, "seconds": seconds}) + "\n")


def main(action: str, file: str, *words: str) -> None:
    if action == "record":
        family, name, side, *settings = words
        routine, element = parse_routine(name)
        narrowed = {
            key: json.loads(f"[{values}]") for key, values in (s.split("=") for s in settings)
        }
        record(
            Path(file),
            family,
            Case(routine, element or FLOAT32, check_size(routine, (int(side),))),
            narrowed,
        )
    recording = Timings.load(Path(file))
    print(f"{len(recording.seconds)} points; excess over the optimum, in 200 seeds")
    for budget in 25, 50, 100:
        for name in "pso", "random":
            excess = recording.excess(STRATEGIES[name], budget, 200)
            median, mean = statistics.median(excess), statistics.mean(excess)
            print(f"{name} after {budget}: median {median:.2%}, mean {mean:.2%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
