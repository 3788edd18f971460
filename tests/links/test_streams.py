"""Consoles behind the real ser2net, and what happens when it goes away."""

import contextlib
import os
import re
import select
import socket
import termios
import tty
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmhand.bench.backoff import Backoff
from firmhand.drivers.streams import open_stream
from firmhand.drivers.streams.telnet import Telnet
from firmhand.journal.store import Filter
from firmhand.model.errors import FirmhandError
from firmhand.sim.linux.ser2net import Ser2net
from tests.support.labs import board_table, eventually
from tests.support.programs import need

AWKWARD = bytes(range(256)) + b"\xff\xff\xff\xf0\xff\xfa\r\0\r\n\r"


@contextlib.contextmanager
def served(folder, protocol):
    need("ser2net")
    device, port = os.openpty()
    tty.setraw(port)
    with contextlib.closing(Ser2net(os.ttyname(port), folder, protocol)) as server:
        server.start()
        yield server, device
    os.close(device)
    os.close(port)


def collect(read, length):
    received = bytearray()
    eventually(lambda: received.extend(read()) or len(received) >= length)
    return bytes(received)


def heard_by(device, length):
    return collect(
        lambda: os.read(device, 4096) if select.select([device], [], [], 0)[0] else b"", length
    )


@pytest.mark.parametrize(
    ("protocol", "speed"),
    [("tcp", termios.B115200), ("telnet", termios.B115200), ("rfc2217", termios.B57600)],
)
def test_every_byte_crosses_ser2net_and_only_rfc_2217_sets_the_speed(tmp_path, protocol, speed):
    with (
        served(tmp_path, protocol) as (server, device),
        contextlib.closing(open_stream(server.url, 57600)) as stream,
    ):
        stream.write(AWKWARD)
        assert heard_by(device, len(AWKWARD)) == AWKWARD
        os.write(device, AWKWARD)
        assert collect(stream.read, len(AWKWARD)) == AWKWARD
        assert termios.tcgetattr(device)[4] == speed


def test_a_server_without_rfc_2217_is_named(tmp_path):
    with served(tmp_path, "telnet") as (server, _), pytest.raises(FirmhandError, match="2217"):
        open_stream(server.url.replace("telnet", "rfc2217"), 9600)


def test_rfc_2217_sets_the_line_and_never_dtr():
    """A pseudo-terminal has no DTR to watch, so this reads what is sent."""
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        opening = pool.submit(open_stream, f"rfc2217://127.0.0.1:{server.getsockname()[1]}", 0xFF00)
        with server.accept()[0] as client, client.makefile("rb") as sent:
            client.sendall(b"\xff\xfd\x2c")
            opening.result().close()
            commands = re.findall(rb"\xff\xfa\x2c(.*?)\xff\xf0", sent.read(), re.DOTALL)
    assert commands == [b"\x01\0\0\xff\xff\0", b"\x02\x08", b"\x03\x01", b"\x04\x01"]


@given(st.lists(st.binary(max_size=8) | st.sampled_from([b"\xff", b"\r", b"\0"])), st.booleans())
def test_telnet_is_decoded_byte_by_byte(pieces, is_binary):
    telnet = Telnet(controls_port=False)
    commands = b"\xff\xf1\xff\xfb\x01\xff\xfa\x2c\x6b\xff\xff\xf0\xff\xf0"
    wire = b"\xff\xfb\0" if is_binary else b"\xff\xfc\0"
    for piece in pieces:
        escaped = piece.replace(b"\xff", b"\xff\xff")
        wire += commands + (escaped if is_binary else escaped.replace(b"\r", b"\r\0"))
    assert b"".join(telnet.decode(bytes([byte])) for byte in wire) == b"".join(pieces)


def test_telnet_refuses_other_options_and_answers_no_answer():
    telnet = Telnet(controls_port=False)
    telnet.replies = b""
    telnet.decode(b"\xff\xfb\0\xff\xfe\0\xff\xfd\x18\xff\xfb\x01\xff\xfb\x01\xff\xfe\x18")
    assert telnet.replies == b"\xff\xfc\x18\xff\xfd\x01"
    assert telnet.encode(b"a\rb\r\n") == b"a\r\0b\r\n"
    with pytest.raises(ConnectionError):
        telnet.decode(b"\xff\xfa" + bytes(5000))


def test_the_gap_while_ser2net_is_down_is_recorded_with_its_length(lab):
    with served(lab.folder, "rfc2217") as (server, device):
        lab.write(board_table(console=server.url))
        lab.connect()
        server.kill()
        server.start()

        def gaps():  # not by an operation, which would open the console itself
            return list(lab.bench.journal.latest(Filter(kinds=["gap"])))

        (gap,) = eventually(gaps)
        assert float(re.search(r"([\d.]+) s was missed", gap.text)[1]) >= 1
        lab.allowed = {"write"}
        lab.send_console(hex="ff41")
        assert heard_by(device, 2) == b"\xffA"
        os.write(device, b"back again\n")
        assert lab.wait_for(pattern="back again").data["ok"]


def test_the_delay_doubles_to_30_s_and_resets_only_after_a_stable_minute():
    now = 0
    backoff = Backoff(lambda: now)

    def delay_after(event):
        nonlocal now
        event()
        start = now
        while not backoff.is_due:
            now += 1
        return now - start

    assert backoff.connected() is None
    assert delay_after(backoff.lost) == 1
    assert [delay_after(backoff.put_off) for _ in range(6)] == [2, 4, 8, 16, 30, 30]
    assert backoff.connected() == 91
    now += 59
    assert delay_after(backoff.lost) == 30
    backoff.connected()
    now += 60
    assert delay_after(backoff.lost) == 1


def test_a_serial_port_is_drained_while_nobody_reads_and_its_loss_is_told():
    device, port = os.openpty()
    data = AWKWARD * 1000  # far more than a pseudo-terminal holds
    with contextlib.closing(open_stream(os.ttyname(port), 115200)) as stream:
        with os.fdopen(device, "wb") as wire:
            wire.write(data)
            wire.flush()
            assert collect(stream.read, len(data)) == data
        with pytest.raises(OSError):
            eventually(stream.read)
    os.close(port)
