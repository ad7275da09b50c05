"""The examples, and the code in the manual, run as they stand."""

import importlib.util
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import clblas

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
# The others need a model or PyTorch; see test_generate_text.py.
EXAMPLES = [
    path
    for path in sorted((ROOT / "examples").glob("*.py"))
    if "generate_text" not in path.read_text()
]
EXTRAS = {"dask", "gguf", "matplotlib", "skfem"}


def missing_extras(code):
    imported = EXTRAS.intersection(re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE))
    return ", ".join(name for name in sorted(imported) if not importlib.util.find_spec(name))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda p: p.stem)
def test_example(path):
    if missing := missing_extras(path.read_text()):
        pytest.skip(f"it needs {missing}")
    done = subprocess.run([sys.executable, path], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_page(path):
    text = path.read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    for code in blocks:
        if not missing_extras(code):
            exec(code, {})
    links = re.findall(r"\]\(([^)#]+)(?:#[^)]*)?\)", text)
    assert [link for link in links if not (path.parent / link).exists()] == []
    if missing := missing_extras("".join(blocks)):
        pytest.skip(f"all else passed, but some of its code needs {missing}")


@pytest.mark.parametrize(
    "module", [clblas, clblas.elementwise, clblas.reductions, clblas.nn, clblas.lapack]
)
def test_the_manual_names_every_unprefixed_function(module):
    words = set(re.findall(r"\w+", " ".join(path.read_text(encoding="utf-8") for path in PAGES)))
    functions = inspect.getmembers(module, callable)
    routines = [
        name for name, f in functions if hasattr(f, "__signature__") and not hasattr(f, "prefix")
    ]
    assert routines
    assert [name for name in routines if name not in words] == []
