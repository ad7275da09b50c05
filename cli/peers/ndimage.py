"""SciPy's image filters."""

from __future__ import annotations

import functools

from clblas.cli.peers.peer import Contestant
from clblas.workloads.case import Case, Work


class Ndimage:
    name = "SciPy"

    def __init__(self) -> None:
        from scipy import ndimage

        self._calls = {"gaussian_filter": ndimage.gaussian_filter, "sobel": ndimage.sobel}

    def contestant(self, case: Case, work: Work) -> Contestant | None:
        if case.routine not in self._calls or case.element.is_narrow:
            return None
        settings = dict(work.arguments)
        call = functools.partial(self._calls[case.routine], settings.pop("x"), **settings)
        return Contestant(call, lambda: None, call)
