"""evaluate, write_value, locals, locations and fault reports, through a probe."""

import json

import pytest

from tests.support.front_ends import cli
from tests.support.labs import board_table, disturbances, eventually
from tests.support.toolchain import FIRMWARE, build_firmware
from tests.values.programs import build

ICSR, HARD_FAULT = 0xE000ED04, 3


@pytest.fixture
def board(start_sim, lab):
    def start(options="-O0", allow=("write",)):
        sim = start_sim(elf=build(options=options))
        lab.use(sim, allow, elf=build(options=options))
        eventually(lambda: values(lab, "rounds > 0 && limit == 42") == [1])
        return sim

    return start


def values(lab, *expressions, **arguments):
    answer = lab.evaluate(expressions=expressions, **arguments)
    return [each["error"] or each["value"] for each in answer.data["values"]]


def run_to(lab, file, text):
    lines = (FIRMWARE / "values" / file).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    lab.resume(until=f"{file}:{number}")


def test_globals_are_read_while_the_core_runs(lab, board):
    sim = board(allow=())
    sim.control.clear_log()
    answer = lab.evaluate(expressions="cfg->pins[2].mode")
    assert answer.ok
    assert answer.text.startswith("cfg->pins[2].mode = MODE_FAST\n")
    (pin,) = lab.evaluate(expressions="cfg->pins[0]").data["values"]
    assert pin["type"] == "pin_t"
    assert pin["value"] == {"number": 1, "mode": 1, "pull": 1, "trim": -7, "speed": 1200}
    reasons = {
        "never_used": "optimised_out",
        "*(int *)0x6f000000": "unreadable_memory",
        "__exidx_end": "no_debug_information",
        "product": "target_running",
        "$pc": "target_running",
        "count": "ambiguous_name",
        "setings": "unknown_name",
        "limit = 1": "bad_expression",
        "limit": 42,
    }
    assert values(lab, *reasons) == list(reasons.values())
    answer = lab.evaluate(expressions=list(reasons))
    assert not answer.ok
    assert "0x6f000000 cannot be read" in answer.text
    assert "Did you mean `settings`?" in answer.text
    assert "slice" in lab.evaluate(expressions="samples").text
    lab.refuses("target_running", "evaluate", expressions="limit", frame=1)
    lab.refuses("permission_needed", "write_value", target="spare.word", value=1)
    assert disturbances(sim) == []


def test_writes_change_only_their_target(lab, board):
    board()
    (before,) = values(lab, "spare")
    writes = {
        "spare.pins[1].trim": ("-16", -16),
        "spare.pins[1].speed": (2047, 2047),
        "spare.pins[1].mode": ("MODE_BROKEN", -3),
        "cfg->next->flags": ("FLAG_BUSY | FLAG_ERROR", 10),
        "spare.gain": (0.25, 0.25),
        "spare.total": ("-(1ll << 40)", -(1 << 40)),
        "spare.enabled": (True, True),
        "spare.name": ('"eleven char"', "eleven char"),
        "spare.next": ("&settings", values(lab, "cfg")[0]),
        "spare.pins[2]": ("settings.pins[0]", values(lab, "settings.pins[0]")[0]),
    }
    for target, (value, _) in writes.items():
        assert lab.write_value(target=target, value=value).ok
    assert values(lab, *writes) == [expected for _, expected in writes.values()]
    assert values(lab, "spare.pins[0]", "spare.pins[1].pull") == [before["pins"][0], 0]
    assert lab.write_value(target="spare.low", value="spare.low + 5").text.startswith(
        "spare.low = 5, was 0"
    )

    (before,) = values(lab, "spare")
    for code, target, value in [
        ("bad_value", "spare.pins[1].trim", 16),
        ("bad_value", "spare.low", -1),
        ("bad_value", "spare.low", 1.5),
        ("bad_value", "spare.gain", 1e39),
        ("bad_value", "spare.enabled", 2),
        ("bad_value", "spare.flags", "MODE_FAST"),
        ("bad_value", "spare.name", '"twelve chars"'),
        ("bad_value", "greeting", '"text"'),
        ("bad_value", "spare", 0),
        ("not_writable", "spare.low + 1", 0),
        ("not_writable", "MODE_FAST", 0),
        ("optimised_out", "never_used", 0),
        ("bad_expression", "spare.pins[3].pull", 0),
        ("not_ram", "limit", 0),
    ]:
        lab.refuses(code, "write_value", target=target, value=value)
    assert values(lab, "spare") == [before]


def test_a_wrong_elf_is_named_first_and_stops_writes(lab, board):
    lab.use(board(), ["write"], elf=build(options="-O2"))
    assert "does not match" in lab.evaluate(expressions="limit").text.splitlines()[0]
    lab.refuses("elf_mismatch", "write_value", target="spare.low", value=1)
    lab.refuses("elf_mismatch", "write_memory", at="&spare.low", hex="01")
    lab.halt()
    assert lab.write_value(target="$r0", value=-1).ok
    assert values(lab, "$r0") == [0xFFFFFFFF]


@pytest.mark.parametrize("options", ["-O0", "-Og"])
def test_locals_of_any_frame_are_shown_and_written(lab, board, options):
    board(options)
    lab.halt()
    run_to(lab, "kinds.c", "sink = scaled(e, d & 7)")
    run_to(lab, "queue.c", "calls++")
    trace = lab.backtrace(locals=True)
    assert [frame["function"] for frame in trace.data["backtrace"]["frames"]][:3] == [
        *("queue_put", "scaled", "many")
    ]
    assert "     e = 55" in trace.text.partition("#2 many")[2].partition("#3")[0]
    assert values(lab, "number", "e", frame=1) == [55, "unknown_name"]
    lab.refuses("bad_argument", "evaluate", expressions="e", frame=9)

    # With optimisation one is in a live register, and the other where a callee saved it.
    lab.write_value(target="old", value=6000)
    lab.write_value(target="twice", value=83, frame=2)
    run_to(lab, "kinds.c", "return scaled(twice + bias")
    assert values(lab, "sink") == [6001]
    run_to(lab, "queue.c", "sink = product")
    assert values(lab, "number") == [100]


def test_expressions_are_locations(lab, board):
    board()
    lab.halt()
    pin, element, sp = values(lab, "&cfg->pins[2]", "&samples[4]", "$sp")
    for at, address in {"cfg->pins[2]": pin, "&samples[4]": element, "$sp - 8": sp - 8}.items():
        assert lab.read_memory(at=at, length=4).data["address"] == address
    lab.write_memory(at="samples[4]", words=[5])
    assert values(lab, "samples[3:6]") == [[0, 5, 0]]
    lab.refuses("bad_argument", "write_memory", at="samples[4]", words=[5, 6])
    lab.refuses("unknown_location", "read_memory", at="cfg->nothing")


@pytest.mark.parametrize("optimise", ["-O0", "-O1"])
def test_a_crash_shows_its_variables(lab, start_sim, optimise):
    elf = build_firmware("values/crash.c", "mps2-an385", optimise)
    sim = start_sim("mps2-an385", elf=elf)
    eventually(lambda: sim.control.peek_word(ICSR) & 0x1FF == HARD_FAULT)
    lab.use(sim, elf=elf)
    line = lab.diagnose().text.splitlines()[1]
    shown = line.partition(";")[2]
    assert "bus->devices[channel] = 0x6f000000" in shown
    assert "channel = 1" in shown
    assert "reading" not in shown
    answer = lab.evaluate(expressions="channel")
    assert answer.text.startswith("channel = 1  (in frame 1, sample crash.c:")
    assert values(lab, "channel", frame=0) == ["unknown_name"]


def test_on_the_command_line(project, start_sim):
    sim = start_sim(elf=build())
    (project / "firmhand.toml").write_text(board_table(sim=sim, elf=build()), "utf-8")
    eventually(lambda: "rounds > 0 = 1" in cli(project, "evaluate", "rounds > 0").stdout)
    written = cli(project, "--allow", "write", "write-value", "spare.gain", "--value", "-1.5")
    assert written.stdout.startswith("spare.gain = -1.5, was 0.0")
    run = cli(project, "--json", "evaluate", "spare.gain", "grid[1]")
    assert run.returncode == 0
    assert '"value": [-4, -5, -6]' in json.dumps(json.loads(run.stdout))
    assert cli(project, "evaluate", "limit", "nothing").returncode == 1
