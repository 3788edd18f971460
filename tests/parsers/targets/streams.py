"""Streams of bytes, which must mean the same however they are cut up, and what lies in RAM."""

import binascii
import contextlib
import struct

from firmhand.console import prompts, uboot
from firmhand.console.boot import BootWatcher, analysis, learning, reference, saved
from firmhand.console.itm import ItmDecoder
from firmhand.console.lines import LineSplitter
from firmhand.console.shell import protocol
from firmhand.console.shell.sifter import Sifter
from firmhand.drivers.streams.telnet import Telnet
from firmhand.firmware import rtt
from firmhand.firmware.event_recorder import Layout, Recorder
from firmhand.formats.gdb_packets import Decoder, frame
from firmhand.model.memory import Segment
from tests.boots import logs
from tests.parsers.targets.stops import MEMORY_MAP, RAM, Stop
from tests.parsers.targets.table import assert_harmless, pieces, target


def _however_cut(new_feed, data):
    whole, feed = list(new_feed()(data)), new_feed()
    assert [each for piece in pieces(data) for each in feed(piece)] == whole
    return whole


@target(b"+" + frame(b'0*"1}\x03') + b"-\x03%" + frame(b"Stop:T05")[1:], raises=())
def gdb_packets(data):
    for runs in (True, False):
        _however_cut(lambda runs=runs: Decoder(runs=runs, limit=64).feed, data)


@target(bytes(5) + b"\x80\x01a\x0a12\x70\x18\x031234\xc0\x81\x01\x94\x80\x01\x47abcd", raises=())
def itm(data):
    _however_cut(lambda: ItmDecoder().feed, data)


@target(
    b"a\r\0\xff\xfb\x01\xff\xff\xff\xfd\x2c\xff\xfa\x2c\x6a\xff\xff\xff\xf0\xff\xfb\x00b\r\0",
    raises=(ConnectionError,),
)
def telnet(data):
    _however_cut(lambda: Telnet(controls_port=True).decode, data)


@target("one\r\n\x1b[1;32m二\x1b[0m\r\r\nthree\n\rPassword: \n[    1.000000] x\n=> ", raises=())
def console_lines(data):
    def new_feed():
        splitter = LineSplitter()
        return lambda piece: splitter.feed(piece, 1.0)

    assert_harmless(*(line.text for line in _however_cut(new_feed, data)))
    unfinished = prompts.last_words(data)
    prompts.looks_like_prompt(unfinished)
    prompts.asks_for_password(unfinished)
    prompts.is_garbled(data)
    uboot.output(data, "token")


def _shell_answers():
    page, greeting = "3,0,00,2,0,aGVs,bG8=", "token,1,2"
    echo = protocol.command_lines("echo hello", 3)[0]
    return [f"# {echo}\n@:{page}%{page}:@\n@:{greeting}%[    1.000000] eth0: up\n{greeting}:@\n"]


@target(_shell_answers, "7,,0a,1,0,.6869", raises=())
def shell_frames(data):
    sifter = Sifter()
    sifter.is_talking = True
    sifter.expect_echo(protocol.command_lines("echo hello", 3)[0], 1.0)
    lines = LineSplitter().feed(data + b"\n", 1.0)
    for line in lines:
        sifter.sift(line)
    for frame_ in [*sifter.frames, *(f"{line.text}%{line.text}" for line in lines)]:
        protocol.greeting(frame_, "token")
        if page := protocol.page(frame_):
            with contextlib.suppress(ValueError):
                protocol.decoded(page.words)


def _boots(content):
    return analysis.read_boots(saved.split(content), BootWatcher())


@target(
    logs.AT_SHELL + "dmesg\n" + logs.OOPS,
    logs.LOADER + logs.NO_ROOT,
    "[2024-01-02 03:04:05.678] \x1b[0mU-Boot 2024.01\n12:00:01 -> => boot\n[0.5 0.1] <6>Linux\n"
    '- {"dt": "2024-01-02T03:04:05", "lvl": "target", "msg": "login:"}\n',
    raises=(),
)
def boot_log(data):
    last = _boots(data)[-1]
    assert_harmless(*(entry.text for entry in last.entries))
    learning.anchors_of(last)
    reference.differences(last, _boots(logs.KERNEL.encode())[0])


def _ram(data):
    return Stop([Segment(RAM.start, data.ljust(0x1000, b"\0"))], {})


@target(
    struct.pack("<16sII", b"SEGGER RTT", 1, 1)
    + struct.pack("<6I", RAM.start + 72, RAM.start + 80, 16, 3, 9, 0)
    + struct.pack("<6I", 0, RAM.start + 96, 8, 0, 0, 2)
    + b"Terminal0123456789abcdef"
)
def rtt_block(data):
    memory = _ram(data)
    list(rtt.find_blocks(memory, memory.segments[0].span, MEMORY_MAP))
    for first_up in (None, 1):
        block = rtt.read_block(memory, RAM.start, MEMORY_MAP, first_up)
        for channel in (*block.up, *block.down) if block else ():
            assert_harmless(channel.name(memory))
            assert len(channel.read(memory, channel.unread)) == channel.unread < channel.size


_INFO = struct.pack("<BxHIIIII", 1, 0x101, 8, RAM.start + 60, 0, RAM.start + 24, 0)
_LOOK_BYTES = 36 + 8 * 16


def _recorder_looks():
    def look(index, *infos):
        fields = (binascii.crc_hqx(_INFO, 0xFFFF), index, 0, 0, 0, 1000, 9, 1, 0xE1A5276B)
        records = b"".join(struct.pack("<4I", 5, 1, 2, info | 1 << 27) for info in infos)
        return (struct.pack("<2xH8I", *fields) + records).ljust(_LOOK_BYTES, b"\0")

    whole, first, middle, last = 0x0300_FF00, 0x0100_0101, 0xFF01, 0x0200_0302
    return [look(2, whole, first) + look(4, whole, first, middle, last)]


@target(_recorder_looks)
def event_recorder(data):
    """The status and the ring, as they are at each look."""
    recorder = Recorder(Layout.read(_ram(_INFO), RAM.start))
    for at in range(0, len(data), _LOOK_BYTES):
        batch = recorder.read(_ram(_INFO + data[at : at + _LOOK_BYTES]))
        assert not batch or (batch.lost_records >= 0 and len(batch.events) <= 16)
