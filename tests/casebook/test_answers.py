"""What tripped models that were given only a symptom."""

import re
import socket

import pytest

from benchmarks.casebook.case import all_cases
from benchmarks.casebook.judging import visit
from benchmarks.casebook.staging import staged
from tests.support.labs import board_table

CASES = all_cases()


@pytest.fixture
def thermostat(lab):
    with staged(CASES["one_past_the_array"], lab.folder, lab.timeline):
        yield lab
        lab.disconnect()


def test_one_visit_to_a_running_board(thermostat):
    lab = thermostat
    assert re.search(r"logic: not in use\n  sigrok at .*\n  signals: LED, ", lab.status().text)
    assert "can record: logic" in str(lab.refuses("bad_argument", "capture", name="pins"))
    assert "Macros are not known" in lab.evaluate(expressions=["WINDOW"]).text

    source = lab.find_symbol(query="TIM2_IRQHandler").text
    assert "if (++next_slot > WINDOW)" in source and "sensor_init" not in source
    assert "static volatile int sample_ready;" in lab.find_symbol(query="sample_ready").text
    rest = re.search(r"main has \d+ more bytes: continue at (\w+)", lab.disassemble(at="main").text)
    whole = lab.disassemble(at="main", count=17).data["instructions"]
    assert int(rest[1], 16) == whole[-1]["address"]

    named = lab.diagnose(peripheral="TIM3").text.splitlines()
    assert named[1].startswith("TIM3 runs at 72 MHz") and "baud" not in "".join(named)
    unused = lab.diagnose(peripheral="SPI2").text
    assert "no code was found that uses it" in unused

    lab.set_breakpoint(at="calibration_offset", on="write")
    assert lab.wait_for(event="stop", timeout_s=60).text.count("written by") == 1


def test_a_repeated_line_is_shown_once(lab):
    with socket.create_server(("127.0.0.1", 0)) as server:
        lab.write(board_table(console=f"tcp://127.0.0.1:{server.getsockname()[1]}"))
        lab.timeline()
        with server.accept()[0] as link:
            link.sendall(b"hello\n" * 4 + b"bye\n")
            assert lab.wait_for(pattern="bye", since=0).ok
            lines = lab.timeline(sources="console", pattern="hello|bye")
    assert len(lines.data["events"]) == 5
    assert re.search(r"\| hello\n\(and 3 times more, until [\d:.]+\)\n.*bye", lines.text)


def test_a_smashed_return_shows_the_text_that_did_it():
    text = visit(CASES["long_setting"]).text
    assert 'spells "oom,", and the stack goes on " by the window"' in text
