"""`capture`, through real sigrok-cli."""

import contextlib
import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from firmhand.drivers.instruments.sigrok import device as sigrok_device
from firmhand.journal.store import Filter
from firmhand.model.events import Kind
from firmhand.ops.policy.request import Caller
from tests.support.analysers import Signals, analyser_table
from tests.support.front_ends import cli
from tests.support.labs import eventually

UART = "uart:rx=TX:baudrate=115200"


@pytest.fixture
def signals(lab):
    with contextlib.closing(Signals()) as signals:
        lab.write(signals.table(timeout_s=30))
        yield signals


def sigroks(signals):
    """The ids of the processes that were started for this analyser."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [int(path.parent.name)] * (
                signals.analyser.address in path.read_text("latin1")
            )
    return found


def journalled(lab):
    journal = lab.bench.journal
    return list(journal.latest(Filter(kinds=(Kind.CAPTURE,)), 0, journal.cursor))[::-1]


def result_of(lab, armed):
    return lab.wait_for(job=armed.data["job"], timeout_s=60)


def test_a_capture_is_measured_saved_and_says_what_it_covers(lab, signals):
    answer = lab.capture(rate="2 MHz", duration="50ms", plot=True)
    assert re.search(r"CLK.* 1 kHz", answer.text)
    assert "Covers 50 ms: 100,000 samples at 2 MHz. A pulse under 500 ns may" in answer.text
    assert Path(answer.picture).read_bytes().startswith(b"\x89PNG")
    assert re.fullmatch(r"\.firmhand/captures/logic-.*\.sr", answer.data["path"])
    assert lab.read_capture(path=answer.data["path"]).data["channels"] == answer.data["channels"]
    assert not sigroks(signals)


def test_present_levels(lab, signals):
    assert re.search(r"TX\D+1.*IRQ\D+0", lab.read_instrument(quantities="TX,IRQ").text, re.S)
    assert "10 Hz to 100 MHz" in lab.read_instrument().text


@pytest.mark.parametrize("trigger", ["TX=falling", " p8_46 = F ", "IRQ=0,tx=e"])
def test_what_comes_right_after_arming_is_caught(lab, signals, trigger):
    armed = lab.capture(trigger=trigger, decode="uart:rx=P8_46", duration=0.02, arm=True)
    before = time.time()
    signals.send(b"Hello, bench\n")
    answer = result_of(lab, armed)
    assert "Hello, bench" in answer.text and "no framing errors" in answer.text
    assert 0 < answer.data["trigger_s"] <= 0.002
    armed, triggered, ended = journalled(lab)
    assert [each.text.split()[0] for each in (armed, triggered)] == ["armed,", "triggered"]
    assert armed.time <= before <= triggered.time and answer.data["path"] in ended.text


def test_a_trigger_may_come_long_after_the_length_of_the_capture(lab, signals):
    armed = lab.capture(channels="CLK", trigger="IRQ=rising", duration="10ms", arm=True)
    signals.pulse("IRQ", 3_000_000, after_ns=500_000_000)
    answer = result_of(lab, armed)
    assert (answer.data["trigger_s"], answer.data["samples"]) == (0.001, 10_000)
    assert re.search(r"IRQ.* 3 ms", answer.text)
    armed, triggered, _ = journalled(lab)
    assert triggered.time - triggered.lag_s > armed.time - armed.lag_s + 0.49


def test_a_trigger_that_never_comes(lab, signals):
    lab.capture(duration="1ms")
    error = lab.refuses("no_trigger", "capture", trigger="IRQ=r", timeout_s=0.2)
    assert "IRQ=rising never came" in error.seen and ".sr" not in str(error)
    assert "no_trigger" in journalled(lab)[-1].text and not sigroks(signals)
    assert len(list(lab.folder.glob(".firmhand/captures/*"))) == 1


def until_found(lab, armed, disturb):
    job = lab.dispatcher.jobs.find(armed.data["job"])
    eventually(lambda: job.progress)  # the first capture has found nothing
    eventually(lambda: disturb() or job.future.done())
    return result_of(lab, armed)


def test_repeats_until_a_short_pulse(lab, signals):
    armed = lab.capture(until="2us", duration="50ms", arm=True)
    answer = until_found(lab, armed, lambda: signals.pulse("IRQ", 800))
    assert answer.ok and answer.text.startswith("Found a high pulse of 800 ns on IRQ")
    data = answer.data
    assert data["captures"] > 1 and data["covered_s"] == pytest.approx(data["captures"] * 0.05)
    assert data["covered_s"] < data["elapsed_s"] and f"{data['captures']} captures" in answer.text


def test_repeats_until_a_framing_error(lab, signals):
    armed = lab.capture(until="error", decode=UART, duration="50ms", arm=True)

    def disturb():
        signals.send(b"all is well")
        signals.send(b"U", stop_bit=0, after_ns=2_000_000)

    answer = until_found(lab, armed, disturb)
    assert answer.ok and re.match(r"Found a decode error.*framing error", answer.text, re.S)


def test_traffic_that_a_capture_cuts_into_is_no_error(lab, signals):
    signals.send(b"The quick brown fox jumps over the lazy dog. " * 900)
    answer = lab.capture(until="error", decode=UART, duration="20ms", timeout_s=1.5)
    assert not answer.ok and answer.text.startswith("No decode error was seen."), answer.text


def test_a_search_that_finds_nothing_says_how_little_it_saw(lab, signals):
    answer = lab.capture(until="500us", duration="10ms", timeout_s=0.3)  # CLK's are 500 us
    assert not answer.ok and answer.text.startswith("No pulse under 500 µs was seen.")
    assert re.search(r"covered .* of the .* elapsed \(\d+%\)", answer.text)
    assert len(list(lab.folder.glob(".firmhand/captures/*"))) == 1


@pytest.mark.parametrize("wanted", [{"duration": 100}, {"trigger": "IRQ=rising"}])
def test_unplugged_midway(lab, signals, wanted):
    armed = lab.capture(arm=True, **wanted)
    signals.analyser.unplug()
    error = lab.refuses("instrument_lost", "wait_for", job=armed.data["job"], timeout_s=60)
    assert "stopped sending after" in error.seen and not sigroks(signals)
    assert not list(lab.folder.glob(".firmhand/captures/*"))
    lab.refuses("instrument_unavailable", "capture")
    signals.analyser.plug()
    assert lab.capture(duration="5ms").ok


def test_an_analyser_that_falls_silent_is_never_called_armed(lab, signals):
    lab.write(signals.table(timeout_s=0.3))
    signals.is_frozen = True
    lab.refuses("instrument_lost", "capture", arm=True, trigger="TX=f")
    assert not journalled(lab) and not sigroks(signals)


def test_disarming_and_cancelling(lab, signals):
    armed = lab.capture(trigger="IRQ=r", arm=True)
    assert armed.data["job"] in lab.refuses("instrument_busy", "capture").seen
    assert sigroks(signals) and "disarmed" in lab.capture(disarm=True).text
    lab.refuses("cancelled", "wait_for", job=armed.data["job"])
    assert not sigroks(signals) and "not armed" in lab.capture(disarm=True).text
    job = lab.dispatcher.start("capture", {"duration": 100}, Caller())
    eventually(lambda: journalled(lab)[-1].text == "recording")
    job.cancelled.set()
    assert job.future.exception().code == "cancelled" and not sigroks(signals)


def test_arming_over_the_cli_and_a_killed_daemon(project):
    with contextlib.closing(Signals()) as signals:
        (project / "firmhand.toml").write_text(signals.table(timeout_s=120))
        arm = ("capture", "--arm", "--trigger", "TX=falling", "--duration", "20ms", "--json")
        job = json.loads(cli(project, *arm, "--decode", UART).stdout)["job"]
        signals.send(b"from the shell")
        assert (
            "from the shell" in cli(project, "wait-for", "--job", job, "--timeout-s", "60").stdout
        )
        cli(project, *arm)
        signals.is_frozen = True  # so no broken pipe can be what ends it
        (sigrok,) = sigroks(signals)
        daemon = re.search(r"PPid:\s*(\d+)", Path(f"/proc/{sigrok}/status").read_text())[1]
        os.kill(int(daemon), signal.SIGKILL)
        eventually(lambda: not sigroks(signals))


def test_sigroks_demo_device(lab):
    lab.write(analyser_table("demo", {'"数据"': "d5"}))
    answer = lab.capture(channels=["D5", "7"], trigger="数据=rising", rate=200000, duration=0.1)
    assert [each["name"] for each in answer.data["channels"]] == ["数据", "D7"]
    assert answer.data["samples"] == 20000 and answer.data["trigger_s"] is not None


def test_fewer_samples_are_admitted(lab, monkeypatch):
    monkeypatch.setattr(sigrok_device, "_FASTER_FROM_MEMORY", ("demo",))  # its trigger cuts short
    lab.write(analyser_table("demo"))
    answer = lab.capture(channels="D0", trigger="D0=r", duration="50ms")
    assert answer.data["duration_s"] < 0.05 and "less than the 50 ms asked for" in answer.text
    assert journalled(lab)[1].text == "triggered by D0=rising"


def test_another_rate_is_admitted(lab, signals):
    answer = lab.capture(channels="CLK", rate="3MHz", duration="20ms")
    assert answer.data["rate_hz"] == 3_125_000 and "not sample at the 3 MHz" in answer.text
    assert re.search(r"CLK.* 1 kHz", answer.text)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ({"channels": "RX"}, "bad_argument", "It has CLK, TX, IRQ, P8_44"),
        ({"trigger": "TX"}, "bad_argument", "TX=falling"),
        ({"trigger": "TX=r,P8_46=0", "arm": True}, "bad_argument", "twice"),
        ({"rate": "1 GHz"}, "bad_argument", "100 MHz"),
        ({"rate": "fast"}, "bad_argument", "rate"),
        ({"duration": -1}, "bad_argument", "duration"),
        ({"rate": 1e8, "duration": 60}, "capture_too_large", "up to 2 s"),
        ({"decode": "uart:rx=RX"}, "bad_argument", "no digital channel `RX`"),
        ({"until": "error"}, "bad_argument", "needs a `decode`"),
        ({"until": "soon"}, "bad_argument", "2us"),
        ({"until": "1us", "rate": "1MHz"}, "bad_argument", "at least 2 MHz"),
    ],
)
def test_bad_arguments_are_refused_before_recording(lab, signals, arguments, code, words):
    assert words in str(lab.refuses(code, "capture", **arguments))
    assert not journalled(lab)


@pytest.mark.parametrize(
    ("address", "channels", "code", "words"),
    [
        ("no-such-driver", None, "instrument_unavailable", "--list-supported"),
        ("--scan", None, "bad_config", "fx2lafw"),
        ("demo", {"TX": "A0"}, "bad_config", "D0, D1"),
    ],
)
def test_bad_settings(lab, address, channels, code, words):
    lab.write(analyser_table(address, channels))
    assert words in str(lab.refuses(code, "capture"))
