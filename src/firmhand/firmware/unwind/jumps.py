"""Transfers that leave no frame: tail calls, and jumps to where there is no code."""

from dataclasses import dataclass, replace

from firmhand.firmware import scb
from firmhand.firmware.frame_rules import CALLEE_SAVED
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.instruction import Instruction
from firmhand.firmware.thumb.paths import walk_function
from firmhand.firmware.unwind.frames import Call

# Erased flash and zeroed RAM are valid instructions, so a core may run on before it faults.
MAX_RUN_ON_BYTES = 0x100000


@dataclass(frozen=True)
class WildJump:
    """How a core came to run where there is no function, or without the Thumb bit."""

    pointer: int | None  # the function pointer that was called; None where no call explains it


def wild_jump(code: Code, call: Call) -> WildJump | None:
    pc, xpsr = call.pc, call.registers.register("xpsr")
    if not call.is_exact or pc is None:
        return None
    in_thumb_state = xpsr is None or xpsr & scb.XPSR_THUMB
    if in_thumb_state and code.could_be_code(pc) and code.at(pc):
        return None
    made = code.call_before(call.registers.register("lr") or 0)
    if made is None:
        return WildJump(None)
    if made.target is not None and made.target == pc:
        return WildJump(pc)
    for jump in [made] if made.target is None else _exits(code, made.target):
        name = jump.target_register
        pointer = call.registers.register(name) if name and name != "lr" else None
        if pointer is None:
            continue
        ran_on = 0 <= pc - (pointer & ~1) < MAX_RUN_ON_BYTES and pointer & 1 and in_thumb_state
        if pointer & ~1 == pc or (ran_on and not code.could_be_code(pointer & ~1)):
            return WildJump(pointer)
    return WildJump(None)


def tail_caller(code: Code, callee: Call, caller: Call) -> Call | None:
    """The function that `caller` really called, where that one jumped on to `callee`."""
    made = code.call_before(caller.pc | 1) if caller.pc else None
    if made is None or made.target is None or callee.lookup_pc is None:
        return None
    called, running = code.function_at(made.target), code.function_at(callee.lookup_pc)
    if called is None or callee.lookup_pc in called or code.is_glue(made.target):
        return None
    exits = _exits(code, made.target)
    jumps = [jump for jump in exits if running and jump.target == running.start] or [
        jump
        for jump in exits
        if jump.target is not None or jump.target_register not in (None, "lr")
    ]
    if not jumps or code.is_glue(callee.lookup_pc):
        return None
    # With several ways out the function is certain but the line is not: its start stands in.
    pc = jumps[0].end if len(jumps) == 1 else called.start
    view = caller.registers.with_registers({**dict.fromkeys(CALLEE_SAVED), "pc": pc})
    return replace(caller, registers=view, tail_call=True, is_exact=len(jumps) > 1)


def _exits(code: Code, entry: int) -> list[Instruction]:
    return list(dict.fromkeys(s.instruction for s in walk_function(code, entry) if s.leaves))
