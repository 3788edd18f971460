"""A GPIO port, whose inputs the control port can drive."""

from collections.abc import Callable

from firmhand.sim.builtin.bus import Device

_CRL, _CRH, _IDR, _ODR, _BSRR, _BRR = range(0, 0x18, 4)
_PINS = 0xFFFF
_FLOATING_INPUTS = 0x4444_4444
_MODE_OUTPUT, _ALTERNATE = 0b0011, 0b1000
_FLOATING_INPUT, _PULLED_INPUT = 0b0100, 0b1000


class Gpio(Device):
    RESET_VALUES = dict.fromkeys((_CRL, _CRH), _FLOATING_INPUTS) | {_ODR: 0}

    def __init__(self, on_change: Callable[[int, int], None]) -> None:
        """`on_change` gets the levels before and after."""
        super().__init__()
        self._on_change = on_change
        self._outside: dict[int, bool] = {}
        self._levels = 0

    def reset(self) -> None:
        super().reset()
        self._settle()

    def read(self, offset: int) -> int:
        return self._levels if offset == _IDR else super().read(offset)

    def write(self, offset: int, value: int, lanes: int) -> None:
        if offset == _BSRR:
            self.words[_ODR] = self.words[_ODR] & ~(value >> 16) | value & _PINS
        elif offset == _BRR:
            self.words[_ODR] &= ~value
        else:
            super().write(offset, value & _PINS if offset == _ODR else value, lanes)
        self._settle()

    def drive(self, pin: int, is_high: bool) -> None:
        self._outside[pin] = is_high
        self._settle()

    def is_alternate_output(self, pin: int) -> bool:
        return bool(self._mode(pin) & _MODE_OUTPUT and self._mode(pin) & _ALTERNATE)

    def _mode(self, pin: int) -> int:
        return self.words[_CRH if pin >= 8 else _CRL] >> 4 * (pin % 8) & 0xF

    def _is_high(self, pin: int) -> bool:
        mode = self._mode(pin)
        if mode in (_FLOATING_INPUT, _PULLED_INPUT) and pin in self._outside:
            return self._outside[pin]
        return bool((mode & _MODE_OUTPUT or mode == _PULLED_INPUT) and self.words[_ODR] >> pin & 1)

    def _settle(self) -> None:
        before, self._levels = self._levels, sum(self._is_high(pin) << pin for pin in range(16))
        self._on_change(before, self._levels)
