"""GDB's reads, writes and `load`, by the same ways as the operations'."""

import zlib

from firmhand.daemon.gdb.seat import Seat
from firmhand.formats.images import MAX_IMAGE_BYTES, Image
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import Segment, Span, is_device
from firmhand.ops.building.running import check_freshness
from firmhand.ops.call import Target
from firmhand.ops.mcu.flash_steps import (
    cautions,
    image_request,
    plan_image,
    ranges_text,
    write_image,
)
from firmhand.ops.mcu.reading import read_span
from firmhand.ops.mcu.writing import write_segment
from firmhand.ops.subject import Live

_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_ACCESS_WIDTHS = (1, 2, 4)


def read(target: Target, span: Span) -> bytes:
    """As much of its start as can be read: GDB asks again for the rest, and is then refused."""
    try:
        return read_span(Live(target), span)
    except Unreadable as error:
        if not span.start < error.address < span.end:
            raise
        return read_span(Live(target), Span(span.start, error.address))


def crc(target: Target, span: Span) -> int:
    """GDB's CRC-32 takes the highest bit first, which is zlib's seen in a mirror."""
    if span.length > MAX_IMAGE_BYTES:
        raise FirmhandError("bad_argument", f"{span} is too much to compare.")
    mirrored = zlib.crc32(read_span(Live(target), span).translate(_MIRRORED)) ^ 0xFFFF_FFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_MIRRORED), "big")


def write(seat: Seat, target: Target, segment: Segment) -> None:
    length = len(segment.data)
    width = length if length in _ACCESS_WIDTHS and not segment.start % length else None
    with seat.changing(target, Effect.WRITE):
        written = write_segment(target, segment, width)
    seat.diary.wrote(segment.span)
    if not written.ok:
        raise FirmhandError("verify_failed", written.text(), changed="")


class Load:
    """What GDB has sent of one `load`. Flash is not touched until all of it is known."""

    def __init__(self) -> None:
        self._in_flash: list[Segment] = []
        self._in_ram: list[Segment] = []
        self._size = 0

    def begin_block(self) -> None:
        """GDB names all its blocks first. Their other bytes are kept, so nothing is erased."""
        if self._in_flash:
            raise FirmhandError("bad_load", "An earlier `load` was cut off.", "Load again.")

    def add(self, segment: Segment) -> None:
        self._size += len(segment.data)
        if self._size > MAX_IMAGE_BYTES:
            raise FirmhandError("bad_load", f"A load has at most {MAX_IMAGE_BYTES >> 20} MiB.")
        self._in_flash.append(segment)

    def note_written(self, segment: Segment) -> None:
        """GDB loads RAM first, which the flash algorithm then uses for itself."""
        if not is_device(segment.start) and self._size < MAX_IMAGE_BYTES:
            self._size += len(segment.data)
            self._in_ram.append(segment)

    def finish(self, seat: Seat, target: Target) -> None:
        if not self._in_flash:
            raise FirmhandError(
                "bad_load", "GDB's port erases nothing on its own.", "Use `firmhand erase-flash`."
            )
        try:
            image = Image("what GDB loads", _joined(self._in_flash))
            with seat.changing(target, Effect.FLASH):
                plan = plan_image(target, image)
                target.permit(image_request(target, image, plan))
        except FirmhandError as error:
            raise error.after("Only RAM was written." if self._in_ram else error.changed) from None
        seat.has_moved = True
        seat.diary.note(
            f"loading {image.size:,} bytes, digest {image.digest}, to {ranges_text(plan.spans)}"
        )
        for caution in [*_staleness(target, image), *cautions(target, plan)]:
            seat.tell(caution)
            seat.diary.note(caution)
        write_image(target, image, plan)
        for segment in self._in_ram:
            write(seat, target, segment)


def _staleness(target: Target, image: Image) -> list[str]:
    """GDB does not say which file it loads. A person has named it, so it is not refused."""
    files = [target.call.bench.project / each.name for each in target.mcu.elves.sources_of(image)]
    return [note for file in files for note in check_freshness(target, file, refuse=False)]


def _joined(pieces: list[Segment]) -> tuple[Segment, ...]:
    runs: list[tuple[int, bytearray]] = []
    for piece in sorted(pieces, key=lambda each: each.start):
        if runs and runs[-1][0] + len(runs[-1][1]) == piece.start:
            runs[-1][1].extend(piece.data)
        else:
            runs.append((piece.start, bytearray(piece.data)))
    return tuple(Segment(start, bytes(data)) for start, data in runs)
