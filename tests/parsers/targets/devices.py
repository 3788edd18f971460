"""What servers, instruments and other programs answer."""

import contextlib
import functools
import itertools
import math
import socket
import subprocess
import warnings
from unittest import mock

from firmhand.daemon.gdb import session  # noqa: F401 - it fills HANDLERS
from firmhand.daemon.gdb.syntax import HANDLERS
from firmhand.drivers.farm import reports
from firmhand.drivers.instruments.pin_monitor import link as pin_link
from firmhand.drivers.instruments.pin_monitor.edges import PlainEdges, TimedEdges
from firmhand.drivers.instruments.scpi import traces, waveforms, wire
from firmhand.drivers.instruments.scpi.catalogue import SHIPPED, load_dialect
from firmhand.drivers.instruments.scpi.link import Link as ScpiLink
from firmhand.drivers.instruments.scpi.panel import Panel
from firmhand.drivers.instruments.scpi.request import Request
from firmhand.drivers.instruments.sigrok import decode
from firmhand.drivers.instruments.sigrok.device import parse_show
from firmhand.drivers.instruments.sigrok.samples import Window
from firmhand.drivers.probes.gdb.descriptions import described_flash, described_registers
from firmhand.drivers.probes.gdb.link import Link
from firmhand.drivers.probes.gdb.registers import Registers
from firmhand.formats.gdb_packets import frame
from firmhand.model.errors import FirmhandError
from firmhand.model.target import GENERAL_REGISTERS
from tests.parsers.targets.captures import assert_sound
from tests.parsers.targets.table import assert_harmless, pieces, target, text
from tests.support.programs import need

_REGISTERS = (
    '<target><feature name="org.gnu.gdb.arm.m-profile">'
    + "".join(f'<reg name="{name}" bitsize="32"/>' for name in GENERAL_REGISTERS)
    + '<reg name="xpsr" bitsize="32" regnum="25"/></feature><xi:include href="more.xml"/></target>'
)


class _Recording:
    """A stream that says all of this, and hangs up."""

    def __init__(self, data):
        self._data = [data]

    def read(self):
        if not self._data:
            raise ConnectionError
        return self._data.pop()

    def write(self, data):
        pass

    def close(self):
        pass


@target(
    '<?xml version="1.0"?>' + _REGISTERS,
    '<memory-map><memory type="flash" start="0x8000000" length="0x800">'
    '<property name="blocksize">0x400</property></memory></memory-map>',
)
def gdb_descriptions(data):
    for region in described_flash(data):
        assert 0 <= region.span.start < region.span.end <= 1 << 32
    for each in described_registers(lambda name: data if name == "target.xml" else b"").values():
        assert min(each.number, each.offset, each.size) >= 0


@target(
    f"PacketSize=400;qXfer:features:read+;QStartNoAckMode+\nOK\nl{_REGISTERS}\nl\n"
    f"T05thread:1;\n{'0*$' * 16}\n00000001\nO6869\nOK"
)
def gdb_replies(data):
    """A line for each packet."""
    packets = b"".join(frame(line.replace(b"$", b"%")) for line in data.split(b"\n"))
    with contextlib.closing(Link(_Recording(packets), "the server")) as link:
        link.greet(60)
        Registers(link).position()
        link.monitor("version")


@target("vCont;r100,104:1;c", "M20000000,2:abcd", "qXfer:features:read:target.xml:0,ff", raises=())
def gdb_request(data):
    """Only as far as its handler: tests/servers sends such packets to a board."""
    assert sum(bool(pattern.fullmatch(data)) for pattern, _ in HANDLERS) <= 1


@functools.cache
def _listener():
    return socket.create_server(("127.0.0.1", 0))


@target(b"1.5\r\n#15a\nbcd\n#210abcdefghij\r\n#0x\n", raises=())
def scpi_blocks(data):
    name = f"TCPIP::127.0.0.1::{_listener().getsockname()[1]}::SOCKET"
    with contextlib.closing(wire.Wire(name, 9600, 0.05)) as ours:
        with _listener().accept()[0] as theirs:
            theirs.sendall(data)
        with contextlib.suppress(wire.Silent, wire.Broken, wire.Malformed):
            for _ in range(8):
                assert len(ours.read_answer()) <= len(data)


class _Answers(ScpiLink):
    """Gives these lines in turn, whatever is asked. One that starts with # is a block."""

    def __init__(self, data):
        self._lines = itertools.cycle(data.split(b"\n"))
        self._address = self._name = "the bench"
        self._is_tolerant = False

    def write(self, command):
        pass

    def ask(self, query):
        line = next(self._lines)
        return line[1:] if line.startswith(b"#") else line.decode("latin-1")


@functools.cache
def _dialect(name):
    return load_dialect(SHIPPED / f"{name}.toml")


def panel_hearing(name, data):
    return Panel(_Answers(data), _dialect(name), _dialect(name).models[0])


@target("+1.5E+00", "1\n0x14\nPOS\n9.9E37", raises=())
def scpi_settings(data):
    for dialect in ("siglent-spd3303x", "keysight-truevolt", "keysight-33500"):
        panel = panel_hearing(dialect, data)
        for name in panel.controls:
            with contextlib.suppress(FirmhandError):
                value = panel.read(name)
                assert not isinstance(value, float) or math.isfinite(value)


@target("0,2,4,1,1e-6,-2e-6,0,0.04,0,127\n#ab\x00\xff\nVOLT".encode("latin-1"))
def scpi_waveform(data):
    request = Request(["ch1"], None, None, ("ch1", "rising"), 1.0)
    download = waveforms._read_memory(panel_hearing("rigol-ds1000z", data), request, ["ch1"])
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            while True:
                next(download)
    except StopIteration as done:
        assert_sound(done.value)


@target("1e6\n2e5\n1e3\n#-80.5, -3e1,-79,")
def scpi_trace(data):
    spectrum = traces.read_spectrum(panel_hearing("rigol-dsa800", data))
    assert all(map(math.isfinite, [*spectrum.frequencies_hz, *spectrum.levels_dbm]))


@target(
    "PINMON 1 FC 250000\nLEVELS 1 00000010 4 1\n+2 00000100\n-2 00000200\nSHORT 4 00000300\n"
    "NOW FFFFFF00\nLOST 00000005\nOK\n1\nRISING\nFALLING",
    raises=(),
)
def pin_monitor(data):
    with mock.patch.object(pin_link, "open_stream", lambda *_: _Recording(b"")):
        link = pin_link.PinLink("the monitor", 9600, 1.0, print)
    link.close()
    for link._edges in (PlainEdges(), TimedEdges(250_000)):
        link._watched, link._opened_s = 4, 1.0
        for number, line in enumerate(text(data).split("\n")):
            for report in link._hear(line, 2.0 + number):
                assert report.earliest_s <= report.latest_s <= 2.0 + number, report


def _sigrok(*arguments):
    return subprocess.run([need("sigrok-cli"), *arguments], capture_output=True, check=True).stdout


@target(lambda: [_sigrok("--driver", "demo:analog_channels=0", "--show")])
def sigrok_device(data):
    device = parse_show("demo", text(data))
    assert device.rate_for(1e6) > 0
    assert_harmless(device.model)


@target(lambda: [_sigrok("-P", "i2c", "--show").partition(b"Documentation:")[0]])
def sigrok_decoder(data):
    with mock.patch.object(decode, "run_sigrok", lambda *_: mock.Mock(text=text(data))):
        decode._describe("i2c")
    decode._ANNOTATION.findall(text(data))


@target(b"\0\0\1\0\0\2\1\2\3\0\0\0\1\0", raises=())
def sigrok_samples(data):
    def recorded(parts):
        window = Window({"a": 0, "b": 9}, 40, {0: "r", 9: "1"}, 3)
        for part in parts:
            window.feed(part, 2)
        channels = window.channels() if window.kept else ()
        return window.start, [(each.starts_high, each.edges.tolist()) for each in channels]

    assert recorded([data]) == recorded(pieces(data))


@target(
    "Place 'a':\n  tags: k=v\n  matches:\n    e/g/*\n  acquired: host/me\n  acquired resources:\n"
    "    e/g/Port\n  created: now\n  reservation: T1\nAcquired resource 'p' (e/g/Port):\n"
    "  {'avail': True,\n   'cls': 'Port',\n   'params': {'port': 1}}\n"
    "Reservation 'T1':\n  owner: host/me\n  token: T1\n  state: waiting\n",
    raises=(ValueError,),
)
def labgrid_report(data):
    reports.read_reservations(text(data))
    reports.read_places(text(data), ["a"])
