"""The functions of CLBlast's C interface, each with its arguments and our routine for it."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple

from clblas.core.elements import BY_PREFIX, Element
from clblas.interop.forms import Form
from clblas.routines.blas.names import INDEX_STEMS, regular_name, standard_name
from clblas.routines.blas.standard import PREFIXES, SIGNATURES, Argument, Kind, Signature


class Passing(enum.Enum):
    """How an argument is declared in C."""

    ENUM = enum.auto()
    SIZE = enum.auto()
    POINTER = enum.auto()
    SCALAR = enum.auto()
    REAL_SCALAR = enum.auto()


class Function(NamedTuple):
    name: str
    # "standard", or the stem of a function that has a reader of its own.
    kind: str
    form: Form
    # After these come the addresses of the queue and of the event.
    parameters: dict[str, Passing]


FLAG_KINDS = Kind.TRANSPOSE, Kind.TRIANGLE, Kind.DIAGONAL, Kind.SIDE
WINDOW_SIZES = [
    f"{name}_{axis}" for name in ("kernel", "pad", "stride", "dilation") for axis in "hw"
]

_HADAMARD = Signature(
    (
        *(Argument("n", Kind.LENGTH), Argument("alpha", Kind.SCALAR)),
        *(Argument(name, Kind.VECTOR) for name in "xy"),
        *(Argument("beta", Kind.SCALAR), Argument("z", Kind.VECTOR)),
    ),
    ("z",),
    None,
    dict.fromkeys("xyz", ("n",)),
    ("n",),
)
# CLBlast declares the two that make rotations, and has them no more than we do.
_SIGNATURES = {stem: row for stem, row in SIGNATURES.items() if row.level} | {
    **dict.fromkeys(INDEX_STEMS, SIGNATURES["iamax"]),
    "sum": SIGNATURES["asum"]._replace(returns=Kind.SCALAR),
    "had": _HADAMARD,
}
_PREFIXES = PREFIXES | {"rot": "sd", "omatcopy": "sdcz"}
_WITHOUT_HALF = "rot", "rotm", "trsv", "tbsv", "tpsv", "trsm"
# The index of a complex vector's greatest or least entry is by magnitude.
_BY_MAGNITUDE = {"imax": "iamax", "imin": "iamin"}
_SUM_NAMES = {"csum": "scsum", "zsum": "dzsum"}


def _parameters(form: Form, *, batch: str = "") -> Iterator[tuple[str, Passing]]:
    """A `batch` is "Batched", with arrays of scalars and offsets, or "StridedBatched"."""
    signature, each = form.signature, Passing.POINTER if batch == "Batched" else None
    if signature.has_layout:
        yield "layout", Passing.ENUM
    for name, kind in signature.arguments:
        if kind in FLAG_KINDS:
            yield name, Passing.ENUM
        elif kind is Kind.LENGTH:
            yield name, Passing.SIZE
            if signature.returns:
                yield from _buffers("result")
        elif kind in (Kind.SCALAR, Kind.REAL_SCALAR):
            yield name, each or Passing[kind.name]
        else:
            yield from ((name, Passing.POINTER), (f"{name}_offset", each or Passing.SIZE))
            if kind in (Kind.VECTOR, Kind.MATRIX):
                yield f"{name}_step", Passing.SIZE
            if batch == "StridedBatched":
                yield f"{name}_stride", Passing.SIZE
    if batch:
        yield "batch", Passing.SIZE


def _buffers(*names: str) -> Iterator[tuple[str, Passing]]:
    for name in names:
        yield from ((name, Passing.POINTER), (f"{name}_offset", Passing.SIZE))


def _functions(element: Element) -> Iterator[Function]:
    prefix, letter = element.prefix, element.prefix.replace("h", "s")
    for stem, signature in _SIGNATURES.items():
        if letter not in _PREFIXES.get(stem, "sdcz") or (prefix == "h" and stem in _WITHOUT_HALF):
            continue
        own_stem = _BY_MAGNITUDE.get(stem, stem) if element.is_complex else stem
        form = Form(standard_name(own_stem, element), own_stem, element, signature)
        shown = _SUM_NAMES.get(form.name, form.name).capitalize()
        if stem in INDEX_STEMS:
            shown = "i" + regular_name(stem, element)[1:].capitalize()
        yield Function(f"CLBlast{shown}", "standard", form, dict(_parameters(form)))
        if stem == "gemm":
            # Its last argument, after the event, is not needed.
            name = f"CLBlast{shown}WithTempBuffer"
            yield Function(name, "standard", form, dict(_parameters(form)))
        for batch in {"axpy": ["Batched"], "gemm": ["Batched", "StridedBatched"]}.get(stem, []):
            parameters = dict(_parameters(form, batch=batch))
            yield Function(f"CLBlast{shown}{batch}", stem + batch, form, parameters)
    images = {"mode": Passing.ENUM}
    images |= dict.fromkeys(("channels", "height", "width", *WINDOW_SIZES), Passing.SIZE)
    sizes = dict.fromkeys(("filters", "batch"), Passing.SIZE)
    for stem, others in {
        "im2col": dict(_buffers("a", "b")),
        "col2im": dict(_buffers("b", "a")),
        "convgemm": sizes | dict(_buffers("a", "b", "c")),
    }.items():
        if not (stem == "convgemm" and element.is_complex):
            form = Form(stem, stem, element, Signature((), (), None, {}, ()))
            yield Function(f"CLBlast{prefix.upper()}{stem}", stem, form, images | others)


FUNCTIONS = {each.name: each for prefix in "sdczh" for each in _functions(BY_PREFIX[prefix])}
