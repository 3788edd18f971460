"""read_memory"""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

from firmhand.config.paths import write_atomically
from firmhand.config.values import AnyCase
from firmhand.firmware.peripherals.decoding import some
from firmhand.firmware.peripherals.guard import Gathered, touches_devices
from firmhand.firmware.peripherals.known_places import Skipped
from firmhand.formats.images import as_intel_hex
from firmhand.model.effects import Effect
from firmhand.model.groups import MCU
from firmhand.model.memory import Segment, Span, is_device
from firmhand.model.text import count, in_quotes, printable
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
from firmhand.ops.mcu.locations import Located, locate
from firmhand.ops.mcu.reading import (
    read_around,
    read_despite_effect,
    read_span,
    unguarded_warning,
    zeros_of_sleep,
)
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Subject

MAX_READ_BYTES = 32 << 20
MAX_SHOWN_BYTES = 4096
_DEFAULT_LENGTH = 64
_PREVIEW_BYTES = 64
_ROW_BYTES = 16
_LISTED = 12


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
class Part:
    address: int
    hex: str


@dataclass(frozen=True)
class MemoryRead(Result):
    address: int
    length: int
    hex: str | None  # None when the bytes are in the file, or in `parts`
    file: str | None
    found_at: list[int] | None
    parts: list[Part]  # what was read, where some of the range was skipped
    skipped: list[Skipped]
    lines: list[str]

    def text(self) -> str:
        return "\n".join(self.lines)


@operation(Effect.READ, groups=MCU)
def read_memory(
    subject: Subject,
    at: Annotated[Location, AT],
    length: Annotated[Length | None, doc("In bytes. Default: the symbol's size, or 64.")] = None,
    *,
    width: Annotated[Width | None, doc("Access size: 8, 16 or 32 bits.")] = None,
    format: Annotated[
        Literal["dump", "text", "bin", "hex"], AnyCase, doc("bin and hex (Intel HEX) save a file.")
    ] = "dump",
    find: Annotated[
        str | None, doc('Bytes ("de ad"), a word ("0xdeadbeef") or "text:WORDS".')
    ] = None,
    path: Annotated[PathText | None, doc("A new file in the project.")] = None,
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
    gathered, notes = _read(subject, located, span, width)
    segments, is_whole = gathered.segments, not gathered.skipped
    data = b"".join(segment.data for segment in segments)
    lines, found = [located.warning], None
    if needle is not None:
        found, verdict = _search(segments, needle, span)
        lines.append(verdict)
    elif format == "text" and segments:
        text = segments[0].data[:MAX_SHOWN_BYTES].partition(b"\0")[0]
        shown = in_quotes(text.decode(errors="backslashreplace"))
        lines.append(f"0x{segments[0].start:08x}: {shown}")
    else:
        for each in segments[:1] if export else segments:
            unit = width or (4 if on_device and not (each.start | len(each.data)) % 4 else 1)
            lines += _rows(each.start, each.data[:_PREVIEW_BYTES] if export else each.data, unit)
    if export:
        export.touch(exist_ok=False)
        try:
            write_atomically(
                export, as_intel_hex(segments) if format == "hex" else _filled(span, segments)
            )
        except OSError:
            export.unlink()
            raise
        amount = f"All {span.length:,}" if is_whole else f"{len(data):,}"
        holes = "" if is_whole or format == "hex" else ", with zeros for the rest"
        lines.append(f"{amount} bytes of {span} are in {subject.call.shown(export)}{holes}.")
    lines += [*_skipped_lines(gathered.skipped), *notes]
    lines += [] if any(data) else zeros_of_sleep(subject)
    return MemoryRead(
        span.start,
        span.length,
        data.hex() if is_whole and span.length <= MAX_SHOWN_BYTES else None,
        str(export) if export else None,
        found,
        [] if is_whole or export else [Part(each.start, each.data.hex()) for each in segments],
        gathered.skipped,
        list(filter(None, lines)),
    )


def _read(
    subject: Subject, located: Located, span: Span, width: int | None
) -> tuple[Gathered, list[str]]:
    if located.named and span == located.named.register.span and width in (None, span.length):
        data, notes = read_despite_effect(subject, located.named)
    elif touches_devices(span):
        return read_around(subject, span, width), [unguarded_warning(subject, span)]
    else:
        data, notes = read_span(subject, span, width), []
    return Gathered([Segment(span.start, data)], []), notes


def _filled(span: Span, segments: Sequence[Segment]) -> bytes:
    data = bytearray(span.length)
    for each in segments:
        data[each.start - span.start : each.span.end - span.start] = each.data
    return bytes(data)


def _skipped_lines(skipped: Sequence[Skipped]) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for each in skipped:
        place = f"{each.name} (0x{each.span.start:08x})" if each.name else str(each.span)
        by_reason.setdefault(each.why, []).append(place)
    return (f"Skipped, since {why}: {some(each, _LISTED)}" for why, each in by_reason.items())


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


def _search(segments: Sequence[Segment], needle: bytes, span: Span) -> tuple[list[int], str]:
    pattern = re.compile(b"(?=%b)" % re.escape(needle))
    every = (each.start + hit.start() for each in segments for hit in pattern.finditer(each.data))
    found = list(islice(every, 4 * _LISTED + 1))
    places = ", ".join(f"0x{address:08x}" for address in found)
    more = "" if (beyond := next(every, None)) is None else f", and more from 0x{beyond:08x}"
    verdict = f"are at {places}{more}" if found else f"are nowhere in {span}"
    return found, f"The bytes {needle[:32].hex(' ')} {verdict}."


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
