"""What the families for NVIDIA's tensor cores know about that hardware."""

from __future__ import annotations

from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Element
from clblas.core.errors import DeviceError
from clblas.core.symbols import gcd, least, most
from clblas.core.views import View
from clblas.families.common.local_memory import local_limit
from clblas.runtime.devices import Device
from clblas.runtime.profiles import TensorCores

# Size of a TMA descriptor (a tensor map), in bytes.
MAP_BYTES = 128

# The 16-bit types, which tensor cores multiply as they are stored.
HALVES = (FLOAT16, BFLOAT16)
# For each of PTX's types, the element whose product is the self-check of its instructions.
CHECKED_ELEMENTS = {"f16": FLOAT16, "bf16": BFLOAT16, "f64": FLOAT64, "tf32": FLOAT32}


def tensor_cores_of(device: Device) -> TensorCores:
    if device.profile.tensor_cores is None:
        raise DeviceError(f"{device.name} has no tensor cores that clblas can use")
    return device.profile.tensor_cores


def groups_in_local_memory(device: Device, size: int) -> int:
    """How many work-groups of `size` bytes fit a multiprocessor. The driver adds 1 KiB to each."""
    return (local_limit(device) + 1024) // (size + 1024)


def tensor_arithmetic(element: Element, precision: str) -> str:
    """PTX's name for the type that tensor cores multiply in."""
    if element in HALVES:
        return "f16" if element is FLOAT16 else "bf16"
    return "f64" if precision == "strict" else "tf32"


def line_alignment(operand: View) -> int:
    """The alignment in bytes, up to 128, of the lines that an operand's memory runs along.

    It is 1 if the entries of those lines are not neighbours.
    """
    axis = len(operand.shape) - (1 if operand.runs_along_rows else 2)
    steps = [operand.offset, operand.scatter]
    for at, (length, stride) in enumerate(zip(operand.shape, operand.strides, strict=True)):
        if at != axis:
            steps += [stride] if length > 1 else []
        elif stride != 1 and length != 1:
            return 1
    return gcd(128, operand.memory.start, *[step * operand.element.size for step in steps])


def is_aligned(operand: View, size: int = 16) -> bool:
    return line_alignment(operand) % size == 0


def aligned_entries(operand: View) -> int:
    """The most entries, up to 16 bytes of them, that one access can take from any of its lines."""
    return most(1, least(16, line_alignment(operand)) // operand.element.size)


def is_fetchable(view: View) -> bool:
    """Whether TMA can follow the view's strides."""
    axes = zip(view.shape, view.strides, strict=True)
    return all(stride > 0 or length == 1 for length, stride in axes) and is_aligned(view)
