"""ELF files, their symbols and debug information, and the dumps that hold them."""

import contextlib
import copy
import functools
import struct
import zlib

from firmhand.firmware.code_places import find_code
from firmhand.firmware.declarations import declaration_of
from firmhand.firmware.footprint import footprint
from firmhand.firmware.identity import Fingerprint
from firmhand.firmware.names import readable
from firmhand.firmware.program import Program
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.unwind import backtrace, unwind
from firmhand.firmware.unwind.exidx import rules_from_exidx
from firmhand.firmware.values import Scope, machine
from firmhand.firmware.values.errors import decoding
from firmhand.firmware.values.listing import Variable
from firmhand.firmware.values.types import UNSIGNED
from firmhand.firmware.values.value import Value
from firmhand.firmware.values.variables import Variables
from firmhand.formats import core_file as cores
from firmhand.formats.elf import ElfFile
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment, Span
from tests.parsers.targets.stops import BUILDS, RAM, Stop, patched, stopped
from tests.parsers.targets.table import assert_harmless, folder, target, text
from tests.support.labs import Lab

# The first byte of these inputs chooses the build, and the rest are patches.
_UNDAMAGED = [bytes([build]) for build in BUILDS]
# Our sources come first in each section. What follows is newlib's, which no question needs.
_OUR_BYTES = {".debug_info": 5000, ".debug_abbrev": 1200, ".symtab": 10_000, ".strtab": 5000}


def _chosen(data):
    return stopped(data[0] if data else 0)


def _with_damaged(data, *names):
    whole = _chosen(data)
    spans = [
        Span.at(each.offset, min(each.in_file.length, _OUR_BYTES.get(each.name, 2000)))
        for each in whole.elf.sections
        if each.name.startswith(names)
    ]
    elf = copy.copy(whole.elf)
    elf.content = patched(elf.content, spans, data[1:])
    return whole, elf


def examine(whole, elf, stop=None):
    """What the operations ask of a program. One refusal does not hide the next question."""
    program, stop = Program([elf]), stop or whole.stop
    frames = unwind(stop, program).frames
    scope = Scope(stop, program, frames[0], frames)
    refusing = contextlib.suppress(FirmhandError)
    for frame in frames[:8]:
        with refusing:
            assert_harmless(*(str(Variable.of(*each)) for each in scope.in_frame(frame).locals()))
    for expression in whole.expressions:
        with refusing:
            assert_harmless(scope.evaluate(expression).text())
    for place in (whole.function, "classes.cpp:60" if "::" in whole.function else "kinds.c:35"):
        with refusing:
            find_code(Code(stop, program), place)
    for symbol in program.symbols_named(whole.expressions[0]):
        declaration_of(program, symbol)
    assert_harmless(backtrace(stop, program).text())


@target(*_UNDAMAGED, examples=6)
def elf_headers(data):
    whole = _chosen(data)
    content = whole.elf.content
    (table,) = struct.unpack_from("<I", content, 32)
    headers = [Span(0, 52 + 4 * 32), Span(table, len(content))]
    elf = ElfFile(whole.elf.path, patched(content, headers, data[1:]), 0.0)
    footprint(elf)
    Fingerprint(elf).is_wholly_in(whole.stop)
    examine(whole, elf)


@target(*_UNDAMAGED, examples=6)
def elf_symbols(data):
    examine(*_with_damaged(data, ".symtab", ".strtab"))


@target(*_UNDAMAGED, examples=6)
def dwarf_entries(data):
    examine(*_with_damaged(data, ".debug_info", ".debug_str_offsets", ".debug_addr"))


@target(*_UNDAMAGED, examples=6)
def dwarf_abbreviations(data):
    examine(*_with_damaged(data, ".debug_abbrev"))


@target(*_UNDAMAGED, examples=6)
def dwarf_lists(data):
    names = (".debug_line", ".debug_loc", ".debug_rng", ".debug_ranges", ".debug_aranges")
    examine(*_with_damaged(data, *names))


@target(*_UNDAMAGED, examples=10)
def unwind_tables(data):
    whole, elf = _with_damaged(data, ".debug_frame", ".ARM.ex")
    program = Program([elf])
    (image,) = program.images
    for symbol in image.symbols:
        if symbol.kind == "function":
            image.call_frames.rules_at(symbol.span.end - 2)
            rules_from_exidx(image, symbol.address)
    assert_harmless(backtrace(whole.stop, program).text())


@target(*_UNDAMAGED, examples=6)
def stack(data):
    whole = _chosen(data)
    flash = whole.elf.load_segments
    ram, sp = whole.stop.read(RAM.start, RAM.length), whole.stop.register("sp")
    ram = patched(ram, [Span(sp - RAM.start, RAM.length)], data[1:])
    examine(whole, whole.elf, Stop([*flash, Segment(RAM.start, ram)], whole.stop.registers))


@functools.cache
def halted_scope(build=0):
    whole = stopped(build)
    program = Program([whole.elf])
    frames = unwind(whole.stop, program).frames
    return Scope(whole.stop, program, frames[0], frames)


@target(
    b"\x91\x04",  # fbreg
    b"\x70\x02\x71\x00\x1e\x33\x24\x9f",  # (r0 + 2) * r1 << 3
    b"\x50\x93\x02\x9e\x02\xab\xcd\x93\x02",  # in two pieces
    b"\xa3\x01\x50\x12\x28\x01\x00\x1f\x9f",  # entry_value, and a branch
    b"\x7d\x00\x06\x23\x08\x9c\x16\x1c\x94\x02\x9f",
)
def dwarf_expression(data):
    scope = halted_scope()
    with decoding():
        storage = machine.run(data, scope.frame.function.unit, Variables(scope))
    assert_harmless(Value(scope, UNSIGNED, storage).text())


@target(
    "_ZN5plant4Pump3runERiNS_5StateE.constprop.0",
    "_ZN4core3ptr13drop_in_place$LT$u8$GT$17h0123456789abcdefE",
    "_RNvCs1234_5crate4main",
    raises=(),
)
def linker_name(data):
    readable(text(data))


def _small_core():
    core = cores.CoreFile([Segment(RAM.start, b"memory")], b"{}", [b"attached"])
    return [cores.pack(core, [{"pc": 2}])]


@target(_small_core)
def core_file(data):
    """With the checksum made right, or nothing behind it would be reached."""
    cores.unpack(data[:-4] + struct.pack("<I", zlib.crc32(data[:-4])), "the dump")


@functools.cache
def _lab():
    return Lab(folder("project"))


def questions_of(whole):
    return [
        ("backtrace", {"locals": True}),
        ("evaluate", {"expressions": whole.expressions}),
        ("diagnose", {}),
        ("disassemble", {}),
        ("read_registers", {}),
        ("read_memory", {"at": whole.expressions[0]}),
        *(
            ("find_symbol", {"query": query})
            for query in (whole.expressions[0], "clamp", "kinds.c:1", "absent.c:3", "0x08000200")
        ),
    ]


def dump_of(whole, manifest=None, elf=None):
    core = cores.CoreFile(
        whole.stop.segments, manifest or whole.manifest(), [elf or whole.elf.content]
    )
    return cores.pack(core, [whole.stop.registers])


def _operate(whole, dump):
    lab = _lab()
    (lab.folder / "it.core").unlink(missing_ok=True)
    (lab.folder / "it.core").write_bytes(dump)
    for operation, arguments in questions_of(whole):
        try:
            assert_harmless(lab.call(operation, dump="it.core", **arguments).text)
        except FirmhandError as error:
            if error.code in ("internal_error", "bad_dump"):
                raise


@target(lambda: [stopped(0).manifest()], examples=6)
def dump_manifest(data):
    _operate(stopped(0), dump_of(stopped(0), manifest=data))


@target(*_UNDAMAGED, examples=3)
def dump_with_damaged_elf(data):
    whole, elf = _with_damaged(data, ".debug_", ".symtab")
    _operate(whole, dump_of(whole, elf=elf.content))
