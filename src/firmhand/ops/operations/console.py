"""timeline, wait_for and send_console"""

import itertools
import re
from concurrent.futures import wait as wait_for_futures
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from firmhand.bench import waiting
from firmhand.config.values import AnyCase
from firmhand.journal.pattern import Pattern
from firmhand.journal.store import Filter
from firmhand.model.answer import Answer
from firmhand.model.deadline import TICK_S
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Event, Kind, Source
from firmhand.model.text import clipped, printable, suggestion
from firmhand.ops.arguments import (
    PATTERN_HELP,
    Commas,
    Count,
    HexBytes,
    Seconds,
    bad_argument,
    doc,
    exactly_one,
)
from firmhand.ops.call import Call, Target
from firmhand.ops.policy.request import Request
from firmhand.ops.registry import BoardName, Result, operation

MAX_TIMELINE_CHARACTERS = 16_000
MAX_SENT_BYTES = 65_536
_SHOWN_OF_A_LINE = 400
_REPLY_S = 0.3
_PASSWORD_PROMPT = re.compile(r"pass(word|phrase|code)|\bpin\b|token|secret", re.IGNORECASE)
_ENDINGS = {"lf": b"\n", "cr": b"\r", "crlf": b"\r\n", "none": b""}

Since = Annotated[Count | None, doc("A cursor from an earlier result.")]
Expect = Annotated[
    str | None,
    doc(
        f"Then wait for this output; a crash ends the wait. {PATTERN_HELP} 'fault' expects a crash."
    ),
]


def _quoted(event: Event) -> str:
    """A device's words are set off by a bar, so that they cannot pass for ours."""
    text = clipped(event.text, _SHOWN_OF_A_LINE)
    if event.kind == Kind.LINE:
        return f"| {text}" + ("" if event.cursor else " (unfinished)")
    return f"{event.source}: {text}"


@dataclass(frozen=True)
class Timeline(Result):
    events: list[Event]
    cursor: int
    more: Literal["earlier", "later"] | None

    def text(self) -> str:
        several = len({event.board for event in self.events} - {""}) > 1
        lines = [
            f"{event.clock} {f'{event.board} ' if several else ''}{_quoted(event)}"
            for event in self.events
        ] or ["Nothing matches."]
        if self.more == "earlier":
            lines.insert(0, "(there are earlier events: raise `limit`, or page from since=0)")
        more = "more follows: " if self.more == "later" else ""
        return "\n".join([*lines, f"({more}continue with since={self.cursor})"])


@operation(Effect.READ)
def timeline(
    call: Call,
    *,
    sources: Annotated[
        list[str] | None, Commas, doc("Any of console, core, probe, operation, and board names.")
    ] = None,
    since: Since = None,
    pattern: Annotated[str | None, doc(PATTERN_HELP)] = None,
    limit: Annotated[Count, Field(ge=1, le=1000)] = 50,
    board: Annotated[str | None, doc("Only this board.")] = None,
) -> Timeline:
    """Show console lines, crashes, resets and calls in one order: the latest, or those after
    `since`. Lines after a | are the device's own words."""
    bench, journal = call.bench, call.bench.journal
    wanted = _filter(call, [*(sources or []), *([bench.board(board).name] if board else [])])
    search = Pattern(pattern) if pattern else None
    _check_cursor(call, since)
    consoles = []
    for each in bench.boards.values():
        if each.console and (not wanted.boards or each.name in wanted.boards):
            was_open = each.console.is_open
            each.listen()
            if not was_open:
                each.console.settle()
            consoles.append(each.console)
    unfinished = [line for _, line in (console.unfinished() for console in consoles) if line]
    head = journal.cursor

    def matches(event: Event) -> bool:
        call.deadline.check()
        return wanted.passes(event) and (search is None or search.found_in(event.text))

    if since is None:
        stream = itertools.chain(unfinished, journal.latest(wanted, up_to=head))
    else:
        stream = itertools.chain(journal.after(since, wanted, head), unfinished)
    events: list[Event] = []
    room, cut = MAX_TIMELINE_CHARACTERS, False
    for event in filter(matches, stream):
        room -= len(_quoted(event)) + len(event.clock)
        if cut := len(events) == limit or room < 0:
            break
        events.append(event)
    if since is None:
        return Timeline(events[::-1], head, "earlier" if cut else None)
    return Timeline(events, events[-1].cursor or head if cut else head, "later" if cut else None)


def _check_cursor(call: Call, since: int | None) -> None:
    if since and since > call.bench.journal.cursor:
        raise bad_argument(
            f"The timeline ends at {call.bench.journal.cursor}, so {since} is none of its cursors.",
            "Give `since` a cursor from an earlier result; it is not a time.",
        )


def _filter(call: Call, names: list[str]) -> Filter:
    boards = [name for name in names if name in call.bench.boards]
    return Filter(boards, [_source(call, name) for name in names if name not in boards])


def _source(call: Call, name: str) -> str:
    source = Source.CONSOLE if name.lower() == "uart" else name.lower()
    if source not in list(Source):
        known = [*Source, *call.bench.boards]
        raise bad_argument(
            f"There is no source called `{printable(name)}`.",
            suggestion(name, known) or f"The sources are: {', '.join(known)}.",
        )
    return source


@dataclass(frozen=True)
class Waited(Result):
    outcome: waiting.End
    summary: str
    match: Event | None
    output: list[Event]
    cursor: int
    waited_s: float
    next_step: str

    @property
    def ok(self) -> bool:
        return self.outcome == "found"

    def text(self) -> str:
        lines = [f"{event.clock} {_quoted(event)}" for event in self.output]
        return "\n".join(
            [
                f"{self.summary} {self.next_step}".strip(),
                *lines,
                f"(continue with since={self.cursor})",
            ]
        )


def expectation(target: Target, expect: str | None) -> waiting.Wanted | None:
    """Checked before anything is changed."""
    if expect is None:
        return None
    if expect.lower() in ("fault", "crash") and target.board.config.has_probe:
        return waiting.Wanted(event=Kind.FAULT)
    wanted = waiting.Wanted(Pattern(expect))
    target.require_console()
    return wanted


def wait(
    target: Target, wanted: waiting.Wanted, timeout_s: float, since: int | None = None
) -> Waited:
    """Gives up the board's lease."""
    board, call = target.board, target.call
    target.release()
    _check_cursor(call, since)
    outcome = waiting.wait(
        call.bench.journal, board, wanted, since, call.deadline.renewed(timeout_s)
    )
    goals = (
        f'"{printable(wanted.pattern.text)}"' if wanted.pattern else "",
        wanted.state,
        wanted.event,
    )
    goal = " or ".join(filter(None, goals))
    event = outcome.event
    if outcome.end == "found":
        what = f"Found {goal}" if event is None or event.kind == Kind.LINE else f"Saw: {event.text}"
        summary = f"{what}, after waiting {outcome.waited_s:.2f} s."
    elif outcome.end == "timeout":
        origin = "the last call that changed the board" if since is None else "that cursor"
        silence = (
            ""
            if outcome.lines or not board.console
            else f" There has been no output since {origin}."
        )
        summary = f"timeout: no {goal} within {timeout_s:g} s.{silence}"
    else:
        what = event.text if event else str(board.mcu.state)
        summary = f"Gave up waiting for {goal}: {what}."
    match = event if outcome.end == "found" else None
    advice = "Call `diagnose` for the cause." if outcome.end == "crashed" else ""
    return Waited(
        outcome.end, summary, match, outcome.lines, outcome.cursor, outcome.waited_s, advice
    )


@dataclass(frozen=True)
class _JobAnswer(Result):
    answer: Answer

    @property
    def relayed(self) -> Answer:
        return self.answer


@operation(Effect.READ)
def wait_for(
    call: Call,
    pattern: Annotated[str | None, doc(f"Output to wait for. {PATTERN_HELP}")] = None,
    *,
    state: Annotated[Literal["running", "halted", "crashed"] | None, AnyCase] = None,
    event: Annotated[Literal["fault", "reset", "stop", "link_lost"] | None, AnyCase] = None,
    source: Annotated[str | None, doc("Only this source of `timeline`.")] = None,
    since: Since = None,
    job: Annotated[str | None, doc("The job that a long call returned.")] = None,
    timeout_s: Seconds = 10,
    board: BoardName = None,
) -> Result:
    """Wait for output, a state, an event or a job. Looks back to the last call that changed the
    board, so nothing is missed between calls, and ends early on a crash."""
    if job:
        return _JobAnswer(_await_job(call, job, timeout_s))
    if pattern is None and state is None and event is None:
        raise bad_argument("Give a `pattern`, `state`, `event` or `job` to wait for.")
    named = _filter(call, [source] if source else [])
    wanted = waiting.Wanted(
        None if pattern is None else Pattern(pattern), state, event, list(named.sources)
    )
    target = call.on(board or next(iter(named.boards), None))
    target.board.check_not_released()
    if (
        pattern
        and not state
        and not event
        and Source.CONSOLE in (named.sources or [Source.CONSOLE])
    ):
        target.require_console().open()
    return wait(target, wanted, timeout_s, since)


def _await_job(call: Call, name: str, timeout_s: float) -> Answer:
    job, deadline = call.jobs.find(name), call.deadline.renewed(timeout_s)
    while not wait_for_futures([job.future], TICK_S).done:
        if deadline.passed():
            return call.jobs.leave(job)
    if isinstance(error := job.future.exception(), FirmhandError):
        error.details.clear()  # a yes to its question would go to this call, and not to the job
    return job.future.result()


@dataclass(frozen=True)
class Sent(Result):
    sent_bytes: int
    reply: list[Event]
    expect: Waited | None

    @property
    def ok(self) -> bool:
        return self.expect is None or self.expect.ok

    def text(self) -> str:
        after = [self.expect.text()] if self.expect else [_quoted(line) for line in self.reply]
        return "\n".join([f"Sent {self.sent_bytes:,} bytes.", *after])


@operation(Effect.WRITE)
def send_console(
    target: Target,
    text: Annotated[str | None, Field(max_length=MAX_SENT_BYTES)] = None,
    *,
    hex: Annotated[HexBytes | None, doc("Raw bytes, in place of `text`.")] = None,
    ending: Annotated[
        Literal["lf", "cr", "crlf", "none"], AnyCase, doc("Added to `text` unless it ends a line.")
    ] = "lf",
    expect: Expect = None,
    timeout_s: Seconds = 10,
) -> Sent:
    """Type a line, or send raw bytes, at the board's console, and show the reply."""
    exactly_one(text=text, hex=hex)
    if text is None:
        data = bytes.fromhex(hex or "")
    else:
        data = text.encode() + (b"" if text.endswith(("\r", "\n")) else _ENDINGS[ending])
    if len(data) > MAX_SENT_BYTES:
        raise bad_argument(f"At most {MAX_SENT_BYTES:,} bytes can be sent at once.")
    wanted = expectation(target, expect)
    board, console, journal = target.board, target.require_console(), target.call.bench.journal
    _, prompt = console.unfinished()
    secret = prompt is not None and _PASSWORD_PROMPT.search(prompt.text)
    shown = (
        "(hidden)"
        if secret
        else clipped(printable(repr(text) if text is not None else f"hex {hex}"), 200)
    )
    target.permit(Request(Effect.WRITE, f"send {shown} to the console", by_console=True))
    target.lease()
    was_open = console.is_open
    console.open()
    board.set_mark(settled=not was_open, new_line=True)
    journal.add(board.name, Source.CONSOLE, Kind.SENT, f"sent {shown}")
    console.send(data)
    if wanted:
        return Sent(len(data), [], wait(target, wanted, timeout_s))
    target.release()
    journal.wait(journal.changes, 0 if journal.cursor > board.mark + 1 else _REPLY_S)
    console.settle()
    return Sent(len(data), waiting.last_lines(journal, board, 20, board.mark), None)
