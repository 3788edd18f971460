"""verify_memory"""

from dataclasses import dataclass
from typing import Annotated

from firmhand.formats.images import Image, read_image
from firmhand.model.effects import Effect
from firmhand.model.memory import Segment, Span, differences, merged
from firmhand.model.text import count
from firmhand.ops.arguments import (
    Length,
    Location,
    PathText,
    bad_argument,
    doc,
)
from firmhand.ops.call import Target
from firmhand.ops.locations import locate, symbol_and_offset
from firmhand.ops.operations.flash import project_image
from firmhand.ops.reading import read_span
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Live

_LISTED = 12


@dataclass(frozen=True)
class Difference:
    address: int
    length: int
    symbol: str | None
    expected: str
    actual: str

    def __str__(self) -> str:
        name = f" ({self.symbol})" if self.symbol else ""
        more = f" ... ({self.length:,} bytes)" if 2 * self.length > len(self.actual) else ""
        return f"0x{self.address:08x}{name}: expected {self.expected}, found {self.actual}{more}"


@dataclass(frozen=True)
class Verified(Result):
    against: str
    matches: bool
    compared_bytes: int
    differing_bytes: int
    differences: list[Difference]
    unlisted: int

    @property
    def ok(self) -> bool:
        return self.matches

    def text(self) -> str:
        if self.matches:
            return f"The target matches {self.against} in all {self.compared_bytes:,} bytes."
        headline = (
            f"The target differs from {self.against} in {self.differing_bytes:,} of "
            f"{self.compared_bytes:,} bytes:"
        )
        more = [f"and {count(self.unlisted, 'more place')}"] if self.unlisted else []
        return "\n".join([headline, *map(str, self.differences), *more])


@operation(Effect.READ)
def verify_memory(
    target: Target,
    against: Annotated[PathText | None, doc("An image file. Default: the board's.")] = None,
    *,
    at: Annotated[Location | None, doc("Where a BIN belongs, or where to start comparing.")] = None,
    length: Length | None = None,
) -> Verified:
    """Compare the target's memory with an image, byte for byte, also while the core runs."""
    start = locate(Live(target), at) if at else None
    if length and not start:
        raise bad_argument("`length` needs `at`.")
    image = _reference(target, against, start.address if start else None)
    expected = list(image.segments)
    if start:
        window = Span.at(start.address, length or start.size or 1 << 32)
        parts = [(segment, segment.span.overlap(window)) for segment in expected]
        expected = [Segment(part.start, segment.slice(part)) for segment, part in parts if part]
        if not expected:
            raise bad_argument(f"{image.name} has nothing at 0x{start.address:08x} to compare.")
    program = target.mcu.elves.program_of(image.elf)
    listed, places, differing = [], 0, 0
    for segment in expected:
        actual = Segment(segment.start, read_span(Live(target), segment.span))
        wrong = differences(segment, actual.data)
        differing += sum(span.length for span in wrong)
        for span in _joined(wrong):
            places += 1
            if places <= _LISTED:
                name = symbol_and_offset(program, span.start)
                old, new = (each.slice(span)[:8].hex() for each in (segment, actual))
                listed.append(Difference(span.start, span.length, name, old, new))
    compared = sum(len(segment.data) for segment in expected)
    return Verified(image.name, not differing, compared, differing, listed, places - len(listed))


def _joined(spans: list[Span]) -> list[Span]:
    """Bytes that happen to be equal do not split one difference into many."""
    gap = 3
    return [Span(s.start, s.end - gap) for s in merged(Span(s.start, s.end + gap) for s in spans)]


def _reference(target: Target, against: str | None, address: int | None) -> Image:
    if against is None:
        return project_image(target, address, only_for_bin=True)
    path = target.call.path(against)
    return read_image(path, target.call.shown(path), address, only_for_bin=True)
