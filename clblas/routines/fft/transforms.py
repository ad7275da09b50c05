"""The routine behind all of `clblas.numpy.fft`'s transforms."""

from __future__ import annotations

import math

from clblas.calls.arguments import Events, Operand, Queue
from clblas.calls.call import Call
from clblas.calls.forms import Outcome, form
from clblas.calls.results import Result
from clblas.core.elements import COMPLEX64, COMPLEX128, FULL_ELEMENTS
from clblas.core.errors import ArgumentValueError
from clblas.core.symbols import concrete, least
from clblas.core.views import View
from clblas.families.fft.transform import FFT, MAX_LENGTH, Transform

# For each norm, the power of 1 / n in a forward transform. An inverse one has the rest.
_FORWARD_POWERS = {"backward": 0, "ortho": 0.5, "forward": 1}


def _transform(
    call: Call,
    x: Operand,
    lengths: tuple[int, ...],
    axes: tuple[int, ...],
    kind: str = "complex",
    is_inverse: bool = False,
    norm: str = "backward",
    *,
    queue: Queue = None,
    wait_for: Events = None,
) -> Outcome:
    """Transforms of these lengths along these axes, of which there is at least one.

    Along the last of them, the `kind` "from reals" gives the first half of the results, and "to
    reals" takes such a half.
    """
    call.begin(queue, wait_for, x=x)
    if norm not in _FORWARD_POWERS:
        raise ArgumentValueError(f"norm is {norm!r}, but must be one of {tuple(_FORWARD_POWERS)}")
    if not 1 <= min(lengths) <= max(lengths) <= MAX_LENGTH:
        raise ArgumentValueError(f"a length is {lengths}, but must be from 1 to {MAX_LENGTH:,}")
    power = 1 - _FORWARD_POWERS[norm] if is_inverse else _FORWARD_POWERS[norm]
    source, complex = call.array("x"), COMPLEX128 if call.element.is_double else COMPLEX64
    steps = [*zip(axes, map(concrete, lengths), strict=True)]
    steps, shapes, shape = steps if kind == "to reals" else steps[::-1], [], list(source.shape)
    for number, (axis, n) in enumerate(steps):
        shape[axis] = n // 2 + 1 if kind == "from reals" and number == 0 else n
        shapes.append(tuple(shape))
    result = call.new(shapes[-1], "C", complex.real if kind == "to reals" else complex)
    for number, (axis, n) in enumerate(steps if result.size else ()):
        is_last, is_own = number == len(steps) - 1, number and source.shape == shapes[number]
        if is_last or (kind != "to reals" and len({*shapes[number:]}) == 1):
            target = result
        else:
            target = source if is_own else call.plan.scratch(complex, shapes[number])
        wanted = n // 2 + 1 if kind == "to reals" and is_last else n
        lines = source.sliced(axis, 0, least(wanted, source.shape[axis]))
        scale = math.prod(n for _, n in steps) ** -power if is_last else 1
        if target.size:
            FFT(call.plan, Transform(_last(lines, axis), _last(target, axis), n, is_inverse, scale))
        source = target
    return Result(result)


def _last(view: View, axis: int) -> View:
    return view.permuted([*(other for other in range(len(view.shape)) if other != axis), axis])


transform = form(_transform, "fft", *FULL_ELEMENTS, module="clblas.numpy.fft")
