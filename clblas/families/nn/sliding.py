"""The operation of direct convolution and of pooling."""

from __future__ import annotations

from collections.abc import Iterator

from clblas.core.elements import FLOAT32, REALS, Element
from clblas.dispatch.operation import Operation, Sample
from clblas.families.nn.sliding_bands import SlidingBands
from clblas.families.nn.sliding_problem import Sliding
from clblas.families.nn.sliding_strips import SlidingStrips
from clblas.runtime.devices import Device


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in REALS:
        images, weight = 64 if device.profile.is_large else 4, 0.3 if element is FLOAT32 else 0.1
        for variant in "nchw", "nhwc":
            yield Sample("depthwise_conv2d", (images, 144, 56, 3, 1), weight, (variant,))
            yield Sample("depthwise_conv2d", (images, 192, 28, 7, 1), weight, (variant,))
            yield Sample("grouped_conv2d", (images, 32, 16, 14, 3, 1), weight, (variant,))
            if not device.profile.has_warps:
                yield Sample("conv2d", (images, 128, 28, 128, 3), 2 * weight, (variant,))


# A size is the result's entries, a group's channels, the taps, and 2 if channels are last.
SLIDING: Operation[Sliding] = Operation(
    "sliding", (SlidingBands(), SlidingStrips()), (0.25, 1, 1, 4), (2**24, 1, 8, 1), _samples
)
