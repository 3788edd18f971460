"""What the code says about interrupts, where one look at the core cannot."""

import re
from itertools import islice

from firmhand.firmware import scb
from firmhand.firmware.faults.dead_ends import is_default_handler
from firmhand.firmware.thumb.call_graph import call_graph
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.paths import MAX_INSTRUCTIONS, never_returns, walk_function
from firmhand.firmware.unwind import unwind
from firmhand.model.target import Stopped

# CPSIE, or MSR to PRIMASK, BASEPRI or FAULTMASK; and CPSID.
_UNMASKING = re.compile(rb"[\x61-\x63]\xb6|[\x80-\x8f]\xf3[\x10\x11\x13]\x88")
MASKING = re.compile(rb"[\x71-\x73]\xb6")
_UNMASKING_TEXT = re.compile(r"cpsie|svc|msr\S* (primask|basepri,|faultmask)")
_MAX_FRAMES = 16


def is_unhandled(code: Code, number: int, vector: int | None) -> bool:
    """Whether a vector leads to the default handler, or to no code at all."""
    if vector is None:
        return False
    if not vector & 1 or not code.could_be_code(vector - 1):
        return not vector & 1 or vector == 0xFFFF_FFFF
    return is_default_handler(code, number, vector - 1)


def forwards(code: Code, handler: int) -> bool:
    """Whether a handler jumps or calls through a pointer, as a bootloader does to pass it on."""
    body = code.function_at(handler)
    instructions = (step.instruction for step in walk_function(code, handler))
    return any(
        each.target_register not in (None, "lr")
        or ("pc" in each.written and each.operation in ("ldr", "mov"))
        or (each.is_branch and body is not None and (each.target or 0) not in body)
        for each in instructions
    )


def is_in_loop(code: Code, pc: int) -> bool:
    return any(pc in step.following for step in walk_function(code, pc))


def handler_never_returns(code: Code, stop: Stopped) -> bool:
    return any(never_returns(code, pc) for pc in _resume_addresses(code, stop))


def may_unmask(code: Code, stop: Stopped) -> bool:
    """Whether a halted core could ever come to an instruction that lowers a mask."""
    graph = call_graph(code.program)
    unmasking = graph.holding(_UNMASKING)
    for pc in _resume_addresses(code, stop):
        steps = list(walk_function(code, pc))
        instructions = [step.instruction for step in steps]
        if not 0 < len(steps) < MAX_INSTRUCTIONS or any(
            _UNMASKING_TEXT.match(i.text) for i in instructions
        ):
            return True
        targets = {each.target for each in instructions if each.target is not None}
        calls = [each.target for each in instructions if each.is_call]
        if graph.reached_from(targets - {pc}) & unmasking:
            return True
        if any(call not in graph.bodies for call in calls) and (unmasking or not graph.live):
            return True
        if not any(step.leaves for step in steps):
            return False
    return bool(unmasking) or not graph.live


def _resume_addresses(code: Code, stop: Stopped) -> list[int]:
    """Where each function on the stack goes on, as far as the start of the active handler."""
    active = scb.exception_of(stop)
    addresses = []
    for frame in islice(unwind(stop, code.program).frames, _MAX_FRAMES):
        call = frame.call
        if call.guessed or call.pc is None or call.exception != active:
            break
        if not frame.inlined and not call.tail_call:
            addresses.append(call.pc & ~1)
    return addresses
