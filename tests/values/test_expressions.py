"""Expressions against the compiler's arithmetic and the programs' sources, and against garbage."""

import contextlib
import functools
import random
import struct
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firmhand.firmware.unwind import unwind
from firmhand.firmware.values import Scope, Value, machine, parse
from firmhand.firmware.values.errors import decoding
from firmhand.firmware.values.variables import Variables
from firmhand.model.errors import FirmhandError
from tests.support.cores import MadeStop, load
from tests.support.programs import need
from tests.support.toolchain import FIRMWARE
from tests.values.programs import RecordedStop, build, recorded_stops

INTEGERS = ["char", "signed char", "short", "unsigned short", "int", "unsigned", "long", "_Bool"]
INTEGERS += ["unsigned long", "long long", "unsigned long long"]
LITERALS = "0 1 2 7 31 010 255 0b101 65535 'a' '\\377' 2147483647 2147483648 0x80000000 3u 5ll 9ull"
ON_INTEGERS = "+ - * / % & | ^ << >> == != < > <= >= && ||"


@functools.cache
def c_program():
    return load(build())


def random_integer(chance, depth):
    if not depth:
        return chance.choice(LITERALS.split())
    a, b, c = (random_integer(chance, chance.randrange(depth)) for _ in range(3))
    sign = chance.choice(ON_INTEGERS.split())
    cast = f"({chance.choice(INTEGERS)})"
    forms = [f"{a} {sign} {b}", f"({a} {sign} {b})", f"({a}) {sign} {cast}{b}", f"{cast}({a})"]
    forms += [f"{chance.choice('-~!+')} {a}", f"({a} ? {b} : {c})", f"sizeof({a})"]
    return chance.choice(forms)


def random_real(chance):
    reals = ["0.1f", "2.5", "1e10f", ".3", "16777217", "(float)0.7"]
    a, b, c = (chance.choice([*reals, f"({random_integer(chance, 1)})"]) for _ in range(3))
    return f"{a} {chance.choice('+-*/')} {b} {chance.choice('+-*/<')} {c}"


def test_arithmetic_is_that_of_the_compiler(tmp_path):
    chance, scope, ours = random.Random(1), Scope(MadeStop(), c_program()), {}
    texts = [random_integer(chance, 4) for _ in range(2500)]
    for text in texts + [random_real(chance) for _ in range(500)]:
        try:
            value = scope.evaluate(text)
        except FirmhandError as error:
            if "by zero" not in error.seen and "undefined" not in error.seen:
                raise
            continue
        is_real = value.type.kind == "float"
        number = value.number()
        if abs(number) < 1e300:
            ours[text] = (0 if is_real else number % 2**64, float(number), value.size)
    rows = (
        f"{{{'0' if not row[0] else f'({t})'}, ({t}), sizeof({t})}}," for t, row in ours.items()
    )
    source = "const struct { unsigned long long i; double d; long long size; } rows[] = {"
    (tmp_path / "t.c").write_text("\n".join([source, *rows, "};"]))
    gcc, objcopy = need("arm-none-eabi-gcc"), need("arm-none-eabi-objcopy")
    subprocess.run([gcc, "-w", "-fwrapv", "-c", "t.c"], cwd=tmp_path, check=True)
    subprocess.run([objcopy, "-Obinary", "-j.rodata", "t.o", "t.bin"], cwd=tmp_path, check=True)
    theirs = struct.iter_unpack("<Qdq", (tmp_path / "t.bin").read_bytes())
    assert ours == dict(zip(ours, theirs, strict=True))
    assert len(ours) > 2000


@pytest.fixture(scope="module")
def stopped_in(tmp_path_factory):
    @functools.cache
    def scope(function, language="c", options="-O0", compiler="gcc"):
        elf = build(language, "mps2-an385", options, compiler)
        program, folder = load(elf), tmp_path_factory.mktemp("gdb")
        (record,) = recorded_stops("mps2-an385", elf, f"at({function!r})", folder)
        stop = RecordedStop(record, program)
        return Scope(stop, program, unwind(stop, program).frames[0])

    return scope


C_ANSWERS = {
    "cfg->pins[2]": "{number = 13, mode = MODE_FAST, pull = 3, trim = -16, speed = 2047}",
    "cfg->high": "4660",
    "cfg->next->name": '"spare"',
    "settings.gain": "0.1",
    "settings.total / 1000": "-5000000",
    "settings.flags": "FLAG_READY | FLAG_ERROR",
    "(enum flags)0x13": "FLAG_READY | FLAG_BUSY | 0x10",
    "(enum mode)3": "3",
    "MODE_BROKEN + 0": "-3",
    "settings.pins[0].pull - 2": "-1",
    "header": "{kind = 5, length = 1985229343 (0x7654321f), stamp = -123456789012}",
    "packet.payload[0:3]": "{7, 8, 9}",
    "packet.payload[1]@2": "{8, 9}",
    "grid": "{{1, 2, 3}, {-4, -5, -6}}",
    "(*(int16_t (*)[2])grid)[1]": "2",
    "&samples[600] - samples": "600",
    "samples[590:600]": "{0 <9 times>, 99}",
    "sizeof(struct header) + sizeof(pin_t[2]) + sizeof *grid": "32",
    "sizeof(((struct config *)0)->next->name)": "12",
    "(int)&((struct config *)0)->pins": "12",
    "((pin_t *)&cfg->pins)[1].trim": "15",
    "cfg->filter == halve && cfg->next->next == NULL": "1",
    "cfg->next->next ? cfg->next->next->word : 5": "5",
    "queue->items[3]": "40",
    "'kinds.c'::count": "101",
    "'values/queue.c'::count": "200",
    "queue_put::calls": "7",
    "limit": "42",
}


@pytest.mark.parametrize(
    ("options", "compiler"),
    [("-O0 -gdwarf-2", "gcc"), ("-O2 -flto", "gcc"), ("-O0 -fshort-enums", "clang")],
)
def test_c_globals_have_the_values_of_the_source(stopped_in, options, compiler):
    scope = stopped_in("distance", "c", options, compiler)
    assert {text: scope.evaluate(text).text() for text in C_ANSWERS} == C_ANSWERS
    assert scope.evaluate("greeting").text().endswith(r' "hello\n\x1b[2J"')
    assert scope.evaluate("cfg->filter").text().endswith(" <halve>")
    assert str(scope.evaluate("cfg->filter").type) == "int (*)(int)"
    assert str(scope.evaluate("&grid[1]").type) == "int16_t (*)[3]"
    assert int(scope.evaluate("count")) == 101, "the frame's file decides"
    with pytest.raises(FirmhandError, match=r"could be .*'queue.c'::count"):
        Scope(scope.memory, scope.program).evaluate("count")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_cpp_names_and_classes(stopped_in, compiler):
    line = (FIRMWARE / "values/classes.cpp").read_text().splitlines().index("    state = wanted;")
    scope = stopped_in(f"classes.cpp:{line + 1}", "c++", "-O0", compiler)
    answers = {
        "litres + before": "12",
        "wanted == State::running": "1",
        "plant::State::idle": "idle",
        "id + this->uses + capacity + hidden + instances": "26",
        "pump.most + Counted::most + pump.instances": "18",
        "history": "{items = {0, 0, 0, 0}, head = 0}",
        "((plant::Counted *)this) == &(Counted)pump": "1",
        "(Pump *)(Counted *)this == &pump": "1",
        "(char *)(Counted *)this > (char *)this": "1",
        "tank.level + ((Right)tank).side": "63",
        "sizeof('plant::Ring<short, 4>')": "12",
    }
    if compiler == "gcc":
        answers["sizeof('plant::Ring<short int, 4>')"] = answers.popitem()[1]
    assert {text: scope.evaluate(text).text() for text in answers} == answers
    assert "<plant::Counted> = {uses = 0}" in scope.evaluate("*this").text()
    with pytest.raises(FirmhandError, match="More than one base"):
        scope.evaluate("tank.side")


def test_a_list_is_walked_without_offsets(stopped_in):
    scope = stopped_in("distance")
    node, names = scope.constant(scope.evaluate("settings").address), []
    node = node.cast(scope.type_named("struct config").pointer())
    while node.is_true():
        names.append(node.member("name").text())
        node = node.member("next")
    assert names == ['"motor"', '"spare"']
    field = scope.evaluate("settings.pins[0].speed")
    assert field.with_bytes(scope.memory.read(field.address, field.size)).text() == "1200"
    assert field.with_bytes(b"\xff" * field.size).text() == "2047"


def test_only_what_is_shown_is_read():
    reads = []

    class Counted:
        def read(self, address, length):
            reads.append((address, length))
            return struct.pack("<I", 0x40013804) * (length // 4)

    scope = Scope(Counted(), c_program())
    assert scope.evaluate("*(uint32_t (*)[10000000])0x20000000").text().endswith("9,999,744 more}")
    assert sum(length for _, length in reads) == 1024
    assert scope.evaluate("port_text").text() == "0x40013804"
    assert "device" in scope.evaluate("*(struct point *)0x40013800").text()
    assert max(address for address, _ in reads) < 0x40000000


@pytest.mark.parametrize(
    "text",
    [
        *(
            "",
            "1 +",
            "a = 1",
            "a++",
            "f(1)",
            "(1",
            "08",
            "1 2",
            "(long char)1",
            "a[",
            "#",
            "1" * 30,
        ),
        *("(" * 90 + "1" + ")" * 90, "-" * 2000, "1+" * 450 + "1", "(int[1e999])0"),
    ],
    ids=lambda text: text[:12],
)
def test_bad_syntax_is_refused(text):
    with pytest.raises(FirmhandError, match="bad_expression"):
        parse(text)


class Noise:
    """Memory and registers in which everything is garbage, but the PC."""

    def __init__(self, seed, pc):
        self.seed, self.pc = seed, pc

    def read(self, address, length):
        return random.Random(self.seed + address).randbytes(length)

    def register(self, name):
        if name in ("pc", "xpsr"):
            return self.pc if name == "pc" else 1 << 24
        return random.Random(f"{self.seed}{name}").getrandbits(29 + self.seed % 4)


@functools.cache
def noisy_scope(seed):
    program, chance = c_program(), random.Random(seed)
    (symbol,) = program.symbols_named(chance.choice(["window", "distance", "report", "widen"]))
    stop = Noise(seed, symbol.address + chance.randrange(0, symbol.size, 2))
    frame = unwind(stop, program).frames[0]
    return Scope(stop, program, frame, [frame])


WORDS = f"""cfg settings grid header queue greeting halve $pc $sp $d0 $s1 pins next name mode
    0 -1 1.5 1e999 "s" 'c' (pin_t) (void) (float) (char*) (bool) (int[3]) (struct int
    sizeof ( ) [ ] : ? . -> @ :: 'kinds.c' ~ ! 99999999999 {ON_INTEGERS}""".split()


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(WORDS), max_size=6).map(" ".join) | st.text(max_size=12))
def test_any_text_gives_a_value_or_a_reason(text):
    with contextlib.suppress(FirmhandError):
        assert noisy_scope(1).evaluate(text).text().isprintable()


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_garbage_in_memory_gives_short_printable_values(seed):
    scope = noisy_scope(seed)
    for value in [scope.evaluate("*cfg"), *(value for _, value in scope.locals())]:
        assert value.text().isprintable()
        assert len(value.text()) < 10_000


def test_garbage_dwarf_expressions_end():
    scope, chance, answered = noisy_scope(2), random.Random(2), 0
    codes = [code for code, name in machine.OPERATIONS.items() if not name[-2:].isdigit()]
    for _ in range(5000):
        code = bytes([0x31, 0x32, *(chance.choice(codes) for _ in range(chance.randrange(6)))])
        with contextlib.suppress(FirmhandError):
            with decoding():
                storage = machine.run(code, scope.frame.function.unit, Variables(scope))
            answered += bool(Value(scope, scope.type_named("point"), storage).text())
    assert answered > 1000
