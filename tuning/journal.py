"""A record of each measurement as it arrives, from which an interrupted run resumes."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from clblas.database.entries import Entry
from clblas.dispatch.fingerprint import fingerprint
from clblas.runtime.devices import Device
from clblas.tuning.results import Measurement, Outcome
from clblas.tuning.schedule import Visit

# It changes whenever the records do.
_VERSION = 2


class Journal:
    """One JSON object a line. Without a path it lives in memory alone."""

    def __init__(self, path: Path | None = None, fingerprint: str = "") -> None:
        self._path = path
        self.measurements: dict[str, list[Measurement]] = defaultdict(list)
        self.outcomes: dict[str, Outcome] = {}
        self.visits: dict[str, list[Visit]] = {}
        # For each problem, how many of its measurements came before its latest outcome.
        self.judged: dict[str, int] = defaultdict(int)
        if path is None:
            return
        header = json.dumps({"fingerprint": fingerprint, "version": _VERSION}).encode()
        lines = path.read_bytes().splitlines() if path.exists() else []
        if lines[:1] != [header]:
            path.write_bytes(header)
            return
        for line in lines[1:]:
            # A kill may have cut a line short.
            with contextlib.suppress(ValueError, KeyError, TypeError):
                self._replay(json.loads(line))

    def add_measurement(self, problem: str, measurement: Measurement) -> None:
        self.measurements[problem].append(measurement)
        self._append({"problem": problem, "measurement": measurement})

    def add_outcome(self, outcome: Outcome, visit: Visit) -> None:
        self._keep(outcome, visit)
        summary = dataclasses.asdict(dataclasses.replace(outcome, measurements=[]))
        self._append({"problem": outcome.problem, "outcome": summary, "visit": visit})

    @property
    def entries(self) -> list[Entry]:
        return [entry for outcome in self.outcomes.values() for entry in outcome.entries]

    def so_far(self, problem: str) -> Outcome:
        """A copy of a problem's outcome, with every measurement to date."""
        outcome = self.outcomes.get(problem) or Outcome(problem)
        return dataclasses.replace(outcome, measurements=list(self.measurements[problem]))

    def forget(self, problem: str) -> None:
        self._drop(problem)
        self._append({"problem": problem, "is_forgotten": True})

    def discard(self) -> None:
        if self._path is not None:
            self._path.unlink(missing_ok=True)

    def _append(self, record: dict[str, Any]) -> None:
        if self._path is not None:
            with self._path.open("a", encoding="utf-8") as stream:
                stream.write("\n" + json.dumps(record))

    def _replay(self, record: dict[str, Any]) -> None:
        problem = record["problem"]
        if "is_forgotten" in record:
            self._drop(problem)
            return
        if "measurement" in record:
            self.measurements[problem].append(Measurement(*record["measurement"]))
            return
        outcome = Outcome(**record["outcome"])
        outcome.entries = [Entry.from_json(entry) for entry in record["outcome"]["entries"]]
        if outcome.spread:
            outcome.spread = outcome.spread[0], outcome.spread[1]
        self._keep(outcome, Visit(*record["visit"]))

    def _drop(self, problem: str) -> None:
        for records in self.measurements, self.outcomes, self.visits, self.judged:
            records.pop(problem, None)

    def _keep(self, outcome: Outcome, visit: Visit) -> None:
        # Problems of one shape class share their entries, and the latest verdict stands.
        keys, problem = {entry.key for entry in outcome.entries}, outcome.problem
        for other in self.outcomes.values():
            other.entries = [entry for entry in other.entries if entry.key not in keys]
        outcome.measurements = self.measurements[problem]
        self.outcomes[problem], self.judged[problem] = outcome, len(outcome.measurements)
        self.visits.setdefault(problem, []).append(visit)


def open_journal(folder: Path, device: Device, options: object) -> Journal:
    """The journal of runs with these options. It starts afresh if kernels or driver changed."""
    folder.mkdir(parents=True, exist_ok=True)
    name = hashlib.sha256(repr(options).encode()).hexdigest()[:12]
    return Journal(folder / f"{device.identity.device}.{name}.journal", fingerprint(device))
