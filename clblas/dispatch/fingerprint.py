"""Tells when something learnt about the kernels on a device no longer holds."""

from __future__ import annotations

import hashlib
from pathlib import Path

from clblas.runtime import architectures, profiles
from clblas.runtime.devices import Device
from clblas.runtime.templates import KERNEL_FOLDER

_FAMILY_FOLDER = Path(__file__).parent.parent / "families"


def fingerprint(device: Device) -> str:
    """It changes with the driver, the templates, and the code and profiles that fill them in."""
    digest = hashlib.sha256(device.driver.encode())
    facts = Path(architectures.__file__), Path(profiles.__file__)
    paths = *KERNEL_FOLDER.rglob("*.cl"), *_FAMILY_FOLDER.rglob("*.py"), *facts
    for path in sorted(paths):
        digest.update(path.read_bytes())
    return digest.hexdigest()
