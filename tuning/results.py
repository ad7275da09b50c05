"""What a tuning run found."""

from __future__ import annotations

import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from clblas.core.errors import ArgumentValueError
from clblas.database.entries import DatabaseError, Entry
from clblas.database.files import store_entries
from clblas.database.lookup import user_file
from clblas.dispatch.operation import catalogue_of, set_catalogue
from clblas.runtime.devices import Device


class Measurement(NamedTuple):
    """A candidate's time, or else why it has none."""

    family: str
    parameters: dict[str, int]
    seconds: float | None
    failure: str | None = None


@dataclass
class Outcome:
    """How one problem fared. Times are in seconds, and None where none could be taken."""

    problem: str
    before: float | None = None
    after: float | None = None
    family: str | None = None
    entries: list[Entry] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)
    note: str = ""
    # If the parameters changed, the least and the greatest speed-up in a fresh comparison's rounds.
    spread: tuple[float, float] | None = None
    # False while it has had only a quick look.
    is_finished: bool = False

    @property
    def gain(self) -> float | None:
        return self.before / self.after if self.before and self.after else None


@dataclass
class Results:
    _device: Device = field(repr=False)
    outcomes: list[Outcome] = field(default_factory=list)
    # The problems that the budget did not reach.
    unreached: list[str] = field(default_factory=list)
    # Whether other programs took much of the processor meanwhile.
    was_busy: bool = False
    # For a program: the seconds that all calls of each problem took before tuning.
    program_seconds: dict[str, float] = field(default_factory=dict)

    @property
    def gain(self) -> float | None:
        """The geometric mean of the speed-ups, with 1 for each problem that kept its parameters."""
        gains = [outcome.gain for outcome in self.outcomes if outcome.gain]
        return statistics.geometric_mean(gains) if gains else None

    @property
    def program_gain(self) -> float | None:
        """The speed-up of a program's calls together, with 1 for each that was not tuned."""
        gains = {outcome.problem: outcome.gain or 1 for outcome in self.outcomes}
        after = sum(time / gains.get(name, 1) for name, time in self.program_seconds.items())
        return sum(self.program_seconds.values()) / after if after else None

    @property
    def device_name(self) -> str:
        return self._device.name

    @property
    def entries(self) -> list[Entry]:
        return [entry for outcome in self.outcomes for entry in outcome.entries]

    def apply(self) -> None:
        """Use the winners in this process, until `clblas.clear_cache()`."""
        catalogue = catalogue_of(self._device)
        catalogue.prefer(self.entries)
        set_catalogue(self._device, catalogue)

    def save(self, database: Path | str | None = None) -> Path:
        """Merge the winners into the device's file in a folder, by default the user's."""
        path = user_file(self._device.identity, None if database is None else Path(database))
        store(path, self._device, self.entries)
        return path


def store(path: Path, device: Device, entries: list[Entry]) -> None:
    try:
        store_entries(path, device.identity, entries)
    except (DatabaseError, OSError) as error:
        raise ArgumentValueError(
            f"cannot write to {path}: {error}. It is left as it is; mend it, move it away, or "
            "choose another folder"
        ) from None
