"""Search RAM for RTT's control block, a little at a time."""

import time

from firmhand.bench.mcu.mcu import Mcu
from firmhand.firmware.rtt import ControlBlock, find_blocks
from firmhand.model.errors import Unreadable
from firmhand.model.memory import Span, merged

MAX_REGION_BYTES = 1 << 20
_USUAL_RAM = Span.at(0x2000_0000, 256 * 1024)
_STEP_BYTES = 4096
_OVERLAP_BYTES = 16  # the identifier may lie across two steps
_FIRST_REST_S, _LONGEST_REST_S = 0.25, 4.0


class Search:
    def __init__(self, mcu: Mcu) -> None:
        ram = mcu.connection.memory_map.of_kind("ram")
        spans = merged(
            Span.at(each.span.start, min(each.span.length, MAX_REGION_BYTES))
            for each in ram
            if each.alias_of is None
        )
        self._spans = sorted(spans, key=lambda s: not s.overlap(_USUAL_RAM)) or [_USUAL_RAM]
        self._left = list(self._spans)
        self._rest_s = _FIRST_REST_S
        self._rests_until_s = 0.0

    def __str__(self) -> str:
        return ", ".join(map(str, self._spans))

    @property
    def is_resting(self) -> bool:
        return time.monotonic() < self._rests_until_s

    def step(self, mcu: Mcu) -> list[ControlBlock]:
        span = self._left.pop(0)
        part = Span.at(span.start, min(span.length, _STEP_BYTES))
        found = []
        try:
            found = list(find_blocks(mcu.probe, part, mcu.connection.memory_map))
            if part.end < span.end:
                self._left.insert(0, Span(part.end - _OVERLAP_BYTES, span.end))
        except Unreadable as error:  # the chip has less RAM than was declared
            if part.start < error.address < part.end:
                self._left.insert(0, Span(part.start, error.address))
        if not self._left:
            self._left = list(self._spans)
            self._rests_until_s = time.monotonic() + self._rest_s
            self._rest_s = min(2 * self._rest_s, _LONGEST_REST_S)
        return found
