"""What a program's code can do to registers at fixed addresses.

A register that is off now may be switched on at any time by correct firmware. Only the code can
tell that from one that nothing ever switches on.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from firmhand.firmware.findings.peripheral_calls import call_graph
from firmhand.firmware.program import Program
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.instruction import Access
from firmhand.firmware.thumb.paths import Step, walk_function
from firmhand.firmware.thumb.state import Sum, Value
from firmhand.model.errors import Unreadable
from firmhand.model.memory import Span

ANY_BITS = 0xFFFF_FFFF
MAX_DECODED_INSTRUCTIONS = 30_000
_MAX_CALL_DEPTH = 3
_MAX_LOOK_BACK = 16
_MAX_WAIT_BYTES = 24
_ARGUMENTS = ("r0", "r1", "r2", "r3")
_PERIPHERALS, _BIT_BAND = Span(0x4000_0000, 0x5100_0000), Span(0x4200_0000, 0x4400_0000)
_NVIC = Span(0xE000_E000, 0xE000_E300)
# MOVT with 0x4xxx or 0x5xxx, and MOV.W with 0x40000000, 0x48000000 or 0x50000000.
_BUILDS_ADDRESS = re.compile(rb"[\xc4\xc5][\xf2\xf6]|\x4f\xf0[\x80\x90\xa0][\x40-\x4f]")
_UNDOES = re.compile("deinit", re.IGNORECASE)

Operand = Sum | None  # a constant, an argument plus a constant, or unknown


@dataclass
class _Summary:
    stores: list[tuple[Sum, list[Operand]]] = field(default_factory=list)  # and the bits they set
    loads: list[tuple[Sum, Span | None]] = field(default_factory=list)  # and the loop they are in
    kept: list[Sum] = field(default_factory=list)  # values that go into a variable
    calls: list[tuple[int | None, list[Operand]]] = field(default_factory=list)


class _NoTarget:
    def read(self, address: int, length: int) -> bytes:
        raise Unreadable(address, "it is in no ELF")


class CodeUse:
    def __init__(self, program: Program) -> None:
        self.graph = graph = call_graph(program)
        self.sets: dict[int, int] = defaultdict(int)
        """For each word that is stored to, the bits that may be set in it."""
        self.loads: set[int] = set()
        self.waits: set[tuple[Span, int]] = set()
        """Tight loops, each with the address that it polls."""
        self.kept: set[int] = set()
        """Addresses that go into variables, as in a driver's handle, where they are lost to us."""
        self._code = Code(_NoTarget(), program)
        self._decoded = 0
        self._summaries: dict[int, _Summary] = {}
        self._visited: set[tuple[int, tuple[int | None, ...]]] = set()
        roots = graph.holding(_BUILDS_ADDRESS)
        roots |= {start for start in graph.live if any(map(_is_register, graph.words_of(start)))}
        self._setters = {
            start for start in roots if graph.callers[start] and self._is_setter(start)
        }
        for start in sorted(roots.union(*(graph.callers[each] for each in self._setters))):
            self._visit(start, None, 0)
        self.is_complete = bool(graph.live) and self._decoded <= MAX_DECODED_INSTRUCTIONS

    def may_set(self, address: int, mask: int) -> bool:
        return not self.is_complete or bool(self.sets.get(address, 0) & mask)

    def writes_to(self, span: Span) -> bool:
        return any(bits for address, bits in self.sets.items() if address in span)

    def shows_all_of(self, span: Span) -> bool:
        """Whether the stores that were found for a peripheral are likely all that there are."""
        is_lost = span.start in self.kept or span.start in self.graph.data_words
        return self.is_complete and self.writes_to(span) and not is_lost

    def _is_setter(self, start: int) -> bool:
        """Whether it puts an argument into a fixed register, as RCC_APB2PeriphClockCmd does."""
        stores = self._summary(start).stores
        return any(not at.register and any(b and b.register for b in bits) for at, bits in stores)

    def _visit(self, start: int, arguments: tuple[int | None, ...] | None, depth: int) -> None:
        def number(operand: Operand) -> int | None:
            if operand is None or operand.register is None:
                return operand and operand.offset & ANY_BITS
            given = arguments and arguments[_ARGUMENTS.index(operand.register)]
            return given + operand.offset & ANY_BITS if isinstance(given, int) else None

        summary = self._summary(start)
        callers_will_tell = arguments is None and start in self._setters
        for place, bits in summary.stores:
            known = [each for each in bits if not (callers_will_tell and each and each.register)]
            for value in [0, *map(number, known)]:
                self._note_store(number(place), ANY_BITS if value is None else value)
        for place, loop in summary.loads:
            if (address := number(place)) is not None:
                self.loads.add(address)
                self.waits |= {(loop, address)} if loop and arguments is None else set()
        self.kept |= {address for address in map(number, summary.kept) if address is not None}
        for target, operands in summary.calls:
            self._follow(target, tuple(map(number, operands)), depth + 1)

    def _follow(self, target: int | None, arguments: tuple[int | None, ...], depth: int) -> None:
        if target not in self._setters and not any(map(_is_register, arguments)):
            return
        if target is None or target not in self.graph.symbols or depth > _MAX_CALL_DEPTH:
            self.kept |= {each for each in arguments[:1] if each is not None}
        elif (target, arguments) not in self._visited:
            self._visited.add((target, arguments))
            if not _UNDOES.search(self.graph.symbols[target].name):
                self._visit(target, arguments, depth)

    def _note_store(self, address: int | None, bits: int) -> None:
        if address is None:
            return
        if address in _BIT_BAND:
            word, bit = divmod((address - _BIT_BAND.start) // 4, 32)
            address, bits = _PERIPHERALS.start + 4 * word, (bits & 1) << bit
        self.sets[address & ~3] |= bits << 8 * (address % 4) & ANY_BITS

    def _summary(self, start: int) -> _Summary:
        if start not in self._summaries:
            self._summaries[start] = summary = _Summary()
            for steps, has_arguments in self._walks(start):
                _Reader(steps, has_arguments).read_into(summary)
        return self._summaries[start]

    def _walks(self, start: int) -> Iterator[tuple[list[Step], bool]]:
        """From the entry, and then from whatever only a computed jump can reach."""
        covered: set[int] = set()
        for address in range(start, self.graph.symbols[start].span.end, 2):
            if address in covered or self._code.is_literal(address):
                continue
            if self._decoded > MAX_DECODED_INSTRUCTIONS:
                return
            steps: dict[int, Step] = {}
            for step in walk_function(self._code, address):
                if step.instruction.address not in covered:
                    steps.setdefault(step.instruction.address, step)
            self._decoded += len(steps)
            covered.update(*(range(at, step.instruction.end, 2) for at, step in steps.items()))
            yield [steps[at] for at in sorted(steps)], address == start


class _Reader:
    def __init__(self, steps: list[Step], has_arguments: bool) -> None:
        self._steps = steps
        self._known_registers = (None, *_ARGUMENTS) if has_arguments else (None,)

    def read_into(self, summary: _Summary) -> None:
        for index, step in enumerate(self._steps):
            instruction, state = step.instruction, step.state
            if instruction.is_call or (step.leaves and instruction.is_branch):
                operands = [self._operand(state[name]) for name in _ARGUMENTS]
                summary.calls.append((instruction.target, operands))
            elif (access := instruction.access) and access.base != "pc":
                self._read_access(index, access, summary)

    def _read_access(self, index: int, access: Access, summary: _Summary) -> None:
        step = self._steps[index]
        first, base = _place(step), step.state[access.base]
        is_on_stack = isinstance(base, Sum) and base.register == "sp"
        for item, name in enumerate(access.registers):
            place = self._operand(first and Sum(first.register, first.offset + 4 * item))
            if place and access.is_store:
                summary.stores.append((place, self._bits(index, name, place)))
            elif place:
                summary.loads.append((place, self._loop_around(index)))
            is_variable = not is_on_stack and not (place and _is_register(place.offset))
            if access.is_store and is_variable and (value := self._operand(step.state[name])):
                summary.kept.append(value)

    def _operand(self, value: Value) -> Operand:
        return value if isinstance(value, Sum) and value.register in self._known_registers else None

    def _bits(self, index: int, operand: str | int | None, place: Sum) -> list[Operand]:
        """What an operand adds to the bits that the register at `place` has already."""
        earlier = range(index - 1, max(-1, index - _MAX_LOOK_BACK), -1)
        writer = next(
            (at for at in earlier if operand in self._steps[at].instruction.written), None
        )
        if writer is not None:
            step = self._steps[writer]
            operation, operands = step.instruction.operation, step.instruction.operands
            if step.instruction.access and _place(step) == place:
                return []
            if operation in ("uxth", "uxtb", "bic"):
                return self._bits(writer, operands[-2 if operation == "bic" else -1], place)
            if operation in ("orr", "and"):
                left, right = (self._bits(writer, each, place) for each in operands[-2:])
                return left + right if operation == "orr" or (left and right) else []
        return [self._operand(self._steps[index].state[operand])]

    def _loop_around(self, index: int) -> Span | None:
        address = self._steps[index].instruction.address
        for step in self._steps[index : index + _MAX_LOOK_BACK]:
            jump = step.instruction
            if jump.is_call or (jump.access and jump.access.is_store):
                return None
            if jump.is_branch and jump.target is not None:
                is_tight = jump.end - _MAX_WAIT_BYTES <= jump.target <= address
                return Span(jump.target, jump.end) if is_tight else None
        return None


@lru_cache(2)
def code_use(program: Program) -> CodeUse:
    return CodeUse(program)


def _place(step: Step) -> Sum | None:
    access = step.instruction.access
    if access is None:
        return None
    base, index = step.state[access.base], step.state[access.index or 0]
    if not (isinstance(base, Sum) and isinstance(index, Sum)) or index.register:
        return None
    return Sum(base.register, base.offset + access.offset + (index.offset << access.shift))


def _is_register(address: int | None) -> bool:
    return address is not None and (address in _PERIPHERALS or address in _NVIC)
