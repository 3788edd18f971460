"""Wait for a line, a state or an event, and give up early when it can no longer come."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from firmhand.bench.board import Board
from firmhand.journal.pattern import Pattern
from firmhand.journal.store import Filter, Journal
from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.events import Event, Kind

_LAST_WORDS_S = 0.25  # a console is slower than a probe, so its last line may trail the crash
_FIRST_LOOK_S = 2.0  # a state counts only if seen since the call began, however short its wait
_CONTEXT_LINES = 8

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
        searched = event.source in self.sources if self.sources else event.kind == Kind.LINE
        if not self.pattern or event.kind in (Kind.SENT, Kind.CALL):
            return False
        return searched and self.pattern.found_in(event.text)


@dataclass(frozen=True)
class Outcome:
    end: End
    event: Event | None
    cursor: int  # where a further wait would go on from
    waited_s: float
    lines: list[Event]  # the last output up to that point


def wait(
    journal: Journal, board: Board, wanted: Wanted, since: int | None, deadline: Deadline
) -> Outcome:
    started_s = time.monotonic()
    ours = Filter(boards=[board.name])
    # A cursor cannot point into a line, so an unfinished one that has been answered is remembered.
    answered = (
        board.answered_line if since is not None and since >= board.answered_line[0] else None
    )
    old = answered[1] if answered and answered[1] and wanted.is_met_by(answered[1]) else None
    cursor = start = board.mark if since is None else since
    ending: tuple[End, Event | None] | None = None
    ending_s = 0.0
    first_look = deadline.renewed(_FIRST_LOOK_S)

    def outcome(end: End, event: Event | None) -> Outcome:
        up_to = event.cursor if end == "found" and event and event.cursor else cursor
        lines = last_lines(journal, board, _CONTEXT_LINES, start, up_to)
        return Outcome(end, event, up_to, round(time.monotonic() - started_s, 3), lines)

    def is_news(event: Event) -> bool:
        return wanted.is_met_by(event) and not (
            old and event.time == old.time and event.text.startswith(old.text)
        )

    with board.watched():
        while True:
            changes = journal.changes
            head, unfinished = (
                board.console.unfinished() if board.console else (journal.cursor, None)
            )
            for event in journal.after(cursor, ours, head):
                if is_news(event):
                    return outcome("found", event)
                if event.kind == Kind.FAULT or (event.kind == Kind.STOP and not ending):
                    ending = ("crashed" if event.kind == Kind.FAULT else "stopped", event)
                elif event.kind in (Kind.RUN, Kind.RESET) and not _is_crashed(board):
                    ending = None
            cursor = max(cursor, head)
            if unfinished and is_news(unfinished):
                board.answered_line = (cursor, unfinished)
                return outcome("found", unfinished)
            is_fresh = board.mcu.observed_s >= started_s
            if is_fresh and wanted.state in (board.state_name, _is_crashed(board) and "crashed"):
                return outcome("found", None)
            if ending is None and _is_crashed(board):
                ending = ("crashed", None)
            ending_s = (ending_s or time.monotonic()) if ending else 0.0
            out_of_time = deadline.passed() and (
                is_fresh or not wanted.state or first_look.passed()
            )
            if ending and (out_of_time or time.monotonic() - ending_s > _LAST_WORDS_S):
                return outcome(*ending)
            if out_of_time:
                return outcome("timeout", None)
            journal.wait(changes, TICK_S)


def _is_crashed(board: Board) -> bool:
    state = board.mcu.state
    return bool(state and state.crash)


def last_lines(
    journal: Journal, board: Board, count: int, since: int, up_to: int | None = None
) -> list[Event]:
    head, unfinished = board.console.unfinished() if board.console else (journal.cursor, None)
    up_to = head if up_to is None else up_to
    newest = journal.latest(Filter([board.name], kinds=[Kind.LINE]), since, up_to)
    lines = list(itertools.islice(newest, count))[::-1]
    return [*lines, unfinished][-count:] if unfinished and up_to >= head else lines
