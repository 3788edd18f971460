"""Address ranges, and what a chip has at each."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

ADDRESS_SPACE = 1 << 32


@dataclass(frozen=True, order=True)
class Span:
    """The addresses from `start` up to, and not including, `end`."""

    start: int
    end: int

    @classmethod
    def at(cls, start: int, length: int) -> "Span":
        return cls(start, start + length)

    @property
    def length(self) -> int:
        return self.end - self.start

    def __contains__(self, address: int) -> bool:
        return self.start <= address < self.end

    def __str__(self) -> str:
        return f"0x{self.start:08x}-0x{self.end - 1:08x}"

    def overlap(self, other: "Span") -> "Span | None":
        start, end = max(self.start, other.start), min(self.end, other.end)
        return Span(start, end) if start < end else None

    def without(self, others: Iterable["Span"]) -> Iterator["Span"]:
        """The parts of this span that none of `others` covers."""
        position = self.start
        for other in sorted(others):
            if cut := other.overlap(Span(position, self.end)):
                if position < cut.start:
                    yield Span(position, cut.start)
                position = cut.end
        if position < self.end:
            yield Span(position, self.end)


# Where the architecture puts peripherals, which may not be cached, read ahead or read twice.
DEVICE_SPACE = (Span(0x4000_0000, 0x6000_0000), Span(0xA000_0000, ADDRESS_SPACE))


def is_device(address: int) -> bool:
    return any(address in span for span in DEVICE_SPACE)


def merged(spans: Iterable[Span]) -> list[Span]:
    """The same addresses, in order, with touching spans joined."""
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.start <= result[-1].end:
            result[-1] = Span(result[-1].start, max(result[-1].end, span.end))
        else:
            result.append(span)
    return result


@dataclass(frozen=True)
class Segment:
    """Bytes that belong at an address."""

    start: int
    data: bytes

    @property
    def span(self) -> Span:
        return Span.at(self.start, len(self.data))

    def slice(self, span: Span) -> bytes:
        return self.data[span.start - self.start : span.end - self.start]


def outside(segments: Iterable[Segment], left_out: Sequence[Span]) -> list[Segment]:
    return [
        Segment(part.start, segment.slice(part))
        for segment in segments
        for part in segment.span.without(left_out)
    ]


def differences(expected: Segment, actual: bytes) -> list[Span]:
    if expected.data == actual:
        return []
    unequal = bytes(ours != theirs for ours, theirs in zip(expected.data, actual, strict=True))
    return [
        Span(expected.start + run.start(), expected.start + run.end())
        for run in re.finditer(b"\x01+", unequal)
    ]


@dataclass(frozen=True)
class Region:
    name: str
    kind: Literal["flash", "ram", "rom", "device"]
    span: Span
    sector_size: int = 0
    erased_byte: int = 0xFF
    alias_of: int | None = None  # where the same cells appear first
    erased_is_readable: bool = True


@dataclass(frozen=True)
class MemoryMap:
    """What is known of a chip's memories. It is empty for a generic core, and rarely complete."""

    regions: tuple[Region, ...] = ()

    def region_at(self, address: int) -> Region | None:
        return next((region for region in self.regions if address in region.span), None)

    def of_kind(self, kind: str) -> list[Region]:
        return [region for region in self.regions if region.kind == kind]
