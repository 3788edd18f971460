"""Every local and global at seeded stops, against GDB. `-s` prints the figures.

FIRMHAND_STOPS sets the stops in each build.
"""

import itertools
import math
import os
import re
from collections import Counter

import pytest

from firmhand.firmware.unwind import unwind
from firmhand.firmware.values import Scope
from firmhand.model.errors import FirmhandError
from tests.support.cores import load
from tests.values.programs import RecordedStop, build, recorded_stops

STOPS = int(os.environ.get("FIRMHAND_STOPS", "24"))
FUNCTIONS = {
    "c": "distance widen blend many sum_of window descend forward by_size report scaled queue_put "
    "qsort _svfprintf_r",
    "c++": "plant::Pump::run plant::measure fill round_done",
}
GLOBALS = {
    "c": "settings cfg header packet grid samples greeting limit 'kinds.c'::count 'queue.c'::count "
    "the_queue rounds",
    "c++": "pump tank chosen flow plant::capacity plant::Counted::instances",
}
BUILDS = [
    ("c", "microbit", "-O0 -gdwarf-2", "gcc"),
    ("c", "microbit", "-Os -gdwarf-4", "gcc"),
    ("c", "mps2-an385", "-O1 -gdwarf-3", "gcc"),
    ("c", "mps2-an385", "-O2 -flto", "gcc"),
    ("c", "mps2-an386", "-O2", "gcc"),
    ("c", "mps2-an505", "-O3", "gcc"),
    ("c", "mps2-an385", "-O0", "clang"),
    ("c", "mps2-an386", "-O2", "clang"),
    ("c", "microbit", "-Os -gdwarf-4", "clang"),
    ("c++", "mps2-an385", "-O0 -gdwarf-4 -fdebug-types-section", "gcc"),
    ("c++", "mps2-an505", "-O2", "gcc"),
    ("c++", "mps2-an386", "-O1", "clang"),
]


# What main passes, which holds wherever these have a value at all.
FROM_THE_SOURCE = {
    "many": {"b": -3, "c": ord("x"), "e": 55},
    "widen": {"shift": 33},
    "forward": {"unused": 1234},
    "sum_of": {"how_many": 3},
}


def outcome_of(scope, expression, theirs):
    try:
        ours = scope.evaluate(expression).number()
    except FirmhandError as error:
        if theirs is None:
            return "neither", None
        # In these two GDB shows whatever now lies in the slot or the register.
        if error.code == "not_stored":
            assert scope.frame.call.is_exact
            return "outside its slot", None
        if re.search(r"frame's (r[0-3]|r12|lr|s\d|s1[0-5]) was not saved", error.seen):
            assert not scope.frame.call.is_exact
            return "in a scratch register", None
        return "missed", error.seen
    ours = "nan" if math.isnan(ours) else ours
    truth = FROM_THE_SOURCE.get(scope.frame.place.function, {}).get(expression, ours)
    if ours != truth or theirs not in (ours, None):
        return "wrong", ours
    return "only ours" if theirs is None else "same", ours


def compare(records, program):
    tally, problems = Counter(stops=len(records)), []
    for record in records:
        stop = RecordedStop(record, program)
        stack = unwind(stop, program).frames
        assert stack[-1].place.function == "main"
        scope = Scope(stop, program, stack[0], stack)
        questions = [(scope, record["globals"])]
        names = [frame["name"] for frame in record["frames"]]
        if "main" in names:
            # GDB hides a call that is inlined at the very PC.
            theirs = record["frames"][: names.index("main") + 1]
            ours = [frame for frame in stack if not frame.call.tail_call][-len(theirs) :]
            assert [[f.call.pc, f.call.sp] for f in ours] == [f["place"] for f in theirs]
            tally["frames"] += len(ours)
            pairs = zip(ours, theirs, strict=True)
            questions += [(scope.in_frame(frame), seen["values"]) for frame, seen in pairs]
        else:  # in a Cortex-M0 epilogue, or in assembly
            tally["GDB is lost"] += 1
        for where, values in questions:
            for expression, number in values.items():
                outcome, found = outcome_of(where, expression, number)
                tally[outcome] += 1
                if outcome in ("wrong", "missed"):
                    place = f"{where.frame.place} {where.frame.call.pc:#x}"
                    problems.append(f"{outcome}: {place} {expression}: {found}, not {number}")
    return tally, problems


@pytest.mark.parametrize(("language", "board", "options", "compiler"), BUILDS)
def test_values_agree_with_gdb(language, board, options, compiler, tmp_path):
    elf = build(language, board, options, compiler)
    program = load(elf)
    named = [program.symbols_named(name) for name in FUNCTIONS[language].split()]
    entries = [symbols[0].address for symbols in named if len(symbols) == 1]
    # With link-time optimisation GDB takes one file's static for the other's.
    names = [n for n in GLOBALS[language].split() if "-flto" not in options or n[0] != "'"]
    script = f"wander({entries}, {names}, {STOPS}, {board + options!r})"
    tally, problems = compare(recorded_stops(board, elf, script, tmp_path), program)
    print(dict(tally), *problems, sep="\n  ")
    assert not tally["wrong"], problems
    assert tally["same"] >= 0.98 * (tally["same"] + tally["missed"]) > 4 * STOPS, problems
    assert tally["outside its slot"] + tally["in a scratch register"] < 0.2 * tally["same"]
    assert tally["GDB is lost"] <= 0.2 * tally["stops"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(("board", "options"), [("microbit", "-O0"), ("mps2-an385", "-O0")])
def test_arguments_are_right_or_absent_at_every_instruction(board, options, compiler, tmp_path):
    elf = build("c", board, options, compiler)
    program = load(elf)
    for function in ("many", "sum_of"):
        (symbol,) = program.symbols_named(function)
        script, scopes = f"cross({symbol.address}, {symbol.span.end})", []
        for record in recorded_stops(board, elf, script, tmp_path):
            stop = RecordedStop(record, program)
            scopes.append(Scope(stop, program, unwind(stop, program).frames[0]))
        for name, truth in FROM_THE_SOURCE[function].items():
            read = [outcome_of(scope, name, truth)[0] for scope in scopes]
            assert set(read) <= {"same", "outside its slot"}
            assert [outcome for outcome, _ in itertools.groupby(read)].count("same") == 1
            assert read.count("same") > len(read) / 2
