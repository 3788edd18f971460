"""A selection from `python -m benchmarks.probe_faults`, and what needs a closer look."""

import contextlib

import pytest

from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.isolated import Patience
from firmhand.model.memory import Span
from tests.support.gdb_port import Packets, await_leaving, open_port
from tests.support.labs import disturbances, eventually
from tests.support.live import journalled
from tests.support.probe_faults import (
    BUFFER,
    CALIBRATION,
    DBGMCU_CR,
    FLASH,
    HALF_WRITTEN,
    PATTERN,
    rig_in,
)
from tests.support.tidiness import assert_nothing_left, traps_in

AIRCR, DBG_STOP = 0xE000_ED0C, 2


def after(write=None, packets=0):
    return {"after_write": write, "after_packets": packets}


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with rig_in(tmp_path_factory.mktemp("project"), Patience(call_s=2)) as rig:
        yield rig
        rig.restore()
        assert_nothing_left(rig.lab, rig.sim)


@pytest.fixture
def lab(rig):
    rig.restore()
    return rig.lab


@pytest.mark.parametrize(
    ("work", "fault", "when", "outcome", "words"),
    [
        ("read", "zeros", after(packets=20), "target_lost", "reads as zeros"),
        ("read", "watchdog", after(packets=20), "not ok", "may mix its state"),
        ("read halted", "watchdog", after(packets=20), "target_reset", "is now running"),
        ("diagnose", "ones", after(reg.DCRSR, 8), "probe_garbled", "halted"),
        ("write", "hung", after(BUFFER + 100), "probe_hung", "unknown"),
        ("step", "power dip", after(reg.DHCSR), "target_lost", "unknown"),
        ("step", "watchdog", after(reg.DFSR, 2), "target_reset", "stepped"),
        ("reset", "unplugged", after(AIRCR), "probe_lost", "unknown"),
    ],
)
def test_a_fault_in_the_middle_of_work(rig, work, fault, when, outcome, words):
    trial = rig.trial(work, fault, **when)
    assert (trial.outcome, trial.flaws) == (outcome, []), trial.text
    assert words in trial.text


@pytest.mark.parametrize(
    ("fault", "outcome"), [("unplugged", "probe_lost"), ("watchdog", "target_reset")]
)
def test_a_broken_flash_is_told_of_until_it_is_repeated(rig, fault, outcome):
    half_way = rig.undisturbed("flash").packets // 2
    trial = rig.trial("flash", fault, after_packets=half_way)
    assert (trial.outcome, trial.flaws) == (outcome, []), trial.text
    assert "partly written" in trial.text


def test_half_an_image_does_not_match_by_its_build_id(rig, lab):
    whole = rig.flash()
    lab.bench.board("dut").mcu.unfinished_flash.begin([Span.at(FLASH, len(whole))])
    rig.control.poke(FLASH + 0x1000, b"\xff" * 2048)
    lab.reset(into="halt")
    text = lab.read_memory(at="table", length=4).text
    assert HALF_WRITTEN in text
    assert "old.elf does not match" in text
    lab.save_dump(label="half")
    text = lab.read_memory(at="table", length=4, dump="half").text
    assert "old.elf does not match" in text
    assert HALF_WRITTEN in text
    rig.control.poke(FLASH, whole)  # as another tool would
    assert lab.reset(into="halt").text.endswith("flash matches old.elf")


def test_one_bad_reply_is_not_written_into_the_bytes_that_are_kept(rig, lab):
    patch = {"hex": "00", "address": hex(FLASH + len(rig.flash()) - 2048 + 64)}
    rig.control.inject(garbage="zeros", garbage_replies=1, after_write=AIRCR, after_packets=45)
    assert "flash is as it was" in lab.refuses("probe_garbled", "program_flash", **patch).changed
    assert rig.flash().endswith(CALIBRATION)
    assert bytes(16) not in rig.flash()[-2000:]


def test_deep_sleep_cuts_the_link_unless_dbgmcu_keeps_it(rig, lab):
    rig.control.poke(DBGMCU_CR, DBG_STOP.to_bytes(4, "little"))
    lab.write_value(target="command", value="STOP")
    ticks = lab.evaluate(expressions=["ticks"]).data["values"][0]
    eventually(lambda: rig.control.peek_word(ticks["address"]) > ticks["value"] + 2)
    assert lab.read_memory(at=hex(BUFFER), length=len(PATTERN)).data["hex"] == PATTERN.hex()
    lab.set_breakpoint(on="fault")
    rig.control.clear_log()
    since = lab.bench.journal.cursor
    rig.control.poke(DBGMCU_CR, bytes(4))
    assert "deep sleep" in eventually(lambda: journalled(lab, kind="link_lost", since=since))[0]
    cleared = lab.clear_breakpoints()
    assert not cleared.ok
    assert "may still stop there" in cleared.text
    assert disturbances(rig.sim) == []
    assert lab.connect(mode="under_reset").data["state"] == "halted"
    lab.resume()
    assert traps_in(rig.sim) == []


def test_monitors_and_gdb_pass_on_no_garbage(rig, lab):
    lab.monitor(source="settings.limit")
    since = lab.bench.journal.cursor
    with contextlib.closing(Packets(open_port(lab))) as gdb:
        gdb.ask(b"qSupported")
        read = f"m{BUFFER:x},400".encode()
        assert gdb.ask(read) == PATTERN[:0x400].hex().encode()
        rig.control.inject(garbage="ones", after_packets=8)
        assert gdb.ask(read).startswith(b"E")
        rig.control.clear()
        eventually(lambda: gdb.ask(read) == PATTERN[:0x400].hex().encode())
    await_leaving(lab)
    lab.set_server(kind="gdb", on=False)
    eventually(lambda: journalled(lab, kind="gap", since=since))
    lab.monitor(source="settings.limit", on=False)
    assert set(journalled(lab, kind="value")) == {"settings.limit = 300"}
    assert journalled(lab, kind="fault", since=since) == []
