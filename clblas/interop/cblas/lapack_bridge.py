"""Makes calls under LAPACK's Fortran names, as calls of our routines on numpy arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from clblas.array.array import Array
from clblas.array.creation import asarray
from clblas.calls.registry import ROUTINES
from clblas.core.errors import LinAlgError
from clblas.interop.cblas.entry import Status
from clblas.interop.cblas.lapack_arguments import LapackArguments
from clblas.interop.cblas.words import Given
from clblas.interop.forms import Form
from clblas.interop.sides import attempt
from clblas.routines.lapack.standard import LETTERS, name_for


def call(form: Form, address: int) -> int:
    """The call's `Status`, or minus the position of a bad argument."""
    arguments = LapackArguments(form, address)
    info = status = -arguments.first_fault()
    if not status and not arguments.is_query:
        try:
            info = _SPECIAL.get(form.stem, _in_place)(arguments)
        except LinAlgError:
            info, status = 1, Status.NOT_CONVERGED
    if not status and "work" in arguments:
        arguments.answer_query()
    if "info" in arguments:
        arguments.array("info", 1)[0] = info
    return status


def _in_place(arguments: LapackArguments) -> int:
    """Our routine's results are the outputs in their order, and its last is the `info`."""
    form, signature = arguments.form, arguments.form.signature
    arrays = {name: arguments.array(name) for name in signature.shapes}
    given: Given = arguments.given | arrays | {"clean": 0, "lda": None, "lwork": 1}
    if "piv" in form.operands:
        given["piv"] = arrays["piv"] - 1
    if form.stem in ("ormqr", "gels"):
        given |= {name: LETTERS[name][given[name]] for name in ("side", "trans") if name in given}
    *results, info = attempt(form.routine, form.in_place_arguments(given))
    for name, result in zip(signature.outputs, results, strict=False):
        if result is not arrays[name] and result.size:
            arrays[name][...] = result + 1 if name == "piv" else result
    return int(info)


def _swap_rows(arguments: LapackArguments) -> int:
    n, first, last, step = (arguments.given[name] for name in ("n", "k1", "k2", "inc"))
    if n > 0 and step and last >= first:
        pivots = arguments.array("piv", first + (last - first) * abs(step)) - 1
        a = arguments.array("a", max(last, 1 + int(pivots[first - 1 :: abs(step)].max())), n)
        given = {"a": a, "piv": pivots, "k1": first - 1, "k2": last - 1, "inc": step}
        attempt(arguments.form.routine, arguments.form.in_place_arguments(given))
    return 0


def _iterate(routine: Any, **given: Any) -> list[Any]:
    """The results of a routine that overwrites nothing, but for its `info`."""
    *results, info = attempt(routine, given, can_be_redone=True)
    if info:
        raise LinAlgError
    return list(results)


def _put(arguments: LapackArguments, **results: Any) -> None:
    for name, result in results.items():
        if isinstance(result, Array):
            if result.size:
                result.get(ary=arguments.array(name, *result.shape))
        elif (result := np.atleast_1d(result)).size:
            arguments.array(name, *result.shape)[...] = result


def _spectrum(arguments: LapackArguments) -> int:
    given = arguments.given
    routine = ROUTINES[f"lapack.{name_for('syevr', arguments.form.element)}"]
    flags = {name: given[name] for name in ("compute_v", "lower")}

    def syevr(a: Any) -> tuple[Any, ...]:
        """The vectors stay on the device until they are known to be good, and are copied once."""
        w, z, _, support, info = routine(asarray(a), **flags)
        return w.get(), z, support.get(), info.get()

    w, z, support = _iterate(syevr, a=arguments.array("a"))
    if "z" not in arguments:
        _put(arguments, w=w, a=z)
        return 0
    first, end = 0, given["n"]
    match LETTERS["range"][given["range"]]:
        case "V":
            bounds = [arguments.number(name) for name in ("vl", "vu")]
            first, end = np.searchsorted(w, bounds, "right")
        case "I":
            first, end = given["il"] - 1, given["iu"]
    _put(arguments, w=w[first:end], z=z[:, first:end], found=len(w[first:end]))
    if end - first == given["n"]:
        _put(arguments, isuppz=support)
    return 0


def _singular_values(arguments: LapackArguments) -> int:
    a, job = arguments.array("a"), LETTERS["job"][arguments.given["job"]]
    flags = {"compute_uv": int(job != "N"), "full_matrices": int(job == "A")}
    u, s, vt = _iterate(arguments.form.routine, a=a, **flags)
    vectors = {"u": u, "vt": vt} if job != "N" else {}
    if job == "O":
        # The factor that has the shape of A takes its place.
        vectors["a"] = vectors.pop("u" if u.shape == a.shape else "vt")
    _put(arguments, s=s, **vectors)
    return 0


def _least_squares(arguments: LapackArguments) -> int:
    routine, cond = arguments.form.routine, arguments.number("cond")
    taken = routine.__signature__.parameters
    unused = {name: 1 for name in ("lwork", "size_rwork", "size_iwork") if name in taken}
    a, b = arguments.array("a"), arguments.array("b")
    x, s, rank = _iterate(routine, a=a, b=b, cond=cond, **unused)
    _put(arguments, b=x, s=s, rank=rank)
    return 0


_SPECIAL = {
    "laswp": _swap_rows,
    "syevd": _spectrum,
    "syevr": _spectrum,
    "gesdd": _singular_values,
    "gelsd": _least_squares,
}
