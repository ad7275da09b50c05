"""Lets pyopencl take arrays of bool, as it takes the int8 that its own comparisons give.

It refuses bool otherwise, so nothing that works without this is changed.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from pyopencl import reduction, tools


def admit_booleans() -> None:
    # Each dtype needs a name of its own, and this spelling of `char` is free.
    tools.get_or_register_dtype("char signed", np.bool_)
    sum_kernel, extreme_kernel = reduction.get_sum_kernel, reduction.get_minmax_kernel

    def get_sum_kernel(ctx: Any, dtype_out: Any, dtype_in: Any) -> Any:
        # A count would otherwise come back as a bool.
        counts = dtype_out is None and dtype_in == np.bool_
        return sum_kernel(ctx, np.dtype(np.int64) if counts else dtype_out, dtype_in)

    def get_minmax_kernel(ctx: Any, what: Any, dtype: Any) -> Any:
        return extreme_kernel(ctx, what, np.dtype(np.int8) if dtype == np.bool_ else dtype)

    vars(reduction).update(get_sum_kernel=get_sum_kernel, get_minmax_kernel=get_minmax_kernel)
