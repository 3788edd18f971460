"""Between erasing a sector and writing it, a file is the only copy of its other bytes."""

from collections.abc import Sequence
from pathlib import Path

from firmhand.config.paths import file_name_for, write_atomically
from firmhand.formats.images import as_intel_hex, read_image
from firmhand.model.errors import FirmhandError, file_error
from firmhand.model.memory import Segment, Span, outside
from firmhand.model.target import Memory

_BLANK = 0xFF


class Rescue:
    def __init__(self, runtime: Path, board: str) -> None:
        self.path = runtime / "rescue" / f"{file_name_for(board)[:8]}.hex"

    def owed(self, memory: Memory, overwritten: Sequence[Span]) -> list[Segment]:
        """What a failed flash left to be put back, apart from what is about to be replaced."""
        if not self.path.exists():
            return []
        saved = outside(self._read(), overwritten)
        foreign = sum(
            found not in (byte, _BLANK)
            for segment in saved
            for byte, found in zip(
                segment.data, memory.read(segment.start, len(segment.data)), strict=True
            )
        )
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

    def save(self, segments: Sequence[Segment]) -> bool:
        if worth_saving := any(segment.data.strip(bytes([_BLANK])) for segment in segments):
            try:
                self.path.parent.mkdir(exist_ok=True)
                write_atomically(self.path, as_intel_hex(segments))
            except OSError as error:
                raise file_error(error) from None
        return worth_saving

    def settle(self) -> None:
        self.path.unlink(missing_ok=True)
