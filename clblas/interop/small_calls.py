"""The entry of a routine of `clblas.auto`, which hands small calls straight to SciPy's.

Packing and searching `*args` and `**kwargs` would take five times as long as a tiny BLAS call. So
the entry is compiled for the routine's own arguments, as the methods of a dataclass are.
"""

from __future__ import annotations

import inspect
import logging
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from clblas.interop.forms import Form
from clblas.interop.sides import LEAST_WORK, Offload, logger
from clblas.runtime.trace import active_traces

_ENTRY = """
def {name}{parameters}:
    if {is_small} and not (traces() or is_logged(DEBUG)):
        return on_host({arguments})
    return otherwise(locals())
"""


def entry_of(
    form: Form,
    setting: Offload,
    on_host: Callable[..., Any],
    otherwise: Callable[[dict[str, Any]], Any],
) -> Callable[..., Any]:
    """`otherwise` gets all arguments by name, unless the call is surely one for the host."""
    parameters = list(form.routine.__signature__.parameters.values())
    tests = [_test(form, setting, parameter) for parameter in parameters]
    source = _ENTRY.format(
        name=form.name,
        parameters=inspect.Signature([p.replace(annotation=p.empty) for p in parameters]),
        is_small=" and ".join(filter(None, tests)) or "True",
        arguments=", ".join(p.name for p in parameters if p.kind is not p.KEYWORD_ONLY),
    )
    names: dict[str, Any] = {
        "ndarray": np.ndarray,
        "traces": active_traces.get,
        "is_logged": logger.isEnabledFor,
        "DEBUG": logging.DEBUG,
        "on_host": on_host,
        "otherwise": otherwise,
    }
    exec(compile(source, f"<clblas.auto.{form.name}>", "exec"), names)
    entry: Callable[..., Any] = names[form.name]
    return entry


def _test(form: Form, setting: Offload, parameter: inspect.Parameter) -> str | None:
    name = parameter.name
    if name in ("queue", "wait_for"):
        return f"{name} is None"
    if name not in form.operands:
        return None
    if setting is Offload.ALWAYS:
        return "False"
    is_on_host = f"type({name}) is ndarray"
    # The work follows from the operands that cannot be left out.
    if parameter.default is None:
        return f"({name} is None or {is_on_host})"
    if setting is Offload.NEVER:
        return is_on_host
    return f"{is_on_host} and {_is_small(form, name)}"


def _is_small(form: Form, name: str) -> str:
    """If this holds for each operand, the call has less than the least work for a device."""
    signature = form.signature
    least = int(LEAST_WORK[signature.level])
    if signature.level == 3:
        side = math.floor(math.cbrt(least - 1))
        return f"({name}.size <= {math.isqrt(least - 1)} or max({name}.shape) <= {side})"
    if signature.outputs == ("a",):
        # These are the vectors of an outer product.
        return f"{name}.size <= {math.isqrt(least - 1)}"
    # The work counts both triangles of a packed matrix.
    is_small = f"{name}.size < {least // 2 if name == 'ap' else least}"
    # The count is all that matters to a call on a part of a long vector.
    return f"({is_small} or type(n) is int and n < {least})" if signature.level == 1 else is_small
