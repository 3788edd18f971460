"""Places where firmware gives up without a fault: assertions, abort and default handlers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from firmhand.firmware import scb
from firmhand.firmware.dwarf.entries import Die
from firmhand.firmware.faults.report import Finding
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.paths import branches_into, never_returns, walk_function
from firmhand.firmware.thumb.state import State, constant_of
from firmhand.firmware.unwind.frames import Frame

MAX_EXPRESSION_BYTES = 120
MAX_LINES_NAMED = 6
MAX_SPIN_INSTRUCTIONS = 4
_ASSERTION_MACRO = re.compile(r"\w*assert\w*\s*\(", re.IGNORECASE)
_COMMENT = re.compile(r"//.*|/\*.*?(\*/|$)")
_DEFAULT_HANDLER = re.compile(r"default|dummy|unhandled|unused|spurious|blocking", re.IGNORECASE)


class DeadEnd(NamedTuple):
    kind: str
    cause: str
    summary: str
    line_argument: str | None = None  # the registers in which the caller passes these
    expression_argument: str | None = None


ASSERTION = DeadEnd("Assertion", "assertion_failed", "an assertion failed")
_PANIC = DeadEnd("Abort", "panic", "the program panicked")
DEAD_ENDS = {
    "__assert_func": ASSERTION._replace(line_argument="r1", expression_argument="r3"),
    "__assert_fail": ASSERTION._replace(line_argument="r2", expression_argument="r0"),
    "__aeabi_assert": ASSERTION._replace(line_argument="r2", expression_argument="r0"),
    **dict.fromkeys(("__assert", "__assert_no_args", "assert_failed"), ASSERTION),
    **dict.fromkeys(("vAssertCalled", "assert_post_action", "assert_nrf_callback"), ASSERTION),
    **dict.fromkeys(("mbed_assert_internal", "rt_assert_handler"), ASSERTION),
    **dict.fromkeys(("rust_begin_unwind", "core::panicking::panic_fmt"), _PANIC),
    "exit": DeadEnd("Abort", "program_exited", "main returned, or exit() was called"),
    "abort": DeadEnd("Abort", "abort_called", "abort() was called"),
    "std::terminate": DeadEnd("Abort", "terminate_called", "std::terminate() was called"),
    "__cxa_pure_virtual": DeadEnd("Abort", "pure_virtual_call", "a pure virtual method was called"),
    "__stack_chk_fail": DeadEnd("Abort", "stack_smashed", "a buffer overran the stack's canary"),
    **dict.fromkeys(
        ("Error_Handler", "_Error_Handler", "app_error_fault_handler"),
        DeadEnd("Abort", "error_handler", "the firmware stopped in its error handler"),
    ),
    "vApplicationStackOverflowHook": DeadEnd(
        "Abort", "stack_overflow", "FreeRTOS found that a task overflowed its stack"
    ),
    "vApplicationMallocFailedHook": DeadEnd("Abort", "out_of_memory", "the FreeRTOS heap ran out"),
    "prvTaskExitError": DeadEnd(
        "Abort", "task_returned", "a FreeRTOS task's function returned, without vTaskDelete(NULL)"
    ),
}
_THROWN = DeadEnd("Abort", "uncaught_exception", "a C++ exception was not caught")
# These are no dead ends, but lie between one and the code that is to blame.
_LEADING_THERE = {
    "__cxa_throw": _THROWN,
    "__cxa_rethrow": _THROWN,
    "core::panicking::panic_bounds_check": _PANIC._replace(
        summary="the program panicked: index out of bounds"
    ),
}
_RUNTIME = ("core::", "std::__throw_", "app_error_handler")


def explain_dead_end(
    code: Code, frames: Sequence[Frame], *, trapped: bool = False
) -> tuple[str, Finding] | None:
    """The kind of crash and its finding, if these frames, innermost first, are in a dead end."""
    found: tuple[int, DeadEnd] | None = None
    for index, frame in enumerate(frames):
        if frame.call.guessed or (frame.interruption and found):
            break
        name = dead_end_name(frame.place.function, frame.scopes) if frame.place else ""
        if name in DEAD_ENDS and (found or trapped or _is_stuck(code, frame, frames[:index])):
            found = index, DEAD_ENDS[name]
        elif found and name in _LEADING_THERE:
            found = index, _LEADING_THERE[name]
        elif found and index == found[0] + 1 and name.startswith(_RUNTIME):
            found = index, found[1]
    if found is None:
        return None
    index, dead_end = found
    caller = frames[index + 1] if index + 1 < len(frames) else None
    finding = Finding(dead_end.cause, dead_end.summary, culprit=index + bool(caller))
    if caller and dead_end.line_argument:
        finding = _with_arguments(code, finding, dead_end, caller)
    elif caller:
        finding = unless_shared(code, finding, frames[index + 1 :])
    return dead_end.kind, finding


def unless_shared(code: Code, finding: Finding, frames: Sequence[Frame]) -> Finding:
    """Compilers merge identical dead ends, and the line table then names just one of them."""
    call = frames[0].call
    made = None if call.is_exact else code.call_before((call.pc or 0) | 1)
    goal = made.address if made else call.pc or 0
    function = code.function_at(goal)
    depth = sum(frame.call is call for frame in frames)
    branches = branches_into(code, function.start, goal) if function else []
    nests = [code.program.activations(branch) for branch in branches]
    lines = sorted({line for nest in nests if (line := nest[-depth:][0].place.line)})
    if len(lines) < 2:
        return finding
    shared = f"which check failed, since those on lines {_listed(lines)} all lead to this code"
    return replace(finding, unknown=(shared,), is_placed=False)


def is_default_handler(code: Code, number: int, handler: int) -> bool:
    """A handler that never returns, and that was not written for this exception."""
    if number < scb.NMI or number in scb.FAULTS or not never_returns(code, handler):
        return False
    image = code.program.image_at(handler)
    aliases = image.symbols.starting_at(handler) if image else []
    if len(aliases) > 2 or any(_DEFAULT_HANDLER.search(alias.name) for alias in aliases):
        return True
    # One that does real work before it spins may be waiting for a reset or for power to fail.
    instructions = [step.instruction for step in walk_function(code, handler)]
    stores = [found.access for found in instructions if found.access and found.access.is_store]
    return not any(found.is_call for found in instructions) and all(s.base == "sp" for s in stores)


def spins_in_assertion(code: Code, pc: int) -> bool:
    """Macros such as FreeRTOS's configASSERT call nothing, but loop on the spot."""
    steps = list(islice(walk_function(code, pc), MAX_SPIN_INSTRUCTIONS + 1))
    if not 0 < len(steps) <= MAX_SPIN_INSTRUCTIONS:
        return False
    if any(step.leaves or step.instruction.is_call or step.instruction.access for step in steps):
        return False
    text = code.program.source_line(code.program.place(pc)).text
    return bool(text and _ASSERTION_MACRO.search(_COMMENT.sub("", text)))


def dead_end_name(function: str | None, scopes: Sequence[Die]) -> str:
    """Rust's panic handler may be called anything, but the linker knows it by one name."""
    linker_name = scopes[0].text("linkage_name") if scopes else None
    is_handler = "rust_begin_unwind" in f"{function} {linker_name}"
    return "rust_begin_unwind" if is_handler else (function or "").removeprefix("__cxxabiv1::")


def _listed(lines: Sequence[int]) -> str:
    more = " and others" if len(lines) > MAX_LINES_NAMED else ""
    return ", ".join(map(str, lines[:MAX_LINES_NAMED])) + more


def _is_stuck(code: Code, frame: Frame, callees: Sequence[Frame]) -> bool:
    """Some projects' error hooks log and return."""
    if frame.call.tail_call:
        frame = callees[-1]
    function = code.function_at(frame.call.lookup_pc or 0)
    starts = [function.start if function else None, (callees[0] if callees else frame).call.pc]
    if frame.inlined:
        starts = [frame.call.pc]
    return any(start is not None and never_returns(code, start) for start in starts)


def _with_arguments(code: Code, finding: Finding, dead_end: DeadEnd, caller: Frame) -> Finding:
    """The registers are long overwritten, but the caller's code shows what it passed."""
    made = code.call_before((caller.call.pc or 0) | 1)
    function = code.function_at(made.address) if made else None
    if not (made and function):
        return finding

    def arguments(state: State) -> tuple[int | None, int | None]:
        line, expression = dead_end.line_argument, dead_end.expression_argument
        return constant_of(state[line]), constant_of(state[expression])

    steps = walk_function(code, function.start, distinguish=arguments)
    passed = {arguments(step.state) for step in steps if step.instruction == made}
    if len(passed) > 1:
        lines = sorted({line for line, _ in passed if line})
        shared = f"the compiler shares one call between lines {_listed(lines)}"
        return replace(finding, unknown=(f"which assertion, since {shared}",), is_placed=False)
    text = next((code.string(at, MAX_EXPRESSION_BYTES) for _, at in passed if at), None)
    return replace(finding, summary=f"assert({text}) failed") if text else finding
