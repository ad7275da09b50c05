"""The definition of one step of a Krylov method."""

from __future__ import annotations

from clblas.calls.call import Call
from clblas.calls.device_array import DeviceArray
from clblas.calls.forms import Outcome, form
from clblas.calls.operands import OwnType
from clblas.calls.results import Result
from clblas.core.elements import INDEX
from clblas.families.sparse.krylov import KRYLOV_STEP, METHODS, Sweep
from clblas.routines.sparse.product import MODULE, SPARSE_ELEMENTS


def _krylov_step(
    call: Call,
    method: str,
    name: str,
    scalars: DeviceArray,
    progress: DeviceArray,
    a: DeviceArray | None = None,
    b: DeviceArray | None = None,
    c: DeviceArray | None = None,
    d: DeviceArray | None = None,
    e: DeviceArray | None = None,
    f: DeviceArray | None = None,
) -> Outcome:
    """The step `name` of `method`, in place. A step may get one array as two of its operands."""
    operands = {"a": a, "b": b, "c": c, "d": d, "e": e, "f": f}
    call.begin(None, None, scalars=scalars, progress=OwnType(progress), **operands)
    views = {"scalars": call.array("scalars"), "progress": call.array("progress", INDEX)}
    views |= {each: call.array(each) for each in operands if call.has(each)}
    numbers, counts, *vectors = views.values()
    step = next(step for step in METHODS[method] if step.name == name)
    KRYLOV_STEP(call.plan, Sweep(method, step, numbers, counts, tuple(vectors)))
    return tuple(Result(view, each) for each, view in views.items())


krylov_step = form(_krylov_step, "krylov_step", *SPARSE_ELEMENTS, module=MODULE)
