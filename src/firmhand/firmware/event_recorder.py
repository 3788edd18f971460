"""Arm's Event Recorder: a ring of 16-byte records that the firmware overwrites without waiting.

The layout is protocol 1 of EventRecorder.c in CMSIS-View.
"""

import binascii
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from firmhand.model.errors import FirmhandError
from firmhand.model.memory import is_device
from firmhand.model.target import Memory

SYMBOL = "EventRecorderInfo"
INITIALISED, STARTED, STOPPED, CLOCK_CHANGED = range(0xFF00, 0xFF04)
STDOUT = 0xFE00

_INFO = struct.Struct("<BxHIIIIB3x")
_STATUS = struct.Struct("<2xHI4xIIIIII")
_RECORD = struct.Struct("<4I")
_SIGNATURE = 0xE1A5276B
_COUNTS = [1 << bits for bits in range(3, 21)]
_WORD = 1 << 32
_IN_INTERRUPT, _FIRST, _LAST, _LOCKED, _VALID = (1 << bit for bit in (19, 24, 25, 26, 27))
_TOGGLE = 1 << 31
_LAPS = 16
_CONTINUATION = 0xFF  # in place of a component's number
_VALUE_BYTES = 8
_OPEN_CHAINS = 64
_RECORDS_PER_READ = 512


@dataclass(frozen=True)
class Recorded:
    """An event, put together from its records."""

    id: int
    ticks: int
    data: bytes
    is_values: bool  # two or four words, as far as can be told; otherwise bytes
    in_interrupt: bool


class _Status(NamedTuple):
    info_crc: int
    next_index: int
    dumped: int
    timer_overflows: int
    timer_hz: int
    last_ticks: int
    initialisations: int
    signature: int


@dataclass
class Batch:
    events: list[Recorded] = field(default_factory=list)
    lost_records: int = 0
    timer_hz: int = 0
    has_more: bool = False


@dataclass(frozen=True)
class Layout:
    count: int
    buffer: int
    status: int
    crc: int

    @classmethod
    def read(cls, memory: Memory, address: int) -> "Layout":
        raw = memory.read(address, _INFO.size)
        protocol, version, count, buffer, _, status, _ = _INFO.unpack(raw)
        is_sound = count in _COUNTS and not is_device(buffer) and not is_device(status)
        if (protocol, version >> 8) != (1, 1) or not is_sound:
            raise FirmhandError(
                "bad_recorder",
                f"{SYMBOL} at 0x{address:08x} does not describe an Event Recorder of protocol 1.",
            )
        return cls(count, buffer, status, binascii.crc_hqx(raw, 0xFFFF))


class Recorder:
    """Reads each record once. The ring outlives a reset, and its index then goes on counting."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._seen: _Status | None = None
        self._is_joining = True  # what the ring holds may be of earlier runs
        self._next = 0
        self._newest = b""  # the record before `_next`
        self._unfinished: list[int] = []  # their writers were interrupted
        self._chains: dict[tuple[int, int], Recorded] = {}

    def skip(self, memory: Memory) -> None:
        """Take all that the ring holds for old."""
        self._restart(self._status(memory))
        self._next = self._seen.next_index if self._seen else 0

    def read(self, memory: Memory) -> Batch | None:
        """None until the firmware has initialised the recorder."""
        status, count = self._status(memory), self.layout.count
        if status is None:
            self._restart(None)
            return None
        if self._was_cleared(memory, status):
            self._restart(None)
        before, self._seen = self._seen, status
        dumped = max(0, status.dumped - before.dumped) if before else 0
        overwritten = max(0, (status.next_index - self._next) % _WORD - count)
        batch = Batch(lost_records=overwritten + dumped, timer_hz=status.timer_hz)
        first = (self._next + overwritten) % _WORD
        waiting = (status.next_index - first) % _WORD
        length = waiting if self._is_joining else min(waiting, _RECORDS_PER_READ)
        retried, self._unfinished = self._unfinished, []
        for index in retried:
            if (status.next_index - index) % _WORD > count:
                batch.lost_records += 1
            else:
                self._take(index, self._records(memory, index, 1)[0], batch)
        for offset, raw in enumerate(self._records(memory, first, length)):
            self._take((first + offset) % _WORD, raw, batch)
            self._newest = b"" if self._unfinished else raw
        self._next, batch.has_more = (
            (first + length) % _WORD,
            length < waiting or length > count // 4,
        )
        starts = [at for at, event in enumerate(batch.events) if event.id == INITIALISED]
        if self._is_joining and starts:
            batch.events, batch.lost_records = batch.events[starts[-1] :], 0
        self._is_joining = False
        batch.events = [
            replace(each, ticks=_unwrapped(each.ticks, status)) for each in batch.events
        ]
        return batch

    def _status(self, memory: Memory) -> _Status | None:
        status = _Status(*_STATUS.unpack(memory.read(self.layout.status, _STATUS.size)))
        return (
            status if (status.signature, status.info_crc) == (_SIGNATURE, self.layout.crc) else None
        )

    def _restart(self, status: _Status | None) -> None:
        self._seen, self._is_joining, self._next, self._newest = status, False, 0, b""
        self._unfinished, self._chains = [], {}

    def _was_cleared(self, memory: Memory, status: _Status) -> bool:
        """As a power cycle does, maybe between two of our looks."""
        if self._seen is None:
            return False
        ahead = (status.next_index - self._next) % _WORD
        if status.initialisations < self._seen.initialisations or ahead > _WORD // 2:
            return True
        if not self._newest or not 0 < ahead < self.layout.count:
            return False
        (raw,) = self._records(memory, self._next - 1, 1)
        *_, info = _RECORD.unpack(raw)
        return raw != self._newest and not self._laps_ahead(self._next - 1, info)

    def _records(self, memory: Memory, index: int, length: int) -> list[bytes]:
        layout, size = self.layout, _RECORD.size
        slot = index % layout.count
        before_end = min(length, layout.count - slot)
        parts = ((layout.buffer + slot * size, before_end), (layout.buffer, length - before_end))
        data = b"".join(memory.read(start, count * size) for start, count in parts if count)
        return [data[offset : offset + size] for offset in range(0, len(data), size)]

    def _laps_ahead(self, index: int, info: int) -> int:
        return ((info >> 20) - index // self.layout.count) % _LAPS

    def _take(self, index: int, raw: bytes, batch: Batch) -> None:
        *words, info = _RECORD.unpack(raw)
        ahead = self._laps_ahead(index, info)
        is_torn = any((word ^ info) & _TOGGLE for word in words)
        if info & _VALID and ahead not in (0, _LAPS - 1):
            batch.lost_records += 1
        elif ahead or is_torn or info & (_LOCKED | _VALID) != _VALID:
            self._unfinished.append(index)
        else:
            ticks, *values = (
                word & ~_TOGGLE | (info >> 28 + at & 1) << 31 for at, word in enumerate(words)
            )
            batch.events += self._join(info, ticks, struct.pack("<2I", *values), batch)

    def _join(self, info: int, ticks: int, data: bytes, batch: Batch) -> Iterator[Recorded]:
        component, message, short_field = info >> 8 & 0xFF, info & 0xFF, info >> 16 & 7
        event = Recorded(info & 0xFFFF, ticks, data, True, bool(info & _IN_INTERRUPT))
        key = (short_field, ticks)  # a chain's context number; its records share one timestamp
        if info & _FIRST and info & _LAST:
            yield replace(event, data=data[:short_field], is_values=False) if short_field else event
        elif info & _FIRST:
            if key in self._chains or len(self._chains) == _OPEN_CHAINS:
                broken = self._chains.pop(key if key in self._chains else next(iter(self._chains)))
                batch.lost_records += len(broken.data) // _VALUE_BYTES
            self._chains[key] = event
        elif not info & _LAST and component != _CONTINUATION:
            yield replace(event, data=b"", is_values=False)
        elif (chain := self._chains.pop(key, None)) is None:
            batch.lost_records += 1
        elif len(chain.data) != message * _VALUE_BYTES:
            batch.lost_records += 1 + len(chain.data) // _VALUE_BYTES
        elif info & _LAST:  # with its length in place of the component, or 0 for four values
            yield replace(
                chain, data=chain.data + data[: component or None], is_values=not component
            )
        else:
            self._chains[key] = replace(chain, data=chain.data + data)


def _unwrapped(ticks: int, status: _Status) -> int:
    before_last = (status.last_ticks - ticks) % _WORD
    unwrapped = status.timer_overflows * _WORD + status.last_ticks - before_last
    return unwrapped if unwrapped >= 0 else ticks
