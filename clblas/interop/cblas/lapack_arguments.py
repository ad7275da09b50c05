"""Reads and checks the arguments of a call under one of LAPACK's Fortran names.

The C library passes the size of an integer, and then the address of each argument.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clblas.core.elements import INDEX, INT32
from clblas.interop.cblas.words import host_view, words_at
from clblas.interop.forms import Form
from clblas.routines.blas.standard import Kind, value_of
from clblas.routines.lapack.standard import LETTERS, WORK_LENGTHS, least_work

_QUERY = -1


class LapackArguments:
    def __init__(self, form: Form, address: int) -> None:
        self.form, words = form, words_at(address)
        integer, real = INT32 if next(words) == INT32.size else INDEX, form.element.real
        elements = {Kind.MATRIX: form.element, Kind.ARRAY: form.element}
        elements |= dict.fromkeys((Kind.REAL_SCALAR, Kind.REAL_ARRAY), real)
        # Each argument's address and element, in order.
        self._places = {}
        # The flags, as our routines number them or else -1, and the numbers.
        self.given: dict[str, Any] = {}
        for name, kind in form.signature.arguments:
            self._places[name] = next(words), elements.get(kind, integer)
            if name in LETTERS:
                letter = ctypes.string_at(self._places[name][0], 1).upper()
                self.given[name] = LETTERS[name].encode().find(letter)
            elif kind in (Kind.LENGTH, Kind.INTEGER):
                self.given[name] = self.number(name)
            elif kind is Kind.MATRIX:
                self._places[f"ld{name}"] = next(words), integer
                self.given[f"ld{name}"] = self.number(f"ld{name}")
        self.is_query = any(self.given.get(name) == _QUERY for name in WORK_LENGTHS)

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def number(self, name: str) -> Any:
        return host_view(*self._places[name], (), ()).item()

    def array(self, name: str, *shape: int) -> NDArray[Any]:
        """By default it has its shape in the table."""
        shape = shape or self._shape(name)
        steps = (1, self.given[f"ld{name}"]) if len(shape) == 2 else (1,)
        return host_view(*self._places[name], shape, steps)

    def _shape(self, name: str) -> tuple[int, ...]:
        return tuple([value_of(extent, self.given) for extent in self.form.signature.shapes[name]])

    def answer_query(self) -> None:
        for length, least in least_work(self.form.stem, self.form.element, self.given).items():
            if WORK_LENGTHS[length] in self:
                work = self.array(WORK_LENGTHS[length], 1)
                work[0] = least
                # In float32 a length may have been rounded down.
                if int(work[0].real) < least:
                    work.real[0] = np.nextafter(work[0].real, np.inf)

    def first_fault(self) -> int:
        """The position of the first bad argument, from 1; or else 0."""
        # `laswp` has no `info`, and checks nothing.
        faults = set(self._faults()) if "info" in self else set()
        return next((at for at, name in enumerate(self._places, 1) if name in faults), 0)

    def _faults(self) -> Iterator[str]:
        given, (_, stem, element, signature) = self.given, self.form
        may_be_negative = *WORK_LENGTHS, "il", "iu"
        yield from (name for name in given if given[name] < 0 and name not in may_be_negative)
        rows = {name: self._shape(name)[0] for name in signature.shapes}
        rows |= self._rows_of_vectors()
        yield from (f"ld{x}" for x in rows if given.get(f"ld{x}", np.inf) < max(rows[x], 1))
        if not self.is_query:
            least = least_work(stem, element, given)
            yield from (name for name in least if name in given and given[name] < least[name])
        if stem in ("ormqr", "gels") and given["trans"] == (1 if element.is_complex else 2):
            yield "trans"
        if stem == "orgqr" and given["n"] > given["m"]:
            yield "n"
        if "k" in given and given["k"] > (given["n"] if stem == "orgqr" else rows["a"]):
            yield "k"
        if stem == "syevr":
            yield from self._faults_of_range()

    def _rows_of_vectors(self) -> dict[str, int]:
        given = self.given
        if "z" in self:
            return {"z": given["n"] * given["compute_v"]}
        if "job" not in given:
            return {}
        m, n, job = given["m"], given["n"], LETTERS["job"][given["job"]]
        rows = {"S": (m, min(m, n)), "A": (m, n), "O": (m, 0) if m < n else (0, n)}
        return dict(zip(("u", "vt"), rows.get(job, (0, 0)), strict=True))

    def _faults_of_range(self) -> Iterator[str]:
        n, first, last = (self.given[name] for name in ("n", "il", "iu"))
        match LETTERS["range"][self.given["range"]]:
            case "V" if n > 0 and self.number("vu") <= self.number("vl"):
                yield "vu"
            case "I" if not 1 <= first <= max(n, 1):
                yield "il"
            case "I" if not min(n, first) <= last <= n:
                yield "iu"
