"""Captures, in which a few bytes can stand for very many samples."""

import zlib

from firmhand.formats.captures.files import read_capture_file
from tests.limits.inputs import deflated, member, written, zeros_stated_as, zip_of
from tests.limits.rows import GIB, MIB, case

LIMITS = "formats.captures.limits"


def session(folder, settings, members):
    head = {"version": member("2"), "metadata": member(f"[device 1]\n{settings}")}
    return read_capture_file(written(folder / "a.sr", zip_of(head | members)))


def text(folder, content):
    return read_capture_file(written(folder / "a.txt", content))


def vcd(folder, declarations, changes=""):
    return text(folder, f"$timescale 1 ns $end\n{declarations}\n$enddefinitions $end\n{changes}")


@case("Any capture", f"{LIMITS}:MAX_CHANNELS")
def session_channels(folder, limit):
    session(folder, "".join(f"analog{n + 1}=A\n" for n in range(limit + 1)), {})


@case("Any capture", f"{LIMITS}:MAX_CHANNELS")
def vcd_channels(folder, limit):
    vcd(folder, f"$var wire {limit + 1} ! bus $end")


@case("Any capture", f"{LIMITS}:MAX_CHANNELS")
def csv_channels(folder, limit):
    text(folder, "0," * limit + "0\n")


@case("Any capture", f"{LIMITS}:MAX_CHANNELS")
def csv_columns_of_many_bits(folder, limit):
    pods = limit // 64 + 1
    text(folder, "Time" + ",D0-D63" * pods + "".join(f"\n{n}" + ",1" * pods for n in range(3)))


@case("Any capture", f"{LIMITS}:MAX_EDGES", memory=2 * GIB, cpu_s=30)
def session_edges(folder, limit):
    toggling = b"\0\xff" * (MIB // 2)
    chunk = deflated(toggling, 1), MIB, zlib.crc32(toggling), 8
    chunks = {f"logic-1-{n + 1}": chunk for n in range(limit // 8 // MIB + 1)}
    session(folder, "unitsize=1", chunks)


@case("Any capture", f"{LIMITS}:MAX_EDGES")
def csv_edges_of_many_bits(folder, limit):
    rows = "0," * 63 + "0\n" + "-1," * 63 + "-1\n"
    text(folder, ",".join(["D0-D63"] * 64) + "\n" + rows * (limit // 8192 + 1))


@case("Any capture", f"{LIMITS}:MAX_ANALOG_SAMPLES")
def session_analog_samples(folder, limit):
    session(folder, "analog1=A", {"analog-1-1": zeros_stated_as(4 * (limit + 1))})


@case("A `.sr` file", f"{LIMITS}:MAX_LOGIC_BYTES")
def session_samples(folder, limit):
    half = zeros_stated_as(limit // 2 + 1)
    session(folder, "unitsize=1", {"logic-1-1": half, "logic-1-2": half})


@case("A `.sr` file", f"{LIMITS}:MAX_SETTINGS_BYTES")
def session_settings(folder, limit):
    session(folder, "", {"metadata": zeros_stated_as(limit + 1)})


@case("A `.sr` file", says="holds no samples")
def session_settings_that_are_slow_to_parse(folder, _):
    session(folder, "a" + " " * MIB + "b\n" + "c\n" * 200_000, {})


@case("A VCD or CSV", "formats.captures.files:MAX_LINE_LETTERS")
def long_line(folder, limit):
    text(folder, "1\n" * 3000 + "1" * (limit + 1) + "\n")


@case("A VCD", f"{LIMITS}:MAX_VCD_HEADER_WORDS")
def vcd_declarations(folder, limit):
    vcd(folder, ("a " * 1000 + "\n") * (limit // 1000))


@case("A VCD", f"{LIMITS}:MAX_EDGES")
def vcd_vector_that_toggles(folder, limit):
    vcd(folder, "$var wire 4000 ! bus $end", "bz !\nb0 !\n" * (limit // 8000 + 1))


@case("A VCD's real values", "formats.captures.vcd:MAX_REAL_SAMPLES")
def vcd_reals(folder, limit):
    changes = f"#0 0! r1 %\n#1 1! r2 %\n#{limit + 1}\n"
    capture = vcd(folder, "$var wire 1 ! a $end $var real 64 % volts $end", changes)
    assert not capture.analog and "left out: volts" in capture.notes[0]


@case("A CSV", "formats.captures.cells:MAX_COLUMNS")
def csv_columns(folder, limit):
    text(folder, "1" + "," * limit + "\n")


@case("A CSV", "formats.captures.cells:MAX_FILLED_CELLS")
def csv_short_rows(folder, limit):
    text(folder, "1," * 4000 + "1\n" + "1\n" * (limit // 3990))
