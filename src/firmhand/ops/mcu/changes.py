"""What has changed in memory since a dump, variable by variable."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from firmhand.bench.dumps.store import SavedMemory
from firmhand.firmware.changes import Change, describe_changes
from firmhand.firmware.program import Program
from firmhand.model.errors import Unreadable
from firmhand.model.memory import DEVICE_SPACE, Segment, Span, differences, merged, outside
from firmhand.model.target import Memory
from firmhand.model.text import count
from firmhand.ops.arguments import bad_argument
from firmhand.ops.mcu.reading import read_span
from firmhand.ops.mcu.saved import Saved
from firmhand.ops.registry import Result
from firmhand.ops.subject import Subject

_LISTED = 40
_LISTED_WITHOUT_NAME = 6
_GAP_BYTES = 3


@dataclass(frozen=True)
class Changes(Result):
    """A change is a finding and no failure, unlike a difference from an image."""

    warning: str
    against: str
    matches: bool
    compared_bytes: int
    differing_bytes: int
    changes: list[Change]
    notes: list[str]

    def text(self) -> str:
        changed = f"{self.differing_bytes:,}" if self.differing_bytes else "none"
        headline = (
            f"Since dump {self.against}, {changed} of {self.compared_bytes:,} bytes changed"
            + ("." if self.matches else ":")
        )
        lines = [self.warning, headline, *map(str, self.changes), *self.notes]
        return "\n".join(filter(None, lines))


@dataclass(frozen=True)
class _ReadOnce:
    """Values come from the bytes that were compared; what they point to may lie outside those."""

    compared: Memory
    rest: Memory

    def read(self, address: int, length: int) -> bytes:
        try:
            return self.compared.read(address, length)
        except Unreadable:
            return self.rest.read(address, length)


def within(segments: Iterable[Segment], window: Span) -> list[Segment]:
    parts = [(segment, segment.span.overlap(window)) for segment in segments]
    return [Segment(part.start, segment.slice(part)) for segment, part in parts if part]


def joined(spans: Iterable[Span]) -> list[Span]:
    """Bytes that happen to be equal do not split one difference into many."""
    widened = merged(Span(span.start, span.end + _GAP_BYTES) for span in spans)
    return [Span(span.start, span.end - _GAP_BYTES) for span in widened]


def changes_since(then: Saved, now: Subject, window: Span) -> Changes:
    old = within(outside(then.memory.segments, DEVICE_SPACE), window)
    if isinstance(now, Saved):
        old = [part for theirs in now.memory.segments for part in within(old, theirs.span)]
    if not old:
        raise bad_argument(
            f"The dump {then.name} has no memory to compare from 0x{window.start:08x}."
        )
    new = [Segment(segment.start, read_span(now, segment.span)) for segment in old]
    changed = [span for a, b in zip(old, new, strict=True) for span in differences(a, b.data)]

    firmware = now.firmware()
    after = SavedMemory(new, now.memory_map, "it was not compared")
    firmware.confirm_spans(after, [segment.span for segment in new])
    program, notes = firmware.program_as_built, []
    if not all(held.fingerprint.is_wholly_in(then.memory) for held in firmware.held):
        program = Program([])
        notes.append(
            "No variable is named: the dump is of another build, or lacks the flash to tell."
        )
    named, nameless = describe_changes(
        then.memory, _ReadOnce(after, now.memory), program, joined(changed), _LISTED
    )
    listed = [*named[:_LISTED], *nameless[:_LISTED_WITHOUT_NAME]]
    notes[:0] = _unlisted(named, nameless)
    if now.run != "halted" and changed:
        notes.append("The core was running, so these values are not of one instant.")
    compared, differing = (
        sum(s.length for s in spans) for spans in ([s.span for s in old], changed)
    )
    return Changes(firmware.warning, then.name, not changed, compared, differing, listed, notes)


def _unlisted(named: list[Change], nameless: list[Change]) -> Iterator[str]:
    if len(named) > _LISTED:
        yield f"and more from {named[_LISTED].name}: narrow it with `at` and `length`."
    if rest := nameless[_LISTED_WITHOUT_NAME:]:
        span = Span(rest[0].address, rest[-1].address + rest[-1].length)
        yield f"and {count(len(rest), 'more place')} outside every variable, in {span}."
