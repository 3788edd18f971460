"""Intel HEX and S-record text. bincopy reads each record, but its joining of them takes time by
the square of the number of gaps, and lets a record overwrite an earlier one unseen."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import bincopy

from firmhand.model.bounds import Unusable, check_count
from firmhand.model.memory import Segment, Span
from firmhand.model.text import printable

MAX_RUNS = 20_000  # of records that follow on from one another
_LINE = re.compile(r".*\n?")
_LAST_KINDS = (bincopy.IHEX_END_OF_FILE, "5", "6", "7", "8", "9")
_BASE_SHIFTS = {bincopy.IHEX_EXTENDED_SEGMENT_ADDRESS: 4, bincopy.IHEX_EXTENDED_LINEAR_ADDRESS: 16}


def read_records(text: str) -> tuple[Segment, ...]:
    """In order of address. Lines end in LF."""
    runs: list[tuple[int, bytearray]] = []
    end = None
    for address, data in _data(text.rstrip()):
        if address != end:
            runs.append((address, bytearray()))
            check_count(len(runs), MAX_RUNS, "separate runs of records")
        runs[-1][1].extend(data)
        end = address + len(data)
    return tuple(Segment(address, bytes(data)) for address, data in _joined(sorted(runs)))


def _data(text: str) -> Iterator[tuple[int, bytearray]]:
    bases = dict.fromkeys(_BASE_SHIFTS, 0)
    kind, data_records = None, 0
    for number, kind, value, data in _records(text):
        if kind in (bincopy.IHEX_DATA, "1", "2", "3"):
            data_records += 1
            if data:
                yield value + sum(bases.values()), data
        elif kind in bases and len(data) == 2:
            bases[kind] = int.from_bytes(data) << _BASE_SHIFTS[kind]
        elif kind in ("5", "6") and value != data_records:
            raise Unusable(f"counts {value} records at line {number}, but has {data_records}")
        elif isinstance(kind, int) and kind not in (1, 3, 5):  # the end, and entry points
            raise Unusable(f"has a record of type {kind} that cannot be used, at line {number}")
    if kind not in _LAST_KINDS:
        raise Unusable("is empty" if kind is None else "is truncated: it has no end record")


def _records(text: str) -> Iterator[tuple[int, Any, int, bytearray]]:
    """Each one's line, type, address and data."""
    unpack = bincopy.unpack_ihex if re.match(r"\s*:", text) else bincopy.unpack_srec
    for number, line in enumerate(_LINE.finditer(text), 1):
        if record := line[0].strip():
            try:
                kind, value, _, data = unpack(record.upper())
            except (bincopy.Error, ValueError, IndexError) as error:
                how = "is truncated" if line.end() == len(text) else "is damaged"
                raise Unusable(f"{how} at line {number}: {printable(str(error)[:120])}") from None
            yield number, kind, value, data


def _joined(runs: Iterable[tuple[int, bytearray]]) -> list[tuple[int, bytearray]]:
    joined: list[tuple[int, bytearray]] = []
    end = -1
    for address, data in runs:
        if address < end:
            overlap = Span(address, min(end, address + len(data)))
            raise Unusable(f"has records that overlap, at {overlap}")
        if address == end:
            joined[-1][1].extend(data)
        else:
            joined.append((address, data))
        end = address + len(data)
    return joined
