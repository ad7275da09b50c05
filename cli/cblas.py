"""`clblas cblas`: the C library, for programs that call a BLAS."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from clblas.interop.cblas import build as builder
from clblas.interop.sides import Offload, offload_setting, usable_device


@click.group()
def cblas() -> None:
    """Build or preload the libraries for programs that call a BLAS, LAPACK or CLBlast."""


@cblas.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def build(folder: Path) -> None:
    """Write libclblas.so, cblas.h and libclblast.so.1 in DIR.

    It takes Linux, a C compiler and a shared libpython. The libraries use this Python and this
    installation of clblas, so leave those where they are.
    """
    builder.build(builder.sources_for(usable_device()), folder)
    builder.build(builder.clblast_sources(), folder, builder.CLBLAST)
    click.echo(f"wrote {builder.LIBRARY}, {builder.HEADER} and {builder.CLBLAST} in {folder}")


@cblas.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--report", is_flag=True, help="End with each routine's calls and seconds on either side."
)
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(report: bool, command: Sequence[str]) -> None:
    """Run a program with the library preloaded, which is built first if need be.

    CLBLAS_OFFLOAD may be auto, always or never. CLBLAS_TRACE=1 shows where each call runs.
    """
    environment, setting = dict(os.environ), offload_setting()
    device = None if setting is Offload.NEVER else usable_device()
    if device is None:
        # The warning has been given, and the program need not start Python to give it again.
        environment["CLBLAS_OFFLOAD"] = Offload.NEVER.value
    library = str(builder.cached_library(builder.sources_for(device)))
    if " " in library or ":" in library:
        raise click.ClickException(
            f"{library} cannot be preloaded, because its path has a space or a colon; set "
            "XDG_CACHE_HOME to a folder with neither"
        )
    preload = f"{library} {environment.get('LD_PRELOAD', '')}".strip()
    supervisor = sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py"))
    mode = "report" if report else "quiet"
    os.execve(sys.executable, [*supervisor, preload, mode, *command], environment)
