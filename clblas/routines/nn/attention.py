"""Scaled dot-product attention."""

from __future__ import annotations

from typing import Any

import numpy as np

from clblas.calls.arguments import Events, Number, Operand, Queue, integer
from clblas.calls.call import Call
from clblas.calls.device_array import DeviceArray
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import Mixed, OwnType
from clblas.calls.results import Result
from clblas.core.elements import BFLOAT16, BOOLEAN, FLOAT16, FLOAT32, INTEGERS
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.core.symbols import most
from clblas.core.views import View
from clblas.families.nn.attention import attend
from clblas.families.nn.attention_problem import MAX_LENGTH, MAX_WIDTH, Attention
from clblas.routines.arrays.broadcasting import broadcast


def _attention(
    call: Call,
    q: Operand,
    k: Operand,
    v: Operand,
    mask: Operand | None = None,
    causal: bool = False,
    scale: Number | None = None,
    *,
    lengths: Operand | None = None,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """softmax(scale q k^T + mask) v, for arrays of shape (batch, heads, length, width).

    k and v may have fewer heads than q: each then serves a run of neighbouring ones. `mask`
    broadcasts to (batch, heads, queries, keys); it is added, or if boolean says where a query may
    look. With `causal` the last query lines up with the last key, and none looks further on. A
    query that may look nowhere gives zeros. `scale` is 1 / sqrt(width) by default.

    `lengths` has, for each member of the batch or for all, how many of the first keys are valid.
    The result is as if k, v and the mask ended there. It is clamped to between 0 and all the keys.
    Where it is below the number of queries, as in a batch that is padded on the right, `causal`
    lines the first query up with the first key.
    """
    call.begin(
        queue,
        wait_for,
        q=q,
        k=Mixed(k),
        v=Mixed(v),
        mask=mask if _is_of_numbers_on_device(mask) else OwnType(mask),
        lengths=OwnType(lengths),
    )
    queries, keys, values = (call.array(name) for name in "qkv")
    _check_shapes(queries.shape, keys.shape, values.shape)
    batch, heads, length, width = queries.shape
    factor = call.scalar("scale", scale, max(width, 1) ** -0.5)
    masking = None if mask is None else _mask(call, (batch, heads, length, keys.shape[2]))
    target = call.new((batch, heads, length, values.shape[3]), "C")
    is_causal = bool(integer("causal", causal))
    valid = None if lengths is None else _lengths(call, batch)
    attend(call.plan, Attention(queries, keys, values, masking, target, factor, is_causal, valid))
    return Result(target)


def _check_shapes(q: tuple[int, ...], k: tuple[int, ...], v: tuple[int, ...]) -> None:
    if not len(q) == len(k) == len(v) == 4:
        needed = "each must be (batch, heads, length, width)"
    elif not q[0] == k[0] == v[0]:
        needed = "they must have one batch size"
    elif k[:3] != v[:3]:
        needed = "k and v must have the same heads and length"
    elif k[1] == 0 or q[1] % k[1]:
        needed = "the heads of q must be a multiple of those of k"
    elif q[3] != k[3]:
        needed = "q and k must have one width"
    elif max(q[3], v[3]) > MAX_WIDTH:
        needed = f"a width may be at most {MAX_WIDTH}"
    elif most(q[0] * q[1] * q[2], k[2]) > MAX_LENGTH:
        needed = f"there may be at most {MAX_LENGTH:,} queries in all, and as many keys for each"
    else:
        return
    raise ArgumentValueError(f"q has shape {q}, k has shape {k} and v has shape {v}, but {needed}")


def _lengths(call: Call, batch: int) -> View:
    lengths = call.array("lengths", call.own_element("lengths", INTEGERS))
    if lengths.shape not in ((), (1,), (batch,)):
        raise ArgumentValueError(
            f"lengths has shape {lengths.shape}, but must be a scalar or have the shape {(batch,)}"
        )
    return lengths.expanded((batch,))


def _is_of_numbers_on_device(mask: Any) -> bool:
    return isinstance(mask, DeviceArray) and mask.dtype.kind not in "biu"


def _mask(call: Call, shape: tuple[int, ...]) -> View:
    dtype = call.dtype("mask")
    # pyopencl's comparisons give int8.
    is_boolean = dtype in (np.bool_, np.int8)
    if dtype.kind in "iuc" and not is_boolean:
        raise ArgumentTypeError(
            f"mask is of {dtype}, but must be of bool, to say where a query may look, or of real "
            "floating-point numbers, to be added to the scores; for ones and zeros, pass mask != 0"
        )
    return broadcast("mask", call.array("mask", BOOLEAN if is_boolean else None), shape)


attention = form(_attention, "attention", FLOAT32, FLOAT16, BFLOAT16, module="clblas.nn")
