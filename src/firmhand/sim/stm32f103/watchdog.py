"""The independent watchdog. Once started, only a reset stops it."""

from firmhand.sim.builtin.bus import Device
from firmhand.sim.builtin.clock import Clock

_LSI_HZ = 40_000
_KR, _PR, _RLR = 0x00, 0x04, 0x08
_UNLOCK, _RELOAD, _START = 0x5555, 0xAAAA, 0xCCCC
_WRITABLE = {_PR: 0b111, _RLR: 0xFFF}
_LARGEST_DIVIDER = 256


class Watchdog(Device):
    RESET_VALUES = {_PR: 0, _RLR: 0xFFF}  # noqa: RUF012 - typed as a Mapping

    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self._clock = clock
        self.reset()

    def reset(self) -> None:
        super().reset()
        self.is_started = self.has_expired = self._is_unlocked = False
        self._count: float = self.words[_RLR] + 1

    def write(self, offset: int, value: int, lanes: int) -> None:
        if offset == _KR:
            self._is_unlocked = value == _UNLOCK
            self.is_started |= value == _START
            if value == _RELOAD:
                self._count = self.words[_RLR] + 1
        elif offset in _WRITABLE and self._is_unlocked:
            super().write(offset, value & _WRITABLE[offset], lanes)

    def elapse(self, cycles: int) -> None:
        if self.is_started:
            self._count -= cycles / self._cycles_per_count()
            self.has_expired |= self._count <= 0

    def cycles_to_event(self) -> int | None:
        return max(0, int(self._count * self._cycles_per_count())) + 1 if self.is_started else None

    def _cycles_per_count(self) -> float:
        return min(4 << self.words[_PR], _LARGEST_DIVIDER) * self._clock.hz / _LSI_HZ
