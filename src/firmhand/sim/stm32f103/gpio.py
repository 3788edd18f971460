"""A GPIO port with nothing wired to it."""

from firmhand.sim.builtin.bus import Device

_CRL, _CRH, _IDR, _ODR, _BSRR, _BRR = range(0, 0x18, 4)
_PINS = 0xFFFF
_FLOATING_INPUTS = 0x4444_4444
_MODE_OUTPUT, _PULLED_INPUT = 0b0011, 0b1000


class Gpio(Device):
    RESET_VALUES = dict.fromkeys((_CRL, _CRH), _FLOATING_INPUTS) | {_ODR: 0}

    def read(self, offset: int) -> int:
        return self._levels() if offset == _IDR else super().read(offset)

    def write(self, offset: int, value: int, lanes: int) -> None:
        if offset == _BSRR:
            self.words[_ODR] = self.words[_ODR] & ~(value >> 16) | value & _PINS
        elif offset == _BRR:
            self.words[_ODR] &= ~value
        else:
            super().write(offset, value & _PINS if offset == _ODR else value, lanes)

    def _levels(self) -> int:
        """Outputs and pulled inputs follow ODR; other pins read low."""
        config = self.words[_CRH] << 32 | self.words[_CRL]
        modes = enumerate(config >> 4 * pin & 0xF for pin in range(16))
        driven = sum(
            1 << pin for pin, mode in modes if mode & _MODE_OUTPUT or mode == _PULLED_INPUT
        )
        return self.words[_ODR] & driven
