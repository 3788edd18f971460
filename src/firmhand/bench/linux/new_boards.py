"""The udev rule and the ser2net block that give a USB serial port a lasting name and a TCP port."""

import itertools
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from urllib.parse import urlsplit

from firmhand.config.project import BoardConfig
from firmhand.drivers.streams.serial_port import PortInfo, UsbPort

_FIRST_TCP_PORT = 2000
_LINKS = "serial/by-alias"
_SER2NET_BLOCK = """\
connection: &con{port}
  accepter: tcp(nodelay),{address},{port}
  connector: serialdev,/dev/{links}/{alias},{baud}n81,local
  options:
    kickolduser: true
    chardelay: false
"""


@dataclass(frozen=True)
class NewBoard:
    device: str
    alias: str
    console: str
    udev_rule: str
    ser2net_block: str


def plan_new_boards(
    ports: list[PortInfo],
    boards: Collection[BoardConfig],
    listen: IPv4Address | IPv6Address,
    baud: int,
) -> list[NewBoard]:
    """One for each USB port that is no board's console or relay."""
    relays = [switch.relay for board in boards for switch in board.switches.values()]
    used = [address for address in [*(board.console for board in boards), *relays] if address]
    devices = {os.path.realpath(address) for address in used if "://" not in address}
    tcp_ports = {urlsplit(address).port for address in used if "://" in address}
    free = (port for port in itertools.count(_FIRST_TCP_PORT) if port not in tcp_ports)
    attached = [port.usb for port in ports if port.usb]
    host = f"[{listen}]" if listen.version == 6 else str(listen)
    planned = []
    for port in ports:
        if port.usb and os.path.realpath(port.device) not in devices:
            key, value = _mark(port.usb, attached)
            alias = f"{re.sub(r'[^A-Za-z0-9]', '_', value)[:40]}-if{port.usb.interface:02x}"
            tcp_port = next(free)
            block = _SER2NET_BLOCK.format(
                port=tcp_port, address=listen, links=_LINKS, alias=alias, baud=baud
            )
            console = f"tcp://{'HOST' if listen.is_unspecified else host}:{tcp_port}"
            rule = _udev_rule(port.usb, key, value, alias)
            planned.append(NewBoard(port.device, alias, console, rule, block))
    return planned


def _mark(usb: UsbPort, attached: list[UsbPort]) -> tuple[str, str]:
    """What tells it from the others. Cheap adapters have no serial number, or all the same one."""
    twins = [each for each in attached if each.serial == usb.serial and each.socket != usb.socket]
    return ("ATTRS{serial}", usb.serial) if usb.serial and not twins else ("KERNELS", usb.socket)


def _udev_rule(usb: UsbPort, key: str, value: str, alias: str) -> str:
    # udev cannot quote its pattern characters, so `?` stands for each byte that is not plain.
    pattern = re.sub(rb"[^A-Za-z0-9_.:-]", b"?", value.encode()).decode()
    # All of a rule's ATTRS must match one device, and bInterfaceNumber is on another than serial.
    return (
        f'SUBSYSTEM=="tty", ATTRS{{idVendor}}=="{usb.vendor:04x}", '
        f'ATTRS{{idProduct}}=="{usb.product:04x}", {key}=="{pattern}", '
        f'ENV{{ID_USB_INTERFACE_NUM}}=="{usb.interface:02x}", SYMLINK+="{_LINKS}/{alias}"\n'
    )
