"""One entry of a database file, and the shape classes that entries are filed under."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

_SHAPE_CLASS = re.compile(r"[1-9][0-9]{0,18}(x[1-9][0-9]{0,18}){0,7}")


class DatabaseError(ValueError):
    """A file or an entry cannot be used. The message gives the cause."""


@dataclass(frozen=True)
class Entry:
    """The parameters of a family for a dtype and a shape class.

    Where several families can serve an operation, an entry filed under the operation's name
    holds the choice, as `{"family": name}`. The last three fields are for the record.
    """

    family: str
    dtype: str
    shape_class: str
    parameters: Mapping[str, int | str]
    seconds: float | None = None
    problem: str | None = None
    driver: str | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        return self.family, self.dtype, self.shape_class

    @property
    def choice(self) -> int | str | None:
        """The family that an operation's entry chooses."""
        return self.parameters.get("family")

    def __str__(self) -> str:
        return " ".join(self.key)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @classmethod
    def from_json(cls, record: Any) -> Entry:
        if not isinstance(record, dict):
            raise DatabaseError("it is not a JSON object")
        for name, kind, description in _FIELDS:
            if not isinstance(record.get(name), kind):
                raise DatabaseError(f'its "{name}" must be {description}')
        if not _SHAPE_CLASS.fullmatch(record["shape_class"]):
            raise DatabaseError('its "shape_class" must be sizes like "1024x1024x64"')
        for name, value in record["parameters"].items():
            if type(value) not in (int, str):
                raise DatabaseError(f"its parameter {name!r} must be an integer")
        return cls(*(record.get(name) for name, _, _ in _FIELDS))  # type: ignore[arg-type]


_FIELDS: list[tuple[str, Any, str]] = [
    ("family", str, "a string"),
    ("dtype", str, "a string"),
    ("shape_class", str, "a string"),
    ("parameters", dict, "an object"),
    ("seconds", int | float | None, "a number"),
    ("problem", str | None, "a string"),
    ("driver", str | None, "a string"),
]


def shape_class_of(size: Sequence[int]) -> str:
    """Each length rounded to the nearest power of two."""
    return "x".join(str(2 ** round(math.log2(max(length, 1)))) for length in size)


def size_of_class(shape_class: str) -> tuple[int, ...]:
    return tuple(map(int, shape_class.split("x")))
