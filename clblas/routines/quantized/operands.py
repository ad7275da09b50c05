"""How quantised arrays reach a definition: as their parts, which a plan's key can hold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ParamSpec

import numpy as np

from clblas.calls.arguments import Events, Queue
from clblas.calls.call import Call
from clblas.calls.forms import Definition, DeviceRoutine
from clblas.calls.operands import OwnType
from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32, UINT8, Element
from clblas.core.errors import ArgumentTypeError
from clblas.core.formats import FORMATS, Blocks
from clblas.core.views import View, merge_axes
from clblas.families.quantized.factor import Factor
from clblas.runtime.driver_errors import errors_of

P = ParamSpec("P")

MODULE = "clblas.quantization"
# The elements that quantised arrays stand for.
DENSE = (FLOAT32, FLOAT16, BFLOAT16)


class QuantizedOperand:
    """What a routine knows of a quantised array."""

    dtype: np.dtype[Any]

    @property
    def parts(self) -> tuple[Any, ...]:
        """The arguments that stand for it in a routine's definition."""
        raise NotImplementedError


class ProductRoutine(DeviceRoutine[P]):
    """A routine whose first two arguments may be quantised.

    It then calls `quantized`, with the parts of both, their dtype, and its other arguments.
    """

    def __init__(
        self,
        definition: Definition[P],
        quantized: Definition[...],
        name: str,
        elements: Sequence[Element],
        module: str = "clblas",
    ) -> None:
        super().__init__(definition, name, elements, module)
        self._quantized = DeviceRoutine(quantized, name, DENSE, MODULE)

    def _call(self, args: Any, kwargs: dict[str, Any], key: Any) -> Any:
        if not any(isinstance(each, QuantizedOperand) for each in (*args[:2], *kwargs.values())):
            return super()._call(args, kwargs, key)
        given = args
        rest: dict[str, Any] = kwargs
        try:
            if len(args) < 2:
                rest = kwargs.copy()
                given = *args, *(rest.pop(name, None) for name in self._names[len(args) : 2])
            a, b, *others = given
            dtype = a.dtype if isinstance(a, QuantizedOperand) else None
            return self._quantized(*parts_of(a), *parts_of(b), dtype, *others, **rest)
        except ArgumentTypeError:
            # A mistake in the arguments is told in terms of the signature that the caller knows.
            with errors_of(self.__name__):
                self._check_arguments(args, kwargs)
            raise


def element_on_host(dtype: np.dtype[Any]) -> Element:
    return next((element for element in DENSE if element.dtype.type is dtype.type), FLOAT32)


def parts_of(operand: Any) -> tuple[Any, ...]:
    return (
        operand.parts
        if isinstance(operand, QuantizedOperand)
        else (operand, None, None, None, None)
    )


def dense_element(call: Call, name: str) -> Element:
    """The element of an operand that is not quantised. Other reals on the host become float32."""
    if name in call.host_arrays and call.dtype(name).kind != "c":
        return element_on_host(call.dtype(name))
    return call.own_element(name, DENSE)


def begin(call: Call, queue: Queue, wait_for: Events, **operands: tuple[Any, ...]) -> None:
    """Each operand comes as an array, and then perhaps its scales and its zero points."""
    arrays = {
        name + suffix: OwnType(part)
        for name, parts in operands.items()
        for suffix, part in zip(("", "_scale", "_zero_point"), parts, strict=False)
    }
    call.begin(queue, wait_for, **arrays)


def factor(call: Call, name: str, format: str | None, axis: int | None) -> Factor:
    if format is None:
        return Factor(call.array(name, dense_element(call, name)))
    element = FORMATS[format]
    if isinstance(element, Blocks):
        assert axis is not None
        return Factor(in_blocks(call.array(name, UINT8), element, axis))
    return with_scales(
        call.array(name, element),
        call.array(f"{name}_scale", FLOAT32),
        call.array(f"{name}_zero_point", UINT8) if element is UINT8 else None,
    )


def apart(call: Call, x: Factor) -> Factor:
    """An operand as it is before the call writes anything. No output lies among blocks' bytes."""
    return x if x.element.is_in_blocks else x.changed(call.apart)


def with_scales(codes: View, scales: View, zero_points: View | None = None) -> Factor:
    shape = codes.shape
    return Factor(codes, scales.expanded(shape), zero_points and zero_points.expanded(shape))


def in_blocks(raw: View, element: Blocks, axis: int) -> View:
    """The entries of rows of bytes that run along `axis`."""
    shape = list(raw.shape)
    shape[axis] = element.row_length(shape[axis])
    return raw._replace(element=element, shape=tuple(shape))


def scale_shape(shape: tuple[int, ...], axis: int | None) -> tuple[int, ...]:
    """The shape in which a number for each place along `axis` broadcasts."""
    return () if axis is None else tuple(n if at == axis else 1 for at, n in enumerate(shape))


def as_matrices(x: Factor, other: View) -> tuple[Factor, View] | None:
    """Both with all their axes but the last as one, if their strides allow that."""
    views = [*x.views, other]
    rows, steps = merge_axes(other.shape[:-1], [view.strides[:-1] for view in views])
    if len(rows) > 1:
        return None
    *parts, merged = (
        view._replace(
            shape=(*(rows or (1,)), view.columns), strides=(*(step or (0,)), view.strides[-1])
        )
        for view, step in zip(views, steps, strict=True)
    )
    return Factor(*parts), merged


def member(index: tuple[int, ...], stack: View) -> View:
    """The matrix at this place in a stack."""
    offset = stack.offset + sum(at * step for at, step in zip(index, stack.strides, strict=False))
    return stack._replace(offset=offset, shape=stack.shape[-2:], strides=stack.strides[-2:])
