"""A linked ELF or AXF for Cortex-M, held in memory so that the linker can replace the file."""

import io
import struct
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_E_MACHINE

from firmhand.model.bounds import Unusable, byte_size, check_count, read_bounded
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import ADDRESS_SPACE, Segment, Span, merged
from firmhand.model.text import printable
from firmhand.model.typing_slips import no_file

ELF_MAGIC = b"\x7fELF"
MAX_ELF_BYTES = 512 << 20
MAX_SECTIONS = 20_000
MAX_SEGMENTS = 1000
# A run of zeros this long between sections is a hole in the layout, such as a settings page.
MIN_HOLE_BYTES = 256

_IDENTITY = struct.Struct("<4xBB12x2s")
_NOTE_HEADER = struct.Struct("<III")
_COMPRESSION_HEADER = struct.Struct("<II4x")
_ZLIB = 1
_NAME_BYTES = 1024
_GNU_BUILD_ID = 3
_BIG_ENDIAN = 2
_64_BIT = 2
_REBUILD = "Build it again, and name the file that the linker wrote."


@dataclass(frozen=True)
class Section:
    name: str
    kind: str  # "SHT_PROGBITS", "SHT_NOBITS" and so on
    flags: int
    span: Span  # where it is while the program runs
    offset: int
    link: int

    @property
    def is_allocated(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_ALLOC) and self.span.length > 0

    @property
    def is_code(self) -> bool:
        return self.is_allocated and bool(self.flags & SH_FLAGS.SHF_EXECINSTR)

    @property
    def is_writable(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_WRITE)

    @property
    def in_file(self) -> Span:
        empty = self.kind in ("SHT_NOBITS", "SHT_NULL")
        return Span.at(self.offset, 0 if empty else self.span.length)


@dataclass(frozen=True)
class BuildId:
    value: bytes
    address: int | None  # of `value` on the target; None where the note is not loaded


class ElfFile:
    def __init__(self, path: Path, content: bytes, modified_s: float) -> None:
        self.path = path
        self.content = content
        self.modified_s = modified_s
        self._check_identity()
        try:
            self._parse_headers(ELFFile(io.BytesIO(content)))
        except Unusable as problem:
            raise self._damaged(str(problem)) from None
        except (ELFError, ConstructError, ValueError, OverflowError) as error:
            raise self._damaged("is truncated or damaged: its headers cannot be read") from error
        extents = [
            *(section.in_file for section in self.sections),
            *(in_file for _, in_file in self._loads),
        ]
        needed = max((extent.end for extent in extents if extent.length), default=0)
        if needed > len(content):
            raise self._damaged(f"is truncated: it has {len(content):,} of {needed:,} bytes")
        if any(address + part.length > ADDRESS_SPACE for address, part in self._loads):
            raise self._damaged("is damaged: a segment ends past the 32-bit address space")
        # Headers can name the same bytes many times over.
        loaded = sum(part.length for _, part in self._loads)
        if max(loaded, sum(map(self._unpacked_size, self.sections))) > MAX_ELF_BYTES:
            raise self._damaged(f"unpacks to more than the limit of {byte_size(MAX_ELF_BYTES)}")

    @classmethod
    def read(cls, path: Path | str) -> Self:
        path = Path(path)
        try:
            modified_s = path.stat().st_mtime
            return cls(path, read_bounded(path, MAX_ELF_BYTES), modified_s)
        except Unusable as problem:
            raise FirmhandError(
                "bad_image", f"{_shown(path)} {problem}.", "Check that this is the firmware."
            ) from None
        except (FileNotFoundError, NotADirectoryError) as error:
            raise no_file(path, str(path), "Build the firmware, or correct the path.") from error
        except OSError as error:
            raise FirmhandError(
                "bad_image",
                f"{_shown(path)} cannot be read: {error.strerror}.",
                "Check its permissions, and that the build has finished.",
            ) from error

    @cached_property
    def load_segments(self) -> list[Segment]:
        """What belongs on the chip, by load address."""
        segments = [
            Segment(address + part.start - in_file.start, self._bytes(part))
            for address, in_file in self._loads
            for part in in_file.without(self._filler(in_file))
        ]
        return sorted(segments, key=lambda segment: segment.start)

    @cached_property
    def build_id(self) -> BuildId | None:
        for section in self.sections:
            if section.kind == "SHT_NOTE" or section.name.endswith(("build-id", "build_id")):
                for value in self._build_id_notes(section.in_file):
                    return BuildId(self._bytes(value), self._load_address(value.start))
        return None

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def data(self, section: Section) -> bytes:
        """A section's content, inflated if it was built with -gz."""
        stored = self._bytes(section.in_file)
        if not section.flags & SH_FLAGS.SHF_COMPRESSED:
            return stored
        try:
            method, size = _COMPRESSION_HEADER.unpack_from(stored)
            if method == _ZLIB:
                packed = stored[_COMPRESSION_HEADER.size :]
                if len(whole := zlib.decompressobj().decompress(packed, size + 1)) > size:
                    raise zlib.error("it is longer than its header says")
                return whole
        except (struct.error, zlib.error) as error:
            raise self._damaged(f"is damaged: {printable(section.name)} will not unpack") from error
        raise self._damaged("has sections compressed by another method than zlib")

    def _unpacked_size(self, section: Section) -> int:
        stored = section.in_file
        if section.flags & SH_FLAGS.SHF_COMPRESSED and stored.length >= _COMPRESSION_HEADER.size:
            return int(_COMPRESSION_HEADER.unpack_from(self.content, stored.start)[1])
        return stored.length

    def _check_identity(self) -> None:
        if not self.content.startswith(ELF_MAGIC):
            raise self._damaged("is not an ELF file" if self.content else "is empty")
        if len(self.content) < _IDENTITY.size:
            raise self._damaged("is truncated: it ends inside the ELF header")
        width, order, machine_bytes = _IDENTITY.unpack_from(self.content)
        machine = int.from_bytes(machine_bytes, "big" if order == _BIG_ENDIAN else "little")
        if machine == ENUM_E_MACHINE["EM_ARM"] and width != _64_BIT and order != _BIG_ENDIAN:
            return
        names = {number: name.removeprefix("EM_") for name, number in ENUM_E_MACHINE.items()}
        found = names.get(machine, f"machine type {machine}")
        bits = 64 if width == _64_BIT else 32
        endian = "big" if order == _BIG_ENDIAN else "little"
        raise FirmhandError(
            "wrong_architecture",
            f"{_shown(self.path)} is built for {found} ({bits}-bit, {endian}-endian), "
            "not for a little-endian Arm Cortex-M.",
            "Build it with a Cortex-M toolchain, such as arm-none-eabi-gcc.",
        )

    def _parse_headers(self, elf: ELFFile) -> None:
        if elf["e_type"] == "ET_REL":
            raise self._damaged("is an object file, which has not been linked")
        if elf["e_type"] == "ET_CORE":
            raise self._damaged("is a core dump, not a program")
        self.entry: int = elf["e_entry"]
        self._headers = [
            Span(0, elf["e_ehsize"]),
            Span.at(elf["e_phoff"], elf["e_phnum"] * elf["e_phentsize"]),
        ]
        check_count(elf.num_sections(), MAX_SECTIONS, "sections")
        check_count(elf.num_segments(), MAX_SEGMENTS, "segments")
        # Only the headers: pyelftools' own objects read as much as a file tells them to.
        segments = self._table(
            elf.structs.Elf_Phdr, elf["e_phoff"], elf["e_phentsize"], elf.num_segments()
        )
        sections = self._table(
            elf.structs.Elf_Shdr, elf["e_shoff"], elf["e_shentsize"], elf.num_sections()
        )
        if sections and elf.get_shstrndx() >= len(sections):
            raise ValueError("no section holds the names")
        names_at = sections[elf.get_shstrndx()]["sh_offset"] if sections else 0
        self._loads = [
            (segment["p_paddr"], Span.at(segment["p_offset"], segment["p_filesz"]))
            for segment in segments
            if segment["p_type"] == "PT_LOAD" and segment["p_filesz"]
        ]
        self.sections = [
            Section(
                self._name_at(names_at + section["sh_name"]),
                str(section["sh_type"]),
                section["sh_flags"],
                Span.at(section["sh_addr"], section["sh_size"]),
                section["sh_offset"],
                section["sh_link"],
            )
            for section in sections
        ]

    def _table(self, entry: Any, start: int, step: int, length: int) -> list[Any]:
        if length and step < entry.sizeof():
            raise ValueError("its entries are too short")
        return [entry.parse(self._bytes(Span.at(start + n * step, step))) for n in range(length)]

    def _name_at(self, offset: int) -> str:
        name = self._bytes(Span.at(offset, _NAME_BYTES)).partition(b"\0")[0]
        return name.decode(errors="replace")

    @cached_property
    def _allocated_in_file(self) -> list[Span]:
        return merged(s.in_file for s in self.sections if s.is_allocated and s.in_file.length)

    def _filler(self, segment: Span) -> Iterator[Span]:
        """Parts of a segment that are no part of the program, and could overwrite a neighbour.

        Other bytes outside every section stay, since armlink leaves real data there.
        """
        sections = self._allocated_in_file
        first = bisect_right(sections, segment.start, key=lambda span: span.end)
        last = bisect_left(sections, segment.end, key=lambda span: span.start)
        for gap in segment.without(sections[first:last]):
            if any(gap.overlap(header) for header in self._headers):
                yield gap if sections else self._through_zeros(gap)
            elif sections and gap.length >= MIN_HOLE_BYTES and not any(self._bytes(gap)):
                yield gap

    def _through_zeros(self, segment: Span) -> Span:
        """The headers and their padding, in a file without sections to show where they end."""
        headers_end = max(header.end for header in self._headers)
        rest = self._bytes(Span(headers_end, segment.end)).lstrip(b"\0")
        return Span(segment.start, (segment.end - len(rest)) & ~3 if rest else segment.end)

    def _build_id_notes(self, notes: Span) -> Iterator[Span]:
        position = notes.start
        while position + _NOTE_HEADER.size <= notes.end:
            owner_size, size, kind = _NOTE_HEADER.unpack_from(self.content, position)
            owner = Span.at(position + _NOTE_HEADER.size, owner_size)
            value = Span.at(owner.end + -owner_size % 4, size)
            if kind == _GNU_BUILD_ID and self._bytes(owner) == b"GNU\0" and value.end <= notes.end:
                yield value
            position = value.end + -size % 4

    def _load_address(self, offset: int) -> int | None:
        return next(
            (address + offset - part.start for address, part in self._loads if offset in part), None
        )

    def _bytes(self, in_file: Span) -> bytes:
        return self.content[in_file.start : in_file.end]

    def _damaged(self, what: str) -> FirmhandError:
        return FirmhandError("bad_image", f"{_shown(self.path)} {what}.", _REBUILD)


def _shown(path: Path) -> str:
    return printable(str(path))
