"""A target's registers, by the names in its SVD."""

from firmhand.firmware.peripherals.effects import read_effect
from firmhand.formats.svd import Device, Peripheral, Register
from firmhand.model.errors import Unreadable
from firmhand.model.memory import Span
from firmhand.model.target import Memory


class Peripherals:
    def __init__(self, device: Device, memory: Memory) -> None:
        self.device = device
        self._memory = memory

    def has(self, path: str) -> bool:
        return self.device.find(path) is not None

    def value(self, path: str) -> int:
        """A fresh read of "RCC.CR" or "RCC.CR.HSEON". Raises `Unreadable` if it would disturb."""
        named = self.device.find(path)
        if named is None:
            raise KeyError(path)
        span = named.register.span
        for each in self.device.registers_in(span):
            if effect := read_effect(each, self._memory):
                raise Unreadable(span.start, f"it is {each}, and {effect}")
        value = int.from_bytes(self._memory.read(span.start, span.length), "little")
        return named.field.of(value) if named.field else value

    def register_at(self, address: int) -> tuple[Peripheral, Register] | None:
        found = self.device.registers_in(Span.at(address, 1))
        return (found[0].peripheral, found[0].register) if found else None

    def interrupt_name(self, number: int) -> str | None:
        """0 is the first interrupt after SysTick."""
        every = (each for owner in self.device.peripherals for each in owner.interrupts)
        return next((each.name for each in every if each.number == number), None)
