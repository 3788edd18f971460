"""Which functions of a program can run. It goes by their bytes, since decoding all is too slow."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from firmhand.firmware.image import Image
from firmhand.firmware.program import Program
from firmhand.firmware.symbols import Symbol
from firmhand.firmware.thumb.callers import wide_branches


class CallGraph:
    """Functions are known by their addresses. Those that only unused code names are left out."""

    def __init__(self, images: tuple[Image, ...]) -> None:
        self.symbols: dict[int, Symbol] = {}
        self.bodies: dict[int, bytes] = {}
        self.data_words: set[int] = set()
        """Of tables and initialised variables."""
        for image in images:
            self._add(image)
        self.callees = {start: set(self._called_by(start)) for start in self.bodies}
        self.live = self.reached_from(self._pointed_at(self.data_words))
        self.callers: dict[int, set[int]] = defaultdict(set)
        for start in self.live:
            for callee in self.callees[start]:
                self.callers[callee].add(start)

    def reached_from(self, starts: set[int]) -> set[int]:
        reached, pending = set(), [start for start in starts if start in self.bodies]
        while pending:
            if (start := pending.pop()) not in reached:
                reached.add(start)
                pending += self.callees[start]
        return reached

    def holding(self, pattern: re.Pattern[bytes]) -> set[int]:
        """The live functions that have these bytes at an even address."""
        return {
            start
            for start in self.live
            if any(found.start() % 2 == 0 for found in pattern.finditer(self.bodies[start]))
        }

    def words_of(self, start: int) -> set[int]:
        return _words(start, self.bodies[start])

    def _add(self, image: Image) -> None:
        functions = [each for each in image.symbols if each.kind == "function" and each.size]
        for symbol in functions:
            if body := image.constant_bytes(symbol.address, symbol.size):
                self.symbols[symbol.address], self.bodies[symbol.address] = symbol, body
        spans = [symbol.span for symbol in functions]
        for section in image.elf.sections:
            if section.is_allocated and section.in_file.length:
                content, start = image.elf.data(section), section.span.start
                for gap in section.span.without(spans):
                    self.data_words |= _words(
                        gap.start, content[gap.start - start : gap.end - start]
                    )

    def _pointed_at(self, words: set[int]) -> set[int]:
        return {word - 1 for word in words if word - 1 in self.bodies}

    def _called_by(self, start: int) -> Iterator[int]:
        yield from self._pointed_at(self.words_of(start))
        for _, target in wide_branches(start, self.bodies[start]):
            if target in self.bodies:
                yield target


def call_graph(program: Program) -> CallGraph:
    return _cached_graph(program.images)


_cached_graph = lru_cache(2)(CallGraph)


def _words(address: int, content: bytes) -> set[int]:
    aligned = content[-address % 4 :]
    return set(struct.unpack_from(f"<{len(aligned) // 4}I", aligned))
