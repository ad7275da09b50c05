"""Describes the public surface. Run it with a release on the path to print that release's file."""

import dataclasses
import importlib.util
import inspect
import json
from collections import defaultdict
from pathlib import Path

import click

from clblas.cli.main import main
from clblas.cli.tune import tune

SUBMODULES = (
    "arrays auto distributed elementwise errors image lapack linalg nn numpy numpy.fft "
    "numpy.linalg numpy.random quantization reductions sparse tuning"
)
MODULES = ["clblas", *(f"clblas.{name}" for name in SUBMODULES.split())]
# Users get these from functions, so their constructors are internal.
MADE_BY_FUNCTIONS = {"Array", "quantization.Quantized", "sparse.SparseMatrix"}
INTERNAL_ATTRIBUTES = {"parts", "context", "layout", "storage", "public"}
HAS_DASK = importlib.util.find_spec("distributed") is not None


def signatures():
    """For each public function, class and method, its parameters as they would be written."""
    return {
        # What numpy defines changes with its versions, so only its presence counts.
        name: ["*"] if _is_numpys(value) else _parameters(value)
        for name, value in _everything().items()
        if callable(value) and not _is_exception(value) and name not in MADE_BY_FUNCTIONS
    }


def classes():
    """For each public class, its bases if it is an exception, and else its attributes."""
    return {
        name: [base.__name__ for base in value.__mro__] if _is_exception(value) else _members(value)
        for name, value in _everything().items()
        if inspect.isclass(value)
    }


def commands():
    """For each command, its arguments in order, and each spelling and choice of its options."""
    return dict([*_command("clblas", main), *_command("clblas-tune", tune)])


def _everything():
    found = {}
    for module in map(importlib.import_module, MODULES):
        names = getattr(module, "__all__", None) or _defined_in(module)
        found |= {
            f"{module.__name__}.{name}": getattr(module, name)
            for name in names
            if HAS_DASK or name != "DevicePlugin"
        }
    for name, value in list(found.items()):
        if inspect.isclass(value):
            # Methods that come from Dask change with its versions.
            found |= {
                f"{name}.{key}": method
                for key, method in inspect.getmembers(value, inspect.isfunction)
                if key[0] != "_" and method.__module__.startswith("clblas")
            }
    return {name.removeprefix("clblas."): value for name, value in found.items()}


def _defined_in(module):
    """Release 0.1.0 has no `__all__`. Its package's names are all imported from elsewhere."""
    return [
        name
        for name, value in vars(module).items()
        if name[0] != "_" and module.__name__ in ("clblas", getattr(value, "__module__", None))
    ]


def _is_numpys(value):
    return (getattr(value, "__module__", None) or "").split(".")[0] in ("numpy", "builtins")


def _is_exception(value):
    return inspect.isclass(value) and issubclass(value, Exception)


def _members(kind):
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    ours = [base for base in kind.__mro__ if base.__module__.startswith("clblas")]
    names = {name for base in ours for name in vars(base)}
    return sorted(name for name in {*names, *fields} - INTERNAL_ATTRIBUTES if name[0] != "_")


def _parameters(function):
    """Such as ["x", "out=None", "*", "queue=None"]. Those after the star are keyword-only."""
    positional, keywords = [], []
    for parameter in inspect.signature(function).parameters.values():
        # A sentinel's repr has its address.
        default = ... if type(parameter.default) is object else parameter.default
        written = str(parameter.replace(annotation=parameter.empty, default=default))
        if parameter.kind is parameter.POSITIONAL_ONLY:
            written += "/"
        (keywords if parameter.kind is parameter.KEYWORD_ONLY else positional).append(written)
    return [*positional, "*", *keywords]


def _command(name, command):
    words = []
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for parameter in command.params:
        info = parameter.to_info_dict()
        spellings = parameter.opts + parameter.secondary_opts
        if parameter in arguments:
            spellings = [f"argument {arguments.index(parameter)} ({parameter.name})"]
        for spelling in spellings:
            words.append(f"{spelling} flag" if info.get("is_flag") else f"{spelling} value")
            if parameter.required:
                words.append(f"{spelling} required")
            if parameter.multiple or parameter.nargs == -1:
                words.append(f"{spelling} repeats")
            # A path's default depends on where the package lies.
            if info["default"] not in (None, False, ()) and not isinstance(info["default"], Path):
                words.append(f"{spelling} default={info['default']}")
            words += [f"{spelling} takes {each}" for each in info["type"].get("choices", ())]
    yield name, words
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", subcommand)


if __name__ == "__main__":
    alike = defaultdict(list)
    for name, parameters in signatures().items():
        alike[tuple(parameters)].append(name)
    for parameters, names in alike.items():
        print(json.dumps(["signatures", " ".join(names), parameters]))
    for kind in classes, commands:
        for name, words in kind().items():
            print(json.dumps([kind.__name__, name, words]))
