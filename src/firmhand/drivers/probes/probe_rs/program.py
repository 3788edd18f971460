"""Run the probe-rs program so that it neither outlives us nor takes settings that erase."""

import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from firmhand import system
from firmhand.drivers.programs import plain_line
from firmhand.model.errors import FirmhandError
from firmhand.model.text import clipped, in_quotes

IMAGE_FILE = "sectors.hex"
_PRESET = "firmhand"
_KEPT_VARIABLES = ("PROBE_RS_CHIP_DESCRIPTION_PATH", "PROBE_RS_PREFER_FLASH_ALGO")
_KEPT_LINES, _QUOTED_LINES = 500, 8
_TICK_S = 0.5


def _shut_out_settings(folder: Path) -> None:
    """A variable or the user's `default` preset could add --chip-erase or --allow-erase-all."""
    for name in list(os.environ):
        if name.startswith("PROBE_RS_") and name not in _KEPT_VARIABLES:
            del os.environ[name]
    os.environ["PROBE_RS_CONFIG_PRESET"] = _PRESET
    (folder / ".probe-rs.toml").write_text(f"[presets.{_PRESET}]\n", "utf-8")


class Run:
    def __init__(self, *arguments: str, image: bytes = b"") -> None:
        """The program finds `image` as IMAGE_FILE."""
        if not (program := shutil.which("probe-rs")):
            raise FirmhandError(
                "program_unavailable",
                "`probe-rs` is not on the PATH of firmhand's daemon.",
                'Install it, then run `firmhand daemon stop`; or use backend = "pyocd".',
            )
        folder = Path(tempfile.mkdtemp(prefix="firmhand-"))  # the keeper removes it
        _shut_out_settings(folder)
        (folder / IMAGE_FILE).write_bytes(image)
        self._name = f"`probe-rs {arguments[0]}`"
        self._lines: deque[str] = deque(maxlen=_KEPT_LINES)
        self._keeper = system.start_module(
            f"{__package__}.keeper", str(folder), program, *arguments, cwd=folder.parent, piped=True
        )
        self._reader = threading.Thread(target=self._hear, daemon=True)
        self._reader.start()

    def _hear(self) -> None:
        assert self._keeper.stdout
        with self._keeper.stdout as output:
            for raw in output:
                if line := plain_line(raw):
                    self._lines.append(line)

    @property
    def lines(self) -> list[str]:
        return list(self._lines.copy())

    @property
    def has_ended(self) -> bool:
        return self._keeper.poll() is not None

    def succeeds(self, timeout_s: float, tick: Callable[[], None] = lambda: None) -> bool:
        ends_s = time.monotonic() + timeout_s
        while not self.has_ended and time.monotonic() < ends_s:
            try:
                self._keeper.wait(_TICK_S)
            except subprocess.TimeoutExpired:
                tick()
        self.end()
        return self._keeper.returncode == 0

    def end(self) -> None:
        """By a kill: on a clean exit probe-rs switches debug off, which starts a halted core."""
        assert self._keeper.stdin
        self._keeper.stdin.close()
        self._keeper.wait()
        self._reader.join()

    def failure(self, code: str, next_step: str) -> FirmhandError:
        self.end()
        said = " | ".join(clipped(line, 200) for line in self.lines[-_QUOTED_LINES:])
        seen = f"failed, saying {in_quotes(said)}" if said else "did not finish, and said nothing"
        return FirmhandError(code, f"{self._name} {seen}.", next_step)
