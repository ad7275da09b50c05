"""The `clblas-tune` command."""

from __future__ import annotations

import contextlib
import hashlib
import json
import shlex
import sys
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
    printable,
    table,
)
from clblas.database.crossovers import NEVER, Crossover
from clblas.database.lookup import user_file, user_folder
from clblas.interop.forms import Form
from clblas.runtime.devices import Device
from clblas.runtime.selection import find_device
from clblas.tuning.crossovers import forms_to_measure, measure_crossovers
from clblas.tuning.load import is_busy
from clblas.tuning.pool import usable_cores
from clblas.tuning.program import run_program
from clblas.tuning.run import DEFAULT_BUDGET
from clblas.tuning.strategies import STRATEGIES

_INTERRUPTED = 130
_NAMED_AT_MOST = 3
# A run for everything ends with the crossovers, if its budget has room for the slowest of them.
_CROSSOVERS_SHARE, _LONG_BUDGET = 0.15, 200


class _Shown(tuning.Progress):
    """A line for each turn, and on a terminal a live bar below them."""

    def __init__(self, budget: float) -> None:
        console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        self.display = Display(
            *columns, console=console, transient=True, disable=not console.is_terminal
        )
        self._bar = self.display.add_task("starting", total=budget)
        self._start = time.monotonic()
        self._headings: dict[str, str] = {}
        self._tried = 0

    def started(self, problem: str, number: int, total: int) -> None:
        self._headings[problem] = f"[{number}/{total}] {problem}"

    def measured(self, problem: str, measurement: tuning.Measurement) -> None:
        self._tried += 1
        description = f"{self._tried} candidates tried; {self._headings[problem]}"
        self.display.update(
            self._bar, completed=time.monotonic() - self._start, description=description
        )

    def finished(self, outcome: tuning.Outcome) -> None:
        failed = sum(measurement.failure is not None for measurement in outcome.measurements)
        result = duration(outcome.after)
        if outcome.before != outcome.after:
            result = f"{duration(outcome.before)} -> {result}"
        result = "\n".join(map(printable, (outcome.note or result).splitlines()))
        counts = f"{len(outcome.measurements)} measured, {failed} failed"
        self.display.console.print(f"{self._headings[outcome.problem]}: {result} ({counts})")


@click.command(context_settings={"allow_interspersed_args": False})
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
    "--like",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Tune the calls in this list, which was saved when a program was tuned.",
)
@click.option(
    "--crossovers",
    is_flag=True,
    help="Only measure from what size clblas.auto and the C library use the device.",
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
@click.argument("program", nargs=-1, type=click.UNPROCESSED)
def tune(program: tuple[str, ...], **options: Any) -> None:
    """Find the fastest kernel parameters for a device. The next Python process uses them.

    With no options it tunes the default device for everything, within the budget. After --, name
    a PROGRAM to run once, and to tune for its own calls. If it is interrupted, the same command
    resumes.
    """
    choosers = "like", "routines", "precisions", "sizes", "families", "crossovers"
    if (program or options["like"]) and sum(map(bool, [program, *map(options.get, choosers)])) > 1:
        raise click.UsageError("a program or --like chooses the calls, so no other option may")
    if not program:
        _tune(**options)
        return
    with plain_errors():
        options["like"] = _calls_of(program, options["device"], options["database"])
    # Standard output is the program's.
    with contextlib.redirect_stdout(sys.stderr):
        click.echo(f"To repeat this: {shlex.join(['clblas-tune', '--like', str(options['like'])])}")
        _tune(**options)


def _calls_of(program: tuple[str, ...], device: str | None, database: Path | None) -> Path:
    given = {"CLBLAS_DEVICE": device, "CLBLAS_DATABASE": database and database.absolute()}
    status, calls = run_program(program, {name: str(each) for name, each in given.items() if each})
    if status:
        click.echo("clblas-tune: the program failed, so nothing is tuned", err=True)
        # This is how a shell shows a signal.
        raise SystemExit(status if status > 0 else 128 - status)
    if not json.loads(calls)["calls"]:
        click.echo("clblas-tune: the program ran nothing on a device that can be tuned", err=True)
        raise SystemExit(0)
    folder = (database or user_folder()) / "programs"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{hashlib.sha256(calls).hexdigest()[:12]}.calls"
    path.write_bytes(calls)
    return path


def _tune(database: Path | None, report: Path | None, crossovers: bool, **options: Any) -> None:
    if crossovers and (options["sizes"] or options["families"] or report):
        raise click.UsageError("--crossovers takes no --size, --family or --report")
    with plain_errors():
        device, folder = find_device(options["device"]), database or user_folder()
        budget = options["budget"]
        click.echo(f"Tuning {device.name} ({device.driver}) for up to {budget:g} s")
        if is_busy(usable_cores()):
            click.echo("warning: other programs are using the processor; close them", err=True)
        forms = []
        if crossovers or not any(map(options.get, ("routines", "sizes", "families", "like"))):
            forms = forms_to_measure(device, folder, options["routines"], options["precisions"])
        if crossovers and not forms:
            raise click.ClickException("no routine that these options name has a crossover")
        share = 1 if crossovers else _CROSSOVERS_SHARE if forms and budget >= _LONG_BUDGET else 0
        try:
            if share < 1:
                kernels = options | {"budget": budget * (1 - share)}
                _tune_kernels(device, folder, kernels, report, _export_command(options, database))
            if share:
                _tune_crossovers(device, folder, forms, budget * share)
        except KeyboardInterrupt:
            click.echo("Interrupted. Nothing is lost: the same command resumes.", err=True)
            raise SystemExit(_INTERRUPTED) from None


def _tune_kernels(
    device: Device, folder: Path, options: dict[str, Any], report: Path | None, export_command: str
) -> None:
    shown = _Shown(options["budget"])
    with shown.display:
        results = tuning.tune(**options, database=folder, progress=shown)
    if report:
        from clblas.tuning.report import write_report

        write_report(results, report)
        click.echo(f"The report is in {report}")
    _summarise(results, user_file(device.identity, folder), export_command)
    if results.outcomes and all(outcome.after is None for outcome in results.outcomes):
        raise click.ClickException("nothing could be measured")


def _tune_crossovers(device: Device, folder: Path, forms: list[Form], seconds: float) -> None:
    click.echo("Measuring where calls on host arrays are faster")
    count = 0
    for form, entry in measure_crossovers(device, folder, forms, seconds):
        count += 1
        overhead, entry_cost = crossover = Crossover.of(entry)
        rule = f"on the device from a work of {overhead:.3g}"
        rule += f" + {entry_cost} for each entry" if entry_cost else ""
        click.echo(f"{form.name}: {'on the host' if crossover == NEVER else rule}")
    click.echo(f"Stored {count} of {len(forms)} crossovers in {user_file(device.identity, folder)}")
    if count < len(forms):
        click.echo("With --crossovers, clblas-tune goes on with the others.")


def _export_command(options: dict[str, Any], database: Path | None) -> str:
    words = ["clblas", "db", "export", "tuned.json"]
    for option, value in ("--device", options["device"]), ("--database", database):
        words += [option, str(value)] if value else []
    return shlex.join(words)


def _summarise(results: tuning.Results, path: Path, export_command: str) -> None:
    changed = [outcome for outcome in results.outcomes if outcome.before != outcome.after]
    seconds, total = results.program_seconds, sum(results.program_seconds.values())
    share = ["share"] if seconds else []
    rows = [["problem", *share, "before", "after", "speed-up", "spread", "family"]]
    rows += (
        [
            outcome.problem,
            *(f"{seconds[outcome.problem] / total:.0%}" for _ in share),
            duration(outcome.before),
            duration(outcome.after),
            f"{outcome.gain:.2f}" if outcome.gain else "-",
            "{:.2f} to {:.2f}".format(*outcome.spread) if outcome.spread else "-",
            outcome.family or "-",
        ]
        for outcome in (results.outcomes if seconds else changed)
    )
    click.echo(f"\n{table(rows)}\n" if len(rows) > 1 else "")
    if left := _what_is_left(results):
        click.echo(f"{left} The same command goes on with them.")
    if results.was_busy:
        undo = "run clblas db reset and " if results.entries else ""
        click.echo(
            "warning: the machine was busy, so these times and choices are unreliable. "
            f"When it is idle, {undo}tune again.",
            err=True,
        )
    if gain := results.program_gain:
        times = f"{duration(total)} -> {duration(total / gain)}"
        click.echo(f"Speed-up of the program's calls together: {gain:.2f} ({times}).")
    elif results.gain:
        count = sum(outcome.gain is not None for outcome in results.outcomes)
        click.echo(
            f"Overall speed-up: {results.gain:.2f}, the geometric mean of {_problems(count)}, "
            f"{len(changed)} with new parameters."
        )
    if results.entries:
        click.echo(f"Stored {len(results.entries)} entries in {path}")
        click.echo(f"To share them: {export_command}, and elsewhere clblas db import tuned.json")
    else:
        click.echo("Nothing new was stored.")


def _what_is_left(results: tuning.Results) -> str:
    parts, unreached = [], results.unreached
    if glanced := sum(not outcome.is_finished for outcome in results.outcomes):
        parts.append(f"Only a quick look: {_problems(glanced)}.")
    if unreached:
        names = [*unreached[:_NAMED_AT_MOST], *["..."] * (len(unreached) > _NAMED_AT_MOST)]
        parts.append(f"Not reached: {_problems(len(unreached))} ({'; '.join(names)}).")
    return " ".join(parts)


def _problems(count: int) -> str:
    return f"{count} problem{'s' * (count != 1)}"
