"""Two-dimensional convolution and pooling, and the unfolding of images."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from clblas.calls.arguments import Events, Operand, Queue, activation_named, describe, integer
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.results import Result
from clblas.core.elements import ELEMENTS, REALS
from clblas.core.errors import ArgumentValueError
from clblas.core.views import View
from clblas.core.windows import MAX_LENGTH, Windows
from clblas.families.nn.convolution import convolve
from clblas.families.nn.sliding_problem import Sliding
from clblas.families.nn.unfold import UNFOLD, Unfolding

Pair: TypeAlias = int | Sequence[int]


def _conv2d(
    call: Call,
    x: Operand,
    w: Operand,
    bias: Operand | None = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
    activation: str | None = None,
    *,
    flip: bool = False,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The cross-correlation of images `x` with filters `w`; with `flip`, their convolution.

    x is (images, channels, height, width), and w is (filters, channels / groups, height, width).
    `padding` may also be "valid" or "same". `bias`, one number for each filter, and `activation`,
    a name from `clblas.elementwise`, are applied as the result is stored. The result is
    channels-last in memory if x is.
    """
    call.begin(queue, wait_for, x=x, w=w, bias=bias)
    images, filters = _images(call, "x"), call.array("w")

    def shapes() -> str:
        return f"x has shape {call.shape('x')} and w has shape {filters.shape}"

    groups = integer("groups", groups)
    if len(filters.shape) != 4 or 0 in filters.shape[1:]:
        raise ArgumentValueError(f"{shapes()}, but w must be (filters, channels, height, width)")
    count, channels = filters.shape[:2]
    if groups < 1 or count % groups or images.shape[1] != channels * groups:
        raise ArgumentValueError(
            f"{shapes()}, but with groups = {groups}, x must have {channels * groups} channels, "
            "and the groups must share the filters evenly"
        )
    if bias is not None and call.shape("bias") != (count,):
        raise ArgumentValueError(f"bias has shape {call.shape('bias')}, but must be {(count,)}")
    windows = _windows(images.shape[2:], filters.shape[2:], stride, padding, dilation, shapes)
    if integer("flip", flip):
        for axis in 2, 3:
            filters = filters.sliced(axis, filters.shape[axis] - 1, filters.shape[axis], -1)

    target = _new_images(call, images, count, windows)
    offsets, function = None if bias is None else call.array("bias"), activation_named(activation)
    convolve(call.plan, Sliding("conv", images, windows, target, filters, offsets, function))
    return _like(call, "x", 4, target)


def _pool2d(
    kind: str,
    call: Call,
    x: Operand,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    call.begin(queue, wait_for, x=x)
    images = _images(call, "x")
    kernel, margins = _pair("kernel_size", kernel_size, 1), _pair("padding", padding, 0)
    if any(2 * margin > taps for margin, taps in zip(margins, kernel, strict=True)):
        raise ArgumentValueError(
            f"padding is {describe(padding)}, but may be at most half of the kernel_size {kernel}"
        )
    if 0 in images.shape[2:]:
        raise ArgumentValueError(f"x has shape {call.shape('x')}, but its images must have pixels")
    steps = kernel if stride is None else stride
    windows = _windows(
        images.shape[2:], kernel, steps, margins, 1, lambda: f"x has shape {call.shape('x')}"
    )
    target = _new_images(call, images, images.shape[1], windows)
    convolve(call.plan, Sliding(kind, images, windows, target))
    return _like(call, "x", 4, target)


def _im2col(
    call: Call,
    x: Operand,
    kernel_size: Pair,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The windows of images as columns: (images, channels x kernel height x width, windows)."""
    call.begin(queue, wait_for, x=x)
    images = _images(call, "x")
    kernel = _pair("kernel_size", kernel_size, 1)
    windows = _windows(
        images.shape[2:],
        kernel,
        stride,
        padding,
        dilation,
        lambda: f"x has shape {call.shape('x')}",
    )
    columns = call.new((images.shape[0], images.shape[1] * windows.taps, windows.per_image), "C")
    if columns.size:
        UNFOLD(call.plan, Unfolding(images, columns, windows, folds=False))
    return _like(call, "x", 4, columns)


def _col2im(
    call: Call,
    columns: Operand,
    output_size: Pair,
    kernel_size: Pair,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """The adjoint of `im2col`: images of `output_size`, with overlapping windows added up."""
    call.begin(queue, wait_for, columns=columns)
    size, kernel = _pair("output_size", output_size, 0), _pair("kernel_size", kernel_size, 1)
    windows = _windows(size, kernel, stride, padding, dilation, lambda: f"output_size is {size}")
    source = call.array("columns")
    if (
        len(source.shape) not in (2, 3)
        or source.rows % windows.taps
        or source.columns != windows.per_image
    ):
        raise ArgumentValueError(
            f"columns has shape {source.shape}, but must be "
            f"(images, channels x {windows.taps}, {windows.per_image})"
        )
    images = call.new((source.batch, source.rows // windows.taps, *size), "C")
    if images.size:
        UNFOLD(call.plan, Unfolding(images, source.broadcast((source.batch,)), windows, folds=True))
    return _like(call, "columns", 3, images)


def _images(call: Call, name: str) -> View:
    x = call.array(name)
    if len(x.shape) not in (3, 4):
        raise ArgumentValueError(
            f"{name} has shape {x.shape}, but must be (images, channels, height, width)"
        )
    return x if len(x.shape) == 4 else x._replace(shape=(1, *x.shape), strides=(0, *x.strides))


def _new_images(call: Call, x: View, channels: int, windows: Windows) -> View:
    """An array with a pixel for each window, which is channels-last in memory if x is."""
    if x.strides[1] == 1 and x.shape[1] > 1 and x.size > x.shape[0] * x.shape[1]:
        return call.new((x.shape[0], *windows.counts, channels), "C").permuted([0, 3, 1, 2])
    return call.new((x.shape[0], channels, *windows.counts), "C")


def _like(call: Call, name: str, rank: int, result: View) -> Result:
    """As in PyTorch, one image without its batch axis gives a result without it."""
    if len(call.shape(name)) == rank:
        return Result(result)
    return Result(result._replace(shape=result.shape[1:], strides=result.strides[1:]))


def _pair(name: str, value: Any, least: int) -> tuple[int, ...]:
    values = tuple(
        integer(name, each) for each in (value if isinstance(value, list | tuple) else [value] * 2)
    )
    if len(values) != 2 or not least <= min(values) <= max(values) <= MAX_LENGTH:
        raise ArgumentValueError(
            f"{name} is {describe(value)}, but must be one or two integers "
            f"from {least} to {MAX_LENGTH:,}"
        )
    return values


def _windows(
    image: tuple[int, ...],
    kernel: tuple[int, ...],
    stride: Any,
    padding: Any,
    dilation: Any,
    shapes: Callable[[], str],
) -> Windows:
    stride, dilation = _pair("stride", stride, 1), _pair("dilation", dilation, 1)
    spans = [(taps - 1) * gap + 1 for taps, gap in zip(kernel, dilation, strict=True)]
    if not isinstance(padding, str):
        total = [2 * each for each in _pair("padding", padding, 0)]
    elif padding == "valid" or (padding == "same" and stride == (1, 1)):
        total = [span - 1 if padding == "same" else 0 for span in spans]
    else:
        raise ArgumentValueError(
            f"padding is {describe(padding)}, but must be integers, 'valid', "
            "or with a stride of 1 'same'"
        )
    padded = [length + extra for length, extra in zip(image, total, strict=True)]
    if any(not span <= length <= MAX_LENGTH for span, length in zip(spans, padded, strict=True)):
        raise ArgumentValueError(
            f"{shapes()}, but a window of {tuple(spans)} must fit in the padded image of "
            f"{tuple(padded)}, whose sides may be at most {MAX_LENGTH:,}"
        )
    counts = tuple(
        (length - span) // step + 1
        for length, span, step in zip(padded, spans, stride, strict=True)
    )
    return Windows(image, kernel, stride, tuple(extra // 2 for extra in total), dilation, counts)


_max_pool2d, _avg_pool2d = (functools.partial(_pool2d, kind) for kind in ("max", "mean"))
_STRIDE = "`stride` is `kernel_size` unless it is given."
_max_pool2d.__doc__ = f"The greatest pixel of each window. A NaN wins. {_STRIDE}"
_avg_pool2d.__doc__ = f"The mean of each window, in which the padding counts as zeros. {_STRIDE}"

max_pool2d = form(_max_pool2d, "max_pool2d", *REALS, module="clblas.nn")
avg_pool2d = form(_avg_pool2d, "avg_pool2d", *REALS, module="clblas.nn")
conv2d = form(_conv2d, "conv2d", *REALS, module="clblas.nn")
im2col = form(_im2col, "im2col", *ELEMENTS, module="clblas.nn")
col2im = form(_col2im, "col2im", *ELEMENTS, module="clblas.nn")
