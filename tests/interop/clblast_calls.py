"""Random calls through CLBlast's C interface, for any library that has it."""

import ctypes

import numpy as np
import pyopencl as cl

from clblas.interop.cblas.clblast_table import Passing

# Every buffer has this many entries, which is room for any offset and step below.
ENTRIES, BATCH = 1500, 3
ENUMS = {
    "layout": (101, 102),
    "trans": (111, 112, 113),
    "lower": (121, 122),
    "diag": (131, 132),
    "side": (141, 142),
    "mode": (151, 152),
}
SIZES = {"kl": (0, 3), "ku": (0, 3), "height": (7, 9), "width": (7, 9), "batch": (BATCH, BATCH + 1)}
SIZES |= dict.fromkeys(("kernel", "stride", "dilation", "channels", "filters"), (1, 4))
SIZES |= {"pad": (0, 3), "channels": (1, 3)}


def random_arguments(function, rng):
    """By name: an integer, a scalar of no axes, or an array for a buffer or a batch's list."""
    element, given = function.form.element, {}

    def numbers(*shape, own=element):
        values = rng.uniform(-1, 1, shape) + 1j * rng.uniform(-1, 1, shape)
        return np.array(values if own.is_complex else values.real, own.dtype)

    for name, passing in function.parameters.items():
        first, _, last = name.partition("_")
        if passing is Passing.ENUM:
            given[name] = int(rng.choice(ENUMS[first]))
        elif passing in (Passing.SCALAR, Passing.REAL_SCALAR):
            given[name] = numbers(own=element if passing is Passing.SCALAR else element.real)
        elif last == "offset" and passing is Passing.POINTER:
            given[name] = (rng.permutation(BATCH) * 200 + 1).astype(np.uint64)
        elif passing is Passing.POINTER:
            given[name] = numbers(ENTRIES if f"{name}_offset" in function.parameters else BATCH)
        elif last in ("offset", "step", "stride"):
            is_matrix = first in "abc" and last == "step"
            ranges = {"offset": (0, 5), "step": (1, 4), "stride": (200, 204)}
            given[name] = int(rng.integers(*((10, 14) if is_matrix else ranges[last])))
        else:
            is_band = name == "k" and function.form.signature.level == 2
            given[name] = int(rng.integers(*SIZES.get(first, (1, 3) if is_band else (3, 9))))
    if function.form.stem in ("trsm", "trsv", "tbsv", "tpsv"):
        # Entries of about one size keep the solution of a small system small.
        triangle = given.get("a", given.get("ap"))
        triangle[:] = triangle / 8 + 0.75
    return given


def call(library, function, given, queue):
    """The status, and what every buffer holds once the call's event has completed."""
    buffers, passed, flags = {}, [], cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    for name, passing in function.parameters.items():
        value = given[name]
        if passing in (Passing.ENUM, Passing.SIZE):
            passed.append(ctypes.c_size_t(value))
        elif passing is not Passing.POINTER:
            passed.append(_by_value(value))
        elif value is None or f"{name}_offset" not in given:
            passed.append(ctypes.c_void_p(None if value is None else value.ctypes.data))
        else:
            buffers[name] = cl.Buffer(queue.context, flags, hostbuf=value)
            passed.append(ctypes.c_void_p(buffers[name].int_ptr))
    handle, event = ctypes.c_void_p(queue.int_ptr), ctypes.c_void_p()
    status = library[function.name](*passed, ctypes.byref(handle), ctypes.byref(event), None)
    if not status:
        cl.Event.from_int_ptr(event.value, retain=False).wait()
    after = {name: np.empty_like(given[name]) for name in buffers}
    # Nothing but the event puts this queue after the call.
    reader = cl.CommandQueue(queue.context)
    for name, buffer in buffers.items():
        cl.enqueue_copy(reader, after[name], buffer)
    return status, after


def _by_value(scalar):
    if scalar.dtype == np.float16:
        return ctypes.c_uint16(int(scalar.view(np.uint16)))
    part = np.ctypeslib.as_ctypes_type(scalar.real.dtype)
    if scalar.dtype.kind != "c":
        return part(float(scalar))
    pair = type("Pair", (ctypes.Structure,), {"_fields_": [("x", part), ("y", part)]})
    return pair(float(scalar.real), float(scalar.imag))
