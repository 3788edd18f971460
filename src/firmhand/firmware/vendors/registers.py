"""One look at a chip's registers, each of which is read at most once.

A reference is a path in the SVD, such as "RCC.CR" or "RCC.CR.HSEON". Where SVDs split, misspell or
leave out a field, it gives the manual's name and the bits: "RCC.CFGR.SW@1:0".
"""

from typing import NamedTuple

from firmhand.firmware.peripherals import Peripherals
from firmhand.formats.svd import Device, Register
from firmhand.model.errors import Unreadable

_SMALL_NUMBER = 16


class Bits(NamedTuple):
    register: Register
    mask: int

    def of(self, register_value: int) -> int:
        return (register_value & self.mask) // (self.mask & -self.mask)


def label(reference: str) -> str:
    return reference.partition("@")[0]


def locate(device: Device, reference: str) -> Bits | None:
    path, _, position = reference.partition("@")
    named = device.find(path.rpartition(".")[0] if position else path)
    if named is None:
        return None
    if position:
        high, _, low = position.partition(":")
        return Bits(named.register, (2 << int(high)) - (1 << int(low or high)))
    return Bits(named.register, named.field.mask if named.field else (1 << named.register.size) - 1)


class Registers:
    def __init__(self, peripherals: Peripherals) -> None:
        self.peripherals = peripherals
        self.unread: dict[str, str] = {}
        """Why each of these references had no value."""
        self._values: dict[int, int] = {}

    def again(self) -> "Registers":
        return Registers(self.peripherals)

    def locate(self, reference: str) -> Bits | None:
        return locate(self.peripherals.device, reference)

    def get(self, reference: str) -> int | None:
        if (bits := self.locate(reference)) is None:
            self.unread[label(reference)] = "the SVD lacks it"
            return None
        address = bits.register.address
        if address not in self._values:
            try:
                self._values[address] = self.peripherals.read(bits.register)
            except Unreadable as error:
                self.unread[label(reference)] = error.why
                return None
        return bits.of(self._values[address])

    def show(self, *references: str) -> str:
        return ", ".join(f"{label(each)} = {_number(self.get(each))}" for each in references)


def _number(value: int | None) -> str:
    if value is None:
        return "?"
    return str(value) if value < _SMALL_NUMBER else f"0x{value:x}"
