"""Writes the C of each BLAS routine from its row in the table of signatures."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple

from clblas.core.elements import INDEX, Element
from clblas.interop.cblas.words import ROTATION_LENGTH, element_of, result_element
from clblas.interop.forms import Form
from clblas.routines.blas.standard import Diagonals, Either, Extent, Extreme, Kind


class Naming(NamedTuple):
    """How a build of a library decorates the standard's names, and its type of integers."""

    prefix: str
    suffix: str
    integer: str

    def of(self, name: str) -> str:
        return self.prefix + name + self.suffix


# After the standard's own come OpenBLAS's for 64 bits, and those in SciPy's and numpy's wheels.
NAMINGS = {
    "standard": Naming("", "", "int"),
    "wide": Naming("", "64_", "int64_t"),
    "scipy": Naming("scipy_", "", "int"),
    "numpy": Naming("scipy_", "64_", "int64_t"),
}


class _Flag(NamedTuple):
    c_type: str
    # The constant and the letters of the values that our routines number from 0.
    first: str
    letters: str


_FLAGS = {
    Kind.TRANSPOSE: _Flag("CBLAS_TRANSPOSE", "CblasNoTrans", "NTC"),
    Kind.TRIANGLE: _Flag("CBLAS_UPLO", "CblasUpper", "UL"),
    Kind.DIAGONAL: _Flag("CBLAS_DIAG", "CblasNonUnit", "NU"),
    Kind.SIDE: _Flag("CBLAS_SIDE", "CblasLeft", "LR"),
}
_STEP_PREFIXES = {Kind.VECTOR: "inc", Kind.MATRIX: "ld"}
# The value of `trans` that a complex update of rank k does not take.
_BARRED_TRANSPOSES = {"syrk": 2, "syr2k": 2, "herk": 1, "her2k": 1}
# These take a vector with an increment of 0 or less to be empty.
_FORWARD_ONLY = "scal", "asum", "iamax"


class _Passing(enum.Enum):
    INTEGER = enum.auto()
    FLAG = enum.auto()
    # A real scalar, which only C passes by value.
    NUMBER = enum.auto()
    POINTER = enum.auto()


class _Parameter(NamedTuple):
    name: str
    passing: _Passing
    kind: Kind
    # The type of a pointer to it, in the routing function and in the public header.
    pointer: str = ""
    public_pointer: str = ""


class Export(NamedTuple):
    name: str
    prototype: str
    # Its arguments as the routing function takes them, and as the host's function does.
    routed: str
    forwarded: str
    # What it returns after a call on the device, if anything.
    returned: str
    returns_complex: bool = False


class RoutineSource:
    """The pieces of C that the templates put together."""

    def __init__(self, form: Form) -> None:
        self.form, self.name, self._signature = form, form.name, form.signature
        self._parameters = list(self._expanded())
        self._names = [parameter.name for parameter in self._parameters]
        self._result = result_element(form)
        self.result_type = self._result and _c_type(self._result)

    def _expanded(self) -> Iterator[_Parameter]:
        for name, kind in self._signature.arguments:
            if kind in _FLAGS:
                yield _Parameter(name, _Passing.FLAG, kind)
                continue
            if kind is Kind.LENGTH:
                yield _Parameter(name, _Passing.INTEGER, kind)
                continue
            element, is_output = element_of(self.form, kind), name in self._signature.outputs
            is_real_scalar = kind in (Kind.SCALAR, Kind.REAL_SCALAR) and not element.is_complex
            passing = _Passing.NUMBER if is_real_scalar and not is_output else _Passing.POINTER
            const, public = "" if is_output else "const ", element.c_type
            pointers = _c_type(element), "void" if element.is_complex else public
            yield _Parameter(name, passing, kind, *(f"{const}{each} *" for each in pointers))
            if kind in _STEP_PREFIXES:
                yield _Parameter(_STEP_PREFIXES[kind] + name, _Passing.INTEGER, kind)

    def in_c(self, naming: Naming) -> Export:
        rows = [("CBLAS_LAYOUT layout", "layout", "CblasColMajor - layout")] * self._has_layout
        for name, passing, kind, _, pointer in self._parameters:
            if passing is _Passing.FLAG:
                flag = _FLAGS[kind]
                shown = "uplo" if kind is Kind.TRIANGLE else name
                rows.append((f"{flag.c_type} {shown}", shown, f"{shown} - {flag.first}"))
            elif passing is _Passing.INTEGER:
                rows.append((f"{naming.integer} {name}", name, name))
            elif passing is _Passing.NUMBER:
                rows.append((f"{self.form.element.c_type} {name}", name, f"&{name}"))
            else:
                rows.append((pointer + name, name, name))
        is_complex = bool(self._result and self._result.is_complex)
        name = naming.of(f"cblas_{self.name}{'_sub' * is_complex}")
        if self._result is INDEX:
            return self._export(name, "CBLAS_INDEX", rows, "(CBLAS_INDEX)(value - (value > 0))")
        if is_complex:
            return self._export(name, "void", [*rows, ("void *result", "result", "")])
        return self._export(name, self.result_type or "void", rows)

    def in_fortran(self, naming: Naming) -> Export:
        rows, lengths = [("", "", "0")] * self._has_layout, []
        for name, passing, kind, pointer, _ in self._parameters:
            if passing is _Passing.FLAG:
                letters = _FLAGS[kind].letters
                rows.append((f"const char *{name}", name, f'place_of(*{name}, "{letters}")'))
                # Fortran adds each string's length. Callers in C often do not, so it is not read.
                lengths.append((f"size_t {name}_length", "1", ""))
            elif passing is _Passing.INTEGER:
                rows.append((f"const {naming.integer} *{name}", name, f"*{name}"))
            else:
                rows.append((pointer + name, name, name))
        name = naming.of(f"{self.name}_")
        returns = naming.integer if self._result is INDEX else self.result_type or "void"
        if self._result and self._result.is_complex:
            # It has one argument more where the result's address comes first.
            export = self._export(name, returns, [*rows, ("void *sixth", "sixth", "")])
            return export._replace(returns_complex=True)
        return self._export(name, returns, rows + lengths)

    def _export(
        self, name: str, returns: str, rows: list[tuple[str, str, str]], returned: str = "value"
    ) -> Export:
        """Each row has a parameter as it is declared, forwarded and routed."""
        rows = rows + [("", "", "&value")] * bool(self._result)
        declared, forwarded, routed = (", ".join(filter(None, c)) for c in zip(*rows, strict=True))
        prototype = f"{returns} {name}({declared})"
        return Export(name, prototype, routed, forwarded, "" if returns == "void" else returned)

    @property
    def _has_layout(self) -> bool:
        return self._signature.has_layout

    def _routed(self) -> list[tuple[str, str]]:
        """The type and the name of each parameter of the routing function."""
        by_value = {_Passing.INTEGER: "int64_t ", _Passing.FLAG: "int "}
        return [
            *[("int ", "by_rows")] * self._has_layout,
            *((by_value.get(p.passing, p.pointer), p.name) for p in self._parameters),
            *[(f"{self.result_type} *", "result")] * bool(self._result),
        ]

    @property
    def route_parameters(self) -> str:
        return ", ".join(c_type + name for c_type, name in self._routed())

    @property
    def words(self) -> str:
        return ", ".join(f"(intptr_t){name}" for _, name in self._routed())

    @property
    def faults(self) -> list[tuple[int, str]]:
        """For each argument that can be wrong, its position and the condition. Level 1 has none."""
        if not self._has_layout:
            return []
        conditions = ["(unsigned)by_rows > 1", *map(self._fault, self._parameters)]
        return [(position, each) for position, each in enumerate(conditions) if each]

    def _fault(self, parameter: _Parameter) -> str | None:
        name, passing, kind, _, _ = parameter
        if passing is _Passing.FLAG:
            is_unknown = f"(unsigned){name} >= {len(_FLAGS[kind].letters)}"
            barred = _BARRED_TRANSPOSES.get(self.form.stem)
            if kind is Kind.TRANSPOSE and barred and self.form.element.is_complex:
                return f"{is_unknown} || {name} == {barred}"
            return is_unknown
        if passing is not _Passing.INTEGER:
            return None
        if kind is not Kind.MATRIX:
            return f"{name} == 0" if kind is Kind.VECTOR else f"{name} < 0"
        rows, columns = self._signature.shapes[name.removeprefix("ld")]
        if isinstance(rows, Diagonals):
            return f"{name} < {_length(rows)}"
        return f"{name} < 1 || {name} < (by_rows ? {_length(columns)} : {_length(rows)})"

    @property
    def does_nothing(self) -> str:
        """The condition for the reference BLAS's quick return."""
        names, signature = self._names, self._signature
        cases = [f"{name} <= 0" for name in "mn" if name in names]
        if self.form.stem in _FORWARD_ONLY:
            cases.append("incx <= 0")
        if self.form.stem == "axpy":
            cases.append("*a == 0")
        if "beta" in names:
            has_depth = signature.level == 3 and "k" in names
            cases.append(f"((*alpha == 0{' || k == 0' * has_depth}) && *beta == 1)")
        elif "alpha" in names and signature.level == 2:
            cases.append("*alpha == 0")
        return " || ".join(cases)

    @property
    def work(self) -> str:
        """As in `sides.cost_of`, but none for a call that only scales, or goes entry by entry."""
        signature = self._signature
        if "alpha" in self._names:
            return f"*alpha == 0 ? 0 : {product_of(signature.work)}"
        repeats = [f"inc{name} == 0" for name in signature.outputs if signature.level == 1]
        return f"{' || '.join(repeats) or 'false'} ? 0 : {product_of(signature.work)}"

    @property
    def entries(self) -> str:
        trips = " * (*beta == 0 ? 1 : 2)" if "beta" in self._names else " * 2"
        return " + ".join(
            product_of(shape) + trips * (name in self._signature.outputs)
            for name, shape in self._signature.shapes.items()
        )

    @property
    def own_rotation(self) -> Iterator[str]:
        """The statements that call a function of rotations.c, on copies in its type."""
        is_complex = self.form.element.is_complex
        function = "modified" if "param" in self._names else "complex" if is_complex else "real"
        counts = {name: ROTATION_LENGTH if name == "param" else 1 for name in self._names}
        for name, _, kind, _, _ in self._parameters:
            wide = "WideComplex" if element_of(self.form, kind).is_complex else "Wide"
            entries = ", ".join(f"{name}[{index}]" for index in range(counts[name]))
            yield f"{wide} wide_{name}[] = {{{entries}}}"
        yield f"{function}_rotation({', '.join(f'wide_{name}' for name in self._names)})"
        # The complex rotg leaves b alone, so a program may pass a constant.
        for name in (n for n in self._signature.outputs if not (is_complex and n == "b")):
            yield from (f"{name}[{i}] = wide_{name}[{i}]" for i in range(counts[name]))


def _c_type(element: Element) -> str:
    if element is INDEX:
        return "int64_t"
    return f"{element.c_type} _Complex" if element.is_complex else element.c_type


def _length(extent: Extent) -> str:
    if isinstance(extent, Either):
        return f"({extent.flag} ? {extent.other} : {extent.usual})"
    if isinstance(extent, Diagonals):
        return f"(1 + {' + '.join(extent.names)})"
    if isinstance(extent, Extreme):
        return f"{extent.choose.__name__}({_length(extent.first)}, {_length(extent.second)})"
    return extent


def product_of(extents: tuple[Extent, ...]) -> str:
    return "(double)" + " * ".join(map(_length, extents))
