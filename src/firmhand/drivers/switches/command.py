"""A switch that the user's own shell commands work."""

from pathlib import Path

from firmhand.drivers.programs import run_program
from firmhand.model.errors import FirmhandError

_TIMEOUT_S = 30.0


class CommandPair:
    def __init__(self, on_command: str, off_command: str, folder: Path) -> None:
        self._commands, self._folder = {True: on_command, False: off_command}, folder

    def set(self, closed: bool) -> None:
        command = self._commands[closed]
        # A late one would undo what the next daemon has put right.
        ended = run_program(command, self._folder, _TIMEOUT_S, outlives_us=False)
        if not ended.ok:
            raise FirmhandError(
                "switch_failed",
                f"`{command}` {ended}",
                "Try that command at a terminal.",
                changed="It may have switched.",
            )

    def read(self) -> None:
        return None
