"""The routine behind `clblas.numpy.random`."""

from __future__ import annotations

from clblas.calls.arguments import Events, Operand, Queue
from clblas.calls.call import Call
from clblas.calls.forms import Outcome
from clblas.calls.keys import NUMBER_TYPES
from clblas.calls.operands import OwnType
from clblas.core.elements import BITS, STORED
from clblas.core.layouts import Layout
from clblas.core.scalars import Literal
from clblas.core.views import View
from clblas.families.arrays.apply_function import copy_array
from clblas.families.arrays.draw import DRAW, Draw
from clblas.routines.arrays.axes import along_axis
from clblas.routines.arrays.broadcasting import broadcast, broadcasting


def _draw(
    call: Call,
    out: Operand,
    state: Operand,
    kind: str,
    a: Operand,
    b: Operand,
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """Fill `out` in C order, and advance the state. The parameters are those of `Draw`."""
    arrays = {n: OwnType(e) for n, e in (("a", a), ("b", b)) if type(e) not in NUMBER_TYPES}
    call.begin(queue, wait_for, state=OwnType(state), out=OwnType(out), **arrays)
    call.scalar_names.update("ab")
    element = call.own_element("out", STORED)
    result = call.output_array("out", call.shape("out"), element)
    call.element, target = BITS[8], result.view
    advanced = call.output("state", True)
    computed = BITS[8] if kind == "integers" else element.wide

    def parameter(name: str) -> View | Literal:
        if name not in arrays:
            return Literal(computed, name)
        own = call.apart(call.array(name, call.own_element(name, (computed,))))
        return along_axis(call, broadcast(name, own, target.shape), None)[0]

    parameters = parameter("a"), parameter("b")
    if target.size:
        is_direct = Layout(element, target.shape, target.strides).is_dense("C")
        dense = target if is_direct else call.plan.scratch(element, target.shape)
        flat = dense._replace(shape=(dense.size,), strides=(1,))
        DRAW(call.plan, Draw(kind, advanced.view, flat, parameters))
        if not is_direct:
            copy_array(call.plan, dense, target)
    return result, advanced


draw = broadcasting(_draw, "draw", "clblas.numpy.random")
