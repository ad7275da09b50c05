"""`clblas devices`."""

from __future__ import annotations

import logging

import click

from clblas.cli.terminal import printable, table
from clblas.core.errors import DeviceError
from clblas.database.lookup import files_for
from clblas.families.registry import self_checks_for
from clblas.runtime.devices import Device
from clblas.runtime.selection import all_devices, find_device, why_unusable


@click.command()
def devices() -> None:
    """List the OpenCL devices, and why clblas skips any."""
    found = all_devices()
    try:
        default = find_device()
    except DeviceError as error:
        # The list is what someone needs to correct the setting.
        logging.getLogger("clblas").warning("%s", error)
        default = None
    for index, device in enumerate(found):
        fault = why_unusable(device)
        marks = " (default)" * (device == default) + " (not usable)" * bool(fault)
        click.echo(f"{index}: {printable(device.name)}{marks}")
        facts = ({"fault": fault} if fault else {}) | facts_about(device)
        # Each self-check starts a process and builds kernels, which is too slow for a listing.
        if checks := self_checks_for(device):
            facts["self-checks"] = f"{len(checks)}; clblas check --device {index} runs them"
        click.echo(table([["  ", name, value] for name, value in facts.items()]))


def facts_about(device: Device) -> dict[str, str]:
    kind = f"CPU with {8 * device.vector_bytes}-bit vectors" if device.is_cpu else "GPU"
    files = [f"{origin} ({path.name})" for origin, path in files_for(device.identity)]
    return {
        "driver": device.driver,
        "type": f"{kind}, {device.compute_units} compute units",
        "memory": f"{device.memory_bytes / 2**30:.1f} GiB, "
        f"at most {device.max_buffer_bytes / 2**30:.1f} GiB an array",
        "float64": "yes" if device.has_float64 else "no",
        "parameters": ", ".join(files) or "built-in defaults",
    }
