"""What is known of registers and memory after some instructions, in terms of the state before."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.instruction import Access, Instruction

_CLOBBERED_BY_CALLS = ("r0", "r1", "r2", "r3", "r12", "lr")


class Sum(NamedTuple):
    """A register's first value plus a number; a constant where there is no register."""

    register: str | None
    offset: int = 0


class Loaded(NamedTuple):
    """What memory held at the start."""

    address: Sum


Value = Sum | Loaded | None


def constant_of(value: Value) -> int | None:
    return value.offset & 0xFFFFFFFF if isinstance(value, Sum) and not value.register else None


def _signed(number: int) -> int:
    return (number + 0x80000000 & 0xFFFFFFFF) - 0x80000000


def _plus(value: Value, number: int | None) -> Sum | None:
    if number is None or not isinstance(value, Sum):
        return None
    return Sum(value.register, _signed(value.offset + number))


@dataclass(frozen=True)
class State:
    """Stores through unknown pointers are taken to miss the saved registers."""

    registers: dict[str, Value] = field(default_factory=dict)
    memory: dict[Sum, Value] = field(default_factory=dict)

    def __getitem__(self, operand: str | int | None) -> Value:
        if isinstance(operand, str):
            return None if operand == "pc" else self.registers.get(operand, Sum(operand))
        return None if operand is None else Sum(None, _signed(operand))

    def after(self, instruction: Instruction, code: Code) -> "State":
        changes: dict[str, Value] = dict.fromkeys(instruction.written)
        memory = self.memory
        if instruction.is_call:
            changes.update(dict.fromkeys(_CLOBBERED_BY_CALLS))
        elif instruction.text.startswith(("msr msp,", "msr control")):
            changes["sp"] = None
        elif access := instruction.access:
            slots = self._slots(instruction, access)
            if access.is_store:
                whole = access.item_bytes == 4
                stored = {slot: self[name] if whole else None for name, slot in slots if slot}
                memory = memory | stored
            if access.writeback:
                changes[access.base] = _plus(self[access.base], access.writeback)
            if not access.is_store:
                for name, slot in slots:
                    changes[name] = self._load(slot, access, code) if slot else None
        elif instruction.operands and instruction.operands[0] in changes:
            changes[str(instruction.operands[0])] = self._result(instruction)
        return replace(self, registers=self.registers | changes, memory=memory)

    def _slots(self, instruction: Instruction, access: Access) -> list[tuple[str, Sum | None]]:
        base = self[instruction.literal_base if access.base == "pc" else access.base]
        start = None if access.index else _plus(base, access.offset)
        return [(name, _plus(start, 4 * item)) for item, name in enumerate(access.registers)]

    def _load(self, slot: Sum, access: Access, code: Code) -> Value:
        if access.item_bytes != 4:
            return None
        if access.base == "pc":
            return self[code.number(slot.offset & 0xFFFFFFFF)]
        return self.memory.get(slot, Loaded(slot))

    def _result(self, instruction: Instruction) -> Value:
        if len(instruction.operands) < 2:
            return None
        first, second = (self[operand] for operand in instruction.operands[-2:])
        left, right = constant_of(first), constant_of(second)
        match instruction.operation:
            case "mov" | "movs" | "movw":
                return second
            case "add" | "addw":
                return _plus(first, right) or _plus(second, left)
            case "sub" | "subs" | "subw" if right is not None:
                return _plus(first, -right)
            case "adr":
                return _plus(second, instruction.literal_base)
            case "movt" if left is not None and right is not None:
                return self[right << 16 | left & 0xFFFF]
            case "lsl" if left is not None and right is not None:
                return self[left << min(right, 32)]
            case "rsb" if left is not None and right is not None:
                return self[right - left]
        return None
