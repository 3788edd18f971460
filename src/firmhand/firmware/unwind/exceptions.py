"""Crossing an exception: from a handler to the code that it interrupted."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from firmhand.firmware import scb
from firmhand.firmware.frame_rules import CALLEE_SAVED
from firmhand.firmware.thumb.code import Code, plain_word, read_plain
from firmhand.firmware.unwind.frames import CALLER_SAVED, Call, FrameView, Interruption, Stack
from firmhand.firmware.unwind.jumps import wild_jump
from firmhand.model.memory import ADDRESS_SPACE

BASIC_FRAME = ("r0", "r1", "r2", "r3", "r12", "lr", "pc", "xpsr")
FP_FRAME = (*(f"s{number}" for number in range(16)), "fpscr")
BASIC_FRAME_BYTES, _FP_BYTES, _SECURE_FP_BYTES, _CALLEE_BYTES = 0x20, 0x48, 0x40, 0x28
_XPSR_RESERVED = 0x00D00000
_FPCCR_LAZY_PENDING, _FPCCR_TREAT_AS_SECURE = 1, 1 << 26

# The bits of EXC_RETURN. ARMv7-M sets the three that concern security, as for Secure to Secure.
SECURE_HANDLER, PROCESS_STACK, THREAD, NO_FP, NO_CALLEE_FRAME, SECURE_STACK = (
    1 << bit for bit in (0, 2, 3, 4, 5, 6)
)
TO_MAIN_STACK, TO_PROCESS_STACK = 0xFFFFFFF9, 0xFFFFFFFD
_FUNCTION_RETURN = 0xFEFFFFFE


def is_exception_return(value: int) -> bool:
    return value & 0xFFFFFF82 == 0xFFFFFF80


def is_secure_return(value: int) -> bool:
    """FNC_RETURN, which Non-secure code finds in LR when Secure code has called it."""
    return value & ~1 == _FUNCTION_RETURN


class Exceptions:
    def __init__(self, code: Code) -> None:
        self._code = code

    @cached_property
    def system(self) -> scb.Scb:
        return scb.Scb.read(self._code.memory)

    def handler(self, number: int) -> int | None:
        vector = self.system.vector(self._code.memory, number)
        return None if vector is None else vector & ~1

    def stack_top(self, sp: int, *, overflowed: bool = False) -> int:
        """An address that the stack holding `sp` does not pass, whatever the linker calls it."""
        array = None if overflowed else self._code.program.symbol_at(sp)
        if array and array.kind == "object":
            return array.span.end
        top = self.system.vector(self._code.memory, 0) or 0
        return top if top >= sp else ADDRESS_SPACE

    def cross(self, handler: Call, exc_return: int) -> Call | None:
        """The interrupted code. `handler` holds the registers as they were on entering it."""
        candidates = [
            self._unstack(handler, exc_return, name, address)
            for name, address in self._stack_pointers(handler.registers, exc_return)
            if address is not None
        ]
        if len(candidates) > 1:
            likely = [call for call in candidates if self._is_plausible(call)]
            return (
                replace(likely[0], guessed=handler.guessed or len(likely) > 1) if likely else None
            )
        return candidates[0] if candidates else None

    def infer(self, handler: Call, stack: Stack, *, any_pc: bool = False) -> Call | None:
        """`cross`, for a handler that has lost EXC_RETURN, if that stack has a likely frame."""
        address = handler.sp if stack == "main" else handler.registers.register("psp")
        if not address or not (stacked := self._words(address, len(BASIC_FRAME))):
            return None
        *_, lr, pc, xpsr = stacked
        if pc & 1 or xpsr & _XPSR_RESERVED or (stack == "process" and xpsr & scb.EXCEPTION_NUMBER):
            return None
        if not xpsr & scb.XPSR_THUMB and not self._code.call_before(lr):
            return None
        exc_return = TO_MAIN_STACK if stack == "main" else TO_PROCESS_STACK
        if not self.system.is_baseline and self._fp_area == address + BASIC_FRAME_BYTES:
            exc_return &= ~NO_FP
        interrupted = self.cross(handler, exc_return)
        if interrupted is None or self._is_plausible(interrupted):
            return interrupted
        is_possible = any_pc and self._code.call_before(lr)
        return replace(interrupted, guessed=True) if is_possible else None

    def infer_overflowed(self, handler: Call) -> Call | None:
        """`infer`, where stacking failed and left no frame to recognise."""
        msp, psp = handler.sp or 0, handler.registers.register("psp") or 0
        if not self.stacking_failed(handler, psp) and not self.stacking_failed(handler, msp):
            return None
        # A handler that runs at all is more likely to have a sound main stack.
        refused = self.system.mmfar if self.system.cfsr & scb.CFSR_MMARVALID else psp
        on_process = psp and abs(refused - psp) < abs(refused - msp)
        interrupted = self.cross(handler, TO_PROCESS_STACK if on_process else TO_MAIN_STACK)
        return replace(interrupted, guessed=True) if interrupted else None

    def secure_caller(self, callee: Call) -> Call | None:
        """Secure code keeps the return address and the exception number on its own stack."""
        for name in ("msp_s",) if callee.exception else ("psp_s", "msp_s"):
            sp = callee.registers.register(name)
            if sp and (words := self._words(sp, 2)) and self._code.call_before(words[0] | 1):
                lost = dict.fromkeys((*CALLER_SAVED, *CALLEE_SAVED))
                values = {**lost, "pc": words[0] & ~1, "sp": sp + 8, name: sp + 8}
                return replace(callee, registers=callee.registers.with_registers(values))
        return None

    def stacking_failed(self, handler: Call, frame_address: int) -> bool:
        if handler.exception not in scb.FAULTS:
            return False
        if self.system.cfsr & (scb.CFSR_MSTKERR | scb.CFSR_STKERR):
            return True
        # A frame that would pass the limit is not written, and the stack pointer stops there.
        limits = ("msplim", "psplim", "msplim_s", "psplim_s", "msplim_ns", "psplim_ns")
        return bool(self.system.cfsr & scb.CFSR_STKOF) and any(
            handler.registers.register(limit) == frame_address for limit in limits
        )

    @cached_property
    def _fp_control(self) -> int:
        return scb.word_or_none(self._code.memory, scb.FPCCR) or 0

    @cached_property
    def _fp_area(self) -> int | None:
        return scb.word_or_none(self._code.memory, scb.FPCAR)

    def _stack_pointers(self, view: FrameView, exc_return: int) -> Iterator[tuple[str, int | None]]:
        if bool(exc_return & SECURE_STACK) == bool(exc_return & SECURE_HANDLER):
            on_process = exc_return & PROCESS_STACK and exc_return & THREAD
            yield ("psp", view.register("psp")) if on_process else ("msp", view.register("sp"))
            return
        # EXC_RETURN does not record which stack the other security state had chosen.
        state = "s" if exc_return & SECURE_STACK else "ns"
        for stack in ("psp", "msp") if exc_return & THREAD else ("msp",):
            yield f"{stack}_{state}", view.register(f"{stack}_{state}")

    def _unstack(self, handler: Call, exc_return: int, pointer: str, address: int) -> Call:
        slots, end = self._layout(exc_return, address)
        stacked = None if self.stacking_failed(handler, address) else self._saved(slots)
        values: dict[str, int | None] = {**dict.fromkeys(slots), **(stacked or {})}
        is_stacked = stacked is not None
        slots = slots if is_stacked else {}
        xpsr = values["xpsr"] or 0
        # Exception entry inserts a word to keep the stack 8-byte aligned, and records it in xPSR.
        end += 4 if xpsr & scb.XPSR_REALIGNED else 0
        if values["pc"]:
            values["pc"] &= ~1
        values = {**dict.fromkeys(CALLER_SAVED), **values, "sp": end, pointer: end}
        view = handler.registers.with_registers(values, slots)
        if not exc_return & NO_FP and "s0" not in slots and is_stacked:
            view = view.with_live(FP_FRAME)  # stacking is lazy, and no handler has used the FPU
        stack: Stack = "process" if pointer.startswith("psp") else "main"
        return Call(
            view,
            xpsr & scb.EXCEPTION_NUMBER,
            is_exact=True,
            interruption=Interruption(handler.exception, stack, address, end - address, is_stacked),
            guessed=handler.guessed,
        )

    def _saved(self, slots: dict[str, int]) -> dict[str, int] | None:
        """All or nothing, since each read that fails costs a probe many packets."""
        values = {}
        for name, slot in slots.items():
            if (value := plain_word(self._code.memory, slot)) is None:
                return None
            values[name] = value
        return values

    def _layout(self, exc_return: int, address: int) -> tuple[dict[str, int], int]:
        """Where each register is stacked, and where the frame ends."""
        slots: dict[str, int] = {}
        is_secure = exc_return & SECURE_STACK
        if is_secure and not (exc_return & NO_CALLEE_FRAME and exc_return & SECURE_HANDLER):
            slots |= _consecutive(CALLEE_SAVED, address + 8)
            address += _CALLEE_BYTES
        slots |= _consecutive(BASIC_FRAME, address)
        address += BASIC_FRAME_BYTES
        if exc_return & NO_FP:
            return slots, address
        size = _FP_BYTES
        if is_secure and self._fp_control & _FPCCR_TREAT_AS_SECURE:
            size += _SECURE_FP_BYTES
        if not (self._fp_control & _FPCCR_LAZY_PENDING and self._fp_area == address):
            slots |= _consecutive(FP_FRAME, address)
        return slots, address + size

    def _is_plausible(self, call: Call) -> bool:
        xpsr = call.registers.register("xpsr")
        if call.pc is None or xpsr is None or xpsr & _XPSR_RESERVED:
            return False
        jump = wild_jump(self._code, call)
        return jump is None or jump.pointer is not None

    def _words(self, address: int, count: int) -> tuple[int, ...] | None:
        data = read_plain(self._code.memory, address, 4 * count)
        return struct.unpack(f"<{count}I", data) if data else None


def _consecutive(names: tuple[str, ...], address: int) -> dict[str, int]:
    return {name: address + 4 * index for index, name in enumerate(names)}
