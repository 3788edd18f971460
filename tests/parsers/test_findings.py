"""What fuzzing has found. Those in debug information are in test_damaged_programs.py."""

import pytest

from firmhand.agents.hooks.shell import before_command
from firmhand.console import uboot
from firmhand.console.shell.risks import effect_of
from firmhand.firmware.names import readable
from firmhand.formats.captures.files import read_capture_file
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.text import in_quotes
from firmhand.model.units import parse_quantity
from tests.parsers.targets import TARGETS
from tests.parsers.targets.devices import panel_hearing
from tests.parsers.targets.table import saved

LONG = 500_000  # linear work on so many bytes takes a moment, and quadratic work an hour


def changed(name, old, new):
    seed = next(seed for seed in TARGETS[name].seeds() if old in seed)
    return seed.replace(old, new, 1)


def short(value):
    return repr(value[:20]) if isinstance(value, bytes) else None


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("vcd", b"10 ns", b"9" * 400 + b" ns", "is no timescale"),
        ("csv", b"1e-6", b"1e-320", "a sample rate that no instrument"),
        ("sigrok_session", b"1000000.0", b"-1", "a sample rate that no instrument"),
        ("sigrok_session", b"1000000.0", b"9" * 400, "settings that make no sense"),
        ("sigrok_session", b'"start_s": 0.0', b'"start_s": 1e999', "a starting time"),
        ("sigrok_session", b'"trigger": 2', b'"trigger": 1e999', "settings that make no sense"),
        ("sigrok_session", b'"trigger": 2', b'"trigger": ' + b"9" * 400, "a trigger"),
        ("sigrok_session", b"[1.0, 2.0]", b"[1.0, 1e999]", "frequencies"),
        ("gdb_descriptions", b'"0x800"', b'"0xffffffff"', "outside the 32-bit address space"),
        ("gdb_descriptions", b'regnum="25"', b'regnum="-1"', "negative number or size"),
        ("scpi_waveform", b"0.04", b"9.9E37", "the preamble"),
        ("scpi_waveform", b"-2e-6", b"1e999", "the preamble"),
        ("scpi_waveform", b"1e-6", b"1e-320", "the preamble"),
        ("scpi_trace", b"-79", b"7" * LONG + b"x", "a list of levels"),
    ],
    ids=short,
)
def test_it_is_refused_with_its_cause(name, old, new, cause):
    with pytest.raises(FirmhandError, match=cause):
        TARGETS[name].parse(changed(name, old, new))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("vcd", b"1 MHz", b"1.2.3 MHz"),
        ("sigrok_device", b"(1 Hz", b"(0 Hz"),
        ("sigrok_device", b"(1 Hz", b"(" + b"1" * LONG + b" Hz"),
        ("sigrok_device", b"Scan options", b"a" + b" - " * LONG),
        ("csv", b"Frequency", b"Frequency" + b" " * 60_000),
        ("csv", b"2,3.2,", b"2," + b"1" * 60_000 + b"!,"),
        ("build_files", b"extends = b", b"extends =" + b" b" * 20_000),
    ],
    ids=short,
)
def test_it_gives_a_sound_result_or_the_parser_s_own_error(name, old, new):
    TARGETS[name].run(changed(name, old, new))


def test_a_pulse_finer_than_the_stated_sample_rate_is_kept():
    capture = read_capture_file(saved("it.vcd", changed("vcd", b"#3000 1!", b"#1200 1!")))
    assert (capture.digital[0].edges / capture.rate_hz).tolist() == [1e-6, 1.2e-6]


def test_a_level_that_an_instrument_does_not_know_makes_no_amplitude():
    assert panel_hearing("keysight-33500", b"1.5\n9.9E37").read("ch1.amplitude") == "infinite"


def test_a_nul_does_not_hide_a_grant_from_the_hook():
    event = {"tool_name": "Bash", "tool_input": {"command": "firmhand allow flash > l\0og"}}
    assert before_command(event, [])["permissionDecision"] == "ask"


def test_long_runs_of_one_letter_take_linear_time():
    assert uboot.output(b"\r\n" + b"\r" * LONG + b"ok", "token").endswith(b"\rok")
    assert in_quotes("\\" * LONG + "a").endswith('\\a"')
    assert readable("f" + ".0" * (LONG // 10) + "x.part.1").endswith(".0x")
    with pytest.raises(ValueError, match="not a number"):
        parse_quantity("1" * LONG + "a\nb", "V")


@pytest.mark.parametrize("piece", ["|", "\n", "cp ", ">/sys/"])
def test_a_long_command_is_still_seen_through(piece):
    assert effect_of(piece * 60_000 + "; saveenv") is Effect.FLASH
