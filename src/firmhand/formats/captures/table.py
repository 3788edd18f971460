"""The columns of a CSV export, and the text above and beside them."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice, takewhile

import numpy as np
from numpy.typing import NDArray

from firmhand.formats.captures import limits
from firmhand.formats.captures.cells import (
    NumberReader,
    is_comment,
    is_data,
    number,
    split_row,
    thousands_mark,
)
from firmhand.formats.captures.limits import Malformed, check_size

Pieces = Callable[[], Iterator[str]]  # gives the text from its start, in pieces of whole lines
_HEAD_LINES = 1000
_SIGROK_CHANNELS = re.compile(r"; Channels \(\d+/\d+\): (.*)")
_SETTINGS_WIDTH = 3  # of the block that older Tektronix and Siglent scopes put left of the samples


@dataclass(frozen=True)
class Column:
    place: int
    values: NDArray[np.float64]  # NaN where a cell is empty
    is_whole: bool  # written without a point or an exponent


@dataclass(frozen=True)
class Table:
    comments: list[str]
    sigrok_channels: list[str]
    heading: list[list[str]]  # the rows above the numbers
    side_settings: dict[int, list[list[str]]]  # by the place of the column that follows them
    columns: list[Column]
    empty_rows: NDArray[np.int64]  # for each among the numbers, how many rows of them are above it
    empty_rows_above: int  # between the heading and the numbers


def read_table(pieces: Pieces) -> Table:
    head = islice(chain.from_iterable(map(io.StringIO, pieces())), _HEAD_LINES)
    lines = [line.rstrip("\n") for line in head]
    comments = [line.rstrip(",;\t") for line in lines if is_comment(line)]  # as Excel pads them
    names = [found[1] for line in comments if (found := _SIGROK_CHANNELS.match(line))]
    channels = names[0].strip().split(", ") if names else []
    delimiter = _delimiter(lines)
    rows = [split_row(line, delimiter) for line in lines]
    side_settings = _take_side_settings(rows)
    start = next((at for at, row in enumerate(rows) if is_data(row)), None)
    if start is None:
        raise Malformed(
            "has no rows of plain numbers; an export of raw samples has no column of text"
        )
    if channels and rows[start] == channels and not set(channels) <= {"0", "1"}:
        start += 1  # channels that are named by numbers
    heading = [row for row in rows[:start] if any(row)]
    body = [row for row in rows[start:] if any(row)]
    places = sorted({place for row in body for place, cell in enumerate(row) if cell})
    check_size(len(places), limits.MAX_CHANNELS, "channels")
    if not places:
        raise Malformed("holds no samples")
    if len(lines) == _HEAD_LINES and heading:
        titled = {place for place, title in enumerate(heading[-1]) if title}
        places = sorted(
            {*places, *_filled_in(_from_line(pieces, start), delimiter, titled - {*places})}
        )
    reader = NumberReader(delimiter, thousands_mark(body, delimiter), places, start)
    grown = [bytearray() for _ in places]  # which needs no second copy, as joining pieces would
    for piece in _from_line(pieces, start):
        for column, numbers in zip(grown, reader.read(piece), strict=True):
            column += numbers.tobytes()
    columns = [
        Column(
            place,
            np.frombuffer(column),
            not any(re.search(r"[.,]|^[-+\d]+[eE]", cell) for cell in texts),
        )
        for place, column in zip(places, grown, strict=True)
        for texts in [[row[place] for row in body if place < len(row)]]
    ]
    above = [row for row, line in zip(rows[:start], lines, strict=False) if not is_comment(line)]
    gap = takewhile(lambda row: not any(row), reversed(above if heading else []))
    empty_above = sum(len(row) > 1 or places == [0] for row in gap)
    empty_rows = np.frombuffer(reader.empty_rows, np.int64)
    return Table(comments, channels, heading, side_settings, columns, empty_rows, empty_above)


def _delimiter(lines: list[str]) -> str:
    """Beside a semicolon or a tab, a comma is a decimal point."""
    last = "".join([line.strip() for line in lines if line.strip() and not is_comment(line)][-3:])
    return next((each for each in ";\t,|" if each in last), ",")


def _take_side_settings(rows: list[list[str]]) -> dict[int, list[list[str]]]:
    """Blanks their cells in `rows`."""
    filled = list(dropwhile(lambda row: row[0].lower() != "record length", filter(any, rows)))
    if not filled or not is_data(filled[-1][_SETTINGS_WIDTH : _SETTINGS_WIDTH + 2]):
        return {}
    blocks = {}
    for place, cell in enumerate(list(filled[0])):
        end = place + _SETTINGS_WIDTH
        if cell.lower() == "record length" and number(filled[-1][0]) is None:
            blocks[end] = [row[place:end] for row in filled if any(row[place:end])]
            for row in filled:
                row[place:end] = [""] * len(row[place:end])
    return blocks


def _from_line(pieces: Pieces, skipped: int) -> Iterator[str]:
    for piece in pieces():
        *above, rest = piece.split("\n", skipped)
        skipped -= len(above)
        if not skipped:
            yield rest


def _filled_in(pieces: Iterator[str], delimiter: str, places: set[int]) -> set[int]:
    """Those of the places that have a number on some line."""
    before = rf"[^{delimiter}\n]*+[{delimiter}]"
    patterns = {n: re.compile(rf'\n(?:{before}){{{n}}}[ "]*[-+.]*\d') for n in places}
    filled: set[int] = set()
    while places - filled and (text := next(pieces, None)) is not None:
        filled |= {place for place in places - filled if patterns[place].search("\n" + text)}
    return filled
