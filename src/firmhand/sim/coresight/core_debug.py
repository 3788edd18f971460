"""Halting debug (ARMv7-M Architecture Reference Manual, C1.6), and the way to the other units."""

from typing import TYPE_CHECKING

from firmhand.sim.architecture import WORD_MASK, Fault, HaltReason, Register, Vector
from firmhand.sim.coresight.dwt import Dwt, Watchpoint
from firmhand.sim.coresight.fpb import Fpb
from firmhand.sim.coresight.rom_table import (
    COMPONENT_BYTES,
    DWT_BASE,
    FPB_BASE,
    ITM_BASE,
    ROM_TABLE_BASE,
    TPIU_BASE,
    identification_words,
)
from firmhand.sim.coresight.trace import Trace

if TYPE_CHECKING:
    from firmhand.sim.machine import Machine

DFSR = 0xE000_ED30
DHCSR, DCRSR, DCRDR, DEMCR = range(0xE000_EDF0, 0xE000_EE00, 4)

DHCSR_KEY = 0xA05F
C_DEBUGEN, C_HALT, C_STEP, C_MASKINTS = (1 << bit for bit in range(4))
S_REGRDY, S_HALT, S_SLEEP, S_LOCKUP = (1 << bit for bit in range(16, 20))
S_SDE, S_RETIRE_ST, S_RESET_ST = 1 << 20, 1 << 24, 1 << 25
DCRSR_WRITE = 1 << 16
DCRSR_SELECTOR = 0x7F

VC_CORERESET, VC_HARDERR, VC_SFERR, TRCENA = 1 << 0, 1 << 10, 1 << 11, 1 << 24
VC_ANY_FAULT = 0xFF0
_DEMCR_WRITABLE = {6: 0x0100_0401, 7: 0x010F_07F1, 8: 0x010F_0FF1}
_CAUGHT_BY_BIT = {
    4: (Vector.MEM_MANAGE, Fault.IACCVIOL | Fault.DACCVIOL),
    5: (Vector.USAGE_FAULT, Fault.NOCP),
    6: (Vector.USAGE_FAULT, Fault.UNALIGNED | Fault.DIVBYZERO),
    7: (Vector.USAGE_FAULT, Fault.UNDEFINSTR | Fault.INVSTATE | Fault.INVPC),
    8: (Vector.BUS_FAULT, Fault.IBUSERR | Fault.PRECISERR | Fault.IMPRECISERR),
}
_VC_INTERR = 1 << 9
_STACKING_FAULTS = Fault.STKERR | Fault.UNSTKERR | Fault.MSTKERR | Fault.MUNSTKERR | Fault.STKOF


class CoreDebug:
    """These registers survive every reset but a power cycle, which replaces the object."""

    def __init__(self, machine: "Machine") -> None:
        core = machine.board.core
        self._machine = machine
        self._identification = identification_words(machine.board)
        self._control = 0
        self._demcr = 0
        self._data = 0
        self._register_ready = True
        self._was_reset = False
        self._has_run = False
        self._halt_when_released = False
        self.halt_reasons = HaltReason(0)
        self.halted_out_of_reset = False
        self.fpb = Fpb(core)
        self.dwt = Dwt(core, machine.cycles, self._sample_pc)
        self.trace = Trace(machine.cycles, machine.send_trace)
        self._trace_bases = (ITM_BASE, TPIU_BASE) if machine.board.has_swo else ()

    @property
    def enabled(self) -> bool:
        return bool(self._control & C_DEBUGEN)

    @property
    def masks_interrupts(self) -> bool:
        return bool(self._control & C_MASKINTS)

    @property
    def vector_catch(self) -> int:
        return self._demcr & (VC_ANY_FAULT | VC_CORERESET) if self.enabled else 0

    def watchpoints(self) -> frozenset[Watchpoint]:
        return self.dwt.watchpoints() if self.enabled else frozenset()

    def catches(self, vector: int, cfsr: int) -> bool:
        """Whether taking this exception, with these fault flags, halts the core."""
        wanted = self.vector_catch
        if not Vector.HARD_FAULT <= vector <= Vector.SECURE_FAULT:
            return False
        return bool(
            (vector == Vector.HARD_FAULT and wanted & VC_HARDERR)
            or (vector == Vector.SECURE_FAULT and wanted & VC_SFERR)
            or (wanted & _VC_INTERR and cfsr & _STACKING_FAULTS)
            or any(
                wanted >> bit & 1 and vector == caught and cfsr & faults
                for bit, (caught, faults) in _CAUGHT_BY_BIT.items()
            )
        )

    def note_reset(self) -> None:
        self._was_reset = True
        self._halt_when_released = False

    def reason_to_halt_after_reset(self) -> HaltReason:
        reason = HaltReason(0)
        if self.vector_catch & VC_CORERESET:
            reason |= HaltReason.VECTOR_CATCH
        if self._halt_when_released:
            reason |= HaltReason.REQUEST
        self._was_reset = True
        self._has_run |= not reason
        self.halted_out_of_reset = bool(reason)
        return reason

    def claims(self, address: int) -> bool:
        address &= ~3
        return (
            address in (DFSR, DHCSR, DCRSR, DCRDR, DEMCR)
            or address in self._identification
            or address & -COMPONENT_BYTES
            in (DWT_BASE, FPB_BASE, ROM_TABLE_BASE, *self._trace_bases)
        )

    def read(self, address: int) -> int:
        base, offset = address & -COMPONENT_BYTES, address % COMPONENT_BYTES
        if address in self._identification:
            return self._identification[address]
        if base == DWT_BASE:
            return self.dwt.read(offset)
        if base == FPB_BASE:
            return self.fpb.read(offset)
        if base in self._trace_bases:
            return self.trace.read(address)
        if address == DHCSR:
            return self._read_status()
        return {DFSR: int(self.halt_reasons), DCRDR: self._data, DEMCR: self._demcr}.get(address, 0)

    def read_as_firmware(self, address: int) -> int:
        """Firmware may ask whether a debugger is there, without taking DHCSR's sticky flags."""
        return self._control if address == DHCSR else self.read(address)

    def write(self, address: int, value: int) -> None:
        base, offset = address & -COMPONENT_BYTES, address % COMPONENT_BYTES
        if base == DWT_BASE:
            self.dwt.write(offset, value)
            self._machine.traps_changed()
        elif base == FPB_BASE:
            self.fpb.write(offset, value)
            self._machine.traps_changed()
        elif base in self._trace_bases:
            self.trace.write(address, value)
        elif address == DEMCR:
            self._demcr = value & _DEMCR_WRITABLE[self._machine.board.core.architecture]
            self.dwt.power(bool(value & TRCENA))
            self.trace.powered = bool(value & TRCENA)
            self._machine.traps_changed()
        elif address == DFSR:
            self.halt_reasons = HaltReason(int(self.halt_reasons) & ~value)
        elif address == DHCSR and value >> 16 == DHCSR_KEY:
            self._write_control(value)
        elif address == DCRDR:
            self._data = value
        elif address == DCRSR:
            self._transfer_register(value)

    def _read_status(self) -> int:
        machine = self._machine
        sleeping = machine.running and machine.is_sleeping()
        flags = {
            C_HALT: machine.halted or self._halt_when_released,
            S_REGRDY: self._register_ready,
            S_HALT: machine.halted,
            S_SLEEP: sleeping,
            S_LOCKUP: machine.locked_up,
            S_SDE: machine.board.core.architecture >= 8,
            S_RETIRE_ST: self._has_run or (machine.running and not sleeping),
            S_RESET_ST: self._was_reset or machine.in_reset,
        }
        self._was_reset = False
        self._has_run = machine.running and not sleeping
        return self._control | sum(bit for bit, is_set in flags.items() if is_set)

    def _write_control(self, value: int) -> None:
        machine = self._machine
        if not value & C_DEBUGEN:
            value = 0
        self._control = value & (C_DEBUGEN | C_STEP | C_MASKINTS)
        machine.traps_changed()
        if machine.in_reset:
            self._halt_when_released = bool(value & C_HALT)
        elif value & C_HALT:
            self._halt_when_released = False
            if not machine.halted:
                machine.halt(HaltReason.REQUEST)
        elif machine.halted:
            self._halt_when_released = False
            self._has_run = True
            if value & C_STEP:
                machine.step()
            else:
                machine.resume()

    def _transfer_register(self, request: int) -> None:
        # On a running core the transfer never completes.
        self._register_ready = self._machine.halted
        if not self._register_ready:
            return
        if request & DCRSR_WRITE:
            self._machine.write_register(request & DCRSR_SELECTOR, self._data)
        else:
            self._data = self._machine.read_register(request & DCRSR_SELECTOR)

    def _sample_pc(self) -> int:
        if self._machine.halted or self._machine.in_reset:
            return WORD_MASK
        return self._machine.read_register(Register.PC)
