"""Which instruction set off a watchpoint. The core halts only after it, and not always at once."""

from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.instruction import Instruction
from firmhand.model.memory import ADDRESS_SPACE, Span
from firmhand.model.target import Stopped

_LOOK_BACK = 4
_MAX_FUNCTION_BYTES = 1 << 16


def find_access(code: Code, registers: Stopped, watched: Span) -> tuple[Instruction, bool] | None:
    """The load or store, and whether the registers prove it; otherwise it is only the nearest."""
    pc = registers.register("pc") or 0
    changed: set[str] = set()
    unproven = None
    for instruction in reversed(_leading_to(code, pc)[-_LOOK_BACK:]):
        if access := instruction.access:
            loaded = set() if access.is_store else set(access.registers)
            if {access.base, access.index} & (changed | loaded):
                unproven = unproven or instruction
            elif (span := _touched(instruction, registers)) and span.overlap(watched):
                return instruction, True
        if instruction.is_call or (instruction.is_branch and not instruction.is_conditional):
            break
        changed |= instruction.written
    return (unproven, False) if unproven else None


def _leading_to(code: Code, pc: int) -> list[Instruction]:
    """Thumb cannot be decoded backwards, so this starts from the top of the function."""
    function = code.function_at(pc - 1)
    if function is None or pc - function.start > _MAX_FUNCTION_BYTES:
        starts = (code.at(pc - size) for size in (4, 2))
        return [found for found in starts if found and found.end == pc][:1]
    instructions: list[Instruction] = []
    address = function.start
    while address < pc:
        found = None if code.is_literal(address) else code.at(address)
        instructions = [*instructions[-_LOOK_BACK:], found] if found else []
        address = found.end if found else address + 2
    return instructions if address == pc else []


def _touched(instruction: Instruction, registers: Stopped) -> Span | None:
    access = instruction.access
    assert access
    base = instruction.literal_base if access.base == "pc" else registers.register(access.base)
    index = registers.register(access.index) if access.index else 0
    if base is None or index is None:
        return None
    start = (base - access.writeback + access.offset + (index << access.shift)) % ADDRESS_SPACE
    return Span.at(start, access.item_bytes * len(access.registers))
