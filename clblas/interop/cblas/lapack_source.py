"""Writes the C of each LAPACK routine from its row in the table of signatures."""

from __future__ import annotations

from collections.abc import Iterator

from clblas.interop.cblas.source import Naming, product_of
from clblas.interop.forms import Form
from clblas.routines.blas.standard import Kind
from clblas.routines.lapack.standard import LETTERS, WORK_LENGTHS

_INTEGERS = Kind.LENGTH, Kind.INTEGER


class LapackSource:
    """Every argument comes by address, so its type matters only where the cost depends on it."""

    def __init__(self, form: Form) -> None:
        self.name, self._signature = form.name, form.signature
        self._kinds = dict(form.signature.arguments)
        addresses = [
            f"{prefix}{name}_at"
            for name, kind in self._kinds.items()
            for prefix in (("", "ld") if kind is Kind.MATRIX else ("",))
        ]
        # Fortran adds each string's length. Callers in C often do not, so it is not read.
        lengths = [f"size_t {name}_length" for name in self._kinds if name in LETTERS]
        self.parameters = ", ".join([*(f"void *{name}" for name in addresses), *lengths])
        self.forwarded = ", ".join([*addresses, *["1"] * len(lengths)])
        self.words = ", ".join(f"(intptr_t){name}" for name in addresses)

    def values(self, naming: Naming) -> Iterator[str]:
        """The declarations of what the cost depends on."""
        used = f"{self.work} {self.entries}"
        for name, kind in self._kinds.items():
            if name in ("side", "range"):
                yield f'{name} = place_of(*(char *){name}_at, "{LETTERS[name]}")'
            elif kind in _INTEGERS and name in used:
                yield f"{name} = *({naming.integer} *){name}_at"

    @property
    def work(self) -> str:
        """It is negative for a query of work space, and for a part of a spectrum."""
        hosts = [f"{name} == -1" for name in WORK_LENGTHS if name in self._kinds]
        hosts += ["range"] * ("range" in self._kinds)
        return f"{' || '.join(hosts) or 'false'} ? -1 : {product_of(self._signature.work)}"

    @property
    def entries(self) -> str:
        return " + ".join(
            product_of(shape) + " * 2" * (name in self._signature.outputs)
            for name, shape in self._signature.shapes.items()
        )
