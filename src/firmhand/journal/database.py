"""The journal's SQLite file: its format, opening it, and telling what is wrong with it."""

import sqlite3
from pathlib import Path
from typing import Any

from firmhand.model.errors import FirmhandError, disk_full

_LOG_BYTES = 4 << 20  # as much as SQLite gathers between checkpoints
FORMAT = 2
_FIRST_SCHEMA = """
CREATE TABLE events (
    cursor INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL, board TEXT NOT NULL, source TEXT NOT NULL,
    kind TEXT NOT NULL, text TEXT NOT NULL
);
CREATE INDEX events_by_kind ON events (kind);
CREATE INDEX events_by_board ON events (board);
CREATE INDEX events_by_source ON events (source);
CREATE INDEX events_by_board_source ON events (board, source);
CREATE TABLE boots (
    board TEXT NOT NULL, number INTEGER NOT NULL, after INTEGER NOT NULL,
    time REAL NOT NULL, why TEXT NOT NULL, by_itself INTEGER NOT NULL,
    PRIMARY KEY (board, number)
);
"""
_MIGRATIONS = (
    _FIRST_SCHEMA,
    "ALTER TABLE events ADD COLUMN lag_s REAL;",
)  # each to the next format
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

Row = tuple[Any, ...]


class Damaged(sqlite3.DatabaseError):
    """In a way that SQLite lets pass."""


def connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, check_same_thread=False)


def log_of(path: Path) -> Path:
    """The write-ahead log, which has the latest events until the journal is closed."""
    return path.with_name(f"{path.name}-wal")


def format_of(database: sqlite3.Connection, path: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise FirmhandError(
            "bad_journal",
            f"{path} has format {version}.",
            "Upgrade firmhand to open it, or move it aside, and firmhand starts a new one.",
        )
    return version


def prepare(database: sqlite3.Connection, version: int) -> None:
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = NORMAL")
    # Or the log would keep the size of the largest transaction, such as one that makes room.
    database.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
    if steps := "".join(_MIGRATIONS[version:]):
        database.executescript(f"BEGIN; {steps} PRAGMA user_version = {FORMAT}; COMMIT;")


def is_whole_event(row: Row) -> bool:
    return tuple(map(type, row[:6])) == (int, float, str, str, str, str) and (
        row[6] is None or type(row[6]) is float
    )


def is_whole_boot(row: Row) -> bool:
    return tuple(map(type, row)) == (str, int, int, float, str, int)


def is_damage(error: sqlite3.Error) -> bool:
    if (code := getattr(error, "sqlite_errorcode", None)) is None:
        return isinstance(error, Damaged | sqlite3.OperationalError)  # as for text that is no UTF-8
    return code & 0xFF in _DAMAGE


def unusable(path: Path, error: sqlite3.Error) -> FirmhandError:
    if getattr(error, "sqlite_errorcode", None) in _NO_ROOM:
        return disk_full(path)
    return FirmhandError(
        "bad_journal",
        f"{path} cannot be used: {error}.",
        "Check its permissions and the free space, and that no other program has it open.",
    )
