"""Where flash may hold the instructions that Unicorn needs help with.

A hook on every instruction is fifty times slower than none, so only these places get one. Data that
happens to match does no harm: a hook runs only where an instruction begins.
"""

import re
from dataclasses import dataclass
from typing import Self

from firmhand.sim.builtin.bus import Memory

_WFI = re.compile(rb"\x30\xbf|\xaf\xf3\x03\x80")
_DIVIDE = re.compile(rb"[\x90-\x9f\xb0-\xbf]\xfb(?=[\xf0-\xff][\xf0-\xff])")
# CPSIE, and MSR to PRIMASK, BASEPRI or FAULTMASK.
_UNMASK = re.compile(rb"[\x61-\x63]\xb6|[\x80-\x8f]\xf3[\x10\x11\x13]\x88")


@dataclass(frozen=True)
class CodeSites:
    waits: frozenset[int] = frozenset()
    divides: frozenset[int] = frozenset()
    after_unmasking: frozenset[int] = frozenset()

    @classmethod
    def of(cls, flash: Memory) -> Self:
        code = flash.read(0, len(flash.content)).rstrip(b"\xff")

        def sites(pattern: re.Pattern[bytes], *, after: bool = False) -> frozenset[int]:
            offsets = [match.end() if after else match.start() for match in pattern.finditer(code)]
            return frozenset(base + at for base in flash.bases for at in offsets if at % 2 == 0)

        return cls(sites(_WFI), sites(_DIVIDE), sites(_UNMASK, after=True))
