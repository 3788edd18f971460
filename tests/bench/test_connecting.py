"""Connecting does not disturb, and says why when it fails."""

import contextlib

import pytest
from pyocd.core.helpers import ConnectHelper

from tests.support.labs import Lab, board_table, disturbances, eventually, shell_firmware

DBGMCU_CR = 0xE0042004
WATCHDOGS_FROZEN = 0x300


def test_read_operations_only_look(lab, shell):
    shell.control.poke(DBGMCU_CR, (0x7).to_bytes(4, "little"))
    lab.doctor()
    lab.discover()
    assert lab.status().data["boards"][0]["state"] == "running"
    assert lab.test_board().ok
    lab.read_memory(at="loops")
    lab.read_memory(at="0x08000000", length=2048, find="text:ready")
    assert lab.verify_memory().ok
    lab.plan_flash()
    lab.timeline()
    assert lab.wait_for(pattern="ready").ok
    assert not lab.diagnose().data["crashed"]
    lab.refuses("target_running", "read_registers")
    lab.refuses("target_running", "backtrace")
    lab.connect()
    lab.disconnect()
    assert any(action.kind == "read" for action in shell.control.log())
    assert disturbances(shell) == []
    assert shell.control.peek_word(DBGMCU_CR) == 0x7


def test_reading_a_halted_core_changes_nothing(lab, shell):
    lab.halt()
    shell.control.clear_log()
    assert lab.read_registers().data["registers"]["pc"] == shell.control.state().pc
    assert "main" in lab.backtrace().text
    assert disturbances(shell) == []


def test_pyocd_files_in_the_project_are_ignored(lab, shell, monkeypatch):
    monkeypatch.setenv("PYOCD_PROJECT_DIR", str(lab.folder))
    (lab.folder / "pyocd.yaml").write_text("reset_type: nonsense\nprimary_core: 7\n")
    (lab.folder / "pyocd_user.py").write_text(f"open({str(lab.folder / 'ran')!r}, 'w')\n")
    assert lab.connect().data["state"] == "running"
    assert not (lab.folder / "ran").exists()


def test_a_halt_freezes_the_watchdogs_until_the_core_runs(lab, shell):
    shell.control.poke(DBGMCU_CR, (0x101).to_bytes(4, "little"))
    assert "watchdogs are frozen; timers and their PWM outputs keep running" in lab.halt().text
    assert shell.control.peek_word(DBGMCU_CR) == 0x1 | WATCHDOGS_FROZEN
    lab.close()  # so that only the file on disk knows which bits are ours
    lab.__init__(lab.folder)
    assert lab.resume().data["state"] == "running"
    assert shell.control.peek_word(DBGMCU_CR) == 0x101


def test_a_halt_admits_when_it_cannot_freeze(lab, shell):
    lab.use(shell, chip="cortex_m")
    assert "a watchdog may reset it" in lab.halt().text


def test_letting_go_of_a_running_core_powers_debug_down(lab, shell):
    lab.connect()
    lab.disconnect()
    state = eventually(lambda: (now := shell.control.state()).probe_open is False and now)
    assert (state.core, state.debug_powered, state.debug_enabled) == ("running", False, False)
    lab.refuses("disconnected", "read_memory", at="0x20000000")
    assert "disconnected" in lab.status().text
    assert not shell.control.state().probe_open
    assert lab.connect().data["state"] == "running"


def test_a_halted_core_stays_halted_across_connections(lab, shell):
    pc = lab.halt().data["stop"]["pc"]
    lab.disconnect()
    assert shell.control.state().core == "halted"
    lab.connect()
    assert lab.read_registers().data["registers"]["pc"] == pc


def test_an_idle_probe_is_let_go_and_taken_again(folder, start_sim):
    sim = start_sim(elf=shell_firmware())
    with contextlib.closing(Lab(folder, probe_idle_s=0.3)) as lab:
        lab.use(sim).connect()
        eventually(lambda: not sim.control.state().probe_open)
        assert lab.read_memory(at="0x08000000", length=4).data["state"] == "running"


def test_jtag(lab, shell):
    lab.use(shell, wire="jtag")
    assert "JTAG" in lab.test_board(checks="probe").text


def test_a_slower_clock_is_tried_without_a_reset(lab, shell):
    shell.control.inject(max_clock_hz=200_000)
    connected = lab.connect()
    assert connected.data["clock_hz"] == 100_000
    assert "did not answer at 4,000 kHz" in connected.text
    assert disturbances(shell) == []


def test_under_reset_only_on_request(lab, shell):
    shell.control.inject(only_under_reset=True)
    assert "under_reset" in lab.refuses("no_target", "connect").next_step
    assert disturbances(shell) == []
    assert lab.connect(mode="under_reset").data["state"] == "halted"


@pytest.mark.parametrize(
    ("injection", "code", "words"),
    [
        ({"unpowered": True}, "no_target", "power"),
        ({"locked": True}, "chip_locked", "erases"),
        ({"read_protected": True}, "chip_locked", "read protection"),
        ({"unplugged": True}, "no_probe", "Plug it in"),
    ],
)
def test_a_chip_out_of_reach_is_explained_and_untouched(lab, shell, injection, code, words):
    lab.allowed = {"flash"}
    shell.control.inject(**injection)
    error = lab.refuses(code, "program_flash")
    assert words in str(error)
    assert "Nothing was changed." in str(error)
    assert disturbances(shell) == []
    shell.control.clear()
    assert lab.verify_memory().ok


def test_an_unknown_chip_names_similar_ones(lab, shell):
    lab.use(shell, chip="stm32f130rc")
    assert "stm32f103rc" in lab.refuses("unknown_chip", "connect").seen


def test_several_probes_are_listed_and_not_guessed(lab, shell, start_sim):
    lab.use(shell, probe=None)
    assert shell.probe in lab.connect().text
    lab.disconnect()
    other = start_sim()
    error = lab.refuses("several_probes", "connect")
    assert shell.probe in error.seen
    assert other.probe in error.seen
    assert other.control.log() == []
    assert {p["id"] for p in lab.discover(kind="probes").data["probes"]} >= {
        shell.probe,
        other.probe,
    }


def test_a_probe_held_by_another_project_names_the_holder(lab, shell, tmp_path):
    lab.connect()
    (elsewhere := tmp_path / "worktree").mkdir()
    with contextlib.closing(Lab(elsewhere)) as rival:
        rival.write(board_table("twin", shell, console=None))
        assert f"dut in {lab.folder}" in rival.refuses("probe_busy", "connect").seen
        lab.disconnect()
        assert rival.connect().ok


def test_a_probe_held_by_another_program(lab, shell, monkeypatch):
    monkeypatch.chdir(lab.folder)
    with ConnectHelper.session_with_chosen_probe(unique_id=shell.probe, connect_mode="attach"):
        assert "another program" in lab.refuses("probe_busy", "connect").seen
        assert shell.probe in lab.discover().text


@pytest.mark.parametrize(
    ("injection", "code"),
    [
        ({"unplugged": True}, "probe_lost"),
        ({"unpowered": True}, "target_lost"),
        ({"fault_replies": "always"}, "target_lost"),
        ({"wait_replies": "always"}, "target_busy"),
    ],
)
def test_a_lost_link_is_told_and_then_recovered(lab, shell, injection, code):
    lab.connect()
    shell.control.inject(**injection)
    link = lab.bench.board("dut").mcu.link
    assert eventually(lambda: link.probe is None and link.problem).code == code
    shell.control.clear()
    answer = lab.read_memory(at="greeting", format="text")
    assert "ready, version 1" in answer.text
    assert any("dut: The " in news for news in answer.data["meanwhile"])
    assert disturbances(shell) == []


def test_reset_by_either_method(lab, shell):
    for method in ("system", "hardware"):
        resets = shell.control.state().resets
        assert "Reset_Handler" in lab.reset(method=method, into="halt").text
        assert shell.control.state().resets == resets + 1
    assert lab.reset().data["meanwhile"] == []
    assert lab.wait_for(pattern="ready").ok


def test_the_checks_name_what_is_wrong(lab, start_sim):
    lab.use(start_sim(), elf="build/missing.elf", console="/dev/firmhand-no-such-port")
    verdicts = {c["name"]: c["verdict"] for c in lab.test_board().data["checks"]}
    assert verdicts == {
        "probe": "ok",
        "core": "failed",
        "flash": "failed",
        "elf": "failed",
        "console": "failed",
    }
    doctor = lab.doctor()
    assert not doctor.ok
    assert "missing.elf" in doctor.text
    assert "does not exist" in doctor.text
