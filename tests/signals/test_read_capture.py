import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from firmhand.formats.captures.capture import Capture
from firmhand.formats.captures.sigrok import write_sr
from firmhand.signals.plots import plot
from tests.signals.waves import analog, capture_of, clock, digital, levels_of, noise, uart
from tests.support.corpus import corpus
from tests.support.front_ends import cli
from tests.support.programs import need

UART = "uart:rx=TX:baudrate=9600"
BIT = 1e6 / 9600


@pytest.fixture
def read(lab):
    need("sigrok-cli")

    def read(capture, **arguments):
        write_sr(capture, lab.folder / "a.sr")
        return lab.read_capture(path="a.sr", **arguments)

    return read


def test_a_users_file_through_the_command_line(project):
    path = corpus("captures") / "hello_world_8n1_9600.sr"
    run = cli(project, "read-capture", path, "--decode", UART, "--plot", "--json")
    answer = json.loads(run.stdout)
    assert "Hello World!" in answer["summary"]
    assert "Covers 58.41 ms: 36,506 samples at 625 kHz. A pulse under 1.6 µs" in answer["summary"]
    assert imread(answer["plot"]).shape[1] == 1200


def test_without_a_rate_the_answer_is_in_samples(lab):
    path = corpus("captures") / "rtc_ds1307_200khz_no_samplerate.sr"
    answer = lab.read_capture(path=path, window="100..2000")
    assert "Covers 1,900 samples from sample 100. The file gives no sample rate" in answer.text
    assert "Hz" not in answer.text


def test_an_analog_channel_can_be_decoded(read):
    levels = levels_of(uart(b"scope", BIT), 6000)
    capture = Capture(1e6, 6000, analog=(analog(3.3 * levels + noise(6000, 0.1), "TX"),))
    assert "scope" in read(capture, decode=UART).text


def test_a_list_that_ends_at_its_last_edge_keeps_its_last_byte(lab):
    rows = [
        f"{tick / 1e6:.9f}, {1 - n % 2}" for n, tick in enumerate([0, *uart(b"last!", BIT).edges])
    ]
    (lab.folder / "a.csv").write_text("\n".join(["Time[s], TX", *rows]))
    assert "last!" in lab.read_capture(path="a.csv", decode=UART).text


def test_channels_and_a_window_narrow_it_and_times_stay(read, lab):
    capture = capture_of(digital([1200, 1250, 7000], "IRQ"), clock(100), ticks=10_000)
    text = read(capture, channels="irq", window="1..2ms").text
    assert text.startswith("IRQ: one high pulse of 50 µs at 1.2 ms\na.sr: Covers 1 ms from 1 ms")
    assert (
        "`IRQ`?"
        in lab.refuses("unknown_channel", "read_capture", path="a.sr", channels="IQR").next_step
    )
    for window in ("1s..", "2ms..1ms", "5ms", "soon..later"):
        lab.refuses("bad_argument", "read_capture", path="a.sr", window=window)
    lab.refuses("file_not_found", "read_capture", path="b.sr")


def test_decoded_times_in_a_window_are_those_of_the_whole(read):
    capture = capture_of(uart(b"ab", 100, idle=90), ticks=20_000)
    answer = read(capture, decode="uart:rx=TX:baudrate=10000", window="5ms..")
    assert '10.2 ms  "b"' in answer.text


@pytest.mark.parametrize("number", [15, 300])
def test_the_text_is_bounded_and_the_rest_is_in_a_file(read, lab, number):
    text = b"".join(b"line %d of the log\n" % n for n in range(150))
    busy = [clock(50 + n, cycles=40, name=f"很长的通道名字{n}") for n in range(number)]
    busy[-1] = digital([*clock(500).edges, 1200, 1201], "LAST")
    answer = read(capture_of(uart(text, 10), *busy), decode="uart:rx=TX:baudrate=100000", plot=True)
    assert len(answer.text.encode()) <= 2000
    assert "line 0 of the log" in answer.text
    assert "LAST: 1 glitch" in answer.text
    whole = (lab.folder / answer.text.rpartition("All of it: ")[2]).read_text("utf-8")
    assert "line 100 of the log" in whole
    assert all(f"{each.name}: " in whole for each in busy)


def test_a_name_cannot_pose_as_a_line_or_a_formula(read):
    text = read(capture_of(clock(100, name="a\n\x1b[2J$\\frac{$")), plot=True).text
    assert text.startswith("a\\x0a\\x1b[2J$\\frac{$: 10 kHz")


@pytest.mark.filterwarnings("error")
def test_one_sample_in_millions_shows_in_a_plot(folder):
    ticks = 2_000_000
    busy = clock(10, cycles=5000, name="时钟")
    wave = np.zeros(ticks)
    wave[0] = 1
    plain = Capture(1e6, ticks, (busy,), (analog(wave),))
    wave[1_234_567] = 0.9
    spiked = replace(plain, digital=(digital([*busy.edges, 1_234_567, 1_234_568], "时钟"),))

    def draw(name, capture):
        plot(capture, folder / name, "波形")
        return imread(folder / name)

    captures = [plain, plain, spiked, replace(plain, analog=(analog(wave),))]
    with ThreadPoolExecutor(4) as pool:
        first, again, *changed = pool.map(draw, "abcd", captures)
    assert np.array_equal(first, again)
    for picture in changed:
        rows, columns = np.nonzero(np.abs(picture - first).max(axis=2) > 0.3)
        assert np.ptp(columns) < 5 < np.ptp(rows)


def test_without_matplotlib_the_install_line_names_this_copy():
    code = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "from firmhand.ops.instruments.capture_answer import check_plot\n"
        "assert 'numpy' not in sys.modules\n"
        "check_plot()"
    )
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "missing_extra: A plot needs matplotlib" in said
    assert f'-e "{Path(__file__).parents[2]}[plots]"' in said


def test_a_decoded_line_is_not_measured_again_unless_it_has_glitches(read):
    sent = uart(b"Hello World!\r\n", 1e6 / 9598)
    text = read(capture_of(sent, replace(sent, name="OTHER"), ticks=20_000), decode=UART).text
    assert "(matches 9600)" in text
    assert "OTHER: not periodic" in text and "TX: not periodic" not in text
    spiky = digital([*sent.edges, 18_000, 18_001], "TX", starts_high=True)
    assert "TX: 1 glitch" in read(capture_of(spiky, ticks=20_000), decode=UART).text
