"""Write to RAM or to registers, for every operation and for GDB."""

from dataclasses import dataclass
from typing import Literal

from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment, differences, is_device
from firmhand.model.text import count
from firmhand.ops.call import Target
from firmhand.ops.mcu.reading import read_span
from firmhand.ops.policy.request import Request
from firmhand.ops.policy.sensitive import reach_of_write, sensitive_place
from firmhand.ops.registry import Result
from firmhand.ops.subject import Live

WIDEST_ACCESS_BYTES = 4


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


def write_segment(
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
