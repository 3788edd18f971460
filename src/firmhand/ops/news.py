"""Tell each caller, once, of what has happened unasked: crashes, resets, stops and lost links."""

import itertools
import re
import threading
import time
from collections import Counter, OrderedDict

from firmhand.bench.bench import Bench
from firmhand.journal.store import Filter
from firmhand.model.events import NOTABLE, Event, Kind, Source

_READ = 200
_TOLD = 4
_START_IS_NEWS_S = 600.0
_FIGURE = re.compile(r"(?<= )\d[\d,.:]*")
_BUT_GAPS = [kind for kind in NOTABLE if kind != Kind.GAP]
_CALLERS_REMEMBERED = 10_000  # each run of a script is one, and must not push out an agent


def _is_told(event: Event, said: str) -> bool:
    if event.kind == Kind.FAULT and "reset" not in event.text:
        return any(
            line.startswith(f"{event.board}: ") and "crash" in line for line in said.splitlines()
        )
    return event.text.split(" for ", 1)[-1] in said


def _subject(event: Event) -> tuple[str, str]:
    """Gaps that differ only in their size are one piece of news."""
    is_gap = event.kind == Kind.GAP
    return event.board, _FIGURE.sub("", f"{event.source} {event.text}") if is_gap else event.text


class News:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._lock = threading.Lock()
        self._told: OrderedDict[str, int] = OrderedDict()
        journal = bench.journal
        # What the start found, such as a killed daemon's traces, precedes every caller.
        self._found = list(journal.after(journal.opened_at, Filter(kinds=NOTABLE), journal.cursor))
        self._newcomers: set[str] = set()

    def meet(self, caller: str) -> None:
        with self._lock:
            is_early = not self._told or time.monotonic() - self._bench.started_s < _START_IS_NEWS_S
            if self._found and is_early and caller not in self._told:
                self._newcomers.add(caller)
            self._told.setdefault(caller, self._bench.journal.cursor)
            self._told.move_to_end(caller)
            while len(self._told) > _CALLERS_REMEMBERED:
                self._told.popitem(last=False)

    def since_last_answer(self, caller: str, call_started: int, already_said: str) -> list[str]:
        journal = self._bench.journal
        with self._lock:
            head = journal.cursor
            since, self._told[caller] = self._told.get(caller, head), head
            found = self._found if caller in self._newcomers else []
            self._newcomers.discard(caller)
        # A flood's gaps must not crowd out a crash.
        gaps, others = (
            itertools.islice(journal.latest(Filter(kinds=kinds), since, head), _READ)
            for kinds in ([Kind.GAP], _BUT_GAPS)
        )
        newest = sorted([*gaps, *others, *found], key=lambda event: -event.cursor)
        # What a call found on a board, and then reset, would read as what it led to.
        events = [e for e in newest if e.cursor <= call_started or not self._is_reset_away(e)]
        repeats = Counter(map(_subject, events))
        latest = {_subject(event): event for event in reversed(events)}
        news = [
            self._told_as(event, repeats[key])
            for key, event in sorted(latest.items(), key=lambda item: item[1].cursor)
            if repeats[key] > 1 or not _is_told(event, already_said)
        ]
        if len(news) > _TOLD:
            return [f"{len(news) - _TOLD} earlier events: see `timeline`", *news[-_TOLD:]]
        return news

    def _is_reset_away(self, event: Event) -> bool:
        board = self._bench.boards.get(event.board)
        return bool(
            board and event.source == Source.CORE and event.cursor <= board.mcu.our_last_reset
        )

    def _told_as(self, event: Event, times: int) -> str:
        repeats = f" ({times} times)" if times > 1 else ""
        past = "before it was last reset, " if self._is_reset_away(event) else ""
        if not event.board:
            return f"{event.clock} {event.text}{repeats}"
        source = f"{event.source}: " if event.kind == Kind.GAP else ""
        return f"{event.clock} {event.board}: {source}{past}{event.text}{repeats}"
