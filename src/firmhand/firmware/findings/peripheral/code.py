"""What a program's code can do to registers at fixed addresses.

A register that is off now may be switched on at any time by correct firmware. Only the code can
tell that from one that nothing ever switches on.
"""

import operator
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, reduce

from firmhand.firmware.findings.peripheral.stores import (
    ARGUMENTS,
    PERIPHERALS,
    Operand,
    Reader,
    Summary,
    is_register,
)
from firmhand.firmware.program import Program
from firmhand.firmware.thumb.call_graph import call_graph
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.paths import Step, walk_function
from firmhand.firmware.thumb.state import Sum
from firmhand.model.errors import Unreadable
from firmhand.model.memory import Span

ANY_BITS = 0xFFFF_FFFF
MAX_DECODED_INSTRUCTIONS = 30_000
_MAX_CALL_DEPTH = 3
_BIT_BAND = Span(0x4200_0000, 0x4400_0000)
_BLOCK_BYTES = 0x400
# MOVT with 0x4xxx or 0x5xxx; MOV.W or CMP.W with 0x40000000, 0x48000000 or 0x50000000.
BUILDS_ADDRESS = re.compile(
    rb"[\xc4\xc5][\xf2\xf6]|(?:\x4f\xf0|[\xb0-\xbe]\xf1)[\x80\x90\xa0][\x40-\x4f]"
)
_UNDOES = re.compile("deinit", re.IGNORECASE)


class _NoTarget:
    def read(self, address: int, length: int) -> bytes:
        raise Unreadable(address, "it is in no ELF")


class CodeUse:
    def __init__(self, program: Program) -> None:
        self.graph = graph = call_graph(program)
        self.sets: dict[int, int] = defaultdict(int)
        """For each word that is stored to, the bits that may be set in it."""
        self.loads: set[int] = set()
        self.used: set[int] = set()
        """Addresses that get bits set, or are kept, other than for the sake of completeness."""
        self._adrift: dict[int, int] = defaultdict(int)
        self.waits: set[tuple[Span, int]] = set()
        """Tight loops, each with the address that it polls."""
        self.kept: set[int] = set()
        """Addresses that go into variables, as in a driver's handle, where they are lost to us."""
        self._code = Code(_NoTarget(), program)
        self._decoded = 0
        self._summaries: dict[int, Summary] = {}
        self._visited: set[tuple[int, tuple[int | None, ...]]] = set()
        roots = graph.holding(BUILDS_ADDRESS)
        roots |= {start for start in graph.live if any(map(is_register, graph.words_of(start)))}
        self._setters = {
            start for start in roots if graph.callers[start] and self._is_setter(start)
        }
        for start in sorted(roots.union(*(graph.callers[each] for each in self._setters))):
            self._visit(start, None, 0)
        self.is_complete = bool(graph.live) and self._decoded <= MAX_DECODED_INSTRUCTIONS

    def may_set(self, address: int, mask: int) -> bool:
        bits = self.sets.get(address, 0) | self._adrift.get(address % _BLOCK_BYTES, 0)
        return not self.is_complete or bool(bits & mask)

    def uses(self, span: Span) -> bool:
        return any(address in span for address in self.used)

    def shows_all_of(self, span: Span) -> bool:
        """Whether the stores that were found for a peripheral are likely all that there are."""
        is_lost = span.start in self.kept or span.start in self.graph.data_words
        return self.is_complete and self.uses(span) and not is_lost

    def _is_setter(self, start: int) -> bool:
        """Whether it puts an argument into a fixed register, as RCC_APB2PeriphClockCmd does."""
        stores = self._summary(start).stores
        return any(not at.register and any(b and b.register for b in bits) for at, bits in stores)

    def _visit(self, start: int, arguments: tuple[int | None, ...] | None, depth: int) -> None:
        def number(operand: Operand) -> int | None:
            if operand is None or operand.register is None:
                return operand and operand.offset & ANY_BITS
            given = arguments and arguments[ARGUMENTS.index(operand.register)]
            return given + operand.offset & ANY_BITS if isinstance(given, int) else None

        def is_meant(operand: Sum) -> bool:
            return operand.register is not None or not summary.chooses_instance

        summary = self._summary(start)
        callers_will_tell = arguments is None and start in self._setters
        for place, bits in summary.stores:
            known = [each for each in bits if not (callers_will_tell and each and each.register)]
            values = (ANY_BITS if value is None else value for value in map(number, known))
            if (address := number(place)) is not None:
                word, ones = _as_word(address, reduce(operator.or_, values, 0))
                self.sets[word] |= ones
                self.used |= {word} if ones and is_meant(place) else set()
        for offset, ones in summary.adrift if summary.chooses_instance else ():
            self._adrift[offset] |= ones
        for place, loop in summary.loads:
            if (address := number(place)) is not None:
                self.loads.add(address)
                self.waits |= {(loop, address)} if loop and arguments is None else set()
        for value in summary.kept:
            if (address := number(value)) is not None:
                self.kept.add(address)
                self.used |= {address} if is_meant(value) else set()
        for target, operands in summary.calls:
            self._follow(target, tuple(map(number, operands)), depth + 1)

    def _follow(self, target: int | None, arguments: tuple[int | None, ...], depth: int) -> None:
        if target not in self._setters and not any(map(is_register, arguments)):
            return
        if target is None or target not in self.graph.symbols or depth > _MAX_CALL_DEPTH:
            self.kept |= {each for each in arguments[:1] if each is not None}
        elif (target, arguments) not in self._visited:
            self._visited.add((target, arguments))
            if not _UNDOES.search(self.graph.symbols[target].name):
                self._visit(target, arguments, depth)

    def _summary(self, start: int) -> Summary:
        if start not in self._summaries:
            self._summaries[start] = summary = Summary()
            for steps, has_arguments in self._walks(start):
                Reader(steps, has_arguments).read_into(summary)
        return self._summaries[start]

    def _walks(self, start: int) -> Iterator[tuple[dict[int, Step], bool]]:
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
            yield steps, address == start


@lru_cache(2)
def code_use(program: Program) -> CodeUse:
    return CodeUse(program)


def _as_word(address: int, bits: int) -> tuple[int, int]:
    if address in _BIT_BAND:
        word, bit = divmod((address - _BIT_BAND.start) // 4, 32)
        return PERIPHERALS.start + 4 * word, (bits & 1) << bit
    return address & ~3, bits << 8 * (address % 4) & ANY_BITS
