"""Follow a few instructions on paper, tracking which bits of memory each value came from."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from firmhand.firmware.thumb.instruction import Access, Instruction
from firmhand.model.memory import ADDRESS_SPACE

_WORD = ADDRESS_SPACE - 1
_SIGN = 1 << 31
_CONDITION = re.compile(r"(eq|ne|hs|cs|lo|cc|mi|pl|hi|ls|ge|lt|gt|le)(?:\.[wn])?$")
_OPPOSITES = {"ne": "eq", "lo": "hs", "cc": "hs", "pl": "mi", "ls": "hi", "lt": "ge", "le": "gt"}
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    **dict.fromkeys(("add", "addw", "cmn"), operator.add),
    **dict.fromkeys(("sub", "subs", "subw", "cmp"), operator.sub),
    **dict.fromkeys(("and", "tst"), operator.and_),
    **dict.fromkeys(("eor", "teq"), operator.xor),
    "orr": operator.or_,
    "bic": lambda left, right: left & ~right,
    "rsb": lambda left, right: right - left,
    "lsl": lambda left, right: left << min(right & 0xFF, 32),
    "lsr": lambda left, right: left >> (right & 0xFF),
}
_COMPARISONS = ("cmp", "cmn", "tst", "teq")
_EXTENSIONS = {"uxtb": 0xFF, "uxth": 0xFFFF}

Load = Callable[[int, int], int | None]  # an address and a size


class Source(NamedTuple):
    address: int
    size: int
    mask: int  # of the bits in memory that still count
    shift: int = 0  # how far left they have moved


@dataclass(frozen=True)
class Tracked:
    number: int | None = None
    sources: frozenset[Source] = frozenset()

    def masked(self, mask: int) -> frozenset[Source]:
        kept = (s._replace(mask=s.mask & _shifted(mask, -s.shift)) for s in self.sources)
        return frozenset(source for source in kept if source.mask)

    def moved(self, left: int) -> frozenset[Source]:
        moved = frozenset(source._replace(shift=source.shift + left) for source in self.sources)
        return Tracked(None, moved).masked(_WORD)


def _shifted(number: int, left: int) -> int:
    return number << left if left >= 0 else number >> -left


@dataclass(frozen=True)
class Flags:
    result: Tracked = Tracked()
    compared: tuple[int, int] | None = None

    def decide(self, condition: str) -> tuple[bool | None, frozenset[Source]]:
        """Whether it holds, if that is known, and what it depends on."""
        plain = _OPPOSITES.get(condition, condition).replace("cs", "hs")
        number, holds = self.result.number, None
        if plain in ("eq", "mi") and number is not None:
            holds = number == 0 if plain == "eq" else bool(number & _SIGN)
        elif plain in ("hs", "hi", "ge", "gt") and self.compared:
            left, right = (n ^ _SIGN if plain[0] == "g" else n for n in self.compared)
            holds = left >= right if plain in ("hs", "ge") else left > right
        sources = self.result.masked(_SIGN) if plain == "mi" else self.result.sources
        return None if holds is None else holds != (condition in _OPPOSITES), sources


@dataclass(frozen=True)
class Machine:
    pc: int
    registers: dict[str, Tracked]
    stored: dict[int, Tracked] = field(default_factory=dict)
    flags: Flags = Flags()
    block: tuple[tuple[str, bool], ...] = ()  # what is left of an IT block: condition and sense
    tested: frozenset[Source] = frozenset()  # what its branches have depended on

    def __getitem__(self, operand: str | int | None) -> Tracked:
        if isinstance(operand, str):
            return self.registers.get(operand, Tracked())
        return Tracked(operand)

    def successors(self, instruction: Instruction, load: Load) -> list["Machine"]:
        """Two where a condition is not known; none where it jumps to an unknown place."""
        skipped = replace(self, pc=instruction.end, block=self.block[1:])
        holds, sources = self._condition(instruction)
        skipped = replace(skipped, tested=self.tested | sources)
        done = skipped.executed(instruction, load, in_block=bool(self.block))
        return [*([done] if done and holds is not False else []), *([] if holds else [skipped])]

    def _condition(self, instruction: Instruction) -> tuple[bool | None, frozenset[Source]]:
        if self.block:
            condition, sense = self.block[0]
            holds, sources = self.flags.decide(condition)
            return None if holds is None else holds == sense, sources
        if instruction.operation in ("cbz", "cbnz"):
            tested = Flags(self[instruction.operands[0]])
            return tested.decide("eq" if instruction.operation == "cbz" else "ne")
        if instruction.is_branch and (found := _CONDITION.search(instruction.text.split()[0])):
            return self.flags.decide(found[1])
        return True, frozenset()

    def executed(self, instruction: Instruction, load: Load, *, in_block: bool) -> "Machine | None":
        if instruction.operation == "it":
            pattern, condition = instruction.text.split()
            return replace(self, block=tuple((condition, letter == "t") for letter in pattern[1:]))
        if instruction.is_call or instruction.is_branch or instruction.target_register:
            link = {"lr": Tracked(instruction.end | 1)} if instruction.is_call else {}
            target = self[instruction.target_register or instruction.target].number
            moved = replace(self, registers=self.registers | link)
            return None if target is None else replace(moved, pc=target & ~1)
        if instruction.access:
            after = self._transfer(instruction, instruction.access, load)
        else:
            after = self._compute(instruction, in_block=in_block)
        if "pc" in instruction.written or instruction.operation in ("tbb", "tbh"):
            target = after["pc"].number
            return None if target is None else replace(after, pc=target & ~1)
        return after

    def _transfer(self, instruction: Instruction, access: Access, load: Load) -> "Machine":
        base = instruction.literal_base if access.base == "pc" else self[access.base].number
        index = self[access.index].number if access.index else 0
        registers, stored = dict(self.registers), dict(self.stored)
        if access.writeback:
            registers[access.base] = Tracked(None if base is None else base + access.writeback)
        for position, name in enumerate(access.registers):
            if base is None or index is None:
                registers |= {} if access.is_store else {name: Tracked()}
                continue
            size = access.item_bytes
            address = (base + access.offset + (index << access.shift) + 4 * position) & _WORD
            if access.is_store:
                stored[address] = self[name]
            else:
                source = frozenset([Source(address, size, (1 << 8 * size) - 1)])
                fetched = Tracked(
                    load(address, size), frozenset() if access.base == "pc" else source
                )
                registers[name] = stored.get(address, fetched)
        return replace(self, registers=registers, stored=stored)

    def _compute(self, instruction: Instruction, *, in_block: bool) -> "Machine":
        operation, operands = instruction.operation, instruction.operands
        result = self._result(instruction)
        registers = self.registers | dict.fromkeys(instruction.written, Tracked())
        if operation not in _COMPARISONS and operands and isinstance(operands[0], str):
            registers[operands[0]] = result
        mnemonic = instruction.text.split()[0].removesuffix(".w")
        # Inside an IT block a short instruction leaves the flags alone.
        sets_flags = mnemonic.endswith("s") and not (in_block and instruction.size == 2)
        if operation not in _COMPARISONS and not sets_flags:
            return replace(self, registers=registers)
        numbers = [self[operand].number for operand in operands[-2:]]
        compared = None
        if (
            operation in ("cmp", "sub", "subs")
            and numbers[0] is not None
            and numbers[1] is not None
        ):
            compared = (numbers[0], numbers[1])
        return replace(self, registers=registers, flags=Flags(result, compared))

    def _result(self, instruction: Instruction) -> Tracked:
        operation, values = instruction.operation, [self[each] for each in instruction.operands]
        if len(values) < 2:
            return Tracked()
        if operation in ("mov", "movs", "movw"):
            return values[-1]
        if operation in _EXTENSIONS:
            return _combined("and", values[-1], Tracked(_EXTENSIONS[operation]))
        if operation == "ubfx" and (width := values[3].number):
            return _combined(
                "and", _combined("lsr", values[1], values[2]), Tracked((1 << width) - 1)
            )
        if operation == "movt":
            return _combined("orr", values[0], _combined("lsl", values[1], Tracked(16)))
        if operation in _OPERATORS:
            return _combined(operation, *values[-2:])
        return Tracked(None, frozenset().union(*(value.sources for value in values[1:])))


def _combined(operation: str, left: Tracked, right: Tracked) -> Tracked:
    number = None
    if left.number is not None and right.number is not None:
        number = _OPERATORS[operation](left.number, right.number) & _WORD
    sources = left.sources | right.sources
    if (
        operation in ("and", "tst")
        and left.number is not None
        and right.sources
        and not left.sources
    ):
        sources = right.masked(left.number)
    elif right.number is not None and left.sources:
        narrowed = {
            **dict.fromkeys(("and", "tst"), left.masked(right.number)),
            "bic": left.masked(~right.number & _WORD),
            "lsl": left.moved(right.number & 0x3F),
            "lsr": left.moved(-(right.number & 0x3F)),
        }
        sources = narrowed.get(operation, sources)
    return Tracked(number, sources)
