"""What is written in a format, in any of its ways, is read back as it was."""

import contextlib
import itertools
import math
import socket

import bincopy
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from firmhand.console.shell import protocol
from firmhand.drivers.instruments.scpi.wire import Wire
from firmhand.formats import core_file
from firmhand.formats.captures.capture import Capture, Digital
from firmhand.formats.captures.files import read_capture_file
from firmhand.formats.captures.sigrok import write_sr
from firmhand.formats.images import read_image
from firmhand.formats.svd import read_svd
from firmhand.model.memory import Segment
from firmhand.model.units import parse_quantity, show
from tests.parsers.targets.table import saved
from tests.support import svds

quick = settings(max_examples=50)


@st.composite
def segments(draw):
    address, found = draw(st.sampled_from([0, 0xFFF0, 0x0800_0000, 0xFFFE_FFF0])), []
    for data in draw(st.lists(st.binary(min_size=1, max_size=70), min_size=1, max_size=4)):
        found.append(Segment(address, data))
        address += len(data) + draw(st.integers(1, 0x1000))
    return found


@quick
@given(segments(), st.integers(1, 64), st.randoms())
def test_records_of_any_length_and_in_any_order_give_the_same_image(written, length, random):
    binary = bincopy.BinFile()
    for segment in written:
        binary.add_binary(segment.data, segment.start)
    *records, count = binary.as_srec(length).splitlines()
    random.shuffle(records)
    for content in (binary.as_ihex(length), "\n".join([*records, count])):
        assert list(read_image(saved("app.hex", content.encode()), "app").segments) == written


@quick
@given(segments(), st.binary(), st.lists(st.binary(), max_size=3))
def test_a_core_file_gives_back_all_that_was_put_in(memory, manifest, attachments):
    core = core_file.CoreFile(memory, manifest, attachments)
    assert core_file.unpack(core_file.pack(core, [{}]), "it") == core


@given(
    st.floats(1e-13, 1e13), st.sampled_from([1, -1]), st.sampled_from(["V", "Hz", "s", "Ω", "%"])
)
def test_a_quantity_can_be_typed_as_it_was_shown(size, sign, unit):
    assert math.isclose(parse_quantity(show(sign * size, unit), unit), sign * size, rel_tol=1e-3)


@quick
@given(st.lists(st.binary(max_size=40), min_size=1, max_size=4), st.sampled_from([b"\n", b"\r\n"]))
def test_scpi_blocks_hold_any_bytes(blocks, ending):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        name = f"TCPIP::127.0.0.1::{listener.getsockname()[1]}::SOCKET"
        with contextlib.closing(Wire(name, 9600, 30)) as wire, listener.accept()[0] as instrument:
            instrument.sendall(
                b"".join(b"#3%03d%s%s" % (len(b), b, ending) for b in blocks) + b"1\n"
            )
            assert [wire.read_answer() for _ in range(len(blocks) + 1)] == [*blocks, "1"]


@quick
@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=200))
def test_any_command_travels_whole_in_words_that_a_shell_leaves_alone(command):
    quoted = [line.split("'")[1] for line in protocol.command_lines(command, 1)]
    assert not set("".join(quoted)) & set("'\"`$;&|<>\n")
    carried = "".join(each.partition(",")[2][1:] for each in quoted)
    assert carried.encode().decode("unicode_escape").encode("latin-1") == command.encode()


@quick
@given(st.integers(0, 31), st.integers(1, 32), st.sampled_from(["{}", "{:#x}", "{:#X}", "#{:b}"]))
def test_the_three_ways_to_place_a_field_agree(low, width, radix):
    high = low + width - 1
    fields = (
        svds.field("A", bitOffset=radix.format(low), bitWidth=radix.format(width)),
        svds.field("B", lsb=radix.format(low), msb=radix.format(high)),
        svds.field("C", bitRange=f"[{high}:{low}]"),
    )
    chip = svds.svd(svds.peripheral("P", 0x4000_0000, svds.register("R", 0, *fields, size=64)))
    found = read_svd(chip).find("P.R").register.fields
    assert [field.mask for field in found] == [(1 << width) - 1 << low] * 3


def _as_vcd(rows):
    head = "$timescale 1 us $end $var wire 1 ! A $end $var wire 1 % B $end $enddefinitions $end\n"
    return head + "".join(f"#{us} {a}! {b}%\n" for us, a, b in rows) + f"#{rows[-1][0] + 1}\n"


def _as_csv(rows):
    return "Time [s],A,B\n" + "".join(f"{us / 1e6:.9f},{a},{b}\n" for us, a, b in rows)


@quick
@given(st.lists(st.tuples(st.integers(1, 5000), st.integers(1, 3)), min_size=1, max_size=30))
def test_every_format_of_capture_gives_the_same_edges(changes):
    """A change is a time since the last, and a bit for each channel that toggles."""
    times = [0, *itertools.accumulate(gap for gap, _ in changes)]
    levels = [1, *(1 ^ each for each in itertools.accumulate((b for _, b in changes), int.__xor__))]
    rows = [(us, level & 1, level >> 1) for us, level in zip(times, levels, strict=True)]
    edges = [[us for us, (_, b) in zip(times[1:], changes, strict=True) if b & n] for n in (1, 2)]

    lines = [
        Digital(name, name == "A", np.array(edges[at], np.int64)) for at, name in enumerate("AB")
    ]
    write_sr(Capture(1e6, times[-1] + 1, tuple(lines)), session := saved("it.sr", b""))
    texts = {"it.vcd": _as_vcd(rows), "it.csv": _as_csv(rows)}
    for path in (session, *(saved(name, text.encode()) for name, text in texts.items())):
        capture = read_capture_file(path)
        assert [each.starts_high for each in capture.digital] == [True, False]
        for each, written in zip(capture.digital, edges, strict=True):
            assert np.rint(each.edges / capture.rate_hz * 1e6).tolist() == written, path.name
