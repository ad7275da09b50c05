"""Programs and scripts written against a release keep working. Additions are allowed."""

import importlib
import inspect
import json
from pathlib import Path

import pytest

import clblas
from tests import surface

RELEASED = {
    path.stem.removeprefix("surface-"): [json.loads(line) for line in path.read_text().splitlines()]
    for path in sorted(Path(__file__).parent.glob("surface-*.jsonl"))
}
# The changelog of 0.3.0 gives the upgrade step for each of these.
CHANGED_SIGNATURES = {
    "sum",
    "Array",
    *(f"Array.{name}" for name in ["all", "any", "copy", "get_async", "mul_add", "set", "setitem"]),
}
REMOVED_ATTRIBUTES = {"Array": {"get_async", "setitem"}}
BEFORE_THE_CHANGES = ("0.1.0", "0.2.0")
each_era = pytest.mark.parametrize(
    "versions", [BEFORE_THE_CHANGES, [each for each in RELEASED if each not in BEFORE_THE_CHANGES]]
)
# Release 0.2.0's manual shows these on an array, which then had most of them from pyopencl.
SHOWN_ON_AN_ARRAY = """
    T add_event all any astype base_data copy data dtype events fill finish flags get imag item
    nbytes ndim offset queue ravel real reshape set shape size squeeze strides tolist transpose view
"""


def released(kind, versions):
    records = [record for version in versions for record in RELEASED[version]]
    found = [(name, words) for each, name, words in records if each == kind]
    found = [(name, words) for name, words in found if surface.HAS_DASK or "Plugin" not in name]
    assert found
    return found


def is_compatible(old, new):
    star = old.index("*")
    # What had to be passed by position may now be named too.
    kept = all(
        now in (was, was.removesuffix("/")) for was, now in zip(old[:star], new, strict=False)
    )
    added = {*new[star:]} - {*old}
    return kept and {*old[star:]} <= {*new} and all("=" in each or "*" in each for each in added)


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("x y=1 * q=None", True),
        ("x y=1 z=2 * p=0 q=None", True),
        ("x y=1 q=None *", True),
        ("x y=2 * q=None", False),
        ("x z=2 y=1 * q=None", False),
        ("x * y=1 q=None", False),
        ("x/ y=1 * q=None", False),
        ("x y=1 *", False),
        ("x y=1 * p q=None", False),
    ],
)
def test_what_counts_as_compatible(new, expected):
    assert is_compatible(["x", "y=1", "*", "q=None"], new.split()) == expected


@each_era
def test_signatures(versions):
    now = surface.signatures()
    broken = {
        name: (old, now.get(name))
        for names, old in released("signatures", versions)
        for name in names.split()
        if name not in now or not is_compatible(old, now[name])
    }
    assert broken.keys() == (CHANGED_SIGNATURES if versions == BEFORE_THE_CHANGES else set()), (
        broken
    )


@pytest.mark.parametrize("kind", ["classes", "commands"])
@each_era
def test_nothing_is_taken_away(kind, versions):
    now = getattr(surface, kind)()
    removed = REMOVED_ATTRIBUTES if versions == BEFORE_THE_CHANGES else {}
    for name, words in released(kind, versions):
        # An option or an argument may cease to be required, but none may become so.
        lost = {word for word in {*words} - {*now[name]} if not word.endswith(" required")}
        demanded = {word for word in {*now[name]} - {*words} if word.endswith(" required")}
        assert (name, lost, demanded) == (name, removed.get(name, set()), set())


def test_an_array_has_what_the_manual_shows():
    x = clblas.zeros((2, 2), "f")
    assert [name for name in SHOWN_ON_AN_ARRAY.split() if not hasattr(x, name)] == []


def test_a_record_of_a_launch_keeps_its_attributes():
    with clblas.trace() as launches:
        clblas.sscal(2, [1, 2, 3])
    assert {"family", "parameters", "origin", "shape_class"} <= {*dir(launches[0])}


@pytest.mark.parametrize("name", surface.MODULES)
def test_all_lists_what_a_module_offers(name):
    module = importlib.import_module(name)
    offered = {key for key, value in vars(module).items() if not inspect.ismodule(value)}
    offered |= {"DevicePlugin"} if name == "clblas.distributed" else set()
    listed = {key for key in module.__all__ if not inspect.ismodule(vars(module).get(key))}
    assert listed == {key for key in offered - {"annotations"} if key[0] != "_"}
