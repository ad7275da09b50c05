"""Writes the manual's table of what `clblas.numpy` has: `python -m tests.numpy_api.names`."""

import importlib
import re
from pathlib import Path

import clblas.numpy as xp

PAGE = Path(__file__).parents[2] / "docs" / "numpy.md"
TITLES = {
    "making": "new arrays",
    "grids": "new arrays",
    "views": "views",
    "joining": "joining",
    "selecting": "selecting",
    "ufuncs": "ufuncs",
    "maths": "other maths",
    "totals": "reductions",
    "searching": "searching",
    "sorting": "sorting, sets",
    "statistics": "statistics",
    "products": "products",
    "einsum": "products",
    "dtypes": "dtypes",
}


def table():
    rows = {}
    for module, title in TITLES.items():
        names = importlib.import_module(f"clblas.array.functions.{module}").__all__
        rows.setdefault(title, []).extend(names)
    listed = {name for names in rows.values() for name in names}
    modules = {name: getattr(xp, name) for name in ("linalg", "fft", "random")}
    rows["numpy's own"] = {*xp.__all__} - listed - {*modules}
    rows |= {f"`{name}`": module.__all__ for name, module in modules.items()}
    for title, kind in ("a `Generator`", xp.random.Generator), ("an array", xp.ndarray):
        hidden = "layout storage public scalar context"
        rows[title] = [name for name in dir(kind) if name[0] != "_" and name not in hidden.split()]
    lines = (f"| {title} | `{'` `'.join(sorted(names))}` |\n" for title, names in rows.items())
    return "| for | names |\n|---|---|\n" + "".join(lines)


def page_with_table():
    return re.sub(r"\| for \| names \|\n(\|.*\n)*", lambda _: table(), PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page_with_table(), "utf-8")
