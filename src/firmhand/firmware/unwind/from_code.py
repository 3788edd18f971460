"""Frame rules worked out from the instructions.

Assembly has no unwind tables, a naked function has empty ones, and neither Clang nor GCC for the
Cortex-M0 describes an epilogue.
"""

from collections.abc import Iterable

from firmhand.firmware.frame_rules import CALLEE_SAVED, FrameRules, InRegister, OnStack, Rule
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.instruction import Instruction
from firmhand.firmware.thumb.paths import Step, walk_function
from firmhand.firmware.thumb.state import Loaded, State, Sum, Value

MAX_EPILOGUE_INSTRUCTIONS = 24
_RECOVERED = (*CALLEE_SAVED, "lr", *(f"s{number}" for number in range(16, 32)))
_FRAME_REGISTERS = ("sp", "r7", "r11")


def rules_since_entry(steps: Iterable[Step], pc: int) -> FrameRules | None:
    """From what a function did between its entry, where `steps` start, and pc."""
    state = next((step.state for step in steps if step.instruction.address == pc), None)
    if state is None:
        return None
    for register in _FRAME_REGISTERS:
        value = state[register]
        if isinstance(value, Sum) and value.register == "sp" and value.offset <= 0:
            saved = {name: _where_kept(state, name) for name in _RECOVERED}
            return FrameRules(register, -value.offset, saved)
    return None


def frame_bytes(code: Code, entry: int) -> int:
    """The most stack that a function takes for itself."""
    pointers = (step.state["sp"] for step in walk_function(code, entry))
    return max((-sp.offset for sp in pointers if isinstance(sp, Sum)), default=0)


def exit_ahead(code: Code, pc: int) -> tuple[Instruction, State] | None:
    """The return or tail call that follows pc with no call between, and the state after it."""
    state, function = State(), code.function_at(pc)
    for _ in range(MAX_EPILOGUE_INSTRUCTIONS):
        instruction = code.at(pc)
        if not instruction or instruction.is_call or instruction.operation in ("tbb", "tbh", "udf"):
            return None
        # Where there is a condition, this takes the path on which it holds in an IT block, and
        # fails in a branch. Any real path gives the same answer.
        if instruction.operation == "it" and "e" in instruction.text.split()[0]:
            return None
        state, target = state.after(instruction, code), instruction.target
        if target is None and (instruction.target_register or "pc" in instruction.written):
            return instruction, state
        pc = instruction.end if target is None or instruction.is_conditional else target
        if function and pc not in function:
            entered = code.function_at(pc)
            is_tail_call = pc == target and entered and entered.start == pc and not code.is_glue(pc)
            return (instruction, state) if is_tail_call else None
    return None


def rules_until_exit(leaving: Instruction, state: State) -> FrameRules | None:
    """From what is still to be done. None for a jump that could be a return, a call or a switch."""
    sp = state["sp"]
    if leaving.target is not None or leaving.target_register == "lr":
        return_address = state["lr"]
    elif leaving.access and leaving.access.base == "sp":
        return_address = state.registers["pc"]
    else:
        return None
    if not isinstance(sp, Sum) or sp.register is None:
        return None
    saved = {name: _where_found(state[name], sp) for name in _RECOVERED}
    saved["lr"] = _where_found(return_address, sp)
    return FrameRules(sp.register, sp.offset, saved) if saved["lr"] else None


def _where_kept(state: State, name: str) -> Rule:
    sp = state["sp"]
    lowest = sp.offset if isinstance(sp, Sum) and sp.register == "sp" else None
    for slot, value in state.memory.items():
        if (
            value == Sum(name)
            and slot.register == "sp"
            and (lowest is None or slot.offset >= lowest)
        ):
            return OnStack(slot.offset)
    # Another path here may have made calls, so a copy of LR is safer than LR itself.
    order = (*state.registers, name) if name == "lr" else (name, *state.registers)
    holders = (holder for holder in order if state[holder] == Sum(name))
    return next(map(InRegister, holders), None)


def _where_found(value: Value, cfa: Sum) -> Rule:
    if isinstance(value, Loaded) and value.address.register == cfa.register:
        return OnStack(value.address.offset - cfa.offset)
    if isinstance(value, Sum) and value.register and not value.offset:
        return InRegister(value.register)
    return None
