"""What is attached, and what is known of a chip, from a daemon that has no board to touch."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from firmhand.client import Client
from firmhand.client.connection import stop_daemon
from firmhand.config.paths import PROJECT_FILE

Port = dict[str, Any]  # as `discover` gives it


@contextlib.contextmanager
def boardless_client() -> Iterator[Client]:
    """The project's own daemon would open its consoles, and that resets some boards."""
    with tempfile.TemporaryDirectory(prefix="firmhand-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        (folder / PROJECT_FILE).touch()
        try:
            with Client(folder) as client:
                yield client
        finally:
            stop_daemon(folder)


def ports_of(probe: str, ports: list[Port]) -> list[Port]:
    """A J-Link's serial number has leading zeros on USB, and none as an id."""
    serial = probe.rpartition(":")[2].lower().lstrip("0")
    return [
        port
        for port in ports
        if serial and port["usb"] and port["usb"]["serial"].lower().lstrip("0") == serial
    ]


def lasting_name(port: Port, links: Path = Path("/dev/serial/by-id")) -> str:
    """ttyACM0 goes to whatever is plugged in first. Without a serial number, so does the link."""
    device = Path(port["device"])
    named = (link for link in sorted(links.glob("*")) if link.resolve() == device)
    return str(next(named, port["device"]) if port["usb"]["serial"] else port["device"])
