"""write_memory"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.groups import MCU
from firmhand.model.memory import Segment, differences, is_device
from firmhand.model.text import count, printable
from firmhand.ops.arguments import (
    AT,
    MAX_INLINE_BYTES,
    Commas,
    HexBytes,
    Location,
    Word,
    bad_argument,
    doc,
    exactly_one,
)
from firmhand.ops.call import Target
from firmhand.ops.mcu.locations import locate
from firmhand.ops.mcu.reading import read_span
from firmhand.ops.policy.request import Request
from firmhand.ops.policy.sensitive import reach_of_write, sensitive_place
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Live


@dataclass(frozen=True)
class MemoryWritten(Result):
    address: int
    length: int
    read_back: Literal["same", "different", "not read"]
    detail: str

    @property
    def ok(self) -> bool:
        return self.read_back != "different"

    def text(self) -> str:
        return f"Wrote {count(self.length, 'byte')} at 0x{self.address:08x}{self.detail}."


@operation(Effect.WRITE, groups=MCU)
def write_memory(
    target: Target,
    at: Annotated[Location, AT],
    hex: Annotated[HexBytes | None, doc('Bytes in address order, such as "de ad".')] = None,
    *,
    words: Annotated[
        list[Word] | None,
        Commas,
        Field(min_length=1, max_length=MAX_INLINE_BYTES // 4),
        doc("Or 32-bit values, as 0x1234."),
    ] = None,
) -> MemoryWritten:
    """Write to RAM or a register. For flash, use `program_flash`."""
    exactly_one(hex=hex, words=words)
    data = (
        bytes.fromhex(hex)
        if hex
        else b"".join((w % (1 << 32)).to_bytes(4, "little") for w in words or [])
    )
    located = locate(Live(target), at, to_change=True)
    if located.size and len(data) > located.size:
        raise bad_argument(
            f"`{printable(at)}` has only {count(located.size, 'byte')}, not {len(data):,}.",
            f"Give fewer bytes, or the address 0x{located.address:08x} if that is meant.",
        )
    return write(target, Segment(located.span(len(data)).start, data))


def write(
    target: Target, segment: Segment, width: int | None = None, name: str = ""
) -> MemoryWritten:
    """Every write to a target comes through here, and is classed by what it touches.

    `width` is of each access, in bytes; `name` is the register's, for whoever is asked.
    """
    mcu, span, data = target.mcu, segment.span, segment.data
    chip = target.board.config.chip or ""
    place = sensitive_place(chip, [span])
    fixed = [r for r in mcu.connection.memory_map.regions if r.kind in ("flash", "rom")]
    if not place and any(region.span.overlap(span) for region in fixed):
        raise FirmhandError(
            "not_ram",
            f"{span} is in flash or ROM, which a plain write cannot change.",
            "Use `program_flash` with `hex` and `address`.",
        )
    on_device = is_device(span.start) or is_device(span.end - 1)
    if not on_device and not place:
        read_span(Live(target), span)  # a hole half way must not leave half a write behind
    shown = data[:16].hex(" ") + (" ..." if len(data) > 16 else "")
    action = f"write {shown} to {f'{name} at ' if name else ''}{span}" + (
        f" (it is {place})" if place else ""
    )
    effect = Effect.UNCHECKED if place else Effect.WRITE
    includes, reach = reach_of_write(chip, [span])
    target.permit(Request(effect, action, reach, also=frozenset(includes)))
    target.board.set_mark()
    mcu.probe.write(span.start, data, width)
    mcu.memory_changed([span])
    target.call.changed = "The write was made."
    if on_device:
        target.look_again()
        return MemoryWritten(span.start, span.length, "not read", "; registers are not read back")
    found = mcu.probe.read(span.start, span.length)
    if wrong := differences(segment, found):
        now = Segment(span.start, found).slice(wrong[0])[:16].hex(" ")
        why = (
            "it is not RAM"
            if mcu.state and mcu.state.run == "halted"
            else "the firmware has changed it again, or it is not RAM"
        )
        return MemoryWritten(
            span.start,
            span.length,
            "different",
            f", but 0x{wrong[0].start:08x} reads back as {now}: {why}",
        )
    return MemoryWritten(span.start, span.length, "same", ", and read them back")
