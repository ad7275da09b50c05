"""The problem that attention families solve, and what their kernels share."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from clblas.core.elements import BOOLEAN, FLOAT32, Element
from clblas.core.scalars import Scalar
from clblas.core.symbols import least, most, packed
from clblas.core.views import View
from clblas.dispatch.family import Size, ceil_div, round_up, useful_group
from clblas.families.common import simd
from clblas.runtime.plan import Argument, Plan
from clblas.runtime.templates import source

MAX_WIDTH = 256
# Kernels add two such counts in 32 bits.
MAX_LENGTH = 2**30 - 2**16

_FEWEST_KEYS_IN_A_SLICE = 256


class Attention(NamedTuple):
    """Each array has the shape (batch, heads, length, width). `out` densely fills its buffer."""

    q: View
    k: View
    v: View
    mask: View | None
    out: View
    scale: Scalar
    is_causal: bool
    # For each member of the batch, how many of its keys are valid.
    lengths: View | None = None

    @property
    def element(self) -> Element:
        return self.q.element

    @property
    def size(self) -> Size:
        return self.q.rows, self.k.rows, max(self.q.columns, self.v.columns)

    @property
    def all_heads(self) -> int:
        return self.q.shape[0] * self.q.shape[1]

    @property
    def is_mixed(self) -> bool:
        return not self.q.element is self.k.element is self.v.element

    @property
    def hides_keys(self) -> bool:
        return self.is_causal or self.mask is not None

    def constants(self) -> dict[str, Hashable]:
        """The constants that `nn/attention.cl` needs."""
        return {
            "mask": self.mask and ("boolean" if self.mask.element is BOOLEAN else "additive"),
            "key_element": self.k.element,
            "value_element": self.v.element,
            "lengths": self.lengths and self.lengths.element,
        }

    @contextlib.contextmanager
    def in_slices(
        self, plan: Plan, groups: int, wanted: int, tile_keys: int
    ) -> Iterator[tuple[int, list[Argument]]]:
        """Splits the keys, and gives the count of slices and the values of ATTENTION_ARGUMENTS.

        As in flash-decoding, the slices bring `groups` work-groups up to `wanted`, and a second
        launch combines them. With `lengths`, the values of LENGTH_ARGUMENTS follow.
        """
        (batch, heads, queries, key_width), (_, key_heads, keys, value_width) = (
            self.q.shape,
            self.v.shape,
        )
        slices = most(1, least(wanted // groups, keys // _FEWEST_KEYS_IN_A_SLICE))
        slice_keys = round_up(ceil_div(keys, slices), tile_keys)
        slices = ceil_div(keys, slice_keys)
        reach = keys - queries if self.is_causal else MAX_LENGTH
        sizes = packed(
            "10i",
            batch,
            heads,
            key_heads,
            queries,
            keys,
            key_width,
            value_width,
            reach,
            slices,
            slice_keys,
        )
        records = None
        if slices > 1:
            records = plan.scratch(
                FLOAT32, (batch * heads * queries, slices, value_width + 2)
            ).memory
        arguments: list[Argument] = []
        for view in self.q, self.k, self.v, self.mask:
            place = (view.offset, *view.strides) if view else [0] * 5
            arguments += view.memory if view else None, packed("5q", *place)
        arguments += self.out.memory, records, sizes, self.scale
        if self.lengths:
            arguments += simd.strided_arguments(self.lengths)
        yield slices, arguments

        if records:
            device = plan.device
            threads, rounds = useful_group(device, 64), 1 if device.profile.has_warps else 1024
            constants = simd.vector_constants(device, self.element, 1) | self.constants()
            program = source("nn/attention_combine.cl", **constants, threads=threads)
            groups = ceil_div(self.out.size, threads * rounds)
            plan.launch(
                program, "combine", groups, threads, records, self.out.memory, sizes, rounds
            )
