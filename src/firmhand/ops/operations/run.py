"""halt, resume, step and reset"""

import time
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from firmhand.bench.linux.restarting import SWITCH_OF, Goal, Method
from firmhand.bench.mcu.breakpoints import Breakpoint
from firmhand.bench.mcu.stepping import By, Stepper, temporary
from firmhand.bench.mcu.stop_report import StopReport, report_stop
from firmhand.config.values import AnyCase
from firmhand.model.effects import Effect
from firmhand.model.groups import BOARDS, MCU
from firmhand.model.probe import ResetMethod
from firmhand.model.text import count as counted
from firmhand.model.text import printable
from firmhand.ops.arguments import Count, Location, Seconds, bad_argument, doc
from firmhand.ops.call import Target
from firmhand.ops.linux.reset import BOOT_TIMEOUT_S, Restarted, reset_linux
from firmhand.ops.mcu.attaching import attach_to_control
from firmhand.ops.operations.breakpoints import resolve
from firmhand.ops.operations.switches import set_switch
from firmhand.ops.registry import Result, operation

MAX_STEPS = 10_000
_UNTIL_WAIT_S = 10.0
_BREAKPOINT_WAIT_S = 2.0
_POLL_S = 0.01
_TRACE_SHOWN = 200
_LINUX_METHODS: dict[str, Method] = {
    "system": "soft",
    "soft": "soft",
    "hardware": "relay",
    "relay": "relay",
    "power": "power",
}


@dataclass(frozen=True)
class Ran(Result):
    summary: str
    stop: StopReport | None = None
    reached: bool = True
    trace: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return self.reached

    def text(self) -> str:
        text = self.stop.text(self.summary) if self.stop else self.summary
        return "\n".join([text, *(["lines passed:", *self.trace] if self.trace else [])])


@operation(Effect.CONTROL, groups=MCU, idempotent=True)
def halt(target: Target) -> Ran:
    """Stop the core and freeze its watchdogs. Motors, radios and USB may not survive a stop."""
    has_attached = attach_to_control(target)
    mcu = target.control("halt the core")
    was_halted = mcu.is_halted and not has_attached
    mcu.halt()
    if was_halted:
        return Ran(
            f"It was halted already, for {mcu.cause.summary}; {mcu.halt_note}.", report_stop(mcu)
        )
    target.call.changed = "The core was halted."
    target.board.set_mark(settled=True)
    return Ran(f"Halted; {mcu.halt_note}.", report_stop(mcu))


@operation(Effect.CONTROL, groups=MCU)
def resume(
    target: Target,
    until: Annotated[Location | None, doc("A function, file.c:42 or address.")] = None,
    *,
    timeout_s: Annotated[
        Seconds | None,
        doc("Default 10 with `until`, 2 with breakpoints."),
    ] = None,
) -> Ran:
    """Let the core run, and report where it stops. After the timeout it runs on."""
    attach_to_control(target)
    mcu = target.mcu
    if until is None:
        if not mcu.is_halted and timeout_s is None:
            return Ran("The core was not halted.")
        default_s = _BREAKPOINT_WAIT_S if mcu.breakpoints.in_force else 0
        if mcu.is_halted:
            target.control("start the core")
        return _run(target, default_s if timeout_s is None else timeout_s, None)
    goal = Breakpoint("execute", until.strip())
    resolve(target, goal)
    target.control(f"run the core to {printable(until)}, and halt it there")
    with temporary(mcu, goal):
        try:
            mcu.arm()
            return _run(target, _UNTIL_WAIT_S if timeout_s is None else timeout_s, goal)
        finally:
            target.lease(even_if_cancelled=True)


def _run(target: Target, timeout_s: float, goal: Breakpoint | None) -> Ran:
    mcu = target.mcu
    # A crash ends the wait, unless it is an old one or a catch is about to halt the core for it.
    ignores_crash = _has_crashed(target) or any(b.on == "fault" for b in mcu.breakpoints.in_force)
    if mcu.is_halted:
        target.run()
    deadline = target.call.deadline.renewed(timeout_s)
    while (
        not mcu.is_halted and not deadline.passed() and (ignores_crash or not _has_crashed(target))
    ):
        target.release()  # so that another caller can halt it, or send what it waits for
        time.sleep(_POLL_S)
        mcu = target.mcu
    missed = f" It did not reach {printable(goal.at)}." if goal else ""
    if mcu.is_halted:
        stop = report_stop(mcu)
        if goal and stop.pc in goal.addresses:
            return Ran(
                f"Reached {printable(goal.at)}{f' ({goal.remark})' if goal.remark else ''}.", stop
            )
        return Ran(f"Stopped for {stop.summary}.{missed}", stop, reached=goal is None)
    if _has_crashed(target):
        return Ran(
            f"Resumed, and it has {mcu.state}.{missed} Call `diagnose`.", reached=goal is None
        )
    if goal:
        return Ran(f"timeout: it runs on after {timeout_s:g} s.{missed}", reached=False)
    waited = f' It has not stopped in {timeout_s:g} s; `wait_for` state="halted" waits on.'
    return Ran("Resumed." + (waited if timeout_s else ""))


def _has_crashed(target: Target) -> bool:
    state = target.board.mcu.state
    return bool(state and state.crash)


@operation(Effect.CONTROL, groups=MCU)
def step(
    target: Target,
    by: Annotated[By, AnyCase, doc("line enters calls; over does not.")] = "line",
    count: Annotated[Count, Field(ge=1, le=MAX_STEPS)] = 1,
    *,
    trace: Annotated[bool, doc("List the lines passed.")] = False,
    timeout_s: Seconds = 10,
) -> Ran:
    """Step a halted core. Interrupts wait, except within a call or loop run at full speed."""
    target.mcu.stopped()
    mcu = target.control("step the core")
    if by != "instruction" and mcu.firmware().warning:
        raise mcu.firmware().mismatch_error()
    target.board.listen()
    target.board.set_mark()
    stepper = Stepper(mcu, target.call.deadline.renewed(timeout_s))
    done = stepper.step(by, count)
    stop = report_stop(mcu)
    lines = [f"  {place}" for place in stepper.passed] if trace else []
    if len(lines) > _TRACE_SHOWN:
        lines[_TRACE_SHOWN // 2 : -_TRACE_SHOWN // 2] = [
            f"  ... {len(lines) - _TRACE_SHOWN:,} more"
        ]
    if done == count:
        return Ran(
            f"Stepped {by}" + (f" {count:,} times." if count > 1 else "."), stop, trace=lines
        )
    summary = f"Stopped for {stop.summary}" + (f", after {counted(done, 'step')}." if done else ".")
    return Ran(summary, stop, stop.reason != "timeout", lines)


@operation(Effect.CONTROL, groups=BOARDS)
def reset(
    target: Target,
    method: Annotated[
        Literal[ResetMethod, Method] | None,
        AnyCase,
        doc("Default: system; on Linux the first of soft, relay, power."),
    ] = None,
    *,
    into: Annotated[
        Literal[Goal, "halt"], AnyCase, doc("halt stops at the first instruction.")
    ] = "run",
    timeout_s: Annotated[Seconds, doc("For Linux to boot.")] = BOOT_TIMEOUT_S,
) -> Ran | Restarted:
    """Reset the board; on Linux, wait for the boot. Wipes out a crash: `diagnose` first."""
    config = target.board.config
    is_for_core = into == "halt" or (config.has_probe and method in ("system", "hardware"))
    if config.is_linux and not is_for_core:
        assert into != "halt"
        return reset_linux(target, _LINUX_METHODS[method] if method else None, into, timeout_s)
    is_by_switch = method in ("relay", "power")
    if into not in ("run", "halt") or (into == "halt" and is_by_switch):
        raise bad_argument(
            f"{target.board.name} cannot be reset into {into}{' by a switch' * is_by_switch}.",
            "" if into == "halt" else "If it runs Linux, set `linux = true` in the project file.",
        )
    if method in ("relay", "power"):
        return Ran(set_switch(target, SWITCH_OF[method], "pulse").summary)
    attach_to_control(target)
    mcu = target.control("reset the chip")
    target.board.listen()
    mcu.reset_and_halt("hardware" if method == "hardware" else "system")
    target.call.changed = "The chip was reset."
    if into == "halt":
        target.board.set_mark(settled=True, new_line=True)
        return Ran(f"Reset, and halted; {mcu.halt_note}.", report_stop(mcu))
    target.run_from_reset()
    if mcu.is_halted:
        return Ran(f"Reset, and stopped for {mcu.cause.summary}.", report_stop(mcu))
    return Ran("Reset.")
