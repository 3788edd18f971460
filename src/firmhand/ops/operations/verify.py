"""verify_memory"""

from dataclasses import dataclass
from typing import Annotated

from firmhand.bench.dumps.store import Dumps
from firmhand.firmware.program import Program
from firmhand.formats.core_file import is_core_file
from firmhand.formats.images import Image, read_image
from firmhand.model.effects import Effect
from firmhand.model.groups import MCU
from firmhand.model.memory import ADDRESS_SPACE, Segment, Span, differences
from firmhand.model.text import count
from firmhand.ops.arguments import (
    HexBytes,
    Length,
    Location,
    PathText,
    bad_argument,
    doc,
)
from firmhand.ops.call import Call
from firmhand.ops.mcu.changes import Changes, changes_since, joined, within
from firmhand.ops.mcu.flash_steps import project_image
from firmhand.ops.mcu.locations import locate
from firmhand.ops.mcu.reading import read_span
from firmhand.ops.mcu.saved import Saved
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Subject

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
    warning: str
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
        return f"{self.warning}\n{self._verdict()}".strip()

    def _verdict(self) -> str:
        if self.matches:
            return f"Memory matches {self.against} in all {self.compared_bytes:,} bytes."
        headline = (
            f"Memory differs from {self.against} in {self.differing_bytes:,} of "
            f"{self.compared_bytes:,} bytes:"
        )
        more = [f"and {count(self.unlisted, 'more place')}"] if self.unlisted else []
        return "\n".join([headline, *map(str, self.differences), *more])


@operation(Effect.READ, groups=MCU)
def verify_memory(
    subject: Subject,
    against: Annotated[
        PathText | None,
        doc("An image or a dump. Default: the board's image."),
    ] = None,
    *,
    at: Annotated[Location | None, doc("Where to start, or where a BIN belongs.")] = None,
    length: Annotated[Length | None, doc("In bytes.")] = None,
    hex: Annotated[HexBytes | None, doc("Or the bytes expected at `at`.")] = None,
) -> Verified | Changes:
    """Compare memory with an image, or list the variables changed since a dump. Never halts."""
    if hex is not None and (against or length or not at):
        raise bad_argument("`hex` needs `at`, and takes no `against` or `length`.")
    start = locate(subject, at) if at else None
    if length and not start:
        raise bad_argument("`length` needs `at`.")
    window = Span(0, ADDRESS_SPACE)
    if start:
        window = Span.at(start.address, length or start.size or ADDRESS_SPACE)
    call = subject.call
    if against and _is_dump(call, against):
        return changes_since(Saved(call, against), subject, window)
    if hex is not None and start:
        window = start.span(len(data := bytes.fromhex(hex)))
        image = Image("the given bytes", (Segment(start.address, data),))
        program = subject.firmware().program
    else:
        image, program = _reference(subject, against, start.address if start else None)
    expected = within(image.segments, window)
    if not expected:
        raise bad_argument(f"{image.name} has nothing at 0x{window.start:08x} to compare.")
    listed, places, differing = [], 0, 0
    for segment in expected:
        actual = Segment(segment.start, read_span(subject, segment.span))
        wrong = differences(segment, actual.data)
        differing += sum(span.length for span in wrong)
        for span in joined(wrong):
            places += 1
            if places <= _LISTED:
                name = program.symbol_and_offset(span.start)
                old, new = (each.slice(span)[:8].hex() for each in (segment, actual))
                listed.append(Difference(span.start, span.length, name, old, new))
    compared = sum(len(segment.data) for segment in expected)
    warning = start.warning if start else ""
    if listed:
        firmware = subject.firmware()
        firmware.confirm_spans(subject.memory, [Span.at(each.address, 1) for each in listed])
        warning = firmware.warning
    unlisted = places - len(listed)
    return Verified(warning, image.name, not differing, compared, differing, listed, unlisted)


def _is_dump(call: Call, name: str) -> bool:
    """A bare word that names no file is taken for a label, so that the error lists the labels."""
    path = call.path(name)
    is_word = not (path.suffix or path.exists()) and path.name == name
    return is_word or is_core_file(path) or Dumps(call.bench.project).find(name) is not None


def _reference(subject: Subject, against: str | None, address: int | None) -> tuple[Image, Program]:
    """The image, and the symbols that name places in it."""
    call, target = subject.call, subject.target
    if against:
        path = call.path(against)
        image = read_image(path, call.shown(path), address, only_for_bin=True)
    elif target:
        image = project_image(target, address, only_for_bin=True)
    elif saved := subject.firmware().as_built:
        last = max(saved, key=lambda candidate: candidate.fingerprint.start)
        image = Image(last.name, tuple(last.fingerprint.segments), last.fingerprint.elf)
    else:
        raise bad_argument("The dump holds no ELF to compare it with.", "Give `against`.")
    if target:
        return image, target.board.mcu.elves.program_of(image.elf)
    return image, Program([image.elf]) if image.elf else subject.firmware().program
