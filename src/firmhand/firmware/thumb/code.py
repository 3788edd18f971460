"""A target's instructions, taken from the ELF where it has them, since a probe is slow."""

import re
from contextlib import suppress
from functools import cache, cached_property

from firmhand.firmware.program import Program
from firmhand.firmware.scb import Scb
from firmhand.firmware.thumb.instruction import Decoder, Instruction, instruction_size
from firmhand.model.errors import Unreadable
from firmhand.model.memory import ADDRESS_SPACE, DEVICE_SPACE, Span
from firmhand.model.target import Memory
from firmhand.model.text import printable

# The architecture's region for code, above the smallest vector table.
CODE_SPACE = Span(0x40, 0x20000000)
_EXTERNAL_FLASH_BYTES = 16 << 20
EXTERNAL_MEMORY = 0x60000000
_GLUE = re.compile(r"_veneer$|^__Thumb.*Thunk_|^\$Ven\$|^OUTLINED_FUNCTION_|\.cold")


def read_plain(memory: Memory, address: int, length: int) -> bytes | None:
    """Memory at an address that may be garbage, and so must not take a byte from a UART."""
    span = Span.at(address, length)
    if address >= 0 and span.end <= ADDRESS_SPACE and not any(map(span.overlap, DEVICE_SPACE)):
        with suppress(Unreadable):
            return memory.read(address, length)
    return None


def plain_word(memory: Memory, address: int) -> int | None:
    data = read_plain(memory, address, 4)
    return None if data is None else int.from_bytes(data, "little")


class Code:
    """Lives for one question on one thread."""

    def __init__(self, memory: Memory, program: Program) -> None:
        self.memory = memory
        self.program = program
        self._decoder = Decoder()
        self.at = cache(self._decode)

    def read(self, address: int, length: int) -> bytes | None:
        image = self.program.image_at(address)
        built = image.constant_bytes(address, length) if image else None
        return built or read_plain(self.memory, address, length)

    def number(self, address: int, length: int = 4) -> int | None:
        data = self.read(address, length)
        return None if data is None else int.from_bytes(data, "little")

    def string(self, address: int, most_bytes: int) -> str:
        characters = (self.number(address + index, 1) or 0 for index in range(most_bytes))
        return printable(bytes(iter(characters.__next__, 0)).decode(errors="replace"))

    def could_be_code(self, address: int) -> bool:
        """Outside every ELF there may still be a bootloader, a radio stack or a ROM."""
        image = self.program.image_at(address)
        if image:
            return image.is_code(address)
        return address in CODE_SPACE or (not self.program.images and address in self._boot_memory)

    def is_literal(self, address: int) -> bool:
        image = self.program.image_at(address)
        section = image.section_at(address) if image else None
        return bool(
            image and section and section.is_code and image.symbols.is_marked_as_data(address)
        )

    def function_at(self, address: int) -> Span | None:
        symbol = self.program.symbol_at(address)
        if symbol and symbol.kind == "function":
            return symbol.span
        image = self.program.image_at(address)
        return image.call_frames.span_at(address) if image else None

    def is_glue(self, address: int) -> bool:
        """A veneer or a fragment of another function: it has a symbol, but the source lacks it."""
        symbol = self.program.symbol_at(address)
        return bool(symbol and _GLUE.search(symbol.linker_name))

    def call_before(self, return_address: int) -> Instruction | None:
        """The call that left this value in LR. Without one, the value is no return address."""
        address = return_address - 1
        if address & 1 or not self.could_be_code(address - 2):
            return None
        for size in (4, 2):
            found = self.at(address - size)
            if found and found.size == size and found.operation == "bl":
                return found
            if found and found.size == size and found.is_call and found.target_register:
                return found
        return None

    @cached_property
    def _boot_memory(self) -> Span:
        """Some chips run from external flash, which only the vector table gives away."""
        table = Scb.read(self.memory).vtor
        return Span.at(table, _EXTERNAL_FLASH_BYTES if table >= EXTERNAL_MEMORY else 0)

    def _decode(self, address: int) -> Instruction | None:
        first = self.read(address, 2)
        whole = first and self.read(address, instruction_size(first))
        return self._decoder.decode(whole, address) if whole else None
