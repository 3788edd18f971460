"""Resets of the virtual Linux board, whose U-Boot has bootdelay=0."""

import pytest

from tests.support.labs import board_table
from tests.support.linux import linux_board


@pytest.fixture(scope="module")
def board():
    with linux_board(bootdelay=0, powered=False) as board:
        yield board


def use(lab, board, **channels):
    wired = {
        name: {"relay": board.relay, "channel": n, "min_pulse_ms": 100}
        for name, n in channels.items()
    }
    switches = board.settings["switches"] | wired
    lab.write(board_table(**board.settings | {"switches": switches}))


def reset(lab, **arguments):
    answer = lab.reset(**arguments)
    assert answer.ok, answer.text
    return answer.data["method"], answer.data["confirmed"], answer.data["state"]


def test_by_default_the_gentlest_way_that_can_work_is_taken(board, lab):
    board.power(False)
    use(lab, board)
    assert reset(lab) == ("power", True, "active")

    since = len(board.output)
    assert lab.test_board().ok
    assert "write" in lab.refuses("permission_needed", "reset", method="power").seen
    lab.refuses("permission_needed", "set_switch", name="power", state="off")
    assert board.contacts[2] and b"U-Boot" not in board.output[since:]

    assert reset(lab, into="uboot") == ("soft", True, "uboot")
    assert b"reboot: Restarting system" in board.output[since:]
    assert reset(lab, into="uboot") == ("soft", True, "uboot")

    lab.set_switch(name="reset", state="press")
    lab.refuses("cannot_reset", "reset", method="soft")
    assert reset(lab, into="uboot") == ("relay", True, "uboot")


def test_maskrom_that_only_silence_suggests_is_not_confirmed(board, lab):
    board.power(True)
    use(lab, board)
    lab.refuses("no_switch", "reset", into="maskrom")
    use(lab, board, maskrom=3)
    assert reset(lab, into="maskrom") == ("relay", False, "maskrom")
    assert not board.contacts[3] and not board.contacts[1]
    assert reset(lab, method="power", into="uboot") == ("power", True, "uboot")


def test_switches_that_are_wired_to_nothing_are_found_out(board, lab, monkeypatch):
    monkeypatch.setattr("firmhand.bench.linux.restarting.ATTEMPTS", 2)
    board.power(True)
    use(lab, board, maskrom=4)
    answer = lab.reset(into="maskrom")
    assert not answer.ok and "2 attempts: it booted as usual" in answer.text

    monkeypatch.setattr("firmhand.bench.linux.restarting._START_S", 0.5)
    use(lab, board, reset=4)
    lab.allowed = {"write"}
    assert lab.run_command(command="true", timeout_s=120).ok
    for into in ("shell", "uboot"):
        answer = lab.reset(method="relay", into=into)
        assert not answer.ok and "no boot was seen" in answer.text
        assert answer.data["state"] == "active"
    checks = lab.test_board(checks="relay,wiring").data["checks"]
    assert [check["verdict"] for check in checks] == ["ok", "failed"]


def test_three_boots_prove_the_wiring(board, lab):
    board.power(True)
    use(lab, board)
    answer = lab.test_board(checks="wiring")
    assert answer.ok and "gave 3 boots" in answer.text
