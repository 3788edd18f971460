"""SEGGER's own RTT code, on boards that have no console."""

import shutil
import struct

import pytest

from firmhand.firmware.program import Program
from firmhand.formats.elf import ElfFile
from firmhand.model.deadline import Deadline
from tests.support.labs import disturbances, eventually
from tests.support.live import journalled, rtt_firmware

BURST = [f"{number} 温度 🔥 {number * number}°C" for number in range(200)]
FIRST_UP, FIRST_DOWN, WRITE_OFFSET, READ_OFFSET = 24, 96, 12, 16


def address_of(elf, name="_SEGGER_RTT"):
    return Program([ElfFile.read(elf)]).symbols_named(name)[0].address


@pytest.fixture
def sim(start_sim, lab):
    sim = start_sim(elf=rtt_firmware())
    shutil.copy(rtt_firmware(), lab.folder / "app.elf")
    lab.use(sim, allow=["write", "flash"], elf="app.elf", console=None)
    return sim


def test_waiting_starts_it_and_only_the_read_offset_is_written(sim, lab):
    lab.allowed = set()
    sim.control.clear_log()
    waited = lab.wait_for(pattern="booted")
    assert waited.ok
    assert "rtt | version 1 booted" in waited.text
    read_offset = address_of(rtt_firmware()) + FIRST_UP + READ_OFFSET
    assert {(each.kind, each.address) for each in disturbances(sim)} == {("write", read_offset)}
    assert lab.dispatcher.is_needed
    eventually(lambda: '1 "sensor" (48 bytes)' in lab.status().text)
    lab.refuses("permission_needed", "send_console", text="burst")

    assert lab.monitor(source="RTT", on=False).text.startswith("rtt: stopped.")
    assert not lab.dispatcher.is_needed
    lab.use(sim, elf="app.elf", console=None, deny=["control"])
    lab.refuses("denied", "wait_for", pattern="booted")


def test_no_byte_is_lost_through_a_small_buffer_in_either_direction(sim, lab):
    assert lab.send_console(text="burst", expect="^199 .*C", timeout_s=60).ok
    assert lab.send_console(text="terminal", expect="terminal 3").ok
    long = "".join(f"{number}é" for number in range(40))
    assert f"rtt | echo {long}" in lab.send_console(text=long, expect="39é").text
    assert lab.send_console(text="on the second channel", channel=1, expect="channel").ok
    eventually(lambda: journalled(lab, "rtt1") == ["on the second channel"])
    assert journalled(lab, "rtt") == ["version 1 booted", *BURST, "on terminal 3", f"echo {long}"]
    assert journalled(lab, kind="gap") == []
    assert "rtt1 | on the second" in lab.timeline(sources="rtt").text
    assert "rtt1 |" not in lab.timeline(sources="rtt0").text
    lab.refuses("no_rtt_input", "send_console", text="x", channel=2)

    lab.halt()
    refusal = lab.refuses("rtt_full", "send_console", text="x" * 40, timeout_s=0.1)
    assert refusal.changed == "15 of 41 bytes were sent."


def test_a_default_buffer_is_drained_with_about_one_packet_for_each_half(start_sim, lab):
    elf = rtt_firmware(buffer_bytes=1024)
    sim = start_sim(elf=elf, packet_size=512)
    lab.use(sim, allow=["write"], elf=elf, console=None)
    assert lab.send_console(text="burst", expect="^199 .*C", timeout_s=60).ok
    assert journalled(lab, "rtt") == ["version 1 booted", *BURST]
    lab.halt()
    board, offsets = lab.bench.board(None), address_of(elf) + FIRST_UP + WRITE_OFFSET
    with board.lease("test", Deadline(60)):
        monitor, costs = board.monitors.all["rtt"], []
        for unread in (0, 980):
            read_offset = sim.control.peek_word(offsets + 4)
            write_offset = (read_offset + unread) % 1024
            sim.control.poke(offsets, struct.pack("<I", write_offset))
            before = sim.control.packets()
            monitor.poll(board.mcu, thorough=True)
            costs.append(sim.control.packets() - before)
            assert sim.control.peek_word(offsets + 4) == write_offset
    assert costs[1] - costs[0] <= 2


def test_each_run_is_heard_from_its_first_line_and_only_once(sim, lab):
    lab.monitor(source="rtt")
    for _ in range(2):
        lab.reset()
        assert lab.send_console(text="at once", expect="echo at once\n|echo at once$").ok
    shutil.copy(rtt_firmware(version="2", padding=100), lab.folder / "app.elf")
    assert lab.program_flash(expect="booted").ok
    assert lab.send_console(text="reboot", expect="booted").ok
    eventually(lambda: journalled(lab, kind="gap"))
    first, second = "version 1 booted", "version 2 booted"
    eventually(lambda: len(journalled(lab)) >= 7)
    assert journalled(lab) == [first, *[first, "echo at once"] * 2, second, second]


def test_what_an_earlier_run_left_unread_is_not_news(sim, lab):
    eventually(lambda: lab.evaluate(expressions="ready").data["values"][0]["value"])
    lab.reset(into="halt")
    lab.monitor(source="rtt")
    assert not lab.wait_for(pattern="booted", timeout_s=0.1).ok
    lab.resume()
    assert lab.wait_for(pattern="booted").ok
    assert journalled(lab) == ["version 1 booted"]
    assert journalled(lab, kind="gap") == []


def test_last_words_before_a_crash_are_in_the_diagnosis(sim, lab):
    assert lab.send_console(text="crash", expect="fault").ok
    assert lab.diagnose().data["last_output"][-1] == "about to read nothing"


def test_a_diagnosis_reads_last_words_that_nobody_was_listening_to(sim, lab):
    block = address_of(rtt_firmware())
    eventually(lambda: lab.evaluate(expressions="ready").data["values"][0]["value"])
    sim.control.poke(address_of(rtt_firmware(), "_acDownBuffer"), b"crash\n")
    sim.control.poke(block + FIRST_DOWN + 12, struct.pack("<I", 6))
    assert lab.wait_for(state="crashed").ok
    assert lab.diagnose().data["last_output"] == ["version 1 booted", "about to read nothing"]
    assert "`monitor` starts" in lab.timeline(sources="rtt").text


def test_stepping_over_a_call_that_waits_for_room(sim, lab):
    lab.monitor(source="rtt")
    lab.set_breakpoint(at="SEGGER_RTT_WriteString")
    lab.send_console(text="y" * 100)
    assert lab.wait_for(state="halted").ok
    lab.resume()
    lab.clear_breakpoints()
    assert lab.step(by="out").ok


def test_loss_is_told_and_a_lost_link_is_survived(sim, lab):
    assert lab.wait_for(pattern="booted").ok
    flags = address_of(rtt_firmware()) + FIRST_UP + READ_OFFSET + 4
    sim.control.poke(flags, bytes(4))  # drop what does not fit
    lab.send_console(text="burst")
    eventually(lambda: any("was full" in gap for gap in journalled(lab, "rtt", "gap")))
    sim.control.inject(unplugged=True)
    assert lab.wait_for(event="link_lost").ok
    assert "monitoring rtt: paused" in lab.status().text
    sim.control.clear()
    eventually(lambda: any("for want of the probe" in gap for gap in journalled(lab, kind="gap")))
    assert lab.send_console(text="back", expect="echo back").ok


def test_a_damaged_block_is_neither_read_nor_written(sim, lab):
    assert lab.send_console(text="hello", expect="echo hello").ok
    lab.halt()
    block, since = address_of(rtt_firmware()), lab.bench.journal.cursor
    sim.control.poke(block + FIRST_UP + 12, struct.pack("<I", 61))
    sim.control.poke(block + FIRST_DOWN + 4, struct.pack("<I", 0x4001_3804))
    sim.control.clear_log()
    eventually(lambda: "nonsense" in "".join(journalled(lab, kind="gap")))
    lab.refuses("no_rtt_input", "send_console", text="x")
    assert disturbances(sim) == []
    assert journalled(lab, since=since) == []


def test_a_flood_and_calls_share_the_probe(sim, lab):
    lab.send_console(text="flood")
    before = len(journalled(lab))
    calls = 0
    while len(journalled(lab)) < before + 10:
        assert lab.evaluate(expressions="ready").ok
        calls += 1
        assert calls < 1000
    assert calls
    assert set(journalled(lab)[before:]) == {"x" * 255}


@pytest.mark.parametrize("board", ["stm32f103", "mps2-an385"])
def test_it_is_found_without_an_elf(start_sim, lab, board):
    elf = rtt_firmware(board)
    sim = start_sim(board, elf=elf)
    lab.use(sim, allow=["write"], console=None)
    assert "`monitor`" in lab.refuses("no_console", "wait_for", pattern="booted").next_step
    lab.monitor(source="rtt")
    assert lab.wait_for(pattern="booted").ok
    assert f"reading 0x{address_of(elf):08x}, found by searching RAM" in lab.status().text
    if board == "stm32f103":
        lab.allowed.add("flash")
        moved = rtt_firmware(version="2", padding=5000)
        assert lab.program_flash(image=moved, expect="version 2 booted").ok
    else:
        lab.reset()
        assert lab.wait_for(pattern="booted").ok
        assert (
            "cannot capture SWO"
            in lab.refuses("no_swo", "monitor", source="swo", core_hz=25e6).seen
        )
    assert len(journalled(lab)) == 2


def test_a_timeout_on_the_console_points_to_rtt(sim, lab):
    lab.use(sim, elf="app.elf")
    assert "`monitor` rtt" in lab.wait_for(pattern="booted", timeout_s=0).text
    assert lab.wait_for(pattern="booted", source="rtt").ok
