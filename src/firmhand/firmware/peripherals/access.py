"""A target's registers, by the names in its SVD."""

from firmhand.firmware.peripherals.guard import Gathered, Guard
from firmhand.formats.svd import Device, Peripheral, Register
from firmhand.model.memory import Span, merged
from firmhand.model.target import Memory


class Peripherals:
    def __init__(self, device: Device, memory: Memory) -> None:
        self.device = device
        self.guard = Guard(lambda: device, device.name, memory)

    def has(self, path: str) -> bool:
        return self.device.find(path) is not None

    def value(self, path: str) -> int:
        """A fresh read of "RCC.CR" or "RCC.CR.HSEON". Raises `Unreadable` if it would disturb."""
        named = self.device.find(path)
        if named is None:
            raise KeyError(path)
        value = self.read(named.register)
        return named.field.of(value) if named.field else value

    def read(self, register: Register) -> int:
        return int.from_bytes(self.guard.read(register.address, register.span.length), "little")

    def gather(self, peripheral: Peripheral) -> Gathered:
        """All of its registers that may and can be read."""
        spans = merged(each.span for each in peripheral.registers if each.is_readable)
        parts = [self.guard.gather(span) for span in spans]
        return Gathered(
            [segment for part in parts for segment in part.segments],
            [skipped for part in parts for skipped in part.skipped],
        )

    def register_at(self, address: int) -> tuple[Peripheral, Register] | None:
        found = self.device.registers_in(Span.at(address, 1))
        return (found[0].peripheral, found[0].register) if found else None

    def interrupt_name(self, number: int) -> str | None:
        """0 is the first interrupt after SysTick."""
        return self.device.interrupt_name(number)
