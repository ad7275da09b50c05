"""The names that a device's files go by, whatever the driver calls it."""

from __future__ import annotations

import re
from typing import NamedTuple

ANY_GPU = "gpu"

_VENDORS = {
    "nvidia": "nvidia",
    "amd": "amd",
    "advanced micro": "amd",
    "intel": "intel",
    "apple": "apple",
    "qualcomm": "qualcomm",
    "arm": "arm",
}
# PoCL puts its back end and LLVM's name for the processor first; both vary with its version.
_POCL_PREFIX = re.compile(r"^(pthread|cpu|basic)-([a-z0-9_-]+-)?")
_NOISE = re.compile(r"\((r|tm)\)|@.*|:.*|\b\d+-core\b|\b(cpu|processor)\b")


class Identity(NamedTuple):
    """A device's name at each level of look-up. The first, with `.json`, names its files."""

    device: str
    architecture: str | None
    vendor: str
    default: str


def identify(
    name: str, vendor: str, cpu_vector_bits: int | None, compute_capability: int = 0
) -> Identity:
    """The identity of a device. `cpu_vector_bits` is None for a GPU."""
    model = _slug(_NOISE.sub(" ", _POCL_PREFIX.sub("", name).lower()))
    # A CPU driver may name its own maker as the vendor, so the model's name goes first.
    maker = _maker(model) or _maker(vendor.lower()) or _slug(vendor.lower()) or "unknown"
    if maker not in model.split("-"):
        model = f"{maker}-{model}"
    if cpu_vector_bits is not None:
        # A virtual machine may give many generations of processor one name.
        default = f"cpu-{cpu_vector_bits}bit"
        return Identity(f"{model}-{cpu_vector_bits}bit", None, f"{maker}-{default}", default)
    architecture = None
    if compute_capability:
        architecture = f"nvidia-sm{compute_capability}"
    elif generation := re.search(r"gfx\d+(?=[0-9a-f]{2}\b)", model):
        architecture = f"amd-{generation.group()}"
    return Identity(model, architecture, f"{maker}-gpu", ANY_GPU)


def _maker(text: str) -> str | None:
    return next((maker for word, maker in _VENDORS.items() if word in text), None)


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text))
