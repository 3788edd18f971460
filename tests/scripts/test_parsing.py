import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmhand.formats.scripts import jlink, openocd
from firmhand.formats.scripts import steps as s
from firmhand.formats.scripts.reader import parse_script, read_script
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Span
from firmhand.ops.scripts.chip_names import is_another_chip

RAM = 0x2000_0000
HALTING_RESET, RUNNING_RESET = s.Reset(run=False), s.Reset(run=True)


def actions(text, name="the script"):
    return [step.action for step in parse_script(text, name).steps]


def word(address, value):
    return s.Write(Span.at(address, 4), value.to_bytes(4, "little"))


def flash(path, offset=0, **file):
    return s.Load(s.ImageFile(path, offset, moves=True, **file), flash_only=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("w4 4001e504 10", [word(0x4001E504, 0x10)]),
        ("Write4 0X20000000,FF// set it", [word(RAM, 0xFF)]),
        ("mem32 20000000, 10", [s.Read(Span.at(RAM, 64), 4)]),
        ("Mem 0 100", [s.Read(Span(0, 256), 1)]),
        ("h\nsleep 10\ns 12", [s.Halt(), s.Sleep(10), s.SingleStep(12)]),
        ("savebin out.bin,8000000,1000", [s.Save("out.bin", Span.at(0x800_0000, 0x1000))]),
        (
            r'LoadBin "C:\my fw\new.bin", 16000 noreset',
            [s.Load(s.ImageFile(r"C:\my fw\new.bin", 0x16000))],
        ),
        ("loadfile build//a#1.hex # it", [s.Load(s.ImageFile("build//a#1.hex", 0))]),
        ("erase 0x1000, 0x1fff", [s.Erase(Span(0x1000, 0x1FFF))]),
        (
            'wreg "R15 (PC)", 0x101\nrreg R13 (SP)',
            [s.WriteRegister("pc", 0x101), s.ReadRegisters("sp")],
        ),
        ("rx 100", [RUNNING_RESET, s.Sleep(100), s.Halt()]),
        ("RSetType 2\nr", [s.Setting(), s.Reset(False, "hardware")]),
        ("swdwriteap 1 0x1008 ; Reset it; it's \"stuck", [s.DapAccess(True, 1, 0x1008)]),
        ("; erase\nh; g", [s.Halt(), s.Resume()]),
        ("halt; mem32 0 10", [s.Halt(), s.Read(Span(0, 64), 4)]),
        (
            "if SWD\ndevice = nRF52\nexec device=X1",
            [s.Setting(), s.Setting("nRF52"), s.Setting("X1")],
        ),
        ("w8 0x20000000 0xAB", [s.Write(Span.at(RAM, 1), b"\xab")]),
        ("w8 0x20000000 0x0AB", [s.Write(Span.at(RAM, 8), b"\xab" + bytes(7))]),
        ("q\nanything at all", [s.Quit()]),
        ("mww 536870912 10", [word(RAM, 10)]),
        ("mwh phys 0x20000000 0x1234 3", [s.Write(Span.at(RAM, 6), b"\x34\x12")]),
        ("MDW 0x20000000 16 ;# words", [s.Read(Span.at(RAM, 64), 4)]),
        (
            "halt 200; reg 15; reg pc 16",
            [s.Halt(), s.ReadRegisters("pc"), s.WriteRegister("pc", 16)],
        ),
        ("init\nstep 0x100", [s.Setting(), s.WriteRegister("pc", 0x100), s.SingleStep(1)]),
        (
            "program {a b.bin} exit 0x100 \\\n verify reset",
            [flash("a b.bin", 0x100), RUNNING_RESET, s.Quit()],
        ),
        (
            r"flash write_image erase unlock build\new.elf 0 bin",
            [flash(r"build\new.elf", is_bin=True)],
        ),
        ('set N "f4"\nsource [ find target/stm32${N}x.cfg ]', [s.Setting(), s.Setting("stm32f4x")]),
        ("set AT 0x20000000; mww $AT 1", [s.Setting(), word(RAM, 1)]),
        ("# off; \\\nmww 0 0\nhalt", [s.Halt()]),
        ('echo "a; b"', [s.Echo("a; b")]),
        ("flash erase_sector 0 2 last", [s.EraseSectors(2, None)]),
        ("flash erase_sector 0x08000000 2048", [s.Erase(Span.at(0x800_0000, 2048), pad=False)]),
        ("connect\nflash write_image a.hex\nreset", [s.Setting(), flash("a.hex"), RUNNING_RESET]),
    ],
)
def test_commands_mean_what_they_do_to_their_own_tool(text, expected):
    assert actions(text) == expected


def test_a_bare_reset_halts_only_in_commander():
    assert actions("reset") == actions("reset", "a.cfg") == [RUNNING_RESET]
    assert actions("reset", "a.JLink") == actions("connect\nReset")[1:] == [HALTING_RESET]


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("r\nq", s.Release()),
        ("h\nloadfile a.hex\nexit", s.Release()),
        ("r\nh\nq", s.Quit()),
        ("connect\nreset halt\nq", s.Quit()),
        ("exec SetRestartOnClose = 0\nr\nq", s.Quit()),
        ("reset halt\nshutdown", s.Quit()),
    ],
)
def test_commander_starts_the_core_as_it_quits_after_a_reset(text, last):
    assert actions(text)[-1] == last


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("h\n\nlodfile a.hex", 3, "Did you mean `loadfile`?"),
        ("h; frobnicate", 1, "`frobnicate` is not a command"),
        ("init\nflash bank a b", 2, "`flash bank` is not a command"),
        ("init\nif {$x} {\n halt\n}", 2, "control flow"),
        ("echo {a\nb}\nproc go {} {halt}", 3, "control flow"),
        ("mww [expr 1+2] 0", 1, "work out a value"),
        ("$_TARGETNAME configure -rtos auto", 1, "`$_TARGETNAME` is not given a value"),
        ("halt\nstep 5", 2, "meant as a count"),
        ("set {int}0x20000000 = 5", 1, "one plain variable"),
        ("source mine.cfg", 1, "not one of OpenOCD's"),
        ("mww 4001e504 1", 1, "where an address belongs"),
        ("mdw 08000000", 1, "octal"),
        ("mww 0x20000000 010", 1, "octal"),
        ("w32 0x20000000 10", 1, "decimal or hexadecimal"),
        ("w1 0x20000000 100", 1, "does not fit in 8 bits"),
        ("w4 0 0\nw8 0x20000000 1", 2, "8 bits or"),
        ("w4 0x40000002 0", 1, "not aligned"),
        ("w4 0x20000000", 1, "lacks a value"),
        ("w4 0x20000000 1 2", 1, "`2` left over"),
        ("w4 0x4001e50c 1 ; erase", 1, "a comment or a command"),
        ("mem32 0xfffffffc 2", 1, "past the end"),
        ("erase 0x8000000 0x400", 1, "not a length"),
        ("loadfile my app.hex", 1, "in quotes"),
        ('loadfile "a.hex', 1, "never closed"),
        ("program {a.hex", 1, "never closed"),
        ("wreg r99 0", 1, "not a Cortex-M core register"),
        ("stm32f1x unlock 0", 1, "firmhand unlock"),
        ("flash erase_sector 1 0 0", 1, "flash bank"),
        ("exec SetResetType 1", 1, "SEGGER's library"),
        ("sleep 200000\nsleep 200000", 2, "at most 300 s"),
        pytest.param("h\n" * 10_001, 10_001, "at most 10,000", id="long"),
        pytest.param("set a 12345678\n" + "set a $a$a\n" * 99, 11, "longer than", id="doubling"),
        ("# debug\nfile app.elf\ntarget extended-remote :3333\nload", 2, "a GDB script"),
        ("int InitTarget(void) {\n}", 1, "dialect of C"),
    ],
)
def test_a_refusal_names_the_line_and_the_cause(text, line, cause):
    with pytest.raises(FirmhandError) as caught:
        parse_script(text, "it")
    assert caught.value.code == "bad_script"
    assert caught.value.seen.startswith(f"Line {line} of it:")
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"r\n" + "h\n".encode("utf-16-le"), "UTF-16"),
        ("loadfile 固件.hex".encode("gbk"), "not UTF-8"),
        (b"// nothing\n", "no commands"),
        pytest.param(b"h\n" + b" " * (1 << 20), "at most 1 MiB", id="large"),
    ],
)
def test_unfit_files_are_refused_by_their_cause(tmp_path, content, cause):
    (file := tmp_path / "a.jlink").write_bytes(content)
    with pytest.raises(FirmhandError, match=cause):
        read_script(file, file.name)


def test_a_comment_may_be_in_any_code_page(tmp_path):
    (file := tmp_path / "a.jlink").write_bytes("// 停止\r\nh\r\n".encode("gbk"))
    assert read_script(file, file.name).steps == (s.Step(2, "h", s.Halt()),)


WRITES = st.lists(
    st.tuples(st.integers(0, (1 << 30) - 1).map(lambda n: 4 * n), st.integers(0, (1 << 32) - 1)),
    min_size=1,
    max_size=5,
)
SPELLINGS = {
    "w4": (["{:x}", "{:08X}", "0x{:x}"], [" ", ",", " , ", "\t"], ["", " // a", " # a", " ; a b"]),
    "mww": (
        ["{:d}", "0X{:08X}", "{{0x{:x}}}", '"{:d}"'],
        [" ", "\t", " \\\n "],
        ["", ";", " ;# a"],
    ),
}


@given(WRITES, st.sampled_from(list(SPELLINGS)), st.data())
def test_every_spelling_of_a_write_gives_the_same_address_and_value(writes, name, data):
    def pick(choices):
        return data.draw(st.sampled_from(choices))

    numbers, gaps, endings = SPELLINGS[name]
    text = pick(["", "\ufeff"])
    for address, value in writes:
        text += pick(["", "  ", "\n"]) + pick([name, name.upper()]) + " "
        text += pick(numbers).format(address) + pick(gaps) + pick(numbers).format(value)
        text += pick(endings) + "\n"
    text = text.replace("\n", pick(["\n", "\r\n", "\r"]))
    assert actions(text) == [word(*each) for each in writes]


PIECES = st.sampled_from([*"\n\n\n\n;,\"'{}[]$\\#=", "//", "0", "0x10", "99", "a.bin", "pc", "²"])
NAMES = st.sampled_from(sorted(jlink.COMMANDS) + sorted(openocd.COMMANDS))


@given(st.lists(st.tuples(NAMES, st.lists(PIECES | st.text(max_size=3), max_size=4)), max_size=3))
def test_any_text_is_parsed_or_refused(commands):
    text = "\n".join(" ".join([name, *arguments]) for name, arguments in commands)
    try:
        lines = [step.line for step in parse_script(text, "it").steps]
    except FirmhandError as error:
        code = error.code
    else:
        code = "bad_script" if lines == sorted(lines) and lines[0] >= 1 else lines
    assert code == "bad_script"


@pytest.mark.parametrize(
    ("named", "chip", "is_another"),
    [
        ("STM32F103C8", "stm32f103rc", False),
        ("stm32f1x", "STM32F103C8T6", False),
        ("stm32lx_stlink", "stm32l151cb", False),
        ("STM32F103C8", "gd32f303cc", False),
        ("nRF51422_xxAC", "nrf51822", False),
        ("nRF52840_xxAA", "nrf52", False),
        ("MK64FN1M0xxx12", "k64f", False),
        ("MIMXRT1052xxx6B", "mimxrt1050_quadspi", False),
        ("Cortex-M3", "stm32f103rc", False),
        ("STM32F103C8", "cortex_m", False),
        ("STM32F303RE", "stm32f103rc", True),
        ("stm32f4x", "stm32f103rc", True),
        ("nrf51822", "stm32f103rc", True),
        ("nRF52832_xxAA", "nrf52840", True),
        ("ATSAMD21G18", "samd51j19a", True),
    ],
)
def test_only_a_plainly_different_chip_is_another(named, chip, is_another):
    assert is_another_chip(named, chip) == is_another
