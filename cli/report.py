"""`clblas report`: a check, a short tuning run and a short benchmark, in one file to send in."""

from __future__ import annotations

import json
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from clblas import tuning
from clblas.cli.terminal import OutputFile, device_option
from clblas.core.errors import Error
from clblas.database.entries import DatabaseError
from clblas.database.files import DatabaseFile, write_file
from clblas.runtime.children import child_command, child_environment, how_it_ended
from clblas.runtime.devices import Device
from clblas.runtime.selection import all_devices, find_device
from clblas.workloads.recipes import parse_routine

_ROUTINES = ("sgemm", "hgemm", "sgemv", "sconv2d", "sdot")
_LIMITS = (
    "compute_units",
    "warp_size",
    "max_group_size",
    "local_bytes",
    "memory_bytes",
    "max_buffer_bytes",
    "shares_host_memory",
)
# All of an absolute path but its last name.
_FOLDERS = re.compile(r"""(?<![\w.])(?:~|[A-Za-z]:)?(?:[/\\]+[^\s/\\"']+)*[/\\]+(?=[^\s/\\])""")


@click.command()
@click.argument("file", type=OutputFile(), default="clblas-report.json")
@device_option
@click.option(
    "--routine",
    "routines",
    multiple=True,
    metavar="R",
    help="Check, tune and time only this routine. May be repeated.",
)
@click.option(
    "--budget",
    default=120.0,
    show_default=True,
    type=click.FloatRange(1, 10**6),
    metavar="SECONDS",
    help="How long to tune for.",
)
def report(file: Path, device: str | None, routines: Sequence[str], budget: float) -> None:
    """Check, tune and time a device, and write it all to FILE. Nothing is sent anywhere.

    Your own tuned parameters are neither used nor changed. `clblas db import FILE` takes those
    that this finds.
    """
    for name in routines:
        parse_routine(name)
    chosen = find_device(device)
    contents, timed = DatabaseFile.empty(chosen.identity), routines or _ROUTINES
    parts: dict[str, Any] = {"device": _facts_of(chosen)}
    with tempfile.TemporaryDirectory() as name:
        folder, index = Path(name), all_devices().index(chosen)
        click.echo(f"Checking {chosen.name}")
        parts["check"] = _run("check", index, routines, folder)
        click.echo("Timing it untuned")
        parts["untuned"] = _benchmark(index, timed, folder)
        click.echo(f"Tuning it for up to {budget:g} s")
        try:
            results = tuning.tune(device=index, routines=timed, budget=budget, database=folder)
            contents.put(results.entries)
        except Error as error:
            parts["tuning failed"] = _without_paths(str(error))
        click.echo("Timing it tuned")
        parts["tuned"] = _benchmark(index, timed, folder)
    contents.header["report"] = parts
    try:
        write_file(file, contents)
    except (DatabaseError, OSError) as error:
        raise click.ClickException(f"cannot write to {file}: {error}") from None
    verdict = "failed" if "failure" in parts["check"] else "passed"
    click.echo(
        f"The check {verdict}. Wrote the report and {len(contents.records)} entries to {file}"
    )


def _facts_of(device: Device) -> dict[str, Any]:
    architecture = device.profile.architecture
    return {
        "name": device.name,
        "driver": device.driver,
        "architecture": architecture and architecture.name,
        **{name: getattr(device, name) for name in _LIMITS},
        "extensions": device.handle.extensions.split(),
    }


def _run(
    command: str, device: int, routines: Sequence[str], database: Path, *options: str
) -> dict[str, Any]:
    """What a command says. It has a process of its own, since a driver's crash is worth telling."""
    words = [command, f"--device={device}", *(f"--routine={name}" for name in routines), *options]
    done = subprocess.run(
        child_command("clblas.cli.main", *words),
        env=child_environment(CLBLAS_DATABASE=str(database)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    failure = {"failure": how_it_ended(done.returncode)} if done.returncode else {}
    return failure | {"output": _without_paths(done.stdout).splitlines()}


def _benchmark(device: int, routines: Sequence[str], database: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "times.json")
        said = _run("bench", device, routines, database, "--rounds=3", f"--json={path}")
        return said if "failure" in said else {"cases": json.loads(path.read_text())["cases"]}


def _without_paths(text: str) -> str:
    """Messages name files, whose folders may name the user. A home folder may have spaces."""
    home = str(Path.home())
    return _FOLDERS.sub("", text.replace(home, "~") if len(home) > 1 else text)
