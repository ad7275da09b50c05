"""Finds the entries that apply to a device, and ranks them for a shape class."""

from __future__ import annotations

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs

from clblas.database.entries import DatabaseError, Entry, class_distance
from clblas.database.files import read_file
from clblas.database.identity import Identity

logger = logging.getLogger("clblas")

SHIPPED_FOLDER = Path(__file__).parent
SHIPPED_LEVELS = {
    "device": "devices",
    "architecture": "architectures",
    "vendor": "vendors",
    "default": "defaults",
}

# In doublings of the size. An entry tuned for a very different shape, even on this device, is a
# worse guess than one tuned for this shape on a similar device.
_HANDICAP = {"user": 0.0, "device": 0.0, "architecture": 1.5, "vendor": 3.0, "default": 3.0}
# The two 16-bit types move and multiply alike, so one may use what was tuned for the other.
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


def files_for(identity: Identity, folder: Path | None = None) -> Iterator[tuple[str, Path]]:
    """The origin and path of each file that exists for a device, in look-up order."""
    paths = {"user": user_file(identity, folder)}
    for origin, name in identity._asdict().items():
        if name is not None:
            paths[origin] = SHIPPED_FOLDER / SHIPPED_LEVELS[origin] / f"{name}.json"
    return ((origin, path) for origin, path in paths.items() if os.path.lexists(path))


class Catalogue:
    """Every entry that applies to one device."""

    def __init__(self, identity: Identity, folder: Path | None = None) -> None:
        self._found: dict[tuple[str, str], list[Found]] = defaultdict(list)
        self._user_file = user_file(identity, folder)
        self._rejected: set[tuple[Path, tuple[str, ...]]] = set()
        for origin, path in files_for(identity, folder):
            try:
                entries, faults = read_file(path).entries()
            except DatabaseError as error:
                logger.warning("ignoring %s: %s", path, error)
                continue
            if faults:
                others = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
                logger.warning("ignoring part of %s: %s%s", path, faults[0], others)
            for entry in entries:
                self._found[entry.family, entry.dtype].append(Found(entry, origin, path))

    def __iter__(self) -> Iterator[Found]:
        return (found for group in self._found.values() for found in group)

    def prefer(self, entries: Iterable[Entry]) -> None:
        """Put entries first, as if they were in the user's file."""
        for entry in entries:
            self._found[entry.family, entry.dtype].insert(0, Found(entry, "user", self._user_file))

    def has_own(self, entry: Entry) -> bool:
        """Whether these parameters, tuned on this very device, are what the entry's key finds."""
        for found in self._found.get((entry.family, entry.dtype), ()):
            if found.entry.key == entry.key:
                is_own = found.origin in ("user", "device")
                return is_own and found.entry.parameters == entry.parameters
        return False

    def ranked(
        self, family: str, dtype: str, shape_class: str, weights: Sequence[float]
    ) -> list[Found]:
        """The entries of a family, the best guess for `shape_class` first."""

        def distance(found: Found) -> float:
            borrowed = _BORROWED if found.entry.dtype != dtype else 0
            apart = class_distance(found.entry.shape_class, shape_class, weights)
            return apart + _HANDICAP[found.origin] + borrowed

        names = dtype, *_ALIKE.get(dtype, ())
        return sorted(
            (found for name in names for found in self._found.get((family, name), ())), key=distance
        )

    def reject(self, found: Found, cause: str) -> None:
        """Say, once, why an entry cannot be used."""
        if (found.path, found.entry.key) not in self._rejected:
            self._rejected.add((found.path, found.entry.key))
            # It is nobody's fault if an entry tuned on another device does not fit this one.
            level = logging.WARNING if found.origin in ("user", "device") else logging.INFO
            logger.log(
                level, "ignoring the entry %r in %s: %s", str(found.entry), found.path, cause
            )
