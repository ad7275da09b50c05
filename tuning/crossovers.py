"""Measures from what size a call on host memory is faster on the device than in SciPy."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from clblas.core.errors import ArgumentValueError, OutOfMemoryError
from clblas.database.crossovers import NEVER, Crossover, crossover_family
from clblas.database.entries import Entry
from clblas.database.lookup import Catalogue, user_file
from clblas.dispatch.operation import forget_catalogues, set_catalogue
from clblas.interop.forms import LAPACK_FORMS, SCIPY_FORMS, Form
from clblas.interop.sides import LEAST_WORK, cost_of
from clblas.routines.blas.names import standard_name
from clblas.runtime.devices import Device
from clblas.runtime.selection import new_queue
from clblas.tuning.host_calls import (
    best_seconds,
    even_lengths,
    host_arguments,
    problem_name,
    thin_lengths,
)
from clblas.tuning.results import store
from clblas.workloads.recipes import parse_routine
from clblas.workloads.trial import SPIN_SECONDS, wait_awake

# The largest calls: an operand's bytes in levels 1 and 2, and real multiply-adds in level 3.
_LARGEST_BYTES, _LARGEST_WORK = 2**27, 2**33
# Thin calls have this many bytes in their square matrix.
_THIN_BYTES, _THIN_LENGTHS = 2**27, (512, 128, 32, 8, 2)
# Each call has this share of the work of the one before.
_STEP = 1 / 4

Lengths = Mapping[str, int]


class Timing(NamedTuple):
    work: float
    entries: float
    host_seconds: float
    device_seconds: float

    @property
    def saving(self) -> float:
        return self.host_seconds - self.device_seconds


def forms_to_measure(
    device: Device, folder: Path, routines: Sequence[str], precisions: Sequence[str]
) -> list[Form]:
    """Those that the user has not measured come first, and among them gemm and then level 3."""
    of_lapack = {name for form in LAPACK_FORMS for name in (form.name, form.stem)}
    named = [parse_routine(name) for name in routines if name not in of_lapack]

    def is_wanted(form: Form) -> bool:
        has_precision = not precisions or form.element.prefix in precisions
        if form.is_lapack and routines:
            return form.name in routines or (form.stem in routines and has_precision)
        return (not routines and has_precision) or any(
            standard_name(stem, form.element) == form.name
            and (element is form.element if element else has_precision)
            for stem, element in named
        )

    forms = [
        form
        for form in SCIPY_FORMS
        if form.signature.level
        and (form.is_lapack or form.name == standard_name(form.stem, form.element))
        and (device.has_float64 or not form.element.is_double)
        and is_wanted(form)
    ]
    own = Catalogue(device.identity, folder, ["user"])

    def rank(form: Form) -> tuple[bool, int, bool]:
        is_measured = bool(own.own(crossover_family(form.stem), form.element.name))
        return is_measured, -form.signature.level, form.stem != "gemm"

    return sorted(forms, key=rank)


def measure_crossovers(
    device: Device, folder: Path, forms: Sequence[Form], seconds: float
) -> Iterator[tuple[Form, Entry]]:
    """Store the forms' crossovers one by one. None is begun once `seconds` have passed."""
    if not 0 < seconds < float("inf"):
        raise ArgumentValueError(f"budget is {seconds}, but must be a positive number of seconds")
    deadline, queue = time.monotonic() + seconds, new_queue(device)
    store(path := user_file(device.identity, folder), device, [])

    def timing(form: Form, lengths: Lengths) -> Timing:
        arguments = host_arguments(form, lengths)
        wait_awake(SPIN_SECONDS)
        try:
            on_device = best_seconds(form, form.routine, arguments | {"queue": queue})
        except OutOfMemoryError:
            on_device = float("inf")
        cost = cost_of(form.signature, lengths, reads_output=True)
        return Timing(*cost, best_seconds(form, form.scipys, arguments), on_device)

    set_catalogue(device, Catalogue(device.identity, folder))
    try:
        for form in forms:
            if time.monotonic() > deadline:
                return
            crossover, largest = find_crossover(form, timing)
            problem = problem_name(form, _even_ladder(form)[0])
            record = min(largest.host_seconds, largest.device_seconds), problem, device.driver
            entry = crossover.entry(form.stem, form.element.name, *record)
            store(path, device, [entry])
            yield form, entry
    finally:
        forget_catalogues()


def find_crossover(
    form: Form, timing: Callable[[Form, Lengths], Timing]
) -> tuple[Crossover, Timing]:
    """With the largest call's timing.

    It is the line through two calls on which the sides draw: one whose lengths are alike, and in
    level 3 a thin one, which has less work for each entry.
    """
    first, *smaller = _even_ladder(form)
    largest = timing(form, first)
    if largest.saving <= 0:
        return NEVER, largest
    work, entries = _draw(largest, (timing(form, lengths) for lengths in smaller))
    long = round((_THIN_BYTES / form.element.size) ** 0.5)
    ladder = [each for length in _THIN_LENGTHS if (each := thin_lengths(form, long, length))]
    if form.signature.level < 3 or not ladder:
        return Crossover(work), largest
    thin = (timing(form, lengths) for lengths in ladder)
    thin_work, thin_entries = _draw(next(thin), thin)
    slope = (thin_work - work) / (thin_entries - entries) if thin_entries > entries else 0
    overhead = max(work - max(slope, 0) * entries, LEAST_WORK[3])
    return Crossover(overhead, max((thin_work - overhead) / thin_entries, 0)), largest


def _even_ladder(form: Form) -> list[dict[str, int]]:
    level, element = form.signature.level, form.element
    work = _LARGEST_WORK / element.parts**2 if level == 3 else _LARGEST_BYTES / element.size
    ladder = []
    while work >= LEAST_WORK[level]:
        ladder.append(even_lengths(form, work))
        work *= _STEP
    return ladder


def _draw(larger: Timing, smaller_ones: Iterable[Timing]) -> tuple[float, float]:
    """The work and the entries at which the device stops winning, on the way down a ladder."""
    if larger.saving <= 0:
        # It lies beyond the ladder, and half a step is the best guess.
        return larger.work / _STEP**0.5, larger.entries
    for smaller in smaller_ones:
        if smaller.saving <= 0:
            share = larger.saving / (larger.saving - smaller.saving)
            return (
                larger.work + share * (smaller.work - larger.work),
                larger.entries + share * (smaller.entries - larger.entries),
            )
        larger = smaller
    return larger.work, larger.entries
