"""Nothing risky reaches the probe without a person's grant."""

import pytest

from firmhand.config import grants
from tests.support.labs import board_table, disturbances

WRITE = {"at": 0x20008000, "hex": "01"}
FLASH = {"address": 0x08010000, "hex": "01"}
FLASH_KEY = {"at": 0x40022004, "words": [0]}


def token(lab, operation, **arguments):
    return lab.refuses("permission_needed", operation, **arguments).details["token"]


def test_without_a_grant_nothing_is_changed(lab, shell):
    error = lab.refuses("permission_needed", "program_flash", **FLASH)
    assert "firmhand allow flash --board dut" in error.next_step
    assert "0x08010000" in error.details["question"]
    lab.refuses("permission_needed", "erase_flash", at=0x08000000, length=4)
    lab.refuses("permission_needed", "write_memory", **WRITE)
    lab.refuses("permission_needed", "send_console", text="crash")
    lab.refuses("bad_argument", "program_flash", confirm=True)
    lab.allowed = {"write"}
    lab.refuses("permission_needed", "program_flash", **FLASH)
    assert disturbances(shell) == []
    assert not lab.diagnose().data["crashed"]


def test_a_yes_is_for_the_question_that_was_asked(lab, shell):
    yes = token(lab, "program_flash", **FLASH)
    lab.refuses("permission_needed", "program_flash", answer=yes, **{**FLASH, "hex": "02"})
    lab.refuses("permission_needed", "program_flash", answer="made up", **FLASH)
    assert lab.program_flash(answer=yes, **FLASH).ok
    assert lab.program_flash(**{**FLASH, "hex": "02"}).ok
    lab.refuses("permission_needed", "write_memory", **WRITE)


@pytest.mark.parametrize("address", [0x40022004, 0x42000000 + 0x22010 * 32, 0x1FFFF800])
def test_the_flash_controller_and_option_bytes_are_unchecked(lab, shell, address):
    lab.allowed = {"write", "flash"}
    assert (
        "`unchecked`"
        in lab.refuses("permission_needed", "write_memory", at=address, words=[0]).seen
    )
    assert disturbances(shell) == []


def test_unchecked_is_asked_every_time(lab, shell):
    yes = token(lab, "write_memory", **FLASH_KEY)
    assert lab.write_memory(answer=yes, **FLASH_KEY).ok
    lab.refuses("permission_needed", "write_memory", answer=yes, **FLASH_KEY)


def test_a_denial_beats_every_grant(lab, shell, home):
    lab.use(shell, ["write", "flash", "unchecked"], deny=["Flash"])
    lab.refuses("denied", "program_flash", **FLASH)
    lab.refuses("denied", "erase_flash", all=True)
    (home / "config.toml").write_text('deny = ["write", "control"]')
    assert "config.toml" in lab.refuses("denied", "write_memory", **FLASH_KEY).seen
    lab.refuses("denied", "halt")
    assert disturbances(shell) == []


def test_flashing_is_control_too(lab, shell):
    lab.use(shell, ["flash"], deny="control").refuses("denied", "program_flash", **FLASH)
    assert disturbances(shell) == []


def test_a_standing_grant_is_tied_to_the_device_and_expires(lab, shell, start_sim):
    devices = lab.dispatcher.devices("dut")
    grants.write_grants(lab.bench.project, [grants.Grant(right="write", **devices)])
    assert lab.write_memory(**WRITE).ok
    assert "write" in lab.status(show="policy").text.splitlines()[1]
    lab.use(start_sim())
    lab.refuses("permission_needed", "write_memory", **WRITE)
    lab.use(shell)
    grants.write_grants(lab.bench.project, [grants.Grant(right="write", expires=1, **devices)])
    lab.refuses("permission_needed", "write_memory", **WRITE)


def test_a_board_with_actuators_is_not_stopped_unasked(lab, shell):
    lab.use(shell, ["write", "flash"], actuators=True)
    for operation, arguments in [
        ("halt", {}),
        ("reset", {}),
        ("diagnose", {"halt": True}),
        ("connect", {"mode": "under_reset"}),
        ("write_memory", WRITE),
        ("program_flash", FLASH),
        ("send_console", {"text": "go"}),
    ]:
        assert "--for" in lab.refuses("permission_needed", operation, **arguments).next_step
    lab.refuses("denied", "configure", actuators=False)
    assert not lab.diagnose().data["crashed"]
    assert disturbances(shell) == []
    assert lab.halt(answer=token(lab, "halt")).data["state"] == "halted"
    lab.refuses("permission_needed", "resume")


@pytest.mark.parametrize(
    "restriction",
    [{"actuators": True}, {"deny": "write"}, {"protected": {"at": WRITE["at"], "length": 1}}],
)
def test_an_edit_that_loosens_waits_for_a_person(lab, shell, restriction):
    lab.use(shell, ["write"], **restriction).status(show="config")
    for name in ("dut", "renamed"):
        lab.write(board_table(name, shell))
        error = lab.refuses("permission_needed", "write_memory", **WRITE)
        assert "firmhand allow edits" in error.next_step
    assert disturbances(shell) == []
    assert lab.write_memory(answer=error.details["token"], **WRITE).ok


def test_a_second_name_for_the_probe_has_its_restrictions(lab, shell):
    lab.use(shell, actuators=True)
    lab.configure(board="twin", chip="cortex_m", probe=shell.probe.removeprefix("sim:"))
    lab.refuses("permission_needed", "halt", board="twin")
    lab.allowed = {"write"}
    lab.configure(board="third", console=shell.console.replace("127.0.0.1", "LocalHost"))
    lab.refuses("permission_needed", "send_console", text="go", board="third")
