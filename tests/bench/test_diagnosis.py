"""From cold, in one call, on QEMU, against GDB and the case's own source."""

import pytest

from tests.support.gdb import ask_gdb
from tests.support.labs import disturbances, eventually, shell_firmware
from tests.support.toolchain import FIRMWARE, build_firmware

SOURCE = (FIRMWARE / "programs/crashes.c").read_text().splitlines()
ICSR = 0xE000ED04
HARD_FAULT = 3
CAUSES = {
    "bus_error": "precise bus error reading 0x60000004",
    "divide_by_zero": "by zero",
    "process_stack": "precise bus error reading 0x60000004",
}


def crashed(start_sim, board, crash, optimise="-O1"):
    elf = build_firmware("programs/crashes.c", board, optimise, flags=[f"-DCRASH={crash}"])
    sim = start_sim(board, elf=elf)
    eventually(lambda: sim.control.peek_word(ICSR) & 0x1FF == HARD_FAULT)
    return sim, elf


@pytest.mark.parametrize("crash", CAUSES)
@pytest.mark.parametrize(("board", "optimise"), [("mps2-an385", "-O2"), ("mps2-an386", "-O0")])
def test_diagnose_agrees_with_gdb(lab, start_sim, board, optimise, crash):
    sim, elf = crashed(start_sim, board, crash, optimise)
    lab.use(sim, elf=elf)
    packets = sim.control.packets()
    answer = lab.diagnose()
    assert sim.control.packets() - packets <= 200
    assert len(answer.text.encode()) <= 2000
    assert [action.kind for action in disturbances(sim)] == ["halt"]

    fault = answer.data["fault"]
    assert CAUSES[crash] in fault["summary"]
    assert crash in SOURCE[fault["place"]["line"] - 1].partition("guilty:")[2]
    assert ("process stack" in answer.text) == (crash == "process_stack")
    assert '"hard fault"' in answer.text

    ours = [(frame["function"], frame["line"]) for frame in fault["frames"]]
    lab.disconnect()
    ((theirs, _),) = ask_gdb(sim, elf, "record()", lab.folder)
    assert theirs[0][0] == "HardFault_Handler"
    # Neither can know what lies beyond the function that switched stacks.
    depth = 4 if crash == "process_stack" else len(theirs)
    assert ours[:depth] == [(function, line) for function, line, _ in theirs[1:]][:depth]
    assert len(ours) >= 2


def test_without_an_elf_the_cause_is_still_named(lab, start_sim):
    sim, _ = crashed(start_sim, "stm32f103", "bus_error")
    text = lab.use(sim).diagnose().text
    assert CAUSES["bus_error"] in text
    assert "no `elf` is set" in text


def test_a_blank_chip(lab, start_sim):
    assert "blank" in lab.use(start_sim()).diagnose().text


def test_a_healthy_core_is_halted_only_on_request(lab, shell):
    assert "No crash in progress" in lab.diagnose().text
    assert disturbances(shell) == []
    answer = lab.diagnose(halt=True)
    assert (answer.data["crashed"], answer.data["state"]) == (False, "halted")
    assert answer.data["backtrace"]["frames"][-1]["function"] == "main"


def test_a_crash_on_a_board_with_actuators_is_named_before_any_halt(lab, start_sim):
    sim, elf = crashed(start_sim, "stm32f103", "bus_error")
    error = lab.use(sim, elf=elf, actuators=True).refuses("permission_needed", "diagnose")
    assert "HardFault" in error.seen
    assert disturbances(sim) == []


def test_another_programs_symbols_are_not_used(lab, start_sim):
    sim, _ = crashed(start_sim, "stm32f103", "bus_error")
    text = lab.use(sim, elf=shell_firmware()).diagnose().text
    assert "does not match" in text.splitlines()[0]
    assert CAUSES["bus_error"] in text
    assert "shell.c" not in text
