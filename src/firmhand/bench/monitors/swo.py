"""Follow the text that firmware writes to the ITM, as it leaves the chip's SWO pin."""

import itertools
import math
import re
import time

from firmhand.bench.mcu.mcu import Mcu
from firmhand.bench.monitors import trace_units
from firmhand.bench.monitors.monitor import Log, Monitor
from firmhand.console.itm import ItmDecoder, Loss, Written
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Source, channel_source

_FASTEST_BAUD = 1_000_000  # which ST-Link V2 and the slower CMSIS-DAP probes can take
_CHECK_EVERY_S = 0.5
_BUSY_BYTES = 256
_WITHOUT_ITM = re.compile(r"M(0|1|23)\b")
_OVERFLOW = "the ITM overflowed: output is missing here"
_OVERRUN = "the probe's buffer overran: output is missing here"


class SwoMonitor(Monitor):
    def __init__(self, log: Log, core_hz: int) -> None:
        super().__init__(Source.SWO, log)
        self._core_hz = core_hz
        self._divisor = math.ceil(core_hz / _FASTEST_BAUD)
        self._decoder = ItmDecoder()
        self._is_capturing = self._is_set_up = False
        self._check_s = 0.0

    def was_reset(self, *, by_us: bool) -> None:
        self._is_set_up = self._is_set_up and not by_us  # pyOCD's reset switches the ITM off
        self._check_s = 0.0

    def was_away(self, seconds: float) -> None:
        self._log.finish_lines(self.source)
        super().was_away(seconds)
        self._is_capturing = self._is_set_up = False

    def release(self, mcu: Mcu) -> None:
        trace_units.undo(mcu)
        if self._is_capturing:
            mcu.probe.stop_swo()

    def poll(self, mcu: Mcu, *, thorough: bool) -> bool:
        if not self._is_capturing:
            self._capture(mcu)
        captured = mcu.probe.read_swo()
        self._record(self._decoder.feed(captured.data))
        if captured.overran or captured.misframed:
            self._decoder.resynchronise()
            self._lose(_OVERRUN if captured.overran else self._garbled)
        if not self._is_set_up:
            self._set_up(mcu)
        elif not thorough and time.monotonic() > self._check_s:  # not amid a reset of ours
            self._check(mcu)
        return len(captured.data) >= _BUSY_BYTES

    @property
    def _baud(self) -> int:
        return self._core_hz // self._divisor

    @property
    def _garbled(self) -> str:
        return f"garbled bytes: the core may not be running at core_hz={self._core_hz}"

    def _capture(self, mcu: Mcu) -> None:
        connection = mcu.connection
        if _WITHOUT_ITM.search(connection.core):
            raise _no_swo(f"A {connection.core} has no ITM, and so no SWO.")
        if connection.wire == "jtag":
            raise _no_swo('SWO shares its pin with JTAG, so it needs wire = "swd".')
        if not mcu.probe.start_swo(self._baud):
            raise _no_swo(f"{connection.probe} cannot capture SWO.")
        self._is_capturing = True
        if trace_units.is_set_up(mcu):  # so we may be joining in the middle of a packet
            self._decoder.resynchronise()

    def _set_up(self, mcu: Mcu) -> None:
        trace_units.set_up(mcu, self._divisor)
        if not trace_units.is_set_up(mcu):
            raise _no_swo("This chip has no ITM and TPIU where the architecture puts them.")
        self._is_set_up, self._check_s = True, time.monotonic() + _CHECK_EVERY_S
        self._announce_speed()

    def _check(self, mcu: Mcu) -> None:
        self._check_s = time.monotonic() + _CHECK_EVERY_S
        if not trace_units.is_set_up(mcu):
            self._lose("the firmware or a reset had switched SWO off: output may be missing")
            self._set_up(mcu)
        elif (divisor := trace_units.divisor(mcu)) != self._divisor:
            self._lose("the firmware has chosen another speed for SWO: output may be missing")
            self._divisor = divisor
            mcu.probe.stop_swo()
            self._capture(mcu)
            self._announce_speed()

    def _announce_speed(self) -> None:
        self.announce(f"reading every ITM port at {self._baud:,} baud, for core_hz={self._core_hz}")

    def _record(self, found: list[Written | Loss]) -> None:
        for key, run in itertools.groupby(found, _port_or_loss):
            if isinstance(key, Loss):
                self._lose(_OVERFLOW if key is Loss.OVERFLOW else self._garbled)
            else:  # a character that is written as a word comes with zeros
                text = b"".join(one.data.rstrip(b"\0") for one in run if isinstance(one, Written))
                self._log.feed(channel_source(Source.SWO, key), text)

    def _lose(self, why: str) -> None:
        self._log.finish_lines(self.source)
        self.gap(why)


def _port_or_loss(found: Written | Loss) -> int | Loss:
    return found.port if isinstance(found, Written) else found


def _no_swo(seen: str) -> FirmhandError:
    return FirmhandError("no_swo", seen, "RTT needs no pin, and works on any core and probe.")
