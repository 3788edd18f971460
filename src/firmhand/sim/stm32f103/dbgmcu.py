"""The chip's debug support. Only a power cycle resets it."""

from firmhand.sim.builtin.bus import Device

BASE = 0xE004_2000

_IDCODE, _CR = 0x0, 0x4
_HIGH_DENSITY_REVISION_Y = 0x1003_6414
IWDG_STOP, TIM2_STOP, TIM3_STOP, TIM4_STOP = 1 << 8, 1 << 11, 1 << 12, 1 << 13
_DBG_STOP = 1 << 1
_TRACE_MODE, _ASYNCHRONOUS_TRACE = 0xE0, 0x20
_CR_IMPLEMENTED = 0x003F_FFE7


class Dbgmcu(Device):
    RESET_VALUES = {_IDCODE: _HIGH_DENSITY_REVISION_Y}  # noqa: RUF012 - typed as a Mapping

    @property
    def has_swo_pin(self) -> bool:
        return self.read(_CR) & _TRACE_MODE == _ASYNCHRONOUS_TRACE

    @property
    def keeps_clock_in_stop(self) -> bool:
        return bool(self.read(_CR) & _DBG_STOP)

    def freezes(self, stop_bit: int) -> bool:
        return bool(self.read(_CR) & stop_bit)

    def write(self, offset: int, value: int, lanes: int) -> None:
        if offset == _CR:
            super().write(offset, value & _CR_IMPLEMENTED, lanes)
