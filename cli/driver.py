"""`clblas driver`: a CPU driver of clblas's own, in the user's data folder."""

from __future__ import annotations

import contextlib
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
from filelock import FileLock, Timeout

from clblas.runtime.children import child_command, child_environment, how_it_ended
from clblas.runtime.own_driver import is_installable, prefix_link


@click.group()
def driver() -> None:
    """Install or remove PoCL, an OpenCL driver for the CPU. It needs neither root nor conda."""


@driver.command()
@click.option(
    "--channel",
    default="conda-forge",
    metavar="URL",
    help="A mirror of conda-forge to download from.",
)
def install(channel: str) -> None:
    """Download conda-forge's current PoCL (133 MB; 500 MB on disk), for clblas to find.

    If it is installed and works, nothing is downloaded. For a newer one, remove it first.
    """
    if sys.platform == "darwin":
        click.echo("macOS has OpenCL built in, so there is nothing to install.")
        return
    if not is_installable():
        raise click.ClickException(
            "this driver is for Linux on x86-64 and AArch64; install the OpenCL driver from the "
            "maker of your GPU or CPU"
        )
    link = prefix_link()
    with _sole_use_of(link):
        if link.exists():
            if _run("clblas.cli.pocl.trial", str(link.resolve())) is None:
                click.echo(f"PoCL is already installed in {link.parent}.")
                return
            click.echo("The installed PoCL does not work, so it will be replaced.")
        # PoCL's files hold their own path, so they are put in place at once and linked last.
        prefix = Path(tempfile.mkdtemp(prefix="pocl-", dir=link.parent)).resolve()
        prefix.chmod(0o755)
        if ending := _run("clblas.cli.pocl.download", channel, str(prefix)):
            raise click.ClickException(
                f"PoCL could not be downloaded ({ending}), and nothing was installed. Check the "
                "network and the free space, or name a mirror of conda-forge with --channel"
            )
        if ending := _run("clblas.cli.pocl.trial", str(prefix)):
            raise click.ClickException(
                f"conda-forge's PoCL does not work on this machine ({ending}), and nothing was "
                "installed. Use your GPU's driver, or your distribution's PoCL"
            )
        link.unlink(missing_ok=True)
        link.symlink_to(prefix.name)
    click.echo(f"PoCL is installed in {link.parent}.")


@driver.command()
def remove() -> None:
    """Delete the PoCL that `clblas driver install` installed."""
    link = prefix_link()
    with _sole_use_of(link):
        was_installed = link.is_symlink()
        link.unlink(missing_ok=True)
    click.echo(f"PoCL is removed from {link.parent}." if was_installed else "None is installed.")


@contextlib.contextmanager
def _sole_use_of(link: Path) -> Iterator[None]:
    """Lock the link's folder. However the block ends, only the linked installation stays."""
    link.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(link.parent / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        click.echo("Waiting for another `clblas driver` command to finish.")
        lock.acquire()
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # An installation that was killed outright has left its files.
        _remove_unlinked(link)
        yield
    except KeyboardInterrupt:
        raise click.ClickException("interrupted; nothing was installed") from None
    finally:
        _remove_unlinked(link)
        signal.signal(signal.SIGTERM, handler)
        lock.release()


def _remove_unlinked(link: Path) -> None:
    for prefix in link.parent.glob("pocl-*"):
        if prefix.resolve() != link.resolve():
            shutil.rmtree(prefix, ignore_errors=True)


def _run(module: str, *arguments: str) -> str | None:
    """Run a step in a child, and say how it ended if it failed.

    A driver may crash, and a download's threads would go on writing while its files are removed.
    """
    # Ctrl-C is this process's to handle.
    with subprocess.Popen(
        child_command(module, *arguments), env=child_environment(), start_new_session=True
    ) as child:
        try:
            status = child.wait()
        finally:
            child.kill()
            child.wait()
    return how_it_ended(status) if status else None
