"""What the commands share: options, errors, and plain tables."""

from __future__ import annotations

import contextlib
import importlib.util
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from clblas.core.elements import BY_PREFIX
from clblas.core.errors import Error

STANDARD_STREAM = Path("-")

device_option = click.option(
    "--device", metavar="D", help="An index from `clblas devices`, or part of a name."
)
precision_option = click.option(
    "--precision",
    "precisions",
    multiple=True,
    type=click.Choice(list(BY_PREFIX)),
    help="A routine's prefix; b is bfloat16. May be repeated.",
)
database_option = click.option(
    "--database",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder of tuned files, if not the user's own.",
)


class SizeType(click.ParamType):  # type: ignore[type-arg]
    name = "MxNxK"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, ...]:
        if not re.fullmatch(r"[0-9]{1,12}([xX][0-9]{1,12}){0,7}", value):
            self.fail(f"{value!r} is not a size like 1024x1024x64", param, ctx)
        return tuple(map(int, value.lower().split("x")))


class OutputFile(click.Path):
    """A file to write. Its folder is checked now, and not after the work is done."""

    def __init__(self, *, is_plot: bool = False, allow_dash: bool = False) -> None:
        super().__init__(dir_okay=False, writable=True, allow_dash=allow_dash, path_type=Path)
        self._is_plot = is_plot

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(str(super().convert(value, param, ctx)))
        if path == STANDARD_STREAM and not self.allow_dash:
            self.fail("this cannot go to standard output; give a file's name", param, ctx)
        if not path.parent.is_dir():
            self.fail(f"the folder {path.parent} does not exist", param, ctx)
        if self._is_plot and importlib.util.find_spec("matplotlib") is None:
            self.fail("plots need matplotlib: install clblas's `plot` extra", param, ctx)
        return path


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Show warnings, and errors that the user can mend, without a traceback."""
    logging.basicConfig(format="warning: %(message)s")
    try:
        yield
    except BrokenPipeError:
        raise
    except (Error, OSError, MemoryError) as error:
        raise click.ClickException(str(error)) from None


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    scale, unit = (
        (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "us")
    )
    return f"{seconds * scale:.3g} {unit}"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns. Nothing is wrapped or cut, so it can be piped and searched."""
    shown = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in shown)


def printable(text: str) -> str:
    """Text from a file or a driver, with its control characters escaped."""
    return text if text.isprintable() else repr(text)
