"""Stepping, breakpoints and watchpoints. The truth is the program's own source."""

import re
import shutil
from importlib.resources import files

import pytest

from tests.support.labs import eventually
from tests.support.toolchain import FIRMWARE, build_firmware

LINES = {
    mark[1]: number
    for number, line in enumerate((FIRMWARE / "programs/stepping.c").read_text().splitlines(), 1)
    if (mark := re.search(r"/\* @(\w+)", line))
}
ROUND = ["first", "long", "inlined", "start", "wait", "call_factorial", "call_retune"]
CORES = [("stm32f103", "-O0"), ("microbit", "-Og"), ("mps2-an386", "-O2"), ("mps2-an505", "-O1")]
CRASH, REBOOT, TRAP = 1, 2, 3


def at(mark):
    return f"stepping.c:{LINES[mark]}"


def line_of(answer):
    return answer.data["stop"]["frames"][0]["line"]


def functions(answer):
    return [frame["function"] for frame in answer.data["stop"]["frames"]]


@pytest.fixture
def start(lab, start_sim):
    def start(board="stm32f103", optimise="-O0"):
        elf = build_firmware("programs/stepping.c", board, optimise)
        sim = start_sim(board, elf=elf)
        lab.use(sim, ["write", "flash"], elf=elf)
        assert lab.wait_for(pattern="started").ok
        return sim

    return start


def value(lab, expression):
    return int(
        lab.evaluate(expressions=[expression]).text.splitlines()[0].split(" = ")[-1].split()[0], 0
    )


@pytest.mark.parametrize(("board", "optimise"), CORES)
def test_stepping_over_passes_each_line_at_full_speed(lab, start, board, optimise):
    sim = start(board, optimise)
    assert line_of(lab.resume(until="one_round")) <= LINES["first"]
    if line_of(lab.halt()) < LINES["first"]:
        lab.step(by="over")
    sim.control.clear_log()
    lines = [LINES["first"]]
    while lines[-1] != LINES["call_retune"]:
        answer = lab.step(by="over")
        assert functions(answer)[0] == "one_round", answer.text
        lines.append(line_of(answer))
        assert len(lines) < 15
    assert list(dict.fromkeys(lines)) == [LINES[mark] for mark in ROUND]
    assert [action.kind for action in sim.control.log()].count("step") < 100
    assert sim.control.state().breakpoints == []


@pytest.mark.parametrize(("board", "optimise"), CORES)
def test_stepping_in_and_out(lab, start, board, optimise):
    start(board, optimise)
    lab.resume(until=at("first"))
    inside = lab.step(by="line")
    assert functions(inside)[:2] == ["twice", "one_round"]
    assert value(lab, "number") == value(lab, "rounds")
    assert functions(lab.step(by="out"))[0] == "one_round"
    lab.resume(until="bump")
    assert functions(lab.halt())[:2] == ["bump", "one_round"]
    assert functions(lab.step(by="out"))[0] == "one_round"


def test_recursion_does_not_end_a_step_early(lab, start):
    start()
    lab.resume(until=at("call_factorial"))
    lab.resume(until=at("recurse"))
    assert line_of(lab.step(by="over")) == LINES["recursed"]
    assert (value(lab, "n"), value(lab, "rest")) == (4, 6)
    lab.resume(until=at("call_factorial"))
    lab.resume(until=at("recurse"))
    lab.resume(until=at("recurse"))
    assert functions(lab.step(by="out"))[:2] == ["factorial", "one_round"]


def test_instructions_and_a_trace(lab, start):
    sim = start()
    pc = lab.resume(until="twice").data["stop"]["pc"]
    assert lab.step(by="instruction").data["stop"]["pc"] in (pc + 2, pc + 4)
    answer = lab.step(by="line", count=5, trace=True)
    assert [line.split()[0] for line in answer.data["trace"]] == ["twice"] * 3 + [
        "one_round",
        "long_call",
    ]
    assert "SysTick" not in answer.text
    lab.resume()
    assert sim.control.state().core != "halted"
    lab.refuses("target_running", "step")


def test_a_breakpoint_inside_a_call_ends_the_step(lab, start):
    start()
    lab.resume(until=at("first"))
    lab.set_breakpoint(at="long_call")
    answer = lab.step(by="over", count=4)
    assert (answer.data["stop"]["reason"], functions(answer)[0]) == ("breakpoint", "long_call")
    assert "after 1 step." in answer.text


def test_a_step_that_never_ends_is_halted_and_says_so(lab, start):
    start()
    lab.resume(until=at("wait"))
    lab.write_memory(at="0xE000E010", words=[0])
    answer = lab.step(by="over", timeout_s=0.5)
    assert (answer.ok, answer.data["stop"]["reason"], line_of(answer)) == (
        False,
        "timeout",
        LINES["wait"],
    )


@pytest.mark.parametrize(("board", "optimise"), CORES)
def test_a_conditional_breakpoint(lab, start, board, optimise):
    start(board, optimise)
    lab.halt()
    lab.set_breakpoint(at="factorial", condition="n == 2")
    for _ in range(2):
        answer = lab.resume(timeout_s=30)
        assert "breakpoint 1 at factorial if n == 2" in answer.text
        assert value(lab, "n") == 2
    assert "2 hits" in lab.status().text


def test_a_condition_that_cannot_be_checked_stops_and_says_why(lab, start):
    start()
    lab.halt()
    lab.set_breakpoint(at="twice", condition="*(int *)0x60000000 > number")
    assert "could not be checked" in lab.resume(timeout_s=30).text


def test_a_mistake_in_a_condition_is_named_when_it_is_set(lab, start):
    start()
    twice, watch = {"at": "twice"}, {"at": "sink", "on": "write"}
    for where, condition, code, named in [
        (twice, "numbr > 1", "unknown_name", "`number`"),
        (twice, "!(number || tiks)", "unknown_name", "`ticks`"),
        (twice, "n == 2", "unknown_name", "in scope"),  # factorial's
        (twice, "settings.levle == 3", "bad_expression", "`level`"),
        (twice, "settings", "bad_expression", "not a number"),
        (twice, "(unit8_t)number", "unknown_name", "unit8_t"),
        (twice, "$r00 == 1", "bad_expression", "$r00"),
        (twice, "GPIOA.ODR.ORD5", "unknown_name", "ODR5"),
        (watch, "n == 2 && ronds > 1", "unknown_name", "`rounds`"),
    ]:
        assert named in str(lab.refuses(code, "set_breakpoint", condition=condition, **where))
    assert "point 1" not in lab.status().text
    for where, condition in [
        (twice, "doubled / (number - number) || $r0 == 3 || command == CRASH"),
        (twice, "settings.gains[number] > sizeof(struct settings) ? GPIOA.ODR.ODR5 : &doubled"),
        ({"at": "bump"}, "sink > 1"),
        ({"at": at("wait")}, "ticks - start > 1"),
        (watch, "n == 2 && $pc"),
    ]:
        assert lab.set_breakpoint(condition=condition, **where).text.startswith("Set ")


@pytest.mark.parametrize(("board", "optimise"), CORES)
def test_a_watchpoint_names_the_values_and_the_writer(lab, start, board, optimise):
    start(board, optimise)
    lab.resume(until="one_round")
    level = value(lab, "settings.level + 0")
    lab.set_breakpoint(at="settings.mode", on="write")  # its neighbour must not be blamed
    lab.set_breakpoint(at="settings.level", on="write")
    stop = lab.resume(timeout_s=30).data["stop"]
    assert stop["breakpoint"] == 2
    assert [int(stop["change"][key].split()[0]) for key in ("old", "new")] == [
        level,
        (level + 1) % 256,
    ]
    assert (stop["change"]["by"]["function"], stop["change"]["by"]["line"]) == (
        "retune",
        LINES["retune"],
    )
    lab.clear_breakpoints()
    lab.set_breakpoint(at="command", on="read")
    answer = lab.resume(timeout_s=30)
    assert re.search(rf"NOTHING.*, read by obey {at('obey')}", answer.text), answer.text


def test_a_watchpoint_takes_a_symbol_with_an_offset_in_bytes(lab, start):
    start()
    (level,) = lab.evaluate(expressions="settings.level").data["values"]
    watch = lab.set_breakpoint(at="settings+1", on="write").data["breakpoint"]
    assert watch["addresses"] == [level["address"]]


def test_a_watchpoint_set_while_running_gives_no_wrong_old_value(lab, start):
    start()
    lab.set_breakpoint(at="ticks", on="write")
    change = lab.wait_for(state="halted").data["stop"]["change"]
    assert change["old"] in (None, str(int(change["new"]) - 1))


def test_running_out_of_comparators_names_their_users(lab, start):
    sim = start()
    lab.halt()
    for mark in ROUND[:6]:
        lab.set_breakpoint(at=at(mark))
    for operation, arguments in (("set_breakpoint", {"at": "obey"}), ("resume", {"until": "obey"})):
        error = lab.refuses("no_comparator", operation, **arguments)
        assert all(at(mark) in error.seen for mark in ROUND[:6])
    lab.set_breakpoint(at="settings", on="write")
    assert (
        "of settings"
        in lab.refuses(
            "no_comparator", "set_breakpoint", at="0x20008001", on="access", length=7
        ).seen
    )
    assert len(lab.clear_breakpoints(numbers="1,2").data["remaining"]) == 5
    lab.refuses("unknown_breakpoint", "clear_breakpoints", numbers=[1])
    assert len(sim.control.state().breakpoints) == 4


def test_breakpoints_survive_a_reset_a_reconnection_and_a_new_build(lab, start):
    sim = start()
    elf = lab.folder / "app.elf"
    shutil.copy(build_firmware("programs/stepping.c", "stm32f103", "-O0"), elf)
    lab.use(sim, ["flash"], elf="app.elf")
    (address,) = lab.set_breakpoint(at="retune").data["breakpoint"]["addresses"]

    def stops_there():
        assert lab.wait_for(state="halted").ok
        answer = lab.halt()
        assert line_of(answer) == LINES["retune"]
        return answer.data["stop"]["pc"]

    assert stops_there() == address
    lab.reset()
    assert stops_there() == address
    lab.disconnect()
    assert sim.control.state().breakpoints == []
    lab.connect()
    lab.resume()
    assert stops_there() == address
    sim.control.inject(unplugged=True)
    eventually(lambda: lab.bench.board("dut").mcu.state is None)
    sim.control.clear()
    lab.resume()
    assert stops_there() == address
    shutil.copy(build_firmware("programs/stepping.c", "stm32f103", "-Og", flags=["-DPADDING"]), elf)
    lab.program_flash()
    assert stops_there() != address


def test_letting_go_of_a_running_core_removes_everything(lab, start):
    sim = start()
    lab.set_breakpoint(at="main")
    lab.set_breakpoint(at="0x20008000", on="write")
    lab.set_breakpoint(on="fault")
    lab.disconnect()
    state = sim.control.state()
    assert (state.breakpoints, state.watchpoints, state.vector_catch) == ([], [], 0)
    assert (state.debug_powered, sim.control.peek_word(0xE0042004)) == (False, 0)


def test_a_breakpoint_in_ram_is_hidden_and_outlives_the_start_up_copy(lab, start):
    sim = start()
    (address,) = lab.set_breakpoint(at="in_ram").data["breakpoint"]["addresses"]
    for go_on in (lambda: None, lab.resume, lab.reset):
        go_on()
        assert lab.wait_for(state="halted").ok
        assert line_of(lab.halt()) == LINES["in_ram"]
        assert sim.control.peek(address + 1, 1) != b"\xbe"
    assert value(lab, "rounds") == 0
    lab.clear_breakpoints()
    lab.resume()
    eventually(lambda: value(lab, "rounds") > 2)


def test_the_wait_for_the_start_up_copy_leaves_no_breakpoint_at_main(lab, start):
    start()
    lab.set_breakpoint(at="in_ram")
    board = lab.bench.board(None)
    lab.reset(into="halt")
    lab.set_breakpoint(at=hex(lab.step(by="instruction", count=3).data["stop"]["pc"]))
    lab.reset(into="halt")
    assert lab.resume(timeout_s=30).data["stop"]["breakpoint"] == 2
    lab.clear_breakpoints(numbers=[2])
    board.note_power(False)
    board.note_power(True)
    assert line_of(lab.resume(timeout_s=30)) == LINES["in_ram"]
    lab.clear_breakpoints()
    lab.resume()
    assert not board.is_needed


@pytest.mark.parametrize("board", ["stm32f103", "mps2-an385"])
def test_catching_a_fault_and_a_reset(lab, start, board):
    start(board)
    lab.set_breakpoint(on="fault")
    lab.set_breakpoint(on="reset")
    lab.write_memory(at="command", hex=f"{REBOOT:02x}")
    assert "a reset, caught" in lab.wait_for(event="stop").text
    assert lab.resume(until="one_round").ok
    lab.write_memory(at="command", hex=f"{CRASH:02x}")
    stop = lab.resume(timeout_s=30).data["stop"]
    assert (stop["reason"], stop["fault"]["place"]["line"]) == ("fault", LINES["crash"])
    assert lab.reset().data["state"] == "running"


def test_a_crash_on_the_way_is_reported(lab, start):
    start()
    for go in (lambda: lab.step(by="out"), lambda: lab.step(by="line", count=9)):
        lab.reset(into="halt")
        lab.resume(until="obey")
        lab.write_memory(at="command", hex=f"{CRASH:02x}")
        assert go().data["stop"]["fault"]["place"]["line"] == LINES["crash"]
    lab.reset(into="halt")
    lab.resume(until="obey")
    lab.write_memory(at="command", hex=f"{CRASH:02x}")
    missed = lab.resume(until="twice", timeout_s=60)
    assert (missed.ok, missed.data["state"]) == (False, "crashed")


def test_the_firmwares_own_bkpt_is_named_and_passed(lab, start):
    start()
    lab.write_memory(at="command", hex=f"{TRAP:02x}")
    assert "bkpt #7" in lab.wait_for(event="stop").text
    assert lab.resume(until=at("last")).ok


def test_places_that_cannot_be_meant(lab, start):
    sim = start()
    assert (
        "no code, so this is line" in lab.set_breakpoint(at=f"stepping.c:{LINES['start'] - 1}").text
    )
    lab.clear_breakpoints()
    for code, arguments in [
        ("unknown_location", {"at": "nowhere"}),
        ("unknown_location", {"at": "ticks"}),
        ("unknown_location", {"at": "stepping.c:1"}),
        ("bad_argument", {}),
        ("bad_argument", {"at": "main", "on": "fault"}),
        ("cannot_break", {"at": "0x40000000"}),
    ]:
        lab.refuses(code, "set_breakpoint", **arguments)
    lab.resume()
    missed = lab.resume(until="main", timeout_s=0.2)
    assert (missed.ok, missed.data["state"], sim.control.state().breakpoints) == (
        False,
        "running",
        [],
    )
    lab.use(sim, elf=build_firmware("programs/stepping.c", "stm32f103", "-O2"))
    lab.refuses("elf_mismatch", "set_breakpoint", at="main")
    lab.refuses("elf_mismatch", "resume", until="main")


def test_a_function_that_begins_with_an_inlined_call_is_where_it_stops(lab, start_sim):
    elf = files("firmhand.demo") / "firmware" / "demo.elf"
    lab.use(start_sim(elf=elf), elf=elf)
    lab.set_breakpoint(at="sensor_sample", condition="channel == 2")
    lab.reset()
    assert (functions(lab.wait_for(state="halted"))[0], value(lab, "channel")) == (
        "sensor_sample",
        2,
    )
    assert functions(lab.step())[0] == "sensor_read"


def test_a_false_condition_never_shows_as_a_halt_nor_leaves_one(lab, start):
    sim = start()
    for let_go in (lab.clear_breakpoints, lab.clear_breakpoints, lab.disconnect):
        lab.set_breakpoint(at="factorial", condition="n > 9")
        assert not lab.wait_for(state="halted", timeout_s=0.4).ok
        let_go()
        assert sim.control.state().core != "halted"
