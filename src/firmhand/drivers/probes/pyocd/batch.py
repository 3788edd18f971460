"""Block reads and writes that share packets. pyOCD's own block read waits for its answer."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

from pyocd.coresight.ap import MEM_AP_DRW
from pyocd.probe.cmsis_dap_probe import CMSISDAPProbe

from firmhand.model.memory import Span

_AUTO_INCREMENT_BYTES = 1024  # the least that an access port may count through


def is_possible(probe: Any) -> bool:
    """Other probes have memory commands of their own, each a round trip."""
    return isinstance(probe, CMSISDAPProbe)


def exchange(bus: Any, reads: Sequence[Span], writes: Sequence[tuple[int, int]]) -> list[bytes]:
    pending = [_start_reading(bus, span) for span in reads]
    for address, word in writes:
        bus.write32(address, word)
    bus.dp.flush()
    return [result() for result in pending]


def _start_reading(bus: Any, span: Span) -> Callable[[], bytes]:
    runs = []
    start, end = span.start & ~3, (span.end + 3) & ~3
    data_register = bus.address.address + bus._reg_offset + MEM_AP_DRW
    while start < end:
        length = min(end - start, _AUTO_INCREMENT_BYTES - start % _AUTO_INCREMENT_BYTES)
        first = bus.read32(start, now=False)  # which also sets the address and the width
        more = length // 4 - 1
        runs.append((first, more and bus.dp.read_ap_multiple(data_register, more, now=False)))
        start += length

    def result() -> bytes:
        words = [word for first, rest in runs for word in (first(), *(rest() if rest else ()))]
        return struct.pack(f"<{len(words)}I", *words)[span.start % 4 :][: span.length]

    return result
