"""`reset` for a Linux board: choose how, ask, and report what was seen."""

import time
from dataclasses import dataclass, replace

from firmhand.bench import waiting
from firmhand.bench.flasher.usb import UsbWatch
from firmhand.bench.linux.restarting import SWITCH_OF, Goal, Method, Outcome, Restarter
from firmhand.bench.linux.tracker import State
from firmhand.config.programs import ssh_text
from firmhand.config.switches import MASKROM, POWER, RECOVERY, RESET
from firmhand.model.errors import NOTHING_CHANGED, FirmhandError
from firmhand.model.events import Event
from firmhand.model.text import count
from firmhand.ops.call import Target
from firmhand.ops.events import quoted
from firmhand.ops.registry import Result
from firmhand.ops.switching import is_unpowered, permit_switching, switch_of

BOOT_TIMEOUT_S = 120.0
_OBSERVE_S = 15.0
_LINES_SHOWN = 8
_WAYS: dict[Method, str] = {
    "soft": "a soft reboot",
    "relay": "the reset switch",
    "power": "a power cycle",
}
_PLACES: dict[Goal, str] = {
    "run": "Linux",
    "shell": "a shell",
    "uboot": "U-Boot",
    "maskrom": "maskrom",
    "recovery": "recovery",
}


@dataclass(frozen=True)
class Restarted(Result):
    method: Method
    into: Goal
    reached: bool
    confirmed: bool
    attempts: int
    seconds: float
    summary: str
    last_lines: list[Event]

    @property
    def ok(self) -> bool:
        return self.reached

    def text(self) -> str:
        return "\n".join([self.summary, *map(quoted, self.last_lines)])


def restarter_for(target: Target) -> Restarter:
    target.require_console()
    target.lease()
    call, bench = target.call, target.call.bench

    def admit() -> None:
        if call.changed == NOTHING_CHANGED:
            call.changed = "The board was restarted."

    return Restarter(target.board, bench.switches, bench.journal, call.deadline, admit)


def hard_method(target: Target) -> Method | None:
    """The reset switch spares the supply, but cannot start a board that has none."""
    switches = target.board.config.switches
    if RESET in switches and not is_unpowered(target):
        return "relay"
    return "power" if POWER in switches else None


def _takes_commands(target: Target) -> bool:
    board = target.board
    board.listen()
    if not (board.linux and board.console and board.console.is_open):
        return False
    state = board.linux.observe(target.call.deadline.renewed(_OBSERVE_S))
    can_log_in = state == State.LOGIN and board.config.login_user is not None
    return can_log_in or state in (State.ACTIVE, State.UBOOT)


def _choose(target: Target, method: Method | None, into: Goal) -> Method:
    holds_button = into in (MASKROM, RECOVERY)
    if method and method != "soft":
        return method
    if not holds_button and _takes_commands(target):
        return "soft"
    if method is None and (hard := hard_method(target)):
        return hard
    why = f"A soft reboot cannot enter {into}" if holds_button else "No shell answers"
    has_switch = not target.board.config.switches.keys().isdisjoint((RESET, POWER))
    raise FirmhandError(
        "cannot_reset",
        f"{why}{'' if has_switch else ', and there is no reset or power switch'} "
        f"({target.board.describe()}).",
        "Leave `method` out."
        if has_switch
        else "Ask the user to reset it by hand, or to add a switch under `switches`.",
    )


def reset_linux(target: Target, asked: Method | None, into: Goal, timeout_s: float) -> Restarted:
    call, flash = target.call, target.board.config.flash
    restarter = restarter_for(target)
    buttons = [switch_of(target, into)] if into in (MASKROM, RECOVERY) else []
    method = _choose(target, asked, into)
    can_fall_back = asked is None and RESET in target.board.config.switches
    lines = [switch_of(target, SWITCH_OF[method])] if method != "soft" else []
    permit_switching(
        target,
        f"restart it into {_PLACES[into]} by {_WAYS[method]}",
        [*lines, *buttons],
        cuts_power=method == "power",
        programs=ssh_text(flash) if flash and buttons else [],
    )
    usb = UsbWatch(flash, call.bench.project) if flash and buttons else None
    started_s = time.monotonic()
    outcome = restarter.restart(method, into, timeout_s, usb=usb)
    if method == "soft" and can_fall_back and not outcome.ok and not restarter.has_booted:
        switch = switch_of(target, RESET)
        permit_switching(target, "restart it by the reset switch", [switch])
        refusal, outcome = outcome.seen, restarter.restart("relay", into, timeout_s)
        outcome = replace(outcome, seen=f"{outcome.seen} (softly, {refusal})")
    return _report(target, outcome, into, started_s)


def _report(target: Target, outcome: Outcome, into: Goal, started_s: float) -> Restarted:
    seconds = round(time.monotonic() - started_s, 1)
    way, place = _WAYS[outcome.method], _PLACES[into]
    tries = f" in {count(outcome.attempts, 'attempt')}" if outcome.attempts > 1 else ""
    if outcome.verdict == "confirmed":
        summary = f"Restarted into {place} by {way}{tries}, in {seconds:g} s: {outcome.seen}."
    elif outcome.verdict == "unconfirmed":
        summary = f"Tried for {place} by {way}{tries}, but cannot confirm it: {outcome.seen}."
    elif outcome.verdict == "missed":
        advice = "`interrupt_char`" if "autoboot" in outcome.seen else "the wiring and `inverted`"
        summary = f"Did not reach {place} by {way}{tries}: {outcome.seen}. Check {advice}."
    else:
        harder = ', and method="power" tries harder' * (
            outcome.method != "power" and POWER in target.board.config.switches
        )
        summary = (
            f"Did not reach {place} by {way}: {outcome.seen}. `diagnose` may tell why{harder}."
        )
    board, shown = target.board, 0 if outcome.ok else _LINES_SHOWN
    lines = waiting.last_lines(target.call.bench.journal, board, shown, board.mark) if shown else []
    confirmed = outcome.verdict == "confirmed"
    return Restarted(
        outcome.method, into, outcome.ok, confirmed, outcome.attempts, seconds, summary, lines
    )
