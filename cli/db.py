"""`clblas db`: inspect, share and reset tuned parameters."""

from __future__ import annotations

import itertools
import logging
import sys
from pathlib import Path

import click

from clblas.cli.terminal import (
    STANDARD_STREAM,
    OutputFile,
    database_option,
    device_option,
    duration,
    table,
)
from clblas.database import derive as derivation
from clblas.database.entries import DatabaseError, Entry, plain_name
from clblas.database.files import (
    DatabaseFile,
    locked,
    read_file,
    read_identity,
    read_stream,
    write_file,
)
from clblas.database.lookup import SHIPPED_FOLDER, Catalogue, device_files, user_file
from clblas.families.registry import entry_fault
from clblas.runtime.selection import find_device
from clblas.tuning.results import store


@click.group()
def db() -> None:
    """Inspect, share and reset tuned parameters."""


@db.command()
@device_option
@database_option
@click.option("--family", help="Only this family, or this operation's choices.")
def show(device: str | None, database: Path | None, family: str | None) -> None:
    """List the entries in use for a device, your own first."""
    chosen = find_device(device)
    path = user_file(chosen.identity, database)
    click.echo(f"{chosen.name}\nyour file: {path}{'' if path.exists() else ' (none yet)'}\n")
    rows: dict[tuple[str, ...], list[str]] = {}
    catalogue = Catalogue(chosen.identity, database)
    for found in sorted(catalogue, key=lambda found: found.origin != "user"):
        entry = found.entry
        if fault := entry_fault(entry, chosen):
            catalogue.reject(found, fault)
        elif family is None or plain_name(family) == entry.family:
            parameters = " ".join(f"{name}={value}" for name, value in entry.parameters.items())
            rows.setdefault(
                entry.key, [*entry.key, found.origin, duration(entry.seconds), parameters]
            )
    header = ["family", "dtype", "shape class", "origin", "time", "parameters"]
    click.echo(table([header, *rows.values()]) if rows else "no entries")


@db.command()
@click.argument("file", type=OutputFile(allow_dash=True), default=STANDARD_STREAM)
@device_option
@database_option
def export(file: Path, device: str | None, database: Path | None) -> None:
    """Write all that was tuned on a device to FILE. Without one, or with -, print it."""
    chosen = find_device(device)
    own: dict[tuple[str, ...], Entry] = {}
    for found in Catalogue(chosen.identity, database):
        if found.origin in ("user", "device") and not entry_fault(found.entry, chosen):
            own.setdefault(found.entry.key, found.entry)
    if not own:
        raise click.ClickException(f"nothing has been tuned on {chosen.name}; run clblas-tune")
    contents = DatabaseFile.empty(chosen.identity)
    contents.put(own.values())
    if file == STANDARD_STREAM:
        click.echo(contents.text(), nl=False)
    elif file.resolve() == user_file(chosen.identity, database).resolve():
        raise click.ClickException(f"{file} is your own tuned file; choose another name")
    else:
        try:
            write_file(file, contents)
        except (DatabaseError, OSError) as error:
            raise click.ClickException(f"cannot write to {file}: {error}") from None
        # A pipe or a device may be standard output itself.
        click.echo(f"wrote {len(own)} entries to {file}", err=not file.is_file())


@db.command("import")
@click.argument(
    "file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
)
@device_option
@database_option
@click.option("--force", is_flag=True, help="Take a file that was tuned on another kind of device.")
def import_(file: Path, device: str | None, database: Path | None, force: bool) -> None:
    """Merge an exported FILE into your own. With -, read standard input."""
    chosen = find_device(device)
    try:
        contents = read_stream(sys.stdin.buffer) if file == STANDARD_STREAM else read_file(file)
        tuned_on = chosen.identity.device if force else contents.identity.device
    except DatabaseError as error:
        raise click.ClickException(f"cannot import {file}: {error}") from None
    if tuned_on != chosen.identity.device:
        raise click.ClickException(
            f"{file} was tuned on {tuned_on}, and this device is {chosen.identity.device}; "
            "choose another with --device, or insist with --force"
        )
    entries, faults = contents.entries()
    verdicts = [(entry, entry_fault(entry, chosen)) for entry in entries]
    for fault in faults + [f"{str(entry)!r}: {fault}" for entry, fault in verdicts if fault]:
        logging.getLogger("clblas").warning("skipping part of %s: %s", file, fault)
    usable = [entry for entry, fault in verdicts if not fault]
    if not usable:
        raise click.ClickException(f"{file} has no entry that {chosen.name} can use")
    path = user_file(chosen.identity, database)
    store(path, chosen, usable)
    click.echo(f"merged {len(usable)} entries into {path}")


@db.command()
@device_option
@database_option
def reset(device: str | None, database: Path | None) -> None:
    """Go back to the shipped parameters. Your file is kept under another name."""
    path = user_file(find_device(device).identity, database)
    for journal in path.parent.glob(f"{path.stem}.*.journal"):
        journal.unlink()
    if not path.exists():
        click.echo(f"there is no {path}, so nothing to reset")
        return
    names = (path.with_name(f"{path.name}.old{number}") for number in itertools.count(1))
    with locked(path):
        kept = path.rename(next(name for name in names if not name.exists()))
    click.echo(f"moved your entries to {kept}; `clblas db import` brings them back")


@db.command()
@click.argument(
    "folder", default=SHIPPED_FOLDER, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
def derive(folder: Path) -> None:
    """Check the files in FOLDER/devices, and list what other devices derive from them.

    The architecture, vendor and default levels are derived on loading, so nothing is written.
    """
    devices, entries = {}, {}
    for path in device_files(folder):
        try:
            entries[path], faults = read_file(path).entries()
            if faults:
                raise DatabaseError(faults[0])
            devices[path] = read_identity(path)
        except DatabaseError as error:
            raise click.ClickException(f"cannot use {path}: {error}") from None
    if not devices:
        raise click.ClickException(f"there are no files in {folder / 'devices'}")
    rows = [["origin", "name", "entries", "derived from"]]
    for origin in derivation.DERIVED_LEVELS:
        for name in sorted({getattr(each, origin) for each in devices.values()} - {None}):
            level = derivation.level_of(origin, name, devices)
            voters = ", ".join(path.name for path in level.voters) or "-"
            rows.append([origin, name, str(len(derivation.derive(level, entries))), voters])
    click.echo(table(rows))
