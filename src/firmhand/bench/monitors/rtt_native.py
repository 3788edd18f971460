"""RTT whose bytes are moved by SEGGER's library, which looks more often than we can.

Finding and checking the control block stays with us: the library trusts whatever it is shown.
"""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from firmhand.bench.mcu.mcu import Mcu
from firmhand.bench.monitors.monitor import Log
from firmhand.bench.monitors.rtt import DAMAGED, RttMonitor
from firmhand.drivers.probes.jlink.native_rtt import ConnectionWithRtt, NativeRtt
from firmhand.firmware.rtt import MAX_BUFFER_BYTES, Channel, ControlBlock
from firmhand.model.errors import FirmhandError
from firmhand.model.target import read_word

_PATIENCE_S = 2.0
_LOOK_EVERY_S = 0.002
_OVERFLOW = "the buffer of SEGGER's library overflowed: output is missing here"


def rtt_monitor(mcu: Mcu, log: Log) -> RttMonitor:
    is_native = isinstance(mcu.connection, ConnectionWithRtt)
    return NativeRttMonitor(log) if is_native else RttMonitor(log)


class NativeRttMonitor(RttMonitor):
    _was_full = "may have been full"  # the library empties it before we see

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._followed: dict[int, Channel] = {}
        self._followed_at: int | None = None
        self._damaged: tuple[int, ...] = ()

    def release(self, mcu: Mcu) -> None:
        self._follow(mcu, None)

    def send(self, mcu: Mcu, channel: Channel, data: bytes) -> int:
        """Only what the firmware has room for, so that the library holds nothing back."""
        if self._damaged:
            return super().send(mcu, channel, data)
        part, native = data[: channel.room], NativeRtt(mcu.probe)
        sent = native.write(channel.number, part) if part else 0
        offset, resets = (channel.write_offset + sent) % channel.size, mcu.resets

        def has_arrived() -> bool:
            if read_word(mcu.probe, channel.write_offset_address) == offset:
                return True
            mcu.observe()  # it may have been a command to reboot
            return mcu.resets != resets

        if sent and not _soon(has_arrived):
            raise FirmhandError(
                "rtt_restarted",
                "SEGGER's library took the input, but it was not seen to arrive: the firmware may "
                "have restarted.",
                "Read `timeline` before sending it again.",
                changed="It may have been delivered.",
            )
        return sent

    def _channels_due(self) -> None:
        return None

    def _block(self, mcu: Mcu, first_up: int | None) -> ControlBlock | None:
        block = super()._block(mcu, first_up)
        if block is None or block.damaged or mcu.is_at_our_reset:
            self._follow(mcu, None)
        return block

    def _empty_leftovers(self, mcu: Mcu) -> None:
        self._follow(mcu, None)
        super()._empty_leftovers(mcu)

    def _compare_with_last(self, block: ControlBlock, channels_seen: int) -> None:
        """The read offsets are the library's to move, so they tell us nothing."""
        for number in self._left.keys() & block.damaged:
            self._log.finish_lines(self.source)
            self.gap(f"channel {number} {DAMAGED}")
        self._left, self._damaged = {each.number: each for each in block.up}, block.damaged

    def _drain(self, mcu: Mcu, channels: Sequence[Channel], most_bytes: int) -> None:
        if self._damaged:  # the library cannot be kept from one channel
            super()._drain(mcu, channels, most_bytes)
            return
        self._followed |= self._left
        self._follow(mcu, self._address)
        waiting = [each for each in channels if each.unread]
        if waiting and most_bytes == MAX_BUFFER_BYTES:
            _soon(lambda: _have_moved(mcu, waiting, self._follow(mcu, self._address)))
            self._follow(mcu, self._address)

    def _follow(self, mcu: Mcu, address: int | None) -> Collection[int]:
        """Journal what the library has collected. Returns the channels that had any."""
        if address is None and self._followed_at is None:
            return ()
        self._followed_at = address
        collected = NativeRtt(mcu.probe).follow(address, list(self._left))
        for number, data in collected.by_channel.items():
            channel = self._followed[number]
            at_worst = min(len(data), channel.size - 1)
            self._record(replace(channel, read_offset=0, write_offset=at_worst), data)
            self._is_proven, self._expects_restart, self._leftover = True, False, None
        if collected.overflowed:
            self._log.finish_lines(self.source)
            self.gap(_OVERFLOW)
        return collected.by_channel.keys()


def _have_moved(mcu: Mcu, channels: Sequence[Channel], heard: Collection[int]) -> bool:
    """A busy channel's offset may have gone all the way round."""
    return all(
        each.number in heard or read_word(mcu.probe, each.read_offset_address) != each.read_offset
        for each in channels
    )


def _soon(has_happened: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _PATIENCE_S
    while not has_happened():
        if time.monotonic() > deadline:
            return False
        time.sleep(_LOOK_EVERY_S)
    return True
