"""QEMU's test protocol, qtest, which reaches the bus while the core runs."""

from firmhand.sim.errors import BusError
from firmhand.sim.qemu.process import Channel

_SUFFIXES = {1: "b", 2: "w", 4: "l"}


class Bus:
    """qtest reports no bus errors, so addresses are checked against the machine's own map."""

    def __init__(self, channel: Channel, regions: list[range]) -> None:
        self._channel = channel
        self._regions = regions

    def check(self, address: int, length: int) -> None:
        end = address + length
        while address < end:
            region = next((region for region in self._regions if address in region), None)
            if region is None:
                raise BusError(address)
            address = region.stop

    def read(self, address: int, size: int) -> int:
        self.check(address, size)
        return int(self._ask(f"read{_SUFFIXES[size]} {address:#x}"), 16)

    def read_bytes(self, address: int, length: int) -> bytes:
        self.check(address, length)
        return bytes.fromhex(self._ask(f"read {address:#x} {length:#x}").removeprefix("0x"))

    def write(self, address: int, size: int, value: int) -> None:
        self.check(address, size)
        self._ask(f"write{_SUFFIXES[size]} {address:#x} {value:#x}")

    def write_bytes(self, address: int, data: bytes) -> None:
        self.check(address, len(data))
        self._ask(f"write {address:#x} {len(data):#x} 0x{data.hex()}")

    def _ask(self, request: str) -> str:
        self._channel.send(f"{request}\n".encode())
        return self._channel.until(b"\n").decode().removeprefix("OK").strip()
