import contextlib
import itertools
import sqlite3
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmhand.console.lines import MAX_LINE_LENGTH, LineSplitter
from firmhand.journal.retention import DROPPED, Retention
from firmhand.journal.store import Filter, Journal
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Event


def split(*pieces):
    splitter = LineSplitter()
    lines = [line for number, piece in enumerate(pieces) for line in splitter.feed(piece, number)]
    return [line.text for line in [*lines, *splitter.finish()]]


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r\r\n", b"\n\r"])
def test_line_endings(ending):
    assert split(b"a" + ending + ending + b"b" + ending) == ["a", "", "b"]


@given(st.lists(st.sampled_from([b"\r", b"\n", "字".encode(), b"\x1b[1m", b"\xff", b"\0", b"a"])))
def test_one_byte_at_a_time_gives_the_same_harmless_lines(pieces):
    data = b"".join(pieces)
    lines = split(data)
    assert split(*(bytes([byte]) for byte in data)) == lines
    assert all(line.isprintable() for line in lines)


def test_a_line_has_the_time_of_its_first_byte():
    splitter = LineSplitter()
    splitter.feed(b"sl", 1.0)
    assert [line.time for line in splitter.feed(b"ow\nfast\n", 2.0)] == [1.0, 2.0]


def test_an_endless_line_is_split_and_loses_nothing():
    lines = split(b"x" * 10_000)
    assert max(map(len, lines)) == MAX_LINE_LENGTH
    assert "".join(lines) == "x" * 10_000


def test_the_journal_keeps_the_latest_events_across_a_restart(tmp_path):
    with contextlib.closing(Journal(tmp_path / "journal", Retention(kept_events=100))) as journal:
        for number in range(1000):
            journal.add("dut", "console", "line", str(number))
    with contextlib.closing(Journal(tmp_path / "journal")) as journal:
        texts = [event.text for event in journal.after(0, Filter(), journal.cursor)]
        assert texts == [DROPPED, *map(str, range(901, 1000))]
        newest = itertools.islice(journal.latest(Filter(boards=["dut"])), 2)
        assert [event.cursor for event in newest] == [1000, 999]
        assert list(journal.latest(Filter(boards=["' OR 1 --"]))) == []


def test_a_newer_journal_is_refused_and_left_alone(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "journal")) as database:
        database.execute("PRAGMA user_version = 99")
    before = (tmp_path / "journal").read_bytes()
    with pytest.raises(FirmhandError, match="format 99"):
        Journal(tmp_path / "journal")
    assert (tmp_path / "journal").read_bytes() == before


FORMAT_1 = """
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
INSERT INTO events VALUES (7, 1.5, 'dut', 'console', 'line', 'ready');
INSERT INTO boots VALUES ('dut', 3, 6, 1.0, 'reset', 0);
PRAGMA user_version = 1;
"""


def test_a_journal_of_format_1_opens_whole(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "journal")) as database:
        database.executescript(FORMAT_1)
    for added in (1, 2):
        with contextlib.closing(Journal(tmp_path / "journal")) as journal:
            journal.add("pins", "pins", "edge", "LED rising", lag_s=0.25)
            old, *new = journal.after(0, Filter(), journal.cursor)
            assert astuple(old) == (7, 1.5, "dut", "console", "line", "ready", None)
            assert [event.lag_s for event in new] == [0.25] * added
            assert [astuple(boot) for boot in journal.boots("dut")] == [(3, 6, 1.0, "reset", 0)]


def test_a_large_transaction_does_not_leave_sqlites_log_large(tmp_path):
    with contextlib.closing(Journal(tmp_path / "journal.sqlite")) as journal:
        journal.extend([Event(0, 0.0, "dut", "console", "line", "x" * 4000)] * 3000)
        assert (tmp_path / "journal.sqlite-wal").stat().st_size > 12_000_000
        for _ in range(3):
            journal.add("dut", "console", "line", "later")
        assert (tmp_path / "journal.sqlite-wal").stat().st_size <= 4 << 20
