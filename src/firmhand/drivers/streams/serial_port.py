"""A console on a local serial port, through pySerial."""

from dataclasses import dataclass

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from firmhand import system
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable

_READ_WAIT_S = 0.05
_WRITE_TIMEOUT_S = 30.0


@dataclass(frozen=True)
class UsbPort:
    vendor: int
    product: int
    serial: str
    socket: str  # where it is plugged in, such as 1-4.2
    interface: int


@dataclass(frozen=True)
class PortInfo:
    device: str
    description: str
    usb: UsbPort | None


def _usb_port(port: ListPortInfo) -> UsbPort | None:
    if port.vid is None or port.pid is None:
        return None
    # A location is SOCKET, or SOCKET:CONFIGURATION.INTERFACE on a device with several.
    socket, _, function = (port.location or "").partition(":")
    interface = int(function.rpartition(".")[2] or 0)
    return UsbPort(port.vid, port.pid, port.serial_number or "", socket, interface)


def find_ports() -> list[PortInfo]:
    """Lists without opening: opening a port can reset the board behind it."""
    ports = []
    for port in sorted(list_ports.comports()):
        usb = f"USB {port.vid:04x}:{port.pid:04x}" if port.vid is not None else ""
        words = [port.description.removeprefix("n/a"), usb, port.serial_number]
        description = printable(", ".join(filter(None, words)))
        ports.append(PortInfo(port.device, description, _usb_port(port)))
    return ports


class SerialStream:
    def __init__(self, device: str, baud: int) -> None:
        try:
            self._port = serial.Serial(
                device, baud, timeout=_READ_WAIT_S, write_timeout=_WRITE_TIMEOUT_S, exclusive=True
            )
        except (OSError, ValueError) as error:
            raise FirmhandError(
                "console_unavailable",
                f"The serial port {device} cannot be opened: {error}.",
                "Close any terminal that has it open; `discover` lists the ports. "
                + system.serial_access_hint(),
            ) from None
        system.keep_modem_lines_on_close(self._port)

    def read(self) -> bytes:
        return self._port.read(max(1, self._port.in_waiting))

    def write(self, data: bytes) -> None:
        self._port.write(data)

    def close(self) -> None:
        self._port.close()
