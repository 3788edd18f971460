"""Flashing through pyOCD's own algorithms."""

import random
import shutil
import subprocess
import sys

import pytest

from firmhand.formats.images import read_image
from tests.support.labs import disturbances, shell_firmware
from tests.support.programs import need
from tests.support.toolchain import build_firmware

FLASH = 0x08000000
SPARE = 0x08010000
SECTOR = 0x800


def converted(elf, kind, path):
    objcopy = need("arm-none-eabi-objcopy", "gcc-arm-none-eabi")
    subprocess.run([objcopy, "-O", kind, elf, path], check=True)
    return path


@pytest.fixture
def flasher(lab, shell):
    lab.allowed = {"flash"}
    return lab


@pytest.mark.parametrize(
    ("kind", "name"),
    [("elf32-littlearm", "app.axf"), ("ihex", "APP.HEX"), ("srec", "app.s19"), ("binary", "a.bin")],
)
def test_each_format_is_flashed_and_runs(flasher, shell, kind, name):
    image = converted(shell_firmware(version="2"), kind, flasher.folder / name)
    address = {"address": "0x08000000"} if kind == "binary" else {}
    answer = flasher.program_flash(image=name, expect=r"version \d", **address)
    assert answer.data["expect"]["match"]["text"] == "ready, version 2"
    for segment in read_image(image, name, FLASH).segments:
        assert shell.control.peek(segment.start, len(segment.data)) == segment.data


def test_a_blank_nrf51_on_qemu(lab, start_sim):
    lab.use(start_sim("microbit"), allow=["flash"], elf=shell_firmware("microbit"))
    assert lab.program_flash(expect="ready").ok
    uicr = {"hex": "00ffffff", "address": 0x10001080}
    assert "UICR" in lab.refuses("permission_needed", "program_flash", **uicr).seen


def test_the_rest_of_a_shared_sector_is_kept(flasher, shell):
    before = random.Random(1).randbytes(2 * SECTOR)
    flasher.program_flash(hex=before.hex(), address=SPARE)
    plan = flasher.plan_flash(hex="aabbcc", address=SPARE + SECTOR - 1).data
    assert (len(plan["sectors_to_erase"]), plan["kept_bytes"]) == (2, 2 * SECTOR - 3)
    flasher.program_flash(hex="aabbcc", address=SPARE + SECTOR - 1)
    after = before[: SECTOR - 1] + b"\xaa\xbb\xcc" + before[SECTOR + 2 :]
    assert shell.control.peek(SPARE, 2 * SECTOR) == after
    assert flasher.erase_flash(at=hex(SPARE + 5), length="0x10").data["state"] == "running"
    assert shell.control.peek(SPARE, 2 * SECTOR) == after[:5] + b"\xff" * 16 + after[21:]
    flasher.erase_flash(at=SPARE, length=2 * SECTOR)
    assert shell.control.peek(SPARE, 2 * SECTOR) == b"\xff" * 2 * SECTOR
    assert not list((flasher.bench.runtime / "rescue").iterdir())


def test_an_unchanged_image_erases_nothing_and_restarts(flasher):
    answer = flasher.program_flash(expect="ready")
    assert answer.ok
    assert answer.data["sectors_written"] == 0


def test_a_corrupted_write_is_caught_and_the_neighbours_are_saved(flasher, shell):
    flasher.program_flash(hex="c0ffee00", address=SPARE + 0x100)
    shell.control.inject(bad_flash_address=SPARE + 2)
    error = flasher.refuses("verify_failed", "program_flash", hex="11" * 8, address=SPARE)
    assert "0x08010002" in error.seen
    assert "partly written" in error.changed
    assert shell.control.state().core == "halted"
    (rescue,) = (flasher.bench.runtime / "rescue").iterdir()
    assert str(rescue) in error.changed
    shell.control.clear()
    shell.control.poke(SPARE + 0x100, b"else")
    flasher.refuses("rescue_pending", "program_flash", hex="11" * 8, address=SPARE)
    shell.control.poke(SPARE + 0x100, b"\xff" * 4)
    assert "puts back" in flasher.program_flash(hex="11" * 8, address=SPARE).text
    assert shell.control.peek(SPARE + 0x100, 4) == b"\xc0\xff\xee\x00"
    assert not rescue.exists()


def test_protected_ranges_and_their_sectors_are_left_alone(flasher, shell):
    flasher.use(shell, ["flash", "unchecked"], protected=[{"at": SPARE + 0x100, "length": 4}])
    shell.control.poke(SPARE + 0x100, b"keep")
    for operation in ("program_flash", "plan_flash"):
        flasher.refuses("protected_range", operation, hex="00", address=SPARE)
    flasher.refuses("protected_range", "erase_flash", all=True)
    assert disturbances(shell) == []
    assert flasher.program_flash(hex="00", address=SPARE + SECTOR).ok


def test_bad_images_leave_the_board_untouched(flasher, shell):
    folder, elf = flasher.folder, shell_firmware()
    hex_lines = converted(elf, "ihex", folder / "whole.hex").read_text().splitlines()
    (folder / "cut.elf").write_bytes(elf.read_bytes()[:3000])
    (folder / "cut.hex").write_text("\n".join(hex_lines[:10]))
    (folder / "empty.bin").touch()
    (folder / "raw.bin").write_bytes(bytes(64))
    shutil.copy(sys.executable, folder / "host.elf")
    for code, arguments in [
        ("bad_image", {"image": "cut.elf"}),
        ("bad_image", {"image": "cut.hex"}),
        ("bad_image", {"image": "empty.bin", "address": FLASH}),
        ("wrong_architecture", {"image": "host.elf"}),
        ("file_not_found", {"image": "nothing.elf"}),
        ("address_needed", {"image": "raw.bin"}),
        ("address_needed", {"hex": "00"}),
        ("bad_argument", {"image": "whole.hex", "address": SPARE}),
        ("bad_argument", {"image": "raw.bin", "address": "08000000"}),
        ("bad_pattern", {"expect": "(ready"}),
        ("outside_flash", {"image": shell_firmware("microbit")}),
        ("outside_flash", {"image": "raw.bin", "address": 0x20000000}),
        ("outside_flash", {"image": "raw.bin", "address": FLASH + 0x80000 - 8}),
        ("outside_flash", {"image": "raw.bin", "address": FLASH + 0x70000}),  # only pyOCD has it
    ]:
        assert "Nothing was changed." in str(flasher.refuses(code, "program_flash", **arguments))
    assert disturbances(shell) == []


def test_a_near_match_debugs_but_never_flashes(flasher, shell):
    flasher.use(shell, ["flash"], chip="STM32F103C8T6", elf=shell_firmware())
    assert "version 1" in flasher.read_memory(at="greeting", format="text").text
    assert "pack" in flasher.refuses("inexact_chip", "program_flash").next_step
    assert disturbances(shell) == []
    flasher.use(shell, ["flash"], chip="STM32F103RCT6", elf=shell_firmware())
    assert flasher.program_flash().ok


def test_a_missing_range_never_means_everything(flasher, shell):
    for arguments in (
        {},
        {"at": FLASH},
        {"length": 4},
        {"at": FLASH, "size": 4},
        {"at": FLASH, "length": 0},
        {"all": True, "length": 4},
    ):
        flasher.refuses("bad_argument", "erase_flash", **arguments)
    assert disturbances(shell) == []


def test_erasing_everything_is_unchecked(flasher, shell):
    assert "whole chip" in flasher.refuses("permission_needed", "erase_flash", all=True).seen
    flasher.refuses("permission_needed", "erase_flash", at=FLASH, length=0x3FFFF)
    assert disturbances(shell) == []
    flasher.allowed = {"unchecked"}
    assert flasher.erase_flash(all=True).data["state"] == "halted"
    assert shell.control.peek(FLASH, 0x4000) == b"\xff" * 0x4000


def test_used_flash_below_the_application_is_unchecked(flasher, shell):
    application = build_firmware("programs/shell.c", "stm32f103", flags=["-DAPPLICATION"])
    moved = flasher.folder / "application.elf"
    objcopy = need("arm-none-eabi-objcopy", "gcc-arm-none-eabi")
    subprocess.run([objcopy, "--change-addresses", "0x10000", application, moved], check=True)
    flasher.use(shell, ["flash"], elf=[shell_firmware(), moved])
    error = flasher.refuses("permission_needed", "program_flash", image=shell_firmware(version="2"))
    assert "`unchecked`" in error.seen
    assert "bootloader" in error.seen
    assert flasher.program_flash(hex="00", address=SPARE - 4).ok  # blank, so nobody's
    assert flasher.program_flash().data["image"].endswith("application.elf")
    flasher.configure(elf=shell_firmware(version="2"))  # as if linked for the wrong origin
    yes = flasher.refuses("permission_needed", "program_flash").details["token"]
    assert flasher.program_flash(answer=yes).ok
    assert flasher.program_flash(image=shell_firmware()).ok


def test_a_crash_before_the_expected_line_comes_with_its_diagnosis(flasher):
    crashing = build_firmware("programs/crashes.c", "stm32f103", flags=["-DCRASH=bus_error"])
    answer = flasher.program_flash(image=crashing, expect="never printed", timeout_s=60)
    assert not answer.ok
    assert answer.data["diagnosis"]["fault"]["address"] == 0x60000004
    assert "read_register" in answer.text
    assert flasher.program_flash(image=crashing, expect="fault").ok
    assert not flasher.program_flash(
        image=shell_firmware(version="default"), expect="fault", timeout_s=0.5
    ).ok


def test_a_rebuilt_project_is_answered_from_the_flashed_copy(flasher, shell):
    elf = flasher.folder / "app.elf"
    shutil.copy(shell_firmware(version="2"), elf)
    flasher.use(shell, ["flash", "write"], elf="app.elf").program_flash()
    shutil.copy(shell_firmware(version="3, which is longer"), elf)
    answer = flasher.read_memory(at="greeting", format="text")
    assert answer.text.startswith("0x0")
    assert "version 2" in answer.text
    assert "NOT as since rebuilt" in answer.text
    assert not flasher.verify_memory().ok


def test_an_elf_that_is_not_on_the_board_is_never_trusted(flasher, shell):
    flasher.use(shell, ["write"], elf=shell_firmware(version="9"))
    flasher.refuses("elf_mismatch", "write_memory", at="scratch", hex="01")
    assert "does not match" in flasher.read_memory(at="greeting").text.splitlines()[0]
    flasher.halt()
    text = flasher.backtrace().text
    assert "does not match" in text.splitlines()[0]
    assert "shell.c" not in text
    assert "greeting+15" in flasher.verify_memory().text
