"""Derives the files for architectures, vendors and device types from those for devices."""

from __future__ import annotations

import dataclasses
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from clblas.database.entries import DatabaseError, Entry
from clblas.database.files import FORMAT, DatabaseFile, read_file, write_file
from clblas.database.lookup import SHIPPED_LEVELS


def derive(folder: Path, applies: Callable[[Entry, str], bool]) -> dict[Path, DatabaseFile]:
    """Each wider file, with for each key the parameters that most of its devices have.

    `applies` says whether an entry can be of use at a level.
    """
    votes: dict[Path, dict[tuple[str, ...], list[Entry]]] = defaultdict(lambda: defaultdict(list))
    sources: dict[Path, list[str]] = defaultdict(list)
    for path in sorted((folder / SHIPPED_LEVELS["device"]).glob("*.json")):
        try:
            contents = read_file(path)
            identity = contents.identity
        except DatabaseError as error:
            raise DatabaseError(f"cannot use {path}: {error}") from None
        entries, _ = contents.entries()
        for level, name in identity._asdict().items():
            if level != "device" and name is not None:
                target = folder / SHIPPED_LEVELS[level] / f"{name}.json"
                sources[target].append(identity.device)
                for entry in entries:
                    if applies(entry, level):
                        votes[target][entry.key].append(entry)

    derived = {}
    for target, devices in sources.items():
        derived[target] = DatabaseFile({"format": FORMAT, "derived_from": devices})
        derived[target].put(_commonest(entries) for entries in votes[target].values())
    return derived


def write_derived(folder: Path, applies: Callable[[Entry, str], bool]) -> list[Path]:
    derived = derive(folder, applies)
    for path, contents in derived.items():
        path.parent.mkdir(exist_ok=True)
        write_file(path, contents)
    return list(derived)


def _commonest(entries: list[Entry]) -> Entry:
    counts = Counter(_spelling(entry) for entry in entries)
    winner = max(entries, key=lambda entry: counts[_spelling(entry)])
    # What was measured holds for one device, and stays in that device's file.
    return dataclasses.replace(winner, seconds=None, problem=None, driver=None)


def _spelling(entry: Entry) -> str:
    return json.dumps(entry.parameters, sort_keys=True)
