"""write_memory"""

from typing import Annotated

from pydantic import Field

from firmhand.model.effects import Effect
from firmhand.model.groups import MCU
from firmhand.model.memory import Segment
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
from firmhand.ops.mcu.writing import MemoryWritten, write_segment
from firmhand.ops.registry import operation
from firmhand.ops.subject import Live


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
    return write_segment(target, Segment(located.span(len(data)).start, data))
