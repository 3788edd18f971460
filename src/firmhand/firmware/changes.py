"""Changed bytes, told as changed variables."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from firmhand.firmware.declarations import image_of
from firmhand.firmware.program import Program
from firmhand.firmware.symbols import Symbol
from firmhand.firmware.values import Scope, Value
from firmhand.firmware.values.errors import decoding
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Span
from firmhand.model.target import Memory
from firmhand.model.text import printable

_SHOWN_BYTES = 8
_PER_VARIABLE = 12  # so that one buffer or task stack does not crowd out the rest
_LONGEST_STRING_BYTES = 200


@dataclass(frozen=True)
class Change:
    address: int
    length: int
    name: str | None  # such as "config.pins[2].mode"; None in a stack or the heap
    old: str
    new: str
    has_more: bool = False  # later parts of the same variable have changed too

    def __str__(self) -> str:
        name = self.name or f"0x{self.address:08x} (no variable)"
        more = f"\n  and more of it after 0x{self.address:08x}" if self.has_more else ""
        return f"{name}: {self.old} -> {self.new}{more}"


def describe_changes(
    before: Memory, after: Memory, program: Program, changed: Iterable[Span], wanted: int
) -> tuple[list[Change], list[Change]]:
    """Those in variables, of which it stops a little past `wanted`, and the others."""
    by_symbol: dict[Symbol | None, list[Span]] = {}
    for span in changed:
        for symbol, part in _split_by_symbol(program, span):
            by_symbol.setdefault(symbol, []).append(part)
    comparison = _Comparison(Scope(before, program), Scope(after, program))
    nameless = [comparison.as_bytes(span, None) for span in by_symbol.pop(None, [])]
    named: list[Change] = []
    for symbol, spans in by_symbol.items():
        if symbol and len(named) <= wanted:
            # Of a single variable, which is how to see more, all that is wanted is shown.
            most = wanted if len(by_symbol) == 1 else _PER_VARIABLE
            found = comparison.of_symbol(symbol, spans, most + 1)
            if len(found) > most:
                found[most - 1 :] = [replace(found[most - 1], has_more=True)]
            named += found
    return named, nameless


def _split_by_symbol(program: Program, span: Span) -> Iterator[tuple[Symbol | None, Span]]:
    start = span.start
    while start < span.end:
        symbol = program.symbol_at(start)
        end = min(span.end, symbol.span.end) if symbol else start + 1
        while not symbol and end < span.end and not program.symbol_at(end):
            end += 1
        yield symbol, Span(start, end)
        start = end


@dataclass(frozen=True)
class _Comparison:
    before: Scope
    after: Scope

    def of_symbol(self, symbol: Symbol, spans: list[Span], most: int) -> list[Change]:
        """As bytes where it has no type, where only padding changed, or where a part is missing."""
        name, image = printable(symbol.name), image_of(self.after.program, symbol)
        with suppress(FirmhandError), decoding():
            for die in image.debug.variables_at(symbol.address) if image else ():
                parts = self._parts(name, self.after.variable(die), spans)
                if found := list(itertools.islice(parts, most)):
                    return found
        spans = [span for span in spans if self._differs(span)]
        return [self.as_bytes(span, symbol.with_offset(span.start)) for span in spans[:most]]

    def as_bytes(self, span: Span, name: str | None) -> Change:
        more = f" ... ({span.length:,} bytes)" if span.length > _SHOWN_BYTES else ""
        old, new = self._read(Span.at(span.start, min(span.length, _SHOWN_BYTES)))
        return Change(span.start, span.length, name, f"bytes {old.hex(' ')}", new.hex(" ") + more)

    def _parts(self, path: str, value: Value, spans: list[Span]) -> Iterator[Change]:
        if value.address is None or not value.size:
            return
        whole = Span.at(value.address, value.size)
        spans = [part for span in spans if (part := span.overlap(whole))]
        if not spans:
            return
        if value.type.has_members:
            for member in value.type.members:
                inner = f"{path}.{printable(member.name)}" if member.name else path
                yield from self._parts(inner, value.field(member), spans)
        elif value.type.kind == "array" and not _is_string(value):
            step = value.type.element.size or 1
            done = 0
            for span in spans:
                end = (span.end - 1 - whole.start) // step + 1
                for index in range(max(done, (span.start - whole.start) // step), end):
                    yield from self._parts(f"{path}[{index}]", value[index], spans)
                done = end
        elif (old := replace(value, scope=self.before)).raw() != value.raw():
            yield Change(whole.start, whole.length, path, old.text(), value.text())

    def _differs(self, span: Span) -> bool:
        old, new = self._read(span)
        return old != new

    def _read(self, span: Span) -> list[bytes]:
        return [scope.memory.read(span.start, span.length) for scope in (self.before, self.after)]


def _is_string(array: Value) -> bool:
    is_short = array.size <= _LONGEST_STRING_BYTES
    return is_short and array.type.element.is_character and array.text().startswith('"')
