"""Whether a running core has crashed, told without halting it."""

from weakref import WeakKeyDictionary

from firmhand.firmware import scb
from firmhand.firmware.faults.dead_ends import (
    DEAD_ENDS,
    dead_end_name,
    is_default_handler,
    spins_in_assertion,
)
from firmhand.firmware.peripherals.naming import exception_name
from firmhand.firmware.program import Program
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.paths import never_returns, walk_function
from firmhand.firmware.unwind.walk import LOCKUP_ADDRESSES
from firmhand.model.target import Memory

# SHCSR shows a fault handler that an interrupt has pre-empted.
_ACTIVE_BITS = {scb.MEM_MANAGE: 0, scb.BUS_FAULT: 1, scb.USAGE_FAULT: 3, scb.SECURE_FAULT: 4}
_EXITS = ("_exit", "_Exit", "_sys_exit")
# Places that the ELF alone shows to be no dead end. Every poll and call asks, and a walk is slow.
_harmless: WeakKeyDictionary[Program, set[int]] = WeakKeyDictionary()


class _Watched:
    def __init__(self, memory: Memory) -> None:
        self._memory, self.was_read = memory, False

    def read(self, address: int, length: int) -> bytes:
        self.was_read = True
        return self._memory.read(address, length)


def look_for_crash(memory: Memory, program: Program, sampled_pc: int | None) -> str | None:
    """A few words that can follow "in", such as "the HardFault handler"; None if all seems well.

    A failed assertion shows only in `sampled_pc`, which cores without DWT_PCSR cannot give.
    """
    system, code = scb.Scb.read(memory), Code(memory, program)
    number = system.active_exception
    faults = [number] if number in scb.FAULTS else []
    faults += [fault for fault, bit in _ACTIVE_BITS.items() if system.shcsr >> bit & 1]
    if faults:
        return f"the {scb.exception_name(faults[0])} handler"
    vector = system.vector(memory, number) if number else None
    if vector and is_default_handler(code, number, vector & ~1):
        return f"the default handler, for {exception_name(memory, number)}"
    if sampled_pc == LOCKUP_ADDRESSES[0]:
        return "lockup"
    harmless = _harmless.setdefault(program, set())
    if sampled_pc is None or (pc := sampled_pc & ~1) in harmless:
        return None
    dead_end = _dead_end_at(Code(watched := _Watched(memory), program), pc)
    if dead_end is None and program.image_at(pc) and not watched.was_read:
        harmless.add(pc)
    return dead_end


def _dead_end_at(code: Code, pc: int) -> str | None:
    function = code.function_at(pc)
    if function is None or not never_returns(code, pc):
        return None
    if spins_in_assertion(code, pc):
        return f"a failed assertion in {code.program.place(pc)}"
    for activation in code.program.activations(pc):
        name = dead_end_name(activation.place.function, activation.scopes)
        if name in DEAD_ENDS:
            return f"{name}, which never returns"
        if name in _EXITS:
            return f"{name}, where abort and failed assertions end"
    for name in ("__assert_func", "abort"):
        for symbol in code.program.symbols_named(name):
            if any(
                s.instruction.target == function.start for s in walk_function(code, symbol.address)
            ):
                return f"{code.program.place(pc).name}, where {name} ends"
    return None
