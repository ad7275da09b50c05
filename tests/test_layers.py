"""Imports point one way."""

import ast
from pathlib import Path

import pytest

import clblas

# Each may import only those before it.
LAYERS = ["database", "runtime", "families", "routines", "workloads", "tuning", "cli"]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_none_above_it(layer):
    paths = sorted((Path(clblas.__file__).parent / layer).rglob("*.py"))
    above = tuple(f"clblas.{name}." for name in LAYERS[LAYERS.index(layer) + 1 :])
    imported = [
        (path.name, f"{node.module}.{alias.name}.")
        for path in paths
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    ]
    assert imported
    assert [each for each in imported if each[1].startswith(above)] == []
