"""Every routine by name, which is also how the layers below the routines reach them."""

from __future__ import annotations

from typing import Any

# The keys are paths under `clblas`, such as "sgemm" or "nn.conv2d".
ROUTINES: dict[str, Any] = {}
