import subprocess
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from firmhand.formats.captures import limits
from firmhand.formats.captures.capture import Capture, Spectrum
from firmhand.formats.captures.files import read_capture_file
from firmhand.formats.captures.sigrok import write_sr
from firmhand.model.errors import FirmhandError
from tests.signals.waves import analog, capture_of, clock, digital, levels_of, of_digital, uart
from tests.support.corpus import corpus
from tests.support.programs import need


def sigrok(*arguments):
    return subprocess.run([need("sigrok-cli"), *map(str, arguments)], capture_output=True).stdout


def lines_of(capture):
    return {each.name: (each.starts_high, each.edges.tolist()) for each in capture.digital}


@pytest.fixture
def read(folder):
    def read(content):
        path = folder / "波形 1.dat"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_capture_file(path)

    return read


def session(folder, metadata, **members):
    with zipfile.ZipFile(path := folder / "made.sr", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("version", "2")
        archive.writestr("metadata", f"[device 1]\ncapturefile=logic-1\n{metadata}")
        for name, content in members.items():
            archive.writestr(name.replace("_", "-"), content)
    return path


def test_users_sessions_are_read_as_sigrok_reads_them():
    paths = sorted(corpus("captures").glob("*.sr"))
    assert paths
    for path in paths:
        capture = read_capture_file(path)
        shown = sigrok("-i", path, "--show").decode()
        assert f"Logic sample count: {capture.ticks}\n" in shown
        assert (f"Samplerate: {capture.rate_hz or 0:.0f}\n" in shown) or not capture.rate_hz
        names = [line[2:-7] for line in shown.splitlines() if line.endswith(": logic")]
        samples = np.frombuffer(sigrok("-i", path, "-O", "binary"), np.uint8)[-capture.ticks :]
        for channel in capture.digital:
            levels = samples >> names.index(channel.name) & 1
            assert channel.starts_high == levels[0]
            assert np.array_equal(channel.edges, np.flatnonzero(np.diff(levels)) + 1)


@pytest.mark.parametrize(
    "output", ["vcd", "csv", "csv:time=true:label=channel", "csv:time=true:dedup=true"]
)
@pytest.mark.parametrize("rate", [625e3, 24e6])
def test_sigroks_exports_of_our_file_give_the_same_edges(folder, read, output, rate):
    capture = capture_of(uart(b"hi", 8.68), clock(7.3, cycles=20, name="3"), rate=rate)
    write_sr(capture, folder / "ours.sr")
    exported = read(sigrok("-i", folder / "ours.sr", "-O", output))
    assert (lines_of(exported), exported.rate_hz) == (lines_of(capture), rate)


def test_a_session_keeps_all_of_a_capture(folder):
    ticks = (1 << 20) + 50  # more than one chunk
    names = [" a\\b=c\n", "时钟", *(f"D{n}" for n in range(8))]
    capture = Capture(
        1e6 / 3,
        ticks,
        tuple(
            digital([n + 1, 1 << 20, ticks - 1], name, n % 2 == 0) for n, name in enumerate(names)
        ),
        (replace(analog(np.arange(ticks)), unit="A"),),
        (Spectrum("T1", np.array([1e6, 2e6]), np.array([-80.0, -20.0]), 1e3),),
        trigger=7,
        start_s=-0.5,
    )
    write_sr(capture, folder / "ours.sr")
    again = read_capture_file(folder / "ours.sr")
    assert lines_of(again) == lines_of(capture)
    assert np.array_equal(again.analog[0].samples, capture.analog[0].samples)
    assert (again.rate_hz, again.trigger, again.start_s) == (1e6 / 3, 7, -0.5)
    assert (again.analog[0].unit, again.spectra[0].levels_dbm.tolist()) == ("A", [-80, -20])
    shown = sigrok("-i", folder / "ours.sr", "--show").decode()
    assert "- D7: logic\n- CH1: analog\nLogic unitsize: 2\n" in shown


def test_sigroks_own_mixed_session_with_channels_off(folder):
    device = "demo:logic_channels=10:analog_channels=2"
    sigrok("-d", device, "--samples", 20, "-C", "D1,D9,A1", "-o", folder / "demo.sr")
    capture = read_capture_file(folder / "demo.sr")
    assert (list(lines_of(capture)), capture.ticks, capture.rate_hz) == (["D1", "D9"], 20, 200e3)
    assert capture.analog[0].samples == approx(10 * np.sin(np.arange(20) * np.pi / 10), abs=1e-4)


def test_unnamed_probes_and_chunks_past_nine(folder):
    chunks = {f"logic_1_{n}": bytes([n == 10]) for n in sorted(range(1, 12), key=str)}
    capture = read_capture_file(session(folder, "unitsize=1\ntotal probes=2", **chunks))
    assert (lines_of(capture), capture.rate_hz) == ({"0": (0, [9, 10]), "1": (0, [])}, None)


def test_a_zip_cannot_expand_without_bound(folder, monkeypatch):
    path = session(folder, "unitsize=1", logic_1=b"\0\xff" * 5000)
    for limit in ("MAX_LOGIC_BYTES", "MAX_EDGES"):
        with monkeypatch.context() as patch, pytest.raises(FirmhandError, match="too_large"):
            patch.setattr(limits, limit, 9000)
            read_capture_file(path)


def test_a_session_with_a_hole_or_cut_short_is_refused(folder, read):
    path = session(folder, "unitsize=1", logic_1_1=b"\0", logic_1_3=b"\1")
    with pytest.raises(FirmhandError, match="lacks a piece"):
        read_capture_file(path)
    with pytest.raises(FirmhandError, match="cut short"):
        read(path.read_bytes()[:-30])


SIMULATED = """$version Icarus Verilog $end
$timescale
  10ps
$end
$scope module tb $end
$var reg 1 ! clk $end $var reg 3 " n [2:0] $end $var real 1 # level $end
$var wire 1 $ sda $end $var wire 1 % idle $end $var reg 1 & en $end
$scope module dut $end $var wire 1 ! clk $end $var reg 1 b en $end $upscope $end
$upscope $end $enddefinitions $end
#0 $dumpvars 0! bx " r0 # z$ x% 0& 1b $end
#500 1! b1 " 0$ r1.5 #
#1000 0! b110 " z$ 1& 0&
$comment #7 $end
#2000
"""


def test_a_simulators_dump(read):
    capture = read(SIMULATED)
    assert (capture.rate_hz, capture.ticks, capture.is_sampled) == (2e8, 4, False)
    assert lines_of(capture) == {
        "clk": (False, [1, 2]),
        "n[2]": (False, [2]),
        "n[1]": (False, [2]),
        "n[0]": (True, [2]),
        "sda": (True, [1, 2]),
        "tb.en": (False, []),
        "tb.dut.en": (True, []),
    }
    assert capture.analog[0].samples.tolist() == [0, 1.5, 1.5, 1.5]
    assert [note.rpartition(": ")[2] for note in capture.notes] == ["n.", "sda.", "idle."]


CHANGE_LISTS = {
    "logic 2": "Time [s],A,B\n0.000000000,1,0\n0.000001500,0,0\n0.000004000,0,1\n0.00001,0,1\n",
    "logic 1": "Time[s], A, B\n-0.000001000000000, 1, 0\n0.0000005, 0, 0\n0.000003, 0, 1\n",
    "own times": "Time[s], A, Time[s], B\n0.0, 1, 0.0, 0\n0.0000015, 0, 0.000004, 1\n, , 0.1, 1\n",
    "dates": "Time [s],A,B\n2024-05-01T10:00:59.999999000+00:00,1,0\n"
    "2024-05-01T10:01:00.000000500+00:00,0,0\n2024-05-01T10:01:00.000003000+00:00,0,1\n",
    "spreadsheet": "\ufeffTime [s];A;B\r\n0;1;0\r\n1,5E-06;0;0\r\n\r\n0,000004;0;1\r\n;;\r\n",
}


@pytest.mark.parametrize("content", CHANGE_LISTS.values(), ids=CHANGE_LISTS)
def test_saleae_lists_of_changes(read, content):
    capture = read(content)
    assert (capture.rate_hz, capture.is_sampled) == (1e9, False)
    assert lines_of(capture) == {"A": (True, [1500]), "B": (False, [4000])}


def test_an_analysers_grid_is_not_taken_for_jitter(read):
    rows = [f"{tick / 24e6:.9f},{n % 2}" for n, tick in enumerate([0, *clock(77.7).edges])]
    capture = read("\n".join(["Time [s],Channel 0", *rows]))
    assert capture.rate_hz / capture.step == approx(24e6)


def test_logic_samples_with_times(read):
    line = clock(10, cycles=5)
    rows = [f"{n * 1e-6:.6f},{level}" for n, level in enumerate(levels_of(line, 50))]
    capture = read("\n".join(["t,CLK", *rows]))
    assert of_digital(capture.digital[0], rate=capture.rate_hz).frequency_hz == approx(1e5)


def rows(pattern, start=-2e-6):
    volts = [0.0, 0.5, 3.25, -1.0, 1.0]
    return "".join(
        pattern.format(n=n, t=start + n * 1e-6, us=n - 2, v=v, mv=v * 1e3) + "\n"
        for n, v in enumerate(volts)
    )


def beside(settings, samples):
    settings = settings + [",,"] * (len(samples) - len(settings))
    return "".join(f"{left},{right}\n" for left, right in zip(settings, samples, strict=True))


SCOPES = {
    "rigol ds1000z": "X,CH2,Start,Increment,\nSequence,Volt,-2.000000e-06,1.000000e-06\n"
    + rows("{n},{v:.2e},"),
    "rigol ds1000e": "Time,X(CH2),\nSecond,Volt,\n" + rows("{t:.7e},{v:.5e},"),
    "rigol dho": "Time(s),CH2V\n" + rows("{t:+.6E},{v:+.6E}"),
    "rigol without times": "CH2V,t0 =-2.000000e-06, tInc = 1.000000e-06,\n" + rows("{v:e},,"),
    "siglent": "Record Length,Analog:5\nSample Interval,CH2:1.000000E-06\nVertical Units,CH2:V,\n"
    "Horizontal Units,us\nModel,SDS1104X-E\nSource,CH2\nSecond,Value\n" + rows("{t:.11f},{v},"),
    "siglent sds1000": beside(
        ["Record Length,5,", "Sample Interval,CH2:0.000001,", "Vertical Unit,CH2:V,"],
        ["Source,CH2", "Second,Volt", *rows("{t:.8f},{v}").split()],
    ),
    "keysight": "x-axis,2\nsecond,Volt\n" + rows("{t:+.4E},{v:+.6E}"),
    "tektronix tds": beside(
        ["Record Length,5.0e+00,", "Sample Interval,1.0e-06,", "Source,CH2,", "Vertical Units,V,"],
        rows("  {t:.12f},   {v:.5f},").splitlines(),
    ),
    "tektronix mso": "Model,MSO54\n\nHorizontal Units,S\nSample Interval,1e-06\nRecord Length,5\n"
    "Vertical Units,V\n,\nLabel,\nTIME,CH2\n" + rows("{t:.4e},{v:g}"),
    "picoscope": ("Time;CH2\n(us);(mV)\n\n" + rows("{us:.3f};{mv:.2f}")).replace(".", ","),
    "quoted commas": "Time (s),CH2 (V)\n"
    + rows('"{t:f}"|"{v}"').replace(".", ",").replace("|", ","),
    "tabs": "time_us\tCH2 [V]\n" + rows("{us}\t{v}"),
}


@pytest.mark.parametrize("content", SCOPES.values(), ids=SCOPES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_oscilloscope_exports(read, content, encoding):
    capture = read(content.replace("\n", "\r\n").encode(encoding))
    [channel] = capture.analog
    assert (channel.name, channel.unit, capture.notes) == ("CH2", "V", ())
    assert channel.samples.tolist() == [0, 0.5, 3.25, -1, 1]
    assert (capture.rate_hz, capture.start_s) == approx((1e6, -2e-6))


def test_a_pod_of_logic_lines_and_readings_that_are_missing(read):
    capture = read("x-axis,1,D15-D8\nsecond,Volt,\n0.0,,0x01\n0.1,9.9E+37,0x81\n0.2,1.0,0x80\n")
    assert (lines_of(capture)["D8"], lines_of(capture)["D15"]) == ((True, [2]), (False, [1]))
    assert np.isnan(capture.analog[0].samples).tolist() == [True, True, False]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
@pytest.mark.parametrize(("row", "empty"), [("{}", ""), ("{}", '""'), ("{0},{0}", ",")])
def test_without_times_an_empty_row_keeps_its_place(read, row, empty, end):
    rows = [row.format(cell) if cell else empty for cell in ("V1", 1.5, "", "", 0.5, 2.5, "")]
    capture = read(end.join(rows) + end)
    assert capture.analog[0].samples == approx([1.5, np.nan, np.nan, 0.5, 2.5], nan_ok=True)
    assert capture.notes == ("It has 2 empty rows, taken for missing samples.",)


def test_an_empty_row_far_down_a_long_column(read):
    samples = read("CH1\n" + "1.5\n0.5\n" * 50_000 + "\n2.5").analog[0].samples
    assert np.flatnonzero(np.isnan(samples)).tolist() == [100_000]


def test_what_may_be_a_first_sample_is_not_dropped_in_silence(read):
    assert "`oops` was taken for a title" in read("Probe\noops\n1.5\n0.5\n").notes[0]
    assert "above its first number" in read("CH1\n\n1.5\n0.5\n").notes[0]
    assert not read("My bench\nCH1\n1.5\n0.5\n\n").notes


@pytest.mark.parametrize(
    "content",
    [
        "Level (dBm),Frequency (MHz)\n-80,1\n-20,2\n-70,3\n",
        "Level (dBm),Frequency (MHz)\n-70,3\n-20,2\n-80,1\n",
        "Point,Frequency,Level (dBm)\n1,1e6,-80\n2,2e6,-20\n3,3e6,-70\n",
        "Time,Freq (kHz),Level (dBm)\n5,1000,-80\n5,2000,-20\n5,3000,-70\n",
    ],
)
def test_a_spectrums_frequencies_may_be_in_any_column(read, content):
    [sweep] = read(content).spectra
    assert sweep.frequencies_hz.tolist() == [1e6, 2e6, 3e6]
    assert sweep.levels_dbm.tolist() == [-80, -20, -70]


def test_a_frequency_that_is_logged_in_time_is_no_spectrum(read):
    assert len(read("Time,Freq (Hz),Level (dBm)\n0,1,-80\n1,2,-20\n2,3,-70\n").analog) == 2


def test_what_is_not_time_is_not_taken_for_it(read):
    assert read("X,CH1\nSequence,Volt\n0,1.5\n1,2.5\n2,0.5\n").rate_hz is None
    assert len(read("CH1,CH2\n0.5,1.5\n0.1,2.5\n0.7,0.5\n").analog) == 2
    [sweep] = read("Frequency (MHz),Level (dBm)\n1,-80\n2,-20\n").spectra
    assert sweep.frequencies_hz.tolist() == [1e6, 2e6]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (b"\x7fELF\0\0", "is binary"),
        ("Time [s],Value,Parity Error\n0.1,H,\n", "no rows of plain numbers"),
        ("Time,CH1\n0,1.0\n1,2.0\n2,oops\n", "`oops` on line 4"),
        ("Time,CH1\n0,1.0\n2,2.0\n1,3.0\n", "goes back in time in row 3"),
        ("Time,CH1\n0,1.0\n1,2.0\n2,1.0\n3,2.0\n50,1.5\n", "not evenly spaced"),
        ("Time,CH1\n0,0,1,5\n0,1,2,5\n0,2,1,5\n", "more columns than"),
        ("Time,CH1\n(0.1),1.0\n0,2.0\n0.1,3.0\n", "only partly numbers"),
        ("Time,CH1\n0,1.0\n#REF!,2.0\n0.2,3.0\n", "`#REF!` on line 3"),
        ("CH1\noops\n1.5\n0.5\n", "`oops` in its first row of samples"),
        ("#N/A\n1.5\n0.5\n", "`#N/A` in its first row of samples"),
        ("A,B\nN/A,1\n1.5,2\n0.5,1\n", "`N/A, 1` in its first row of samples"),
        (SIMULATED[:200], "unfinished VCD"),
        (SIMULATED + "#5\n", "goes back"),
        (SIMULATED + "1?\n", "no declared signal"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(FirmhandError, match=cause):
        read(content)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_column_that_starts_late_is_read(read, delimiter):
    lines = [f"{n}e-3,{n % 7}.5,{'' if n < 1500 else 2.5}," for n in range(2000)]
    text = "\n".join(["Time (s),A (V),B (V),Never (V)", *lines]).replace(",", delimiter)
    first, late = (capture := read(text)).analog
    assert capture.notes == ("No values under Never (V).",)
    assert (first.name, late.name) == ("A", "B")
    assert np.isnan(late.samples[:1500]).all() and (late.samples[1500:] == 2.5).all()
