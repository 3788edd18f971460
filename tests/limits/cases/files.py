"""Files that are neither XML nor captures."""

import json
import os
import struct
from pathlib import Path
from unittest import mock

from firmhand.agents.setup import cmake
from firmhand.agents.setup.folder import Folder, text_of
from firmhand.config.jsonc import parse_jsonc
from firmhand.config.loading import ProjectFiles
from firmhand.console.boot import saved
from firmhand.drivers.instruments.scpi.catalogue import load_dialect
from firmhand.drivers.packs.algorithm import read_algorithm
from firmhand.drivers.packs.pack import Pack
from firmhand.firmware.sources import Sources
from firmhand.formats import core_file, walking
from firmhand.formats.captures.files import read_capture_file
from firmhand.formats.elf import ElfFile
from firmhand.formats.images import read_image
from firmhand.formats.keil.projects import read_targets
from firmhand.formats.scripts.reader import parse_script, read_script
from firmhand.formats.scvd import read_scvd
from firmhand.formats.svd import read_svd
from firmhand.model.errors import FirmhandError
from tests.limits.inputs import elf, hex_of_bytes_at, sparse, written, zlib_zeros
from tests.limits.rows import GIB, MIB, case
from tests.support.labs import Lab

READERS = {
    "firmhand.toml": lambda path: ProjectFiles.read(path.parent),
    ".target.toml": lambda path: ProjectFiles.read(path.parent),
    "a.elf": ElfFile.read,
    "a.hex": lambda path: read_image(path, path.name),
    "a.core": lambda path: Lab(path.parent).backtrace(dump=path),
    "a.jlink": lambda path: read_script(path, path.name),
    "a.log": saved.load,
    "dialect.toml": load_dialect,
    "a.flm": read_algorithm,
    "a.svd": read_svd,
    "a.scvd": lambda path: read_scvd([path]),
    "a.uvprojx": read_targets,
    "a.pdsc": Pack,
    "a.csv": read_capture_file,
}
SETTINGS = "`firmhand.toml`, `.target.toml`, the user's and clients' settings"
IMAGE, LOG = "HEX, S-record or BIN", "A saved log, which is never unpacked"
SIZES = {
    "firmhand.toml": (SETTINGS, "config.reading:MAX_FILE_BYTES"),
    ".target.toml": (SETTINGS, "config.reading:MAX_FILE_BYTES"),
    "a.elf": ("ELF", "formats.elf:MAX_ELF_BYTES"),
    "a.hex": (IMAGE, "formats.images:MAX_IMAGE_BYTES"),
    "a.core": ("A dump", "bench.dumps.store:MAX_DUMP_BYTES"),
    "a.jlink": ("A script", "formats.scripts.reader:MAX_SCRIPT_BYTES"),
    "a.log": (LOG, "console.boot.saved:MAX_LOG_BYTES"),
    "dialect.toml": (
        "An instrument's dialect",
        "drivers.instruments.scpi.catalogue:MAX_FILE_BYTES",
    ),
    "a.flm": ("A flash algorithm", "drivers.packs.algorithm:MAX_FLM_BYTES"),
    "a.svd": ("An SVD: plain, `.xz` or `.zip`", "formats.svd.files:MAX_SVD_BYTES"),
    "a.scvd": ("An SCVD file", "formats.scvd:MAX_SCVD_BYTES"),
    "a.uvprojx": ("A Keil or STM32CubeIDE project", "formats.keil.xml:MAX_FILE_BYTES"),
    "a.pdsc": ("A pack's files", "drivers.packs.pack:MAX_DESCRIPTION_BYTES"),
    "a.csv": ("A VCD or CSV", "formats.captures.limits:MAX_TEXT_BYTES"),
}

for name, (row, constant) in SIZES.items():

    def too_large(folder, limit, name=name):
        READERS[name](sparse(folder / name, limit + 1, b"1\n" * 4096))

    def no_plain_file(folder, _, name=name):
        """The last refusal is raised."""
        path, refusals = folder / name, []
        for make in (Path.mkdir, os.mkfifo, lambda path: path.symlink_to("/dev/zero")):
            make(path)
            try:
                READERS[name](path)
            except FirmhandError as error:
                refusals.append(error)
            path.rmdir() if path.is_dir() else path.unlink()
        assert len(refusals) == 3
        raise refusals[-1]

    case(row, constant)(too_large, f"size_of_{name}")
    case("A folder, FIFO or device in place of a file", says=name)(no_plain_file, f"kind_of_{name}")


def project(folder, text):
    return ProjectFiles(folder, text).parse()


@case("A project", "config.project:MAX_DEVICES")
def boards(folder, limit):
    project(folder, "".join(f"[boards.b{n}]\n" for n in range(limit + 1)))


@case("A project", "config.project:MAX_DEVICES")
def instruments(folder, limit):
    table = '[instruments.i{}]\nkind = "sigrok"\naddress = "demo"\n'
    project(folder, "".join(map(table.format, range(limit + 1))))


@case("A TOML key", "model.toml_text:MAX_KEY_PARTS")
def key_parts(folder, limit):
    project(folder, " . ".join((["a", '"b.c"', "'d'"] * limit)[: limit + 1]) + " = 1")


@case("A TOML key", "model.toml_text:MAX_KEY_PARTS")
def a_file_that_is_one_key(folder, _):
    project(folder, "a." * 500_000 + "a = 1")


@case("TOML and JSON nesting", says="nested too deeply")
def toml_nesting(folder, _):
    project(folder, "a = " + "[{b = " * 100_000)


@case("TOML and JSON nesting", says="nested too deeply")
def json_nesting(folder, _):
    parse_jsonc("[" * 200_000, folder / "mcp.json")


@case("ELF", "formats.elf:MAX_SECTIONS")
def elf_sections(folder, limit):
    ElfFile(folder, elf(sections=[(0, 0)] * (limit + 1)), 0)


@case("ELF", "formats.elf:MAX_SEGMENTS")
def elf_segments(folder, limit):
    ElfFile(folder, elf([(0, 0)] * (limit + 1)), 0)


@case("ELF", "formats.elf:MAX_ELF_BYTES")
def elf_that_loads_the_same_bytes_again(folder, limit):
    segments = [(n * MIB, MIB) for n in range(limit // MIB + 1)]
    read_image(written(folder / "a.elf", elf(segments, content=b"\1" * MIB)), "a.elf")


@case("ELF", "formats.elf:MAX_ELF_BYTES")
def elf_with_a_compressed_section(folder, limit):
    packed = struct.pack("<III", 1, limit + 1, 1) + zlib_zeros(limit)
    ElfFile(folder, elf(sections=[(0x800, len(packed))], content=packed), 0)


@case("ELF", says="will not unpack")
def elf_whose_compressed_section_lies(folder, _):
    packed = struct.pack("<III", 1, 100, 1) + zlib_zeros(GIB)
    file = ElfFile(folder, elf(sections=[(0x800, len(packed))], content=packed), 0)
    file.data(file.sections[0])


@case(IMAGE, "formats.hex_records:MAX_RUNS", cpu_s=5)
def hex_records_far_apart(folder, limit):
    addresses = range(0, 1 << 32, (1 << 32) // (limit + 1))[: limit + 1]
    read_image(written(folder / "a.hex", hex_of_bytes_at(addresses)), "a.hex")


@case("A dump", "bench.dumps.store:MAX_DUMP_BYTES", memory=1200 * MIB, cpu_s=20)
def dump_unpacked(folder, limit):
    with mock.patch("zlib.compress", return_value=zlib_zeros(limit)):
        content = core_file.pack(core_file.CoreFile([], b"{}", [b""]), [])
    READERS["a.core"](written(folder / "a.core", content))


for name, (row, constant, script) in {
    "commands": ("A script", "reader:MAX_STEPS", lambda n: "halt\n" * n),
    "line": ("A script", "reader:MAX_LINE_LETTERS", lambda n: "#" * n),
    "words": ("A script", "tcl:MAX_WORDS", lambda n: "mww" + " 0" * (n - 1)),
    "word": ("A script", "tcl:MAX_WORD_LETTERS", lambda n: f"set a {'b' * (n // 2)}\nset a $a$a!"),
    "waits": ("What a script does", "reader:MAX_WAIT_S", lambda n: "sleep 1000\n" * n),
    "steps": ("What a script does", "reader:MAX_INSTRUCTIONS", lambda n: f"h\ns {n}"),
    "range": ("What a script does", "command:MAX_RANGE_BYTES", lambda n: f"dump_image a 0 {n}"),
}.items():
    case(row, f"formats.scripts.{constant}")(
        lambda _, limit, script=script: parse_script(script(limit + 1), "a.cfg"), f"script_{name}"
    )


@case(LOG, "console.boot.saved:MAX_LOG_LINES")
def log_lines(folder, limit):
    saved.load(written(folder / "a.log", "a\n" * (limit + 1)))


@case(LOG, says="is compressed")
def gzipped_log(folder, _):
    saved.load(written(folder / "a.log.gz", b"\x1f\x8b\x08" + bytes(7) + zlib_zeros(GIB)[2:]))


@case("A build file that `init` reads", "agents.setup.folder:MAX_TEXT_BYTES")
def build_file(folder, limit):
    path, found = sparse(folder / "Makefile", limit + 1), Folder(folder)
    with found.reading(path):
        text_of(path)
    assert "passed over" in found.notes[0] and f"{limit // MIB} MiB" in found.notes[0]


@case("A build file that `init` reads")
def presets_that_share_their_parents(folder, _):
    presets = [{"name": str(n), "inherits": [str(n - 1)] * 2 if n else []} for n in range(60)]
    written(folder / "CMakePresets.json", json.dumps({"configurePresets": presets}))
    assert len(list(cmake._presets(folder))) == 60


@case("A search by `init` or `discover`", "formats.walking:MAX_ENTRIES")
def folder_search(folder, limit):
    """With a thousandth of the limit: making that many files would take seconds."""
    walking.MAX_ENTRIES = few = limit // 1000
    for number in range(few):
        (folder / str(number)).touch()
    (folder / "deeper").mkdir()
    (folder / "deeper" / "Makefile").touch()
    found = Folder(folder)
    assert not found.named("makefile") and f"{limit:,} files" in found.notes[0]


@case("A source file", "firmware.sources:MAX_SOURCE_BYTES")
def source_file(folder, limit):
    for size, text in ((100, "int a;"), (limit + 1, None)):
        path = sparse(folder / "a.c", size, b"int a;\n")
        assert Sources([folder]).line(str(path), 1, float("inf")).text == text
