"""Frames at seeded stops on QEMU, against GDB's through pyOCD's server."""

import pytest

from firmhand.firmware.unwind import unwind
from tests.support.cores import build_case, load
from tests.support.gdb import ask_gdb
from tests.support.sims import simulator

SYSTEM_BLOCK = (0xE000ED00, 0xE000ED40)
SPANS = f"""
def note(*more):
    top = int(gdb.parse_and_eval("(unsigned)&_estack"))
    stack = int(gdb.parse_and_eval("(unsigned)$sp")), top
    record(stack, *more, {SYSTEM_BLOCK}, (0xE000EF34, 0xE000EF3C))
"""
WANDER = """
import random
random.seed(1)
functions = ["by_channel", "total", "fibonacci", "with_large_frame", "_svfprintf_r", "SVC_Handler"]
for _ in range(2):
    for function in random.sample(functions, len(functions)):
        gdb.execute(f"thbreak {function}")
        gdb.execute("continue")
        for _ in range(5):
            note()
            gdb.execute(f"stepi {random.randrange(1, 3)}")
"""
CRASH = """
for case in ["bus_error", "divide_by_zero", "in_task", "in_interrupt_of_task"]:
    gdb.execute("monitor reset halt")
    gdb.execute("maintenance flush register-cache")
    gdb.execute(f"set var *(unsigned *)&chosen_case = (unsigned)&{case} | 1")
    gdb.execute("thbreak board_print")
    gdb.execute("continue")
    task = int(gdb.parse_and_eval("(unsigned)&task_stack"))
    note((task + 1792, task + 2048))
"""


def our_frames(stop, program):
    frames = unwind(stop, program).frames
    return [(f.place.function, f.place.line, f.call.pc) for f in frames if not f.call.tail_call]


@pytest.mark.parametrize(
    ("board", "optimise"), [("microbit", "-O1"), ("mps2-an385", "-O0"), ("mps2-an386", "-O2")]
)
def test_stops_in_a_working_program(board, optimise, tmp_path):
    # GDB takes a dropped function's debug information for real, so this one is kept.
    elf = build_case(["workload.c"], board, optimise, ["-Wl,--undefined=never_called"])
    program = load(elf)
    with simulator(board, elf=elf) as sim:
        stops = ask_gdb(sim, elf, SPANS + WANDER, tmp_path)
    compared = 0
    for theirs, stop in stops:
        ours = our_frames(stop, program)
        assert ours[-1][0] == "main"
        # GDB loses its way in a Cortex-M0 epilogue, and hides a call inlined at the very PC.
        if theirs[-1][0] == "main":
            compared += 1
            assert len(ours) >= len(theirs)
            assert ours[len(ours) - len(theirs) + 1 :] == theirs[1:]
            assert ours[len(ours) - len(theirs)][0] == theirs[0][0]
    assert compared >= 0.8 * len(stops) >= 48


def test_faults_on_both_stacks(tmp_path):
    elf = build_case(["faults.c", "handler_logging.c"], "mps2-an386", "-O1")
    program = load(elf)
    with simulator("mps2-an386", elf=elf) as sim:
        stops = ask_gdb(sim, elf, SPANS + CRASH, tmp_path)
    assert len(stops) == 4
    for theirs, stop in stops:
        ours = our_frames(stop, program)
        # GDB goes on past a task's entry, to the return address that the kernel made up.
        assert ours == theirs[: len(ours)]
        assert ours[-1][0] in ("main", "sensor_task", "interrupted_task")
