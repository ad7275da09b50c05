"""`clblas cblas`: the C library, for programs that call a BLAS."""

from __future__ import annotations

import os
import signal
from collections.abc import Sequence
from pathlib import Path

import click

from clblas.interop.cblas import build as builder
from clblas.interop.sides import Offload, offload_setting, usable_device


@click.group()
def cblas() -> None:
    """Build or preload the library that has the C and Fortran interfaces of the BLAS."""


@cblas.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def build(folder: Path) -> None:
    """Write DIR/libclblas.so and DIR/cblas.h. It takes Linux, a C compiler and a shared libpython.

    The library uses this Python and this installation of clblas, so leave them where they are.
    """
    library = builder.build(builder.sources_for(usable_device()), folder)
    click.echo(f"wrote {library} and {library.with_name(builder.HEADER)}")


@cblas.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(command: Sequence[str]) -> None:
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
    environment["LD_PRELOAD"] = f"{library} {environment.get('LD_PRELOAD', '')}".strip()
    # Python ignores these, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), environment)
    except OSError as error:
        raise click.ClickException(f"cannot run {command[0]!r}: {error.strerror}") from None
