"""Changes to a chip that must be undone. On disk first, so that the next daemon can undo them."""

import contextlib
from pathlib import Path

from firmhand.config.paths import file_name_for
from firmhand.config.records import Record
from firmhand.model.errors import FirmhandError


class Changes(Record):
    frozen: tuple[tuple[int, int], ...] = ()  # a register, and the bits that we set in it
    patches: tuple[tuple[int, int], ...] = ()  # an address, and the halfword under our BKPT
    armed: bool = False


class Leftovers:
    def __init__(self, runtime: Path, probe_id: str) -> None:
        self._path = runtime / f"undo-{file_name_for(probe_id)[:8]}.json"
        try:
            self.changes = Changes.load(self._path)
        except FirmhandError:
            self.changes = Changes(armed=True)

    def note(self, **fields: object) -> None:
        """Raises only for a BKPT that could not be recorded. A full disk must not keep a change
        from being undone, nor stop a reset or a step halfway."""
        before, changes = self.changes, self.changes.model_copy(update=fields)
        if changes == before:
            return
        try:
            if changes == Changes():
                self._path.unlink(missing_ok=True)
            else:
                changes.save(self._path)
        except FirmhandError:
            if not set(changes.patches) <= set(before.patches):
                raise
            if changes.armed and not before.armed and not changes.patches:
                with contextlib.suppress(OSError):
                    self._path.write_bytes(b"")  # which takes no room, and is read as armed
        self.changes = changes
