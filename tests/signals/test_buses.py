"""Decoding through the real sigrok-cli."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firmhand.bench.instruments import decoding
from firmhand.formats.captures.files import read_capture_file
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from tests.signals.buses import I2c, capture, serial, spi, uart
from tests.support.corpus import corpus
from tests.support.programs import need

HELLO = b"Hello, board 42!\r\n"
BIT = 1e6 / 9600
WORDS = [[(0x9F, 0xFF), (0x00, 0xC2), (0x35, 0x20)], [(0x05, 0x00), (0xA6, 0x03)]]
WORD_ROWS = ["MOSI 9F 00 35  MISO FF C2 20", "MOSI 05 A6  MISO 00 03"]
few = settings(max_examples=12)


@pytest.fixture(scope="module")
def decode(tmp_path_factory):
    need("sigrok-cli")
    folder = tmp_path_factory.mktemp("scratch") / "a:b, 解码"
    yield lambda recorded, spec: decoding.decode(recorded, spec, folder, Deadline(120))
    assert not list(folder.glob("*"))


def text(decoded):
    return "\n".join(decoded.all_lines)


def rows(decoded):
    return [row.split("  ", 1)[1] for row in decoded.rows]


def sample(pattern):
    return read_capture_file(next(corpus("captures").glob(pattern)))


@pytest.mark.parametrize(
    ("name", "spec", "baud", "times"),
    [
        ("8n1_9600", "uart:rx=TX:baudrate=9600", 9600, 4),
        ("8n1_115200", "UART:RX=tx", 115200, 3),
        ("7e1_115200", "uart:rx=TX:baudrate=115200:data_bits=7:parity=Even", 115200, 4),
        ("7e1_115200", "uart", 115200, 4),
    ],
)
def test_users_uart_captures(decode, name, spec, baud, times):
    decoded = decode(sample(f"hello_world_{name}.sr"), spec)
    values = decoded.values.get("rx") or decoded.values["tx"]
    assert values["text"] == "Hello World!\r\n" * times
    assert values["measured_baud"] == pytest.approx(baud, rel=0.005)
    assert decoded.findings == decoded.errors == []


@pytest.mark.parametrize("name", ["rtc_ds1307_200khz.sr", "rtc_*no_samplerate.sr"])
def test_a_users_undersampled_i2c_capture(decode, name):
    decoded = decode(sample(name), "i2c")
    assert rows(decoded)[0] == "0x68 write 00 30 35 23 01 10 03 13"
    assert rows(decoded)[1].startswith("0x68 write 00, restart, read 30 35 23 01 10 03 13  (7 t")
    assert not decoded.findings
    assert "stretch" not in text(decoded)


def test_a_users_busy_eeprom(decode):
    decoded = decode(sample("24aa025uid*"), "i2c:scl=SCL:sda=SDA")
    assert (decoded.values["busy_polls"], decoded.values["nacks"]) == (96, 0)
    assert decoded.values["clock_hz"] == pytest.approx(400e3, rel=0.01)
    assert "Acknowledge polling" in text(decoded)
    assert not decode(sample("24aa025uid*"), "i2c,eeprom24xx").errors
    assert not decoded.findings


def test_a_users_spi_flash(decode):
    decoded = decode(sample("mx25l1605d*"), "spi")
    assert "MOSI 9F FF FF FF  MISO FF C2 20 15" in text(decoded)
    assert decoded.values["clock_hz"] == pytest.approx(10e6, rel=0.02)
    assert not decoded.findings


def test_other_decoders_and_stacks(decode):
    stacked = decode(sample("rtc_ds1307_200khz.sr"), "i2c,ds1307")
    assert "Read date/time: Sunday, 10.03.2013 23:35:30" in text(stacked)
    pwm = decode(sample("pwmtest*"), "pwm:data=4")
    assert "39.9" in pwm.rows[0]
    for budget in (100, 300, 2000):
        lines = pwm.lines(budget)
        assert len("\n".join(lines).encode()) <= budget
        assert lines[0].startswith("pwm data=4")
        assert any("left out" in line for line in lines)


def test_a_stacked_decoders_warnings_are_errors(decode):
    def lin(checksum):
        frame = uart([None, 0x55, 0xC1, 0x11, 0x11, checksum, None, 0x55], 1e6 / 19200)
        return decode(frame, "uart:rx=TX:baudrate=19200,lin")

    assert not lin(0x1C).errors
    assert "Checksum invalid" in " ".join(lin(0x1D).errors)


@few
@given(st.binary(min_size=1, max_size=40), st.floats(4, 3000), st.sampled_from([0, 0.5, 1, 500]))
def test_uart_bytes_come_back(decode, data, bit, gap):
    decoded = decode(uart(data, bit, bit * 9600, gap=gap), "uart:rx=TX:baudrate=9600:format=hex")
    assert decoded.values["rx"]["text"] == data.decode(errors="backslashreplace")
    assert not decoded.errors


@few
@given(st.integers(0, 60), st.integers(0, 60))
def test_a_frame_cut_by_either_end_is_no_error(decode, skip, cut):
    recorded = uart(
        HELLO * 2, BIT, skip=round(20 * BIT) + skip * 37, cut=round(20 * BIT) + cut * 37
    )
    decoded = decode(recorded, "uart:rx=TX:baudrate=9600")
    assert not decoded.errors
    assert decoded.values["rx"]["text"] in (HELLO * 2).decode()
    assert decoded.values["rx"]["bytes"] >= 2 * len(HELLO) - 6


def test_uart_errors_have_times_and_breaks_are_not_errors(decode):
    recorded = uart([*HELLO, None, *HELLO], 100, 960e3, parity="even", bad=[3], odd=[1])
    decoded = decode(recorded, "uart:rx=TX:baudrate=9600:parity=even")
    assert decoded.errors == ["framing error on TX at 5.521 ms", "parity error on TX at 3.229 ms"]
    assert decoded.values["rx"]["breaks"] == 1


@pytest.mark.parametrize("true", [4800, 9000, 10400, 19200, 115200])
def test_a_wrong_baud_rate_is_named_with_the_true_text(decode, true):
    decoded = decode(uart(HELLO, 4e6 / true, 4e6, gap=30), "uart:rx=TX:baudrate=9600")
    assert decoded.errors[0].startswith("Wrong baud rate")
    assert "Hello, board 42!" in decoded.errors[0]
    assert decoded.values["rx"]["measured_baud"] == pytest.approx(true, rel=0.005)
    if true == 10400:  # reads the idle line as its stop bit
        assert decoded.values["rx"]["framing_errors"] == 0


@pytest.mark.parametrize(
    ("shape", "remedy"),
    [
        ({"bits": 7, "parity": "even"}, "data_bits=7:parity=even"),
        ({"parity": "odd"}, "parity=odd"),
        ({"bits": 7}, "data_bits=7"),
        ({"bits": 7, "gap": 1}, "data_bits=7"),
        ({"inverted": True}, "invert_rx=yes"),
        ({"inverted": True, "gap": 30}, "invert_rx=yes"),
    ],
)
def test_another_format_is_suggested(decode, shape, remedy):
    decoded = decode(uart(HELLO, BIT, **shape), "uart:rx=TX:baudrate=9600")
    assert f'with {remedy} it reads "Hello, board' in decoded.errors[0]


def test_edges_that_cannot_fix_the_rate(decode):
    zeros = uart(bytes(3), BIT, gap=200)
    for spec in ("uart:rx=TX:baudrate=9600", "uart"):
        decoded = decode(zeros, spec)
        assert not decoded.errors
        assert decoded.values["rx" if "rx" in spec else "tx"]["text"] == "\0\0\0"
    assert "cannot fix the baud rate" in text(decoded)


def test_a_change_of_rate(decode):
    first, end = serial(HELLO * 3, 1e6 / 74880)
    second, more = serial(HELLO * 3, BIT)
    changes = first + [(end + time, level) for time, level in second]
    decoded = decode(capture({"TX": changes}, end + more), "uart")
    assert "rate of TX changes" in decoded.findings[0]


def test_silent_uart_lines(decode):
    assert not decode(capture({"TX": [(0, 1)]}, 1000), "uart").errors
    assert "stuck low" in decode(capture({"TX": [(0, 0)]}, 1000), "uart").errors[0]


def test_picosecond_ticks_over_an_hour_and_no_rate_at_all(decode):
    sparse = replace(uart(HELLO, 1e12 / 115200, 1e12, gap=2e7), is_sampled=False)
    assert decode(sparse, "uart").values["tx"]["text"] == HELLO.decode()
    assert "pauses shortened" in text(decode(sparse, "guess_bitrate"))
    unknown = decode(uart(HELLO, 12.5, None), "uart:tx=TX:baudrate=9600")
    assert unknown.values["tx"]["text"] == HELLO.decode()
    assert "no sample rate" in text(unknown)
    with pytest.raises(FirmhandError, match=r"decode_failed.*samplerate"):
        decode(uart(HELLO, 12.5, None), "can")


def test_device_text_stays_text(decode):
    decoded = decode(uart("\x1b[2J温度 21 °C and rising\n".encode(), BIT), "uart")
    assert rows(decoded) == ['"\\x1b[2J温度 21 °C and rising\\n"']


messages = st.tuples(st.integers(8, 0x77), st.binary(min_size=1, max_size=6), st.booleans())


@few
@given(st.lists(messages, min_size=1, max_size=5, unique=True), st.floats(2.2, 1e7))
def test_i2c_messages_come_back(decode, sent, period):
    bus = I2c(period)
    for address, data, read in sent:
        bus.message(address, data, read=read)
    decoded = decode(bus.capture(period * 1e5), "i2c")
    assert rows(decoded) == [
        f"0x{address:02X} {'read' if read else 'write'} {data.hex(' ').upper()}"
        for address, data, read in sent
    ]
    assert decoded.values["clock_hz"] == pytest.approx(1e5, rel=0.05)
    assert not decoded.findings


@few
@given(st.integers(100, 800), st.integers(100, 800))
def test_an_i2c_transaction_cut_by_either_end_is_no_error(decode, skip, cut):
    bus = I2c()
    for _ in range(3):
        bus.message(0x48, b"\x01", stop=False).message(0x48, b"\x12\xf4", read=True)
    decoded = decode(bus.capture(skip=skip, cut=cut), "i2c")
    assert "0x48 write 01, restart, read 12 F4" in text(decoded)
    assert not decoded.findings


def test_i2c_nacks_stretching_and_broken_bytes(decode):
    bus = I2c().message(0x3C, nacks=[0]).message(0x48, b"\x01\x02", nacks=[2])
    bus.message(0x40, b"\x66", read=True, stretch=100)
    bus.message(0x48, b"\x01", stop=False)
    for _ in range(7):
        bus.bit(1)
    bus.stop().message(0x7A, b"\x34\x56")
    decoded = decode(bus.capture(names=("D3", "D1")), "i2c")
    assert decoded.channels == ["D3", "D1"]
    assert "5 transactions, answered by 0x234 (10-bit), 0x40, 0x48" in decoded.summary
    assert rows(decoded) == [
        "0x3C write NACK",
        "0x48 write 01 02 NACK",
        "0x40 read 66",
        "0x48 write 01 (broken off after 7 of 9 bits)",
        "0x234 (10-bit) write 56",
    ]
    assert len(decoded.errors) == 3
    assert "Clock stretching" in decoded.notes[0]
    assert "up to 1 ms" in decoded.notes[0] or "up to 1.01 ms" in decoded.notes[0]


def test_a_device_that_never_answers_again_is_not_polling(decode):
    bus = I2c().message(0x48, b"\x01")
    for _ in range(5):
        bus.message(0x48, nacks=[0])
    assert len(decode(bus.capture(), "i2c").errors) == 5


def test_stuck_and_swapped_i2c_lines(decode):
    hung = I2c().message(0x48, b"\x01", stop=False).bit(0).capture(rest=1000)
    assert "SDA is stuck low from" in decode(hung, "i2c").errors[0]
    dead = capture({"SCL": [(0, 0)], "SDA": [(0, 0)]}, 1000)
    assert "SCL and SDA are stuck low" in decode(dead, "i2c").errors[0]
    assert not decode(I2c().capture(), "i2c").errors
    swapped = I2c().message(0x48, b"\x01").capture()
    assert "swapped" in decode(swapped, "i2c:scl=SDA:sda=SCL").errors[0]


@pytest.mark.parametrize("period", [1.3, 1.7, 1.9])
def test_i2c_sampled_too_slowly_gives_no_false_errors(decode, period):
    bus = I2c(period)
    for value in range(6):
        bus.message(0x48, [value, 0xA5])
    decoded = decode(bus.capture(period * 1e5), "i2c")
    assert not decoded.errors
    assert "too slow" in decoded.findings[0]


@pytest.mark.parametrize("mode", range(4))
@pytest.mark.parametrize("leave_out", [(), ("CS#",)])
def test_spi_modes_are_read_from_the_edges(decode, mode, leave_out):
    decoded = decode(spi(WORDS, mode=mode, leave_out=leave_out), "spi")
    assert rows(decoded) == WORD_ROWS
    assert (decoded.values["mode"], decoded.values["clock_hz"]) == (mode, 1e6)
    assert not decoded.findings


@few
@given(st.integers(400, 640), st.integers(400, 560), st.sampled_from([(), ("CS#",)]))
def test_an_spi_word_cut_by_either_end_is_no_error(decode, skip, cut, leave_out):
    decoded = decode(spi(WORDS * 2, skip=skip, cut=cut, leave_out=leave_out), "spi")
    assert set(WORD_ROWS) <= set(rows(decoded))
    assert not decoded.errors


def test_spi_faults(decode):
    wrong = decode(spi(WORDS, mode=1), "spi:clk=SCLK:mosi=MOSI:cs=CS#:cpha=0")
    assert "The edges show mode 1 (cpol=0:cpha=1)" in wrong.errors[0]
    assert len(decode(spi(WORDS, extra_bits=3), "spi").errors) == 2
    twelve = spi([[(0xABC, 0x123)], [(0x00F, 0x456)]], word=12)
    assert "wordsize=12" in decode(twelve, "spi").findings[0]
    assert rows(decode(twelve, "spi:wordsize=12"))[1] == "MOSI 00F  MISO 456"
    assert "cs_polarity=active-low" in decode(spi(WORDS), "spi:cs_polarity=active-high").errors[0]
    recorded = spi(WORDS)
    for place, finding in [
        (0, "SCLK is stuck low"),
        (2, "MISO is stuck high"),
        (3, "CS# is stuck"),
    ]:
        lines = list(recorded.digital)
        lines[place] = replace(lines[place], edges=np.array([], np.int64))
        assert finding in decode(replace(recorded, digital=tuple(lines)), "spi").findings[0]


def test_channel_names_stay_text(decode):
    names = ("bus: clock, 1", "bus:sda=数据")
    recorded = I2c().message(0x48, b"\x01").capture(names=names)
    decoded = decode(recorded, f"I2C: SCL = {names[0].upper()} :sda={names[1]}")
    assert (decoded.channels, rows(decoded)) == (list(names), ["0x48 write 01"])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "takes 1 to"),
        ("urat", "Did you mean `uart`"),
        ("--help", "no decoder"),
        ("uart:rx=D9", "no digital channel `D9`"),
        ("uart:rx=D0:speed=9600", "no channel or option `speed`"),
        ("uart:baudrate=fast", "cannot be `fast`"),
        ("uart:baudrate=0", "cannot be `0`"),
        ("uart:parity=maybe", "none, odd, even"),
        ("uart:rx=D0:rx=D1", "given twice"),
        ("uart:D0", "out of place"),
        ("uart:rx=D0,baudrate=9600", "out of place"),
        ("i2c:scl=D0:sda=D0", "two roles"),
        ("spi:cpol=2", "It takes 0, 1"),
        ("ds1307", "i2c,ds1307"),
        ("uart,i2c", "cannot be stacked"),
    ],
)
def test_bad_specs_are_refused(decode, spec, message):
    with pytest.raises(FirmhandError) as refusal:
        decoding.stages_of(spec, ["D0", "D1"])
    assert message in str(refusal.value)


def test_unclear_channels_are_not_guessed(decode):
    recorded = spi(WORDS)
    lines = tuple(replace(line, name=f"D{n}") for n, line in enumerate(recorded.digital))
    with pytest.raises(FirmhandError, match="not clear which channel"):
        decode(replace(recorded, digital=lines), "spi")


def test_a_missing_sigrok_gives_the_install_line(decode, monkeypatch, tmp_path):
    decoding.stages_of("uart", ["TX"])
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FirmhandError, match="apt-get install sigrok-cli"):
        decode(uart(HELLO, BIT), "uart")


def test_a_format_must_fit_the_whole_line(decode):
    decoded = decode(uart(range(512), 10, bits=9, gap=8), "uart")
    assert (decoded.values["tx"]["format"], decoded.errors) == ("9N1", [])
    assert rows(decoded)[-1].endswith("1FE 1FF")
