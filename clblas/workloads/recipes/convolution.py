"""Recipes for convolution and pooling."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import REALS
from clblas.workloads.case import Expected, Work
from clblas.workloads.maker import Maker
from clblas.workloads.recipe import Axes, Benchmark, Recipe


def _windows_of(x: NDArray[Any], kernel: int, stride: int = 1, outside: float = 0) -> NDArray[Any]:
    """As (images, channels, taps down, across, windows down, across), padded by half a kernel."""
    padded = np.pad(x, [(0, 0), (0, 0), *[(kernel // 2,) * 2] * 2], constant_values=outside)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (kernel, kernel), (2, 3))
    return windows[:, :, ::stride, ::stride].transpose(0, 1, 4, 5, 2, 3)


def columns_of(x: NDArray[Any], kernel: int) -> NDArray[Any]:
    """im2col, with a stride of 1 and the padding that keeps the size for an odd kernel."""
    return _windows_of(x, kernel).reshape(len(x), x.shape[1] * kernel**2, -1)


def _images(maker: Maker, count: int, channels: int, side: int) -> NDArray[Any]:
    if maker.says("nhwc"):
        return maker.array(count, side, side, channels, order="C").transpose(0, 3, 1, 2)
    return maker.array(count, channels, side, side, order="C")


def _convolution(
    maker: Maker, x: NDArray[Any], filters: int, kernel: int, stride: int = 1, groups: int = 1
) -> Work:
    w, ends = _images(maker, filters, x.shape[1] // groups, kernel), [0, len(x) - 1]
    side = (x.shape[2] - kernel % 2) // stride + 1

    def expected() -> list[Expected]:
        columns = _windows_of(maker.exact(x[ends]), kernel, stride).reshape(2, groups, -1, side**2)
        values = maker.exact(w).reshape(groups, filters // groups, -1) @ columns
        return [Expected(values.reshape(2, filters, side, side), w[0].size, ends)]

    pixels = len(x) * side**2
    arguments = {"x": x, "w": w, "stride": stride, "padding": kernel // 2, "groups": groups}
    traffic = x.size + w.size + pixels * filters
    return Work(arguments, expected, 2 * pixels * w.size, traffic, function="nn.conv2d")


def _conv2d(maker: Maker) -> Work:
    images, channels, side, filters, kernel = maker.size
    return _convolution(maker, _images(maker, images, channels, side), filters, kernel)


def _depthwise(maker: Maker) -> Work:
    images, channels, side, kernel, stride = maker.size
    x = _images(maker, images, channels, side)
    return _convolution(maker, x, channels, kernel, stride, channels)


def _grouped(maker: Maker) -> Work:
    images, groups, each, side, kernel, stride = maker.size
    x = _images(maker, images, groups * each, side)
    return _convolution(maker, x, groups * each, kernel, stride, groups)


def _pool(name: str, formula: Any, outside: float) -> Recipe:
    def make(maker: Maker) -> Work:
        images, channels, side, kernel, stride = maker.size
        x = _images(maker, images, channels, side)

        def expected() -> list[Expected]:
            windows = _windows_of(maker.exact(x[-1:]), kernel, stride, outside)
            return [Expected(formula(windows, (2, 3)), 1, slice(-1, None))]

        arguments = {"x": x, "kernel_size": kernel, "stride": stride, "padding": kernel // 2}
        return Work(arguments, expected, 0, x.size * (1 + stride**-2), function=f"nn.{name}")

    simulated = (((2, 16, 5, 3, 2), "nhwc"), ((1, 3, 9, 2, 2), "nchw"))
    sizes = (3, 32, 19, 3, 2), (32, 64, 112, 3, 2)
    return Recipe(make, "sliding", _PLANES, *sizes, _LAYOUTS, REALS, simulated)


def _im2col(maker: Maker) -> Work:
    images, channels, side, kernel = maker.size
    x = maker.array(images, channels, side, side, order="C")
    return Work(
        {"x": x, "kernel_size": kernel, "padding": kernel // 2},
        lambda: [Expected(columns_of(maker.exact(x[-1:]), kernel), 1, slice(-1, None))],
        traffic=x.size * (1 + kernel**2),
        function="nn.im2col",
    )


_CONVOLUTION = Axes(
    ("images", "channels", "side", "filters", "kernel"),
    lambda images, channels, side, filters, kernel: max(
        images * max(channels, filters) * side**2, filters * channels * kernel**2
    ),
    are_alike=False,
)
_WINDOWS = Axes(
    ("images", "channels", "side", "kernel"),
    lambda images, channels, side, kernel: images * channels * (side * kernel) ** 2,
    are_alike=False,
)
_PLANES = Axes(
    ("images", "channels", "side", "kernel", "stride"),
    lambda images, channels, side, kernel, stride: channels * max(images * side**2, kernel**2),
    are_alike=False,
)
_GROUPS = Axes(
    ("images", "groups", "channels in a group", "side", "kernel", "stride"),
    lambda images, groups, each, side, kernel, stride: (
        groups * each * max(images * side**2, each * kernel**2)
    ),
    are_alike=False,
)
_LAYOUTS = "nchw", "nhwc"

RECIPES = {
    "conv2d": Recipe(
        _conv2d,
        "conv",
        _CONVOLUTION,
        (3, 24, 14, 72, 3),
        (32, 128, 28, 128, 3),
        elements=REALS,
        simulated=(((2, 8, 5, 6, 3), ""),),
        suite=(Benchmark("s", (32, 128, 28, 128, 3), (8, 128, 28, 128, 3)),),
    ),
    "im2col": Recipe(
        _im2col,
        "unfold",
        _WINDOWS,
        (3, 24, 14, 3),
        (32, 64, 56, 3),
        simulated=(((2, 2, 5, 3), ""),),
    ),
    "depthwise_conv2d": Recipe(
        _depthwise,
        "sliding",
        _PLANES,
        (3, 48, 19, 5, 1),
        (32, 144, 56, 3, 1),
        _LAYOUTS,
        REALS,
        simulated=(((2, 16, 5, 3, 1), "nhwc"), ((1, 19, 9, 3, 2), "nchw")),
        # Layers of MobileNetV2 and of ConvNeXt.
        suite=(
            Benchmark("s", (64, 144, 56, 3, 1), (8, 144, 56, 3, 1), "nchw"),
            Benchmark("s", (64, 192, 28, 7, 1), (8, 192, 28, 7, 1), "nhwc"),
        ),
    ),
    "grouped_conv2d": Recipe(
        _grouped,
        "sliding",
        _GROUPS,
        (3, 6, 12, 15, 3, 1),
        (32, 32, 8, 28, 3, 1),
        _LAYOUTS,
        REALS,
        simulated=(((2, 4, 4, 5, 3, 1), "nhwc"), ((1, 2, 18, 5, 3, 2), "nchw")),
        # A layer of ResNeXt.
        suite=(Benchmark("s", (64, 32, 8, 28, 3, 1), (8, 32, 8, 28, 3, 1), "nchw"),),
    ),
    "max_pool2d": _pool("max_pool2d", np.max, -np.inf),
    "avg_pool2d": _pool("avg_pool2d", np.mean, 0),
}
