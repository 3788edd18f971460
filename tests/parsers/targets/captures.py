"""Captures, which must then be fit to measure."""

import io
import math
import warnings
import zipfile

import numpy as np

from firmhand.formats.captures.capture import Analog, Capture, Digital, Spectrum
from firmhand.formats.captures.files import read_capture_file
from firmhand.formats.captures.sigrok import write_sr
from firmhand.signals.summary import coverage, measure
from tests.parsers.targets.table import saved, target

_BETWEEN_MEMBERS = b"\n--\n"
_MEMBERS = ("version", "metadata", "firmhand.json", "logic-1-1", "analog-1-3-1")


def assert_sound(capture):
    assert capture.rate_hz is None or 0 < capture.rate_hz < math.inf, capture.rate_hz
    assert math.isfinite(capture.start_s) and 1 <= capture.step < math.inf
    for each in capture.digital:
        assert (np.diff(each.edges, prepend=0, append=capture.ticks) > 0).all(), each.edges
    assert all(len(each.samples) == capture.ticks for each in capture.analog)


def _measured(data):
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        capture = read_capture_file(saved("capture", data))
        assert_sound(capture)
        if (
            len(capture.digital) + len(capture.analog) <= 64
            and capture.ticks * len(capture.analog) < 1e6
        ):
            measure(capture)
        if capture.ticks:
            coverage(capture)


@target(
    "$version sim $end $timescale 10 ns $end $scope module top $end\n$var wire 1 ! clk $end\n"
    '$var reg 3 " bus [2:0] $end $var real 64 # volts $end $upscope $end $enddefinitions $end\n'
    '#0 $dumpvars 0! bx1z " r0.5 # $end #10 1! #20 0! b101 " r3.3 # #30 x! #40 1!\n',
    "$comment Acquisition with 1/8 channels at 1 MHz $end $timescale 1 ns $end\n"
    "$var wire 1 ! D0 $end $enddefinitions $end\n#0 1!\n#1000 0!\n#3000 1!\n#9000\n",
)
def vcd(data):
    _measured(data)


@target(
    "Time [s],TX,RX\n0.0,1,0\n0.000010,0,0\n0.000025,1,1\n0.0001,0,1\n",
    "X,CH1,Start,Increment,\nSequence,Volt,-1e-3,1e-6\n0,0.1,\n1,3.3,\n2,3.2,\n3,0.2,\n",
    "; Channels (2/8): D0, D1\n; Samplerate: 1 MHz\nTime,logic,logic\n1,0,1\n2,1,1\n3,0,0\n",
    "Record Length,3,,0,0.5\nSample Interval,1e-3,,0.001,1\nSource,CH1,,0.002,2\n",
    "Frequency (MHz);Level (dBm)\n1,5;-20\n2,5;-3,5\n3,5;-40\n",
    "Time,D0-D3\n2024-01-02T03:04:05.1Z,0x3\n2024-01-02T03:04:06.25+00:00,0xC\n",
    "Time[s], A, Time[s], B\n0,0,0,1\n1.5,1,2.5,0\n3,0,,\n",
)
def csv(data):
    _measured(data)


def _session():
    capture = Capture(
        1e6,
        8,
        (Digital("TX", True, np.array([2, 5])), Digital("RX", False, np.array([1]))),
        (Analog("V", "V", np.arange(8, dtype=np.float32)),),
        (Spectrum("trace", np.array([1.0, 2.0]), np.array([-3.0, -9.0]), 1.0),),
        trigger=2,
    )
    write_sr(capture, path := saved("seed.sr", b""))
    return [path.read_bytes()]


@target(_session)
def sigrok_zip(data):
    _measured(data)


def _members():
    with zipfile.ZipFile(io.BytesIO(_session()[0])) as archive:
        ours = [archive.read(name) for name in _MEMBERS]
    return [_BETWEEN_MEMBERS.join(each) for each in (ours, [*ours[:2], b"", *ours[3:]])]


@target(_members)
def sigrok_session(data):
    """The members of the zip, whose checksums would otherwise turn all damage away."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in zip(_MEMBERS, data.split(_BETWEEN_MEMBERS), strict=False):
            if content:
                archive.writestr(name, content)
    _measured(packed.getvalue())
