"""Random input means to us what it means to the programs that define it."""

import random
import struct
import subprocess

from elftools.dwarf.dwarf_expr import DW_OP_name2opcode
from elftools.dwarf.structs import DWARFStructs
from hypothesis import given
from hypothesis import strategies as st

from firmhand.firmware.dwarf.cursor import Cursor
from firmhand.firmware.program import Program
from firmhand.firmware.values import Scope, machine
from firmhand.formats.elf import ElfFile
from firmhand.formats.scripts import openocd
from firmhand.model.errors import FirmhandError
from tests.support.programs import need
from tests.support.toolchain import gcc

LITERALS = [
    *("0", "1", "2", "7", "31", "017", "255", "0x80", "'a'", "'\\377'", "'\\n'", "65535u", "3L"),
    *("0x7fffffff", "0x80000000", "2147483648", "4294967295U", "0xffffffffffffffff", "5ull", "9LL"),
    *("16777217", "0x1000001000000001"),
]
REALS = ["0.5", "3.0f", "1e3", ".1f", "0.1"]
INTEGERS = [
    "char",
    "signed char",
    "unsigned short",
    "short",
    "int",
    "unsigned",
    "long long",
    "_Bool",
]
SIGNS = "+ - * / % << >> < > <= >= == != & ^ | && ||"


def expression(chance, depth):
    """Mostly without brackets, so that precedence counts."""

    def inner():
        return expression(chance, depth - 1)

    def real():
        return chance.choice([*REALS, f"(float)({inner()})", f"(double)({inner()})"])

    ways = [
        *[lambda: f"{inner()} {chance.choice(SIGNS.split())} {inner()}"] * 5,
        lambda: f"({inner()})",
        lambda: f"{chance.choice('-+~!')} {inner()}",
        lambda: f"({chance.choice(INTEGERS)}){inner()}",
        lambda: f"{inner()} ? {inner()} : {inner()}",
        lambda: f"sizeof({inner()})",
        lambda: f"({real()} {chance.choice('+-*')} {real()} {chance.choice(['<', '=='])} {real()})",
    ]
    return chance.choice(ways)() if depth and chance.random() < 0.9 else chance.choice(LITERALS)


def test_c_expressions_have_the_value_size_and_sign_that_gcc_gives(tmp_path):
    chance, scope, ours = random.Random(1), Scope(None, Program([])), {}
    for text in (expression(chance, 3) for _ in range(1000)):
        try:
            value = scope.evaluate(text)
            ours[text] = (int(value) % (1 << 64), value.size, value.type.is_signed)
        except FirmhandError as error:
            assert "divides by zero" in error.seen or "undefined" in error.seen, text
    assert len(ours) > 700

    rows = "".join(f"{{{text}, sizeof({text}), (__typeof__({text}))-1 < 0}},\n" for text in ours)
    (tmp_path / "values.c").write_text(f"const unsigned long long values[][3] = {{{rows}}};")
    command = [gcc("gcc"), "-mthumb", "-fwrapv", "-w", "-nostdlib", "-Wl,-e,0", "values.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    elf = ElfFile.read(tmp_path / "a.out")
    theirs = struct.iter_unpack("<3Q", elf.data(elf.section(".rodata")))
    assert ours == dict(zip(ours, theirs, strict=True))


def tcl_word(chance):
    def some(*parts):
        return "".join(chance.choices(parts, k=chance.randint(1, 4)))

    escaped = ["\\ ", "\\$", "\\[", "\\;", '\\"', "\\\\", "\\{"]
    return chance.choice(
        [
            "a" + some("b", "#", '"', "]", "/", "$v.", "${v}", "$::v/", *escaped),
            '"' + some("b", " ", ";", "\n", "{", "#", "$v ", "${v}", "\\\n  b", *escaped) + '"',
            "{" + some("b", " ", ";", "\n", "{b}", '"', "$v", "[b]", "\\}", "\\\n  b") + "}",
        ]
    )


def test_tcl_is_split_into_the_words_that_openocd_finds(tmp_path):
    chance, script = random.Random(1), "set v {x y}\n"
    for _ in range(300):
        words = [chance.choice([" ", "\t", " \\\n "]) + tcl_word(chance) for _ in range(3)]
        script += "say" + "".join(words) + chance.choice(["\n", "; ", " ;# no \\\n say more\n"])
    say = 'proc say {args} { puts -nonewline "[join $args |]~" }\n'
    (tmp_path / "words.cfg").write_text(f"{say}{script}\nshutdown\n")
    run = subprocess.run(
        [need("openocd"), "-f", "words.cfg"], cwd=tmp_path, capture_output=True, text=True
    )
    ours = ["|".join(command.words[1:]) for command in openocd.split(script)][1:]
    assert ours == run.stdout.split("~")[:-1], run.stderr


@given(st.lists(st.integers(0x80, 0xFF), max_size=10), st.integers(0, 0x7F))
def test_numbers_of_any_length_are_those_that_pyelftools_reads(leading, last):
    data, theirs = bytes([*leading, last]), DWARFStructs(True, 32, 4)
    assert Cursor(data).uleb() == theirs.Dwarf_uleb128("").parse(data)
    assert Cursor(data).sleb() == theirs.Dwarf_sleb128("").parse(data)


DWARF_AS_C = {
    **{name: f"{{}} {sign} {{}}" for name, sign in [("plus", "+"), ("minus", "-"), ("mul", "*")]},
    **{name: f"{{}} {sign} {{}}" for name, sign in [("and", "&"), ("or", "|"), ("xor", "^")]},
    **{name: f"{{}} {sign} {{}}" for name, sign in [("lt", "<"), ("ge", ">="), ("div", "/")]},
    "mod": "(unsigned){} % (unsigned){}",
    "shl": "{} << {}",
    "shr": "(unsigned){} >> {}",
    "shra": "{} >> {}",
}


@given(st.integers(-(2**31), 2**31 - 1), st.integers(-40, 31) | st.integers(-(2**31), 2**31 - 1))
def test_dwarf_arithmetic_agrees_with_c(left, right):
    operands = b"".join(
        struct.pack("<Bi", DW_OP_name2opcode["DW_OP_const4s"], each) for each in (left, right)
    )
    for name, in_c in DWARF_AS_C.items():
        if (right or name not in ("div", "mod")) and (0 <= right < 32 or "sh" not in name):
            expected = Scope(None, Program([])).evaluate(
                in_c.format(f"(int){left}", f"(int){right}")
            )
            code = operands + bytes([DW_OP_name2opcode[f"DW_OP_{name}"]])
            assert machine.compute(code, None, None) == expected.raw(), name
