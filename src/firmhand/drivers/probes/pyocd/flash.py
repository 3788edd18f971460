"""pyOCD's memory maps and flash algorithms."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from pyocd.core.exceptions import TransferFaultError
from pyocd.core.target import Target
from pyocd.flash.loader import FlashLoader

from firmhand.drivers.packs.regions import BroughtFlash
from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.batches import batches, size_of
from firmhand.drivers.probes.core_state import believed
from firmhand.drivers.probes.pyocd.failures import reset_under_way
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import MemoryMap, Region, Segment, Span, merged
from firmhand.model.probe import GENERIC_CHIP, Progress

_BATCH_BYTES = 64 * 1024
_WATCHED_BYTES = 1024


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


@contextlib.contextmanager
def watching_for_resets(session: Any) -> Iterator[None]:
    """pyOCD would wait out its time limit for an algorithm that is gone, and then blame it."""
    target = session.target

    def state() -> Target.State:
        if (dhcsr := believed(target.read32(reg.DHCSR))) & reg.S_RESET_ST:
            raise reset_under_way()
        return Target.State.HALTED if dhcsr & reg.S_HALT else Target.State.RUNNING

    def watched(wait: Callable[..., int]) -> Callable[..., int]:
        def waiting(timeout: float | None = None) -> int:
            target.get_state = state  # only here: some chips' set-up resets them on purpose
            try:
                return wait(timeout)
            finally:
                del target.get_state

        return waiting

    flashes = {each.flash for each in target.memory_map if each.is_flash and each.flash}
    for flash in flashes:
        flash.wait_for_completion = watched(flash.wait_for_completion)
    try:
        yield
    finally:
        for flash in flashes:
            del flash.wait_for_completion


def program(session: Any, sectors: Sequence[Segment], progress: Progress) -> None:
    borders = _borders(session, sectors)
    before = [_read_if_there(session, span) for span in borders]
    _program_in_batches(session, sectors, progress)
    for span, content in zip(borders, before, strict=True):
        if _read_if_there(session, span) != content:
            raise FirmhandError(
                "wrong_algorithm",
                f"The flash algorithm also changed {span}, outside the sectors that it was given: "
                "its sector sizes are not this chip's, and what was there is lost.",
                "Use the pack or FLM of exactly this part, then flash all of its images again.",
            )


def _borders(session: Any, sectors: Sequence[Segment]) -> list[Span]:
    """Flash next to the sectors, which the wrong algorithm from a user's file may erase too."""
    changing = merged(sector.span for sector in sectors)
    around = merged(Span(s.start - _WATCHED_BYTES, s.end + _WATCHED_BYTES) for s in changing)
    return [
        part
        for region in session.target.memory_map
        if region.is_flash and isinstance(region.flash, BroughtFlash) and not region.alias
        for span in around
        if (inside := span.overlap(Span.at(region.start, region.length)))
        for part in inside.without(changing)
    ]


def _read_if_there(session: Any, span: Span) -> bytes | None:
    try:
        return bytes(session.target.read_memory_block8(span.start, span.length))
    except TransferFaultError:
        return None


def _program_in_batches(session: Any, sectors: Sequence[Segment], progress: Progress) -> None:
    total, done = size_of(sectors), 0
    for batch in batches(sectors, _BATCH_BYTES):
        _program_batch(session, batch, _scaled(progress, done / total, size_of(batch) / total))
        done += size_of(batch)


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
            blank.append(sector.span)
    _erase(session, blank)
    if len(blank) < len(sectors):
        loader.commit()
    progress(1.0)


def _erase(session: Any, sectors: Sequence[Span]) -> None:
    """pyOCD's eraser rounds an address down to a multiple of the sector's size."""
    flash = None
    for span in sectors:
        flash = session.target.memory_map.get_region_for_address(span.start).flash
        flash.init(flash.Operation.ERASE)  # which ends another region's algorithm
        for address in range(span.start, span.end, flash.get_sector_info(span.start).size):
            flash.erase_sector(address)
    if flash:
        flash.cleanup()


def _pages_with_content(session: Any, sector: Segment) -> list[Segment]:
    """Flash with ECC takes one write per erase, so a blank page has to stay unwritten."""
    region = session.target.memory_map.get_region_for_address(sector.start)
    size = region.flash.get_page_info(sector.start).size
    pages = [
        Segment(sector.start + offset, sector.data[offset : offset + size])
        for offset in range(0, len(sector.data), size)
    ]
    return [page for page in pages if page.data.strip(bytes([region.erased_byte_value]))]
