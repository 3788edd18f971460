"""Each buggy case draws its finding from `diagnose`, and its fixed twin draws none."""

import shutil
import subprocess

import pytest

from tests.support.labs import disturbances, shell_firmware
from tests.support.programs import need
from tests.support.toolchain import build_firmware

FLASH = 0x08000000
# A case, its finding, words of the answer, and whether it gets to the end with its bug.
CASES = [
    ("pll_without_source", "stuck_polling", "RCC.CR.PLLRDY, which stays 0", False),
    ("uart_without_clock", "stuck_polling", "USART2.SR.TXE", False),
    ("delay_without_tick", "stuck_polling", "polling ticks", False),
    ("unfed_watchdog", "reset_loop", "watchdog", False),
    ("resets_itself", "reset_loop", "software", False),
    ("deep_stack", "stack_near_limit", "descend", True),
    ("heap_overrun", "heap_damaged", "`name` points to", True),
    ("data_not_copied", "data_not_copied", "lacks its initial values", True),
]


def run_case(lab, start_sim, case, bug, optimise="-Os", board="stm32f103", flags=()):
    elf = build_firmware(
        "findings_cases/cases.c", board, optimise, [f"-DCASE={case}", f"-DBUG={bug}", *flags]
    )
    sim = start_sim(board, elf=elf)
    assert lab.use(sim, elf=elf).wait_for(pattern="started").ok
    return sim


def codes(answer):
    return [finding["code"] for finding in answer.data["findings"]]


@pytest.mark.parametrize(("case", "code", "words", "ends"), CASES, ids=[each[0] for each in CASES])
def test_a_bug_is_found_without_a_halt_and_its_twin_is_clean(
    lab, start_sim, case, code, words, ends
):
    sim = run_case(lab, start_sim, case, bug=1)
    if ends:
        assert lab.wait_for(pattern="done").ok
    if code == "reset_loop":
        assert lab.wait_for(event="reset").ok
    answer = lab.diagnose()
    assert code in codes(answer), answer.text
    assert words in answer.text
    assert disturbances(sim) == []
    lab.disconnect()
    lab.write()
    lab.status()
    run_case(lab, start_sim, case, bug=0)
    if ends:
        assert lab.wait_for(pattern="done").ok
    twin = lab.diagnose()
    assert codes(twin) == [], twin.text


@pytest.mark.parametrize("optimise", ["-O0", "-O2"])
@pytest.mark.parametrize("case", CASES[:2], ids=["inline", "through_a_call"])
def test_the_polled_flag_is_named_running_halted_and_in_a_dump(lab, start_sim, case, optimise):
    name, _, words, _ = case
    run_case(lab, start_sim, name, 1, optimise)
    assert words in lab.diagnose(symptom="startup" if optimise == "-O0" else "auto").text
    lab.halt()
    assert words in lab.diagnose().text
    lab.save_dump(label="stuck")
    assert words in lab.diagnose(dump="stuck").text


def test_a_loop_on_cortex_m0_is_read_too(lab, start_sim):
    run_case(lab, start_sim, "delay_without_tick", 1, board="microbit")
    assert "polling ticks" in lab.diagnose().text


def test_waiting_for_input_is_no_finding(lab, shell):
    for arguments in (
        {},
        {"symptom": "startup"},
        {"symptom": "stack"},
        {"symptom": "memory"},
        {"halt": True},
    ):
        answer = lab.diagnose(**arguments)
        assert codes(answer) == [], answer.text


def test_a_watchdog_reset_is_told_from_cold_until_the_fix_is_flashed(lab, start_sim):
    sim = run_case(lab, start_sim, "unfed_watchdog", bug=1)
    assert lab.wait_for(event="reset").ok
    lab.halt()
    lab.close()
    lab.__init__(lab.folder)
    assert "watchdog_reset" in codes(lab.diagnose())
    fixed = build_firmware(
        "findings_cases/cases.c", "stm32f103", "-Os", ["-DCASE=unfed_watchdog", "-DBUG=0"]
    )
    lab.use(sim, ["flash"], elf=fixed).program_flash(expect="started")
    assert codes(lab.diagnose()) == []


def test_unusual_firmware_draws_no_finding(lab, start_sim):
    run_case(lab, start_sim, "unusual_but_right", bug=0)
    assert lab.wait_for(pattern="done").ok
    for symptom in ("stack", "memory"):
        answer = lab.diagnose(symptom=symptom)
        assert codes(answer) == [], answer.text


def test_an_old_builds_stack_is_not_held_against_its_fix(lab, start_sim):
    sim = run_case(lab, start_sim, "deep_stack", bug=1)
    assert lab.wait_for(pattern="done").ok
    assert codes(lab.diagnose()) == ["stack_near_limit"]
    fixed = build_firmware(
        "findings_cases/cases.c", "stm32f103", "-Os", ["-DCASE=deep_stack", "-DBUG=0"]
    )
    assert lab.use(sim, ["flash"], elf=fixed).program_flash(expect="done").ok
    assert codes(lab.diagnose()) == []


def test_a_broken_svd_does_not_stop_the_other_checks(lab, shell):
    (lab.folder / "chip.svd").write_text("<device")
    answer = lab.use(shell, elf=shell_firmware(), svd="chip.svd").diagnose()
    assert codes(answer) == []
    assert "chip.svd" in answer.text.partition("not checked:")[2]


def test_altered_code_is_named(lab, shell):
    shell.control.poke(lab.read_memory(at="crash").data["address"] + 2, b"\x00\xbf")
    answer = lab.diagnose(symptom="memory")
    assert codes(answer) == ["code_differs"]
    assert "in crash" in answer.text


def test_images_that_cannot_boot(lab, start_sim):
    sim = start_sim()
    assert codes(lab.use(sim, ["flash", "unchecked"]).diagnose()) == ["blank_chip"]

    linked = lab.folder / "linked.ld"
    linked.write_text(
        "MEMORY { FLASH (rx) : ORIGIN = 0x08004000, LENGTH = 64K\n"
        "RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 48K }\nINCLUDE sections.ld\n"
    )
    elf = build_firmware("programs/shell.c", "stm32f103", script=linked)
    lab.use(sim, ["flash", "unchecked"], elf=elf).program_flash()
    answer = lab.diagnose()
    assert codes(answer) == ["linked_for_another_address"]
    assert answer.text.startswith("1. The image is linked for 0x08004000")

    objcopy = need("arm-none-eabi-objcopy", "gcc-arm-none-eabi")
    subprocess.run([objcopy, "-O", "binary", elf, lab.folder / "app.bin"], check=True)
    lab.erase_flash(all=True)
    lab.program_flash(image="app.bin", address=FLASH)
    assert "but was flashed at 0x08000000" in lab.diagnose().text
    assert codes(lab.use(sim, ["flash", "unchecked"]).diagnose()) == ["linked_for_another_address"]

    lab.program_flash(image=shell_firmware(), expect="ready")
    assert codes(lab.diagnose()) == []

    app = lab.folder / "app.elf"
    lab.use(sim, ["flash", "unchecked"], elf="app.elf")
    for built, found in (
        (shell_firmware(), []),
        (elf, ["linked_for_another_address"]),
        (shell_firmware(), []),
    ):
        shutil.copy(built, app)
        lab.program_flash(expect="ready")  # with the wrong origin, it is the old one that says so
        assert codes(lab.diagnose()) == found
    lab.program_flash(hex="00000120", address=FLASH)  # the RAM of a larger sibling
    answer = lab.diagnose()
    assert codes(answer) == ["bad_vector_table"]
    assert "0x20010000" in answer.text
