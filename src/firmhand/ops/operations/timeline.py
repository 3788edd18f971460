"""timeline"""

import itertools
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from pydantic import Field

from firmhand.bench.board import Board
from firmhand.bench.linux import boots
from firmhand.journal import order
from firmhand.journal.pattern import Pattern
from firmhand.journal.store import Filter
from firmhand.model.effects import Effect
from firmhand.model.events import Event, Kind, Source, stream_of
from firmhand.ops.arguments import (
    PATTERN_HELP,
    BootNumber,
    Commas,
    Count,
    doc,
)
from firmhand.ops.call import Call
from firmhand.ops.events import Since, check_cursor, filter_for, folded, quoted
from firmhand.ops.registry import Result, operation

MAX_TIMELINE_CHARACTERS = 16_000

_More = Literal["earlier", "later"] | None


@dataclass(frozen=True)
class Timeline(Result):
    events: list[Event]
    cursor: int
    more: _More
    note: str = ""
    unordered: list[tuple[int, int]] = field(default_factory=list)  # positions in `events`

    @classmethod
    def of(cls, events: list[Event], cursor: int, more: _More, note: str = "") -> "Timeline":
        ordered = order.in_order(events)
        return cls(ordered, cursor, more, note, unordered=order.unordered(ordered))

    def text(self) -> str:
        boards = {e.board for e in self.events if e.source not in (e.board, Source.OPERATION)}
        named = boards if len(boards - {""}) > 1 else set()
        back = {later: later - first for first, later in self.unordered}
        lines = [
            f"{event.clock} {f'~{back[position]} ' if position in back else ''}"
            f"{f'{event.board} ' if event.board in named else ''}{quoted(event)}"
            for position, event in enumerate(self.events)
        ]
        # A mark counts the lines above it, which must then all be there.
        lines = lines if back else folded(self.events, lines)
        lines = lines or [f"Nothing matches. {self.note}".strip()]
        if self.events and self.note:
            lines.append(self.note)
        if back:
            lines.append("(~N: unordered; may have come before the N lines above it)")
        if self.more == "earlier":
            lines.insert(0, "(there are earlier events: raise `limit`, or page from since=0)")
        more = "more follows: " if self.more == "later" else ""
        return "\n".join([*lines, f"({more}continue with since={self.cursor})"])


@operation(Effect.READ)
def timeline(
    call: Call,
    *,
    sources: Annotated[
        list[str] | None,
        Commas,
        doc("console, core, probe, operation, or a monitor, board or instrument."),
    ] = None,
    since: Since = None,
    boot: BootNumber = None,
    pattern: Annotated[str | None, doc(PATTERN_HELP)] = None,
    limit: Annotated[Count, Field(ge=1, le=1000)] = 50,
    board: Annotated[str | None, doc("Only this board.")] = None,
) -> Timeline:
    """Show console lines, crashes, edges, readings and calls in order: the latest, or those after
    `since`."""
    bench, journal = call.bench, call.bench.journal
    wanted = filter_for(call, [*(sources or []), *([bench.board(board).name] if board else [])])
    if boot is not None and len(bench.boards.keys() & wanted.boards) != 1:
        instruments = bench.instruments.all.keys() & (sources or [])
        wanted = replace(wanted, boards=[bench.board(board).name, *instruments])
    search = Pattern(pattern) if pattern else None
    check_cursor(call, since)
    boards = [b for b in bench.boards.values() if not wanted.boards or b.name in wanted.boards]
    heard = boards if not wanted.sources or Source.CONSOLE in wanted.sources else []
    shut = " ".join(filter(None, [each.listen_harmlessly() for each in heard]))
    unfinished = [line for each in boards for line in each.unfinished()[1]]
    head, start = journal.cursor, since or 0
    if boot is not None:
        kept = boots.find(journal, boards[0].name, boot)
        start = max(start, kept.boot.after)
        if kept.up_to is not None:
            head, unfinished = kept.up_to, []

    def matches(event: Event) -> bool:
        call.deadline.check()
        return wanted.passes(event) and (search is None or search.found_in(event.text))

    if since is None:
        stream = itertools.chain(unfinished, journal.latest(wanted, start, head))
    else:
        stream = itertools.chain(journal.after(start, wanted, head), unfinished)
    events: list[Event] = []
    room, cut = MAX_TIMELINE_CHARACTERS, False
    for event in filter(matches, stream):
        room -= len(quoted(event)) + len(event.clock)
        if cut := len(events) == limit or room < 0:
            break
        events.append(event)
    if not events:
        gaps = journal.latest(replace(wanted, kinds=[Kind.GAP]), start, head)
        lost = [f"Some is missing. {gap.clock} {quoted(gap)}." for gap in itertools.islice(gaps, 1)]
        notes = [*lost, _unheard(call, boards, wanted), shut]
        return Timeline([], head, None, " ".join(filter(None, notes)))
    if since is None:
        return Timeline.of(events[::-1], head, "earlier" if cut else None, shut)
    cursor = events[-1].cursor or head if cut else head
    return Timeline.of(events, cursor, "later" if cut else None, shut)


def _unheard(call: Call, boards: list[Board], wanted: Filter) -> str:
    monitored = {name for board in boards for name in board.monitors.all}
    missing = sorted({stream_of(source) or "" for source in wanted.sources} - {"", *monitored})
    instruments = call.bench.instruments.all
    missing += [
        name
        for name in dict.fromkeys([*wanted.boards, *wanted.sources])
        if name in instruments
        and instruments[name].config.kind != "sigrok"  # which only captures
        and not instruments[name].monitored
    ]
    return f"Not being read: {', '.join(missing)}; `monitor` starts that." if missing else ""
