"""One entry of a database file, and the shape classes that entries are filed under."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

_SHAPE_CLASS = re.compile(r"[1-9][0-9]{0,18}(x[1-9][0-9]{0,18}){0,7}")
_KEY_FIELDS = ("family", "dtype", "shape_class")
# No call that was timed took a day.
_MAX_SECONDS = 86_400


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
        fields = with_plain_keys(record)
        for name in _KEY_FIELDS:
            if not isinstance(fields.get(name), str):
                raise DatabaseError(f'its "{name}" must be a string')
        family, dtype, shape_class = key_of(fields)
        if not _SHAPE_CLASS.fullmatch(shape_class):
            raise DatabaseError('its "shape_class" must be sizes like "1024x1024x64"')
        if not isinstance(fields.get("parameters"), dict):
            raise DatabaseError('its "parameters" must be an object')
        parameters = with_plain_keys(fields["parameters"])
        for name, value in parameters.items():
            if type(value) is str:
                parameters[name] = plain_name(value)
            elif type(value) is not int:
                raise DatabaseError(f"its parameter {name!r} must be an integer")
        # A fault in what is only for the record must not cost the parameters.
        seconds, problem, driver = map(fields.get, ("seconds", "problem", "driver"))
        is_time = isinstance(seconds, int | float) and 0 < seconds < _MAX_SECONDS
        return cls(
            family,
            dtype,
            shape_class,
            parameters,
            seconds if is_time else None,
            problem if isinstance(problem, str) else None,
            driver if isinstance(driver, str) else None,
        )


def plain_name(name: str) -> str:
    """A name as it is stored. People who edit a file type "Float32" and "GEMM_packed"."""
    return name.strip().lower()


def with_plain_keys(record: dict[str, Any]) -> dict[str, Any]:
    return {plain_name(name): value for name, value in record.items()}


def key_of(fields: dict[str, Any]) -> tuple[str, ...]:
    """The key of a record that may not be well formed."""
    family, dtype, shape_class = (plain_name(str(fields.get(name))) for name in _KEY_FIELDS)
    return family, dtype, shape_class.replace(" ", "")


def shape_class_of(size: Sequence[int]) -> str:
    return "x".join([str(nearest_power_of_two(length)) for length in size])


def nearest_power_of_two(length: int) -> int:
    return 1 << (int(length) ** 2 or 1).bit_length() // 2


def size_of_class(shape_class: str) -> tuple[int, ...]:
    return tuple(map(int, shape_class.split("x")))
