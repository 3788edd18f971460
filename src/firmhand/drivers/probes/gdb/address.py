"""Where a GDB server is: a TCP port, or a Black Magic Probe's serial port."""

import re

from firmhand.drivers.streams.serial_port import SerialStream
from firmhand.drivers.streams.tcp import TcpStream
from firmhand.model.errors import FirmhandError
from firmhand.model.stream import LOOPBACK, Stream
from firmhand.model.text import printable

_TCP = re.compile(r"(?:tcp:(?://)?)?(?:(\[[0-9a-f:.]+\]|[\w.-]*):)?(\d{1,5})", re.ASCII)
_SERIAL = re.compile(r"/.+|(\\\\\.\\)?COM\d+", re.IGNORECASE)
_ANY_BAUD = 115_200  # a USB port ignores it


def normalised(probe: str | None) -> str:
    """One spelling for each server, since locks and grants go by it."""
    text = (probe or "").strip()
    if _SERIAL.fullmatch(text):
        return text
    if (found := _TCP.fullmatch(text.lower())) and 0 < int(found[2]) < 1 << 16:
        host = LOOPBACK if found[1] in (None, "", "localhost") else found[1]
        return f"{host}:{int(found[2])}"
    raise FirmhandError(
        "no_probe",
        f"`{printable(text)}` is not the address of a GDB server."
        if text
        else "The gdb back end has to be told where its server is.",
        'Set probe = "HOST:PORT" with `configure`, or the serial port of a Black Magic Probe.',
    )


def connect(address: str) -> Stream:
    is_serial = _SERIAL.fullmatch(address)
    try:
        return SerialStream(address, _ANY_BAUD) if is_serial else TcpStream(f"tcp://{address}")
    except FirmhandError as error:
        if is_serial:
            raise FirmhandError("no_probe", error.seen, error.next_step) from None
        raise FirmhandError(
            "no_probe",
            f"No GDB server can be reached at {address}: {error.seen.rpartition(': ')[2]}",
            "Start it, and check `probe` in firmhand.toml. Some end with their first client: "
            "give `pyocd gdbserver` --persist, and st-util --multi.",
        ) from None
