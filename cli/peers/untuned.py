"""clblas itself without the user's entries: the yardstick for what tuning has gained."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from clblas.cli.peers.peer import Contestant
from clblas.database.lookup import Catalogue
from clblas.dispatch.operation import set_catalogue
from clblas.runtime.devices import Device
from clblas.runtime.selection import new_queue
from clblas.runtime.workspaces import workspace_of
from clblas.workloads.case import Case, Work
from clblas.workloads.trial import Trial


class Untuned:
    """It takes entries of these `origins` only, and with none the built-in defaults."""

    def __init__(self, name: str, device: Device, origins: Collection[str]) -> None:
        self.name, self._queue = name, new_queue(device)
        # Catalogues are kept by device and plans by queue. With a twin of each, both sides make
        # ordinary calls, and neither has to plan again when their turns change.
        twin = dataclasses.replace(device, name=f"{device.name} ({name})")
        workspace_of(self._queue).device = twin
        set_catalogue(twin, Catalogue(device.identity, origins=origins))

    def contestant(self, case: Case, work: Work) -> Contestant:
        trial = Trial(case, self._queue, work=work)
        if fault := trial.fault():
            raise RuntimeError(fault)
        return Contestant(trial.run, self._queue.finish)
