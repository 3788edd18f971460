"""The driver, through real sigrok-cli, on its demo device and on the simulated analyser."""

import contextlib
import dataclasses
import os
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmhand.bench.instruments import capture_store
from firmhand.drivers.instruments.sigrok.capture import Acquisition, NeverTriggered, Plan
from firmhand.drivers.instruments.sigrok.device import describe, parse_show
from firmhand.drivers.instruments.sigrok.program import run_sigrok
from firmhand.drivers.instruments.sigrok.samples import Window
from firmhand.formats.captures.files import read_capture_file
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from tests.support.analysers import Signals

# Laid out as sigrok-cli 0.7.2's show.c prints it.
LISTED_RATES = """Driver functions:
    Logic analyzer
Scan options:
    conn
fx2lafw:conn=1.5 - CWAV USBee AX [S/N: 1] with 3 channels: D0 D1 A0
Channel groups:
    Logic: channels D0 D1
    A0: channel A0
Supported configuration options across all channel groups:
    continuous: on, off
    limit_samples: 0 (current)
    samplerate - supported samplerates:
      20 kHz (current)
      1.5 MHz
      24 MHz
    Supported triggers: 0 1 r f e
    captureratio: 0 (current)
"""


@pytest.fixture
def signals():
    with contextlib.closing(Signals()) as signals:
        yield signals


def acquire(device, inputs, samples, trigger=None, armed=lambda: None, timeout_s=30, silence_s=30):
    plan = Plan(inputs, 1_000_000, samples, trigger or {}, timeout_s, silence_s)
    return Acquisition(device, plan, Deadline(60)).run(armed, lambda at, lag_s: None)


def with_a_memory(spec):
    """So that sigrok is given the trigger and the number of samples."""
    return dataclasses.replace(describe(spec, Deadline(60)), streams=False)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_device_with_a_list_of_rates_and_an_analog_input(newline):
    device = parse_show("fx2lafw", LISTED_RATES.replace("\n", newline))
    assert (device.model, device.inputs) == ("CWAV USBee AX [S/N: 1]", {"D0": 0, "D1": 1})
    assert [device.rate_for(hz) for hz in (1, 1e6, 2e6, 1e9)] == [20e3, 1.5e6, 24e6, 24e6]
    assert device.streams and device.triggers == "01rfe"


def test_a_rate_that_does_not_divide_the_clock_is_not_used(signals):
    device = describe(signals.analyser.address, Deadline(60))
    assert [device.rate_for(hz) for hz in (1e6, 3e6, 24e6)] == [1e6, 3.125e6, 25e6]


@pytest.mark.parametrize("streams", [True, False])
def test_samples_are_those_that_sigrok_saves_itself(tmp_path, streams):
    spec, names = "demo:logic_channels=12:analog_channels=0", ["D1", "D6", "D10"]
    arguments = ["-d", spec, "-c", "samplerate=1m", "--samples", "30000", "-o", "its.sr"]
    run_sigrok(arguments, Deadline(60), tmp_path)
    theirs = {each.name: each for each in read_capture_file(tmp_path / "its.sr").digital}
    device = dataclasses.replace(describe(spec, Deadline(60)), streams=streams)
    ours = acquire(device, {name: name for name in names}, 30000)
    assert (ours.ticks, [each.name for each in ours.digital]) == (30000, names)
    for each in ours.digital:
        assert each.starts_high == theirs[each.name].starts_high
        assert len(each.edges) and np.array_equal(each.edges, theirs[each.name].edges)


def test_a_devices_own_trigger_is_placed_and_a_short_delivery_is_not_padded():
    capture = acquire(with_a_memory("demo"), {"D0": "D0"}, 20000, {"D0": "r"})
    (line,) = capture.digital
    assert capture.ticks < 20000  # libsigrok's demo stops with the packet that holds the trigger
    assert capture.trigger == line.edges[int(line.starts_high)]


def test_a_devices_own_trigger_that_never_comes(signals):
    device, signals.is_frozen = with_a_memory(signals.analyser.address), True
    with pytest.raises(NeverTriggered):
        acquire(device, {"IRQ": "P8_43"}, 1000, {"P8_43": "r"}, timeout_s=0.1, silence_s=0.1)


def test_a_device_with_a_memory_that_sends_nothing(signals):
    device = with_a_memory(signals.analyser.address)
    with pytest.raises(FirmhandError, match="too few samples"):
        acquire(device, {"IRQ": "P8_43"}, 1000, {"P8_43": "r"})


@given(
    words=st.lists(st.sampled_from([0, 1, 256, 257]), min_size=1, max_size=60),
    trigger=st.dictionaries(st.sampled_from([0, 8]), st.sampled_from("01rfe")),
    piece=st.integers(1, 40),
    length=st.integers(2, 30),
    lead=st.integers(0, 29),
)
def test_the_window_is_the_same_however_the_stream_is_cut(words, trigger, piece, length, lead):
    lead %= length
    window, data = Window({"a": 8}, length, trigger, lead), np.array(words, "<u2").tobytes()
    for at in range(0, len(data), piece):
        window.feed(data[at : at + piece], 2)

    def meets(n, bit, letter):
        change = f"{words[max(n - 1, 0)] >> bit & 1}{words[n] >> bit & 1}"
        return change in {"0": "00 10", "1": "01 11", "r": "01", "f": "10", "e": "01 10"}[letter]

    hits = [n for n in range(len(words)) if all(meets(n, *each) for each in trigger.items())]
    if not hits:
        assert (window.start, window.kept) == (None, 0)
        return
    start = max(hits[0] - lead, 0)
    levels = [word >> 8 for word in words[start : start + length]]
    (line,) = window.channels()
    assert (window.start, window.kept, line.starts_high) == (start, len(levels), levels[0])
    assert list(line.edges) == [n for n in range(1, len(levels)) if levels[n] != levels[n - 1]]
    assert window.trigger_tick == (hits[0] - start if trigger else None)


def test_old_captures_make_room_but_fresh_and_renamed_ones_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(capture_store, "MAX_BYTES", 2500)

    def saved(age_s):
        path = capture_store.new_path(tmp_path, "logic")
        path.write_bytes(bytes(100))
        os.utime(path, (time.time() - age_s,) * 2)
        return path

    def left():
        return set(capture_store.new_path(tmp_path, "logic", is_recording=True).parent.iterdir())

    renamed = saved(9000).rename(tmp_path / ".firmhand/captures/the bug.sr")
    old = [saved(8000 - n) for n in range(30)]
    assert all(path.exists() for path in old)  # one of them may be what a plot is wanted of
    assert left() == {renamed, *old[5:]}
    fresh = [saved(600 - n) for n in range(100)]
    assert left() == {renamed, *fresh}
    fresh.append(saved(0))
    assert left() == {renamed, *fresh[1:]}
