"""SEGGER RTT's control block. Nothing in it is trusted until it has been checked."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from firmhand.model.errors import Unreadable
from firmhand.model.memory import ADDRESS_SPACE, MemoryMap, Span, is_device
from firmhand.model.target import Memory
from firmhand.model.text import printable

SYMBOL = "_SEGGER_RTT"
MAX_CHANNELS = 32
MAX_BUFFER_BYTES = 1 << 20
IDENTIFIER = b"SEGGER RTT\0"
_HEADER = struct.Struct("<16sII")
_DESCRIPTOR = struct.Struct("<6I")
_WRITE_OFFSET_AT, _READ_OFFSET_AT = 12, 16
_MODE, _BLOCK_IF_FULL = 3, 2
_NAME_BYTES = 32
_SHORT_READ_BYTES = 64  # cheaper to read than to skip


@dataclass(frozen=True)
class Channel:
    """A ring buffer. It is empty when the offsets are equal, so one byte is never used."""

    number: int
    descriptor: int
    name_address: int
    start: int
    size: int
    write_offset: int
    read_offset: int
    flags: int

    @property
    def span(self) -> Span:
        return Span.at(self.start, self.size)

    @property
    def write_offset_address(self) -> int:
        return self.descriptor + _WRITE_OFFSET_AT

    @property
    def read_offset_address(self) -> int:
        return self.descriptor + _READ_OFFSET_AT

    @property
    def unread(self) -> int:
        return (self.write_offset - self.read_offset) % self.size

    @property
    def room(self) -> int:
        return self.size - 1 - self.unread

    def may_have_dropped(self, sample: bytes) -> bool:
        """The firmware drops a write that does not fit and keeps no count, so this goes by whether
        a line like those in `sample` would have fitted."""
        longest_line = max(map(len, sample.splitlines(keepends=True)), default=0)
        return self.flags & _MODE != _BLOCK_IF_FULL and self.room < min(
            longest_line, self.size // 2
        )

    def spans(self, offset: int, length: int) -> list[Span]:
        first = min(length, self.size - offset)
        parts = (Span.at(self.start + offset, first), Span.at(self.start, length - first))
        return [part for part in parts if part.length]

    def read(self, memory: Memory, length: int) -> bytes:
        """The oldest unread bytes."""
        if self.size - length < _SHORT_READ_BYTES:
            whole = _read_as_words(memory, self.span)
            return (whole[self.read_offset :] + whole)[:length]
        return b"".join(_read_as_words(memory, s) for s in self.spans(self.read_offset, length))

    def name(self, memory: Memory) -> str:
        if not self.name_address or is_device(self.name_address):
            return ""
        try:
            text = memory.read(self.name_address, _NAME_BYTES).partition(b"\0")[0]
        except Unreadable:
            return ""
        return printable(text.decode(errors="replace"))

    def is_sound(self, block: Span, memory_map: MemoryMap) -> bool:
        span = self.span
        if not 1 < self.size <= MAX_BUFFER_BYTES or not self.start or span.end > ADDRESS_SPACE:
            return False
        regions = [memory_map.region_at(address) for address in (span.start, span.end - 1)]
        return (
            max(self.write_offset, self.read_offset) < self.size
            and not span.overlap(block)
            and not (is_device(span.start) or is_device(span.end - 1))
            and all(region is None or region.kind == "ram" for region in regions)
            and (regions[0] is None) == (regions[1] is None)
        )


@dataclass(frozen=True)
class ControlBlock:
    address: int
    up: tuple[Channel, ...]  # from the firmware
    down: tuple[Channel, ...]
    damaged: tuple[int, ...]  # the numbers of up channels that make no sense


def read_block(
    memory: Memory, address: int, memory_map: MemoryMap, first_up: int | None = None
) -> ControlBlock | None:
    """None until the firmware has set it up. `first_up` asks for only so many up channels, which
    takes one short read."""
    head = memory.read(address, _HEADER.size + (first_up or 0) * _DESCRIPTOR.size)
    identifier, ups, downs = _HEADER.unpack_from(head)
    if not identifier.startswith(IDENTIFIER) or not ups or max(ups, downs) > MAX_CHANNELS:
        return None
    whole = Span.at(address, _HEADER.size + (ups + downs) * _DESCRIPTOR.size)
    table = head[_HEADER.size :][: ups * _DESCRIPTOR.size]
    if first_up is None:
        table = memory.read(address + _HEADER.size, whole.length - _HEADER.size)
    up, down, damaged = list[Channel](), list[Channel](), []
    for index, fields in enumerate(_DESCRIPTOR.iter_unpack(table)):
        at = address + _HEADER.size + index * _DESCRIPTOR.size
        channel = Channel(index if index < ups else index - ups, at, *fields)
        if channel.is_sound(whole, memory_map):
            (up if index < ups else down).append(channel)
        elif index < ups and channel.start and channel.size:
            damaged.append(index)
    return ControlBlock(address, tuple(up), tuple(down), tuple(damaged))


def find_blocks(memory: Memory, span: Span, memory_map: MemoryMap) -> Iterator[ControlBlock]:
    data = memory.read(span.start, span.length)
    position = -1
    while (position := data.find(IDENTIFIER, position + 1)) >= 0:
        address = span.start + position
        block = None if address % 4 else read_block(memory, address, memory_map)
        if block and block.up and not block.damaged:
            yield block


def _read_as_words(memory: Memory, span: Span) -> bytes:
    """Odd bytes at either end would each cost a round trip to the probe."""
    start, end = span.start & ~3, (span.end + 3) & ~3
    return memory.read(start, end - start)[span.start - start :][: span.length]
