"""The problem of direct convolution and of pooling, and the arguments that their kernels share."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from clblas.core.elements import Element
from clblas.core.functions import Function
from clblas.core.symbols import packed
from clblas.core.views import View, merge_axes
from clblas.core.windows import Windows
from clblas.dispatch.family import Size
from clblas.families.common import simd
from clblas.runtime.devices import Device
from clblas.runtime.plan import Argument


class Terms(NamedTuple):
    """How the terms of a filter lie in memory."""

    stride: int
    # So many terms lie between its channels, and between its taps.
    channel_step: int
    tap_step: int


def terms_of(filters: View) -> Terms | None:
    """None unless the terms are evenly spaced, channel by channel or tap by tap."""
    _, channels, height, width = filters.shape
    for axes, steps in ([1, 2, 3], (height * width, 1)), ([2, 3, 1], (1, channels)):
        ordered = filters.permuted(axes)
        lengths, (strides,) = merge_axes(ordered.shape, [ordered.strides])
        if len(lengths) <= 1:
            return Terms(strides[0] if strides else 1, *steps)
    return None


class Sliding(NamedTuple):
    """Windows slide over `images`. `target` is dense, in C order or channels-last."""

    # It is "conv", or for pooling "max" or "mean".
    kind: str
    images: View
    windows: Windows
    target: View
    filters: View | None = None
    bias: View | None = None
    activation: Function | None = None

    @property
    def element(self) -> Element:
        return self.images.element

    @property
    def group_channels(self) -> int:
        return self.filters.shape[1] if self.filters else 1

    @property
    def groups(self) -> int:
        return self.images.shape[1] // self.group_channels

    @property
    def group_filters(self) -> int:
        return self.target.shape[1] // self.groups

    @property
    def pixels(self) -> int:
        return self.target.shape[0] * self.windows.per_image

    @property
    def is_channels_last(self) -> bool:
        return self.target.strides[1] == 1 and self.target.shape[1] > 1

    @property
    def size(self) -> Size:
        return self.target.size, self.group_channels, self.windows.taps, 1 + self.is_channels_last

    def constants(self, device: Device, width: int) -> dict[str, Hashable]:
        return {
            **simd.vector_constants(device, self.element, width),
            "stored": self.element,
            "kind": self.kind,
            "activation": self.activation.real if self.activation else None,
            "channels_last": self.is_channels_last,
        }

    def arguments(self) -> list[Argument]:
        """The values of LAYER_ARGUMENTS in `nn/sliding.cl`."""
        x, w, y = self.images, self.filters or self.images, self.target
        bias, *bias_place = simd.strided_arguments(self.bias)
        terms = terms_of(w) if self.filters else Terms(0, 0, 0)
        assert terms is not None
        layer = packed(
            "15q",
            *(*y.shape[:2], self.group_filters, x.offset, w.offset, y.offset, *bias_place),
            *(w.strides[0], *terms, *y.strides[:2], y.shape[1] if self.is_channels_last else 1),
        )
        geometry = self.windows.geometry(x.strides, self.group_channels)
        return [x.memory, self.filters and w.memory, bias, y.memory, geometry, layer]
