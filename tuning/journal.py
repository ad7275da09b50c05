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


class Journal:
    """One JSON object a line. Without a path it lives in memory alone."""

    def __init__(self, path: Path | None = None, fingerprint: str = "") -> None:
        self._path = path
        self.measurements: dict[str, list[Measurement]] = defaultdict(list)
        self.outcomes: dict[str, Outcome] = {}
        if path is None:
            return
        header = json.dumps({"fingerprint": fingerprint}).encode()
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

    def add_outcome(self, outcome: Outcome) -> None:
        self.outcomes[outcome.problem] = outcome
        summary = dataclasses.asdict(dataclasses.replace(outcome, measurements=[]))
        self._append({"problem": outcome.problem, "outcome": summary})

    def discard(self) -> None:
        if self._path is not None:
            self._path.unlink(missing_ok=True)

    def _append(self, record: dict[str, Any]) -> None:
        if self._path is not None:
            with self._path.open("a", encoding="utf-8") as stream:
                stream.write("\n" + json.dumps(record))

    def _replay(self, record: dict[str, Any]) -> None:
        problem = record["problem"]
        if "measurement" in record:
            self.measurements[problem].append(Measurement(*record["measurement"]))
            return
        outcome = Outcome(**record["outcome"])
        outcome.entries = [Entry.from_json(entry) for entry in record["outcome"]["entries"]]
        outcome.measurements = self.measurements[problem]
        self.outcomes[problem] = outcome


def open_journal(folder: Path, device: Device, options: object) -> Journal:
    """The journal of runs with these options. It starts afresh if kernels or driver changed."""
    folder.mkdir(parents=True, exist_ok=True)
    name = hashlib.sha256(repr(options).encode()).hexdigest()[:12]
    return Journal(folder / f"{device.identity.device}.{name}.journal", fingerprint(device))
