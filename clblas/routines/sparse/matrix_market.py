"""A strict reader of Matrix Market files."""

from __future__ import annotations

import fileinput
import itertools
import os
import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clblas.calls.arguments import describe
from clblas.core.errors import ArgumentTypeError, ArgumentValueError
from clblas.routines.sparse.canonical import MAX_STEPS

_LONGEST_LINE = 2**16
_LINES_AT_ONCE = 2**12

_INDICES = {"coordinate": [("row", "i8"), ("column", "i8")], "array": []}
_VALUES = {
    "real": [("value", "f8")],
    "double": [("value", "f8")],
    "integer": [("value", "i8")],
    "unsigned-integer": [("value", "u8")],
    "complex": [("real part", "f8"), ("imaginary part", "f8")],
    "pattern": [],
}
_TRANSPOSED_VALUE = {
    "symmetric": np.positive,
    "skew-symmetric": np.negative,
    "hermitian": np.conj,
}
_BANNER_WORDS = ["matrix"], [*_INDICES], [*_VALUES], ["general", *_TRANSPOSED_VALUE]
_BANNER = re.compile(r"\s*%%?matrixmarket\s([^%]*)", re.IGNORECASE)
# Fortran leaves out the letter of an exponent that has three digits.
_BARE_EXPONENT = re.compile(r"(\.\d*+)([+-]\d{3})\b")
_EXPONENT_LETTERS = str.maketrans("dDqQ", "eeee")

# A line's number, and its text.
_Line = tuple[int, str]


class _Header(NamedTuple):
    format: str
    field: str
    symmetry: str
    shape: tuple[int, int]
    entries: int
    size_line: int


def read_matrix_market(path: str | os.PathLike[str]) -> Any:
    """The matrix of a Matrix Market file, on the host, in float64 or complex128.

    The coordinate format gives a `scipy.sparse.coo_array`, and the array format a numpy array. A
    file whose name ends in .gz or .bz2 is decompressed. An error names the line at fault.
    """
    if not isinstance(path, str | os.PathLike):
        raise ArgumentTypeError(
            f"read_matrix_market: path is {describe(path)}, but must be the name of a file"
        )
    try:
        # Comments come in any encoding. In a number, a replaced byte is an error.
        with fileinput.hook_compressed(path, "r", encoding="utf-8-sig", errors="replace") as file:
            lines = _lines(file)
            header = _header(lines)
            return _matrix(header, *_entries(header, _without_comments(lines)))
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise ArgumentValueError(f"read_matrix_market: {os.fspath(path)}: {error}") from None


def _lines(file: IO[str]) -> Iterator[_Line]:
    for number, text in enumerate(iter(lambda: file.readline(_LONGEST_LINE + 1), ""), 1):
        if len(text) > _LONGEST_LINE:
            raise ValueError(f"line {number} is longer than {_LONGEST_LINE:,} characters")
        yield number, text


def _without_comments(lines: Iterator[_Line]) -> Iterator[_Line]:
    return ((number, rest) for number, text in lines if (rest := text.partition("%")[0].strip()))


def _bad(line: _Line, need: str) -> ValueError:
    return ValueError(f"line {line[0]} is {line[1].strip()[:80]!r}, but {need}")


def _banner(lines: Iterator[_Line]) -> list[str]:
    """The format, the field and the symmetry."""
    need = "must begin with a banner like '%%MatrixMarket matrix coordinate real general'"
    for line in lines:
        if found := _BANNER.match(line[1]):
            break
        if line[1].partition("%")[0].strip():
            raise _bad(line, f"the file {need}")
    else:
        raise ValueError(f"the file has no data, but {need}")
    words = found[1].lower().split()
    if len(words) != len(_BANNER_WORDS):
        raise _bad(line, f"the file {need}")
    for word, known in zip(words, _BANNER_WORDS, strict=True):
        if word not in known:
            raise _bad(line, f"in place of {word[:80]!r} it needs {' or '.join(known)}")
    if "pattern" in words and ("array" in words or "skew-symmetric" in words):
        raise _bad(line, "a pattern can be neither an array nor skew-symmetric")
    return words[1:]


def _header(lines: Iterator[_Line]) -> _Header:
    format_, field, symmetry = _banner(lines)
    if (line := next(_without_comments(lines), None)) is None:
        raise ValueError("the file ends before its size line")
    names = ["rows", "columns"] if format_ == "array" else ["rows", "columns", "entries"]
    rows, columns, *rest = _numbers([line], [(name, "i8") for name in names]).item()
    if symmetry != "general" and rows != columns:
        raise _bad(line, f"a {symmetry} matrix must be square")
    if format_ == "coordinate":
        (entries,) = rest
    elif symmetry == "general":
        entries = rows * columns
    else:
        entries = rows * (rows - 1 if symmetry == "skew-symmetric" else rows + 1) // 2
    if not all(0 <= each <= MAX_STEPS for each in (rows, columns, entries)):
        raise _bad(line, f"rows, columns and entries must each number from 0 to {MAX_STEPS:,}")
    return _Header(format_, field, symmetry, (rows, columns), entries, line[0])


def _numbers(lines: Sequence[_Line], fields: list[tuple[str, str]]) -> NDArray[Any]:
    """A record for each line."""
    text = "\n".join([text for _, text in lines]).translate(_EXPONENT_LETTERS)
    try:
        # Before numpy 2.3, a fraction in place of an integer is cut off with only a warning.
        with warnings.catch_warnings(action="error", category=DeprecationWarning):
            texts = _BARE_EXPONENT.sub(r"\1e\2", text).split("\n")
            return np.loadtxt(texts, np.dtype(fields), comments=None, ndmin=1)
    except ValueError:
        if len(lines) > 1:
            return np.concatenate([_numbers([line], fields) for line in lines])
    kinds = {"i8": "an integer", "u8": "an unsigned integer", "f8": "like -1.5e3"}
    wanted = ", ".join(f"{name} ({kinds[kind]})" for name, kind in fields)
    raise _bad(lines[0], f"must have just these, with spaces between: {wanted}")


def _entries(header: _Header, lines: Iterator[_Line]) -> tuple[NDArray[Any], NDArray[Any]]:
    """A record for each entry, and the number of its line."""
    fields = _INDICES[header.format] + _VALUES[header.field]
    # Memory grows with the lines that are there, whatever the size line claims.
    batches, line_numbers = [np.empty(0, fields)], [np.empty(0, int)]
    entries = itertools.islice(lines, header.entries)
    while batch := list(itertools.islice(entries, _LINES_AT_ONCE)):
        batches.append(_numbers(batch, fields))
        line_numbers.append(np.array([number for number, _ in batch]))
    records, numbers = np.concatenate(batches), np.concatenate(line_numbers)
    promise = f"line {header.size_line} calls for {header.entries:,} entries"
    if len(records) < header.entries:
        raise ValueError(f"{promise}, but the file ends after {len(records):,}")
    if extra := next(lines, None):
        raise _bad(extra, f"{promise}, which have all been given")
    return records, numbers


def _matrix(header: _Header, records: NDArray[Any], numbers: NDArray[Any]) -> Any:
    import scipy.sparse

    values = _values(header.field, records)
    if header.format == "coordinate":
        rows, columns = records["row"] - 1, records["column"] - 1
    elif header.symmetry == "general":
        return values.reshape(header.shape, order="F")
    else:
        columns, rows = np.triu_indices(header.shape[0], header.symmetry == "skew-symmetric")
    for is_bad, need in _faults(header, rows, columns, values):
        if is_bad.any():
            at = is_bad.argmax()
            place = f"row {rows[at] + 1} and column {columns[at] + 1}"
            raise ValueError(f"line {numbers[at]} has an entry in {place}, but {need}")
    if transposed := _TRANSPOSED_VALUE.get(header.symmetry):
        off = rows != columns
        rows, columns = np.append(rows, columns[off]), np.append(columns, rows[off])
        values = np.append(values, transposed(values[off]))
    indices = rows.astype(np.int32), columns.astype(np.int32)
    matrix = scipy.sparse.coo_array((values, indices), header.shape)
    return matrix if header.format == "coordinate" else matrix.toarray()


def _values(field: str, records: NDArray[Any]) -> NDArray[Any]:
    if field == "complex":
        return np.column_stack([records["real part"], records["imaginary part"]]).view("D")[:, 0]
    return np.ones(len(records)) if field == "pattern" else records["value"].astype(np.float64)


def _faults(
    header: _Header, rows: NDArray[Any], columns: NDArray[Any], values: NDArray[Any]
) -> Iterator[tuple[NDArray[np.bool_], str]]:
    """For each rule of the format, the entries that break it."""
    m, n = header.shape
    is_outside = (rows < 0) | (rows >= m) | (columns < 0) | (columns >= n)
    yield is_outside, f"rows go from 1 to {m} and columns from 1 to {n}"
    if header.symmetry == "general":
        return
    # Either triangle will do. With both, each entry would count twice.
    is_lower, is_upper = rows > columns, rows < columns
    yield (
        np.logical_or.accumulate(is_lower) & np.logical_or.accumulate(is_upper),
        f"earlier ones are across the diagonal; a {header.symmetry} file has only one triangle, "
        "and one with both is general",
    )
    if header.symmetry == "skew-symmetric":
        yield (rows == columns) & (values != 0), "a skew-symmetric matrix has zeros there"
    if header.symmetry == "hermitian":
        yield (rows == columns) & (values.imag != 0), "a Hermitian matrix is real there"
