"""Reading the primitive encodings of DWARF."""

import struct

ADDRESS_BYTES = 4
_64_BIT_LENGTH = 0xFFFFFFFF

# What decoding raises on debug information that is damaged, or in a dialect that we do not read.
DAMAGE = (LookupError, ValueError, TypeError, ArithmeticError, struct.error)


class Cursor:
    __slots__ = ("data", "position")

    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data = data
        self.position = position

    def take(self, length: int) -> bytes:
        start = self.position
        self.position += length
        if self.position > len(self.data):
            raise ValueError("past the end of the section")
        return self.data[start : self.position]

    def byte(self) -> int:
        self.position += 1
        return self.data[self.position - 1]

    def unsigned(self, length: int = ADDRESS_BYTES) -> int:
        return int.from_bytes(self.take(length), "little")

    def uleb(self) -> int:
        value = shift = 0
        while (byte := self.byte()) & 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
            if shift > 128:
                raise ValueError("endless number")
        return value | byte << shift

    def sleb(self) -> int:
        start = self.position
        value = self.uleb()
        bits = 7 * (self.position - start)
        return value - (1 << bits) if value >> (bits - 1) else value

    def string(self) -> str:
        end = self.data.index(0, self.position)
        return self.take(end + 1 - self.position)[:-1].decode(errors="replace")

    def record_end(self) -> int:
        """Read the length that opens a unit or a table, and return where that ends."""
        length = self.unsigned()
        if length == _64_BIT_LENGTH or self.position + length > len(self.data):
            raise ValueError("not a 32-bit DWARF record")
        return self.position + length
