"""Sample an expression, and log it when it changes."""

from firmhand.bench.mcu.live import CachedMemory
from firmhand.bench.mcu.mcu import Mcu
from firmhand.bench.monitors.monitor import Log, Monitor
from firmhand.firmware.values import Scope, device_registers, display
from firmhand.firmware.values.syntax import parse
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.events import Event, Kind
from firmhand.model.memory import is_device
from firmhand.model.text import clipped

_LIMITS = display.Limits(scalars=64, depth=4)
_SHOWN_IN_STATUS = 200


class ExpressionMonitor(Monitor):
    interval_s = 0.025

    def __init__(self, expression: str, log: Log) -> None:
        super().__init__(expression, log)
        self.current: Event | None = None

    def was_reset(self, *, by_us: bool) -> None:
        self.current = None

    def was_away(self, seconds: float) -> None:
        self.gap(f"not sampled for {seconds:.1f} s, for want of the probe")
        self.current = None

    def poll(self, mcu: Mcu, *, thorough: bool) -> bool:
        if self._has_wrong_elf(mcu):
            self._pause(f"suspended: {mcu.firmware().warning}")
        elif mcu.is_at_our_reset:
            self.current, self.status = None, "waiting for the firmware to start"
        else:
            try:
                self._take(mcu, self._sample(mcu))
            except FirmhandError:
                self.current = None
                raise
        return False

    def check(self, mcu: Mcu) -> None:
        """Raises if it has no value, unless that is for a pointer which may yet be set."""
        if self._has_wrong_elf(mcu):
            raise mcu.firmware().mismatch_error()
        try:
            self._evaluate(mcu)
        except Unreadable as error:
            if is_device(error.address):
                raise

    def _has_wrong_elf(self, mcu: Mcu) -> bool:
        firmware = mcu.firmware()
        return bool(firmware.warning) and device_registers.needs_elf(
            Scope(mcu.probe, firmware.program_as_built), parse(self.source)
        )

    def _sample(self, mcu: Mcu) -> str:
        try:
            return self._evaluate(mcu)
        except Unreadable as error:  # a pointer on its way may be wild for now
            return f"<0x{error.address:08x} cannot be read: {error.why}>"

    def _evaluate(self, mcu: Mcu) -> str:
        scope = Scope(CachedMemory(mcu.probe), mcu.firmware().program)
        return display.show_or_raise(scope.evaluate(self.source), _LIMITS).text

    def _take(self, mcu: Mcu, value: str) -> None:
        text = f"{self.source} = {value}"
        if self.current is None or self.current.text != text:
            mcu.probe.confirm()
            self._log.add(self.source, Kind.VALUE, text)
            self.current = self._log.event(self.source, Kind.VALUE, text)
        self.status, self._announced = f"now {clipped(value, _SHOWN_IN_STATUS)}", ""

    def _pause(self, why: str) -> None:
        self.current = None
        self.announce(why)
