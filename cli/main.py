"""The `clblas` command."""

from __future__ import annotations

import click

from clblas.cli.bench import bench
from clblas.cli.bench_auto import bench_auto
from clblas.cli.bench_tiles import bench_tiles
from clblas.cli.cblas import cblas
from clblas.cli.check import check
from clblas.cli.db import db
from clblas.cli.devices import devices
from clblas.cli.driver import driver
from clblas.cli.report import report
from clblas.cli.terminal import plain_errors


@click.group(epilog="To tune a device, run clblas-tune, which is a command of its own.")
@click.version_option(package_name="clblas")
@click.pass_context
def main(context: click.Context) -> None:
    """Look at devices, check and benchmark routines, and manage drivers and tuned parameters."""
    context.with_resource(plain_errors())


main.add_command(bench)
main.add_command(bench_auto, "bench-auto")
main.add_command(bench_tiles, "bench-tiles")
main.add_command(cblas)
main.add_command(check)
main.add_command(db)
main.add_command(devices)
main.add_command(driver)
main.add_command(report)
