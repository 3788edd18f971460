"""Programs that crash on QEMU and the built-in board. Their source says what is to blame."""

import contextlib
import dataclasses
import json
from typing import NamedTuple

import pytest

from firmhand.firmware.faults import explain_fault, look_for_crash
from firmhand.firmware.program import Program
from firmhand.firmware.unwind import backtrace, recursion, unwind
from firmhand.model.memory import MemoryMap
from tests.support.cores import ProbeStop, build_case, guilty_line, rig

SHIM, LOGGING = "handler_shim.c", "handler_logging.c"
LOSSY = ("-DLOSE_EXC_RETURN",)
BUILDS = {
    "m0-gcc-O0-lossy-shim": ("microbit", [SHIM], "-O0", LOSSY, "gcc"),
    "m0-clang-Os-logging": ("microbit", [LOGGING], "-Os", (), "clang"),
    "m3-gcc-Os-default": ("mps2-an385", [], "-Os", ("-gdwarf-3",), "gcc"),
    "m4f-gcc-O2-lossy-shim": ("mps2-an386", [SHIM], "-O2", LOSSY, "gcc"),
    "m4f-gcc-O3-lto": ("mps2-an386", [LOGGING], "-O3", ("-flto",), "gcc"),
    "m33-clang-O2-shim": ("mps2-an505", [SHIM], "-O2", (), "clang"),
}
EVERY_CORE, MAINLINE = ("m0", "m3", "m4f", "m33"), ("m3", "m4f", "m33")
READ = "sensor_read poll_sensors"


class Case(NamedTuple):
    cause: str
    guilty: str
    frames: str
    words: str = ""
    cores: tuple = EVERY_CORE


CASES = {
    "bus_error": Case("precise_bus_error", "bus_error", f"{READ} bus_error main", "0x6f000004"),
    "in_task": Case("precise_bus_error", "bus_error", f"{READ} sensor_task", "process stack"),
    "in_interrupt_of_task": Case(
        "precise_bus_error",
        "bus_error",
        f"{READ} IRQ0_Handler interrupt_with interrupted_task",
        "inside IRQ 0",
    ),
    "padded_frame": Case("precise_bus_error", "", "read_with_odd_stack padded_frame main"),
    "unaligned": Case("unaligned_access", "unaligned", "unaligned main", "in words+0x2"),
    "undefined_instruction": Case(
        "undefined_instruction", "undefined_instruction", "undefined_instruction main"
    ),
    "masked_svc": Case("svc_escalated", "masked_svc", "masked_svc main"),
    "null_call": Case("null_function_pointer", "null_call", "dispatch null_call main"),
    "null_tail_call": Case(
        "null_function_pointer", "null_tail_call", "forward null_tail_call main"
    ),
    "corrupt_call": Case("corrupt_function_pointer", "null_call", "dispatch corrupt_call main"),
    "even_call": Case("missing_thumb_bit", "null_call", "dispatch even_call main", "poll_sensors"),
    "call_into_peripherals": Case(
        "corrupt_function_pointer", "null_call", "dispatch call_into_peripherals main", "", MAINLINE
    ),
    "mpu_violation": Case(
        "mpu_violation", "mpu_violation", "mpu_violation main", "in task_stack+0x8", MAINLINE
    ),
    "divide_by_zero": Case(
        "divide_by_zero", "divide_by_zero", "average divide_by_zero main", "", MAINLINE
    ),
    "fpu_off": Case("no_coprocessor", "fpu_off", "fpu_off main", "CPACR", ("m4f", "m33")),
}
# What these leave on the stack is guessed at, so only the finding is held to the source.
FINDINGS = {
    "smashed_return": ("corrupt_return_address", ['"oooo"', "parse_name"], EVERY_CORE),
    "unguarded_overflow": ("precise_bus_error", ["overflowed into neighbour"], EVERY_CORE),
    "overflow_into_guard": ("stack_overflow", ["task_stack", "most by visit"], MAINLINE),
    "large_local_overflows": ("stack_overflow", ["task_stack", "most by format_report"], MAINLINE),
    "overflow_past_limit": ("stack_overflow", ["under greedy_task", "recursion"], ("m33",)),
    "bad_exception_return": ("invalid_exception_return", ["INVPC"], MAINLINE),
}


def pairs(table):
    return [
        (build, name)
        for build in BUILDS
        for name in table
        if build.split("-")[0] in table[name][-1]
    ]


@pytest.fixture(scope="module")
def boards():
    """One board for each build, started on first use."""
    with contextlib.ExitStack() as stack:
        started = {}

        def board(build):
            if build not in started:
                name, handlers, *options = BUILDS[build]
                elf = build_case(["faults.c", *handlers], name, *options)
                started[build] = stack.enter_context(rig(name, elf))
            return started[build]

        yield board


def crash(board, case):
    board.start(case)
    return board.run_until(lambda stop: 3 <= stop.register("xpsr") & 0x1FF <= 7)


def explained(board, stop):
    return explain_fault(stop, board.program, MemoryMap())


def names(frames):
    return " ".join(frame.function or "?" for frame in frames)


@pytest.mark.parametrize(("build", "name"), pairs(CASES))
def test_a_fault_is_traced_to_its_line(boards, build, name):
    board, case = boards(build), CASES[name]
    stop = crash(board, name)
    report = explained(board, stop)

    assert (report.cause, names(report.frames)) == (case.cause, case.frames)
    assert not any(frame.guessed for frame in report.frames)
    assert report.unknown == ()
    assert case.words in report.text()
    if case.guilty:
        assert report.place.line == guilty_line("faults.c", case.guilty)
        assert f"guilty: {case.guilty}" in report.source
    assert len(stop.blocks) <= 6
    assert json.dumps(dataclasses.asdict(report))
    assert look_for_crash(stop, board.program, None) == f"the {report.kind} handler"


@pytest.mark.parametrize(("build", "name"), pairs(FINDINGS))
def test_a_damaged_stack_is_recognised(boards, build, name):
    board, (cause, words, _) = boards(build), FINDINGS[name]
    report = explained(board, crash(board, name))
    assert report.cause == cause
    assert all(word in report.text() for word in words), report.text()
    assert len(report.text().splitlines()) < 16


@pytest.mark.parametrize("build", ["m3-gcc-Os-default", "m4f-gcc-O3-lto", "m33-clang-O2-shim"])
def test_sampled_recursion_has_the_frames_of_a_whole_walk(boards, build, monkeypatch):
    def registers(frames):
        names = ("pc", "sp", *(f"r{number}" for number in range(4, 12)))
        return [[frame.call.cfa, *map(frame.call.registers.register, names)] for frame in frames]

    board = boards(build)
    stop = crash(board, "overflow_into_guard")
    quick = unwind(stop, board.program).frames
    monkeypatch.setattr(recursion, "MAX_SKIPPED_CALLS", 0)
    whole = unwind(stop, board.program).frames
    assert any(frame.call.sampled for frame in quick)
    assert not any(frame.call.sampled for frame in whole)
    assert registers(quick) == registers(whole)


@pytest.mark.parametrize("build", BUILDS)
class TestWithoutAFault:
    @pytest.mark.parametrize(
        ("name", "cause", "summary", "frames"),
        [
            ("failed_assert", "assertion_failed", "assert(speed > 0)", "set_speed failed_assert"),
            ("aborts", "abort_called", "abort()", "aborts"),
        ],
    )
    def test_the_c_library_gives_up(self, boards, build, name, cause, summary, frames):
        board = boards(build)
        board.start(name)
        stop = board.run_into("_exit")
        report = explained(board, stop)
        assert (report.cause, names(report.frames)) == (cause, f"{frames} main")
        assert summary in report.summary
        assert report.place.line == guilty_line("faults.c", name)
        assert "_exit" in look_for_crash(stop, board.program, stop.register("pc"))

    def test_merged_assertions_are_not_pinned_on_the_wrong_one(self, boards, build):
        board = boards(build)
        board.start("shared_assert")
        report = explained(board, board.run_into("_exit"))
        line = guilty_line("faults.c", "shared_assert")
        if report.place:
            assert (report.summary, report.place.line) == ("assert(zero) failed", line)
        else:
            assert f"lines {line - 1}, {line}" in report.text()

    def test_an_assertion_that_only_loops(self, boards, build):
        board = boards(build)
        board.start("kernel_assert")
        board.run_until(lambda stop: stop.register("primask"))
        board.target.step()
        stop = ProbeStop(board.target)
        report = explained(board, stop)
        assert report.cause == "assertion_failed"
        assert report.place.line == guilty_line("faults.c", "kernel_assert")
        assert "assertion" in look_for_crash(stop, board.program, stop.register("pc"))

    def test_an_unhandled_interrupt_is_named_by_number(self, boards, build):
        board = boards(build)
        board.start("unhandled_interrupt")
        stop = board.run_until(lambda stop: stop.register("xpsr") & 0x1FF)
        report = explained(board, stop)
        assert report.summary.startswith("IRQ 2 has no handler")
        assert names(report.frames) == "unhandled_interrupt main"
        for program in (board.program, Program([])):
            assert look_for_crash(stop, program, None) == "the default handler, for IRQ 2"

    @pytest.mark.parametrize("name", ["healthy", "busy_interrupt"])
    def test_working_firmware_is_left_alone(self, boards, build, name):
        board = boards(build)
        board.start(name)
        stop = board.run_into("healthy")
        assert explained(board, stop) is None
        assert look_for_crash(stop, board.program, stop.register("pc")) is None
        assert backtrace(stop, board.program).is_complete


def test_status_bits_of_a_handled_fault_are_no_crash(boards):
    board = boards("m3-gcc-Os-default")
    board.start("recovered_fault")
    stop = board.run_into("healthy")
    assert board.target.read32(0xE000ED28) == 1 << 25
    assert explained(board, stop) is None
    assert look_for_crash(stop, board.program, stop.register("pc")) is None


def test_a_task_that_returns(boards):
    board = boards("m3-gcc-Os-default")
    board.start("task_returns")
    assert explained(board, board.run_into("prvTaskExitError")).cause == "task_returned"


@pytest.mark.parametrize("build", ["m3-gcc-Os-default", "m33-clang-O2-shim", "m4f-gcc-O3-lto"])
@pytest.mark.parametrize("name", ["bus_error", "in_task"])
def test_without_an_elf_the_cause_and_address_are_still_found(boards, build, name):
    board = boards(build)
    stop = crash(board, name)
    blind = explain_fault(stop, Program([]), MemoryMap())
    assert (blind.cause, blind.address) == ("precise_bus_error", 0x6F000004)
    assert blind.frames[0].pc == explained(board, stop).frames[0].pc
    assert "for want of an ELF" in blind.text()


def test_a_stop_at_the_first_instruction_of_the_handler(boards):
    board = boards("m33-clang-O2-shim")
    board.start("in_task")
    stop = board.run_to(board.address_of("HardFault_Handler"))
    frames = backtrace(stop, board.program).frames
    assert names(frames) == f"HardFault_Handler {READ} sensor_task"
    assert (frames[1].interrupted_by, frames[1].stack) == ("HardFault", "process")


def test_lockup_on_the_built_in_board():
    with rig("stm32f103", build_case(["faults.c", LOGGING], "stm32f103")) as board:
        board.start("stack_outside_ram")
        report = explained(board, board.run_until(lambda stop: stop.register("dhcsr") >> 19 & 1))
    assert (report.kind, report.cause) == ("Lockup", "stack_overflow")
    assert "the main stack overflowed, or its pointer is corrupt" in report.summary


def test_c_plus_plus_names_are_qualified():
    with rig("mps2-an385", build_case(["shapes.cpp"], "mps2-an385", "-O1")) as board:
        report = explained(board, crash(board, "healthy"))
    assert names(report.frames) == "motor::Register<int>::read motor::Driver::poll healthy main"
    assert report.place.line == guilty_line("shapes.cpp", "in_method")
