"""The small files that firmhand keeps, each spoilt in every usual way."""

import contextlib
import json
import random

import pytest

from firmhand.bench.building import is_left_behind
from firmhand.bench.device_lock import DeviceLock
from firmhand.bench.elves import Elves
from firmhand.bench.flash.rescue import Rescue
from firmhand.cli.allow import _accept_edits
from firmhand.config import grants
from firmhand.config.project import BoardConfig
from firmhand.config.state_file import read_state
from firmhand.formats.images import read_image
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import MemoryMap, Segment
from tests.misbehaving.daemons import a_relay, wired_to
from tests.support.labs import Lab, board_table, shell_firmware

DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeros": lambda content: bytes(len(content)),
    "junk": lambda content: random.Random(1).randbytes(len(content)),
    "another shape": lambda content: b"{}",
}
each_damage = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)


def spoil(path, damage):
    path.write_bytes(damage(path.read_bytes()))


def garbled(key):
    return lambda content: content.replace(key, key.upper())


def newer(content):
    return json.dumps({**json.loads(content), "format": 2}).encode()


@pytest.mark.parametrize("damage", [*DAMAGE.values(), garbled(b'"deny"'), newer])
def test_damaged_restrictions_allow_nothing_more_until_a_person_accepts_that(lab, folder, damage):
    switches = {"fan": {"on_command": "true", "off_command": "true"}}
    lab.allowed = {"host"}
    lab.write(board_table(switches=switches, deny=["control"]))
    lab.status()
    spoil(grants.project_record(folder, "restrictions"), damage)
    lab.write(board_table(switches=switches))
    error = lab.refuses("bad_state_file", "set_switch", name="fan", state="read")
    assert lab.status().ok and lab.timeline().ok
    if damage is newer:
        assert "Upgrade" in error.next_step
    else:
        assert "firmhand allow edits" in error.next_step
        _accept_edits(folder)
        assert lab.set_switch(name="fan", state="read").ok


@pytest.mark.parametrize("damage", [*DAMAGE.values(), garbled(b'"expires"')])
def test_damaged_grants_grant_nothing_and_can_be_replaced(folder, damage):
    grants.write_grants(folder, [grants.Grant(right="flash", board="a", devices=["b"], expires=1)])
    spoil(grants.project_record(folder, "grants"), damage)
    assert grants.read_grants(folder) == []


@pytest.mark.parametrize("damage", [DAMAGE["zeros"], DAMAGE["another shape"], newer])
def test_with_no_record_of_what_was_pressed_the_buttons_are_released(folder, damage):
    with a_relay() as relay:
        programmed = {"on_command": "true", "off_command": "touch ran"}
        switches = {"reset": wired_to(relay, 1), "power": wired_to(relay, 2), "maskrom": programmed}
        (folder / "firmhand.toml").write_text(board_table(switches=switches))
        grants.project_record(folder, "switches").write_bytes(damage(b'{"switches": []}'))
        relay.set(1, True)
        with contextlib.closing(Lab(folder)) as lab:
            assert lab.set_switch(name="reset", state="read").data["on"] is False
            assert "check the other switches" in lab.timeline().text
            assert lab.set_switch(name="reset", state="press").ok
        assert not any(relay.is_on.values()) and not (folder / "ran").exists()


@each_damage
def test_a_failed_build_stays_doubted_until_one_succeeds(lab, folder, damage):
    lab.allowed = {"host"}
    (elf := folder / "app.elf").write_bytes(shell_firmware().read_bytes())
    lab.write(board_table(elf="app.elf", build={"command": "test -e mended"}))
    assert not lab.build_project().ok
    spoil(*(folder / ".firmhand/builds").glob("*.json"), damage)
    assert is_left_behind(folder, elf)
    (folder / "mended").touch()
    assert lab.build_project().ok and not is_left_behind(folder, elf)


@each_damage
def test_a_damaged_reference_boot_is_named_and_can_be_learnt_again(lab, folder, damage):
    (folder / "boot.log").write_text("U-Boot 2024.01\nStarting kernel ...\nboard login: \n")
    lab.learn_boot(path="boot.log")
    spoil(*(folder / ".firmhand/boots").glob("*/learned.json"), damage)
    assert "learned.json is damaged" in lab.read_boot(path="boot.log").text
    lab.learn_boot(path="boot.log")
    assert "damaged" not in lab.read_boot(path="boot.log").text


@each_damage
def test_a_damaged_rescue_file_is_never_flashed(tmp_path, damage):
    (rescue := Rescue(tmp_path, "dut")).save([Segment(0x08000000, bytes(range(256)))], MemoryMap())
    spoil(rescue.path, damage)
    with pytest.raises(FirmhandError, match=r"bad_state_file: .* cannot be put back"):
        rescue.owed(None, MemoryMap(), [])


def test_a_kept_elf_that_has_changed_gives_no_symbols(folder):
    elves = Elves("dut", BoardConfig(), folder)
    elves.keep(read_image(shell_firmware(), "app.elf"))
    assert Elves("dut", BoardConfig(), folder).candidates().found
    spoil(*(folder / ".firmhand/flashed").glob("*/*.elf"), garbled(b"read_line"))
    assert not elves.candidates().found


@pytest.mark.parametrize("wrong", [{"left_free": 5}, {"left_free": [[]]}, {"port": 1 << 20}])
def test_a_state_file_of_the_wrong_shape_counts_as_none(folder, wrong):
    state = {"format": 1, "pid": 1, "port": 1, "problem": None, "boards": [], "left_free": []}
    (file := folder / ".firmhand/state.json").parent.mkdir()
    file.write_text(json.dumps(state))
    assert read_state(str(folder)) == state
    file.write_text(json.dumps(state | wrong))
    assert read_state(str(folder)) is None


def test_a_device_is_still_busy_when_its_holders_name_is_junk(folder, home):
    lock = DeviceLock("probe", "1", "the probe", folder, "dut")
    spoil(*(home / "locks").glob("*.holder"), DAMAGE["junk"])
    with pytest.raises(FirmhandError, match="probe_busy"):
        DeviceLock("probe", "1", "the probe", folder, "other")
    lock.release()
