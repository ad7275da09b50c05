"""Recipes for quantising, calibrating and quantised products. A variant names a format."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import FLOAT8_E4M3, INT8, UINT8, Element, Kind
from clblas.core.formats import BLOCK, FORMATS, Q4_0, Q8_0, Blocks, bits_of, fields
from clblas.families.quantized.histogram import mantissa_bits
from clblas.routines.quantized.operands import DENSE
from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import Maker, some_of
from clblas.workloads.recipe import MATRIX, PRODUCT, Benchmark, Recipe

# Large operands repeat this many random rows. No tile's height divides it.
_DISTINCT_ROWS = 509


def decoded(rows: NDArray[np.uint8], codes: Blocks) -> Any:
    """The entries of a matrix in a block format."""
    length = codes.row_length(rows.shape[1])
    planes = {name: rows[:, place].copy() for name, place in codes.places(length).items()}

    def unpacked(name: str) -> NDArray[np.int64]:
        plane = codes.planes[name]
        return fields(planes[name], plane.run, plane.bits).astype(np.int64)

    def spread(values: NDArray[Any]) -> NDArray[np.float64]:
        return values.astype(np.float64).repeat(length // values.shape[1], axis=1)

    values: Any = planes["codes"].view(np.int8) if codes.bits == 8 else unpacked("codes")
    if "high" in planes:
        values += unpacked("high") << codes.planes["codes"].bits
    values = np.take(codes.table, values) if codes.table else values - codes.zero

    scales: Any = planes["scales"]
    if codes.scale_bits == 16:
        scales = scales.view(np.float16)
    elif not codes.has_super_scales:
        scales = 2 ** (scales - 128.0)
    else:
        scales = fields(scales, 1, codes.scale_bits) if codes.has_minimums else scales.view(np.int8)
    each = 1 + codes.has_minimums
    factors = [spread(scales[:, i::each]) for i in range(each)]
    if codes.has_super_scales:
        shared = planes["super_scales"].view(np.float16)
        factors = [factor * spread(shared[:, i::2]) for i, factor in enumerate(factors)]
    return values * factors[0] - sum(factors[1:])


def random_blocks(codes: Blocks, count: int, generator: np.random.Generator) -> NDArray[np.uint8]:
    """Blocks as a file has them, whose entries are no larger than one."""
    parts = {
        name: generator.integers(256, size=(count, size), dtype=np.uint8)
        for name, size in codes.in_file.items()
    }
    largest = max(map(abs, codes.table), default=2**codes.bits - codes.zero) + codes.has_minimums
    if codes.has_super_scales:
        name, largest = "super_scales", largest * 2**codes.scale_bits
    else:
        name = "scales"
    if codes.in_file[name] == 1:
        parts[name] = 128 - largest.bit_length() - parts[name] % 4
    else:
        halves = generator.uniform(-1, 1, (count, codes.in_file[name] // 2)) / largest
        parts[name] = halves.astype(np.float16).view(np.uint8)
    return np.hstack(list(parts.values()))


class _Factor:
    """A random quantised matrix, with a scale for each row or one for all."""

    def __init__(self, codes: Element, shape: tuple[int, int], *, by_rows: bool, seed: int) -> None:
        generator, (count, length) = np.random.default_rng(seed), shape
        distinct = min(count, _DISTINCT_ROWS), length
        self.element = codes
        self.scale: Any = None
        self.zero_point: Any = None
        self.axis = 1 if codes.is_in_blocks else 0 if by_rows else None
        if isinstance(codes, Blocks):
            blocks = random_blocks(codes, math.prod(distinct) // codes.multiple, generator)
            rows = np.zeros((distinct[0], codes.row_bytes(length)), np.uint8)
            codes.rearrange(blocks, rows)
        else:
            small = (count, 1) if by_rows else (1, 1)
            self.scale = generator.uniform(0.5, 1, small).astype(np.float32) / 256
            if codes.kind is Kind.REAL:
                rows = generator.uniform(-256, 256, distinct).astype(codes.dtype)
            else:
                rows = generator.integers(256, size=distinct, dtype=np.uint8).view(codes.dtype)
            if codes is UINT8:
                self.zero_point = generator.integers(256, size=small, dtype=np.uint8)
        self.codes = np.resize(rows, (count, rows.shape[1]))

    def arguments(self, name: str) -> dict[str, Any]:
        format = next(key for key, codes in FORMATS.items() if codes is self.element)
        parts = self.codes, self.scale, self.zero_point, format, self.axis
        return _named_parts(name, parts)

    def exact(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        if isinstance(self.element, Blocks):
            return np.asarray(decoded(self.codes[rows], self.element))
        own = rows if self.axis == 0 else slice(None)
        zero_point = 0 if self.zero_point is None else self.zero_point[own]
        return np.asarray((self.codes[rows].astype(np.float64) - zero_point) * self.scale[own])


def _named_parts(name: str, parts: tuple[Any, ...]) -> dict[str, Any]:
    suffixes = "", "_scale", "_zero_point", "_format", "_axis"
    return {name + suffix: part for suffix, part in zip(suffixes, parts, strict=True)}


def _format(maker: Maker, default: Element) -> Element:
    return next((codes for name, codes in FORMATS.items() if maker.says(name)), default)


def _whole_blocks(length: int, codes: Element) -> int:
    return (
        max(1, length // codes.multiple) * codes.multiple if isinstance(codes, Blocks) else length
    )


def _linear(maker: Maker, codes: Element, x_codes: Element | None = None) -> Work:
    m, n, k = maker.size
    k = _whole_blocks(k, codes)
    # The vendors' libraries are quickest with one scale, and so are timed with that.
    by_rows = maker.thorough or not x_codes
    weight = _Factor(codes, (n, k), by_rows=by_rows, seed=1)
    x = _Factor(x_codes, (m, k), by_rows=by_rows, seed=2) if x_codes else None
    dense = None if x else maker.array(m, k, order="C")
    bias = maker.array(n) if maker.thorough else None
    rows, columns = some_of(m), some_of(n)

    def expected() -> list[Expected]:
        left = x.exact(rows) if x else maker.exact(dense[rows])  # type: ignore[index]
        sums = left @ weight.exact(columns).T
        values = sums if bias is None else np.maximum(sums + maker.exact(bias[columns]), 0)
        # Decoded weights may be rounded to the element, and their errors add up as the sums do.
        typical = max(np.abs(sums).max(), math.sqrt(k) / 4)
        return [Expected(values, k, np.ix_(rows, columns), intermediate_size=typical)]

    return Work(
        {
            **(x.arguments("x") if x else _named_parts("x", (dense, None, None, None, None))),
            **weight.arguments("weight"),
            "dtype": maker.element.dtype,
            "bias": bias,
            "activation": None if bias is None else "relu",
        },
        expected,
        flops=2 * m * n * k,
        traffic=weight.codes.nbytes / maker.element.size + m * (n + k),
        function="quantization.linear",
    )


def _float8_linear(maker: Maker) -> Work:
    codes = _format(maker, FLOAT8_E4M3)
    work = _linear(maker, codes if codes.is_narrow else FLOAT8_E4M3, FLOAT8_E4M3)
    # Hopper's tensor cores keep 14 bits in each of the four instructions between promotions.
    return dataclasses.replace(work, truncation=4 * 2**-13)


def _quantize(maker: Maker) -> Work:
    codes = Q8_0 if maker.says("q8_0") else Q4_0
    m, n = maker.size[0], _whole_blocks(maker.size[1], codes)
    x, rows = maker.array(m, n, order="C"), some_of(m)

    def expected() -> list[Expected]:
        blocks = x[rows].astype(np.float32).reshape(len(rows), -1, BLOCK)
        extremes = np.take_along_axis(blocks, abs(blocks).argmax(-1, keepdims=True), -1)
        scales = abs(extremes) / 127 if bits_of(codes) == 8 else extremes / -8
        scaled = blocks * (1 / scales)
        if bits_of(codes) == 8:
            steps = np.trunc(scaled.astype(np.float64) + np.copysign(0.5, scaled))
        else:
            steps = np.minimum(np.trunc(scaled + 8.5), 15) - 8
        values = steps.astype(np.float64) * scales.astype(np.float16)
        return [Expected(values.reshape(len(rows), n), 1, rows)]

    arguments = {"x": x, "format": codes.name}
    return Work(arguments, expected, traffic=2 * x.size, function="quantization.fake_quantize")


def _percentiles(maker: Maker) -> Work:
    x, tail = maker.array(*maker.size, order="C"), 2**-5
    axis = 1 if maker.says("t") else None
    channels = x.T if axis else x.reshape(1, -1)
    dropped = 23 - mantissa_bits(len(channels))

    def percentile(magnitudes: NDArray[np.float32]) -> float:
        """The entries of its bin count as evenly spread."""
        allowed, keys = tail * channels.shape[1], magnitudes.view(np.int32) >> dropped
        if allowed >= len(keys):
            return 0
        key = np.sort(keys)[-1 - int(allowed)]
        low, high = np.array([key << dropped, (key + 1 << dropped) - 1]).view(np.float32)
        share = (allowed - np.sum(keys > key)) / np.sum(keys == key)
        return float(min(high - (high - low) * share, magnitudes.max()))

    def expected() -> list[Expected]:
        values = [
            (-percentile(-own[own < 0]), percentile(own[own >= 0]), percentile(abs(own)))
            for own in channels.astype(np.float32)
        ]
        return [Expected(np.transpose(values))]

    out = np.zeros((3, len(channels)), np.float32)
    return Work(
        {"x": x, "axis": axis, "tail": tail, "percentiles": out},
        expected,
        traffic=x.size,
        outputs=("percentiles",),
        function="quantization.observe",
    )


_LAYER = 28672, 8192
# The shortest row of a block format may be longer than a tiny case asks for.
_WEIGHTS = PRODUCT._replace(largest_operand=lambda m, n, k: max(m * n, max(m, n) * max(k, BLOCK)))
_ROWS = MATRIX._replace(largest_operand=lambda m, n: m * max(n, BLOCK))

RECIPES = {
    "quantized_linear": Recipe(
        lambda maker: _linear(maker, _format(maker, Q4_0)),
        "quantized",
        _WEIGHTS,
        (11, 136, 808),
        (1, *_LAYER),
        variants=("q4_0", "q8_0", "q6_k", "int8", "uint8", "float8_e4m3", "q4_k"),
        elements=DENSE,
        simulated=(
            ((3, 9, 96), "q4_0"),
            ((1, 5, 256), "q6_k"),
            ((2, 6, 80), "uint8"),
            ((1, 2, 96), "q5_1"),
            ((1, 2, 32), "mxfp4"),
        ),
        suite=(Benchmark("h", (1, *_LAYER), (1, 8192, 4096), "q4_0"),),
    ),
    "float8_linear": Recipe(
        _float8_linear, "gemm_float8", PRODUCT, (296, 328, 400), (4096,) * 3, elements=DENSE
    ),
    "int8_linear": Recipe(
        lambda maker: _linear(maker, INT8, INT8),
        "gemm_int8",
        PRODUCT,
        (296, 328, 400),
        (4096,) * 3,
        elements=DENSE,
        simulated=(((9, 10, 80), ""), ((2, 3, 37), "")),
    ),
    "quantize": Recipe(
        _quantize,
        "quantize_blocks",
        _ROWS,
        (136, 424),
        (16384, 4096),
        variants=("q4_0", "q8_0"),
        elements=DENSE,
        simulated=(((3, 96), "q4_0"), ((2, 32), "q8_0")),
    ),
    "percentiles": Recipe(
        _percentiles,
        "histogram",
        MATRIX,
        (1000, 24),
        (4096, 4096),
        variants=("n", "t"),
        elements=DENSE,
        simulated=(((40, 2), "t"),),
    ),
}
