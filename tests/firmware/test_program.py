"""ELF files, symbols and DWARF, against binutils and pyelftools."""

import os
import random
import shutil
import subprocess

import pytest
from elftools.elf.elffile import ELFFile

from firmhand.firmware.dwarf.entries import Die
from firmhand.firmware.names import readable
from firmhand.firmware.program import Program
from firmhand.firmware.sources import Sources
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.paths import walk_function
from firmhand.firmware.unwind.exidx import rules_from_exidx
from firmhand.formats.elf import ElfFile
from firmhand.model.errors import FirmhandError
from tests.support.cores import MadeStop, build_case, guilty_line, load
from tests.support.programs import need

BUILDS = [
    ("-O2", ("-gdwarf-2",), "gcc"),
    ("-O3", ("-flto", "-gz"), "gcc"),
    ("-O2", ("-gdwarf-5",), "clang"),
]


def workload(*options, board="stm32f103"):
    return build_case(["workload.c"], board, *options)


def output(*command):
    words = [need(command[0]), *map(str, command[1:])]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("build", BUILDS)
def test_entries_are_those_that_pyelftools_finds(build):
    elf = workload(*build)
    unit = load(elf).images[0].debug.units[0]
    with elf.open("rb") as file:
        entries = next(ELFFile(file).get_dwarf_info().iter_CUs()).iter_DIEs()
        theirs = [(die.offset, len(die.attributes)) for die in entries if die.tag]
    assert [(at, len(Die(unit, at).attributes)) for at in unit.tree.offsets] == theirs


@pytest.mark.parametrize("build", BUILDS)
def test_globals_are_found_by_address_and_types_by_name(build):
    program = load(workload(*build))
    debug, (symbol,) = program.images[0].debug, program.symbols_named("readings")
    (variable,) = debug.variables_at(symbol.address)
    element = variable.reference("type").reference("type")
    assert (variable.name, element.number("byte_size")) == ("readings", 8)
    assert [member.name for member in element.children()] == ["channel", "volts"]
    assert element in debug.named("reading", "structure_type")


@pytest.mark.parametrize("build", BUILDS)
def test_a_parameter_has_its_location_at_entry(build):
    program = load(workload(*build))
    address = program.symbols_named("fibonacci")[0].address
    (parameter,) = program.activations(address)[-1].scopes[0].children("formal_parameter")
    assert (parameter.name, parameter.expression_at("location", address)) == ("n", b"\x50")


def test_functions_and_inlining_agree_with_addr2line():
    elf = workload("-O2", ("-gdwarf-4",))
    program = load(elf)
    names = ("one_round", "fibonacci", "total", "main")
    spans = [program.symbols_named(name)[0].span for name in names]
    addresses = [at for span in spans for at in range(span.start, span.end, 2)]
    answers = output("arm-none-eabi-addr2line", "-afis", "-e", elf, *map(hex, addresses))
    same_line = 0
    for address, answer in zip(addresses, answers.split("0x")[1:], strict=True):
        lines = [line.split()[0] for line in answer.splitlines()[1:]]
        places = [found.place for found in program.activations(address)]
        assert [place.function for place in places] == lines[::2]
        assert [place.file_and_line for place in places[1:]] == lines[3::2]
        same_line += places[0].file_and_line == lines[1]
    # Where addr2line names a closing brace, we name the statement.
    assert same_line >= 0.95 * len(addresses)


def test_a_dropped_function_does_not_shadow_the_code_at_its_addresses():
    program = load(workload("-O1", board="mps2-an385"))
    debug = program.images[0].debug
    (dropped,) = debug.named("never_called", "subprogram")
    (live,) = program.symbols_named("fibonacci")
    assert live.address in dropped.ranges()[0]
    assert program.place(live.address).function == "fibonacci"
    assert program.addresses_of_line("workload.c", dropped.number("decl_line")) == []


def test_each_address_resolves_in_the_image_that_holds_it():
    program = load(workload("-O1"), build_case(["faults.c"], "mps2-an385"))
    assert [program.place(s.address).function for s in program.symbols_named("main")] == [
        "main"
    ] * 2
    line = guilty_line("faults.c", "null_call")
    (address,) = program.addresses_of_line("cases\\FAULTS.c", line)
    assert str(program.place(address)) == f"dispatch faults.c:{line}"


def test_damaged_debug_information_leaves_the_symbols():
    elf, chance = ElfFile.read(workload("-O1")), random.Random(1)
    (symbol,) = Program([elf]).symbols_named("fibonacci")
    for name in (".debug_info", ".debug_abbrev", ".debug_line", ".debug_aranges") * 10:
        content, start = bytearray(elf.content), elf.section(name).offset
        for _ in range(20):
            content[start + chance.randrange(200)] = chance.randrange(256)
        assert Program([ElfFile(elf.path, bytes(content), 0)]).place(symbol.address).offset == 0


def test_source_from_a_windows_build_is_found_unless_it_is_newer(tmp_path):
    for folder in ("app", "boot"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "Main.c").write_bytes(f"\ufeff{folder}();\r\n".encode())
    os.utime(tmp_path / "app" / "Main.c", (100, 100))
    sources = Sources([tmp_path])
    assert sources.line("C:/code/app/main.c", 1, built_s=200).text == "app();"
    assert "has changed" in sources.line("C:/code/app/main.c", 1, built_s=50).missing_because
    assert sources.line("C:/code/other/main.c", 1, built_s=200).text is None


@pytest.mark.parametrize(
    ("linker_name", "name"),
    [
        ("_ZNK5motor6Driver4pollEPFviE", "motor::Driver::poll"),
        ("_ZN4core3ptr14drop$LT$u8$GT$17h0123456789abcdefE", "core::ptr::drop<u8>"),
        ("_RNvCs1234_7mycrate4main", "mycrate::main"),
        ("poll.constprop.0.isra.0", "poll"),
    ],
)
def test_linker_names_are_made_readable(linker_name, name):
    assert readable(linker_name) == name


def test_an_application_at_an_offset_does_not_load_its_headers_over_the_bootloader(tmp_path):
    source, elf, image = tmp_path / "a.c", tmp_path / "a.elf", tmp_path / "a.bin"
    source.write_text("void _start(void) { for (;;); }")
    flags = ["-mcpu=cortex-m3", "-nostdlib", "-Wl,-Ttext=0x8000200"]
    output("arm-none-eabi-gcc", *flags, source, "-o", elf)
    output("arm-none-eabi-objcopy", "-Obinary", elf, image)
    segments = ElfFile.read(elf).load_segments
    assert [(found.start, found.data) for found in segments] == [(0x8000200, image.read_bytes())]


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda path: path.unlink(), "file_not_found"),
        (lambda path: path.write_text(":00000001FF"), "bad_image"),
        (lambda path: os.truncate(path, 5000), "bad_image"),
        (lambda path: os.truncate(path, 30), "bad_image"),
        (
            lambda path: path.write_bytes(b"\x7fELF\1\1" + bytes(12) + b"\xf3\0"),
            "wrong_architecture",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_reason(spoil, code, tmp_path):
    path = tmp_path / "app.elf"
    shutil.copy(workload("-O1"), path)
    spoil(path)
    with pytest.raises(FirmhandError) as refused:
        ElfFile.read(path)
    assert refused.value.code == code


@pytest.mark.parametrize("board", ["microbit", "mps2-an386"])
def test_exception_tables_agree_with_debug_frame(board):
    program = load(workload("-O2", ("-funwind-tables",), board=board))
    image, code = program.images[0], Code(MadeStop(), program)
    for name in ("one_round", "fibonacci", "with_alloca", "with_large_frame", "main"):
        steps = walk_function(code, program.symbols_named(name)[0].address)
        call = next(step.instruction.address for step in steps if step.instruction.is_call)
        indexed, described = rules_from_exidx(image, call), image.call_frames.rules_at(call)
        assert indexed.cfa_register == described.cfa_register
        assert indexed.cfa_offset == described.cfa_offset
        assert indexed.saved["lr"] == described.saved["lr"]
