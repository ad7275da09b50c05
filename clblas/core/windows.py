"""The windows that a filter sees as it slides over an image."""

from __future__ import annotations

import math
from typing import NamedTuple

from clblas.core.symbols import packed

# Kernels count a padded image's rows and columns in 32 bits.
MAX_LENGTH = 2**30


class Windows(NamedTuple):
    """Each field is (down, across)."""

    image: tuple[int, ...]
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    # Before the first row and column. There may be more after the last.
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    counts: tuple[int, ...]

    @property
    def taps(self) -> int:
        return math.prod(self.kernel)

    @property
    def spans(self) -> tuple[int, ...]:
        """The rows and the columns that a window reaches over."""
        pairs = zip(self.kernel, self.dilation, strict=True)
        return tuple((taps - 1) * gap + 1 for taps, gap in pairs)

    @property
    def per_image(self) -> int:
        return math.prod(self.counts)

    @property
    def are_single_pixels(self) -> bool:
        return self.taps == 1 and self.counts == self.image and self.stride == (1, 1)

    def geometry(
        self, image_strides: tuple[int, ...], channels: int, *, by_channel: bool = False
    ) -> bytes:
        """The kernels' `Geometry` struct, for images with these strides in NCHW order.

        A window's terms go tap by tap, or else in PyTorch's order, `by_channel`.
        """
        inner = self.taps if by_channel else channels
        divisors = self.per_image, self.counts[1], inner, self.kernel[1]
        return packed(
            "4q12i14I",
            *image_strides,
            *(number for pair in self for number in pair),
            *(number for value in divisors for number in divisor(value)),
            *(channels, by_channel),
        )


def divisor(value: int) -> tuple[int, int, int]:
    """n // value is n * multiplier >> shift, for every n below 2 ** 31."""
    shift = 31 + (value - 1).bit_length()
    return value, -(-(1 << shift) // value), shift
