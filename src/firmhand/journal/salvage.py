"""Keep a damaged journal aside, and carry what can still be read of it into a new one."""

import contextlib
import shutil
import sqlite3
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
_LAST_CURSOR = 1 << 40  # anything higher is itself damage
_BATCHES = (512, 16, 1)  # a batch that runs into damage gives nothing


def has_lost_commits(database: sqlite3.Connection, log: bytes) -> bool:
    """SQLite silently ignores its log from the first bad frame on. A kill spoils one at most.

    The layout is that of section 4.1 of SQLite's "Database File Format".
    """
    if not log.startswith(_LOG_MAGIC):
        return bool(log)
    _, accepted, _ = database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    ignored = range(_LOG_HEADER_BYTES + max(accepted, 0) * _FRAME_BYTES, len(log), _FRAME_BYTES)
    return (
        sum(log[at + 8 : at + 16] == log[16:24] and any(log[at + 4 : at + 8]) for at in ignored) > 1
    )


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
    for each in (log_of(path), path.with_name(f"{path.name}-shm"), path):
        each.unlink(missing_ok=True)
