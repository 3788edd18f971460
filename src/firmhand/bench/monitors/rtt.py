"""Follow SEGGER RTT. Unless input is sent, nothing is written but read offsets."""

import re
import struct
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from firmhand.bench.mcu.mcu import Mcu
from firmhand.bench.monitors.monitor import RESTARTED, Log, Monitor
from firmhand.bench.monitors.rtt_search import Search
from firmhand.firmware.program import Program
from firmhand.firmware.rtt import (
    MAX_BUFFER_BYTES,
    MAX_CHANNELS,
    SYMBOL,
    Channel,
    ControlBlock,
    read_block,
)
from firmhand.model.events import Source, channel_source
from firmhand.model.memory import Span
from firmhand.model.target import read_word
from firmhand.model.text import in_quotes

_TURN_BYTES = 8192
# With the offsets and the write-back, this fills a high-speed probe's packet. It is under half of
# SEGGER's default buffer, so the firmware refills one part while the next is read.
_EXCHANGE_BYTES = 496
_LARGE_BUFFER_BYTES = 8192  # is read faster in one piece, whose packets overlap in time
# Between looks for channels that the firmware has added. A busy channel gets most of the probe.
_WHOLE_LOOK_S, _WHOLE_LOOK_IF_BUSY_S = 0.05, 0.5
_TURNS_PER_QUIET_LOOK = 4
_TERMINAL_SWITCH = re.compile(rb"\xff[0-9A-F]")
DAMAGED = "has been overwritten with nonsense, and is not read"
_OVERTAKEN = "the firmware or another tool moved the read offset: output is missing here"


class RttMonitor(Monitor):
    _was_full = "was full"

    def __init__(self, log: Log) -> None:
        super().__init__(Source.RTT, log)
        self._program: Program | None = None
        self._symbols: list[int] = []
        self._search: Search | None = None
        self._address: int | None = None
        self._is_proven = False  # it has spoken since the last reset, so is no run's leftover
        self._left: dict[int, Channel] = {}  # each up channel as we left it
        self._leftover: ControlBlock | None = None  # as it was at our reset, while it stays so
        self._expects_restart = False
        self._busy: list[int] = []
        self._turns = 0
        self._whole_look_s = 0.0
        self._described: object = None
        self._description = ""
        self._held_back = b""

    def was_reset(self, *, by_us: bool) -> None:
        super().was_reset(by_us=by_us)
        self._is_proven = False

    def search(self, mcu: Mcu, go_on: Callable[[], None]) -> None:
        """Look through all of RAM now, rather than a little at each turn."""
        self._follow_elf(mcu)
        while self._search and self._address is None and not self._search.is_resting:
            go_on()
            self._choose(self._search.step(mcu))
        self.poll(mcu, thorough=True)

    def poll(self, mcu: Mcu, *, thorough: bool) -> bool:
        self._follow_elf(mcu)
        if mcu.is_at_our_reset:
            self._empty_leftovers(mcu)
            return False
        is_searching = self._look_elsewhere(mcu)
        first_up = None if thorough else self._channels_due()
        block = self._block(mcu, first_up)
        if block is None:
            if self._left:
                mcu.probe.confirm()  # it may be the link that is gone
            self._lose_block()
            return is_searching and not thorough
        if first_up is None:
            self._whole_look_s = time.monotonic()
            self._describe(mcu, block)
            self._leftover = block if block == self._leftover else None
        self._compare_with_last(block, first_up or MAX_CHANNELS)
        self._drain(mcu, block.up, MAX_BUFFER_BYTES if thorough else _TURN_BYTES)
        self._busy = [each.number for each in block.up if each.unread >= each.size / 4]
        return bool(self._busy)

    def input_channel(self, mcu: Mcu, number: int) -> Channel | None:
        """None while the firmware may yet set it up."""
        self.poll(mcu, thorough=True)
        block = None if self._leftover or mcu.is_at_our_reset else self._block(mcu, None)
        return next((each for each in block.down if each.number == number), None) if block else None

    def send(self, mcu: Mcu, channel: Channel, data: bytes) -> int:
        """As much as there is room for. Returns how much that was."""
        sent = 0
        for span in channel.spans(channel.write_offset, min(len(data), channel.room)):
            mcu.probe.write(span.start, data[sent : sent + span.length])
            sent += span.length
        if sent:
            offset = (channel.write_offset + sent) % channel.size
            mcu.probe.write(channel.write_offset_address, offset.to_bytes(4, "little"), 4)
        return sent

    def _channels_due(self) -> int | None:
        """How many up channels to look at; None for the whole block."""
        self._turns += 1
        interval_s = _WHOLE_LOOK_IF_BUSY_S if self._busy else _WHOLE_LOOK_S
        if not self._left or time.monotonic() > self._whole_look_s + interval_s:
            return None
        return max((self._turns % _TURNS_PER_QUIET_LOOK and self._busy) or self._left) + 1

    def _follow_elf(self, mcu: Mcu) -> None:
        if (program := mcu.firmware().program) is not self._program:
            self._program, self._is_proven = program, False
            self._symbols = [each.address for each in reversed(program.symbols_named(SYMBOL))]
            self._search = None if self._symbols else Search(mcu)
            if self._symbols and self._address not in self._symbols:
                self._move_to(self._symbols[0])

    def _look_elsewhere(self, mcu: Mcu) -> bool:
        if self._search is None:  # a bootloader and its application may each have their own
            self._choose(self._blocks(mcu, [at for at in self._symbols if at != self._address]))
        elif not self._is_proven and not self._search.is_resting:
            self._choose(self._search.step(mcu))
            return not self._search.is_resting
        return False

    def _choose(self, found: list[ControlBlock]) -> None:
        for block in found:
            is_speaking = any(channel.unread for channel in block.up)
            if block.address != self._address and (is_speaking or not self._left):
                self._move_to(block.address)
                if is_speaking:
                    return

    def _move_to(self, address: int) -> None:
        self._log.finish_lines(self.source)
        self._address, self._left, self._leftover = address, {}, None

    def _block(self, mcu: Mcu, first_up: int | None) -> ControlBlock | None:
        if self._address is None:
            return None
        return read_block(mcu.probe, self._address, mcu.connection.memory_map, first_up)

    @staticmethod
    def _blocks(mcu: Mcu, addresses: Sequence[int]) -> list[ControlBlock]:
        blocks = (read_block(mcu.probe, at, mcu.connection.memory_map) for at in addresses)
        return [block for block in blocks if block]

    def _empty_leftovers(self, mcu: Mcu) -> None:
        """Control blocks outlive a reset. Once empty they can be read while the new run starts."""
        addresses = self._symbols or ([] if self._address is None else [self._address])
        for stale in self._blocks(mcu, addresses):
            if unread := [channel for channel in stale.up if channel.unread]:
                mcu.probe.read_then_write(
                    [], [(each.read_offset_address, each.write_offset) for each in unread]
                )
        block = self._block(mcu, None)
        # One that was never used looks the same once it has been set up again.
        is_used = block and any(each.write_offset for each in (*block.up, *block.down))
        self._leftover = block if is_used else None
        self._left, self._expects_restart, self._held_back = {}, True, b""
        self.status = "waiting for the firmware to start"

    def _lose_block(self) -> None:
        if self._left and not self._expects_restart:
            self._log.finish_lines(self.source)
            self.gap(
                "the control block is gone, by a restart or an overwrite: output may be missing"
            )
        self._left, self._leftover, self._is_proven = {}, None, False
        self.status = (
            f"waiting for the firmware to set up {SYMBOL} at 0x{self._symbols[0]:08x}"
            if self._symbols
            else f"no control block found so far in {self._search}; the search goes on"
        )

    def _describe(self, mcu: Mcu, block: ControlBlock) -> None:
        layout = (block.address, [(each.number, each.span) for each in (*block.up, *block.down)])
        if layout != self._described:
            up, down = (
                ", ".join(_described(mcu, each) for each in channels) or "none"
                for channels in (block.up, block.down)
            )
            how = "" if self._symbols else ", found by searching RAM"
            self._described = layout
            self._description = f"reading 0x{block.address:08x}{how}; output {up}; input {down}"
        if block.damaged:
            self.status = f"{self._description}; damaged: {', '.join(map(str, block.damaged))}"
        else:
            self.announce(self._description)

    def _compare_with_last(self, block: ControlBlock, channels_seen: int) -> None:
        left = {n: self._left.pop(n) for n in list(self._left) if n < channels_seen}
        self._left |= {channel.number: channel for channel in block.up}
        for number, old in left.items() if not self._expects_restart else ():
            new = self._left.get(number)
            if new and (new.span, new.read_offset) == (old.span, old.read_offset):
                continue
            self._log.finish_lines(self.source)
            if number in block.damaged:
                self.gap(f"channel {number} {DAMAGED}")
            elif new and new.span == old.span:
                self.gap(_OVERTAKEN if new.read_offset else RESTARTED)

    def _drain(self, mcu: Mcu, channels: Sequence[Channel], most_bytes: int) -> None:
        waiting = [channel for channel in channels if channel.unread]
        # A short turn stays with a lone speaker; a thorough one has to end even on a flood.
        stays = len(waiting) == 1 and most_bytes != MAX_BUFFER_BYTES
        for channel in waiting:
            allowance = most_bytes if stays else min(channel.unread, most_bytes)
            rest: Channel | None = channel
            while rest and rest.unread and allowance > 0:
                piece = allowance
                if _shares_packets(mcu, rest):
                    piece = _EXCHANGE_BYTES - (rest.start + rest.read_offset) % 4
                allowance -= piece  # whole, or a trickle would hold the probe for a long time
                rest = self._take(mcu, rest, min(rest.unread, piece))
            self._is_proven, self._expects_restart, self._leftover = True, False, None

    def _take(self, mcu: Mcu, channel: Channel, length: int) -> Channel | None:
        """Returns the channel as it then is, if it is sound to go on with."""
        after = replace(channel, read_offset=(channel.read_offset + length) % channel.size)
        data, write_offset, read_offset = _read_and_free(mcu, channel, length, after.read_offset)
        meanwhile = replace(channel, write_offset=write_offset, read_offset=read_offset)
        if read_offset == channel.read_offset and meanwhile.unread >= channel.unread:
            self._left[channel.number] = after
            self._record(meanwhile, data)
            goes_on = _shares_packets(mcu, channel) and write_offset < channel.size
            return replace(after, write_offset=write_offset) if goes_on else None
        if read_word(mcu.probe, after.read_offset_address) == after.read_offset:
            # It was set up again during our read, so neither data nor offset is right. Had our
            # write not taken, the chip would only have been asleep.
            mcu.probe.read_then_write([], [(channel.read_offset_address, read_offset)])
            self._left[channel.number] = meanwhile
            self._log.finish_lines(self.source)
            self.gap(_OVERTAKEN if read_offset else RESTARTED)
        return None

    def _record(self, channel: Channel, data: bytes) -> None:
        if channel.number == 0:
            data = self._held_back + data
            self._held_back = b"\xff" if data.endswith(b"\xff") else b""
            data = _TERMINAL_SWITCH.sub(b"", data.removesuffix(self._held_back))
        source = channel_source(Source.RTT, channel.number)
        self._log.feed(source, data)
        if channel.may_have_dropped(data):
            self._log.gap(
                source,
                f"its buffer of {channel.size:,} bytes {self._was_full}, so the firmware may have "
                "dropped output; a larger or blocking buffer would not",
            )


def _shares_packets(mcu: Mcu, channel: Channel) -> bool:
    return mcu.connection.can_exchange and channel.size < _LARGE_BUFFER_BYTES


def _read_and_free(
    mcu: Mcu, channel: Channel, length: int, freed_to: int
) -> tuple[bytes, int, int]:
    """The oldest bytes, and both offsets as they were just before the read offset was moved."""
    writes = [(channel.read_offset_address, freed_to)]
    if _shares_packets(mcu, channel):
        reads = [
            *channel.spans(channel.read_offset, length),
            Span.at(channel.write_offset_address, 8),
        ]
        *parts, offsets = mcu.probe.exchange(reads, writes)
        write_offset, read_offset = struct.unpack("<II", offsets)
        return b"".join(parts), write_offset, read_offset
    data = channel.read(mcu.probe, length)
    addresses = [channel.write_offset_address, channel.read_offset_address]
    write_offset, read_offset = mcu.probe.read_then_write(addresses, writes)
    return data, write_offset, read_offset


def _described(mcu: Mcu, channel: Channel) -> str:
    name = channel.name(mcu.probe)
    return (
        f"{channel.number}" + (f" {in_quotes(name)}" if name else "") + f" ({channel.size:,} bytes)"
    )


def input_spans(channel: Channel) -> tuple[Span, ...]:
    """All that sending may write."""
    return channel.span, Span.at(channel.write_offset_address, 4)
