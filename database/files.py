"""Reads and writes database files."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from clblas.database.entries import DatabaseError, Entry, key_of, plain_name, with_plain_keys
from clblas.database.identity import Identity

FORMAT = 1
MAX_FILE_BYTES = 4 * 2**20
# Windows refuses to replace a file while another process is reading it. These are the waits, in
# seconds, before each further attempt.
_REPLACE_PAUSES = (0.01, 0.1, 1.0) if sys.platform == "win32" else ()


@dataclass
class DatabaseFile:
    """The contents of a file. What this version does not understand is kept as it came."""

    header: dict[str, Any]
    records: list[Any] = field(default_factory=list)

    @classmethod
    def empty(cls, identity: Identity) -> DatabaseFile:
        return cls({"format": FORMAT, "identity": identity._asdict()})

    @property
    def identity(self) -> Identity:
        given = self.header.get("identity")
        names: dict[str, Any] = {
            level: plain_name(name) if isinstance(name, str) else name
            for level, name in with_plain_keys(given if isinstance(given, dict) else {}).items()
        }
        names.setdefault("architecture", None)
        for level in Identity._fields:
            if not (
                _is_file_name(names.get(level))
                or (level == "architecture" and names[level] is None)
            ):
                raise DatabaseError(f'its "identity" does not name the {level}')
        return Identity(*(names[level] for level in Identity._fields))

    def entries(self) -> tuple[list[Entry], list[str]]:
        """The well-formed entries, and what is wrong with each of the others."""
        entries, faults = [], []
        for number, record in enumerate(self.records, start=1):
            try:
                entries.append(Entry.from_json(record))
            except DatabaseError as error:
                faults.append(f"entry {number}: {error}")
        return entries, faults

    def put(self, entries: Iterable[Entry]) -> None:
        """Add entries, in place of those with the same key. As in look-up, the first counts."""
        new = {entry.key: entry.to_json() for entry in reversed(list(entries))}
        kept = [record for record in self.records if _key(record) not in new]
        self.records = sorted([*kept, *new.values()], key=_order)

    def text(self) -> str:
        """JSON with one entry a line, so that a diff shows which entries changed."""
        lines = [f"  {json.dumps(name)}: {json.dumps(part)}," for name, part in self.header.items()]
        records = ",\n".join(f"    {json.dumps(record)}" for record in self.records)
        return "\n".join(["{", *lines, '  "entries": [', records, "  ]", "}", ""])


def read_file(path: Path) -> DatabaseFile:
    """Read a file, or raise a `DatabaseError` that gives the cause."""
    try:
        with path.open("rb") as stream:
            return read_stream(stream)
    except OSError as error:
        raise DatabaseError(f"it cannot be read ({error.strerror})") from None


def read_stream(stream: BinaryIO) -> DatabaseFile:
    content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise DatabaseError(f"it is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    try:
        header = json.loads(content, parse_float=_number)
    except (ValueError, RecursionError) as error:
        raise DatabaseError(f"it is not valid JSON ({error})") from None
    header = with_plain_keys(header) if isinstance(header, dict) else {}
    if "format" not in header:
        raise DatabaseError('it has no "format", so it is not a clblas database')
    if type(header["format"]) is not int:
        raise DatabaseError(f'its "format" is {header["format"]!r:.40}, but must be a whole number')
    if header["format"] != FORMAT:
        raise DatabaseError(
            f"it has format {header['format']}, and this clblas reads format {FORMAT}; "
            "upgrade clblas"
        )
    records = header.pop("entries", None)
    if not isinstance(records, list):
        raise DatabaseError('its "entries" must be a list')
    return DatabaseFile(header, records)


def read_identity(path: Path) -> Identity:
    """The identity in a file that `write_file` laid out, without the cost of its entries."""
    try:
        with path.open("rb") as stream:
            lines = itertools.takewhile(lambda line: b'"entries"' not in line, stream)
            head = b"".join(lines)
        return DatabaseFile(json.loads(head + b'"entries": null}')).identity
    except (OSError, ValueError):
        raise DatabaseError("it does not begin as `clblas db export` writes a file") from None


def write_file(path: Path, contents: DatabaseFile) -> None:
    """Replace a file in one step, so that a reader or a crash never sees half of it.

    The file keeps its permissions. A pipe or a device is written to, and never replaced.
    """
    content = contents.text().encode()
    if len(content) > MAX_FILE_BYTES:
        raise DatabaseError(f"it would grow past the limit of {MAX_FILE_BYTES // 2**20} MiB")
    if path.exists() and not path.is_file():
        path.write_bytes(content)
        return
    # A symbolic link stays one, and its target is replaced.
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        _replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _replace(draft: Path, path: Path) -> None:
    for pause in _REPLACE_PAUSES:
        with contextlib.suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other writers away from a file. Readers need no lock."""
    # filelock is slow to import, and only the tools write.
    from filelock import FileLock

    with FileLock(path.with_name(f".{path.name}.lock")):
        yield


def store_entries(path: Path, identity: Identity, entries: Sequence[Entry]) -> None:
    """Merge entries into a file. A file that cannot be read is left alone, with an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path):
        contents = read_file(path) if path.exists() else DatabaseFile.empty(identity)
        if entries:
            contents.put(entries)
            write_file(path, contents)


def _number(text: str) -> float:
    """Some tools write 8 as 8.0."""
    value = float(text)
    return int(value) if value.is_integer() else value


def _is_file_name(name: Any) -> bool:
    return isinstance(name, str) and name.isascii() and name.replace("-", "").isalnum()


def _key(record: Any) -> tuple[str, ...]:
    return key_of(with_plain_keys(record) if isinstance(record, dict) else {})


def _order(record: Any) -> tuple[str, str, list[tuple[int, str]]]:
    family, dtype, shape_class = _key(record)
    return family, dtype, [(len(length), length) for length in shape_class.split("x")]
