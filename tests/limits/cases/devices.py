"""What devices and programs send."""

import contextlib
import gzip
import itertools
import queue
import socket
import struct
import threading
from types import SimpleNamespace

import pytest

from firmhand.console.lines import LineSplitter
from firmhand.drivers.instruments.scpi.wire import Wire
from firmhand.drivers.programs import run_logged
from firmhand.drivers.streams.read_ahead import ReadAhead
from firmhand.drivers.streams.telnet import Telnet
from firmhand.drivers.switches.web import Login, _request
from firmhand.firmware.rtt import IDENTIFIER, read_block
from firmhand.formats.build_output import read_output
from firmhand.journal.backlog import Backlog
from firmhand.journal.retention import DROPPED, Retention
from firmhand.journal.store import Filter, Journal
from firmhand.model.deadline import Deadline
from firmhand.model.events import Event
from firmhand.model.memory import MemoryMap
from firmhand.model.stream import Overrun
from tests.limits.inputs import deflated
from tests.limits.rows import KIB, MIB, case
from tests.support.labs import eventually


def answering(pieces):
    """The port of a server that answers one request with these."""
    listener = socket.create_server(("127.0.0.1", 0))

    def answer():
        with listener, listener.accept()[0] as link, contextlib.suppress(OSError):
            link.recv(4096)
            for piece in pieces:
                link.sendall(piece)
            link.recv(1)

    threading.Thread(target=answer, daemon=True).start()
    return listener.getsockname()[1]


def without_end(head=b""):
    return itertools.chain([head], itertools.repeat(b"1" * 64 * KIB))


@case("A console line", "console.lines:MAX_LINE_LENGTH")
def console_line(_, limit):
    lines = LineSplitter().feed(b"a" * (limit + 1) + b"\n", 0)
    assert [len(line.text) for line in lines] == [limit, 1]


@case("A console's output that waits to be logged", "drivers.streams.read_ahead:_MAX_HELD_BYTES")
def serial_backlog(_, limit):
    sent = queue.SimpleQueue()
    port = ReadAhead(SimpleNamespace(read=sent.get))
    sent.put(bytes(limit))
    eventually(lambda: port.held_bytes == limit)
    sent.put(b"!")
    eventually(lambda: port.held_bytes < limit)
    with pytest.raises(Overrun, match="faster than they could be logged"):
        port.read()
    assert port.read().endswith(b"!")


@case("An unfinished telnet command", "drivers.streams.telnet:_MAX_COMMAND_BYTES")
def telnet_command(_, limit):
    (telnet := Telnet(controls_port=False)).decode(b"\xff\xfa".ljust(limit))
    with pytest.raises(ConnectionError, match="does not speak telnet"):
        telnet.decode(b" ")


def rtt_block(channels, size):
    content = struct.pack("<16sII", IDENTIFIER, channels, 0)
    content += struct.pack("<6I", 0, 0x2000_0000, size, 0, 0, 0) * channels
    memory = SimpleNamespace(read=lambda address, length: content[address : address + length])
    return read_block(memory, 0, MemoryMap(()))


@case("An RTT control block", "firmware.rtt:MAX_CHANNELS")
def rtt_channels(_, limit):
    assert len(rtt_block(limit, 16).up) == limit and rtt_block(limit + 1, 16) is None


@case("An RTT control block", "firmware.rtt:MAX_BUFFER_BYTES")
def rtt_buffer(_, limit):
    assert rtt_block(1, limit).up and rtt_block(1, limit + 1).damaged == (0,)


def scpi_answer(pieces):
    wire = Wire(f"TCPIP::127.0.0.1::{answering(pieces)}::SOCKET", 0, 60)
    wire.write("DATA?")
    wire.read_answer()


@case("A SCPI answer", "drivers.instruments.scpi.wire:MAX_LINE_BYTES")
def scpi_line(*_):
    scpi_answer(without_end())


@case("A SCPI answer", "drivers.instruments.scpi.wire:MAX_BLOCK_BYTES")
def scpi_block(_, limit):
    scpi_answer(without_end(b"#9%09d" % (limit + 1)))


def http_reply(pieces):
    _request("GET", f"http://127.0.0.1:{answering(pieces)}/", Login())


@case("A switch's HTTP reply", "drivers.switches.web:_MAX_REPLY_BYTES")
def switch_reply(*_):
    http_reply(without_end(b"HTTP/1.1 200 OK\r\n\r\n"))


@case("A switch's HTTP reply", "drivers.switches.web:_MAX_REPLY_BYTES")
def switch_reply_that_is_packed_twice(*_):
    body = gzip.compress(b"\x1f\x8b\x08" + bytes(7) + deflated(bytes(MIB), 1024))
    http_reply(without_end(b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip, gzip\r\n\r\n" + body))


@case("A build's output", "drivers.programs:MAX_LOG_BYTES")
def build_output(folder, limit):
    command = f"truncate -s {limit + 1} log && sleep 100"
    run_logged(command, folder, folder / "log", Deadline(100))


@case("A build's errors, or its warnings", "formats.build_output.reader:MAX_MESSAGES")
def build_messages(folder, limit):
    log = "".join(f"a.c:{n + 1}:1: error: wrong\n" for n in range(limit + 1))
    assert len(read_output(log, folder).errors) == limit


@case("The journal", "journal.retention:KEPT_EVENTS")
def journal_events(folder, limit):
    """With a thousandth of the limit, as below: the whole would take a minute to fill."""
    check_that_a_flood_is_dropped(folder, Retention(kept_events=limit // 1000), "a", limit // 1000)


@case("The journal", "journal.retention:KEPT_BYTES")
def journal_bytes(folder, limit):
    retention = Retention(kept_bytes=limit // 1000)
    check_that_a_flood_is_dropped(folder, retention, "a" * 1000, limit // 1000**2)


@case("Events that wait while the disk is full", "journal.backlog:MAX_BACKLOG_BYTES")
def journal_backlog(_, limit):
    backlog, line = Backlog(), "a" * MIB
    for cursor in range(limit // MIB):
        assert not backlog.dropped
        backlog.add(Event(cursor, 0, "board", "console", "line", line))
    assert "could not be stored" in backlog.events[0].text and backlog.dropped > limit // MIB / 4


def check_that_a_flood_is_dropped(folder, retention, line, room):
    journal = Journal(folder / "journal", retention)
    journal.add("quiet", "console", "line", "first")
    for _ in range(room + 1):
        journal.add("loud", "console", "line", line)
    kept = [each.text for each in journal.latest(Filter())]
    assert "first" in kept and DROPPED in kept and room / 2 < kept.count(line) <= room
