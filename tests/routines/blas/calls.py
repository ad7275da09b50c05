"""Random valid arguments for each routine of scipy.linalg.blas."""

import re

import numpy as np
from scipy.linalg import blas

from tests.support import random_array

SCIPY_NAMES = sorted(name for name in dir(blas) if type(getattr(blas, name)).__name__ == "fortran")

# From nothing to several tiles of each kind of kernel, with primes among them.
SIZES = {
    1: (1, 2, 7, 64, 257, 4099, 70_001),
    2: (1, 2, 7, 32, 67, 259, 601),
    3: (1, 2, 7, 32, 67, 211),
}


def split_name(name):
    """The prefix of a SciPy routine's operands, and its stem."""
    if found := re.fullmatch(r"i(.)amax", name):
        return found[1], "iamax"
    if found := re.fullmatch(r"(?:s(c)|d(z))(nrm2|asum)|(?:(c)s|(z)d)(rot|scal)", name):
        return tuple(part for part in found.groups() if part)
    return name[0], name[1:]


class RandomCall:
    """`arguments` has NaN wherever the routine must not read; `clean` has such outputs without."""

    def __init__(self, stem, element, keywords, rng):
        self.stem, self.element, self.rng, self._keywords = stem, element, rng, keywords
        self.arguments, self.clean, self.written, self.terms = {}, {}, [], 2
        next(make for pattern, make in _MAKERS if re.fullmatch(pattern, stem))(self)

    def choose(self, name, options):
        value = options[self.rng.integers(len(options))]
        if name:
            self.arguments[name] = value
        return value

    def size(self, level):
        size = self.choose(None, SIZES[level])
        self.terms = max(self.terms, size)
        return size

    def array(self, *shape):
        return random_array(self.rng, shape, self.element)

    def scalar(self, name, *, real=False):
        odd = 0.75 - 0.5j if self.element.is_complex and not real else -0.75
        return self.choose(name, (odd, odd, odd, 1.0, 0.0))

    def vector(self, name, n, increments=(1, 1, 1, 2, -1, -3), *, is_read=True):
        """Just long enough, with NaN between its entries."""
        increment = self.choose(f"inc{name}", increments)
        offset = self.choose(f"off{name}", (0, 0, 1, 5)) if f"off{name}" in self._keywords else 0
        vector = np.full(offset + (n - 1) * abs(increment) + 1, np.nan, self.element.dtype)
        self.arguments[name] = vector
        target = vector if is_read else self.clean.setdefault(name, vector.copy())
        target[offset :: abs(increment)] = self.array(n)

    def output(self, name, *, is_optional=False):
        if is_optional and self.rng.random() < 0.2:
            del self.arguments[name]
            self.clean.pop(name, None)
            return
        keyword = f"overwrite_{name}"
        in_place = self.choose(keyword, (0, 1)) if keyword in self._keywords else 1
        self.written.append(name if in_place else None)

    def output_matrix(self, name, shape, beta, stored=True):
        self.clean[name] = self.array(*shape)
        self.arguments[name] = self.clean[name].copy()
        if beta == 0:
            self.arguments[name][np.broadcast_to(stored, shape)] = np.nan
        self.output(name, is_optional=True)

    def triangle(self, n):
        lower = self.choose("lower", (0, 1))
        return np.tri(n, dtype=bool) if lower else np.tri(n, dtype=bool).T

    def structured(self, n):
        """The routine's matrix, in the storage that its name stands for."""
        stored, a = self.triangle(n), self.array(n, n)
        if self.stem[0] == "t":
            a = (a / (n if "s" in self.stem else 1)).astype(a.dtype)
            is_unit = self.choose("diag", (0, 1))
            np.fill_diagonal(a, np.nan if is_unit else 2 + self.array(n) / 2)
        if self.stem[1] == "p":
            self.arguments |= {"n": n, "ap": a.T[stored.T]}
        elif self.stem[1] == "b":
            k = self.choose("k", (0, 1, 5, 70, 300))
            self.arguments["a"] = banded(a, *((k, 0) if self.arguments["lower"] else (0, k)))
        else:
            a[~stored] = np.nan
            self.arguments["a"] = a


def banded(a, below, above):
    """With NaN in the corners, and in one row too many."""
    band = np.full((below + above + 2, a.shape[1]), np.nan, a.dtype)
    i, j = np.nonzero(np.tri(*a.shape, above, bool) & ~np.tri(*a.shape, -below - 1, bool))
    band[above + i - j, j] = a[i, j]
    return band


def _level_one(call):
    n, stem = call.size(1), call.stem
    call.arguments["n"] = call.choose(None, (n, n, n, n // 2, 0))
    call.vector("x", n, (1, 2) if stem == "nrm2" else (1, 1, 1, 2, -1, -3))
    if stem == "asum" and call.element.is_narrow:
        call.arguments["n"] //= 2
    if stem not in ("nrm2", "asum", "iamax", "scal"):
        call.vector("y", n)
    if stem == "axpy":
        call.scalar("a")
    elif stem == "scal":
        call.choose("a", (-0.75, 1.0, 3.0))
    elif stem == "rot":
        call.arguments |= {"c": 0.6, "s": -0.8}
    elif stem == "rotm":
        call.arguments["param"] = call.array(5)
        call.arguments["param"][0] = call.choose(None, (-2, -1, 0, 1))
    for name in {
        "axpy": "y",
        "copy": "y",
        "scal": "x",
        "swap": "xy",
        "rot": "xy",
        "rotm": "xy",
    }.get(stem, ""):
        call.output(name)


def _matrix_vector(call):
    m = n = call.size(2)
    trans = 0
    if call.stem[0] == "g":
        n, trans = call.size(2), call.choose("trans", (0, 1, 2))
        call.arguments["a"] = call.array(m, n)
    else:
        call.structured(n)
    if call.stem == "gbmv":
        below = call.choose("kl", [k for k in (0, 1, 5, 70) if k < m])
        above = call.choose("ku", [k for k in (0, 2, 40, 200) if k + below < m])
        call.arguments |= {"m": m, "n": n, "a": banded(call.arguments["a"], below, above)}
    call.scalar("alpha")
    call.vector("x", m if trans else n)
    call.vector("y", n if trans else m, is_read=call.scalar("beta") != 0)
    call.output("y", is_optional=True)


def _triangular_vector(call):
    n = call.size(2)
    call.structured(n)
    call.choose("trans", (0, 1, 2))
    call.vector("x", n)
    call.output("x")


def _rank_update(call):
    n, stem = call.size(2), call.stem
    call.scalar("alpha", real=stem in ("her", "hpr"))
    if stem[0] == "g":
        m = call.size(2)
        call.vector("x", m, (1, -1))
        call.vector("y", n, (1, -1))
        call.arguments["a"] = call.array(m, n)
    else:
        call.structured(n)
        for name in "xy" if stem.endswith("2") else "x":
            # SciPy's complex spr reads the wrong entries for a negative increment.
            is_sound = stem != "spr" or not call.element.is_complex
            call.vector(name, n, (1, 1, 2, -1, -3) if is_sound else (1, 2))
    call.output("ap" if stem[1] == "p" else "a", is_optional=stem[1] != "p")


def _gemm(call):
    m, n, k = (call.size(3) * (call.rng.random() > 0.05) for _ in range(3))
    for name, shape in ("a", (m, k)), ("b", (k, n)):
        call.arguments[name] = call.array(
            *shape[:: -1 if call.choose(f"trans_{name}", (0, 1, 2)) else 1]
        )
    call.scalar("alpha")
    # SciPy takes no empty c.
    if m and n:
        call.output_matrix("c", (m, n), call.scalar("beta"))


def _sided(call):
    m, n = call.size(3), call.size(3)
    call.structured(n if call.choose("side", (0, 1)) else m)
    call.arguments["b"] = call.array(m, n)
    call.scalar("alpha")
    if call.stem[0] == "t":
        call.choose("trans_a", (0, 1, 2))
        call.output("b")
    else:
        call.output_matrix("c", (m, n), call.scalar("beta"))


def _rank_k(call):
    n, k, is_hermitian = call.size(3), call.size(3), call.stem[0] == "h"
    trans = call.choose(
        "trans", (0, 1, 2) if not call.element.is_complex else (0, 1 + is_hermitian)
    )
    for name in "ab" if "2" in call.stem else "a":
        call.arguments[name] = call.array(*(n, k)[:: -1 if trans else 1])
    call.scalar("alpha", real=call.stem == "herk")
    call.output_matrix("c", (n, n), call.scalar("beta", real=is_hermitian), call.triangle(n))


_MAKERS = [
    (r"t.[ms]v", _triangular_vector),
    (r"..mv", _matrix_vector),
    (r"ger.?|[sh].r2?", _rank_update),
    (r"gemm", _gemm),
    (r"..[ms]m", _sided),
    (r"..r2?k", _rank_k),
    (r".*", _level_one),
]
