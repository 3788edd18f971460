"""The packets that read and write registers, memory and flash."""

from firmhand.daemon.gdb import memory
from firmhand.daemon.gdb.description import Register
from firmhand.daemon.gdb.link import PACKET_BYTES
from firmhand.daemon.gdb.seat import Seat
from firmhand.daemon.gdb.syntax import (
    FAILED,
    OK,
    answers,
    bytes_of,
    span_of,
)
from firmhand.daemon.gdb.threads import Threads
from firmhand.formats.gdb_packets import unescape
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment


class Contents:
    def __init__(self, seat: Seat, threads: Threads, registers: list[Register]) -> None:
        self._seat, self._threads, self._registers = seat, threads, registers
        self._integers = [each for each in registers if each.group != "float"]
        self._load = memory.Load()

    def forget_load(self) -> None:
        self._load = memory.Load()

    @answers(rb"g")
    def _read_registers(self) -> bytes:
        """GDB asks for the FPU's when it needs them."""
        with self._seat.turn() as target:
            return self._threads.values(target.mcu, self._integers)

    @answers(rb"p<n>")
    def _read_register(self, number: bytes) -> bytes:
        with self._seat.turn() as target:
            return self._threads.values(target.mcu, [self._register(number)])

    @answers(rb"P<n>=<bytes>")
    def _write_register(self, number: bytes, value: bytes) -> bytes:
        register, data = self._register(number), bytes_of(value)
        if len(data) != register.size:
            return FAILED
        with self._seat.turn() as target:
            self._threads.write(self._seat, target, register, data)
        return OK

    @answers(rb"G<bytes>")
    def _write_registers(self, values: bytes) -> bytes:
        data = bytes_of(values)
        if len(data) != 4 * len(self._integers):
            return FAILED
        with self._seat.turn() as target:
            stop = target.mcu.stopped()
            for at, each in enumerate(self._integers):
                value = data[4 * at : 4 * at + 4]
                # Compared with how it was, or an old `msp` would undo a new `sp`.
                if int.from_bytes(value, "little") != stop.register(each.name):
                    self._threads.write(self._seat, target, each, value)
        return OK

    def _register(self, number: bytes) -> Register:
        if int(number, 16) >= len(self._registers):
            raise FirmhandError("bad_argument", "This core has no such register.")
        return self._registers[int(number, 16)]

    @answers(rb"m<n>,<n>")
    def _read(self, address: bytes, length: bytes) -> bytes:
        span = span_of(address, min(int(length, 16), PACKET_BYTES // 2))
        with self._seat.turn() as target:
            return memory.read(target, span).hex().encode() if span.length else FAILED

    @answers(rb"qCRC:<n>,<n>")
    def _checksum(self, address: bytes, length: bytes) -> bytes:
        with self._seat.turn() as target:
            return b"C%08x" % memory.crc(target, span_of(address, int(length, 16)))

    @answers(rb"M<n>,<n>:<bytes>")
    def _write_digits(self, address: bytes, length: bytes, digits: bytes) -> bytes:
        return self._write(address, length, bytes_of(digits))

    @answers(rb"X<n>,<n>:(.*)")
    def _write_binary(self, address: bytes, length: bytes, data: bytes) -> bytes:
        return self._write(address, length, unescape(data))

    def _write(self, address: bytes, length: bytes, data: bytes) -> bytes:
        if len(data) != int(length, 16):
            return FAILED
        if data:
            segment = Segment(span_of(address, len(data)).start, data)
            with self._seat.turn() as target:
                memory.write(self._seat, target, segment)
            self._load.note_written(segment)
        return OK

    @answers(rb"vFlashErase:<x>+,<x>+")
    def _flash_erase(self) -> bytes:
        self._load.begin_block()
        return OK

    @answers(rb"vFlashWrite:<n>:(.+)")
    def _flash_write(self, address: bytes, data: bytes) -> bytes:
        self._load.add(Segment(int(address, 16), unescape(data)))
        return OK

    @answers(rb"vFlashDone")
    def _flash(self) -> bytes:
        load, self._load = self._load, memory.Load()
        with self._seat.turn() as target:
            load.finish(self._seat, target)
        return OK
