"""ELF core files for 32-bit Arm, laid out as GDB reads them, with notes of our own beside."""

import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from firmhand.formats.elf import ELF_MAGIC, MAX_ELF_BYTES
from firmhand.model.bounds import byte_size
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import ADDRESS_SPACE, Segment
from firmhand.model.target import FPU_REGISTERS, GENERAL_REGISTERS

FORMAT_VERSION = 1

_HEADER = struct.Struct("<16sHHIIIIIHHHHHH")
_PROGRAM_HEADER = struct.Struct("<8I")
_NOTE_HEADER = struct.Struct("<III")
_WORD = struct.Struct("<I")
_IDENTITY = (ELF_MAGIC + b"\x01\x01\x01").ljust(16, b"\0")  # 32-bit, little-endian, version 1
_ET_CORE, _EM_ARM, _EABI_5 = 4, 40, 0x0500_0000
_PT_LOAD, _PT_NOTE, _READ_WRITE_EXECUTE = 1, 4, 7
_NT_PRSTATUS, _NT_ARM_VFP, _NT_GDB_TDESC = 1, 0x400, 0xFF00_0000
_PRSTATUS = struct.Struct("<24xI44x17I8x")  # the thread's number, then r0 to pc and xPSR
_VFP = struct.Struct("<32I128xI")  # with room for d16 to d31, which no Cortex-M has
# GDB goes by the type alone of a note whose owner it does not know, so ours avoid all of its.
_OWNER = b"FIRMHAND"
_VERSION, _MANIFEST, _ATTACHMENT, _CHECKSUM = range(0x4648_0001, 0x4648_0005)
_XPSR_NUMBER_IN_GDB = 25

Registers = Mapping[str, int]


@dataclass(frozen=True)
class CoreFile:
    segments: Sequence[Segment]
    manifest: bytes
    attachments: Sequence[bytes]


def is_core_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _is_core(file.read(_HEADER.size))


def pack(core: CoreFile, threads: Sequence[Registers]) -> bytes:
    """`threads` is only for GDB, which shows the first as the current one."""
    notes = b"".join(
        [
            _note(_OWNER, _VERSION, _WORD.pack(FORMAT_VERSION)),
            *_notes_for_gdb(threads),
            _note(_OWNER, _MANIFEST, core.manifest),
            *(_note(_OWNER, _ATTACHMENT, zlib.compress(each, 1)) for each in core.attachments),
        ]
    )
    parts = [
        (_PT_NOTE, 0, notes),
        *((_PT_LOAD, segment.start, segment.data) for segment in core.segments),
        (_PT_NOTE, 0, _note(_OWNER, _CHECKSUM, bytes(_WORD.size))),
    ]
    layout = (_HEADER.size, 0, _EABI_5, _HEADER.size, _PROGRAM_HEADER.size, len(parts), 0, 0, 0)
    content = bytearray(_HEADER.pack(_IDENTITY, _ET_CORE, _EM_ARM, 1, 0, *layout))
    offset = _HEADER.size + len(parts) * _PROGRAM_HEADER.size
    for kind, address, data in parts:
        in_memory = (len(data), _READ_WRITE_EXECUTE, 1) if kind == _PT_LOAD else (0, 0, 4)
        content += _PROGRAM_HEADER.pack(kind, offset, address, address, len(data), *in_memory)
        offset += len(_padded(data))
    content += b"".join(_padded(data) for _, _, data in parts)
    content[-_WORD.size :] = _checksum(content)
    return bytes(content)


def unpack(content: bytes, name: str) -> CoreFile:
    """`name` is what messages call it."""
    if not _is_core(content):
        raise bad_dump(name, "is not an ELF core file" if content else "is empty")
    try:
        segments, notes = _parse(content)
        if not notes[_VERSION]:
            raise bad_dump(name, "is a core file that firmhand did not write", "Open it with GDB.")
        (version,) = _WORD.unpack(notes[_VERSION][0])
        if version > FORMAT_VERSION:
            newer = f"has format {version}, and this firmhand reads only up to {FORMAT_VERSION}"
            raise bad_dump(name, newer, "Upgrade firmhand.")
        if content[-_WORD.size :] != _checksum(content):
            raise bad_dump(name, "is damaged: its checksum is wrong")
        (manifest,) = notes[_MANIFEST]
        return CoreFile(segments, manifest, _inflated(notes[_ATTACHMENT], name))
    except (struct.error, zlib.error, ValueError):
        raise bad_dump(name, "is truncated or damaged") from None


def bad_dump(name: str, problem: str, next_step: str = "") -> FirmhandError:
    again = "Give a whole, unchanged copy of a file that `save_dump` wrote."
    return FirmhandError("bad_dump", f"{name} {problem}.", next_step or again)


def _is_core(content: bytes) -> bool:
    return content.startswith(ELF_MAGIC) and content[16:18] in (b"\4\0", b"\0\4")


def _parse(content: bytes) -> tuple[list[Segment], dict[int, list[bytes]]]:
    identity, _, machine, _, _, table, _, _, _, _, entries, *_ = _HEADER.unpack_from(content)
    segments = []
    notes: dict[int, list[bytes]] = {_VERSION: [], _MANIFEST: [], _ATTACHMENT: []}
    unclaimed = len(content)  # so that a small file cannot name the same bytes many times over
    for index in range(entries if (identity, machine) == (_IDENTITY, _EM_ARM) else 0):
        entry = _PROGRAM_HEADER.unpack_from(content, table + index * _PROGRAM_HEADER.size)
        kind, offset, address, _, size, *_ = entry
        unclaimed -= size
        if offset + size > len(content) or address + size > ADDRESS_SPACE or unclaimed < 0:
            raise ValueError
        data = content[offset : offset + size]
        if kind == _PT_LOAD:
            segments.append(Segment(address, data))
        elif kind == _PT_NOTE:
            for number, description in _our_notes(data):
                notes.setdefault(number, []).append(description)
    return segments, notes


def _our_notes(data: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position < len(data):
        owner_size, size, kind = _NOTE_HEADER.unpack_from(data, position)
        owner = position + _NOTE_HEADER.size
        start = owner + owner_size + -owner_size % 4
        if data[owner : owner + owner_size] == _OWNER + b"\0":
            yield kind, data[start : start + size]
        position = start + size + -size % 4


def _inflated(attachments: Sequence[bytes], name: str) -> list[bytes]:
    whole, room = [], MAX_ELF_BYTES
    for packed in attachments:
        inflater = zlib.decompressobj()
        whole.append(inflater.decompress(packed, room + 1))
        room -= len(whole[-1])
        if room < 0:
            raise bad_dump(name, f"unpacks to more than the limit of {byte_size(MAX_ELF_BYTES)}")
        if not inflater.eof:
            raise ValueError
    return whole


def _notes_for_gdb(threads: Sequence[Registers]) -> Iterator[bytes]:
    has_fpu = any("fpscr" in registers for registers in threads)
    for number, registers in enumerate(threads, 1):
        general = [registers.get(name, 0) for name in (*GENERAL_REGISTERS, "xpsr")]
        yield _note(b"CORE", _NT_PRSTATUS, _PRSTATUS.pack(number, *general))
        if has_fpu:
            floating = _VFP.pack(*(registers.get(name, 0) for name in FPU_REGISTERS))
            yield _note(b"LINUX", _NT_ARM_VFP, floating)
    yield _note(b"GDB", _NT_GDB_TDESC, _target_description(has_fpu).encode() + b"\0")


def _target_description(has_fpu: bool) -> str:
    """Without it GDB assumes an A-profile core, and cannot unwind exception frames."""
    types = {"sp": "data_ptr", "pc": "code_ptr"}
    general = "".join(
        f'<reg name="{name}" bitsize="32" type="{types.get(name, "uint32")}"/>'
        for name in GENERAL_REGISTERS
    )
    doubles = "".join(f'<reg name="d{n}" bitsize="64" type="ieee_double"/>' for n in range(16))
    fpu = f'<feature name="org.gnu.gdb.arm.vfp">{doubles}<reg name="fpscr" bitsize="32"/></feature>'
    return (
        '<?xml version="1.0"?><target><architecture>arm</architecture>'
        f'<feature name="org.gnu.gdb.arm.m-profile">{general}'
        f'<reg name="xpsr" bitsize="32" regnum="{_XPSR_NUMBER_IN_GDB}"/></feature>'
        f"{fpu if has_fpu else ''}</target>"
    )


def _note(owner: bytes, kind: int, description: bytes) -> bytes:
    header = _NOTE_HEADER.pack(len(owner) + 1, len(description), kind)
    return header + _padded(owner + b"\0") + _padded(description)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _checksum(content: bytes | bytearray) -> bytes:
    return _WORD.pack(zlib.crc32(content[: -_WORD.size]))
