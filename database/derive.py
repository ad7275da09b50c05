"""Derives the entries of an architecture, a vendor or a type of device from the devices' files.

Nothing derived is stored, so nothing can go stale.
"""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from clblas.database.crossovers import is_crossover
from clblas.database.entries import Entry
from clblas.database.identity import ANY_GPU, Identity

DERIVED_LEVELS = Identity._fields[1:]
# A level reads no more files than this, so that loading stays quick as devices are added.
MAX_VOTERS = 5


class Level(NamedTuple):
    """A group of similar devices, and the files of those that vote on its entries."""

    origin: str
    name: str
    voters: Mapping[Path, Identity]


def level_of(origin: str, name: str, devices: Mapping[Path, Identity]) -> Level:
    """Among the devices of a level, vendors take turns to send their most thoroughly tuned."""
    members = [path for path, identity in devices.items() if getattr(identity, origin) == name]
    sent: Counter[str] = Counter()
    turns = {}
    for path in sorted(members, key=lambda path: (-path.stat().st_size, path)):
        turns[path] = sent[devices[path].vendor]
        sent[devices[path].vendor] += 1
    voters = sorted(turns, key=turns.__getitem__)[:MAX_VOTERS] if len(sent) >= _quorum(name) else []
    return Level(origin, name, {path: devices[path] for path in voters})


def derive(level: Level, entries: Mapping[Path, Sequence[Entry]]) -> list[tuple[Entry, Path]]:
    """For each key, the parameters that most voters have, and the file of one that has them."""
    ballots: dict[tuple[str, ...], list[tuple[Entry, Path]]] = defaultdict(list)
    for path in level.voters:
        for entry in entries[path]:
            # A crossover depends on the device's speed and its bus, so it holds for no other.
            if not is_crossover(entry):
                ballots[entry.key].append((entry, path))
    derived = []
    for votes in ballots.values():
        parties = [[v for v in votes if v[0].parameters == entry.parameters] for entry, _ in votes]
        quorate = [
            party
            for party in parties
            if len({level.voters[path].vendor for _, path in party}) >= _quorum(level.name)
        ]
        if quorate:
            entry, path = max(quorate, key=len)[0]
            # The measurement holds only for the device that it was taken on.
            derived.append(
                (dataclasses.replace(entry, seconds=None, problem=None, driver=None), path)
            )
    return derived


def _quorum(name: str) -> int:
    """How many vendors must agree. One vendor's GPU says little about another's."""
    return 2 if name == ANY_GPU else 1
