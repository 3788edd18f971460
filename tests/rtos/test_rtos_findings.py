"""Each bug of firmware/rtos/bugs.c draws its finding, and its fixed twin draws none."""

import contextlib
import time
from dataclasses import asdict

import pytest

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.results import Finding
from firmhand.firmware.findings.rtos.checks import CHECKS
from firmhand.model.memory import MemoryMap
from tests.support.cores import MadeStop, load
from tests.support.freertos import LTO, build_rtos
from tests.support.labs import Lab, disturbances, eventually, shell_firmware
from tests.support.sims import simulator

# By case: the finding, and what it must name.
BUGS = {
    "deadlock": ("deadlock", "mutex log_lock", "mutex spi_lock", "logger, in use_both bugs.c:"),
    "retake": ("self_deadlock", "sensor waits for mutex spi_lock, which it already holds"),
    "deleted": ("mutex_holder_deleted", "sensor waits for mutex spi_lock"),
    "suspended": ("mutex_holder_suspended", "whose holder, worker, is suspended"),
    "starve": ("task_starved", "blinker (priority 1)", "since sensor (priority 2)"),
    "unfreed": ("idle_starved", "1 deleted task"),
    "tight_stack": ("task_stack_low", "Task parser", "512 bytes"),
    "overflow": ("task_stack_overflow", "Task parser"),
    "overrun": ("rtos_heap_damaged", "0x41414141", "right after the 40 bytes"),
    "use_after_free": ("rtos_heap_damaged", "0x40004000"),
    "leak": ("rtos_heap_exhausted", "allocations of 504 bytes"),
    "no_room": ("rtos_heap_exhausted", "scheduler has not started"),
    "urgent": ("interrupt_too_urgent", "IRQ 0", "on_sample", "xQueueGiveFromISR"),
    "critical": ("tick_stopped", "sensor is inside a critical section"),
    "locked": ("tick_stopped", "sensor has suspended the scheduler"),
    "timer_off": ("tick_stopped", "its timer does not interrupt"),
    "wild_write": ("rtos_lists_damaged", "where there is no task"),
}


def exam_of(memory, program):
    def pause(seconds):
        time.sleep(seconds)
        return True

    board = (MemoryMap(), "cortex_m", None, None, None, None)
    return Exam(memory, None, program, *board, True, (), (), pause)


class Board:
    def __init__(self, lab, sim, elf):
        self.lab, self.sim, self.program = lab, sim, load(elf)
        self.read = sim.control.peek

    def run(self, case):
        self.lab.reset()
        self.lab.wait_for(pattern="which case", timeout_s=60)
        self.lab.send_console(text=case)
        (is_settled,) = self.program.symbols_named("is_settled")
        eventually(lambda: self.sim.control.peek_word(is_settled.address))

    def checked(self):
        """Only the RTOS's own checks, through the simulator's back door, which is quicker."""
        outcomes = (each for check in CHECKS["rtos"] for each in check(exam_of(self, self.program)))
        return [asdict(each) for each in outcomes if isinstance(each, Finding)]

    def diagnosed(self, **arguments):
        return self.lab.diagnose(**arguments).data["findings"]


def assert_leads(case, findings):
    code, *phrases = BUGS[case]
    first, *others = findings
    assert first["code"] == code, findings
    assert all(other["code"] in first["explains"] for other in others), findings
    said = "\n".join([first["summary"], *first["evidence"]])
    assert all(phrase in said for phrase in phrases), said
    assert first["next_step"]


@contextlib.contextmanager
def started(folder, board, optimise, flags=()):
    elf = build_rtos("bugs.c", board, optimise, flags)
    with simulator(board, elf=elf) as sim, contextlib.closing(Lab(folder)) as lab:
        yield Board(lab.use(sim, allow=["write"], elf=elf), sim, elf)


class TestEachBug:
    @pytest.fixture(scope="class")
    @classmethod
    def board(cls, tmp_path_factory):
        with started(tmp_path_factory.mktemp("bugs"), "mps2-an385", "-Os") as board:
            yield board

    @pytest.mark.parametrize("case", BUGS)
    def test_it_is_found_and_its_twin_is_clean(self, board, case):
        board.run(case)
        assert_leads(case, eventually(board.checked))
        board.run(f"+{case}")
        assert board.checked() == []

    @pytest.mark.parametrize("case", ["deadlock", "overflow", "no_room"])
    def test_diagnose_finds_it_running_and_halted(self, board, case):
        board.run(case)
        board.sim.control.clear_log()
        assert_leads(case, eventually(board.diagnosed))
        assert disturbances(board.sim) == []
        board.lab.halt()
        assert_leads(case, board.diagnosed(symptom="rtos"))

    def test_equals_that_take_turns_are_not_starved(self, board):
        board.run("take_turns")
        answer = board.lab.diagnose(symptom="rtos")
        assert answer.data["findings"] == []
        assert "idle task does not get to run" in answer.text

    def test_busy_tasks_are_listed_whole_while_they_switch(self, board):
        board.run("+deadlock")
        for _ in range(4):
            answer = board.lab.list_rtos_tasks().data
            assert answer["is_complete"]
            assert {row["name"] for row in answer["tasks"]} == {"sensor", "logger", "IDLE"}


def test_findings_survive_link_time_optimisation_and_four_priority_bits(folder):
    with started(folder, "stm32f103", "-O2", LTO) as board:
        board.run("urgent")
        assert_leads("urgent", board.diagnosed(symptom="interrupt"))
        board.sim.control.poke(0xE000E400, (0x60000050).to_bytes(4, "little"))
        assert board.diagnosed(symptom="interrupt") == []


def test_the_kernels_own_overflow_check_is_traced_to_its_task(folder):
    with started(folder, "mps2-an385", "-Os", ["-DconfigCHECK_FOR_STACK_OVERFLOW=2"]) as board:
        board.run("overflow")
        board.lab.wait_for(state="crashed", timeout_s=30)
        fault = board.lab.diagnose(halt=True).data["fault"]
        assert (fault["cause"], fault["task"]) == ("stack_overflow", "parser")
        assert "parser" in board.lab.backtrace(task="parser").text


def test_firmware_without_an_rtos_draws_nothing():
    exam = exam_of(MadeStop(), load(shell_firmware()))
    assert [each for checks in CHECKS.values() for check in checks for each in check(exam)] == []
