"""pyOCD's memory maps and flash algorithms."""

from collections.abc import Sequence
from typing import Any, Literal

from pyocd.flash.eraser import FlashEraser
from pyocd.flash.loader import FlashLoader

from firmhand.model.memory import MemoryMap, Region, Segment, Span
from firmhand.model.probe import GENERIC_CHIP, Progress

# One erase of everything would leave a long silence, which cannot be told from a hang.
_BATCH_BYTES = 64 * 1024


def memory_map(session: Any) -> MemoryMap:
    if session.board.target_type == GENERIC_CHIP:
        return MemoryMap()  # pyOCD's map for it is the architecture's, and calls everything RAM
    regions = []
    for region in session.target.memory_map:
        if region.is_flash and region.flash is not None:
            parts = region.submap.regions if region.has_subregions else [region]
            regions += [_flash_region(region, part) for part in parts]
        else:
            kind: Literal["ram", "device", "rom"] = (
                "ram" if region.is_ram else "device" if region.is_device else "rom"
            )
            regions.append(Region(region.name, kind, Span.at(region.start, region.length)))
    return MemoryMap(tuple(regions))


def _flash_region(whole: Any, part: Any) -> Region:
    original = whole.alias
    return Region(
        whole.name,
        "flash",
        Span.at(part.start, part.length),
        sector_size=max(part.sector_size, part.page_size),
        erased_byte=whole.erased_byte_value,
        alias_of=original.start + part.start - whole.start if original else None,
        erased_is_readable=whole.are_erased_sectors_readable,
    )


def program(session: Any, sectors: Sequence[Segment], progress: Progress) -> None:
    total = sum(len(sector.data) for sector in sectors)
    done = 0
    batch: list[Segment] = []
    for number, sector in enumerate(sectors, 1):
        batch.append(sector)
        size = sum(len(each.data) for each in batch)
        if size >= _BATCH_BYTES or number == len(sectors):
            _program_batch(session, batch, _scaled(progress, done / total, size / total))
            done, batch = done + size, []


def _scaled(progress: Progress, start: float, share: float) -> Progress:
    return lambda fraction: progress(start + share * fraction)


def _program_batch(session: Any, sectors: Sequence[Segment], progress: Progress) -> None:
    loader = FlashLoader(
        session,
        progress=progress,
        chip_erase="sector",
        smart_flash=False,  # the caller has compared, and has filled in whole sectors
        trust_crc=False,
        keep_unwritten=False,
    )
    blank = []
    for sector in sectors:
        pages = _pages_with_content(session, sector)
        for page in pages:
            loader.add_data(page.start, page.data)
        if not pages:
            blank.append((sector.span.start, sector.span.end))
    if blank:
        FlashEraser(session, FlashEraser.Mode.SECTOR).erase(blank)
    if len(blank) < len(sectors):
        loader.commit()
    progress(1.0)


def _pages_with_content(session: Any, sector: Segment) -> list[Segment]:
    """Flash with ECC takes one write per erase, so a blank page has to stay unwritten."""
    region = session.target.memory_map.get_region_for_address(sector.start)
    size = region.flash.get_page_info(sector.start).size
    pages = [
        Segment(sector.start + offset, sector.data[offset : offset + size])
        for offset in range(0, len(sector.data), size)
    ]
    return [page for page in pages if page.data.strip(bytes([region.erased_byte_value]))]
