"""Where the bits of a value are: an optimiser may spread one over registers, memory and nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from firmhand.firmware.values.errors import optimised_out
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import ADDRESS_SPACE, Span, is_device
from firmhand.model.target import Memory

if TYPE_CHECKING:
    from firmhand.firmware.values.value import Value

REGISTER_BITS = 32
_ENDLESS_BITS = 8 * ADDRESS_SPACE


@dataclass(frozen=True)
class InMemory:
    """A piece's offset counts from address 0."""

    unit_bytes: int = 1  # a device register is accessed whole, even for one of its fields


@dataclass(frozen=True)
class InRegister:
    name: str
    content: int
    slot: int | None = None  # where a callee or an exception has saved it
    is_live: bool = True  # the core's register itself holds it


@dataclass(frozen=True)
class Computed:
    content: int


@dataclass(frozen=True)
class Missing:
    why: FirmhandError


@dataclass(frozen=True)
class PointingAt:
    """A pointer that the compiler did away with, though it still describes the target."""

    target: Callable[[], "Value"]
    offset: int


Source = InMemory | InRegister | Computed | Missing | PointingAt


@dataclass(frozen=True)
class Piece:
    source: Source
    offset_bits: int
    bits: int

    @property
    def span(self) -> Span:
        """The bytes to access, for a piece in memory."""
        start, end = self.offset_bits // 8, -(-(self.offset_bits + self.bits) // 8)
        source = self.source
        unit = source.unit_bytes if isinstance(source, InMemory) and is_device(start) else 1
        return Span(start - start % unit, end + -end % unit)

    def read(self, memory: Memory) -> int:
        match self.source:
            case InMemory():
                span = self.span
                if span.start < 0 or span.end > ADDRESS_SPACE:
                    raise Unreadable(span.start % ADDRESS_SPACE, "it is outside the address space")
                whole = int.from_bytes(memory.read(span.start, span.length), "little")
                return (whole >> (self.offset_bits - 8 * span.start)) % (1 << self.bits)
            case InRegister(content=content) | Computed(content=content):
                return (content >> self.offset_bits) % (1 << self.bits)
            case Missing(why):
                raise why.with_traceback(None)
        raise optimised_out("the pointer itself is not kept, though `*` shows what it points to")


@dataclass(frozen=True)
class Storage:
    pieces: tuple[Piece, ...]  # from the lowest bit

    @classmethod
    def at(cls, address: int) -> "Storage":
        return cls((Piece(InMemory(), 8 * address, _ENDLESS_BITS),))

    @classmethod
    def of(cls, source: Source) -> "Storage":
        return cls((Piece(source, 0, _ENDLESS_BITS),))

    @property
    def only(self) -> Source | None:
        return self.pieces[0].source if len(self.pieces) == 1 else None

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self.only, InMemory)

    @property
    def is_plain(self) -> bool:
        """It has bits of its own, unlike a pointer that the compiler did away with."""
        return not any(isinstance(piece.source, PointingAt) for piece in self.pieces)

    @property
    def address(self) -> int | None:
        if self.is_in_memory and not self.pieces[0].offset_bits % 8:
            return self.pieces[0].offset_bits // 8 % ADDRESS_SPACE
        return None

    def part(self, offset_bits: int, bits: int | None, unit_bytes: int = 1) -> "Storage":
        """Memory goes on past the end of a value, as C has it. Other storage does not."""
        bits = bits or _ENDLESS_BITS
        if self.is_in_memory and self.pieces[0].bits == _ENDLESS_BITS:
            start = (self.pieces[0].offset_bits + offset_bits) % _ENDLESS_BITS
            return Storage((Piece(InMemory(unit_bytes), start, _ENDLESS_BITS),))
        return Storage(tuple(self.cut(offset_bits, bits)))

    def cut(self, offset_bits: int, bits: int) -> list[Piece]:
        """Exactly these bits."""
        wanted, position, found = Span.at(offset_bits, bits), 0, []
        for piece in self.pieces if offset_bits >= 0 else ():
            if shared := wanted.overlap(Span.at(position, piece.bits)):
                start = piece.offset_bits + shared.start - position
                found.append(replace(piece, offset_bits=start, bits=shared.length))
            position += piece.bits
        if lacking := bits - sum(piece.bits for piece in found):
            found.append(Piece(Missing(optimised_out()), 0, lacking))
        return found

    def read(self, memory: Memory, bits: int) -> int:
        whole = position = 0
        for piece in self.cut(0, bits):
            whole |= piece.read(memory) << position
            position += piece.bits
        return whole
