"""`clblas check`: every routine on the user's device, with the parameters in use."""

from __future__ import annotations

import importlib.metadata
import math
import platform
import sys
import time
from collections.abc import Sequence

import click

from clblas.cli.devices import facts_about
from clblas.cli.first_launch import crash_at_start
from clblas.cli.terminal import device_option, precision_option, printable, table
from clblas.core.elements import BY_PREFIX, Element
from clblas.families.registry import self_checks_for
from clblas.runtime.defects import defect_of
from clblas.runtime.devices import Device
from clblas.runtime.selection import find_device
from clblas.tuning.jobs import Failure
from clblas.tuning.pool import Pool, Worker
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, awkward, elements_of, parse_routine

_SECONDS_FOR_A_ROUTINE = 300


@click.command()
@device_option
@click.option(
    "--routine", "routines", multiple=True, metavar="R", help="Only this routine. May be repeated."
)
@precision_option
def check(device: str | None, routines: Sequence[str], precisions: Sequence[str]) -> None:
    """Compare every routine with numpy, and print what a bug report needs.

    The self-checks of a vendor's own kernels come first. Then each routine runs in single precision
    and in one other that it takes, unless --precision says which.
    """
    start = time.monotonic()
    named = [parse_routine(name) for name in routines or RECIPES]
    packages = ", ".join(f"{name} {_version(name)}" for name in ("clblas", "pyopencl", "numpy"))
    facts = {
        "system": f"{platform.platform()}, Python {platform.python_version()}",
        "packages": packages,
    }
    if crash := crash_at_start(device):
        click.echo(table([[*fact] for fact in facts.items()]))
        click.echo("\nFAILED: " + "\n".join(map(printable, crash.splitlines())))
        sys.exit(1)
    chosen = find_device(device)
    facts["device"] = chosen.name
    if defect := defect_of(chosen.handle):
        facts["fault"] = defect
    facts |= facts_about(chosen) | _run_self_checks(chosen)
    click.echo(table([[*fact] for fact in facts.items()]))
    jobs = [
        (routine, element)
        for turn, (routine, own) in enumerate(named)
        for element in ([own] if own else _elements(chosen, routine, precisions, turn))
    ]
    if not jobs:
        raise click.ClickException(f"{chosen.name} can run nothing that matches these options")

    # Workers keep a crash in the driver from taking the report with it.
    with (
        Pool(chosen, math.inf) as pool,
        click.progressbar(
            length=len(jobs), file=sys.stderr, hidden=not sys.stderr.isatty()
        ) as progress,
    ):

        def run(worker: Worker, job: tuple[str, Element]) -> Failure | None:
            failure: Failure | None = worker.ask(
                "check", _cases(*job), limit=_SECONDS_FOR_A_ROUTINE
            )
            progress.update(1)
            return failure

        failures = pool.teams(1)[0].in_parallel(run, jobs)
    for (routine, element), failure in zip(jobs, failures, strict=True):
        if failure:
            click.echo(
                f"\nFAILED {routine} in {element}: "
                + "\n".join(map(printable, failure.cause.splitlines()))
            )
    failed = sum(map(bool, failures))
    click.echo(
        f"\n{len(jobs) - failed} passed and {failed} failed, in {time.monotonic() - start:.0f} s"
    )
    if failed:
        sys.exit(1)


def _run_self_checks(device: Device) -> dict[str, str]:
    failures = {each.name: each.failure(device) for each in self_checks_for(device)}
    verdicts = {name: f"off: {failure}" if failure else "on" for name, failure in failures.items()}
    return verdicts or {"tensor cores": "none that clblas can use"}


def _elements(device: Device, routine: str, precisions: Sequence[str], turn: int) -> list[Element]:
    """Building kernels takes most of the time, so routines take turns with the other types."""
    usable = [e for e in elements_of(routine) if device.has_float64 or not e.is_double]
    if precisions or not usable:
        return [BY_PREFIX[prefix] for prefix in precisions if BY_PREFIX[prefix] in usable]
    first, *others = usable
    return [first, *([others[turn % len(others)]] if others else [])]


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        # It runs from a checkout on the path.
        return "(not installed)"


def _cases(routine: str, element: Element) -> list[Case]:
    recipe = RECIPES[routine]
    first, *others = (
        Case(routine, element, recipe.small, variant, True) for variant in recipe.variants
    )
    return [first, awkward(first)[0], *others[-1:]]
