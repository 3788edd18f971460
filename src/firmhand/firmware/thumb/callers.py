"""Find direct calls by their bytes, without decoding a whole program."""

import re
import struct
from collections.abc import Iterator

from firmhand.firmware.thumb.code import Code

# The look-ahead lets matches overlap.
_BL_OR_B_W = re.compile(rb"(?=(.[\xf0-\xf7].[\x90-\x9f\xb0-\xbf\xd0-\xdf\xf0-\xff]))", re.DOTALL)


def wide_branches(start: int, content: bytes) -> Iterator[tuple[int, int]]:
    """The address and the target of all that looks like a BL or a B.W, as data may."""
    for found in _BL_OR_B_W.finditer(content):
        if (address := start + found.start()) % 2 == 0:
            yield address, address + 4 + _branch_distance(*struct.unpack("<HH", found[1]))


def calls_to(code: Code, function: int) -> Iterator[int]:
    for file in code.program.files:
        for section in file.sections:
            content = file.data(section) if section.is_code else b""
            for address, target in wide_branches(section.span.start, content):
                instruction = code.at(address) if target == function else None
                if instruction and instruction.is_call and instruction.target == function:
                    yield address


def _branch_distance(first: int, second: int) -> int:
    """Encoding T1 of BL and T4 of B, in the ARMv7-M manual."""
    sign = first >> 10 & 1
    i1, i2 = (1 ^ sign ^ (second >> bit & 1) for bit in (13, 11))
    return (i1 << 23 | i2 << 22 | (first & 0x3FF) << 12 | (second & 0x7FF) << 1) - (sign << 24)
