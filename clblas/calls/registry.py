"""Every routine by name, for the look-ups of `get_blas_funcs`, the recipes and the C library."""

from __future__ import annotations

from typing import Any

# The keys are paths under `clblas`, such as "sgemm" or "nn.conv2d".
ROUTINES: dict[str, Any] = {}
