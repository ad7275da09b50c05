"""Finds the entries that apply to a device, and ranks them for a shape class."""

from __future__ import annotations

import copy
import heapq
import itertools
import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs

from clblas.database.derive import DERIVED_LEVELS, Level, derive, level_of
from clblas.database.entries import DatabaseError, Entry
from clblas.database.files import read_file, read_identity
from clblas.database.identity import Identity
from clblas.database.nearest import Tree, point_of

logger = logging.getLogger("clblas")

SHIPPED_FOLDER = Path(__file__).parent
SHIPPED_ORIGINS = ("device", *DERIVED_LEVELS)

# Handicaps are in doublings of the size. An entry tuned for a very different shape, even on this
# device, is a worse guess than one tuned for this shape on a similar device.
_HANDICAP = {"user": 0.0, "device": 0.0, "architecture": 1.5, "vendor": 3.0, "default": 3.0}
# bfloat16 has float16's size and throughput, so it may borrow its entries, with this handicap.
_ALIKE, _BORROWED = {"bfloat16": ("float16",)}, 0.5


class Found(NamedTuple):
    entry: Entry
    origin: str
    path: Path


def user_folder() -> Path:
    named = os.environ.get("CLBLAS_DATABASE")
    return Path(named).expanduser() if named else platformdirs.user_data_path("clblas")


def user_file(identity: Identity, folder: Path | None = None) -> Path:
    return (folder or user_folder()) / f"{identity.device}.json"


def device_files(folder: Path) -> list[Path]:
    return sorted((folder / "devices").glob("*.json"))


def files_for(identity: Identity, folder: Path | None = None) -> Iterator[tuple[str, Path]]:
    """The origin and path of each file that a device takes entries from, in look-up order."""
    origins = _usual_origins()
    yield from _own_files(identity, folder, origins)
    for level in _derived_levels(identity, origins):
        yield from ((level.origin, path) for path in level.voters)


def _usual_origins() -> Collection[str]:
    """Without the shipped entries, tuning and benchmarks start from the built-in defaults."""
    return ("user",) if os.environ.get("CLBLAS_SHIPPED") == "0" else ("user", *SHIPPED_ORIGINS)


def _own_files(
    identity: Identity, folder: Path | None, origins: Collection[str]
) -> list[tuple[str, Path]]:
    folders = {"user": folder, "device": SHIPPED_FOLDER / "devices"}
    paths = {
        origin: user_file(identity, each) for origin, each in folders.items() if origin in origins
    }
    return [(origin, path) for origin, path in paths.items() if os.path.lexists(path)]


def _derived_levels(identity: Identity, origins: Collection[str]) -> Iterator[Level]:
    """Each other device votes at the nearest level that it shares with this one."""
    others = {}
    for path in device_files(SHIPPED_FOLDER):
        if path.stem != identity.device:
            try:
                others[path] = read_identity(path)
            except DatabaseError as error:
                logger.warning("ignoring %s: %s", path, error)
    for origin in DERIVED_LEVELS:
        if origin in origins and (name := getattr(identity, origin)) is not None:
            yield level_of(origin, name, others)
            others = {path: each for path, each in others.items() if getattr(each, origin) != name}


def _entries_in(path: Path) -> list[Entry]:
    try:
        entries, faults = read_file(path).entries()
    except DatabaseError as error:
        logger.warning("ignoring %s: %s", path, error)
        return []
    if faults:
        others = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
        logger.warning("ignoring part of %s: %s%s", path, faults[0], others)
    return entries


class _Index:
    """The entries of one family that may serve one dtype, arranged for a search by shape class."""

    def __init__(self, candidates: list[Found], dtype: str, axes: int) -> None:
        self._candidates = candidates
        groups = defaultdict(list)
        for number, (entry, origin, _) in enumerate(candidates):
            handicap = _HANDICAP[origin] + (_BORROWED if entry.dtype != dtype else 0)
            groups[handicap, entry.choice].append((number, *point_of(entry.shape_class, axes)))
        self._trees = {group: Tree(points) for group, points in groups.items()}

    def ranked(self, shape_class: str, weights: Sequence[float]) -> Iterator[Found]:
        target = point_of(shape_class, len(weights))

        def search(tree: Tree, handicap: float, limit: int | None) -> Iterator[tuple[float, int]]:
            for distance, number in itertools.islice(tree.nearest(target, weights), limit):
                yield distance + handicap, number

        # A caller that turns a choice of family down would turn down its repeats too.
        searches = [
            search(tree, handicap, None if choice is None else 1)
            for (handicap, choice), tree in self._trees.items()
        ]
        return (self._candidates[number] for _, number in heapq.merge(*searches))


class Catalogue:
    """Every entry that applies to one device, or those of some `origins` only."""

    def __init__(
        self, identity: Identity, folder: Path | None = None, origins: Collection[str] | None = None
    ) -> None:
        origins = _usual_origins() if origins is None else origins
        self._found: dict[tuple[str, str], list[Found]] = defaultdict(list)
        self._indexes: dict[tuple[str, str, int], _Index] = {}
        self._user_file = user_file(identity, folder)
        self._rejected: set[tuple[Path, tuple[str, ...]]] = set()
        for origin, path in _own_files(identity, folder, origins):
            for entry in _entries_in(path):
                self._found[entry.family, entry.dtype].append(Found(entry, origin, path))
        for level in _derived_levels(identity, origins):
            for entry, path in derive(level, {path: _entries_in(path) for path in level.voters}):
                self._found[entry.family, entry.dtype].append(Found(entry, level.origin, path))

    def __iter__(self) -> Iterator[Found]:
        return (found for group in self._found.values() for found in group)

    def prefer(self, entries: Iterable[Entry]) -> None:
        """Put entries first, as if they were in the user's file."""
        for entry in entries:
            self._found[entry.family, entry.dtype].insert(0, Found(entry, "user", self._user_file))
        self._indexes = {}

    def preferring(self, entries: Iterable[Entry]) -> Catalogue:
        """A copy that has these entries first."""
        other = copy.copy(self)
        other._found = defaultdict(list, {key: list(each) for key, each in self._found.items()})
        other._rejected = set(self._rejected)
        other.prefer(entries)
        return other

    def has_own(self, entry: Entry) -> bool:
        """Whether these parameters, tuned on this very device, are what the entry's key finds."""
        for found in self.own(entry.family, entry.dtype):
            if found.entry.key == entry.key:
                return found.entry.parameters == entry.parameters
        return False

    def own(self, family: str, dtype: str) -> list[Found]:
        """The entries that were measured on this very device, the user's first."""
        group = self._found.get((family, dtype), ())
        return [found for found in group if found.origin in ("user", "device")]

    def ranked(
        self, family: str, dtype: str, shape_class: str, weights: Sequence[float]
    ) -> Iterator[Found]:
        """The entries of a family, the best guess for `shape_class` first, found on demand.

        Of an operation's entries that choose the same family, each level gives only its nearest.
        """
        key, indexes = (family, dtype, len(weights)), self._indexes
        if key not in indexes:
            names = dtype, *_ALIKE.get(dtype, ())
            candidates = [found for name in names for found in self._found.get((family, name), ())]
            indexes[key] = _Index(candidates, dtype, len(weights))
        return indexes[key].ranked(shape_class, weights)

    def reject(self, found: Found, cause: str) -> None:
        """Say, once, why an entry cannot be used."""
        if (found.path, found.entry.key) not in self._rejected:
            self._rejected.add((found.path, found.entry.key))
            # It is nobody's fault if an entry tuned on another device does not fit this one.
            level = logging.WARNING if found.origin in ("user", "device") else logging.INFO
            logger.log(
                level, "ignoring the entry %r in %s: %s", str(found.entry), found.path, cause
            )
