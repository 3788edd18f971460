"""read_memory"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from firmhand.config.values import AnyCase
from firmhand.formats.images import as_intel_hex
from firmhand.model.effects import Effect
from firmhand.model.memory import Segment, Span, is_device
from firmhand.model.text import count, printable
from firmhand.ops.arguments import (
    AT,
    Length,
    Location,
    PathText,
    Width,
    bad_argument,
    doc,
)
from firmhand.ops.call import Call
from firmhand.ops.locations import locate
from firmhand.ops.reading import read_span
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Subject

MAX_READ_BYTES = 32 << 20
MAX_SHOWN_BYTES = 4096
_DEFAULT_LENGTH = 64
_PREVIEW_BYTES = 64
_ROW_BYTES = 16
_LISTED = 12
_ASLEEP = (
    "The core is asleep, and some chips then answer every read with zeros: "
    "`halt` it to be sure of these."
)


def _rows(address: int, data: bytes, width: int) -> Iterator[str]:
    previous, repeats = None, 0
    for offset in range(0, len(data), _ROW_BYTES):
        row = data[offset : offset + _ROW_BYTES]
        if row == previous and offset + _ROW_BYTES < len(data):
            repeats += 1
            continue
        if repeats:
            yield f"  ({count(repeats, 'more row')} the same)"
        previous, repeats = row, 0
        units = " ".join(row[at : at + width][::-1].hex() for at in range(0, len(row), width))
        letters = "".join(chr(byte) if 0x20 <= byte < 0x7F else "." for byte in row)
        yield f"0x{address + offset:08x}: {units}" + (f"  |{letters}|" if width == 1 else "")


@dataclass(frozen=True)
class MemoryRead(Result):
    address: int
    length: int
    hex: str | None  # None when the bytes are in the file, or were only searched
    file: str | None
    found_at: list[int] | None
    lines: list[str]

    def text(self) -> str:
        return "\n".join(self.lines)


@operation(Effect.READ)
def read_memory(
    subject: Subject,
    at: Annotated[Location, AT],
    length: Annotated[Length | None, doc("In bytes. Default: the symbol's size, or 64.")] = None,
    *,
    width: Annotated[Width | None, doc("Of each access and value: 8, 16 or 32 bits.")] = None,
    format: Annotated[
        Literal["dump", "text", "bin", "hex"], AnyCase, doc("bin and hex (Intel HEX) save a file.")
    ] = "dump",
    find: Annotated[
        str | None, doc('Search for bytes ("de ad"), a word ("0xdeadbeef") or "text:WORDS".')
    ] = None,
    path: Annotated[PathText | None, doc("A new file under the project to save to.")] = None,
) -> MemoryRead:
    """Read, search or export memory, also while the core runs. Over 4,096 bytes go to a file."""
    needle = None if find is None else _needle(find)
    located = locate(subject, at)
    on_device = is_device(located.address)
    span = located.span(length or located.size or (width or 4 if on_device else _DEFAULT_LENGTH))
    if span.length > MAX_READ_BYTES:
        raise bad_argument(f"At most {MAX_READ_BYTES >> 20} MiB can be read at once.")
    if width and (span.length % width or (on_device and span.start % width)):
        raise bad_argument(
            f"With that `width`, the range must be whole, aligned units of {width} bytes."
        )
    if path and format not in ("bin", "hex"):
        format = "hex" if path.lower().endswith((".hex", ".ihex")) else "bin"
    export = None
    if format in ("bin", "hex") or (span.length > MAX_SHOWN_BYTES and needle is None):
        export = _export_path(subject.call, path, span, "hex" if format == "hex" else "bin")
    data = read_span(subject, span, width)
    lines, found = [located.warning], None
    if needle is not None:
        found, lines = _search(data, needle, span, lines)
    elif format == "text":
        text = data[:MAX_SHOWN_BYTES].partition(b"\0")[0].decode(errors="backslashreplace")
        lines.append(f'0x{span.start:08x}: "{printable(text)}"')
    else:
        unit = width or (4 if on_device and not (span.start | span.length) % 4 else 1)
        lines += _rows(span.start, data[:_PREVIEW_BYTES] if export else data, unit)
    if export:
        with export.open("xb") as file:
            file.write(as_intel_hex([Segment(span.start, data)]) if format == "hex" else data)
        lines.append(f"All {span.length:,} bytes of {span} are in {subject.call.shown(export)}.")
    if not any(data) and subject.run == "sleeping":
        lines.append(_ASLEEP if subject.chip.lower().startswith("stm32") else "")
    return MemoryRead(
        span.start,
        span.length,
        data.hex() if span.length <= MAX_SHOWN_BYTES else None,
        str(export) if export else None,
        found,
        list(filter(None, lines)),
    )


def _needle(find: str) -> bytes:
    if find.startswith("text:") and len(find) > len("text:"):
        return find.removeprefix("text:").encode()
    word = find.strip().lower()
    try:
        if word.startswith("0x") and " " not in word:
            size = next(size for size in (1, 2, 4, 8, len(word)) if len(word) - 2 <= 2 * size)
            return int(word, 16).to_bytes(size, "little")
        needle = bytes.fromhex(word.replace("0x", ""))
    except ValueError:
        needle = find.encode()
    if not needle:
        raise bad_argument("`find` is empty.")
    return needle


def _search(
    data: bytes, needle: bytes, span: Span, lines: list[str]
) -> tuple[list[int], list[str]]:
    found: list[int] = []
    offset = data.find(needle)
    while offset >= 0 and len(found) <= 4 * _LISTED:
        found.append(span.start + offset)
        offset = data.find(needle, offset + 1)
    places = ", ".join(f"0x{address:08x}" for address in found)
    more = f", and more from 0x{span.start + offset:08x}" if offset >= 0 else ""
    verdict = f"are at {places}{more}" if found else f"are nowhere in {span}"
    return found, [*lines, f"The bytes {needle[:32].hex(' ')} {verdict}."]


def _export_path(call: Call, path: str | None, span: Span, suffix: str) -> Path:
    name = f"0x{span.start:08x}-{time.time_ns() // 1_000_000}.{suffix}"
    export = call.path(path) if path else call.bench.runtime / "exports" / name
    if not export.is_relative_to(call.bench.project):
        raise bad_argument(
            f"{printable(str(export))} is outside the project.", "Name a file under it."
        )
    if export.exists():
        raise bad_argument(f"{printable(call.shown(export))} exists already.", "Name a new file.")
    export.parent.mkdir(parents=True, exist_ok=True)
    return export
