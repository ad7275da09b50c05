"""SciPy's image filters and Fourier transforms, and CuPy's transforms and random numbers."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from clblas.cli.peers.cublas import cupy_on
from clblas.cli.peers.peer import Contestant
from clblas.workloads.case import Case, Work

_TRANSFORMS = {"fft": "fftn", "fft2": "fftn", "fft3": "fftn", "rfft": "rfftn", "irfft": "irfftn"}
_DRAWS = {"uniform": "random", "normal": "standard_normal"}


def scipy_contestant(case: Case, work: Work) -> Contestant | None:
    from scipy import fft, ndimage

    settings = dict(work.arguments)
    if case.routine in _TRANSFORMS:
        call = _transform(fft, case, work, settings["x"], workers=-1)
    elif case.routine in ("gaussian_filter", "sobel") and not case.element.is_narrow:
        call = functools.partial(getattr(ndimage, case.routine), settings.pop("x"), **settings)
    else:
        return None
    return Contestant(call, lambda: None, call)


def draws(np: Any, case: Case) -> Callable[[], Any] | None:
    """The same draw from numpy's or CuPy's default generator, into an array that is kept."""
    if case.routine not in _DRAWS or case.element.is_narrow:
        return None
    method, dtype = getattr(np.random.default_rng(0), _DRAWS[case.routine]), case.element.dtype
    return functools.partial(method, dtype=dtype, out=np.empty(case.size, dtype))


class CuPy:
    name = "CuPy"

    def __init__(self, device_name: str) -> None:
        self._cupy = cupy_on(device_name)

    def contestant(self, case: Case, work: Work) -> Contestant | None:
        cupy, finish = self._cupy, self._cupy.cuda.runtime.deviceSynchronize
        if case.routine in _TRANSFORMS:
            call = _transform(cupy.fft, case, work, cupy.asarray(work.arguments["x"]))
            return Contestant(call, finish, lambda: call().get())
        return Contestant(draw, finish) if (draw := draws(cupy, case)) else None


def _transform(module: Any, case: Case, work: Work, x: Any, **options: Any) -> Callable[[], Any]:
    function, given = getattr(module, _TRANSFORMS[case.routine]), work.arguments
    return functools.partial(function, x, given["lengths"], given["axes"], **options)
