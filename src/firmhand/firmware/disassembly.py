"""Thumb code as a listing: with names for addresses, and literal pools as data."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from firmhand.firmware.program import Place, Program
from firmhand.firmware.thumb.code import Code, read_plain
from firmhand.firmware.thumb.instruction import Decoder, Instruction, instruction_size
from firmhand.model.errors import Unreadable
from firmhand.model.memory import ADDRESS_SPACE
from firmhand.model.target import Memory
from firmhand.model.text import printable

_MAX_IT_BLOCK = 4
_MAX_LEAD_IN_BYTES = 64 << 10
_IT = re.compile(r"i(t[te]{0,3}) (\w\w)")
_CONDITIONS = ("eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le")
_LARGE_NEGATIVE = re.compile(r"#(-0x[0-9a-f]{4,})")  # an address or a mask
_DATA = {1: ".byte", 2: ".short", 4: ".word"}


@dataclass(frozen=True)
class Line:
    address: int
    hex: str
    text: str
    comment: str | None
    place: Place


def listing(memory: Memory, program: Program, address: int, *, lead_in: int = 0) -> Iterator[Line]:
    """From `lead_in` instructions before `address`, where they are known. Raises `Unreadable`."""
    # Only the instructions before it tell whether one is conditional.
    earlier = _boundaries_before(Code(memory, program), address, lead_in + _MAX_IT_BLOCK)
    first_shown = [*earlier, address][-lead_in - 1 :][0]
    for line in _Walk(memory, program).lines([*earlier, address][0]):
        if line.address >= first_shown:
            yield line


def _boundaries_before(code: Code, address: int, wanted: int) -> list[int]:
    """Thumb code cannot be decoded backwards, so this goes forwards from the function's start."""
    function = code.function_at(address)
    if function is None or address - function.start > _MAX_LEAD_IN_BYTES:
        return []
    starts: deque[int] = deque(maxlen=wanted)
    position = function.start
    while position < address and (first := code.read(position, 2)):
        if code.is_literal(position):
            starts.clear()
            position += 2
        else:
            starts.append(position)
            position += instruction_size(first)
    return list(starts) if position == address else []


class _Walk:
    def __init__(self, memory: Memory, program: Program) -> None:
        self._memory, self._program = memory, program
        self._code, self._decoder = Code(memory, program), Decoder()
        self._loaded: set[int] = set()  # literals, for where no symbol marks them
        self._conditions: list[str] = []  # of the rest of an IT block

    def lines(self, address: int) -> Iterator[Line]:
        while True:
            is_data = self._is_data(address)
            data, text, comment = self._data(address) if is_data else self._instruction(address)
            yield Line(address, data.hex(), text, comment, self._program.place(address))
            address += len(data)

    def _is_data(self, address: int) -> bool:
        image = self._program.image_at(address)
        if image and (self._code.is_literal(address) or not image.is_code(address)):
            return True
        return address in self._loaded or bool(address & 1)

    def _data(self, address: int) -> tuple[bytes, str, str | None]:
        is_word = address % 4 == 0 and (address in self._loaded or self._is_data(address + 2))
        data = self._memory.read(address, 4 if is_word else 2 - address % 2)
        value = int.from_bytes(data, "little")
        name = self._pointee(value) if is_word else None
        return data, f"{_DATA[len(data)]} 0x{value:0{2 * len(data)}x}", name

    def _instruction(self, address: int) -> tuple[bytes, str, str | None]:
        data = self._memory.read(address, 2)
        data = self._memory.read(address, instruction_size(data))
        condition = self._conditions.pop(0) if self._conditions else ""
        found = self._decoder.decode(data, address)
        if found is None:
            return data, "(not an instruction)", None
        if block := _IT.fullmatch(found.text):
            self._conditions = [_condition(block[2], letter) for letter in block[1]]
        text = _with_condition(found, condition) if condition else found.text
        if found.access is None:
            text = _LARGE_NEGATIVE.sub(lambda n: f"#{int(n[1], 16) % ADDRESS_SPACE:#x}", text)
        if found.target is not None:
            text = f"{text.rpartition('#')[0]}0x{found.target:08x}"
            symbol = self._program.symbol_at(found.target)
            return data, text, symbol.with_offset(found.target, "#x") if symbol else None
        return data, text, self._literal(found)

    def _literal(self, instruction: Instruction) -> str | None:
        access = instruction.access
        if access is None or access.base != "pc" or access.index or access.item_bytes < 4:
            return None
        address = instruction.literal_base + access.offset
        size = access.item_bytes * len(access.registers)
        self._loaded.update(range(address, address + size, 4))
        if (data := read_plain(self._memory, address, size)) is None:
            return f"from 0x{address:08x}"
        value = int.from_bytes(data, "little")
        return f"= 0x{value:08x} {self._pointee(value) or ''}".strip()

    def _pointee(self, value: int) -> str | None:
        symbol = self._program.symbol_at(value)
        if symbol and symbol.kind == "function":  # its address is odd, and anything else is chance
            return printable(symbol.name) if value == symbol.address | 1 else None
        # Small numbers are not pointers into a vector table at 0.
        return symbol.with_offset(value, "#x") if symbol and symbol.address else None


def _condition(first: str, letter: str) -> str:
    if letter == "t" or first not in _CONDITIONS:
        return first
    return _CONDITIONS[_CONDITIONS.index(first) ^ 1]


def _with_condition(instruction: Instruction, condition: str) -> str:
    mnemonic, _, operands = instruction.text.partition(" ")
    base, dot, suffix = mnemonic.partition(".")
    if instruction.size == 2 and not base.endswith("xns"):
        base = base.removesuffix("s")  # in an IT block, a 16-bit instruction sets no flags
    return f"{base}{condition}{dot}{suffix} {operands}".strip()


class BuiltMemory:
    """What the ELF files would put on a target."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def read(self, address: int, length: int) -> bytes:
        image = self._program.image_at(address)
        data = image.constant_bytes(address, length) if image else None
        if data is None:
            raise Unreadable(address, "the ELF has no code there")
        return data
