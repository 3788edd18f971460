"""Wait on a board and word the outcome, for `wait_for` and for each call that takes `expect`."""

from dataclasses import dataclass
from typing import Annotated

from firmhand.bench import waiting
from firmhand.bench.board import Board
from firmhand.bench.linux.tracker import State
from firmhand.bench.mcu.stop_report import StopReport, report_stop
from firmhand.journal.pattern import Pattern
from firmhand.model.events import OUTPUT, Event, Kind, stream_of
from firmhand.model.probe import Ability
from firmhand.model.text import printable
from firmhand.ops.arguments import (
    doc,
)
from firmhand.ops.call import Target
from firmhand.ops.events import check_cursor, folded, quoted
from firmhand.ops.mcu import monitoring
from firmhand.ops.registry import Result

_NEEDS_TYPING = {
    State.LOGIN: "Waiting types nothing: `connect` or `run_command` logs in.",
    State.UNKNOWN: "Waiting types nothing: `connect` asks the board for its state.",
}
_MAY_HAVE_HUNG = "Waiting types nothing: `diagnose` checks whether it still answers."


Expect = Annotated[
    str | None,
    doc("Then wait for this output (regex or plain text), or 'fault' for a crash."),
]


@dataclass(frozen=True)
class Waited(Result):
    outcome: waiting.End
    summary: str
    match: Event | None
    output: list[Event]
    cursor: int
    waited_s: float
    next_step: str
    stop: StopReport | None
    more_since: int | None = None  # where `timeline` finds the output before `output`

    @property
    def ok(self) -> bool:
        return self.outcome == "found"

    def text(self) -> str:
        headline = f"{self.summary} {self.next_step}".strip()
        output = folded(self.output, [f"{event.clock} {quoted(event)}" for event in self.output])
        output = [*earlier_output(self.more_since), *output]
        if self.stop and self.stop.summary in headline:
            lines = [self.stop.text(headline), *output]
        else:
            lines = [headline, *output, *([self.stop.text()] if self.stop else [])]
        return "\n".join([*lines, f"(continue with since={self.cursor})"])


def earlier_output(since: int | None) -> list[str]:
    return [] if since is None else [f"(earlier lines: `timeline` with since={since})"]


def expectation(target: Target, expect: str | None) -> waiting.Wanted | None:
    """Checked before anything is changed."""
    board = target.board
    if expect is None:
        return None
    if expect.lower() in ("fault", "crash") and (board.config.has_probe or board.linux):
        return waiting.Wanted(event=Kind.FAULT)
    wanted = waiting.Wanted(Pattern(expect))
    monitoring.ensure_heard(target)
    return wanted


def old_output(board: Board) -> str:
    """Taken just after a change to the board, for the lines that are logged next."""
    is_behind = board.console and board.console.is_behind
    return "The log was behind the console, so this output may be older." if is_behind else ""


def wait(
    target: Target, wanted: waiting.Wanted, timeout_s: float, since: int | None = None
) -> Waited:
    """Gives up the board's lease."""
    board, call = target.board, target.call
    mark = board.mark  # which the next call to get the lease may move
    staleness = old_output(board) if since is None and wanted.pattern else ""
    target.release()
    check_cursor(call, since)
    outcome = waiting.wait(
        call.bench.journal, board, wanted, since, mark, call.deadline.renewed(timeout_s)
    )
    goals = (
        f'"{printable(wanted.pattern.text)}"' if wanted.pattern else "",
        wanted.state,
        wanted.event,
    )
    goal = " or ".join(filter(None, goals)) or f"news from {next(iter(wanted.sources))}"
    event = outcome.event
    if outcome.end == "found":
        what = f"Found {goal}" if event is None or event.kind in OUTPUT else f"Saw: {event.text}"
        summary = f"{what}, after waiting {outcome.waited_s:.2f} s."
    elif outcome.end == "timeout":
        origin = "the last call that changed the board" if since is None else "that cursor"
        is_silent = not outcome.lines and (board.console or board.monitors.all)
        silence = f" There has been no output since {origin}." if is_silent else ""
        summary = f"timeout: no {goal} within {timeout_s:g} s.{silence}"
    else:
        what = (
            event.text if event else str(board.linux.describe() if board.linux else board.mcu.state)
        )
        summary = f"Gave up waiting for {goal}: {what}."
    match = event if outcome.end == "found" else None
    advice = "Call `diagnose` for the cause." if outcome.end == "crashed" else staleness
    if outcome.end == "timeout" and not wanted.state and not wanted.event:
        advice = _what_was_heard(target, outcome.lines)
        if board.linux and board.linux.state == State.ACTIVE:  # silence cannot show a hang there
            advice = f"{advice} {_MAY_HAVE_HUNG}".strip()
    if outcome.end == "timeout" and wanted.state and board.linux:
        advice = _NEEDS_TYPING.get(board.linux.state, "")
    elif outcome.end == "timeout":
        advice = _why_unnoticed(board, wanted) or advice
    if outcome.end == "timeout":
        advice = f"{_why_unsearched(outcome, wanted)} {advice}".strip()
    is_about_a_stop = outcome.end == "stopped" or wanted.state == "halted" or wanted.event == "stop"
    has_stopped = is_about_a_stop and board.mcu.is_halted and not board.busy_with
    stop = report_stop(target.mcu) if has_stopped and target.mcu.is_halted else None
    return Waited(
        outcome.end,
        summary,
        match,
        outcome.lines,
        outcome.cursor,
        outcome.waited_s,
        advice,
        stop,
        outcome.more_since,
    )


def _why_unnoticed(board: Board, wanted: waiting.Wanted) -> str:
    """A timeout must not pass for proof that nothing happened."""
    link, goals = board.mcu.link, {wanted.state, wanted.event}
    if link.attaching_halts and not link.probe and goals - {None}:
        return "The core was not watched: `connect` attaches, which halts it."
    lacks = link.connection.lacks if link.connection else {}
    if "reset" in goals and (why := lacks.get(Ability.NOTICE_RESETS)):
        return f"It may have been reset all the same: {why}."
    if goals & {"fault", "crashed"} and (why := lacks.get(Ability.READ_RUNNING)):
        return f"It may have crashed all the same: {why}. `diagnose` with halt=true tells."
    return ""


def _why_unsearched(outcome: waiting.Outcome, wanted: waiting.Wanted) -> str:
    if outcome.gap and wanted.pattern:
        return f"It may have come all the same. {outcome.gap.clock} {quoted(outcome.gap)}."
    if outcome.is_behind:
        return "There is more output than could be searched in that time: continue with `since`."
    return ""


def _what_was_heard(target: Target, lines: list[Event]) -> str:
    """For a timeout: the state of each monitor that has shown no line."""
    heard = {stream_of(line.source) or line.source for line in lines}
    notes = [
        f"{name}: {monitor.status.removesuffix('.')}."
        for name, monitor in target.board.monitors.all.items()
        if name not in heard
    ]
    if monitoring.has_unheard_rtt(target):
        notes.append("The ELF has RTT, which is not being read: `monitor` rtt reads it.")
    return " ".join(notes)
