"""Each routine gives what SciPy's does, in any layout, and touches nothing else."""

import inspect

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.linalg import lapack as reference

import clblas
from clblas import lapack
from tests.routines.lapack.matrices import definite, full_elements
from tests.support import LAYOUTS, Placed, random_array, skip_unless_supported, to_host

SIDES = st.one_of(st.integers(1, 9), st.integers(60, 70), st.integers(100, 300))
FLAG = st.integers(0, 1)


def dominant(rng, m, n, element):
    """Rounding cannot change its pivots, and its factors are well conditioned."""
    return (random_array(rng, (m, n), element) / max(m, n) + np.eye(m, n, dtype=element.dtype))[
        rng.permutation(m)
    ]


def arguments_for(stem, draw, rng, element):
    prefix, (m, n, count) = element.prefix, (draw(SIDES) for _ in range(3))
    random = lambda *shape: random_array(rng, shape, element)  # noqa: E731
    b = random(n, count % 70) if count % 70 > 1 else random(n)
    lower, trans = {"lower": draw(FLAG)}, {"trans": draw(st.integers(0, 2))}
    adjoint = draw(st.sampled_from("NC" if element.is_complex else "NT"))
    if stem.startswith("po"):
        a = definite(rng, (n, n), element)
        c = getattr(reference, prefix + "potrf")(a, clean=0, **lower)[0]
        own = {"potrf": {"a": a, "clean": draw(FLAG)}, "potrs": {"c": c, "b": b}}
        return lower | (own | {"posv": {"a": a, "b": b}, "potri": {"c": c}})[stem]
    if stem in ("geqrf", "getrf"):
        return {"a": dominant(rng, m, n, element) if stem == "getrf" else random(m, n)}
    if stem == "gels":
        return {"a": dominant(rng, m, n, element), "b": random(max(m, n), 3), "trans": adjoint}
    if stem[2:] in ("gqr", "mqr"):
        m, n = max(m, n), min(m, n)
        a, tau, *_ = getattr(reference, prefix + "geqrf")(random(m, n))
        if stem[2:] == "gqr":
            return {"a": a, "tau": tau[: draw(st.integers(1, n))]}
        side = draw(st.sampled_from("LR"))
        c = random(m, count) if side == "L" else random(count, m)
        return {"side": side, "trans": adjoint, "a": a, "tau": tau, "c": c, "lwork": 10**5}
    a = dominant(rng, n, n, element)
    lu, piv, _ = getattr(reference, prefix + "getrf")(a)
    first = draw(st.integers(0, n - 1))
    return {
        "getrs": {"lu": lu, "piv": piv, "b": b} | trans,
        "gesv": {"a": a, "b": b},
        "getri": {"lu": lu, "piv": piv},
        "trtri": {"c": lu, "unitdiag": draw(FLAG)} | lower,
        "trtrs": {"a": lu, "b": b, "unitdiag": draw(FLAG)} | lower | trans,
        "laswp": {"a": random(n, m), "piv": rng.integers(n, size=n, dtype=np.int32)}
        | {"k1": first, "k2": draw(st.integers(first, n - 1)), "inc": 1 - 2 * draw(FLAG)},
    }[stem]


STEMS = "potrf potrs posv potri getrf getrs gesv getri trtri trtrs laswp geqrf orgqr ormqr gels"


@full_elements
@pytest.mark.parametrize("stem", STEMS.split())
@settings(max_examples=12, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_it_agrees_with_scipy(stem, element, data):
    skip_unless_supported(element)
    rng = np.random.default_rng(data.draw(st.integers(0, 2**16)))
    routine = lapack.get_lapack_funcs(stem, dtype=element.dtype)
    arguments = arguments_for(stem, data.draw, rng, element)
    wanted = getattr(reference, routine.__name__)(**arguments)
    placed = {
        name: Placed(value, rng.choice(LAYOUTS))
        for name, value in arguments.items()
        if isinstance(value, np.ndarray)
    }
    flags = [name for name in inspect.signature(routine).parameters if name.startswith("overwrite")]
    overwritten = [name.removeprefix("overwrite_") for name in flags if data.draw(FLAG)]
    arguments |= {name: each.array for name, each in placed.items()}
    results = routine(**arguments, **{f"overwrite_{name}": 1 for name in overwritten})

    results, wanted = ((each,) if stem == "laswp" else each for each in (results, wanted))
    is_on_device = not all(each.on_host for each in placed.values())
    for position, (result, values) in enumerate(zip(results, wanted, strict=True)):
        assert isinstance(result, clblas.Array if is_on_device else type(values))
        got = to_host(result)
        assert got.shape == np.shape(values)
        assert got.dtype == values.dtype if np.ndim(values) else got == values
        if not (stem.endswith(("qr", "qrf")) and position == len(wanted) - 2):
            # A random matrix's reflectors are as sensitive as its condition number.
            digits = 3000 if stem == "geqrf" else 100
            allowed = digits * element.epsilon * np.abs(values).max()
            np.testing.assert_allclose(got, values, rtol=0, atol=allowed)
    for name, each in placed.items():
        if name in overwritten:
            assert any(np.array_equal(each.values(), to_host(result)) for result in results)
        else:
            each.assert_unchanged()


@pytest.mark.parametrize("name", [name for name in lapack.__all__ if hasattr(reference, name)])
def test_the_arguments_are_scipys(name):
    ours = [*inspect.signature(getattr(lapack, name)).parameters]
    if name == "get_lapack_funcs":
        assert ours == [*inspect.signature(reference.get_lapack_funcs).parameters]
        return
    listed = getattr(reference, name).__doc__.splitlines()[0].partition("(")[2]
    added = ["precision"] * name.endswith(("potrf", "posv", "getrf", "gesv", "geqrf", "gels"))
    theirs = listed.translate(str.maketrans("", "", "[])")).split(",")
    assert ours == [*theirs, *added, "queue", "wait_for"]
