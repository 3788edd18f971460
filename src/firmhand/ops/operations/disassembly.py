"""disassemble"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from firmhand.bench.mcu.live import CachedMemory
from firmhand.firmware.disassembly import BuiltMemory, Line, listing
from firmhand.firmware.program import Program
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.groups import MCU
from firmhand.model.memory import DEVICE_SPACE, Span
from firmhand.model.target import Memory
from firmhand.model.text import printable
from firmhand.ops.arguments import Location, bad_argument, doc
from firmhand.ops.mcu.locations import locate, locate_in
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Subject

MAX_INSTRUCTIONS = 500
_DEFAULT_INSTRUCTIONS = 16
_BEFORE_THE_PC = 4
_LONGEST_INSTRUCTION_BYTES = 4


@dataclass(frozen=True)
class Disassembly(Result):
    warning: str
    read_from: str  # "target", "dump" or "elf"
    instructions: list[Line]
    lines: list[str]

    def text(self) -> str:
        return "\n".join(filter(None, [self.warning, *self.lines]))


@operation(Effect.READ, groups=MCU)
def disassemble(
    subject: Subject,
    at: Annotated[Location | None, doc("An address or symbol. Default: the PC.")] = None,
    count: Annotated[int, Field(ge=1, le=MAX_INSTRUCTIONS)] = _DEFAULT_INSTRUCTIONS,
) -> Disassembly:
    """Show instructions with source lines, from the target or else the ELF."""
    try:
        firmware = subject.firmware()
    except FirmhandError as error:
        program = subject.known_firmware().program
        if at is None or not program.files:
            raise
        return _of_elf(program, locate_in(program, at).address, count, "", error)
    pc = subject.stopped().register("pc") if at is None or subject.run == "halted" else None
    address = (locate(subject, at).address if at else pc or 0) & ~1
    if any(address in span for span in DEVICE_SPACE):
        raise bad_argument(
            f"0x{address:08x} is among the peripherals, where no code can run.",
            "Give `at`; `diagnose` shows where a wild jump came from.",
        )
    memory = CachedMemory(subject.memory)
    firmware.confirm_spans(memory, [Span.at(address, count * _LONGEST_INSTRUCTION_BYTES)])
    lead_in = 0 if at else min(_BEFORE_THE_PC, count // 2)
    try:
        found, lines = _list(memory, firmware.program, address, count, lead_in, pc)
    except Unreadable as error:
        if not firmware.program_as_built.image_at(address):
            raise
        return _of_elf(firmware.program_as_built, address, count, firmware.warning, error)
    return Disassembly(firmware.warning, "target" if subject.target else "dump", found, lines)


def _of_elf(
    program: Program, address: int, count: int, warning: str, cause: FirmhandError
) -> Disassembly:
    found, lines = _list(BuiltMemory(program), program, address & ~1, count, 0, None)
    origin = f"This is the ELF's code, which the target may not hold. {cause.code}: {cause.seen}"
    return Disassembly(warning, "elf", found, [origin, *lines])


def _list(
    memory: Memory, program: Program, address: int, count: int, lead_in: int, pc: int | None
) -> tuple[list[Line], list[str]]:
    found: list[Line] = []
    try:
        for line in itertools.islice(listing(memory, program, address, lead_in=lead_in), count):
            found.append(line)
    except Unreadable as error:
        if not found:
            raise
        return found, [*_shown(found, program, pc), error.seen]
    return found, [*_shown(found, program, pc), *_the_rest(found[-1], program)]


def _the_rest(last: Line, program: Program) -> list[str]:
    symbol = program.symbol_at(last.address)
    following = last.address + len(last.hex.replace(" ", "")) // 2
    if symbol is None or symbol.kind != "function" or following not in symbol.span:
        return []
    left = symbol.span.end - following
    return [f"({printable(symbol.name)} has {left:,} more bytes: continue at 0x{following:08x})"]


def _shown(found: list[Line], program: Program, pc: int | None) -> Iterator[str]:
    heading = None
    for line in found:
        place = line.place
        is_code = not line.text.startswith(".")
        if is_code and place.function and (place.function, place.file, place.line) != heading:
            heading = place.function, place.file, place.line
            yield f"{place}  {program.source_line(place).text or ''}".rstrip()
        comment = f"  ; {line.comment}" if line.comment else ""
        yield f"{'=>' if line.address == pc else '  '} 0x{line.address:08x}  {line.text}{comment}"
