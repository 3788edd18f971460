"""Crashes in projects shaped like users' own, diagnosed cold through the whole engine."""

import re
from typing import NamedTuple

import pytest

from tests.support.cores import guilty_line
from tests.support.front_ends import cli
from tests.support.labs import board_table, eventually
from tests.support.vendor import Project, RustProject

CPP = ("app.c", "throwing.cpp")
PROJECTS = {
    "gcc-Og-flash-at-0": Project("mps2-an385", "-Og -g3"),
    "gcc-lto-shim": Project("stm32f103", "-O2 -g -flto -DSHIM -fstack-protector-strong"),
    "gcc-m0-g1": Project("microbit", "-Os -g1"),
    "gcc-O0": Project("stm32f103", "-O0 -g"),
    "gcc-own-stack": Project("stm32f103", "-O2 -g -DOWN_STACK"),
    "clang-lld-shim": Project("mps2-an386", "-Os -g -DSHIM", "clang"),
    "c++": Project("stm32f103", "-O2 -g -Wl,-u,__cxa_pure_virtual", sources=CPP),
    "rust": RustProject("stm32f103", "-Copt-level=2", "clang", ("app.rs",)),
    "rust-v0-O0": RustProject("stm32f103", "-Csymbol-mangling-version=v0", "clang", ("app.rs",)),
}


class Case(NamedTuple):
    cause: str
    frames: str  # a pattern
    words: str = ""


BUS_ERROR = "precise_bus_error"
GAIN = "app::Sensor::gain app::main"
CASES = {
    "gcc-Og-flash-at-0": {
        "wild_copy": Case(BUS_ERROR, "memcpy wild_copy main", "called from app.c"),
        "unhandled": Case("unhandled_interrupt", "raise_interrupt .*", "leads to Default_Handler"),
        "SystemInit": Case(BUS_ERROR, "read_status before_main __libc_init_array Reset_Handler"),
    },
    "gcc-lto-shim": {
        "reserved_vector": Case("bad_vector", "raise_interrupt main", "vector for IRQ 3"),
        "heap_exhausted": Case("out_of_memory", "heap_exhausted main"),
        "kernel_sees_overflow": Case("stack_overflow", "kernel_sees_overflow main"),
        "canary": Case("stack_smashed", "canary main"),
        "exits": Case("program_exited", "exits main"),
        "one_of_three": Case("abort_called", "one_of_three main", "which check failed"),
        "runaway": Case("stack_overflow", "depth_of runaway main", "(512 calls, 16,384 bytes)"),
    },
    "gcc-m0-g1": {"runaway": Case("stack_overflow", "depth_of runaway main", "the main stack")},
    "gcc-O0": {
        "deep_fault": Case(BUS_ERROR, "read_status countdown deep_fault main", "400 more frames")
    },
    "gcc-own-stack": {"wild_read": Case(BUS_ERROR, "read_status wild_read main", "(guessed)")},
    "clang-lld-shim": {
        "null_call": Case("null_function_pointer", "null_call main"),
        "clock_error": Case("error_handler", "clock_error main"),
        "failed_assert": Case("assertion_failed", "failed_assert main", "assert(zero == 7)"),
    },
    "c++": {
        "uncaught": Case("uncaught_exception", "wait_for_ready uncaught main"),
        "out_of_range": Case("uncaught_exception", "std::array.* out_of_range main"),
        "terminates": Case("terminate_called", "terminates main"),
        "pure_virtual": Case("pure_virtual_call", "Device::start .* pure_virtual main"),
    },
    "rust": {
        "wild_read": Case(BUS_ERROR, "core::ptr::read_volatile<usize> app::Sensor::read app::main"),
        "unwraps": Case("panic", "app::Sensor::first_gain_over app::main"),
    },
    "rust-v0-O0": {"bad_index": Case("panic", GAIN, "index out of bounds")},
}
PAIRS = [(build, case) for build in CASES for case in CASES[build]]
UNPLACED = ("unhandled", "reserved_vector", "one_of_three")
UNMARKED = ("SystemInit", "runaway", "deep_fault")


def wait_until_stuck(sim):
    """Every case ends in a loop of a few instructions, with the stack pointer at rest."""
    seen = []

    def is_stuck():
        registers = sim.control.registers()
        seen.append((registers["pc"] // 16, registers["sp"]))
        return seen.count(seen[-1]) > 5

    eventually(is_stuck)


@pytest.fixture
def crashed(start_sim, lab):
    def start(project, case):
        elf = project.build(case)
        sim = start_sim(project.board, elf=elf, packet_size=64)
        wait_until_stuck(sim)
        lab.use(sim, elf=elf)
        return sim

    return start


@pytest.mark.parametrize(("build", "name"), PAIRS)
def test_a_crash_is_traced_to_its_line_within_the_budget(crashed, lab, build, name):
    sim, case = crashed(PROJECTS[build], name), CASES[build][name]
    answer = lab.diagnose()
    fault = answer.data["fault"]
    assert fault["cause"] == case.cause, answer.text
    assert re.fullmatch(case.frames, " ".join(frame["function"] for frame in fault["frames"]))
    assert case.words in answer.text
    if name in UNPLACED:
        assert fault.get("place") is None
    elif name not in UNMARKED:
        assert f"guilty: {name}" in answer.text
    assert sim.control.packets() <= 200
    assert len(answer.text.encode()) <= 2000


def test_recursion_in_a_stripped_program_is_followed_to_its_start(crashed, lab):
    crashed(Project("stm32f103", "-O2 -g -DSHIM", strip="--strip-all"), "deep_fault")
    frames = lab.diagnose().data["fault"]["frames"]
    # Four frames lie inside the 400 recursive calls, and deep_fault, main and reset outside.
    assert [frame["index"] for frame in frames[-3:]] == [403, 404, 405]
    assert all(frame["guessed"] for frame in frames[-3:])


def test_exception_tables_stand_in_for_debug_information(crashed, lab):
    crashed(Project("stm32f103", "-O2 -funwind-tables", strip="--strip-debug"), "failed_assert")
    fault = lab.diagnose().data["fault"]
    assert fault["summary"] == "assert(zero == 7) failed"
    assert [frame["function"] for frame in fault["frames"]] == ["failed_assert", "main"]
    assert not any(frame["guessed"] for frame in fault["frames"])


def test_the_command_line_names_a_vendors_default_handler(project, start_sim):
    elf = PROJECTS["gcc-O0"].build("wild_read")
    wait_until_stuck(sim := start_sim(elf=elf))
    (project / "firmhand.toml").write_text(board_table(sim=sim, elf=elf), "utf-8")
    assert (
        f"app.c:{guilty_line('vendor/app.c', 'wild_read')}  sink" in cli(project, "diagnose").stdout
    )
    assert "#0 Default_Handler" in cli(project, "backtrace").stdout
