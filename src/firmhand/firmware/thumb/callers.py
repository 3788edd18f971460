"""Find the direct calls of a function, without decoding a whole program."""

import re
from collections.abc import Iterator

from firmhand.firmware.thumb.code import Code

# The second byte of each of a BL's halfwords, which the look-ahead lets overlap.
_MAY_BE_BL = re.compile(rb"(?=.[\xf0-\xf7].[\xf8-\xff])", re.DOTALL)
_LOW_BITS = 0x7FF


def calls_to(code: Code, function: int) -> Iterator[int]:
    for file in code.program.files:
        for section in file.sections:
            data = file.data(section) if section.is_code else b""
            for found in _MAY_BE_BL.finditer(data):
                address = section.span.start + found.start()
                low = int.from_bytes(data[found.start() + 2 : found.start() + 4], "little")
                if (
                    address % 2 == 0
                    and (function - address - 4) // 2 & _LOW_BITS == low & _LOW_BITS
                ):
                    instruction = code.at(address)
                    if instruction and instruction.is_call and instruction.target == function:
                        yield address
