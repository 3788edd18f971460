"""A dump answers as its board did, to us and to GDB, wherever it is taken."""

import contextlib
import re
import shutil
import subprocess

import pytest

from firmhand.ops.operations import every_operation
from firmhand.ops.policy.request import Caller
from tests.support.front_ends import cli
from tests.support.labs import Lab, disturbances, eventually
from tests.support.plants import (
    ON_MAIN_STACK,
    ON_PROCESS_STACK,
    address_of,
    crash,
    plant_firmware,
    start_plant,
)
from tests.support.programs import need
from tests.support.svds import peripheral, register, svd

READS = [
    ("diagnose", {}),
    ("backtrace", {}),
    ("backtrace", {"locals": True}),
    ("evaluate", {"expressions": ["plant", "plant.valves[1].level * 2", "$pc", "*plant.unit"]}),
    ("evaluate", {"expressions": ["channel", "*valve"], "frame": 2}),
    # Not `cycles`, which QEMU's boards advance whenever the debugger writes MPU_RNR.
    ("read_registers", {"groups": "core,fpu,mpu,fault"}),
    ("read_memory", {"at": "plant"}),
    ("read_memory", {"at": "0xe000ed00", "length": 48}),
    ("read_memory", {"at": "vector_table", "find": "0x00000000"}),
    ("disassemble", {}),
    ("disassemble", {"at": "sample", "count": 30}),
    ("find_symbol", {"query": "*_Handler"}),
    ("verify_memory", {"at": "control"}),
    ("read_peripheral", {"name": "SCB"}),
]
AIRCR, SYSTEM_RESET = 0xE000ED0C, 0x05FA0004
SYST_CSR, DWT_FUNCTION0 = 0xE000E010, 0xE0001028


def finding(answer):
    """An answer without what it says of its board or dump."""
    left_out = ("board", "state", "dump", "meanwhile", "read_from")
    lines = [line for line in answer.text.splitlines()[:-1] if not line.startswith("meanwhile")]
    return lines, {name: value for name, value in answer.data.items() if name not in left_out}


def gdb(elf, core, *commands):
    words = [need("gdb-multiarch"), "-nx", "-batch", elf, core]
    words += [word for command in commands for word in ("-ex", command)]
    return subprocess.run(words, capture_output=True, text=True, timeout=60, check=True).stdout


def test_every_read_that_takes_a_dump_is_compared():
    compared = {*dict(READS), "list_rtos_tasks"}  # that one in tests/rtos, since it needs a kernel
    assert {name for name, each in every_operation().items() if each.takes_subject} == compared


@pytest.mark.parametrize(
    ("board", "optimise", "stack"),
    [
        ("stm32f103", "-O0", ON_MAIN_STACK),
        ("microbit", "-Os", ON_MAIN_STACK),
        ("mps2-an386", "-O2", ON_PROCESS_STACK),
        ("mps2-an505", "-O1", ON_MAIN_STACK),
    ],
)
def test_a_dump_answers_as_the_board_did(lab, start_sim, tmp_path, board, optimise, stack):
    registers = register("CPUID", 0), register("ICSR", 4)
    (lab.folder / "core.svd").write_bytes(svd(peripheral("SCB", 0xE000ED00, *registers)))
    sim, elf = start_plant(lab, start_sim, board, optimise, svd="core.svd")
    crash(sim, elf, stack)
    eventually(lambda: "hard fault" in lab.timeline().text)
    saved = lab.save_dump(label="crash").data
    live = [finding(lab.call(name, **arguments)) for name, arguments in READS]
    frames = lab.diagnose().data["fault"]["frames"]
    assert [frame["function"] for frame in frames[:3]] == ["sample", "control", "task"]

    (elsewhere := tmp_path / "another machine").mkdir()
    shutil.copy(saved["file"], elsewhere / "field.core")
    with contextlib.closing(Lab(elsewhere)) as other:
        for (name, arguments), expected in zip(READS, live, strict=True):
            answer = other.call(name, dump="field.core", **arguments)
            assert finding(answer) == expected, name
            assert answer.text.splitlines()[-1].startswith("dump field.core, of dut at ")

    thread = "thread 2" if stack == ON_PROCESS_STACK else "thread 1"
    shown = gdb(saved["elf_files"][0], saved["file"], thread, "echo STACK\\n", "bt", "print plant")
    theirs = re.findall(r"^#\d+ .*?(\w+) \(.*:(\d+)$", shown.partition("STACK")[2], re.MULTILINE)
    theirs = [(name, int(line)) for name, line in theirs if name != "HardFault_Handler"]
    assert theirs[:3] == [(frame["function"], frame["line"]) for frame in frames[:3]]
    valve = "{mode = FILLING, open = 1, retries = 2, level = 1.25}"
    assert valve in shown
    assert valve in lab.evaluate(expressions=["plant"], dump="crash").text


def test_a_running_core_is_halted_only_on_request(lab, start_sim):
    sim, _ = start_plant(lab, start_sim)
    assert "left running" in lab.save_dump(label="running").text
    assert disturbances(sim) == []
    assert not {SYST_CSR, DWT_FUNCTION0} & {action.address for action in sim.control.log()}
    assert "north" in lab.evaluate(expressions=["plant.name"], dump="running").text
    assert not lab.diagnose(dump="running").data["crashed"]
    lab.refuses("target_running", "backtrace", dump="running")

    label = lab.save_dump(halt=True).data["label"]
    assert lab.backtrace(dump=label).data["backtrace"]["frames"][0]["function"] == "main"


def test_a_board_with_actuators_is_not_halted_unasked(lab, start_sim):
    sim, elf = start_plant(lab, start_sim, actuators=True)
    lab.refuses("permission_needed", "save_dump", halt=True)
    crash(sim, elf)
    lab.refuses("permission_needed", "save_dump")
    assert disturbances(sim) == []


def test_what_a_dump_lacks_is_not_made_up(lab, start_sim):
    start_plant(lab, start_sim)
    lab.save_dump(label="d")
    for address in ("0x08020000", "0x2000c000", "0x40013804"):
        error = lab.refuses("unreadable_memory", "read_memory", at=address, dump="d")
        assert "the dump does not hold it" in error.seen
        assert "0x20000000-0x2000bfff" in error.next_step


def test_a_reset_half_way_saves_nothing(lab, start_sim):
    sim, _ = start_plant(lab, start_sim)
    lab.connect()
    sim.control.inject(delay_s=0.002)
    packets = sim.control.packets()
    job = lab.dispatcher.start("save_dump", {"label": "torn"}, Caller())
    eventually(lambda: sim.control.packets() > packets + 100)
    sim.control.poke(AIRCR, SYSTEM_RESET.to_bytes(4, "little"))
    sim.control.clear()
    assert job.future.exception().code == "target_reset"
    lab.refuses("unknown_dump", "diagnose", dump="torn")


def test_labels(lab, start_sim):
    start_plant(lab, start_sim)
    for label in ("../up", "a/b", "", ".hidden", "NUL", "x" * 65, "a\nb"):
        lab.refuses("bad_argument", "save_dump", label=label)
    file = lab.folder / lab.save_dump(label="崩溃 v1.2").data["file"]
    first = file.read_bytes()
    lab.refuses("dump_exists", "save_dump", label="崩溃 v1.2", halt=True)
    assert (file.read_bytes(), lab.status().text.count("halted")) == (first, 0)
    lab.save_dump(label="崩溃 v1.2", halt=True, replace=True)
    assert lab.backtrace(dump="崩溃 v1.2").ok
    assert "崩溃 v1.2" in lab.refuses("unknown_dump", "diagnose", dump="other").next_step
    lab.refuses("unknown_dump", "verify_memory", against="other")


def test_a_rebuild_does_not_change_a_dump_and_the_cli_needs_no_board(lab, start_sim, tmp_path):
    sim, elf = start_plant(lab, start_sim)
    crash(sim, elf)
    file = lab.save_dump(label="crash").data["file"]
    before = lab.diagnose(dump="crash").text
    shutil.copy(plant_firmware(optimise="-O0"), lab.folder / "app.elf")
    assert lab.diagnose(dump="crash").text == before
    (empty := tmp_path / "empty").mkdir()
    try:
        run = cli(empty, "diagnose", "--dump", file)
    finally:
        cli(empty, "daemon", "stop")
    assert run.stdout.splitlines()[:-1] == before.splitlines()[:-1]


def test_the_right_elf_can_come_after_the_dump(lab, start_sim):
    sim, elf = start_plant(lab, start_sim, elf=plant_firmware(optimise="-O0"))
    crash(sim, elf)
    assert "does not match" in lab.save_dump(label="crash").text.splitlines()[0]
    text = lab.diagnose(dump="crash").text
    assert "does not match" in text.splitlines()[0]
    assert "plant.c" not in text
    text = lab.use(sim, elf=elf).diagnose(dump="crash").text
    assert "does not match" not in text
    assert "guilty" in text


def test_changes_since_a_dump_are_told_by_variable(lab, start_sim):
    sim, elf = start_plant(lab, start_sim)
    lab.save_dump(label="before", halt=True)
    assert lab.verify_memory(against="before").data["matches"]
    plant = address_of(elf, "plant")
    sim.control.poke(plant, b"south")
    sim.control.poke(plant + 20, bytes([2, 0b1011, 0, 0, 0, 0, 0x20, 0x40]))
    sim.control.poke(address_of(elf, "task_stack"), b"\x01" * 512)
    sim.control.poke(0x20008000, b"\xab\xcd")
    answer = lab.verify_memory(against="before")
    changes = {each["name"]: (each["old"], each["new"]) for each in answer.data["changes"]}
    assert {name: pair for name, pair in changes.items() if "task" not in (name or "")} == {
        "plant.name": ('"north"', '"south"'),
        "plant.valves[1].mode": ("FILLING", "DRAINING"),
        "plant.valves[1].retries": ("2", "5"),
        "plant.valves[1].level": ("1.25", "2.5"),
        None: (changes[None][0], "ab cd"),
    }
    assert "and more of it" in answer.text
    assert len(answer.text) < 2000

    lab.save_dump(label="after")
    assert finding(lab.verify_memory(against="before", dump="after")) == finding(answer)
    narrowed = lab.verify_memory(against="before", at="plant").data["changes"]
    assert len(narrowed) == 4

    lab.use(sim, allow=["flash"], elf=plant_firmware(optimise="-O0")).program_flash()
    answer = lab.verify_memory(against="before")
    assert "another build" in answer.text
    assert not any(each["name"] for each in answer.data["changes"])
