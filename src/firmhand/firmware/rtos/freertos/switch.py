"""Where a port saves a task's registers, learnt by following its PendSV handler.

Ports, their versions and their options (FPU, MPU, TrustZone, PAC) all save different things, and
nothing in the debug information says which. The instructions do.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from firmhand.firmware.frame_rules import CALLEE_SAVED
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.instruction import Instruction
from firmhand.firmware.thumb.state import Loaded, State, Sum, Value, constant_of

_MAX_INSTRUCTIONS = 100
_TASK, _CONTEXT, _PSP = Sum("task"), Sum("context"), "psp"


@dataclass(frozen=True)
class SavedLayout:
    """Offsets count from the pointer that is the first member of a task's control block."""

    registers: dict[str, int]  # by the names that they had in the handler, so "lr" is EXC_RETURN
    frame: int | None  # the exception frame's; None where "psp" is among the registers instead
    frame_copy: dict[int, int]  # newer MPU ports restore the frame's words from a copy
    basepri: int | None  # which the handler sets before it calls the scheduler


def saved_layout(code: Code, handler: int, current: int, *, with_fpu: bool) -> SavedLayout | None:
    """`current` is the address of pxCurrentTCB. None if that code saves no task."""
    state, basepri = State(), None
    for instruction in _until_the_scheduler(code, handler, with_fpu):
        if instruction.text.startswith("msr basepri"):
            basepri = constant_of(state[instruction.operands[-1]])
        state = state.after(instruction, code)
        named = {name: _named(value, current) for name, value in state.registers.items()}
        if instruction.operation == "mrs":
            named[str(instruction.operands[0])] = Sum(instruction.text.split()[-1].lower())
        state = replace(state, registers=named)
    top = state.memory.get(_TASK)
    if not isinstance(top, Sum):
        return None
    registers, frame_copy = {}, {}
    for slot, value in state.memory.items():
        if slot.register != top.register:
            continue
        if isinstance(value, Sum) and not value.offset:
            registers[str(value.register)] = slot.offset - top.offset
        elif isinstance(value, Loaded) and value.address.register == _PSP:
            frame_copy[value.address.offset] = slot.offset - top.offset
    frame = -top.offset if top.register == _PSP else None
    if not registers.keys() >= {*CALLEE_SAVED} or (frame is None and _PSP not in registers):
        return None
    return SavedLayout(registers, frame, frame_copy, basepri)


def _named(value: Value, current: int) -> Value:
    """The two pointers that a handler loads get names, so that stores through them are kept."""
    if isinstance(value, Loaded) and constant_of(value.address) == current:
        return _TASK
    return _CONTEXT if value == Loaded(_TASK) else value


def _until_the_scheduler(code: Code, address: int, with_fpu: bool) -> Iterator[Instruction]:
    """The path of a task that is not in Secure code. Ports use IT only to test for an FPU frame."""
    skips: list[bool] = []
    for _ in range(_MAX_INSTRUCTIONS):
        instruction = code.at(address)
        if instruction is None or instruction.is_call or instruction.target_register:
            return
        address = instruction.end
        if instruction.operation == "it":
            pattern, condition = instruction.text.split()
            passes = with_fpu == (condition == "eq")
            skips = [passes != (letter == "t") for letter in pattern[1:]]
        elif skips and skips.pop(0):
            continue
        elif instruction.target is None:
            yield instruction
        elif instruction.operation == "cbz" or not instruction.is_conditional:
            address = instruction.target
