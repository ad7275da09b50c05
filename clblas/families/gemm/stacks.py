"""Products of stacks that have any number of leading axes."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from clblas.core.symbols import gcd
from clblas.core.views import View, merge_axes
from clblas.families.gemm.product import Product, Table


def with_one_batch_axis(product: Product) -> Product:
    a, b, c = product.a, product.b, product.c
    has_bias_by_row = product.epilogue and not product.epilogue.along_rows
    if not any(b.strides[:-2]) and not has_bias_by_row:
        # One matrix serves the whole stack, which may then be a single tall matrix.
        rows, (a_steps, c_steps) = merge_axes(c.shape[:-1], [a.strides[:-1], c.strides[:-1]])
        if len(rows) == 1:
            return product._replace(
                a=a._replace(shape=(*rows, a.columns), strides=(*a_steps, a.strides[-1])),
                b=b._replace(shape=b.shape[-2:], strides=b.strides[-2:]),
                c=c._replace(shape=(*rows, c.columns), strides=(*c_steps, c.strides[-1])),
            )
    stack, steps = merge_axes(c.shape[:-2], [view.strides[:-2] for view in (a, b, c)])
    if len(stack) <= 1 or c.size == 0:
        a, b, c = (
            _batched(view, stack, step[0] if step else 0)
            for view, step in zip((a, b, c), steps, strict=True)
        )
        return product._replace(a=a, b=b, c=c)
    offsets = [_offsets(stack, step) for step in steps]
    a, b, c = (
        _batched(view, stack, 0)._replace(scatter=gcd(*step))
        for view, step in zip((a, b, c), steps, strict=True)
    )
    return product._replace(a=a, b=b, c=c, table=Table(np.column_stack(offsets)))


def _batched(view: View, stack: tuple[int, ...], stride: int) -> View:
    return view._replace(
        shape=(math.prod(stack), *view.shape[-2:]), strides=(stride, *view.strides[-2:])
    )


def _offsets(stack: tuple[int, ...], strides: tuple[int, ...]) -> NDArray[np.int64]:
    return np.tensordot(strides, np.indices(stack, np.int64), 1).ravel()
