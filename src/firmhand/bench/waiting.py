"""Wait for a line, a state or an event, and give up early when it can no longer come."""

import itertools
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from firmhand.bench.board import Board
from firmhand.console.lines import MAX_LINE_LENGTH
from firmhand.journal.pattern import Pattern
from firmhand.journal.store import Filter, Journal
from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.events import OUTPUT, Event, Kind

_LAST_WORDS_S = 0.25  # a console is slower than a probe, so its last line may trail the crash
_FIRST_LOOK_S = 2.0  # a state counts only if seen since the call began, however short its wait
_CONTEXT_LINES = 8
_ALWAYS_SEARCHED = 5000  # events, however late it is
_BUT_OUTPUT = [kind for kind in Kind if kind not in OUTPUT]

End = Literal["found", "crashed", "stopped", "timeout"]


@dataclass(frozen=True)
class Wanted:
    """Any one of these ends the wait."""

    pattern: Pattern | None = None
    state: str | None = None
    event: str | None = None
    sources: Sequence[str] = ()

    def is_met_by(self, event: Event) -> bool:
        if event.kind == self.event and (not self.sources or event.source in self.sources):
            return True
        searched = event.source in self.sources if self.sources else event.kind in OUTPUT
        if not searched or event.kind in (Kind.SENT, Kind.CALL, Kind.GAP, Kind.MONITOR):
            return False
        if not self.pattern:
            return not self.state and not self.event
        if event.kind == Kind.VALUE:
            return _has_value(event, self.pattern)
        return self.pattern.found_in(event.text)


def _has_value(event: Event, pattern: Pattern) -> bool:
    """`ready` is not met by `ready = 0`, nor `count = 5` by `count = 50`."""
    name, text = event.source, pattern.text
    value = event.text.removeprefix(f"{name} = ")
    if re.fullmatch(r"[\w =-]+", text.removeprefix(name)) and text not in name:
        return (
            re.search(rf"(?<![\w.-]){re.escape(text.strip())}(?!\w|\.\d)", event.text) is not None
        )
    return pattern.found_in(value) or (pattern.found_in(event.text) and not pattern.found_in(name))


@dataclass(frozen=True)
class Outcome:
    end: End
    event: Event | None
    cursor: int  # where a further wait would go on from
    waited_s: float
    lines: list[Event]  # the last output up to that point
    gap: Event | None = None  # the last loss of output in what was searched
    is_behind: bool = False  # there is output that has not been searched
    more_since: int | None = None  # the cursor from which there are more lines than `lines`


def wait(
    journal: Journal, board: Board, wanted: Wanted, since: int | None, mark: int, deadline: Deadline
) -> Outcome:
    """Looks back to `since`, or else to `mark`."""
    started_s = time.monotonic()
    needs_output = wanted.pattern or not (wanted.state or wanted.event)
    ours = Filter(boards=[board.name], kinds=() if needs_output else _BUT_OUTPUT)
    # A cursor cannot point into a line, so an unfinished one that has been answered is remembered.
    answered = (
        board.answered_line if since is not None and since >= board.answered_line[0] else None
    )
    old = answered[1] if answered and answered[1] and wanted.is_met_by(answered[1]) else None
    cursor = start = mark if since is None else since
    ending: tuple[End, Event | None] | None = None
    ending_s = 0.0
    first_look = deadline.renewed(_FIRST_LOOK_S)
    gap: Event | None = None
    split: dict[str, str] = {}  # by source, the last part of a line that is too long

    def outcome(end: End, event: Event | None, *, is_behind: bool = False) -> Outcome:
        up_to = event.cursor if end == "found" and event and event.cursor else cursor
        lines = last_lines(journal, board, _CONTEXT_LINES + 1, start, up_to)
        more_since = start if len(lines) > _CONTEXT_LINES else None
        lines = lines[-_CONTEXT_LINES:]
        if event and event.kind == Kind.VALUE and not event.cursor:
            lines.append(event)  # it has had that value since before the wait
        is_behind |= bool(board.console and board.console.is_behind)
        waited_s = round(time.monotonic() - started_s, 3)
        return Outcome(end, event, up_to, waited_s, lines, gap, is_behind, more_since)

    def is_met_across_split(event: Event) -> bool:
        before = split.get(event.source) if event.kind == Kind.LINE else None
        return before is not None and wanted.is_met_by(replace(event, text=before + event.text))

    def is_news(event: Event) -> bool:
        return (wanted.is_met_by(event) or is_met_across_split(event)) and not (
            old and event.time == old.time and event.text.startswith(old.text)
        )

    with board.watched():
        while True:
            changes = journal.changes
            is_heard = board.monitors.have_polled(ending_s or started_s)
            head, unfinished = board.unfinished()
            for searched, event in enumerate(journal.after(cursor, ours, head)):
                if searched > _ALWAYS_SEARCHED and deadline.passed() and first_look.passed():
                    return outcome(*ending or ("timeout", None), is_behind=True)
                if is_news(event):
                    return outcome("found", event)
                cursor, gap = event.cursor, event if event.kind == Kind.GAP else gap
                split.pop(event.source, None)
                if len(event.text) >= MAX_LINE_LENGTH:
                    split[event.source] = event.text
                if event.kind == Kind.FAULT and board.linux and wanted.state == "crashed":
                    return outcome("found", event)  # though it may have restarted by now
                if event.kind == Kind.FAULT or (event.kind == Kind.STOP and not ending):
                    ending = ("crashed" if event.kind == Kind.FAULT else "stopped", event)
                elif event.kind in (Kind.RUN, Kind.RESET) and not _is_crashed(board):
                    ending = None
            cursor = max(cursor, head)
            if line := next(filter(is_news, unfinished), None):
                board.answered_line = (cursor, line)
                return outcome("found", line)
            values = board.monitors.values(started_s) if wanted.pattern else []
            if value := next(filter(wanted.is_met_by, values), None):
                return outcome("found", value)
            is_fresh = bool(board.linux) or board.mcu.observed_s >= started_s
            core = board.mcu.state.name if board.linux and board.mcu.state else ""
            states = (board.state_name, core, _is_crashed(board) and "crashed")
            if is_fresh and wanted.state in states:
                return outcome("found", None)
            if ending is None and _is_crashed(board):
                ending = ("crashed", None)
            ending_s = (ending_s or time.monotonic()) if ending else 0.0
            has_looked = (is_fresh or not wanted.state) and is_heard
            out_of_time = deadline.passed() and (has_looked or first_look.passed())
            last_words_s = _LAST_WORDS_S if is_heard else _FIRST_LOOK_S
            if ending and (out_of_time or time.monotonic() - ending_s > last_words_s):
                return outcome(*ending)
            if out_of_time:
                return outcome("timeout", None)
            journal.wait(changes, TICK_S)


def _is_crashed(board: Board) -> bool:
    state = board.mcu.state
    return bool((state and state.crash) or (board.linux and board.linux.tracker.is_dead))


def last_lines(
    journal: Journal, board: Board, count: int, since: int, up_to: int | None = None
) -> list[Event]:
    board.catch_up(settle=_is_crashed(board))
    head, unfinished = board.unfinished()
    up_to = head if up_to is None else up_to
    newest = journal.latest(Filter([board.name], kinds=OUTPUT), since, up_to)
    lines = list(itertools.islice(newest, count))[::-1]
    return [*lines, *unfinished][-count:] if up_to >= head else lines
