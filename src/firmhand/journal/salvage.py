"""Keep a damaged journal aside, and carry what can still be read of it into a new one."""

import contextlib
import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from firmhand.journal.database import (
    Row,
    connect,
    is_whole_boot,
    is_whole_event,
    log_of,
    prepare,
)

_PAGE_BYTES = 4096
_PAGE_COUNT = slice(28, 32)  # in the file's header
_LOG_MAGIC = b"\x37\x7f\x06"
_LOG_HEADER_BYTES, _FRAME_BYTES = 32, 24 + _PAGE_BYTES
_INDEX, _INDEX_VERSION = struct.Struct("=I12xI76xI"), 3007000
_LAST_CURSOR = 1 << 40  # anything higher is itself damage
_BATCHES = (512, 16, 1)  # a batch that runs into damage gives nothing


class LeftLog:
    """The log that a killed daemon left, read before SQLite touches it.

    SQLite silently ignores a log from its first bad frame on. The log's index, which outlives a
    kill, says how many frames were committed, and how many are in the journal itself.
    """

    def __init__(self, path: Path) -> None:
        self.content, index = (_content(file) for file in (log_of(path), _index_of(path)))
        self._frames = 0  # those that were committed, unless the journal itself has them all
        if len(index) >= _INDEX.size:
            version, committed, copied = _INDEX.unpack_from(index)
            if version == _INDEX_VERSION and committed > copied:
                self._frames = committed

    def has_lost_commits(self, database: sqlite3.Connection) -> bool:
        if not (log := self.content).startswith(_LOG_MAGIC):
            return bool(log or self._frames)
        accepted: int = max(database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()[1], 0)
        ignored = range(_LOG_HEADER_BYTES + accepted * _FRAME_BYTES, len(log), _FRAME_BYTES)
        commits = sum(
            log[at + 8 : at + 16] == log[16:24] and any(log[at + 4 : at + 8]) for at in ignored
        )
        return accepted < self._frames or commits > 1  # a kill may spoil one that was under way


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return b""


def _index_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-shm")


def keep_aside(path: Path) -> Path:
    """As a copy, and before closing it, which would delete its log."""
    aside = path.with_stem(f"{path.stem}-damaged-{datetime.now():%Y%m%d-%H%M%S-%f}")
    try:
        _copy(path, aside)
    except OSError:
        _remove(aside)
        raise
    return aside


def put_back(aside: Path, path: Path) -> None:
    _remove(path)
    aside.replace(path)
    with contextlib.suppress(FileNotFoundError):
        log_of(aside).replace(log_of(path))


def rebuild(path: Path, aside: Path) -> tuple[int, int]:
    """Gives how many events were carried over, and the last cursor known to have been given out."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        old, new = Path(scratch, "old"), Path(scratch, "new")
        with contextlib.closing(connect(new)) as database:
            prepare(database, 0)
        _copy(aside, old)
        _mend_first_page(old, new)
        with (
            contextlib.closing(connect(old)) as source,
            contextlib.closing(connect(new)) as database,
            database,
        ):
            source.text_factory = lambda text: text.decode(errors="replace")
            _read(source, "PRAGMA writable_schema = ON")  # or it refuses a file that is cut short
            carried = database.executemany(
                "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", _events(source)
            ).rowcount
            database.executemany(
                "INSERT OR IGNORE INTO boots VALUES (?, ?, ?, ?, ?, ?)",
                [row for row in _read(source, "SELECT * FROM boots") or [] if is_whole_boot(row)],
            )
            given = _read(source, f"SELECT seq FROM sqlite_sequence WHERE seq < {_LAST_CURSOR}")
        _remove(path)
        new.replace(path)
    return carried, int(given[0][0]) if given else 0


def _mend_first_page(old: Path, new: Path) -> None:
    """It has only the header and the schema, which a new journal lays out in the same way."""
    page = bytearray(new.read_bytes()[:_PAGE_BYTES])
    page[_PAGE_COUNT] = bytes(4)  # so that the file's size counts
    with old.open("r+b") as file:
        file.write(page)


def _events(source: sqlite3.Connection) -> Iterator[Row]:
    query = "SELECT * FROM events WHERE cursor > ? ORDER BY cursor LIMIT ?"
    cursor = skipped = 0
    while cursor < _LAST_CURSOR:
        tries = (_read(source, query, cursor, size) for size in _BATCHES)
        if (rows := next((each for each in tries if each is not None), None)) == []:
            return
        before = cursor
        for row in rows or []:
            if is_whole_event(row) and cursor < row[0] < _LAST_CURSOR:
                cursor, skipped = row[0], 0
                yield row
        if cursor == before:
            step = 1 + skipped // 256
            cursor, skipped = cursor + step, skipped + step


def _read(source: sqlite3.Connection, query: str, *values: int) -> list[Row] | None:
    try:
        return source.execute(query, values).fetchall()
    except sqlite3.DatabaseError:
        return None


def _copy(path: Path, to: Path) -> None:
    shutil.copyfile(path, to)
    with contextlib.suppress(FileNotFoundError):
        shutil.copyfile(log_of(path), log_of(to))


def _remove(path: Path) -> None:
    for each in (log_of(path), _index_of(path), path):
        each.unlink(missing_ok=True)
