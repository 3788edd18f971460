"""Append, query, wait for and expire events, in SQLite.

Adding never fails, since whoever adds may have a relay to release: what the file does not take
waits in a backlog, and `problem` says so. A damaged file is replaced when the damage is met.
"""

import contextlib
import itertools
import operator
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import TypeVar

from firmhand.journal import database, salvage
from firmhand.journal.backlog import Backlog
from firmhand.journal.database import Damaged, Row
from firmhand.journal.retention import Retention
from firmhand.model.errors import FirmhandError, file_error
from firmhand.model.events import OUTPUT, Event, Kind, Source
from firmhand.model.text import count

IN_MEMORY = Path(":memory:")
_ROWS_AT_ONCE = 128
_COLUMNS = operator.attrgetter("time", "board", "source", "kind", "text", "lag_s")
_PAGE = 500
_RETRY_S = 1.0
_T = TypeVar("_T")


@dataclass(frozen=True)
class Filter:
    """An empty collection lets everything through."""

    boards: Collection[str] = ()
    sources: Collection[str] = ()
    kinds: Collection[str] = ()

    def passes(self, event: Event) -> bool:
        return all(
            not wanted or getattr(event, column) in wanted for column, wanted in self.columns()
        )

    def index(self) -> str:
        """Named, since SQLite cannot know that all kinds but a device's output are rare."""
        columns = [name for name, wanted in self.columns() if wanted and name != "kind"]
        if self.kinds and not (columns and set(self.kinds) & set(OUTPUT)):
            columns = ["kind"]
        return f"INDEXED BY events_by_{'_'.join(columns)}" if columns else ""

    def columns(self) -> list[tuple[str, Collection[str]]]:
        return [("board", self.boards), ("source", self.sources), ("kind", self.kinds)]


@dataclass(frozen=True)
class Boot:
    number: int  # from 1, for each board
    after: int  # the cursor before its first event
    time: float
    why: str
    by_itself: bool = False  # it was seen to begin, and was not begun by us


class Journal:
    def __init__(self, path: Path, retention: Retention | None = None) -> None:
        self._path, self._retention = path, retention or Retention()
        self._changed = threading.Condition()
        self._backlog = Backlog()
        self._postponed: list[tuple[str, Row]] = []  # statements about boots
        self._boots: dict[str, dict[int, Boot]] = {}
        self._failure: FirmhandError | None = None  # of the last try to write
        self._retry_s = 0.0
        self.changes = self.cursor = 0
        with self._changed, self._explained():
            self._open()
            self.opened_at = self.cursor - len(self._backlog.events)  # before this run's events
            self._store_backlog()

    def _open(self) -> None:
        path, log = self._path, salvage.LeftLog(self._path)
        is_new = not log.content and not path.exists()
        self._database = database.connect(path)
        try:
            try:
                if not is_new and not path.stat().st_size:
                    raise Damaged("it is empty")  # SQLite would begin anew, and delete its log
                version = database.format_of(self._database, path)
                if not is_new and log.has_lost_commits(self._database):
                    raise Damaged("its latest entries are spoilt")
                database.prepare(self._database, version)
                self._load()
            except sqlite3.Error as error:
                self._repair(error)
        except BaseException:
            self._database.close()
            if is_new:
                path.unlink(missing_ok=True)
            raise

    def _load(self) -> None:
        (last,) = self._database.execute("SELECT coalesce(max(cursor), 0) FROM events").fetchone()
        self.cursor = max(self.cursor, last)
        for row in self._database.execute("SELECT * FROM boots"):
            if not database.is_whole_boot(row):
                raise Damaged("a boot is garbled")
            if not self._postponed:
                self._boots.setdefault(row[0], {})[row[1]] = Boot(*row[1:])

    def _repair(self, error: sqlite3.Error) -> None:
        if not database.is_damage(error):
            raise error
        aside = salvage.keep_aside(self._path)
        self._database.close()
        try:
            carried, last_given = salvage.rebuild(self._path, aside)
        except (OSError, sqlite3.Error):
            salvage.put_back(aside, self._path)  # or each try would leave another copy
            raise
        finally:
            self._database = database.connect(self._path)
        database.prepare(self._database, database.FORMAT)
        self.cursor = max(self.cursor, last_given)
        self._load()
        text = (
            f"the journal was damaged ({str(error)[:40]}), so events may be missing: "
            f"{count(carried, 'event')} could be carried over, and the file is kept as {aside}"
        )
        self._hold([Event(0, time.time(), "", Source.OPERATION, Kind.GAP, text)])

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise database.unusable(self._path, error) from None
        except OSError as error:
            raise file_error(error) from None

    def _mending(self, work: Callable[[], _T]) -> _T:
        with self._explained():
            try:
                return work()
            except sqlite3.Error as error:
                self._repair(error)
                return work()

    @property
    def problem(self) -> str:
        """Empty while every event is on disk."""
        with self._changed:
            self._store_backlog()
            if not self._failure:
                return ""
            lost = f"; {self._backlog.dropped:,} more are lost" if self._backlog.dropped else ""
            return (
                f"{self._failure.code}: {self._failure.seen} The timeline's last "
                f"{count(len(self._backlog.events), 'event')} are only in memory, and go if the "
                f"daemon ends{lost}. Tell your user; they are stored as soon as that is put right."
            )

    def add(
        self, board: str, source: str, kind: str, text: str, lag_s: float | None = None
    ) -> None:
        self.extend([Event(0, time.time(), board, source, kind, text, lag_s)])

    def extend(self, events: Sequence[Event]) -> None:
        """With no events, this only wakes those who wait."""
        with self._changed:
            if self._backlog.events or not self._could_append(events):
                self._hold(events)
                if time.monotonic() >= self._retry_s:
                    self._store_backlog()
            self.changes += 1
            self._changed.notify_all()

    def _could_append(self, events: Sequence[Event]) -> bool:
        try:
            with self._database:
                last = self._insert(events)
                if events:
                    self._retention.make_room(self._database, last)
        except sqlite3.Error:
            return False
        self.cursor = last
        return True

    def _insert(self, events: Sequence[Event], *, keep_cursors: bool = False) -> int:
        """Gives the last one's cursor. Each statement lets other threads run and then waits for
        them, so it takes many rows: a power of two, as SQLite keeps every form compiled."""
        last, done = self.cursor, 0
        while left := len(events) - done:
            rows = min(1 << (left.bit_length() - 1), _ROWS_AT_ONCE)
            values = [
                value
                for e in events[done : done + rows]
                for value in (e.cursor if keep_cursors else None, *_COLUMNS(e))
            ]
            places = ", ".join(["(?, ?, ?, ?, ?, ?, ?)"] * rows)
            query = f"INSERT OR REPLACE INTO events VALUES {places}"
            last, done = self._database.execute(query, values).lastrowid or 0, done + rows
        return last

    def _hold(self, events: Sequence[Event]) -> None:
        for event in events:
            self._backlog.add(replace(event, cursor=self.cursor + 1))
            self.cursor += 1

    def _store_backlog(self) -> None:
        try:
            self._mending(self._write_backlog)
            self._failure = None
        except FirmhandError as error:
            self._failure, self._retry_s = error, time.monotonic() + _RETRY_S

    def _write_backlog(self) -> None:
        while events := self._backlog.events[:_PAGE]:
            with self._database:
                self._insert(events, keep_cursors=True)
            self._backlog.remove(len(events))
        if self._postponed:
            with self._database:
                for statement in self._postponed:
                    self._database.execute(*statement)
            self._postponed.clear()

    def after(self, cursor: int, wanted: Filter, up_to: int) -> Iterator[Event]:
        """Oldest first."""
        while page := self._page(wanted, cursor, up_to, "ASC"):
            yield from page
            cursor = page[-1].cursor

    def latest(self, wanted: Filter, after: int = 0, up_to: int | None = None) -> Iterator[Event]:
        """Newest first."""
        up_to = self.cursor if up_to is None else up_to
        while page := self._page(wanted, after, up_to, "DESC"):
            yield from page
            up_to = page[-1].cursor - 1

    def _page(self, wanted: Filter, after: int, up_to: int, order: str) -> list[Event]:
        with self._changed:
            stored = self._mending(lambda: self._stored(wanted, after, up_to, order))
            if not (held := self._backlog.between(after, up_to)):
                return stored
        if order == "ASC":
            page = itertools.chain(stored, filter(wanted.passes, held))
        else:
            page = itertools.chain(filter(wanted.passes, reversed(held)), stored)
        return list(itertools.islice(page, _PAGE))

    def _stored(self, wanted: Filter, after: int, up_to: int, order: str) -> list[Event]:
        conditions = ["cursor > ?", "cursor <= ?"]
        values: list[object] = [after, up_to]
        for column, names in wanted.columns():
            if names:
                conditions.append(f"{column} IN ({', '.join('?' * len(names))})")
                values.extend(names)
        where = " AND ".join(conditions)
        query = f"SELECT * FROM events {wanted.index()} WHERE {where} ORDER BY cursor {order}"
        rows = self._database.execute(f"{query} LIMIT {_PAGE}", values).fetchall()
        if not all(database.is_whole_event(row) and after < row[0] <= up_to for row in rows):
            raise Damaged("an event is garbled")
        return [Event(*row) for row in rows]

    def boots(self, board: str) -> list[Boot]:
        """Oldest first."""
        with self._changed:
            return [boot for _, boot in sorted(self._boots.get(board, {}).items())]

    def add_boot(self, board: str, boot: Boot) -> None:
        with self._changed:
            self._boots.setdefault(board, {})[boot.number] = boot
            self._postponed.append(
                ("INSERT OR REPLACE INTO boots VALUES (?, ?, ?, ?, ?, ?)", (board, *astuple(boot)))
            )
            self._store_backlog()

    def forget_boots(self, board: str, oldest: Boot, first_kept: Boot) -> None:
        """With all that the board's console said in them."""
        with self._changed:
            kept = (boot for boot in self.boots(board) if boot.number >= first_kept.number)
            self._boots[board] = {boot.number: boot for boot in kept}
            self._postponed += [
                (
                    "DELETE FROM events "
                    "WHERE cursor > ? AND cursor <= ? AND board = ? AND source = ?",
                    (oldest.after, first_kept.after, board, Source.CONSOLE),
                ),
                ("DELETE FROM boots WHERE board = ? AND number < ?", (board, first_kept.number)),
            ]
            self._store_backlog()

    def wait(self, changes: int, timeout_s: float) -> None:
        """Return once `self.changes` has moved on from `changes`."""
        with self._changed:
            self._changed.wait_for(lambda: self.changes != changes, timeout_s)

    def close(self) -> None:
        with self._changed:
            self._store_backlog()
            self._database.close()
