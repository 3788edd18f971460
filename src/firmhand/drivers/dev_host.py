"""The computer that a board's USB cable ends at: this one, or another through the system's ssh,
which honours the user's own keys, known hosts and configuration."""

import contextlib
import secrets
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from firmhand.drivers.programs import Ended, run_program
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable

LONG_STEP_S = 3600.0
_SHORT_STEP_S = 30.0
_SSH_FAILED = 255
_SSH_OPTIONS = ("BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=15")
_STORE_AND_HASH = 'cat > "$1" && { sha256sum 2>/dev/null || shasum -a 256; } < "$1"'
# Hubs and serial adapters come and go with a board's power, and are not its loader.
_LIST_USB = (
    'cd "$1" || exit; for d in *-*; do [ -f "$d/idVendor" ] || continue; '
    'for t in "$d"/*/ttyUSB*; do [ -e "$t" ] && continue 2; done; printf "usb|%s" "$d"; '
    "for f in busnum devnum idVendor idProduct bDeviceClass serial; do "
    'v=; [ -r "$d/$f" ] && read -r v < "$d/$f"; printf "|%s" "$v"; done; echo; done'
)
_HUB_CLASS = "09"


@dataclass(frozen=True)
class UsbDevice:
    path: str  # of ports, such as 1-2.4
    bus: str
    number: str  # new at each enumeration
    ids: str
    serial: str

    def __str__(self) -> str:
        return f"{self.ids} at {self.path}"


def ssh_command(host: str, user: str | None, port: int | None, config: str | None) -> list[str]:
    flags = {"-F": config, "-l": user, "-p": port}
    given = [word for flag, value in flags.items() if value for word in (flag, str(value))]
    return ["ssh", "-T", *(f"-o{option}" for option in _SSH_OPTIONS), *given, "--", host]


class DevHost:
    def __init__(self, folder: Path, ssh: list[str] | None) -> None:
        self._folder, self._ssh = folder, ssh
        self.name = ssh[-1] if ssh else "this computer"

    def run(
        self,
        words: list[str],
        timeout_s: float = _SHORT_STEP_S,
        *,
        feed: Iterable[bytes] = (),
        on_line: Callable[[str], None] | None = None,
    ) -> Ended:
        """Each word arrives as one argument, though ssh hands a shell their sum."""
        command = [*self._ssh, shlex.join(words)] if self._ssh else words
        return run_program(command, self._folder, timeout_s, feed=feed, on_line=on_line)

    def _require(self, ended: Ended, purpose: str) -> list[str]:
        if ended.ok:
            return ended.lines
        if self._ssh and ended.status == _SSH_FAILED:
            raise FirmhandError(
                "dev_host_unavailable",
                f"ssh to {self.name} {ended}",
                "It must log in with no question: ask the user to set up a key, and to connect "
                "once so that the host's key is known.",
            )
        raise FirmhandError(
            "dev_host_failed",
            f"On {self.name}, the attempt to {purpose} {ended}",
            "Check the board's `flash` settings, and the free space and permissions there.",
        )

    @contextlib.contextmanager
    def scratch_folder(self, parent: str) -> Iterator[PurePosixPath]:
        # ssh starts in the home folder, and no shell will expand a quoted ~.
        relative = parent.removeprefix("~").lstrip("/") if parent.startswith("~") else parent
        folder = PurePosixPath(relative, f"firmhand-{secrets.token_hex(8)}")
        script = 'mkdir -p -m 700 -- "$1" && cd -- "$1" && printf "in %s\\n" "$PWD"'
        self._require(made := self.run(["sh", "-c", script, "sh", str(folder)]), "make a folder")
        place = next(line for line in reversed(made.lines) if line.startswith("in /"))
        try:
            yield PurePosixPath(place.removeprefix("in "))
        finally:
            self.run(["rm", "-rf", "--", str(folder)])

    def upload(self, content: Iterable[bytes], path: PurePosixPath, sha256: str) -> None:
        words = ["sh", "-c", _STORE_AND_HASH, "sh", str(path)]
        lines = self._require(self.run(words, LONG_STEP_S, feed=content), "store the image")
        if not any(line.startswith(sha256) for line in lines):
            raise FirmhandError(
                "upload_corrupt",
                f"The copy of {printable(path.name)} on {self.name} has another SHA-256.",
                "If a build was still writing the file, call again.",
            )

    def require_file(self, path: str) -> None:
        self._require(self.run(["ls", "-L", "--", path]), f"find {path}")

    def usb_devices(self, sysfs: str) -> set[UsbDevice] | None:
        """None on a system that does not list them there."""
        if not self._ssh and not (self._folder / sysfs).is_dir():
            return None
        ended = self.run(["sh", "-c", _LIST_USB, "sh", sysfs])
        if ended.status not in (0, None, _SSH_FAILED):
            return None
        rows = [line.split("|", 7) for line in self._require(ended, "list the USB devices")]
        return {
            UsbDevice(path, bus, number, f"{vendor}:{product}", serial)
            for _, path, bus, number, vendor, product, kind, serial in (
                row for row in rows if row[0] == "usb" and len(row) == 8
            )
            if kind != _HUB_CLASS
        }
