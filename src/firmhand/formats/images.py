"""Firmware images: ELF, AXF, Intel HEX, S-record and BIN."""

import hashlib
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import bincopy

from firmhand.formats.elf import ELF_MAGIC, ElfFile
from firmhand.formats.hex_records import read_records
from firmhand.model.bounds import Unusable, read_bounded
from firmhand.model.decoding import decoded, plain_lines
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import ADDRESS_SPACE, Segment
from firmhand.model.typing_slips import no_file

MAX_IMAGE_BYTES = 128 << 20
_ELF_SUFFIXES = (".elf", ".axf", ".out")
_HEX_SUFFIXES = (".hex", ".ihex", ".ihx")
_SREC_SUFFIXES = (".srec", ".s19", ".s28", ".s37", ".mot", ".sre")
_CONTAINERS = {b"UF2\n": "a UF2 file", b"DfuSe": "a DFU file", b"PK\x03\x04": "a zip archive"}
_HEAD_BYTES = 1024
_RECORD = re.compile(r"\s*[:S][0-9A-F]{8}[0-9A-F\s]{6}", re.IGNORECASE)
_EXPORT_AGAIN = "Build or export it again."


@dataclass(frozen=True)
class Image:
    name: str
    segments: tuple[Segment, ...]  # in order, and not overlapping
    elf: ElfFile | None = None

    def __post_init__(self) -> None:
        if not self.size:
            raise _bad(self.name, "holds nothing to flash")
        if self.segments[-1].span.end > ADDRESS_SPACE:
            raise _bad(self.name, "ends past the 32-bit address space")
        for first, second in itertools.pairwise(self.segments):
            if overlap := first.span.overlap(second.span):
                raise _bad(self.name, f"gives two contents for {overlap}")

    @property
    def size(self) -> int:
        return sum(len(segment.data) for segment in self.segments)

    @property
    def digest(self) -> str:
        sha = hashlib.sha256()
        for segment in self.segments:
            sha.update(str(segment.span).encode() + segment.data)
        return sha.hexdigest()[:12]


def read_image(
    path: Path, name: str, address: int | None = None, *, only_for_bin: bool = False
) -> Image:
    """`name` is what messages call it.

    A BIN needs `address`. Any other image must start there, unless it is given `only_for_bin`.
    """
    if not path.is_file():
        raise no_file(path, name, "Build it, or correct the path.")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    suffix = path.suffix.lower()
    if head.startswith(ELF_MAGIC) or suffix in _ELF_SUFFIXES:
        elf = ElfFile.read(path)
        image = Image(name, tuple(elf.load_segments), elf)
    else:
        try:
            content = read_bounded(path, MAX_IMAGE_BYTES)
            if suffix not in _HEX_SUFFIXES + _SREC_SUFFIXES and not _RECORD.match(decoded(head)):
                return _binary(path, name, address, content)
            image = Image(name, read_records(plain_lines(decoded(content))))
        except Unusable as problem:
            raise _bad(name, str(problem)) from None
    if not only_for_bin and address not in (None, image.segments[0].start):
        raise FirmhandError(
            "bad_argument",
            f"{name} carries its own addresses, from 0x{image.segments[0].start:08x}.",
            "Leave `address` out. To move the firmware, link it for the other address.",
        )
    return image


def as_intel_hex(segments: Iterable[Segment]) -> bytes:
    binary = bincopy.BinFile()
    for segment in segments:
        binary.add_binary(segment.data, segment.start)
    return str(binary.as_ihex(number_of_data_bytes=16)).encode()


def _binary(path: Path, name: str, address: int | None, content: bytes) -> Image:
    for magic, kind in _CONTAINERS.items():
        if content.startswith(magic) and path.suffix.lower() != ".bin":
            raise _bad(
                name, f"is {kind}", "Give the ELF, HEX, S-record or BIN that it was made of."
            )
    if address is None:
        raise FirmhandError(
            "address_needed",
            f"{name} is not an ELF, HEX or S-record file, and as a BIN it does not say where it "
            "belongs.",
            'Give `address`, such as "0x08000000", or flash the ELF.',
        )
    return Image(name, (Segment(address, content),))


def _bad(name: str, problem: str, next_step: str = _EXPORT_AGAIN) -> FirmhandError:
    return FirmhandError("bad_image", f"{name} {problem}.", next_step)
