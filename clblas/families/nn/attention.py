"""Attention, and the families that compute it."""

from __future__ import annotations

from collections.abc import Iterator

from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32, Element
from clblas.core.scalars import Scalar
from clblas.core.views import View
from clblas.dispatch.operation import Operation, Sample
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.nn.attention_hopper import HopperAttention
from clblas.families.nn.attention_mma import MmaAttention
from clblas.families.nn.attention_problem import Attention
from clblas.families.nn.attention_tiled import TiledAttention
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    if element in (FLOAT32, FLOAT16, BFLOAT16):
        weight = 1 if element is (FLOAT16 if device.profile.is_large else FLOAT32) else 0.3
        heads, length = (32, 2048) if device.profile.is_large else (4, 1024)
        yield Sample("attention", (heads, length, length, 128), weight, ("", "causal"))
        yield Sample("attention", (heads, length, length, 64), weight / 2, ("", "causal"))
        yield Sample("attention", (heads, 1, 16 * length, 128), weight / 2)


ATTENTION: Operation[Attention] = Operation(
    "attention",
    (HopperAttention(), MmaAttention(), TiledAttention()),
    (0.5, 0.1, 1),
    (4096, 4096, 128),
    _samples,
)


def attend(plan: Plan, problem: Attention) -> None:
    out = problem.out
    if out.size == 0 or problem.k.rows == 0:
        flat = out._replace(shape=(out.size,), strides=(1,))
        copy_matrix(plan, flat, flat, Scalar(0, out.element))
        return
    if problem.q.rows == 1:
        # Heads that share their keys become the queries of one head, and the keys are read once.
        # A lone query is the last, so it sees them all.
        key_heads = problem.k.shape[1]
        problem = problem._replace(
            q=_heads_as_queries(problem.q, key_heads),
            mask=problem.mask and _heads_as_queries(problem.mask, key_heads),
            out=_heads_as_queries(out, key_heads),
            is_causal=False,
        )
    ATTENTION(plan, problem)


def _heads_as_queries(view: View, key_heads: int) -> View:
    (batch, heads, _, width), (batch_stride, head_stride, _, column_stride) = (
        view.shape,
        view.strides,
    )
    each = heads // key_heads
    return view._replace(
        shape=(batch, key_heads, each, width),
        strides=(batch_stride, each * head_stride, head_stride, column_stride),
    )
