"""Consoles that flood, send binary or never end a line."""

import contextlib
import itertools
import json
import os
import re
import socket
import threading

import pytest

from firmhand.cli.terminal import Screen
from firmhand.client import Client
from firmhand.client.connection import connect
from firmhand.console.lines import MAX_LINE_LENGTH
from firmhand.drivers.streams import read_ahead
from firmhand.journal.retention import DROPPED, Retention
from firmhand.journal.store import Filter, Journal
from firmhand.model.events import Event
from tests.support.claude_code import event, hook, status_line
from tests.support.labs import board_table, eventually
from tests.support.shells import SHELLS, LocalConsole

BINARY = (
    bytes(range(256)) + b"\x1b]52;c;aGk=\x07\x1b[2J\xed\xa0\x80\xe2\x80\xae\xc2\x9b\0\0\xf0\x9f"
)
NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\ud800-\udfff]")
SHORT = 18_000  # characters


class Device:
    """The far end of a console, over TCP or a pseudo-terminal."""

    def __init__(self, stack, link):
        self._stack, self._end = stack, None
        if link == "tcp":
            self._server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            self.address = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"
        else:
            end, port = os.openpty()
            stack.callback(os.close, port)
            self._end = stack.enter_context(os.fdopen(end, "wb"))
            self.address = os.ttyname(port)

    def say(self, data):
        if self._end is None:
            connection = self._stack.enter_context(self._server.accept()[0])
            self._end = self._stack.enter_context(connection.makefile("wb"))
        self._end.write(data)
        self._end.flush()


@pytest.fixture
def device():
    with contextlib.ExitStack() as stack:
        yield lambda link="tcp": Device(stack, link)


@pytest.fixture
def plug(lab, device):
    def start(link="tcp", **settings):
        end = device(link)
        lab.write(board_table(console=end.address, **settings))
        lab.allowed = {"write"}
        lab.status()
        lab.bench.boards["dut"].console.open()
        return end

    return start


@pytest.fixture
def small_backlog(monkeypatch):
    """So that a flood is one after a fraction of a second."""
    monkeypatch.setattr(read_ahead, "_MAX_HELD_BYTES", 128 << 10)
    monkeypatch.setattr(read_ahead, "_BURST_S", 0)
    monkeypatch.setattr(read_ahead, "_DROP_EVERY_S", 0.02)


@contextlib.contextmanager
def flooding(say, blocks):
    over = threading.Event()

    def flood():
        while not over.is_set():
            say(next(blocks))

    (thread := threading.Thread(target=flood, daemon=True)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def events(lab, *kinds):
    journal = lab.bench.journal
    return list(journal.after(0, Filter(kinds=kinds), journal.cursor))


def assert_short_text(text):
    assert len(text) < SHORT
    assert not NOT_TEXT.search(text)


@pytest.mark.parametrize("link", ["tcp", "serial"])
def test_every_byte_of_a_flood_is_logged_or_counted_as_dropped(lab, plug, small_backlog, link):
    end, numbers = plug(link), itertools.count()
    blocks = (b"".join(b"%015d\n" % next(numbers) for _ in range(4096)) for _ in itertools.count())
    with flooding(end.say, blocks):
        news = eventually(lambda: lab.status().data["meanwhile"])
        assert "output was dropped" in news[0]
        missed = lab.wait_for(pattern="never", timeout_s=0.1)
        assert not missed.ok
        assert re.search("may have come all the same|more output than", missed.text)
        assert "may be older" in lab.send_console(text="hello").text
        assert "Some is missing" in lab.timeline(pattern="never").text
    end.say(b"the end\n")
    cursor = lab.bench.journal.cursor - 1
    assert eventually(lambda: lab.wait_for(pattern="the end", since=cursor).ok, 120)

    assert not events(lab, "link_lost")
    gaps = [int(gap.text.split()[3].replace(",", "")) for gap in events(lab, "gap")]
    lines = [line.text for line in events(lab, "line")][:-1]
    whole = [int(line) for line in lines if len(line) == 15]
    assert whole == sorted(set(whole))
    # A line that a gap or our own typing cut in two has gained a line end.
    gained = sum(len(line) + 1 for line in lines) + sum(gaps) - 16 * next(numbers)
    assert 0 <= gained <= len(gaps) + 1


@pytest.mark.parametrize("line", ["y", "x" * MAX_LINE_LENGTH], ids=["short", "long"])
def test_a_flood_pushes_out_only_its_own_lines_and_says_so(tmp_path, line):
    limits = Retention(kept_events=1000, kept_bytes=1 << 20)
    precious = [("dut", "operation", "call"), ("dut", "console", "fault")]
    precious += [("quiet", "console", "line")] * 300
    with contextlib.closing(Journal(tmp_path / "journal", limits)) as journal:
        for each in precious:
            journal.add(*each, "kept")
        for _ in range(1000):
            journal.extend([Event(0, 0.0, "dut", "console", "line", line)] * 3)
        texts = [event.text for event in journal.after(0, Filter(), journal.cursor)]
    assert texts[: len(precious) + 2] == [*["kept"] * len(precious), DROPPED, line]
    assert len(precious) + 100 < len(texts) <= 1000
    assert (tmp_path / "journal").stat().st_size < 1.1 * (1 << 20)


def test_a_burst_from_a_server_is_logged_whole(lab, plug, monkeypatch):
    monkeypatch.setattr(read_ahead, "_MAX_HELD_BYTES", 256 << 10)
    monkeypatch.setattr(read_ahead, "_BURST_S", 600)
    plug().say((b"x" * 999 + b"\n") * 1000 + b"the end\n")
    assert lab.wait_for(pattern="the end", timeout_s=60).ok
    assert (len(events(lab, "line")), events(lab, "gap")) == (1001, [])


def test_a_shell_that_floods_is_not_called_dead_and_answers_afterwards(
    lab, tmp_path, small_backlog
):
    with contextlib.closing(LocalConsole(SHELLS["dash"], tmp_path)) as console:
        lab.write(board_table(console=console.address, linux=True, baud=3_000_000))
        lab.allowed = {"write"}
        assert lab.run_command(command="echo before").data["output"] == "before\n"
        lab.send_console(text="yes eth0: a frame was dropped, for want of a buffer")
        eventually(lambda: events(lab, "gap"))
        refusal = lab.refuses("wrong_state", "run_command", command="touch ran", timeout_s=1)
        assert "its console floods" in refusal.seen
        diagnosis = lab.diagnose()
        assert [each["code"] for each in diagnosis.data["findings"]] == ["console_floods"]
        assert_short_text(diagnosis.text)

        lab.send_console(hex="03")
        eventually(lambda: not lab.bench.boards["dut"].console.is_behind)
        assert lab.run_command(command="ls ran; echo after").data["output"].endswith("after\n")
        assert not (tmp_path / "ran").exists()


def test_a_wait_behind_a_long_log_ends_on_time_and_says_where_to_go_on(lab, plug, monkeypatch):
    monkeypatch.setattr("firmhand.bench.waiting._FIRST_LOOK_S", 0)
    plug()
    texts = [*map(str, range(8000)), "ready"]
    lab.bench.journal.extend([Event(0, 0, "dut", "console", "line", text) for text in texts])
    first = lab.wait_for(pattern="ready", timeout_s=0)
    assert "more output than could be searched" in first.text
    assert lab.wait_for(pattern="ready", since=first.data["cursor"], timeout_s=0).ok


def test_a_boot_of_endless_lines_is_read_only_in_part(lab, plug, monkeypatch):
    monkeypatch.setattr("firmhand.bench.linux.boot_reading.FIRST_LINES_READ", 50)
    monkeypatch.setattr("firmhand.bench.linux.boot_reading.LAST_LINES_READ", 150)
    plug().say(b"." * (100 * MAX_LINE_LENGTH) + b"\n[    9.000000] Kernel panic - not syncing: x\n")
    assert lab.wait_for(pattern="Kernel panic", timeout_s=60).ok
    report = lab.read_boot()
    assert report.data["state"] == "crashed"
    assert "Only the first 2 and the last 5 lines" in report.text


def test_gaps_do_not_crowd_a_crash_out_of_the_news(lab, plug):
    plug()
    lab.bench.journal.add("dut", "core", "fault", "crashed: HardFault")
    for size in range(300):
        lab.bench.journal.add("dut", "console", "gap", f"output was dropped: {size} bytes")
    crash, gaps = lab.status().data["meanwhile"]
    assert "HardFault" in crash
    assert "299 bytes" in gaps
    assert "output is missing" in lab.read_boot().text


def test_output_with_no_newline_is_found_wherever_it_is_split(lab, plug):
    end = plug()
    end.say(b"".join(b"\rloading %d%%" % done for done in range(101)))
    assert lab.wait_for(pattern="loading 100%").ok
    end.say(b"\r" + b"." * (500 * MAX_LINE_LENGTH - 4) + b"erase done")
    found = lab.wait_for(pattern="erase done", timeout_s=60)
    assert found.ok
    for answer in (found, lab.timeline(limit=1000), lab.send_console(text="y")):
        assert_short_text(answer.text)


def test_binary_stays_short_text_in_every_front_end(project, device):
    end = device()
    (project / "firmhand.toml").write_text(board_table(console=end.address, linux=True))
    with Client(project, allow=["write"]) as client:
        client.status()
        panic = b"\n[    1.000000] Kernel panic - not syncing: " + BINARY[14:] * 4
        end.say(BINARY * 200 + bytes(10_000) + panic + b"\n")
        answers = [
            client.wait_for(state="crashed", timeout_s=60),
            client.status(),
            client.timeline(limit=1000),
            client.send_console(hex=BINARY.hex()),
            client.read_boot(),
            client.diagnose(),
        ]
        assert all(answer.ok for answer in answers)
        for answer in answers:
            assert_short_text(answer.text)
            assert not NOT_TEXT.search(json.dumps(answer.data, ensure_ascii=False))
        assert_short_text(eventually(lambda: "crashed" in (line := status_line(project)) and line))
        warning = hook(event("SessionStart", project))["additionalContext"]
        assert "Kernel panic" in warning
        assert_short_text(warning)


def test_a_terminal_that_stops_reading_is_told_what_it_missed(project, device):
    end = device()
    (project / "firmhand.toml").write_text(board_table(console=end.address))
    wire = connect(project, {"allow": ["write"]}).wire
    with contextlib.closing(wire), Client(project) as agent:
        wire.send(id=1, method="rpc.terminal", params={})
        assert b"opened" in wire.receive(60)
        for number in range(8):  # more than the sockets between us hold
            cursor = agent.timeline(limit=1).data["cursor"]
            end.say(b"x" * (1 << 20) + b"\npart %d\n" % number)
            assert agent.wait_for(pattern=f"part {number}", since=cursor, timeout_s=60).ok
        shown = b""
        while not shown.endswith(b"part 7\n"):
            shown += bytes.fromhex(json.loads(wire.receive(60))["params"]["hex"])
    assert b"this terminal fell behind by" in shown


@pytest.mark.parametrize("between", [b"", b"\0", b"\r", b"\x7f", b"\x1b"])
def test_control_bytes_do_not_smuggle_a_command_to_the_terminal(between):
    screen, said = Screen(), b"\x1b" + between + b"]52;c;aGk=\x07"
    assert b"\x1b" not in b"".join(screen.harmless(bytes([byte])) for byte in said)
