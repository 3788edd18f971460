"""A journal that is damaged, or cannot grow, loses no more than it must and says so."""

import contextlib
import random
import shutil
import sqlite3

import pytest

from firmhand.journal import backlog
from firmhand.journal.store import Boot, Filter, Journal
from firmhand.model.events import Event

EVENTS, PAGE = 2000, 4096
JUNK = random.Random(1).randbytes(PAGE)
BOOT = Boot(1, 0, 1.0, "reset")


def lines(first, last):
    return [Event(0, 1.0, "dut", "console", "line", f"line {n:060}") for n in range(first, last)]


def everything(journal):
    list(journal.latest(Filter(boards=["dut"])))  # by an index too
    return list(journal.after(0, Filter(), journal.cursor))


@pytest.fixture(scope="module")
def journals(tmp_path_factory):
    """One as `closed`, and one as `killed`, with all of it still in SQLite's log."""
    folder = tmp_path_factory.mktemp("journals")
    (folder / "closed").mkdir()
    with contextlib.closing(Journal(folder / "closed/journal.sqlite")) as journal:
        journal.add_boot("dut", BOOT)
        for first in range(0, EVENTS, 200):
            journal.extend(lines(first, first + 200))
        shutil.copytree(folder / "closed", folder / "killed")
    return folder


def over(content, marker, patch):
    start = content.index(marker) // PAGE * PAGE
    return content[:start] + patch + content[start + len(patch) :]


MIDDLE = b"line %060d" % (EVENTS // 2)
DAMAGE = {  # how it ended, which file, what becomes of it, and the events that must be left
    "empty": ("closed", "", lambda content: b"", 0),
    "all zeros": ("closed", "", lambda content: bytes(len(content)), 0),
    "cut short": ("closed", "", lambda content: content[: len(content) // 2 + 99], EVENTS * 0.4),
    "no header": ("closed", "", lambda content: JUNK + content[PAGE:], EVENTS),
    "a page of junk": ("closed", "", lambda content: over(content, MIDDLE, JUNK), EVENTS - 50),
    "no text": ("closed", "", lambda content: content.replace(MIDDLE, b"\xff" * 65), EVENTS - 1),
    "empty beside its log": ("killed", "", lambda content: b"", EVENTS),
    "a log with no header": ("killed", "-wal", lambda content: JUNK + content[PAGE:], 0),
    "a log cut short": ("killed", "-wal", lambda content: content[:-5000], EVENTS - 200),
    "an empty log": ("killed", "-wal", lambda content: b"", 0),
    "junk in the log": ("killed", "-wal", lambda content: over(content, MIDDLE, JUNK), EVENTS / 2),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_it_is_kept_aside_and_what_can_be_read_is_carried_over(journals, tmp_path, kind):
    ending, suffix, damage, least = DAMAGE[kind]
    shutil.copytree(journals / ending, tmp_path, dirs_exist_ok=True)
    file = tmp_path / f"journal.sqlite{suffix}"
    file.write_bytes(damaged := damage(file.read_bytes()))
    with contextlib.closing(Journal(tmp_path / "journal.sqlite")) as journal:
        everything(journal)
        *carried, notice = everything(journal)
    assert sum(e.text == f"line {e.cursor - 1:060}" for e in carried) >= least
    (aside,) = tmp_path.glob(f"journal-damaged-*.sqlite{suffix}")
    assert aside.read_bytes() == damaged
    assert f"{len(carried):,} events could be carried over" in notice.text
    with contextlib.closing(Journal(tmp_path / "journal.sqlite")) as journal:
        assert everything(journal) == [*carried, notice]
        assert journal.boots("dut") == [BOOT] or not least


def test_a_kill_amid_a_write_is_no_damage(journals, tmp_path):
    shutil.copytree(journals / "killed", tmp_path, dirs_exist_ok=True)
    log = tmp_path / "journal.sqlite-wal"
    log.write_bytes(log.read_bytes()[:-100])
    (
        tmp_path / "journal.sqlite-shm"
    ).unlink()  # which here, unlike after a kill, knows of that write
    with contextlib.closing(Journal(tmp_path / "journal.sqlite")) as journal:
        assert len(everything(journal)) == EVENTS - 200
    assert not list(tmp_path.glob("*damaged*"))


def test_a_database_of_another_shape_is_kept_aside(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "journal.sqlite")) as database:
        database.executescript("CREATE TABLE other (x); PRAGMA user_version = 2")
    with contextlib.closing(Journal(tmp_path / "journal.sqlite")) as journal:
        assert "was damaged" in everything(journal)[0].text


def test_what_does_not_fit_is_read_from_memory_and_stored_later(tmp_path, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_BACKLOG_BYTES", 400_000)
    with contextlib.closing(Journal(tmp_path / "journal.sqlite")) as journal:
        journal.extend(lines(0, 100))
        journal._database.execute("PRAGMA max_page_count = 1")
        journal.extend(lines(100, 1000))
        journal.add_boot("dut", BOOT)
        assert [e.cursor for e in everything(journal)] == list(range(1, 1001))
        assert list(journal.latest(Filter())) == everything(journal)[::-1]
        assert journal.problem.startswith("disk_full") and "900 events" in journal.problem
        journal.extend(lines(1000, 3000))
        held = everything(journal)
        assert held[100].text.startswith(f"{3000 - len(held) + 1:,} events up to here could not")
        journal._database.execute("PRAGMA max_page_count = 100000")
        assert journal.problem == ""
    with contextlib.closing(Journal(tmp_path / "journal.sqlite")) as journal:
        assert (everything(journal), journal.boots("dut")) == (held, [BOOT])
