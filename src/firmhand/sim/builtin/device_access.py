"""The firmware's accesses to devices, which take simulated time."""

from firmhand.sim.architecture import PRIVATE_BUS
from firmhand.sim.builtin.bus import Bus
from firmhand.sim.builtin.clock import Clock
from firmhand.sim.builtin.engine import Engine
from firmhand.sim.errors import BusError

_ACCESS_CYCLES = 4
# A read costs the host far more than the chip. Firmware that only reads is waiting for something,
# so its reads are made slow, and the wait costs little.
_READS_BEFORE_POLLING = 16
_POLLING_READ_S = 50e-6


class DeviceAccess:
    def __init__(self, bus: Bus, clock: Clock, engine: Engine) -> None:
        self._bus = bus
        self._clock = clock
        self._engine = engine
        self._reads = 0
        self._deadline = 0
        for span in self._spans():
            engine.map_devices(span, self)

    def begin_slice(self, cycles: int) -> int:
        """Returns the time at which it ends."""
        self._reads = 0
        self._deadline = self._clock.cycles + cycles
        return self._deadline

    def load(self, address: int, size: int) -> int:
        self._reads += 1
        polling = self._reads > _READS_BEFORE_POLLING
        self._begin(address, int(_POLLING_READ_S * self._clock.hz) if polling else _ACCESS_CYCLES)
        return self._bus.read_device(address, size)

    def store(self, address: int, size: int, value: int) -> None:
        self._reads = 0
        self._begin(address, _ACCESS_CYCLES)
        self._bus.write_device(address, size, value)
        if address in PRIVATE_BUS:  # it may have pended an exception or changed a trap
            self._engine.stop_soon()

    def _begin(self, address: int, cycles: int) -> None:
        if address in PRIVATE_BUS and not self._engine.registers.is_privileged:
            raise BusError(address)
        self._clock.advance(cycles)
        if self._clock.cycles >= self._deadline:
            self._engine.stop_soon()

    def _spans(self) -> list[range]:
        """The devices' addresses, joined up, because Unicorn slows down with every region."""
        spans: list[range] = []
        for attachment in sorted(self._bus.attachments, key=lambda each: each.base):
            start, stop = attachment.base, attachment.base + attachment.length
            if spans and start <= spans[-1].stop:
                last = spans.pop()
                start, stop = last.start, max(stop, last.stop)
            spans.append(range(start, stop))
        return spans
