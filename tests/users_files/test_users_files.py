"""Files as Windows tools save them and people type them, through the operations that read them."""

import contextlib
import lzma
import re

import pytest

from firmhand.config.paths import user_file
from firmhand.drivers.instruments.scpi.catalogue import SHIPPED, load_dialect
from firmhand.formats.images import as_intel_hex
from firmhand.formats.scvd import read_scvd
from firmhand.model.memory import Segment
from tests.boots.logs import AT_SHELL, KERNEL, LOADER, NO_ROOT
from tests.support.corpus import corpus
from tests.support.labs import Lab, board_table, shell_firmware
from tests.support.sims import simulator


def crlf(text):
    return text.replace("\n", "\r\n")


SAVED = {
    "plain": str.encode,
    "Notepad": lambda text: crlf(text.rstrip("\n")).encode("utf-8-sig"),
    "PowerShell": lambda text: ("\ufeff" + crlf(text)).encode("utf-16-le"),
    "big-endian": lambda text: ("\ufeff" + crlf(text)).encode("utf-16-be"),
    "converted twice": lambda text: crlf(crlf(text)).encode(),
    "copy": lambda text: crlf(text).encode() + b"\x1a",
    "GBK, undeclared": lambda text: crlf(text).encode("gbk", "replace"),
    "cp1252": lambda text: crlf(text).encode("cp1252", "replace"),
    "Shift-JIS": lambda text: crlf(text).encode("cp932", "replace"),
}
saved_in_each_way = pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
REMARK = "25 °C 设定 噂"  # in Shift-JIS, the last byte is a backslash
PROJECT = f'# {REMARK}\n[boards.dut]\nbaud = 9600  # {REMARK}\nelf = "build/app.elf"\n'
TARGET = f'[[dut]]  # {REMARK}\nalias = "gateway"\nserial.port = "COM7"\n'


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with (
        simulator(elf=shell_firmware()) as sim,
        contextlib.closing(Lab(tmp_path_factory.mktemp("我的 project"))) as lab,
    ):
        lab.sim = sim
        yield lab


@pytest.fixture
def board(bench):
    return bench.use(bench.sim, console=None)


def put(lab, name, content):
    (path := lab.folder / name).write_bytes(content if type(content) is bytes else content.encode())
    return path


@saved_in_each_way
def test_settings_are_read_and_edited_in_the_form_that_they_have(lab, save):
    file = put(lab, "firmhand.toml", save(PROJECT))
    put(lab, ".target.toml", save(TARGET))
    user_file().write_bytes(save(f'deny = "control"  # {REMARK}\n'))
    lab.refuses("denied", "halt", board="dut")
    assert lab.bench.config.boards["gateway"].console == "COM7"
    user_file().unlink()
    lab.configure(board="dut", baud=57600, wire="jtag")
    edited = PROJECT.replace("9600", "57600") + 'wire = "jtag"\n'
    assert file.read_bytes().removesuffix(b"\r\n") == save(edited).removesuffix(b"\r\n")
    assert lab.bench.config.boards["dut"].elf == ("build/app.elf",)


def test_no_second_encoding_is_mixed_into_a_file(lab):
    file = put(lab, "firmhand.toml", PROJECT.encode("gbk"))
    assert "save it as UTF-8" in lab.refuses("bad_config", "configure", elf="固件.elf").seen
    assert file.read_bytes() == PROJECT.encode("gbk")


SUPPLY = '[instruments.psu]\nkind = "scpi"\naddress = "COM9"\n'
SLIPS = [
    ("chip = \u201cnrf51\u201d", 'line 2.* left double quotation mark .*plain "'),
    ('chip \uff1d "nrf51"', "line 2.* fullwidth equals sign .*plain ="),
    ('deny = ["flash"\uff0c"write"]', "line 2.* fullwidth comma"),
    ("baud =\xa09600", "line 2.* no-break space"),
    ("\u3000baud = 9600", "line 2.* ideographic space"),
    ('console = "tcp\uff1a//127.0.0.1:2000"', "console` has a fullwidth colon"),
    ('probe = "066DFF\u200b"', "probe` has a zero width space .*delete it"),
    ('wire = "\uff53wd"', "fullwidth latin small letter s"),
    ('build.command = "make\xa0all"', "command` has a no-break space"),
    (r'build.command = "tools\build.bat"', "command` .*forward slashes"),
    (r'elf = "\release/app.elf"', "elf` .*forward slashes"),
    (r'crash_patterns = ["\bBUG\b"]', "backspace.*single quotes"),
    ("actuators = True", "line 2.* lower case"),
    ("chip = stm32f103rc", 'line 2.* "quotes"'),
    ("ram = { at = 08000000, length = 4 }", "line 2.* 0x9000"),
    ("; baud = 9600", "line 2.* # to start a comment"),
    (f"# {REMARK}\nelf = '固件.elf'".encode("gbk"), "on line 3 is not UTF-8"),
    ("baud = 9600\r\n".encode("utf-16-le"), "line 2.* PowerShell's >>"),
    (SUPPLY + "limits = { 1.voltage = 3.3, CH1.current = 1 }", "two spellings, among 1, CH1"),
    ('switches = { reset.relay = "COM1", Reset.relay = "COM2" }', "two spellings"),
]


@pytest.mark.parametrize(("line", "cause"), SLIPS, ids=range(len(SLIPS)))
def test_a_slip_in_the_settings_is_named(lab, line, cause):
    put(lab, "firmhand.toml", b"[boards.dut]\n" + (line if type(line) is bytes else line.encode()))
    assert re.search(cause, lab.refuses("bad_config", "status").seen)


def test_a_password_is_not_quoted_with_its_line(lab):
    put(lab, ".target.toml", TARGET + "target.login_pass = \u201chunter2\u201d")
    assert "hunter2" not in str(lab.refuses("bad_config", "status"))


def test_denials_are_not_lost_to_the_extension_that_notepad_adds(lab, home):
    lab.write(PROJECT)
    (home / "config.toml.txt").write_text('deny = "control"')
    assert "config.toml.txt; rename it" in lab.refuses("bad_config", "halt").seen


@saved_in_each_way
def test_a_dialect(tmp_path, save):
    shipped = min(SHIPPED.glob("*.toml"))
    (tmp_path / "a.toml").write_bytes(save(f"# {REMARK}\n{shipped.read_text('utf-8')}"))
    assert load_dialect(tmp_path / "a.toml") == load_dialect(shipped)


def flashed_hex(board):
    data = b"".join(
        board.sim.control.peek_word(0x08000000 + n).to_bytes(4, "little") for n in (0, 4)
    )
    return as_intel_hex([Segment(0x08000000, data)]).decode()


@saved_in_each_way
@pytest.mark.parametrize("name", ["APP.HEX", "app.hex.txt"])
def test_a_hex_file_is_never_taken_for_a_bin(board, save, name):
    file = put(board, name, save("\n" * 9 + flashed_hex(board).lower()))
    answer = board.verify_memory(against=file)
    assert answer.ok and "8 bytes" in answer.text


@pytest.mark.parametrize(
    "typed", ['"{}"', "'{}' ", "\u201c{}\u201d", "\u202a{}", "~\\固件 1.hex", '"~/固件 1.hex"']
)
def test_a_path_as_it_is_pasted(board, monkeypatch, typed):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(board.folder))
    typed = typed.format(file := put(board, "固件 1.hex", flashed_hex(board)))
    assert board.verify_memory(against=typed).ok
    board.use(board.sim, console=None, image=typed)
    board.status()
    assert file.samefile(board.folder / board.bench.config.boards["dut"].image)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("Go.JLINK", "go.jlink: write"), ("stop.cfg", "stop.cfg.txt"), (r"D:\go.jlink", "Windows")],
)
def test_why_a_file_is_not_found(lab, typed, cause):
    put(lab, "go.jlink", "g")
    put(lab, "stop.cfg.txt", "halt")
    assert cause in lab.refuses("file_not_found", "run_script", path=typed).next_step
    assert cause in lab.refuses("bad_log", "read_boot", path=typed).next_step
    assert cause in str(lab.run_script(script=f"loadfile {typed}", check_only=True).data)


@saved_in_each_way
def test_a_script(lab, save):
    file = put(lab, "GO.CFG", save(f"# {REMARK}\nhalt\nmww \\\n\t0X20000000 0xAb \nresume\n"))
    steps = lab.run_script(path=file, check_only=True).data["steps"]
    assert [(step["line"], step["command"].split()[-1]) for step in steps] == [
        (2, "halt"),
        (3, "0xAb"),
        (5, "resume"),
    ]


def test_a_slip_in_a_script_is_named(lab):
    error = lab.refuses("bad_script", "run_script", script="h\nw4 0x20000000\uff0c1")
    assert "Line 2" in error.seen and "fullwidth comma" in error.next_step


def declaring(encoding):
    return lambda text: text.replace('"UTF-8"', f'"{encoding}"').encode(
        encoding, "xmlcharrefreplace"
    )


DECLARED = {name: declaring(name) for name in ("GBK", "windows-1252", "ISO-8859-1")}
xml_saved_in_each_way = pytest.mark.parametrize("how", SAVED | DECLARED)
XML = f'\n<?xml version="1.0" encoding="UTF-8"?>\n<!-- {REMARK} -->\n'
SVD = f"""{XML}<device><peripherals><peripheral><name>HEAT</name>
<baseAddress>\t0X20000000 </baseAddress><registers><register><name> SET </name>
<description>{REMARK}</description><addressOffset>0x1c</addressOffset><size>32</size>
</register></registers></peripheral></peripherals></device>\n"""


@xml_saved_in_each_way
def test_an_svd(board, how):
    file = put(board, f"{how}.SVD.xz", lzma.compress((SAVED | DECLARED)[how](SVD)))
    board.use(board.sim, console=None, svd=file.name)
    text = board.read_peripheral(name="heat.set", describe=True).text
    assert "0x2000001c" in text
    assert ("25 \ufffd" if how in ("GBK, undeclared", "cp1252", "Shift-JIS") else REMARK) in text


@xml_saved_in_each_way
def test_an_scvd(tmp_path, how):
    text = f'{XML}<component_viewer><event id="0x1A02" property="Hot"/></component_viewer>\n'
    (tmp_path / "a.scvd").write_bytes((SAVED | DECLARED)[how](text))
    assert list(read_scvd([tmp_path / "a.scvd"]).events) == [0x1A02]


def keil_text(output="Project"):
    text = (corpus("keil") / "py32f030_Project.uvprojx").read_text("utf-8-sig").partition("?>")[2]
    return XML + text.replace("<OutputName>Project<", f"<OutputName>{output}<")


@xml_saved_in_each_way
def test_a_keil_project(lab, how):
    output = "固件" if how in DECLARED else "Project"
    put(lab, "A.UVPROJX", (SAVED | DECLARED)[how](keil_text(output)))
    text = lab.discover(kind="projects").text
    assert "PY32F030x8" in text and f"Output/Debug/{output}.axf" in text


def test_a_keil_path_in_an_undeclared_code_page_is_refused(lab):
    file = put(lab, "a.uvprojx", keil_text("固件").encode("gbk"))
    assert "OutputName" in lab.refuses("bad_project", "configure", keil_project=file).seen


@saved_in_each_way
def test_a_build_log(lab, save):
    put(lab, "printed", save(f"main.c:3:5: error: no such name\n    3 | x; // {REMARK}\n"))
    lab.write(board_table(build={"command": "cat printed; false"}))
    lab.allowed = {"host"}
    [error] = lab.build_project().data["errors"]
    assert (error["file"], error["line"], error["message"]) == ("main.c", 3, "no such name")


PUTTY = "=~=~=~=~=~=~=~=~=~=~=~= {} log 2024.05.01 10:00:00 =~=~=~=~=~=~=~=~=~=~=~=\n"
TERMINALS = {  # what each puts above the log, before a line, and below the log
    "PuTTY": (PUTTY.format("PuTTY"), "", "\n" + PUTTY.format("PuTTY")),
    "MobaXterm": (PUTTY.format("MobaXterm"), "[2024-05-01 10:00:{:02}.123]  ", ""),
    "Tera Term, elapsed": ("", "[0 00:00:{:02}.123] ", ""),
    "SecureCRT": ("", "[20240501_10:00:{:02}:123]", ""),
    "SecureCRT, no year": ("", "[05-01 10:00:{:02}] ", ""),
    "Xshell": (
        "[BEGIN] 2024/5/1 10:00:00\n",
        "[2024/5/1 星期三 10:00:{:02}] ",
        "\n[END] 2024/5/1 10:01:00\n",
    ),
    "twelve hours": ("", "[5/1/2024 10:00:{:02} AM] ", ""),
    "PlatformIO": ("", "10:00:{:02}.123 > ", ""),
    "SSCOM": ("", "[10:00:{:02}.123]收←◆", ""),
    "screen": ("", "", "\n-- 0:ttyUSB0 -- time-stamp -- May/01/24 10:02:00 --\n"),
    "script": (
        'Script started on 2024-05-01 10:00:00+00:00 [TERM="xterm" TTY="/dev/pts/0"]\n',
        "\x1b[?2004l\x1b[0m",
        '\nScript done on 2024-05-01 10:01:00+00:00 [COMMAND_EXIT_CODE="0"]\n',
    ),
}


@pytest.mark.parametrize("terminal", TERMINALS)
@pytest.mark.parametrize(
    ("log", "state"),
    [(LOADER + KERNEL + NO_ROOT, "crashed"), (AT_SHELL, "active"), (LOADER + "=> ", "uboot")],
    ids=["panic", "shell", "U-Boot"],
)
def test_a_terminals_log(bench, terminal, log, state):
    above, stamp, below = TERMINALS[terminal]
    stamped = "".join(stamp.format(n) + line for n, line in enumerate(log.splitlines(True)))
    clean = bench.read_boot(path=put(bench, "a.log", "\n" * len(above[:1]) + log)).data
    found = bench.read_boot(
        path=put(bench, "a.log", SAVED["GBK, undeclared"](above + stamped + below))
    ).data
    assert (found["state"], found["crashes"]) == (state, clean["crashes"])
    assert [(s["line"], s["text"]) for s in found["stages"]] == [
        (s["line"], s["text"]) for s in clean["stages"]
    ]
    if "{" in stamp:
        assert found["stages"][1]["time_s"] == pytest.approx(2)


@saved_in_each_way
def test_a_boot_log(bench, save):
    found = bench.read_boot(path=put(bench, "a.log", save(AT_SHELL))).data
    assert (found["state"], found["stages"][0]["line"]) == ("active", 1)


def export(titles="Time (ms),CH1 (mV)", row="{ms:.1f},{mv:.1f}", rows=40):
    """A square wave of 0 and 1.5 V, with a period of 5 ms."""
    lines = (row.format(ms=n / 2, mv=1500 * (n // 5 % 2)) for n in range(rows))
    return "\n".join([titles, *lines, ""])


def in_german(text):
    return text.translate(str.maketrans(",.", ";,"))


EXPORTS = {name: save(export()) for name, save in SAVED.items()} | {
    "Excel, German": SAVED["cp1252"]("sep=;\n" + in_german(export("Zeit (ms),Fühler (mV)"))),
    "Excel, Chinese": export("时间(毫秒),电压(mV)"),
    "Excel, Unicode text": SAVED["PowerShell"](in_german(export()).replace(";", "\t")),
    "Excel, padded sigrok": export("; Channels (1/1): A,\n; Samplerate: 2 kHz,\nmV,", "{mv:.1f},"),
    "long, with one odd row": export(rows=50_000).replace("\n20000.0,0.0", '\n"2E4",\xa00\n'),
}


@pytest.mark.parametrize("how", EXPORTS)
def test_a_csv_export(bench, how):
    [found] = bench.read_capture(path=put(bench, "A.CSV", EXPORTS[how])).data["channels"]
    assert (found["unit"], found["maximum"]) == ("V", 1.5)
    assert found["frequency_hz"] == pytest.approx(200)


DOUBTFUL_EXPORTS = [
    (export("Time (µs),CH1").encode("cp1252"), "not UTF-8.*CSV UTF-8"),
    (export("时间(毫秒),CH1").encode("gbk"), "not UTF-8.*CSV UTF-8"),
    (export("Time (min),CH1"), r"unknown unit in `Time \(min\)`"),
    (export(row='{ms},"{mv:,}"'), "`1,500` on line 7, .* without thousands separators"),
    (in_german(export(row="{ms},")).replace(";\n", ";1.500\n"), "`1.500` on line 2"),
    (export(row='{ms},"{mv:,.1f}"'), "`1,500.0` on line 7, .* without thousands separators"),
    (in_german(export("CH1 (mV)", "{mv:.1f}")), "commas serve as decimal points"),
    (export(rows=50_000) + "Summe,1\n", "`Summe` on line 50002"),
]


@pytest.mark.parametrize(("content", "cause"), DOUBTFUL_EXPORTS, ids=range(len(DOUBTFUL_EXPORTS)))
def test_a_doubtful_csv_export_is_refused(bench, content, cause):
    error = bench.refuses("bad_capture", "read_capture", path=put(bench, "a.csv", content))
    assert re.search(cause, error.seen)


@saved_in_each_way
def test_a_vcd(bench, save):
    head = f"$comment {REMARK} $end\n$timescale 1 us $end\n$var wire 1 ! clk $end\n"
    changes = "".join(f"#{n * 5}\n\t{n % 2}! \n" for n in range(20))
    file = put(bench, "A.VCD", save(f"{head}$enddefinitions $end\n{changes}"))
    assert bench.read_capture(path=file).data["channels"][0]["frequency_hz"] == pytest.approx(1e5)
