"""Exception entry and return, escalation and lockup (ARMv7-M manual, B1.5)."""

from firmhand.sim.architecture import (
    CONTROL_PROCESS_STACK,
    CONTROL_UNPRIVILEGED,
    WORD_MASK,
    XPSR_EXCEPTION,
    XPSR_IT,
    XPSR_THUMB,
    Fault,
    Register,
    Vector,
)
from firmhand.sim.builtin import system_control as scb
from firmhand.sim.builtin.bus import Bus
from firmhand.sim.builtin.nvic import Nvic
from firmhand.sim.builtin.registers import Registers
from firmhand.sim.errors import BusError

EXC_RETURN_PREFIX = 0xF000_0000

_TO_HANDLER, _TO_MAIN_STACK, _TO_PROCESS_STACK = 0xFFFF_FFF1, 0xFFFF_FFF9, 0xFFFF_FFFD
_FRAME = (0, 1, 2, 3, 12, Register.LR, Register.PC, Register.XPSR)
_FRAME_BYTES = 4 * len(_FRAME)
_XPSR_REALIGNED = 1 << 9
_HARD_FAULT_PRIORITY = -1


class LockupError(Exception):
    """A fault that not even the HardFault handler can take."""


class Exceptions:
    """Methods that enter an exception return its number."""

    def __init__(
        self, registers: Registers, bus: Bus, nvic: Nvic, control: scb.SystemControl
    ) -> None:
        self._registers = registers
        self._bus = bus
        self._nvic = nvic
        self._scb = control

    def reset(self) -> None:
        registers = self._registers
        registers.set_mode(0, 0)
        for selector in (*range(13), Register.PSP, Register.SPECIAL):
            registers[selector] = 0
        registers.set_xpsr(0)
        registers[Register.LR] = WORD_MASK
        registers[Register.SP] = self._bus.read(0, 4)
        self._jump(self._bus.read(4 * Vector.RESET, 4))

    def execution_priority(self, *, with_primask: bool = True) -> int:
        primask, basepri, faultmask = self._registers.masks()
        priorities = [self._nvic.active_priority()]
        if basepri:
            priorities.append(self._nvic.group_priority(basepri))
        if primask and with_primask:
            priorities.append(0)
        if faultmask:
            priorities.append(_HARD_FAULT_PRIORITY)
        return min(priorities)

    def raise_fault(self, fault: Fault, address: int | None = None) -> None:
        self._scb.words[scb.CFSR] |= fault.value
        if address is not None:
            self._scb.words[scb.CFSR] |= Fault.BFARVALID.value
            self._scb.words[scb.BFAR] = address
        # CFSR is MemManage's byte, then BusFault's, then UsageFault's halfword.
        byte = min((fault.bit_length() - 1) // 8, 2)
        self.raise_now(Vector(Vector.MEM_MANAGE + byte))

    def raise_now(self, vector: Vector, hard_fault_cause: int = scb.HFSR_FORCED) -> None:
        """Pend an exception that cannot wait: if it is disabled or outranked, it is a HardFault."""
        current = self.execution_priority()
        can_run = vector in self._nvic.enabled and self._nvic.priority_of(vector) < current
        if vector == Vector.HARD_FAULT or not can_run:
            if current <= _HARD_FAULT_PRIORITY:
                raise LockupError
            self._scb.words[scb.HFSR] |= hard_fault_cause
            vector = Vector.HARD_FAULT
        self._nvic.pending.add(vector)

    def enter(self, vector: int) -> int:
        """Stack the context and go to a handler: another one, if stacking fails."""
        registers = self._registers
        if registers.exception:
            exc_return = _TO_HANDLER
        else:
            on_process_stack = registers.control & CONTROL_PROCESS_STACK
            exc_return = _TO_PROCESS_STACK if on_process_stack else _TO_MAIN_STACK
        sp = registers[Register.SP]
        padding = sp & 4 if self._scb.words[scb.CCR] & scb.CCR_STKALIGN else 0
        frame = [registers[selector] for selector in _FRAME]
        frame[-1] |= _XPSR_REALIGNED if padding else 0
        sp = registers[Register.SP] = (sp - padding - _FRAME_BYTES) & WORD_MASK
        stored = [self._push(sp + 4 * index, word) for index, word in enumerate(frame)]
        if not all(stored):
            self.raise_fault(Fault.STKERR)
            return self._chain(exc_return)
        return self._activate(vector, exc_return)

    def leave(self, exc_return: int) -> int | None:
        """Return from the running handler; a bad return enters a fault handler instead."""
        registers, nvic = self._registers, self._nvic
        leaving = registers.exception
        is_valid = leaving in nvic.active
        nvic.deactivate(leaving)
        if leaving != Vector.NMI:
            registers.clear_faultmask()
        if exc_return == _TO_HANDLER:
            is_valid &= bool(nvic.active)
        else:
            may_nest = self._scb.words[scb.CCR] & scb.CCR_NONBASETHRDENA
            is_valid &= exc_return in (_TO_MAIN_STACK, _TO_PROCESS_STACK)
            is_valid &= bool(may_nest or not nvic.active)
        fault = self._unstack(exc_return) if is_valid else Fault.INVPC
        if fault is None:
            return None
        self.raise_fault(fault)
        return self._chain(exc_return)

    def _unstack(self, exc_return: int) -> Fault | None:
        registers = self._registers
        stack = Register.PSP if exc_return == _TO_PROCESS_STACK else Register.MSP
        sp = registers[stack]
        try:
            *values, xpsr = (self._bus.read(sp + 4 * index, 4) for index in range(len(_FRAME)))
        except BusError:
            return Fault.UNSTKERR
        if bool(xpsr & XPSR_EXCEPTION) != (exc_return == _TO_HANDLER):
            return Fault.INVPC
        padding = 4 if xpsr & _XPSR_REALIGNED else 0
        registers[stack] = (sp + _FRAME_BYTES + padding) & WORD_MASK
        selected = CONTROL_PROCESS_STACK if stack == Register.PSP else 0
        registers.set_mode(
            xpsr & XPSR_EXCEPTION, registers.control & CONTROL_UNPRIVILEGED | selected
        )
        registers.set_xpsr(xpsr & ~_XPSR_REALIGNED)
        for selector, value in zip(_FRAME[:-1], values, strict=True):
            registers[selector] = value
        return None

    def _push(self, address: int, word: int) -> bool:
        try:
            self._bus.write(address & WORD_MASK, 4, word)
        except BusError:
            return False
        return True

    def _chain(self, exc_return: int) -> int:
        """Go to the most urgent handler, on the frame that is already there."""
        return self._activate(self._nvic.most_urgent() or Vector.HARD_FAULT, exc_return)

    def _activate(self, vector: int, exc_return: int) -> int:
        try:
            handler = self._bus.read(self._scb.words[scb.VTOR] + 4 * vector, 4)
        except BusError:
            self._scb.words[scb.HFSR] |= scb.HFSR_VECTTBL
            if vector in (Vector.NMI, Vector.HARD_FAULT):
                raise LockupError from None
            return self._activate(Vector.HARD_FAULT, exc_return)
        self._nvic.activate(vector)
        self._registers.set_mode(vector, self._registers.control & CONTROL_UNPRIVILEGED)
        self._registers[Register.LR] = exc_return
        self._jump(handler)
        return vector

    def _jump(self, handler: int) -> None:
        xpsr = self._registers[Register.XPSR] & ~(XPSR_IT | XPSR_THUMB)
        self._registers.set_xpsr(xpsr | (XPSR_THUMB if handler & 1 else 0))
        self._registers[Register.PC] = handler
