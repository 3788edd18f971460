"""Between erasing a sector and writing it, a file is the only copy of its other bytes."""

from collections.abc import Callable, Sequence
from pathlib import Path

from firmhand.config.paths import file_name_for, write_atomically
from firmhand.formats.images import as_intel_hex, read_image
from firmhand.model.errors import FirmhandError, file_error
from firmhand.model.memory import MemoryMap, Segment, Span, outside


def _blank_at(address: int, memory_map: MemoryMap) -> int:
    region = memory_map.region_at(address)
    return region.erased_byte if region else 0xFF


class Rescue:
    def __init__(self, runtime: Path, board: str) -> None:
        self.path = runtime / "rescue" / f"{file_name_for(board)[:8]}.hex"

    def owed(
        self, read: Callable[[Span], bytes], memory_map: MemoryMap, overwritten: Sequence[Span]
    ) -> list[Segment]:
        """What a failed flash left to be put back, apart from what is about to be replaced."""
        if not self.path.exists():
            return []
        saved = outside(self._read(), overwritten)
        foreign = 0
        for segment in saved:
            blank, pairs = (
                _blank_at(segment.start, memory_map),
                zip(segment.data, read(segment.span), strict=True),
            )
            foreign += sum(found not in (byte, blank) for byte, found in pairs)
        if foreign > 1:  # more than an erase or one bad cell explains
            raise FirmhandError(
                "rescue_pending",
                f"A failed flash saved the other bytes of its sectors in {self.path}, and "
                "flash now holds something else there. They go back unasked only over blank flash.",
                "If this is the same board, flash that file first. If it is another, delete it.",
            )
        return saved

    def _read(self) -> tuple[Segment, ...]:
        try:
            return read_image(self.path, str(self.path)).segments
        except FirmhandError:
            raise FirmhandError(
                "bad_state_file",
                f"{self.path} is damaged. It held the other bytes of the sectors that a failed "
                "flash erased, such as settings, and they cannot be put back.",
                "Tell your user. Once that file is moved away, flashing works again.",
            ) from None

    def save(self, segments: Sequence[Segment], memory_map: MemoryMap) -> bool:
        contents = (
            each.data.strip(bytes([_blank_at(each.start, memory_map)])) for each in segments
        )
        if worth_saving := any(contents):
            try:
                self.path.parent.mkdir(exist_ok=True)
                write_atomically(self.path, as_intel_hex(segments))
            except OSError as error:
                raise file_error(error) from None
        return worth_saving

    def settle(self) -> None:
        self.path.unlink(missing_ok=True)
