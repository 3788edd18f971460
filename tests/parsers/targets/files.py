"""Users' files: images, descriptions of chips, projects, logs and settings."""

import json
import lzma
import re
from pathlib import Path

import bincopy

from firmhand.agents.setup.chips import find_chips
from firmhand.agents.setup.folder import Folder
from firmhand.agents.setup.toolchains import find_builds
from firmhand.config import project
from firmhand.config.jsonc import parse_jsonc, rewritten
from firmhand.config.target_file import parse_boards
from firmhand.drivers.instruments.scpi.catalogue import SHIPPED, load_dialect
from firmhand.drivers.packs.algorithm import parse_algorithm
from firmhand.drivers.packs.layout import lay_out
from firmhand.drivers.packs.pack import Pack
from firmhand.firmware.event_recorder import Recorded
from firmhand.firmware.event_text import EventText
from firmhand.formats.build_output import read_output
from firmhand.formats.images import read_image
from firmhand.formats.keil import download, logs, projects
from firmhand.formats.scvd import read_scvd
from firmhand.formats.svd import read_svd
from firmhand.formats.svd.files import zipped
from firmhand.model.memory import Span
from firmhand.model.probe import ChipFiles
from tests.parsers.targets.elves import halted_scope
from tests.parsers.targets.stops import patched
from tests.parsers.targets.table import assert_harmless, folder, saved, target, text
from tests.support import packs, svds


def _records():
    binary = bincopy.BinFile()
    binary.add_binary(b"0123456789" * 2, 0x0800_FFF8)
    binary.add_binary(b"end", 0x0802_0000)
    binary.header, binary.execution_start_address = "app", 0x0800_0101
    return [binary.as_ihex(8), binary.as_srec(8)]


def _with_checksum(record):
    content = bytes.fromhex(record[2].decode())
    return b"%s%s%02X" % (record[1], record[2], -sum(content) - (record[1] != b":") & 0xFF)


@target(_records)
def hex_and_srec(data):
    """With the checksums made right, or nothing behind them would be reached."""
    data = re.sub(rb"(?m)^(:|S\d)((?:[0-9A-F]{2})+)[0-9A-F]{2}$", _with_checksum, data)
    read_image(saved("app.hex", data), "app.hex")


def _svd():
    values = svds.named_values(OFF="0", ANY="#1x")
    mode = svds.field("M%s", values, bitRange="[1:0]", dim=2, dimIncrement=2)
    flag = svds.field("F", lsb=8, msb=8, readAction="clear")
    control = svds.register("CR", "0x4", mode, flag, resetValue="0xF", access="read")
    data = svds.register("D%s", 8, dim=2, dimIncrement=4, dimIndex="A-B", size=16)
    cluster = svds.element("cluster", data, name="C[%s]", addressOffset=32, dim=2, dimIncrement=16)
    copy = svds.element("peripheral", derived_from="A", name="B", baseAddress="0x40001000")
    return svds.svd(svds.peripheral("A", 0x4000_0000, control, cluster), copy)


@target(lambda: [_svd(), zipped(_svd()), lzma.compress(_svd(), preset=0)])
def svd(data):
    device = read_svd(data, "chip.svd")
    for peripheral in device.peripherals[:4]:
        for register in peripheral.registers[:16]:
            assert_harmless(register.name, *(field.name for field in register.fields))
    device.find("A.CR.F")


@target(
    '<component_viewer><typedefs><typedef name="P" size="8"><member name="k" type="int16_t" '
    'offset="0"><enum name="a" value="-1"/><enum name="b"/></member><member name="f" type="float" '
    'offset="2+2" size="1"/></typedef></typedefs><events><group><component name="N" no="0x01"/>'
    '</group><event id="0x100 + 1" property="C" val1="P"><print cond="val1.k == P:k:b" value="no"/>'
    '<print value="%E[val1.k] %T[val1, P:f] %x[val2 >> 28] %I[val2] %t[val3] %S[val2] 5%%"/>'
    '</event><event id="0x102" value="%U[val1] %M[val1] %N[val1] %d[val2] %u[val4] %J[val1]"/>'
    "</events></component_viewer>"
)
def scvd(data):
    described, scope = read_scvd([saved("net.scvd", data)]), halted_scope()
    words = EventText(described, scope.memory, scope.program)
    for number in list(described.events)[:4]:
        for content in (b"", b"\xff" * 16, bytes(range(16))):
            assert_harmless(words.line(Recorded(number, 1, content, True, False), 1000))


@target(
    "<Project><Targets><Target><TargetName>App</TargetName><ToolsetNumber>0x4</ToolsetNumber>"
    "<TargetOption><TargetCommonOption><Device>STM32F103RC:cm3</Device><Cpu>IRAM(0x20000000,0xC000)"
    ' IROM(0x8000000-0x803FFFF) CPUTYPE("Cortex-M3")</Cpu><OutputDirectory>.\\out\\'
    "</OutputDirectory><OutputName>app</OutputName><FlashDriverDll>UL2CM3(-FO7)</FlashDriverDll>"
    "</TargetCommonOption><Utilities><Flash2>BIN\\UL2CM3.DLL</Flash2></Utilities></TargetOption>"
    "</Target></Targets></Project>"
)
def keil_project(data):
    for each in projects.read_targets(saved("app.uvprojx", data)):
        download.overreach(each)
        assert all(span.length >= 0 for span in (*each.rom, *each.ram))


@target(
    "make[1]: Entering directory '/src'\nIn file included from a.h:1,\n"
    "main.c:3:5: error: expected ';'\n    3 | int x\nmain.c:2:1: note: here\n"
    "/bin/ld: main.o: in function `main':\nmain.c:9:(.text+0x4): undefined reference to `f'\n"
    "make: *** [Makefile:4: all] Error 1\n",
    "error[E0308]: mismatched\n --> src/main.rs:2:5\n  |  ^^ expected\n"
    "ld.lld: error: undefined symbol: f\n>>> referenced by a.c:1 (a.c:1)\n"
    "CMake Error at CMakeLists.txt:3 (add):\n  no such\n",
    "Build target 'App'\n..\\a.c(3): warning:  #177-D: unused\n\"b.c\", line 4: Error: #20: no\n"
    '"app.axf" - 1 Error(s), 1 Warning(s).\nTarget not created.\nErase Failed!\n',
    raises=(),
)
def build_log(data):
    found = read_output(text(data), folder("empty"))
    assert_harmless(*map(str, [*found.errors, *found.warnings]))
    logs.latest_build(text(data))
    logs.download_problems(text(data))


@target(b"")
def flash_algorithm(data):
    content = packs.build_algorithm().read_bytes()
    used = [Span(*each.span()) for each in re.finditer(rb"(?s)[^\0](?:.{0,8}[^\0])*", content)]
    algorithm = parse_algorithm("main.flm", patched(content, used, data))
    assert sum(run.span.length for run in algorithm.sectors) == algorithm.span.length


def _pack_description():
    packs.write_pack(folder("pack"))
    return [packs.description()]


@target(_pack_description)
def pack_description(data):
    (path := folder("pack") / "Acme.ACME_DFP.pdsc").write_bytes(data)
    pack = Pack(path)
    for name, device in list(pack.devices.items())[:2]:
        lay_out(ChipFiles(name), pack, device).memory_map()


@target(
    '[boards.a]\nchip = "stm32f103rc"\nelf = ["a.elf"]\nconsole = "tcp://127.0.0.1:1"\n'
    'baud = "0x2580"\nbuild = { command = "make" }\nram = { at = 0x20000000, length = 16 }\n'
    'switches.reset = { relay = "tcp://127.0.0.1:2", channel = 1 }\n'
    '[instruments.b]\nkind = "scpi"\naddress = "127.0.0.1:3"\nlimits.ch1 = { voltage = 3.3 }\n'
)
def project_file(data):
    project.parse(project.ProjectConfig, text(data), Path("firmhand.toml"))


@target(
    '[[dev_hosts]]\nalias = "rack"\nip = "127.0.0.1"\nuser = "lab"\n[[dut]]\nalias = "a"\n'
    "dev_host = \"rack\"\n[dut.serial]\nport = 1\n[dut.target]\nlogin_prompt = 'name:\\s*$'\n"
    '[dut.uboot]\ninterrupt_char = "ctrl_x"\n[dut.relay]\ntype = "usb-relay"\nport = 2\n'
    "reset_ch = 3\n"
)
def target_file(data):
    parse_boards(text(data), Path(".target.toml"))


@target(lambda: [(SHIPPED / "siglent-spd3303x.toml").read_bytes()])
def scpi_dialect(data):
    load_dialect(saved("mine.toml", data))


@target('{\n  // why\n  "a": {"b": [1, "//",], /* c */ "e": null},\n  "servers": {},\n}\n', "")
def jsonc(data):
    document = parse_jsonc(text(data), Path("mcp.json"))
    wanted = document | {"servers": {"firmhand": [1]}, "added": True}
    written = parse_jsonc(rewritten(text(data), wanted), Path("mcp.json"))
    assert json.dumps(written) == json.dumps(wanted)


_BUILD_FILES = {
    "Makefile": "TARGET = app\nBUILD_DIR := out\nCFLAGS = -DSTM32F103xB -mcpu=cortex-m3\n",
    "CMakePresets.json": '{"configurePresets": [{"name": "a", "binaryDir": "${sourceDir}/b"},'
    ' {"name": "c", "inherits": ["a"]}]}',
    "platformio.ini": "[platformio]\ndefault_envs = a\n[env:a]\nextends = b\n[b]\nboard = x\n"
    "board_build.mcu = stm32f103c8\n",
    "Cargo.toml": '[package]\nname = "app"\n[dependencies]\ncortex-m = "0.7"\n',
    ".cproject": '<cproject><configuration name="Debug" artifactName="${ProjName}"/></cproject>',
}


@target(*(bytes([at]) + each.encode() for at, each in enumerate(_BUILD_FILES.values())), raises=())
def build_files(data):
    """What `init` reads. The first byte chooses the file."""
    name = list(_BUILD_FILES)[sum(data[:1]) % len(_BUILD_FILES)]
    (folder(name) / name).write_bytes(data[1:])
    if name == "CMakePresets.json":
        (folder(name) / "CMakeLists.txt").write_text("project(app)\n")
    found = Folder(folder(name))
    find_chips(found, find_builds(found))
