"""`clblas bench-auto`: how well `clblas.auto` chooses its side."""

from __future__ import annotations

import copy
import functools
import timeit
from collections.abc import Iterator, Sequence
from typing import Any

import click

from clblas.cli.terminal import duration
from clblas.interop.forms import SCIPY_FORMS, Form
from clblas.interop.sides import usable_device
from clblas.runtime.trace import trace
from clblas.tuning.host_calls import (
    best_seconds,
    even_lengths,
    host_arguments,
    problem_name,
    thin_lengths,
)
from clblas.workloads.trial import SPIN_SECONDS, wait_awake

_FORMS = {form.name: form for form in SCIPY_FORMS if form.signature.level}
_USUAL = "dgemm", "dtrsm", "dgemv", "daxpy"
# By level.
_TINY_WORK = {1: 64, 2: 1089, 3: 512}
_WORKS = {1: (2**21, 2**24), 2: (2**21, 2**24), 3: (2**24, 2**27, 2**30, 2**32)}
_LONG, _THIN = 3000, (16, 200)
_TINY_CALLS, _TINY_ROUNDS = 200, 100
_ROW = "{:<28}{:>10}{:>10}{:>10}  {:<8}{}"


@click.command()
@click.option(
    "--routine",
    "routines",
    multiple=True,
    type=click.Choice(list(_FORMS)),
    metavar="R",
    help=f"By default {', '.join(_USUAL)}. May be repeated.",
)
def bench_auto(routines: Sequence[str]) -> None:
    """Time clblas.auto beside SciPy and the default device, on host arrays.

    The last column is its speed over the faster side's, or for a tiny call the time that it adds.
    """
    from clblas import auto

    if (device := usable_device()) is None:
        raise click.ClickException("there is no device to compare with")
    click.echo(f"{device.name}, {device.driver}\n")
    click.echo(_ROW.format("case", "SciPy", "device", "auto", "side", "of the faster"))
    for form in (_FORMS[name] for name in routines or _USUAL):
        on_host, chooser = form.scipys, getattr(auto, form.name)
        click.echo(_tiny_row(form, on_host, chooser))
        for lengths, order in _cases(form):
            name = problem_name(form, lengths) + " by rows" * (order == "C")
            click.echo(_row(name, form, chooser, host_arguments(form, lengths, order)))


def _cases(form: Form) -> Iterator[tuple[dict[str, int], str]]:
    level = form.signature.level
    ladder = [even_lengths(form, work) for work in _WORKS[level]]
    yield from ((lengths, "F") for lengths in ladder)
    if level == 3:
        yield from ((each, "F") for thin in _THIN if (each := thin_lengths(form, _LONG, thin)))
    if level > 1:
        yield ladder[-2], "C"


def _tiny_row(form: Form, on_host: Any, chooser: Any) -> str:
    lengths = even_lengths(form, _TINY_WORK[form.signature.level])
    # SciPy is quickest with arguments by position.
    bound = chooser.__signature__.bind(**host_arguments(form, lengths))
    bound.apply_defaults()
    calls = [functools.partial(routine, *bound.args) for routine in (on_host, chooser)]
    rounds = [[timeit.timeit(c, number=_TINY_CALLS) for c in calls] for _ in range(_TINY_ROUNDS)]
    host, auto = (min(times) / _TINY_CALLS for times in zip(*rounds, strict=True))
    added = f"+{(auto - host) * 1e6:.2f} us"
    return _ROW.format(
        problem_name(form, lengths), duration(host), "-", duration(auto), "host", added
    )


def _row(name: str, form: Form, chooser: Any, arguments: dict[str, Any]) -> str:
    with trace() as launches:
        chooser(**copy.deepcopy(arguments))
    side = "host" if launches[0].family == "host" else "device"
    host, device, auto = float("inf"), float("inf"), float("inf")
    for _ in range(2):
        host = min(host, best_seconds(form, form.scipys, arguments))
        if side == "host":
            auto = min(auto, best_seconds(form, chooser, arguments))
        wait_awake(SPIN_SECONDS)
        device = min(device, best_seconds(form, form.routine, arguments))
        if side == "device":
            auto = min(auto, best_seconds(form, chooser, arguments))
    return _ROW.format(
        name, *map(duration, (host, device, auto)), side, f"{min(host, device) / auto:.2f}"
    )
