"""Turns a kernel template and its constants into OpenCL C."""

from __future__ import annotations

import functools
import re
from collections.abc import Hashable
from pathlib import Path
from typing import NamedTuple

from mako.lookup import TemplateLookup
from mako.template import Template

from clblas import kernels
from clblas.core.views import FLAGS

KERNEL_FOLDER = Path(kernels.__file__).parent

# The name of a macro, a type or a function, where C declares it.
_DECLARED = re.compile(r"^#define (\w+)|^typedef .* (\w+);$|^(?:INLINE|CALLED) \w+ (\w+)\(", re.M)


class Source(NamedTuple):
    """A template with values for its names. It identifies one compiled program.

    Every integer constant is also a macro, in upper case, so that kernels read as plain C.
    """

    template: str
    constants: tuple[tuple[str, Hashable], ...]
    options: tuple[str, ...] = ()


def source(template: str, options: tuple[str, ...] = (), /, **constants: Hashable) -> Source:
    return Source(template, tuple(sorted(constants.items())), options)


def render(program: Source) -> str:
    constants = {**FLAGS, **dict(program.constants)}
    macros = "".join(
        f"#define {name.upper()} {int(value)}\n"
        for name, value in constants.items()
        if isinstance(value, int)
    )
    return macros + rendered_template(program.template, **constants)


def rendered_template(name: str, /, **constants: Hashable) -> str:
    return str(_templates().get_template(f"/{name}").render(**constants))


def in_own_scope(name: str, private: str, public: str, suffix: str, /, **constants: object) -> str:
    """Two of a template's definitions. C has no namespaces, so the first's names get a suffix."""
    template = _templates().get_template(f"/{name}")
    hidden, shown = (template.get_def(each).render(**constants) for each in (private, public))
    names = {"".join(groups) for groups in _DECLARED.findall(hidden)} - {"INLINE"}
    return re.sub(rf"\b({'|'.join(names)})\b", rf"\1_of_{suffix}", hidden + shown)


@functools.cache
def _templates() -> TemplateLookup:
    lookup = TemplateLookup()
    # Loading by name lets each file be compiled only when a kernel first needs it.
    lookup.get_template = functools.cache(lambda uri: _load(lookup, uri))
    return lookup


def _load(lookup: TemplateLookup, uri: str) -> Template:
    name = uri.lstrip("/")
    text = (KERNEL_FOLDER / name).read_text(encoding="utf-8")
    return Template(_with_line_marks(text, name), uri=uri, lookup=lookup, strict_undefined=True)


def _with_line_marks(text: str, name: str) -> str:
    """Make the compiler's messages point at the template, whatever Mako adds or removes."""
    lines = [f'#line 1 "{name}"']
    for number, line in enumerate(text.splitlines(), start=1):
        lines.append(line)
        if line.lstrip().startswith(("% ", "<%include", "%>", "</%def>")):
            lines.append(f'#line {number + 1} "{name}"')
    return "\n".join(lines) + "\n"
