"""Frame rules from .ARM.exidx, after the "Exception Handling ABI for the Arm Architecture".

These tables survive stripping, but hold only between a function's prologue and its epilogue.
"""

from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress

from firmhand.firmware.dwarf.cursor import DAMAGE, Cursor
from firmhand.firmware.frame_rules import FrameRules, OnStack, Rule
from firmhand.firmware.image import Image
from firmhand.model.target import GENERAL_REGISTERS

_ENTRY_BYTES = 8
_CANNOT_UNWIND = 1
_COMPACT = 1 << 31
_FINISH = 0xB0


def rules_from_exidx(image: Image, address: int) -> FrameRules | None:
    for section in image.elf.sections:
        if section.kind == "SHT_ARM_EXIDX":
            entries = range(section.span.start, section.span.end, _ENTRY_BYTES)
            with suppress(*DAMAGE):
                if end := bisect_right(entries, address, key=lambda at: _follow(image, at) & ~1):
                    opcodes = _opcodes(image, entries[end - 1] + 4)
                    return None if opcodes is None else _run(Cursor(opcodes))
    return None


def _word(image: Image, address: int) -> int:
    return Cursor(image.constant_bytes(address, 4) or b"").unsigned()


def _follow(image: Image, address: int) -> int:
    """The address that a 31-bit relative offset points to."""
    offset = _word(image, address)
    return address + (offset & 0x3FFFFFFF) - (offset & 0x40000000)


def _opcodes(image: Image, address: int) -> bytes | None:
    word = _word(image, address)
    if word == _CANNOT_UNWIND:
        return None
    if not word & _COMPACT:
        address = _follow(image, address)
        word = _word(image, address)
    if word & _COMPACT:
        personality, *first = word.to_bytes(4, "big")
        more_words = first.pop(0) if personality & 0xF else 0
    else:  # the address of a personality routine, and then the layout that GCC and LLVM share
        address += 4
        more_words, *first = _word(image, address).to_bytes(4, "big")
    rest = (_word(image, address + 4 * (index + 1)) for index in range(more_words))
    return bytes(first) + b"".join(word.to_bytes(4, "big") for word in rest)


def _run(cursor: Cursor) -> FrameRules | None:
    base, offset = "sp", 0
    slots: dict[str, int] = {}
    while cursor.position < len(cursor.data) and (opcode := cursor.byte()) != _FINISH:
        popped: Iterable[str] = ()
        if opcode < 0x80:
            offset += (4 * (opcode & 0x3F) + 4) * (-1 if opcode & 0x40 else 1)
        elif opcode < 0x90 and (mask := (opcode & 0xF) << 8 | cursor.byte()):
            popped = _in_mask(mask << 4)
        elif 0x90 <= opcode < 0xA0 and not slots:
            base, offset = GENERAL_REGISTERS[opcode & 0xF], 0
        elif 0xA0 <= opcode < 0xB0:
            popped = [*GENERAL_REGISTERS[4 : 5 + (opcode & 7)], *(["lr"] if opcode & 8 else [])]
        elif opcode == 0xB1:
            popped = _in_mask(cursor.byte())
        elif opcode == 0xB2:
            offset += 0x204 + 4 * cursor.uleb()
        elif opcode == 0xC9:
            popped = _doubles(*divmod(cursor.byte(), 16))
        elif 0xD0 <= opcode < 0xD8:
            popped = _doubles(8, opcode & 7)
        elif opcode != 0xB4:  # which concerns pointer authentication, and moves nothing
            return None
        for name in popped:
            slots[name] = offset
            offset += 4
    saved: dict[str, Rule] = {name: OnStack(slot - offset) for name, slot in slots.items()}
    return None if "sp" in slots or "pc" in slots else FrameRules(base, offset, saved)


def _in_mask(mask: int) -> list[str]:
    return [name for number, name in enumerate(GENERAL_REGISTERS) if mask >> number & 1]


def _doubles(first: int, more: int) -> list[str]:
    return [f"s{number}" for number in range(2 * first, 2 * (first + more + 1))]
