"""Program flash with SEGGER's own algorithms."""

from collections.abc import Iterator, Sequence
from typing import Any

import pylink

from firmhand.drivers.probes.batches import size_of
from firmhand.drivers.probes.jlink.devices import Device
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment
from firmhand.model.probe import Progress
from firmhand.model.text import printable

_BATCH_BYTES = 64 * 1024
# By default a large download wipes the rest of its sectors, which may be larger than ours.
_KEEP_NEIGHBOURS = "SetFlashDLNoRMWThreshold = 0xFFFFFFFF"


def locked() -> FirmhandError:
    return FirmhandError(
        "chip_locked",
        "The chip's flash cannot be read: it has read protection on.",
        "Unlocking erases the whole chip, so it is left to a person: ask your user to run "
        "`firmhand unlock`.",
    )


def check_range(device: Device, sectors: Sequence[Segment]) -> None:
    """Anywhere else the library would make plain writes, and call that a success."""
    for sector in sectors:
        if outside := next(sector.span.without(device.flash), None):
            raise FirmhandError(
                "outside_flash",
                f"SEGGER's {device.name} has no flash at {outside}.",
                "Check `chip` against the marking on the part, and the size of the image.",
            )


def program(link: Any, dll: Any, sectors: Sequence[Segment], progress: Progress) -> None:
    total, done = size_of(sectors), 0
    # Its percentages start afresh with each phase, so they serve only as signs of life.
    on_activity = pylink.JLinkFunctions.FLASH_PROGRESS_PROTOTYPE(lambda *_: progress(done / total))
    link.exec_command(_KEEP_NEIGHBOURS)
    link.exec_command("EnableFlashDL")
    dll.JLINK_SetFlashProgProgressCallback(on_activity)
    try:
        for batch in _batches(sectors):
            link.flash_write8(batch.start, batch.data)
            done += len(batch.data)
            progress(done / total)
    except (pylink.JLinkFlashException, pylink.JLinkWriteException) as error:
        if not link.target_connected():
            raise
        raise FirmhandError(
            "flash_failed",
            f"SEGGER's flash algorithm failed: {printable(str(error))}",
            "Check that `chip` names exactly this part, and that its flash is not write-protected.",
        ) from None
    finally:
        dll.JLINK_SetFlashProgProgressCallback(None)
        link.exec_command("DisableFlashDL")


def _batches(sectors: Sequence[Segment]) -> Iterator[Segment]:
    """Each download loads the algorithm again, so neighbours go together."""
    batch = sectors[0]
    for sector in sectors[1:]:
        if sector.start == batch.span.end and len(batch.data) < _BATCH_BYTES:
            batch = Segment(batch.start, batch.data + sector.data)
        else:
            yield batch
            batch = sector
    yield batch
