"""Rows of plain decimal numbers, read several times as fast as `numpy.loadtxt` reads them.

An instrument writes a column in a few layouts, such as 0.00 and -0.00. All the cells of one layout
are read together, a digit at a time. Digits that a float holds exactly, scaled by a power of ten
that it holds exactly, are rounded only once, so the result is that of `float` to the last bit.
"""

import re

import numpy as np
from numpy.typing import NDArray

_LAYOUT = re.compile(rb" *(\+?)(0*)\.?(0*)(?:[eE](\+?)(0{1,3}))? *")
_AS_LAYOUT = bytes.maketrans(b"123456789-", b"000000000+")
_EXACT_DIGITS = 15
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
_MOST_LAYOUTS = 40
_WIDEST_CELL = 40

_Bytes = NDArray[np.uint8]
_Places = NDArray[np.intp]
_Numbers = NDArray[np.float64]


def plain_numbers(lines: str, delimiter: str, places: list[int]) -> _Numbers | None:
    """A row for each of the places; or None where the lines hold anything less plain."""
    if not lines.isascii() or '"' in lines or not lines.endswith("\n"):
        return None
    text = np.frombuffer(lines.encode(), np.uint8)
    is_line_end = text == ord("\n")
    ends = np.flatnonzero(is_line_end | (text == ord(delimiter)))
    rows = int(np.count_nonzero(is_line_end))
    width = len(ends) // rows
    is_square = len(ends) == rows * width and is_line_end[ends[width - 1 :: width]].all()
    if not is_square or not places[-1] < width < rows:
        return None
    numbers = np.empty((len(places), rows))
    for column, place in zip(numbers, places, strict=True):
        before = ends[place - 1 :: width] if place else np.append(-1, ends[width - 1 : -1 : width])
        if not _fill(column, text, before + 1, ends[place::width] - before - 1):
            return None
    return numbers


def _fill(column: _Numbers, text: _Bytes, starts: _Places, widths: _Places) -> bool:
    for _ in range(_MOST_LAYOUTS):
        first = widths.argmax()
        start, width = starts[first], widths[first]
        if width > _WIDEST_CELL:
            return False
        layout = _LAYOUT.fullmatch(text[start : start + width].tobytes().translate(_AS_LAYOUT))
        if not layout or not 0 < len(layout[2] + layout[3]) <= _EXACT_DIGITS:
            return False
        cells = np.flatnonzero(widths == width)
        column[cells], fits = _read(text, starts[cells], layout)
        if not fits[0]:
            return False
        widths[cells[fits]] = -1
        if widths.max() < 0:
            return True
    return False


def _read(
    text: _Bytes, starts: _Places, layout: re.Match[bytes]
) -> tuple[_Numbers, NDArray[np.bool_]]:
    """The cells' values, and which of them have the layout, and so a value that is right."""
    fits = np.ones(len(starts), np.bool_)
    letters = [text[at:].take(starts) for at in range(layout.end())]
    for found, wanted in zip(letters, layout[0], strict=True):
        if wanted == ord("0"):
            found -= wanted  # which wraps around for any letter below it
            fits &= found < 10
        else:
            fits &= (found == wanted) | (found == (ord("-") if wanted == ord("+") else wanted))

    def number(sign: int, *parts: int) -> _Numbers:
        total = np.zeros(len(starts))
        for at in (at for part in parts for at in range(*layout.span(part))):
            total *= 10
            total += letters[at]
        if layout[sign]:
            total *= np.where(letters[layout.start(sign)] == ord("-"), -1.0, 1.0)
        return total

    digits, decimals = number(1, 2, 3), len(layout[3])
    if not layout[5]:
        return digits / _EXACT_POWERS[decimals], fits
    powers = number(4, 5).astype(np.intp) - decimals
    fits &= np.abs(powers) < len(_EXACT_POWERS)
    scales = _EXACT_POWERS.take(np.abs(powers), mode="clip")
    return np.where(powers < 0, digits / scales, digits * scales), fits
