"""Work out, by reading alone, what giving flash new content would change."""

import bisect
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from firmhand.bench.flash.rescue import Rescue
from firmhand.formats.images import Image
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import MemoryMap, Region, Segment, Span, differences, merged
from firmhand.model.probe import GENERIC_CHIP, Ability, Connection, Progress
from firmhand.model.target import Memory

_READ_STEP = 16 * 1024
# Reads grow while they find no difference. The first fits the smallest packet of a probe.
_GLANCE, _SHORT_STEP, _LONG_STEP = 60, 1024, 4096
_ECC_PAGE = 512


@dataclass(frozen=True)
class FlashPlan:
    wanted: tuple[Segment, ...]
    restored: tuple[Segment, ...]  # what an earlier, failed flash still owes
    present: tuple[Segment, ...]  # what was read of those same addresses
    changing: tuple[Span, ...]  # with what was left unread of a sector that differs
    sectors: tuple[Span, ...]  # those that must be erased
    sectors_spanned: int

    @property
    def spans(self) -> list[Span]:
        return merged(segment.span for segment in self.wanted)

    @property
    def neighbours(self) -> list[Span]:
        """Other bytes of the erased sectors, which have to be put back."""
        given = [segment.span for segment in (*self.wanted, *self.restored)]
        return [gap for sectors in merged(self.sectors) for gap in sectors.without(given)]

    def overwrites_data_in(self, area: Span, memory_map: MemoryMap) -> bool:
        for old in self.present:
            region = memory_map.region_at(old.start)
            if region and (shared := old.span.overlap(area)):
                parts = filter(None, (span.overlap(shared) for span in self.changing))
                if any(old.slice(part).strip(bytes([region.erased_byte])) for part in parts):
                    return True
        return False


def flash_of(connection: Connection, chip: str | None) -> list[Region]:
    connection.require(Ability.FLASH)
    regions = [r for r in connection.memory_map.of_kind("flash") if r.alias_of is None]
    if regions:
        return regions
    if connection.chip == GENERIC_CHIP and chip and chip.lower() != GENERIC_CHIP:
        raise FirmhandError(
            "inexact_chip",
            f"pyOCD does not know {chip} itself, and a near match may have "
            "another flash size or sector layout, so it is never used to flash.",
            f"Install its pack with `firmhand pack install {chip}`, then `disconnect` and "
            "`connect`; or give `configure` a `pack`, or `flm` and `ram`. Debugging works without.",
        )
    raise FirmhandError(
        "no_flash_algorithm",
        f"The chip is set to {connection.chip}, for which there is no flash algorithm.",
        "Give `configure` the real part as `chip`: it says what can be flashed, and if a pack or "
        "an FLM is missing.",
    )


def place_in_flash(image: Image, connection: Connection, chip: str | None) -> list[Segment]:
    """The image's segments at their addresses in flash proper, or an error if any lies outside."""
    flash = flash_of(connection, chip)
    memory_map = connection.memory_map
    placed = []
    for segment in image.segments:
        region = memory_map.region_at(segment.start)
        if region and region.alias_of is not None:
            segment = Segment(segment.start - region.span.start + region.alias_of, segment.data)
        elif image.elf and region and region.kind == "ram" and not any(segment.data):
            continue  # a buffer whose section lacks NOLOAD
        if outside := next(segment.span.without(each.span for each in flash), None):
            raise outside_flash(
                f"There is data for {outside} in {image.name}",
                flash,
                in_ram=bool(region and region.kind == "ram"),
            )
        placed.append(segment)
    if not placed:
        raise outside_flash(f"All of {image.name} is in RAM", flash, in_ram=True)
    return placed


def outside_flash(what: str, flash: Sequence[Region], *, in_ram: bool = False) -> FirmhandError:
    return FirmhandError(
        "outside_flash",
        f"{what}, outside the chip's flash ({', '.join(map(str, merged(r.span for r in flash)))}).",
        "That is RAM: give its section a load address in flash (AT>), or mark it NOLOAD."
        if in_ram
        else "Check the address, the linker script's origin and size, and `chip`.",
    )


def erased(span: Span, flash: Sequence[Region]) -> list[Segment]:
    if outside := next(span.without(region.span for region in flash), None):
        raise outside_flash(f"The range includes {outside}", flash)
    return [
        Segment(part.start, bytes([region.erased_byte]) * part.length)
        for region in flash
        if (part := region.span.overlap(span))
    ]


def fitted(span: Span, memory: Memory, memory_map: MemoryMap) -> Span:
    """The part of a declared flash that is there: pyOCD's map is often that of a larger sibling."""
    region = memory_map.region_at(span.start)
    if region and not region.erased_is_readable:
        return span

    def is_missing(sector: Span) -> bool:
        try:
            memory.read(sector.start, 4)
        except Unreadable:
            return True
        return False

    sectors = list(sectors_under(span, memory_map))
    there = bisect.bisect_left(sectors, True, key=is_missing)
    return Span(span.start, sectors[there - 1].end) if there else span


def sectors_under(span: Span, memory_map: MemoryMap) -> Iterator[Span]:
    for region in memory_map.of_kind("flash"):
        if part := region.span.overlap(span):
            first = part.start - (part.start - region.span.start) % region.sector_size
            for start in range(first, part.end, region.sector_size):
                yield Span(start, min(start + region.sector_size, region.span.end))


def read_flash(
    memory: Memory,
    memory_map: MemoryMap,
    spans: Sequence[Span],
    progress: Progress,
    deadline: Deadline | None = None,
) -> list[Segment]:
    total, done = sum(span.length for span in spans), 0
    segments = []
    for span in spans:
        data = bytearray()
        for start in range(span.start, span.end, _READ_STEP):
            if deadline:
                deadline.check()
            progress((done + len(data)) / total)
            data += _read(memory, memory_map, Span(start, min(start + _READ_STEP, span.end)))
        segments.append(Segment(span.start, bytes(data)))
        done += span.length
    return segments


def _read(memory: Memory, memory_map: MemoryMap, span: Span) -> bytes:
    region = memory_map.region_at(span.start)
    if region and not region.erased_is_readable:
        return _read_unless_erased(memory, region, span)
    try:
        return memory.read(span.start, span.length)
    except Unreadable as error:
        raise explain_unreadable(error, memory, memory_map) from None


def _read_unless_erased(memory: Memory, region: Region, span: Span) -> bytes:
    """On an LPC55 an erased page fails its ECC check."""
    data = b""
    for start in range(span.start - span.start % _ECC_PAGE, span.end, _ECC_PAGE):
        part = Span(max(start, span.start), min(start + _ECC_PAGE, span.end))
        try:
            data += memory.read(part.start, part.length)
        except Unreadable:
            data += bytes([region.erased_byte]) * part.length
    return data


def explain_unreadable(error: Unreadable, memory: Memory, memory_map: MemoryMap) -> FirmhandError:
    """Tell a locked chip from one with less flash than its name says, and from a plain hole."""
    region = memory_map.region_at(error.address)
    if region is None or region.kind != "flash":
        return error
    if not region.erased_is_readable:
        return Unreadable(error.address, "this chip's flash faults where it is erased")
    try:
        memory.read(region.span.start, 4)
    except Unreadable:
        return FirmhandError(
            "chip_locked",
            f"The core answers, but its flash at 0x{error.address:08x} cannot be read: the chip "
            "has read protection on.",
            "Unlocking erases the whole chip, so it is left to a person: ask your user to run "
            "`firmhand unlock`.",
        )
    return FirmhandError(
        "outside_flash",
        f"Flash at 0x{error.address:08x} cannot be read, though the start of flash can: this "
        "chip has less flash than its target, pack or FLM says, or that part is protected.",
        "Check `chip` against the marking on the part, and the size of the image.",
    )


def _compare(
    new: Segment, memory: Memory, memory_map: MemoryMap, needs_detail: Callable[[Span], bool]
) -> Iterator[tuple[Segment, list[Span]]]:
    """Each piece read, and what changes. One difference dooms a sector, so its rest is skipped."""
    at, end, equal_reads = new.start, new.span.end, 0
    while at < end:
        step = _SHORT_STEP if equal_reads == 1 else _LONG_STEP
        piece = Span(at, min(at - at % step + step, end))
        if not equal_reads and not needs_detail(piece):
            piece = Span.at(at, min(_GLANCE, piece.length))
        old = Segment(at, _read(memory, memory_map, piece))
        changing = differences(Segment(at, new.slice(piece)), old.data)
        at, equal_reads = piece.end, 0 if changing else equal_reads + 1
        if changing:
            *_, sector = sectors_under(changing[-1], memory_map)
            if (rest := sector.overlap(Span(at, end))) and not needs_detail(rest):
                changing.append(rest)
                at = rest.end
        yield old, changing


def make_plan(
    wanted: Sequence[Segment],
    rescue: Rescue,
    memory: Memory,
    memory_map: MemoryMap,
    progress: Progress,
    deadline: Deadline,
    needs_detail: Callable[[Span], bool],
) -> FlashPlan:
    """`needs_detail` says where it matters just which bytes change, and what they held."""
    spans = [segment.span for segment in wanted]
    present, changing = list[Segment](), list[Span]()
    total, done = sum(span.length for span in spans), 0
    for new in wanted:
        for old, found in _compare(new, memory, memory_map, needs_detail):
            present.append(old)
            changing += found
            deadline.check()
            progress((done + old.start - new.start) / total)
        done += len(new.data)
    read = functools.partial(_read, memory, memory_map)
    restored = rescue.owed(read, memory_map, spans)
    damaged = [span for old in restored for span in differences(old, read(old.span))]
    to_erase = {
        sector for span in (*changing, *damaged) for sector in sectors_under(span, memory_map)
    }
    return FlashPlan(
        tuple(wanted),
        tuple(restored),
        tuple(present),
        tuple(merged(changing)),
        tuple(sorted(to_erase)),
        len({sector for span in spans for sector in sectors_under(span, memory_map)}),
    )
