"""The SysTick timer. Its external reference is an eighth of the core's clock, as on an STM32."""

from firmhand.sim.architecture import Vector
from firmhand.sim.builtin.bus import Device
from firmhand.sim.builtin.nvic import Nvic

_CSR, _RVR, _CVR, _CALIB = 0x10, 0x14, 0x18, 0x1C
_ENABLE, _TICKINT, _CLKSOURCE, _COUNTFLAG = 1 << 0, 1 << 1, 1 << 2, 1 << 16
_COUNTER_MASK = 0xFF_FFFF
_REFERENCE_DIVIDER = 8
_CALIBRATION = 0x4000_2328


class SysTick(Device):
    """Its register offsets count from the start of the System Control Space."""

    REGISTERS = range(_CSR, _CALIB + 4)

    def __init__(self, nvic: Nvic) -> None:
        super().__init__()
        self._nvic = nvic
        self.reset()

    def reset(self) -> None:
        self._control = self._reload = self._value = self._spare_cycles = 0

    def peek(self, offset: int) -> int:
        return {_CSR: self._control, _RVR: self._reload, _CVR: self._value}.get(
            offset, _CALIBRATION
        )

    def read(self, offset: int) -> int:
        value = self.peek(offset)
        if offset == _CSR:
            self._control &= ~_COUNTFLAG
        return value

    def write(self, offset: int, value: int, lanes: int) -> None:
        if offset == _CSR:
            self._control = self._control & _COUNTFLAG | value & (_ENABLE | _TICKINT | _CLKSOURCE)
            self._spare_cycles = 0
        elif offset == _RVR:
            self._reload = value & _COUNTER_MASK
        elif offset == _CVR:
            self._value = 0
            self._control &= ~_COUNTFLAG

    def elapse(self, cycles: int) -> None:
        if not self._control & _ENABLE:
            return
        ticks, self._spare_cycles = divmod(self._spare_cycles + cycles, self._divider())
        ticks_to_zero = self._ticks_to_zero()
        if ticks and ticks < ticks_to_zero:
            self._value = ticks_to_zero - ticks
        elif ticks and ticks_to_zero:
            self._value = (ticks_to_zero - ticks) % (self._reload + 1)
            self._control |= _COUNTFLAG
            if self._control & _TICKINT:
                self._nvic.pending.add(Vector.SYSTICK)

    def cycles_to_event(self) -> int | None:
        interrupts = self._control & _ENABLE and self._control & _TICKINT
        if not interrupts or Vector.SYSTICK in self._nvic.pending or not self._ticks_to_zero():
            return None
        return self._ticks_to_zero() * self._divider() - self._spare_cycles

    def _ticks_to_zero(self) -> int:
        """From zero it takes a tick to reload. Zero means that it has stopped there."""
        return self._value or (self._reload + 1 if self._reload else 0)

    def _divider(self) -> int:
        return 1 if self._control & _CLKSOURCE else _REFERENCE_DIVIDER
