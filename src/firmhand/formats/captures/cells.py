"""The cells of a CSV export, and the numbers in them."""

import csv
import math
import re
import unicodedata
from array import array
from collections.abc import Callable, Iterator
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from firmhand.formats.captures.limits import Malformed, check_size
from firmhand.formats.captures.plain_numbers import plain_numbers
from firmhand.model.text import clipped

MAX_COLUMNS = 16_384  # as in Excel
MAX_FILLED_CELLS = 20_000_000
_NUMBER = re.compile(
    r"[-+]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|inf(?:inity)?|nan|∞)|0x[0-9a-f]+", re.I
)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # a fraction, or thousands
_THOUSANDS = r"[-+]?\d{1,3}(?:[., ']\d{3})+(?:[.,]\d*)?"
_UNGROUP = "save it without thousands separators"
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(\.\d+)?(Z|[-+]\d\d:\d\d)?")


def number(cell: str) -> float | None:
    if not _NUMBER.fullmatch(cell):
        return None
    if cell[:2].lower() == "0x":
        return float.fromhex(cell[:18])
    return float(cell.replace(",", ".").replace("∞", "inf"))


def is_comment(line: str) -> bool:
    return bool(re.match(r"#(?!N/A|[A-Z/0]+[!?])|; [A-Za-z]|META |FRAME-|sep=", line))


def split_row(line: str, delimiter: str) -> list[str]:
    if is_comment(line):
        return []
    line = unicodedata.normalize("NFKC", line).replace("\N{MINUS SIGN}", "-")
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    check_size(len(row), MAX_COLUMNS, "columns")
    return [cell.strip() for cell in row]


def is_data(row: list[str]) -> bool:
    return any(row) and all(
        _NUMBER.fullmatch(cell)
        or re.fullmatch(_THOUSANDS, cell)
        or (len(row) > 1 and _TIMESTAMP.fullmatch(cell))
        for cell in row
        if cell
    )


def thousands_mark(rows: list[list[str]], delimiter: str) -> str:
    """Of the comma and the point, the one that is not the file's decimal mark, if that shows."""
    marked = [cell for row in rows for cell in row if re.search("[.,]", cell)]
    if sure := next((cell for cell in marked if not _GROUPED.fullmatch(cell)), None):
        return "," if "." in sure else "."
    if delimiter == ",":
        return ","
    return "." if {*".,"} <= {*"".join(marked)} else ""


class NumberReader:
    """Reads each piece in the quickest way that it allows."""

    def __init__(self, delimiter: str, thousands: str, places: list[int], lines_above: int) -> None:
        self._delimiter, self._thousands, self._places = delimiter, thousands, places
        self._lines_above = lines_above
        self._since_first = _clock()
        self._filled = self._rows = 0
        self.empty_rows = array("q")  # for each, the rows of numbers above it

    def read(self, piece: str) -> NDArray[np.float64]:
        """A row for each place."""
        delimiter, places = self._delimiter, self._places
        pointed = piece if delimiter == "," else piece.replace(",", ".")
        is_doubtful = self._thousands not in ("", delimiter) and self._thousands in piece
        if not is_doubtful and (values := plain_numbers(pointed, delimiter, places)) is not None:
            self._lines_above += values.shape[1]
            self._rows += values.shape[1]
            return values
        rows = None if is_doubtful else _loaded(pointed, delimiter, places)
        if rows is None:  # empty cells, hex, dates or a fault: this way names the line
            # A cell that is written takes a letter at least, and short rows are filled with NaN.
            self._filled += piece.count("\n") * len(places) - len(piece)
            check_size(self._filled, MAX_FILLED_CELLS, "cells that its short rows leave out")
            rows = np.fromiter(self._each(piece), np.float64).reshape(-1, len(places))
        else:
            if places == [0] and len(rows) < piece.count("\n") + (not piece.endswith("\n")):
                blank = np.flatnonzero([not line.strip() for line in _lines(piece)])
                self.empty_rows.extend((self._rows + blank - np.arange(len(blank))).tolist())
            self._rows += len(rows)
        check_size(len(self.empty_rows), MAX_FILLED_CELLS, "empty rows")
        self._lines_above += piece.count("\n")
        return rows.T

    def _each(self, piece: str) -> Iterator[float]:
        for line_number, line in enumerate(_lines(piece), self._lines_above + 1):
            row = split_row(line, self._delimiter)
            cells = [row[place] if place < len(row) else "" for place in self._places]
            if not any(cells):
                # A blank line is an empty cell only where there is a single column.
                if (len(row) > 1 or self._places == [0]) and not is_comment(line):
                    self.empty_rows.append(self._rows)
                continue
            self._rows += 1
            for cell in cells:
                value = number(cell) if cell else math.nan
                if value is None and (value := self._since_first(cell)) is None:
                    raise Malformed(
                        f"has `{clipped(cell, 30)}` on line {line_number}, not a number"
                        + f": {_UNGROUP}" * bool(re.fullmatch(_THOUSANDS, cell))
                    )
                if self._thousands and self._thousands in cell and _GROUPED.fullmatch(cell):
                    raise Malformed(
                        f"has `{cell}` on line {line_number}, which may be a fraction or "
                        f"thousands: {_UNGROUP}"
                    )
                yield value


def _lines(piece: str) -> list[str]:
    return piece.removesuffix("\n").split("\n") if piece else []


def _loaded(piece: str, delimiter: str, places: list[int]) -> NDArray[np.float64] | None:
    if not piece.strip():
        return None
    try:
        lines = piece.split("\n")
        return np.loadtxt(
            lines, delimiter=delimiter, usecols=places, ndmin=2, quotechar='"', comments=None
        )
    except ValueError:
        return None


def _clock() -> Callable[[str], float | None]:
    """Seconds since the first date: a float cannot hold nanoseconds since 1970."""
    first: datetime | None = None

    def since_first(cell: str) -> float | None:
        nonlocal first
        if not (found := _TIMESTAMP.fullmatch(cell)):
            return None
        moment = datetime.fromisoformat(found[1] + (found[3] or "Z"))
        first = first or moment
        return (moment - first).total_seconds() + float(found[2] or 0)

    return since_first
