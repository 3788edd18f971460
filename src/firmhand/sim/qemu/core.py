"""A stopped QEMU core: all its registers, and what only an instruction of its own can do."""

import struct

from firmhand.sim.architecture import (
    ICSR,
    ICSR_PENDSVCLR,
    ICSR_PENDSVSET,
    VTOR,
    WORD_MASK,
    XPSR_IT,
    XPSR_THUMB,
    Register,
    Vector,
)
from firmhand.sim.boards import Board
from firmhand.sim.errors import BusError
from firmhand.sim.qemu import stub
from firmhand.sim.qemu.bus import Bus
from firmhand.sim.qemu.monitor import Monitor
from firmhand.sim.qemu.saved_state import hidden_registers

_NOP = struct.pack("<H", 0xBF00)
_STORE_R0_AT_R1 = {1: 0x7008, 2: 0x8008, 4: 0x6008}
_FPU_REGISTERS = range(Register.S0, Register.S0 + 32)

# MSR's numbers for the special registers. The Secure core reaches the other bank with bit 7.
_NON_SECURE = 0x80
_MSR_NUMBERS: dict[int, int] = {
    Register.MSP: 0x08,
    Register.PSP: 0x09,
    Register.MSP_S: 0x08,
    Register.PSP_S: 0x09,
    Register.MSPLIM_S: 0x0A,
    Register.PSPLIM_S: 0x0B,
    Register.MSP_NS: 0x88,
    Register.PSP_NS: 0x89,
    Register.MSPLIM_NS: 0x8A,
    Register.PSPLIM_NS: 0x8B,
}
_MSR_NUMBERS_OF_SPECIAL_BYTES = (0x10, 0x11, 0x13, 0x14)


class Core:
    def __init__(self, board: Board, debugger: stub.Stub, monitor: Monitor, bus: Bus) -> None:
        self._board = board
        self._stub = debugger
        self._monitor = monitor
        self._bus = bus
        self._hidden: dict[int, int] = {}

    def forget(self) -> None:
        """The core is about to change its own registers."""
        self._hidden = {}

    def read_register(self, selector: int) -> int:
        if (number := self._stub_number(selector)) is not None:
            return self._stub.read_register(number)
        if selector in _FPU_REGISTERS and self._board.core.has_fpu:
            double, half = divmod(selector - Register.S0, 2)
            return self._stub.read_register(stub.D0 + double) >> 32 * half & WORD_MASK
        if not self._hidden:
            sp, xpsr = self.read_register(Register.SP), self.read_register(Register.XPSR)
            self._hidden = hidden_registers(self._monitor.device_state(), sp, xpsr)
        return self._hidden.get(selector, 0)

    def write_register(self, selector: int, value: int) -> None:
        if (number := self._stub_number(selector)) is not None:
            self._stub.write_register(number, value)
        elif selector in _FPU_REGISTERS and self._board.core.has_fpu:
            double, half = divmod(selector - Register.S0, 2)
            kept = self._stub.read_register(stub.D0 + double) & ~(WORD_MASK << 32 * half)
            self._stub.write_register(stub.D0 + double, kept | value << 32 * half, size=8)
        elif selector in _MSR_NUMBERS:
            self._msr(_MSR_NUMBERS[selector], value)
        elif selector in (Register.SPECIAL, Register.SPECIAL_S, Register.SPECIAL_NS):
            bank = _NON_SECURE if selector == Register.SPECIAL_NS else 0
            for index, special in enumerate(_MSR_NUMBERS_OF_SPECIAL_BYTES):
                self._msr(bank | special, value >> 8 * index & 0xFF)
        self.forget()

    def read_system(self, address: int, size: int) -> int:
        """From the System Control Space. qtest, the last resort, sees only the Non-secure bank."""
        try:
            return int.from_bytes(self._stub.read(address, size), "little")
        except BusError:
            return self._bus.read(address, size)

    def write_system(self, address: int, size: int, value: int) -> None:
        try:
            self._stub.read(VTOR, 4)
        except BusError:  # unprivileged, so a store would fault
            self._bus.write(address, size, value)
        else:
            self._execute(struct.pack("<H", _STORE_R0_AT_R1[size]), value, address)

    def handler(self, vector: Vector) -> int | None:
        table = self._board.boot_address if vector == Vector.RESET else self.read_system(VTOR, 4)
        try:
            return self._bus.read(table + 4 * vector, 4) & ~1
        except BusError:
            return None

    def wake(self) -> None:
        """Halting ends a WFI on silicon. QEMU needs an interrupt, which is pended but not taken."""
        if self._stub.is_sleeping():
            was_pending = self._bus.read(ICSR, 4) & ICSR_PENDSVSET
            self._bus.write(ICSR, 4, ICSR_PENDSVSET)
            self._execute(_NOP)
            if not was_pending:
                self._bus.write(ICSR, 4, ICSR_PENDSVCLR)

    def unreported_watchpoint(self) -> int | None:
        """One that fires as QEMU is being paused is told at the next trap, or else aborts it."""
        return None if self._stub.is_sleeping() else self._execute(_NOP).watched_address

    def _stub_number(self, selector: int) -> int | None:
        if selector == Register.FPSCR and self._board.core.has_fpu:
            return stub.FPSCR
        if selector == Register.XPSR:
            return stub.XPSR
        return selector if selector <= Register.PC else None

    def _msr(self, special: int, value: int) -> None:
        self._execute(struct.pack("<HH", 0xF380, 0x8800 | special), value)

    def _execute(self, instruction: bytes, r0: int = 0, r1: int = 0) -> stub.Stop:
        """Run one instruction in the place of the vector table's first word, leaving no trace."""
        place = self._board.boot_address
        saved = {
            number: self._stub.read_register(number) for number in (0, 1, Register.PC, stub.XPSR)
        }
        original = self._stub.read(place, len(instruction))
        self._stub.write(place, instruction)
        xpsr = saved[stub.XPSR] & ~XPSR_IT | XPSR_THUMB
        for number, value in {0: r0, 1: r1, Register.PC: place, stub.XPSR: xpsr}.items():
            self._stub.write_register(number, value)
        stop = self._stub.step()
        self._stub.write(place, original)
        for number, value in saved.items():
            self._stub.write_register(number, value)
        return stop
