"""Serial ports and raw TCP."""

from firmhand.drivers.streams.serial_port import SerialStream
from firmhand.drivers.streams.tcp import TcpStream
from firmhand.model.stream import Stream


def is_local(address: str) -> bool:
    return not address.startswith("tcp://")


def open_stream(address: str, baud: int) -> Stream:
    return SerialStream(address, baud) if is_local(address) else TcpStream(address)
