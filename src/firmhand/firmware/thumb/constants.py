"""Whether a program has an address among its constants, told from its bytes alone."""

import re

from firmhand.firmware.image import Image


def places_of_word(image: Image, word: int) -> list[int]:
    """Where it stands whole: in a literal pool, a table or an initial value."""
    wanted = re.compile(b"(?=%b)" % re.escape(word.to_bytes(4, "little")))
    return [
        segment.start + found.start()
        for segment in image.elf.load_segments
        for found in wanted.finditer(segment.data)
        if (segment.start + found.start()) % 4 == 0
    ]


def may_be_built(image: Image, word: int) -> bool:
    """Whether a MOVW loads its lower half (encoding T3), as Clang does in place of a literal."""
    first = 0xF240 | (word >> 11 & 1) << 10 | word >> 12 & 0xF
    last_bytes = bytes((word >> 8 & 7) << 4 | register for register in range(16))
    head = first.to_bytes(2, "little") + bytes([word & 0xFF])
    movw = re.compile(b"%b[%b]" % (re.escape(head), re.escape(last_bytes)))
    return any(movw.search(segment.data) for segment in image.elf.load_segments)
