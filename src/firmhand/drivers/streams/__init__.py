"""Serial ports, raw TCP, telnet and RFC 2217."""

from firmhand.drivers.streams.read_ahead import ReadAhead
from firmhand.drivers.streams.serial_port import SerialStream
from firmhand.drivers.streams.tcp import TcpStream
from firmhand.drivers.streams.telnet import TelnetStream
from firmhand.model.stream import Stream


def is_local(address: str) -> bool:
    return "://" not in address


def open_stream(address: str, baud: int) -> Stream:
    if is_local(address):
        return ReadAhead(SerialStream(address, baud))
    if address.startswith("tcp://"):
        return TcpStream(address)
    return TelnetStream(address, baud if address.startswith("rfc2217://") else None)


def open_console(address: str, baud: int) -> ReadAhead:
    stream = open_stream(address, baud)
    return stream if isinstance(stream, ReadAhead) else ReadAhead(stream, can_wait=True)
