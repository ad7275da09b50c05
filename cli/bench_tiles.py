"""`clblas bench-tiles`."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from typing import Any

import click
import pyopencl as cl

from clblas.cli.benchmark import tiles
from clblas.core.elements import BY_PREFIX
from clblas.core.errors import DeviceError
from clblas.runtime.devices import Device, describe
from clblas.runtime.selection import find_device, new_queue

_LARGE_SIDE, _SMALL_SIDE = 16384, 4096


@click.command()
@click.option(
    "--device",
    "devices",
    multiple=True,
    metavar="D",
    help="An index from `clblas devices`, or part of a name. Repeat it to time several together.",
)
@click.option("--precision", type=click.Choice(list(BY_PREFIX)), default="s", show_default=True)
@click.option(
    "--size",
    type=click.IntRange(256, 2**18),
    help=f"The side of the matrices; by default {_LARGE_SIDE} on a large GPU, else {_SMALL_SIDE}.",
)
@click.option(
    "--memory-limit",
    type=click.IntRange(1),
    metavar="MIB",
    help="For each device. On one alone, it is by default a quarter of the three matrices.",
)
@click.option(
    "--parts",
    type=click.IntRange(2),
    metavar="N",
    help="Part the device into N equal sub-devices, and time two of them beside one.",
)
@click.option("--dask", is_flag=True, help="Time Dask arrays beside dask.array.matmul.")
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1))
def bench_tiles(
    devices: Sequence[str],
    precision: str,
    size: int | None,
    memory_limit: int | None,
    parts: int | None,
    dask: bool,
    rounds: int,
) -> None:
    """Time distributed.matmul: under a limit on memory, on several devices, or through Dask."""
    if parts and len(devices) > 1:
        raise click.UsageError("--parts takes one device")
    if dask and (parts or devices):
        raise click.UsageError("--dask runs on the default devices; choose one with CLBLAS_DEVICE")
    if dask and importlib.util.find_spec("dask") is None:
        raise click.UsageError("--dask needs Dask: install clblas's `dask` extra")
    chosen = [find_device(name) for name in devices] or [find_device()]
    if len({device.handle for device in chosen}) < len(chosen):
        raise click.UsageError("a device is named twice; to time two parts of one, use --parts")
    side = size or (_LARGE_SIDE if chosen[0].profile.is_large else _SMALL_SIDE)
    click.echo(f"{precision}gemm {side} on {' and '.join(device.name for device in chosen)}\n")
    chosen = _two_parts(chosen[0], parts) if parts else chosen
    squares, limit = (
        tiles.Squares(side, BY_PREFIX[precision]),
        memory_limit and memory_limit * 2**20,
    )
    if dask:
        lines = tiles.through_dask(squares, limit, rounds)
    elif len(chosen) > 1:
        lines = tiles.on_several_devices(squares, list(map(new_queue, chosen)), limit, rounds)
    else:
        limit = limit or max(2**20, 3 * squares.a.nbytes // 4)
        lines = tiles.under_a_limit(squares, new_queue(chosen[0]), limit, rounds)
    for label, figure in lines:
        click.echo(f"{label:45}{figure}")


def _two_parts(device: Device, parts: int) -> list[Device]:
    equally: list[Any] = [cl.device_partition_property.EQUALLY, device.compute_units // parts]
    try:
        return [describe(part) for part in device.handle.create_sub_devices(equally)[:2]]
    except cl.Error as error:
        raise DeviceError(f"{device.name} cannot be parted in {parts} ({error})") from None
