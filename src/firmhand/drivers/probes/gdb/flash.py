"""Flash through a GDB server's vFlash packets."""

from collections.abc import Iterator, Sequence

from firmhand.drivers.probes.batches import batches, size_of
from firmhand.drivers.probes.gdb.link import Link, quoted
from firmhand.drivers.probes.gdb.servers import Server
from firmhand.formats.gdb_packets import escape
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import MemoryMap, Segment, merged
from firmhand.model.probe import Progress

_BATCH_BYTES = 32 * 1024  # the server is silent until a batch is done
_BATCH_TIMEOUT_S = 28.0
_HEADER_BYTES = 32
_PAGE_BYTES = 512  # no smaller than the unit that any flash is written in


def program(
    link: Link, sectors: Sequence[Segment], server: Server, known: MemoryMap, progress: Progress
) -> None:
    """Pages `known` to be blank stay unwritten: flash with ECC takes one write per erase."""
    skippable = MemoryMap() if server.erases == "where written" else known
    total, done = size_of(sectors), 0
    step = (link.packet_bytes - _HEADER_BYTES) // 16 * 8  # every byte may need an escape
    for batch in batches(sorted(sectors, key=lambda sector: sector.start), _BATCH_BYTES):
        progress(done / total)
        for span in merged(sector.span for sector in batch):
            _do(link, "erase", f"vFlashErase:{span.start:x},{span.length:x}")
            progress(done / total)
        pages = [page for sector in batch for page in _pages(sector, skippable)]
        for page in pages:
            for offset in range(0, len(page.data), step):
                data = escape(page.data[offset : offset + step])
                _do(link, "write", f"vFlashWrite:{page.start + offset:x}:", data)
            progress(done / total)
        if pages or server.erases != "at once":  # OpenOCD 0.12 crashes with nothing to write
            _do(link, "write", "vFlashDone")
        done += size_of(batch)
    progress(1.0)


def _pages(sector: Segment, skippable: MemoryMap) -> Iterator[Segment]:
    region = skippable.region_at(sector.start)
    for offset in range(0, len(sector.data), _PAGE_BYTES):
        data = sector.data[offset : offset + _PAGE_BYTES]
        if not region or data.strip(bytes([region.erased_byte])):
            yield Segment(sector.start + offset, data)


def _do(link: Link, verb: str, request: str, binary: bytes = b"") -> None:
    if (reply := link.ask(request, binary, _BATCH_TIMEOUT_S)) != b"OK":
        raise FirmhandError(
            "flash_failed",
            f"The GDB server did not {verb} the flash, saying {quoted(reply)}.",
            "Its own log has the reason. Check that the flash is not write-protected.",
        )
