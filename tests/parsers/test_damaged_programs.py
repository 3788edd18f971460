"""A damaged ELF or dump gives a clear error, or an answer that says what it lacks."""

import struct

import pytest

from firmhand.firmware.program import Program
from firmhand.firmware.unwind import unwind
from firmhand.firmware.values import Scope, Type, Value, machine
from firmhand.firmware.values.types import INT
from firmhand.firmware.values.variables import Variables
from firmhand.formats.elf import ElfFile
from tests.parsers.targets.elves import dump_of, questions_of
from tests.parsers.targets.stops import stopped
from tests.support.labs import board_table

NOTE = "some debug information of app.elf is damaged"


def changed(section, change, build=0):
    elf = stopped(build).elf
    span = elf.section(section).in_file
    data = change(elf.content[span.start : span.end])
    assert len(data) == span.length
    return elf.content[: span.start] + data + elf.content[span.end :]


def spoilt(section, start=0):
    return changed(section, lambda data: data[:start].ljust(len(data), b"\xee"))


@pytest.fixture
def ask(lab):
    def of_a_dump_with(elf, operation, build=0, **arguments):
        (lab.folder / "it.core").unlink(missing_ok=True)
        (lab.folder / "it.core").write_bytes(dump_of(stopped(build), elf=elf))
        return lab.call(operation, dump="it.core", **arguments).text

    return of_a_dump_with


@pytest.mark.parametrize("build", range(3))
def test_a_sound_elf_draws_no_such_note(ask, build):
    for operation, arguments in questions_of(stopped(build)):
        assert "damaged" not in ask(None, operation, build, **arguments)


@pytest.mark.parametrize(
    ("section", "start"),
    [(".debug_info", 0), (".debug_info", 200), (".debug_abbrev", 0), (".debug_line", 0)],
)
def test_a_backtrace_keeps_its_functions_and_says_what_may_be_missing(ask, section, start):
    text = ask(spoilt(section, start), "backtrace", locals=True)
    assert text.startswith("#0 queue_put") and "main" in text and NOTE in text


@pytest.mark.parametrize("query", ["absent.c:3", "clamp", "queue.c:17", "queue_put"])
def test_a_search_says_that_it_met_damage(lab, query):
    (lab.folder / "app.elf").write_bytes(spoilt(".debug_abbrev"))
    lab.write(board_table(chip="stm32f103rc", elf="app.elf"))
    assert NOTE in lab.find_symbol(query=query).text


def test_a_variable_of_a_damaged_unit_is_not_called_absent(ask):
    text = ask(spoilt(".debug_abbrev"), "evaluate", expressions=["settings", "1 + 1"])
    assert "Its debug information is damaged" in text and "1 + 1 = 2" in text


def test_members_without_a_name_are_shown_by_their_values(ask):
    member, name, description = b"\x0d\x00", b"\x03", b"\x5a"
    elf = changed(".debug_abbrev", lambda data: data.replace(member + name, member + description))
    assert "*queue = {{10, 20, 30, 40}, " in ask(elf, "evaluate", expressions=["*queue"])


def test_a_number_of_an_impossible_size_is_not_shown(ask):
    signed_int = b"\x04\x05int\0"
    elf = changed(".debug_info", lambda data: data.replace(signed_int, b"\xff" + signed_int[1:]))
    assert "information is damaged" in ask(elf, "evaluate", expressions=["limit", "1"])


def test_a_reference_to_a_variable_with_a_damaged_location_has_no_value():
    whole = stopped(0)
    program = Program([ElfFile(whole.elf.path, spoilt(".debug_loclists"), 0)])
    frames = unwind(whole.stop, program).frames
    scope = Scope(whole.stop, program, frames[1], frames)
    target = scope.local_entries["number"]
    implicit_pointer = struct.pack("<BIB", 0xA0, target.offset, 0)
    storage = machine.run(implicit_pointer, target.unit, Variables(scope))
    reference = Value(scope, Type("reference", size=4, target=INT), storage)
    assert reference.text() == "<no debug information>"


def test_no_line_is_before_the_first():
    elf = stopped(1).elf
    usual, far_back = b"\x01\xfb\x0e\x0d", b"\x01\x80\x0e\x0d"  # the header's line_base
    content = changed(".debug_line", lambda data: data.replace(usual, far_back), build=1)
    program = Program([ElfFile(elf.path, content, 0)])
    table = program.images[0].debug.units[0].lines
    places = [row.address for row in table.rows() if table.row_at(row.address).line < 0]
    assert {program.place(address).line for address in places} == {None}


@pytest.mark.parametrize("kept", [10, 100, 5000])
def test_a_file_that_is_cut_short_is_named(lab, kept):
    (lab.folder / "app.elf").write_bytes(stopped(0).elf.content[:kept])
    (lab.folder / "it.core").write_bytes(dump_of(stopped(0))[:kept])
    lab.write(board_table(chip="stm32f103rc", elf="app.elf"))
    assert "app.elf is truncated" in lab.refuses("bad_image", "find_symbol", query="main").seen
    assert lab.refuses("bad_dump", "backtrace", dump="it.core").seen.startswith("it.core is ")
