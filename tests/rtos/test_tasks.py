"""firmware/rtos/waits.c on the real kernel, against what that kernel says of itself."""

import contextlib
import re

import pytest

from firmhand.firmware.thumb.code import Code
from tests.support.cores import MadeStop, load
from tests.support.freertos import LTO, build_rtos
from tests.support.labs import Lab, disturbances, eventually
from tests.support.sims import simulator

STATES = ("running", "ready", "blocked", "suspended", "deleted")
TRACE = ("-DconfigUSE_TRACE_FACILITY=1", "-DconfigQUEUE_REGISTRY_SIZE=4")
INTEGRITY = ("-DconfigUSE_LIST_DATA_INTEGRITY_CHECK_BYTES=1", "-DconfigMAX_PRIORITIES=32")
UNFILLED = ("-DINCLUDE_uxTaskGetStackHighWaterMark=0", "-DconfigUSE_16_BIT_TICKS=1")
BUILDS = {
    "trace facility": ("mps2-an385", "-Os", TRACE),
    "integrity bytes": ("mps2-an385", "-O0", INTEGRITY),
    "link-time optimisation": ("stm32f103", "-O2", (*LTO, *TRACE, *INTEGRITY)),
    "short ticks and no fill": ("mps2-an385", "-O1", UNFILLED, "clang"),
}
WAITS = {
    "receiver": r"queue inbox, to receive \(holds 0 of 4\), no timeout",
    "sender": r"queue (outbox|0x\w{8}), to send \(holds 2 of 2\), [\d,]+ ticks left",
    "porter": "semaphore doorbell, no timeout",
    "holder": r"delay, [\d,]+ ticks left",
    "waiter": r"mutex bus\.locks\[1\], held by holder, no timeout",
    "watcher": r"event group flags, for all of 0x5 \(has 0x1\), no timeout",
    "notified": "notification, no timeout",
}


class Board:
    def __init__(self, lab, sim, elf, flags):
        self.lab, self.sim, self.elf, self.flags = lab, sim, elf, flags

    def restart(self):
        self.lab.reset()
        assert "Found" in self.lab.wait_for(pattern="reported", timeout_s=60).text

    def tasks(self, **arguments):
        return {row["name"]: row for row in self.lab.list_rtos_tasks(**arguments).data["tasks"]}

    def functions(self, task):
        trace = self.lab.backtrace(task=task).data["backtrace"]
        assert trace["is_complete"], trace
        assert not any(frame["guessed"] for frame in trace["frames"])
        return [frame["function"] for frame in trace["frames"]]

    def address_of(self, name):
        return load(self.elf).symbols_named(name)[0].address

    def value(self, expression, **arguments):
        return self.lab.evaluate(expressions=[expression], **arguments).data["values"][0]["value"]


@contextlib.contextmanager
def started(folder, board, optimise, flags, compiler="gcc"):
    elf = build_rtos("waits.c", board, optimise, flags, compiler)
    with simulator(board, elf=elf) as sim, contextlib.closing(Lab(folder)) as lab:
        yield Board(lab.use(sim, elf=elf), sim, elf, flags)


@pytest.fixture(scope="module", params=BUILDS)
def built(request, tmp_path_factory):
    with started(tmp_path_factory.mktemp("rtos"), *BUILDS[request.param]) as board:
        yield board


@pytest.fixture
def board(built):
    built.restart()
    return built


def test_a_running_core_is_read_as_the_kernel_reports_it(board):
    board.sim.control.clear_log()
    answer = board.lab.list_rtos_tasks()
    assert disturbances(board.sim) == []
    ours = {row["name"]: row for row in answer.data["tasks"]}
    assert answer.data["is_complete"]
    assert len(ours) == 12
    assert ours["reporter"]["state"] == "running"
    assert ours["holder"]["base_priority"] == 2 < ours["holder"]["priority"]
    assert "(own 2)" in answer.text
    for name, row in ours.items():
        assert re.fullmatch(WAITS.get(name, ""), row["waits_on"]), row
    assert ("outbox" in answer.text) == (TRACE[1] in board.flags)
    assert 0 < ours["holder"]["wait"]["ticks_left"] <= 60000
    assert ours["porter"]["stack"]["size_bytes"] == 96 * 4

    console = board.lab.timeline(limit=60).text
    theirs = {name: rest for name, *rest in re.findall(r"task (\w+) (\d) (\d+) (\d+)", console)}
    assert len(theirs) >= 11
    del theirs["reporter"]  # which went on after it had looked at itself
    for name, (state, priority, never_used) in theirs.items():
        # Until V10, the kernel takes an endless wait for a notification for being suspended.
        assert ours[name]["state"] == ("blocked" if name == "notified" else STATES[int(state)])
        assert ours[name]["priority"] == int(priority)
        assert ours[name]["stack"]["never_used_bytes"] == (int(never_used) or None), name
    assert ("does not fill new stacks" in answer.text) == (UNFILLED[0] in board.flags)
    heap = answer.data["heap"]
    assert f"heap {heap['free_bytes']} {heap['least_free_bytes']}" in console
    assert heap["damage"] is None


def test_a_task_is_looked_at_as_a_halted_core_is(board):
    lab = board.lab
    lab.refuses("target_running", "backtrace", task="receiver")
    lab.halt()
    board.sim.control.clear_log()
    functions = board.functions("receiver")
    assert functions[-2:] == ["await_message", "receiver"]
    assert board.value("attempt", task="receiver", frame=len(functions) - 2) == 42
    assert "attempt = 42" in lab.backtrace(task="receiver", locals=True).text
    assert board.tasks()["receiver"]["place"].startswith("await_message waits.c:")
    assert board.functions("IDLE")[-1] == "prvIdleTask"

    marked = board.tasks()["marked"]
    registers = lab.read_registers(task=str(marked["number"])).data["registers"]
    assert [registers[f"r{number}"] for number in range(13)] == list(range(16, 29))
    assert "msp" not in registers
    assert 4 <= marked["stack"]["limit"] + 96 * 4 - registers["sp"] <= 12
    assert registers["sp"] % 8 == 4
    assert load(board.elf).place(registers["pc"]).function == "marked"
    assert disturbances(board.sim) == []


def test_the_current_task_is_found_behind_a_handler_and_named_in_a_crash(board):
    board.lab.halt()
    board.lab.resume(until="SysTick_Handler")
    assert board.functions("reporter")[-2:] == ["spin", "reporter"]
    board.lab.resume()
    board.sim.control.poke(board.address_of("must_crash"), b"\x01")
    board.lab.wait_for(state="crashed")
    diagnosis = board.lab.diagnose()
    assert diagnosis.data["fault"]["task"] == "reporter"
    assert "in task reporter" in diagnosis.text
    assert board.functions("reporter")[-2:] == ["spin", "reporter"]


class TestOnOneBuild:
    @pytest.fixture(scope="class")
    @classmethod
    def built(cls, tmp_path_factory):
        with started(tmp_path_factory.mktemp("rtos"), *BUILDS["trace facility"]) as board:
            yield board

    def test_a_dump_answers_as_the_board_did(self, board):
        reads = [
            ("list_rtos_tasks", {}),
            ("backtrace", {"task": "waiter", "locals": True}),
            ("read_registers", {"task": "marked"}),
        ]
        board.lab.halt()
        board.lab.save_dump(label="tasks")
        for name, arguments in reads:
            live = board.lab.call(name, **arguments).text.splitlines()[:-1]
            assert board.lab.call(name, dump="tasks", **arguments).text.splitlines()[:-1] == live

    def test_tasks_are_chosen_as_people_type_them(self, board):
        board.lab.halt()
        porter = board.tasks()["porter"]
        for spelling in (" Porter ", porter["number"], f"0x{porter['address']:08x}"):
            assert board.functions(spelling)[-1] == "porter"
        error = board.lab.refuses("unknown_task", "backtrace", task="port")
        assert "porter" in error.next_step
        board.lab.refuses("unknown_task", "backtrace", task="receivers")
        assert "no FPU" in board.lab.read_registers(groups="fpu", task="porter").text
        name = board.value("(unsigned)&((TCB_t *)0)->pcTaskName")
        board.sim.control.poke(porter["address"] + name, b"sender\0")
        board.lab.resume()
        board.lab.halt()
        board.lab.refuses("ambiguous_task", "backtrace", task="sender")

    def test_before_the_scheduler_starts(self, board):
        board.lab.reset(into="halt")
        answer = board.lab.list_rtos_tasks()
        assert answer.data["tasks"] == []
        assert "has not reached main" in answer.text
        board.lab.resume(until="main")
        assert "0 tasks, the scheduler has not started" in board.lab.list_rtos_tasks().text
        board.lab.resume(until="vTaskStartScheduler")
        assert [row["state"] for row in board.tasks().values()] == ["ready"] * 11
        assert board.functions("waiter") == ["waiter"]

    def test_every_step_of_a_context_switch(self, board):
        """The current task changes in the middle, and the registers only at the end."""
        lab = board.lab
        lab.reset(into="halt")
        lab.resume(until="sender")
        lab.resume(until="PendSV_Handler")
        program = load(board.elf)
        (handler,) = program.symbols_named("PendSV_Handler")
        code = Code(MadeStop(), program)
        seen = set()
        while (pc := board.sim.control.registers()["pc"]) in handler.span:
            seen.add(board.value("pxCurrentTCB->pcTaskName"))
            assert board.functions("sender")[-1] == "sender", hex(pc)
            assert board.functions("porter") == ["porter"], hex(pc)
            if code.at(pc).is_call:
                lab.resume(until=hex(code.at(pc).end))
            elif code.at(pc).target_register:
                break
            else:
                lab.step(by="instruction")
        assert seen == {"sender", "porter"}

    @pytest.mark.parametrize("link", [0x40004000, 0x60000000, "itself"])
    def test_a_broken_list_is_walked_from_both_ends(self, board, link):
        item = board.tasks()["porter"]["address"] + 4
        link = item if link == "itself" else link
        board.sim.control.poke(item + 4, link.to_bytes(4, "little"))
        board.sim.control.clear_log()
        answer = board.lab.list_rtos_tasks()
        assert not answer.data["is_complete"]
        assert "lists are DAMAGED: xSuspendedTaskList" in answer.text
        assert len(answer.data["tasks"]) == 12
        assert not any(0x40000000 <= (a.address or 0) < 0x60000000 for a in board.sim.control.log())

    def test_an_overwritten_task_is_left_out_and_a_smashed_context_refused(self, board):
        tasks = board.tasks()
        board.sim.control.poke(tasks["porter"]["address"], bytes(range(64)))
        board.sim.control.poke(tasks["watcher"]["stack"]["limit"], bytes(96 * 4))
        eventually(lambda: "porter" not in board.tasks())
        assert "counts 12 tasks, but 11 were found" in board.lab.list_rtos_tasks().text
        board.lab.halt()
        board.lab.refuses("no_task_context", "backtrace", task="watcher")
        assert board.tasks()["watcher"]["stack"]["never_used_bytes"] == 0


def test_firmware_without_an_rtos_is_told_so(shell, lab):
    lab.refuses("no_rtos", "list_rtos_tasks")
    lab.halt()
    lab.refuses("no_rtos", "backtrace", task="main")


def test_a_kernel_without_debug_information_is_told_so(lab, start_sim):
    elf = build_rtos("waits.c", "mps2-an385", "-Os", ["-g0"])
    lab.use(start_sim("mps2-an385", elf=elf), elf=elf)
    assert "-g" in lab.refuses("no_debug_information", "list_rtos_tasks").next_step
