"""The `clblas-tune` command."""

from __future__ import annotations

import math
import time
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Display

from clblas import tuning
from clblas.cli.terminal import (
    OutputFile,
    SizeType,
    database_option,
    device_option,
    duration,
    plain_errors,
    precision_option,
    table,
)
from clblas.database.lookup import user_file, user_folder
from clblas.runtime.selection import find_device
from clblas.tuning.run import DEFAULT_BUDGET
from clblas.tuning.strategies import STRATEGIES

_INTERRUPTED = 130


class _Shown(tuning.Progress):
    """A line for each problem, and on a terminal a live bar below them."""

    def __init__(self, budget: float) -> None:
        console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        self.display = Display(
            *columns, console=console, transient=True, disable=not console.is_terminal
        )
        self._bar = self.display.add_task("starting", total=budget)
        self._start = time.monotonic()

    def started(self, problem: str, number: int, total: int) -> None:
        self._heading, self._tried, self._best = f"[{number}/{total}] {problem}", 0, math.inf
        self.display.update(self._bar, description=self._heading)

    def measured(self, problem: str, measurement: tuning.Measurement) -> None:
        self._tried += 1
        if measurement.seconds and measurement.seconds < self._best:
            self._best = measurement.seconds
            if self.display.disable:
                click.echo(f"{self._heading}: candidate {self._tried} takes {duration(self._best)}")
        best = duration(self._best) if self._best < math.inf else "none yet"
        description = f"{self._heading}: {self._tried} tried, best {best}"
        self.display.update(
            self._bar, completed=time.monotonic() - self._start, description=description
        )

    def finished(self, outcome: tuning.Outcome) -> None:
        failed = sum(measurement.failure is not None for measurement in outcome.measurements)
        result = outcome.note or f"{duration(outcome.before)} -> {duration(outcome.after)}"
        counts = f"{len(outcome.measurements)} measured, {failed} failed"
        self.display.console.print(f"{self._heading}: {result} ({counts})")


@click.command()
@device_option
@click.option(
    "--routine",
    "routines",
    multiple=True,
    metavar="R",
    help="Such as gemm, or dgemm for one precision. May be repeated.",
)
@precision_option
@click.option(
    "--size",
    "sizes",
    multiple=True,
    type=SizeType(),
    help="A shape of your own, for gemm or for --routine. May be repeated.",
)
@click.option(
    "--family",
    "families",
    multiple=True,
    metavar="F",
    help="Search only this kernel family. May be repeated.",
)
@click.option(
    "--budget",
    default=DEFAULT_BUDGET,
    show_default=True,
    metavar="SECONDS",
    help="How long to take in all.",
)
@click.option("--strategy", default="pso", show_default=True, type=click.Choice(list(STRATEGIES)))
@click.option(
    "--seed", default=0, show_default=True, metavar="N", help="For the search's random choices."
)
@database_option
@click.option(
    "--report", type=OutputFile(is_plot=True), help="Write an HTML report with plots to this file."
)
@click.version_option(package_name="clblas")
def tune(database: Path | None, report: Path | None, **options: Any) -> None:
    """Find the fastest kernel parameters for a device. The next Python process uses them.

    With no options it tunes the default device for everything, the most valuable first.
    If it is interrupted, the same command resumes.
    """
    with plain_errors():
        device, folder = find_device(options["device"]), database or user_folder()
        click.echo(f"Tuning {device.name} ({device.driver}) for up to {options['budget']:g} s")
        shown = _Shown(options["budget"])
        try:
            with shown.display:
                results = tuning.tune(**options, database=folder, progress=shown)
        except KeyboardInterrupt:
            click.echo("Interrupted. Nothing is lost: the same command resumes.", err=True)
            raise SystemExit(_INTERRUPTED) from None
        _summarise(results, user_file(device.identity, folder))
        if report:
            from clblas.tuning.report import write_report

            write_report(results, report)
            click.echo(f"The report is in {report}")
        if results.outcomes and all(outcome.after is None for outcome in results.outcomes):
            raise click.ClickException("nothing could be measured")


def _summarise(results: tuning.Results, path: Path) -> None:
    rows = [["problem", "before", "after", "speed-up", "family"]]
    for outcome in results.outcomes:
        gain = f"{outcome.before / outcome.after:.2f}" if outcome.before and outcome.after else "-"
        rows.append(
            [
                outcome.problem,
                duration(outcome.before),
                duration(outcome.after),
                gain,
                outcome.family or "-",
            ]
        )
    if results.outcomes:
        click.echo(f"\n{table(rows)}\n")
    if results.entries:
        click.echo(f"Stored {len(results.entries)} entries in {path}")
    else:
        click.echo("Nothing new was stored.")
    if results.unreached:
        click.echo(f"Not reached: {', '.join(results.unreached)}")
        click.echo("The same command goes on with those.")
