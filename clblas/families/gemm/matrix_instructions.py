"""AMD's and Intel's matrix instructions, as `gemm/matrix.cl` needs to know them.

An instruction has a warp compute C += A B, with A of M x K and B of K x N. Places are expressions
in C, of the `lane` and of the index `e` in that lane's vector.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, INT8, Element
from clblas.runtime.devices import Device


class Share(NamedTuple):
    """A lane's part of A, or of B transposed: `runs` runs, each of `length` neighbouring terms."""

    runs: int
    length: int
    # This is where run `e` starts.
    row: str
    term: str


class Instruction(NamedTuple):
    # What must come before the call, and what the kernel's declaration needs.
    preamble: str
    attribute: str
    # It has the sums `c`, and the bits of the lane's shares `a` and `b` as unsigned integers.
    call: str
    operand: Element
    lanes: int
    m: int
    n: int
    k: int
    a: Share
    b: Share
    # The row of sum `e`. Its column is `lane % N` in all of them.
    sum_row: str

    @property
    def sums(self) -> int:
        return self.m * self.n // self.lanes

    @property
    def sum_type(self) -> str:
        return "int" if self.operand is INT8 else self.operand.wide.c_type


def _amd(
    call: str, operand: Element, lanes: int, k: int, length: int, sum_row: str
) -> tuple[Element, Instruction]:
    # The hardware may order the terms otherwise, but it does so alike in A and B.
    share = Share(1, length, "lane % 16", f"lane / 16 * {length} % {k}")
    call = f"__builtin_amdgcn_{call}"
    halves = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"
    return operand, Instruction(halves, "", call, operand, lanes, 16, 16, k, share, share, sum_row)


def _wmma(suffix: str, length: int, sum_row: str) -> dict[Element, Instruction]:
    """With shares of 16 terms, the second half of the warp repeats the first."""
    half, short, words = f"as_half{length}", f"as_short{length}", f"as_int{length // 4}"
    calls = {
        FLOAT16: f"wmma_f32_16x16x16_f16_w32{suffix}({half}(a), {half}(b), c)",
        BFLOAT16: f"wmma_f32_16x16x16_bf16_w32{suffix}({short}(a), {short}(b), c)",
        INT8: f"wmma_i32_16x16x16_iu8_w32{suffix}(true, {words}(a), true, {words}(b), c, false)",
    }
    return dict(_amd(call, operand, 32, 16, length, sum_row) for operand, call in calls.items())


def _mfma(int8: tuple[str, str, int]) -> dict[Element, Instruction]:
    forms = {
        FLOAT16: ("f32_16x16x16f16", "half4", 16),
        BFLOAT16: ("f32_16x16x16bf16_1k", "short4", 16),
        FLOAT32: ("f32_16x16x4f32", "float", 4),
        FLOAT64: ("f64_16x16x4f64", "double", 4),
        INT8: int8,
    }
    return dict(
        _amd(
            f"mfma_{name}(as_{kind}(a), as_{kind}(b), c, 0, 0, 0)",
            *(operand, 64, k, k // 4),
            "4 * e + lane / 16" if operand is FLOAT64 else "lane / 16 * 4 + e",
        )
        for operand, (name, kind, k) in forms.items()
    )


def _xmx(operand: Element, lanes: int) -> Instruction:
    """The lanes share each row of A, and each has a whole column of B."""
    name, k = {FLOAT16: ("f16", 16), BFLOAT16: ("bf16", 16), INT8: ("i8", 32)}[operand]
    function = f"intel_sub_group_{name}_{name}_matrix_mad_k{k}"
    rows, sums = "int8" if lanes == 8 else "short8", "int8" if operand is INT8 else "float8"
    return Instruction(
        # Some builds of Intel's compiler have the function, and no header that declares it.
        f"__attribute__((overloadable, convergent)) {sums} {function}({rows}, int8, {sums});",
        f"__attribute__((intel_reqd_sub_group_size({lanes})))",
        f"{function}(as_{rows}(a), as_int8(b), c)",
        *(operand, lanes, 8, lanes, k),
        Share(8, k // lanes, "e", f"lane * {k // lanes}"),
        Share(1, k, "lane", "0"),
        "e",
    )


_BY_AMD_PROCESSOR = {
    r"gfx11\w\w": _wmma("", 16, "2 * e + lane / 16"),
    r"gfx120\w": _wmma("_gfx12", 8, "lane / 16 * 8 + e"),
    r"gfx90a": _mfma(("i32_16x16x16i8", "int", 16)),
    r"gfx9[45]\w": _mfma(("i32_16x16x32_i8", "long", 32)),
}
_BY_INTEL_SUB_GROUP = {
    lanes: {operand: _xmx(operand, lanes) for operand in (FLOAT16, BFLOAT16, INT8)}
    for lanes in (8, 16)
}


def instruction_for(device: Device, operand: Element) -> Instruction | None:
    if device.has_intel_matrix_extension:
        return _BY_INTEL_SUB_GROUP.get(device.warp_size, {}).get(operand)
    # Only AMD's own drivers, which report a warp size, have its compiler's built-in functions.
    if device.identity.vendor == "amd-gpu" and device.warp_size:
        for processor, instructions in _BY_AMD_PROCESSOR.items():
            if re.search(rf"{processor}\b", device.identity.device):
                return instructions.get(operand)
    return None
