"""Makes the calls of CLBlast's C interface, on the caller's queue and buffers. None waits."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import pyopencl as cl

from clblas.calls.registry import ROUTINES
from clblas.core.elements import INDEX, UINT32
from clblas.core.errors import BuildError, DeviceError, Error
from clblas.interop.cblas.by_rows import run_in_layout
from clblas.interop.cblas.clblast_arguments import ClblastArguments, Code, StatusCodeError
from clblas.interop.cblas.clblast_table import FUNCTIONS, WINDOW_SIZES
from clblas.interop.cblas.words import OPERAND_KINDS, Given
from clblas.interop.forms import Form
from clblas.interop.sides import logger
from clblas.routines.blas.standard import Kind
from clblas.runtime.devices import describe
from clblas.runtime.direct_api import retain_event
from clblas.runtime.workspaces import forget_workspaces

_CODES = {
    MemoryError: Code.ALLOCATION_FAILURE,
    BuildError: Code.BUILD_FAILURE,
    DeviceError: Code.UNKNOWN_ERROR,
    Error: Code.INVALID_VALUE,
}
# An update of rank k has only one way to transpose, whichever the caller names.
_ONLY_TRANSPOSES = {"syrk": 1, "syr2k": 1, "herk": 2, "her2k": 2}


def call(name: str, address: int) -> int:
    """CLBlast's status code. The log has the reason for any that is not about one argument."""
    if name == "CLBlastClearCache":
        forget_workspaces()
        return Code.SUCCESS
    try:
        arguments = ClblastArguments(function := FUNCTIONS[name], address)
        if function.form.element.is_double and not describe(arguments.queue.device).has_float64:
            return Code.NO_DOUBLE_PRECISION
        _READERS[function.kind](arguments)
        if arguments.event_at:
            event = arguments.events[-1] if arguments.events else cl.enqueue_marker(arguments.queue)
            ctypes.c_void_p.from_address(arguments.event_at).value = retain_event(event)
    except StatusCodeError as error:
        return int(error.args[0])
    except cl.Error as error:
        return int(error.code)
    except (Error, MemoryError) as error:
        logger.error("%s: %s", name, error)
        return next(code for kind, code in _CODES.items() if isinstance(error, kind))
    return Code.SUCCESS


def _run(form: Form, given: Given) -> Any:
    return form.routine(**form.in_place_arguments(given))


def _standard(arguments: ClblastArguments) -> None:
    form, given = arguments.form, arguments.with_operands()
    if form.stem in _ONLY_TRANSPOSES and given["trans"]:
        given["trans"] = _ONLY_TRANSPOSES[form.stem]
    if not (kind := form.signature.returns):
        run_in_layout(_run, form, given, by_rows=arguments.by_rows)
        return
    # A real result of a complex vector takes the real part of a complex entry.
    result = arguments.array("result", (), element=UINT32 if kind is Kind.INDEX else None)
    (result.real if kind is Kind.REAL_SCALAR else result)[...] = _run(form, given)


def _strided_products(arguments: ClblastArguments) -> None:
    form = arguments.form
    _run(form._replace(name=f"{form.name}_strided_batched"), arguments.with_operands())


def _members(arguments: ClblastArguments) -> None:
    """Our routines take each operand of such a batch as one vector, with matrices by columns."""
    form, given = arguments.form, dict(arguments.given)
    for argument in form.signature.arguments:
        name, kind = argument
        if kind is Kind.SCALAR:
            given[name] = arguments.each_member(name, form.element)
        elif kind in OPERAND_KINDS:
            offsets = given[f"off{name}"] = arguments.each_member(f"{name}_offset", INDEX)
            shape, steps = arguments.geometry(argument)
            span = 1 + sum((n - 1) * step for n, step in zip(shape, steps, strict=True))
            given[name] = arguments.array(name, [int(offsets.view("u8").max()) + span], offset=0)
            given[f"ld{name}"] = given[f"inc{name}"] = given[f"{name}_step"]
    if arguments.by_rows:
        # The transpose of A B is that of B times that of A.
        for pair in (
            ("m", "n"),
            *((f"{start}a", f"{start}b") for start in ("", "off", "ld", "trans_")),
        ):
            given.update(zip(pair, [given[name] for name in reversed(pair)], strict=True))
    _run(form._replace(name=f"{form.name}_batched"), given)


class _Images:
    """The sizes of a convolution. CLBlast's mode of true convolution flips the kernel."""

    def __init__(self, given: Given) -> None:
        self.shape = given["channels"], given["height"], given["width"]
        sizes = [given[name] for name in WINDOW_SIZES]
        self.kernel, padding, stride, dilation = zip(sizes[::2], sizes[1::2], strict=True)
        self.options = {"stride": stride, "padding": padding, "dilation": dilation}
        self.windows = [
            (n + 2 * pad - gap * (taps - 1) - 1) // step + 1
            for n, taps, pad, step, gap in zip(
                self.shape[1:], self.kernel, padding, stride, dilation, strict=True
            )
        ]
        if min(self.windows) < 1:
            raise StatusCodeError(Code.INVALID_DIMENSION)


def _columns(arguments: ClblastArguments, images: _Images) -> Any:
    (height, width), (rows, columns) = images.kernel, images.windows
    stored = arguments.array("b", (images.shape[0], height * width, rows * columns))
    return stored[:, ::-1] if arguments.given["mode"] else stored


def _unfold(arguments: ClblastArguments) -> None:
    images = _Images(arguments.given)
    x, columns = arguments.array("a", images.shape), _columns(arguments, images)
    columns[...] = ROUTINES["nn.im2col"](x, images.kernel, **images.options).reshape(columns.shape)


def _fold(arguments: ClblastArguments) -> None:
    images = _Images(arguments.given)
    x, columns = arguments.array("a", images.shape), _columns(arguments, images)
    flat = columns.reshape(-1, columns.shape[-1])
    x += ROUTINES["nn.col2im"](flat, images.shape[1:], images.kernel, **images.options)


def _convolve(arguments: ClblastArguments) -> None:
    images, given = _Images(arguments.given), arguments.given
    x = arguments.array("a", (given["batch"], *images.shape))
    w = arguments.array("b", (given["filters"], given["channels"], *images.kernel))
    result = arguments.array("c", (given["batch"], given["filters"], *images.windows))
    result[...] = ROUTINES["nn.conv2d"](x, w, flip=bool(given["mode"]), **images.options)


_READERS: dict[str, Callable[[ClblastArguments], None]] = {
    "standard": _standard,
    "gemmStridedBatched": _strided_products,
    "gemmBatched": _members,
    "axpyBatched": _members,
    "im2col": _unfold,
    "col2im": _fold,
    "convgemm": _convolve,
}
