"""Everything that the explanations of a fault look at."""

from dataclasses import dataclass, replace
from functools import cached_property

from firmhand.firmware.faults.status import Status
from firmhand.firmware.peripherals.naming import register_name
from firmhand.firmware.program import Program
from firmhand.firmware.scb import Scb
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.instruction import Instruction
from firmhand.firmware.unwind.frames import Call, Frame
from firmhand.model.memory import MemoryMap, Span
from firmhand.model.text import printable

NULL_REACH_BYTES = 0x400  # how far into a structure a null pointer is still recognised
_PERIPHERALS = Span(0x40000000, 0x60000000)
_SYSTEM = Span(0xE0000000, 0xE0100000)


@dataclass(frozen=True)
class Scene:
    code: Code
    memory_map: MemoryMap
    system: Scb
    status: Status
    frames: list[Frame]  # from the one that the fault interrupted; empty if that was not found

    @property
    def program(self) -> Program:
        return self.code.program

    @property
    def call(self) -> Call | None:
        return self.frames[0].call if self.frames else None

    @cached_property
    def instruction(self) -> Instruction | None:
        return self.code.at(self.call.pc) if self.call and self.call.pc is not None else None

    @cached_property
    def accessed(self) -> int | None:
        """The first address that the faulting instruction loads from or stores to."""
        if not self.call or not self.instruction or not (access := self.instruction.access):
            return None
        register = self.call.registers.register
        base = self.instruction.literal_base if access.base == "pc" else register(access.base)
        index = register(access.index) if access.index else 0
        if base is None or index is None:
            return None
        return (base + access.offset + (index << access.shift)) & 0xFFFFFFFF

    @property
    def verb(self) -> str:
        access = self.instruction.access if self.instruction else None
        return "accessing" if access is None else "writing" if access.is_store else "reading"

    def function_name(self, address: int) -> str:
        return replace(self.program.activations(address)[-1].place, offset=None).name

    def describe(self, address: int, *, refused_by_bus: bool = False) -> str | None:
        """What is at an address, worded to follow it after a comma."""
        symbol = self.program.symbol_at(address)
        region = self.memory_map.region_at(address)
        if address < NULL_REACH_BYTES and not (symbol and symbol.kind == "function"):
            return f"a null pointer plus {address}" if address else "a null pointer"
        if symbol:
            memory = f" ({region.kind})" if region else ""
            return f"in {symbol.with_offset(address, '#x')}{memory}"
        if region and region.kind != "device":
            return f"in {region.kind.replace('ram', 'RAM').replace('rom', 'ROM')}"
        if address in _SYSTEM:
            return "in the core's own registers, which unprivileged code may not use"
        if name := register_name(self.code.memory, address):
            return f"which is {name}" + (" (absent, or not clocked?)" if refused_by_bus else "")
        if address in _PERIPHERALS:
            return "in peripheral space" + (" (absent, or not clocked?)" if refused_by_bus else "")
        for near in self.memory_map.regions:
            if 0 <= address - near.span.end < NULL_REACH_BYTES:
                return f"just past the end of {printable(near.name)}"
            if 0 < near.span.start - address <= NULL_REACH_BYTES:
                return f"just below the start of {printable(near.name)}"
        return "where nothing is mapped" if refused_by_bus else None


def located(address: int, address_is: str | None) -> str:
    return f"0x{address:08x}, {address_is}" if address_is else f"0x{address:08x}"
