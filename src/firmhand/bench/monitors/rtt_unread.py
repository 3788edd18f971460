"""What can be known of RTT without a monitor, and so without writing anything."""

import contextlib
import time
from dataclasses import replace

from firmhand.bench.mcu.mcu import Mcu
from firmhand.console.lines import LineSplitter
from firmhand.firmware.rtt import SYMBOL, read_block
from firmhand.model.errors import Unreadable

_LAST_BYTES = 256


def has_rtt(mcu: Mcu) -> bool:
    """Whether the project's ELF does, whatever the board holds."""
    return bool(mcu.elves.program_of(None).symbols_named(SYMBOL))


def last_unread_lines(mcu: Mcu) -> list[str]:
    """Of channel 0. Nothing if output may have been dropped, since these are not the last."""
    symbols = mcu.firmware().program.symbols_named(SYMBOL)
    if not symbols or mcu.is_at_our_reset:
        return []
    with contextlib.suppress(Unreadable):
        block = read_block(mcu.probe, symbols[-1].address, mcu.connection.memory_map, first_up=1)
        for channel in block.up if block else ():
            length = min(channel.unread, _LAST_BYTES)
            tail = replace(channel, read_offset=(channel.write_offset - length) % channel.size)
            if not channel.may_have_dropped(data := tail.read(mcu.probe, length)):
                splitter = LineSplitter()
                lines = [*splitter.feed(data, time.time()), *splitter.finish()]
                is_cut = length < channel.unread and len(lines) > 1
                return [line.text for line in lines[is_cut:]]
    return []
