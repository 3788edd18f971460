"""The probe's firmware: the commands of CMSIS-DAP 2.0."""

import io
import struct
from collections.abc import Callable

from firmhand.sim.architecture import WORD_MASK
from firmhand.sim.probe.debug_port import ABORT, JTAG_IDCODE, REQUEST_READ, Ack, DebugPort
from firmhand.sim.probe.swo import BUFFER_BYTES, SwoReceiver

_OK, _ERROR = b"\x00", b"\xff"
_INVALID_COMMAND = b"\xff"
_PORT_SWD, _PORT_JTAG = 1, 2
_PIN_NRESET = 1 << 7
_PINS_IDLE = 0x2F
_MATCH_VALUE, _MATCH_MASK = 1 << 4, 1 << 5
_VALUE_MISMATCH = 1 << 4
_SEQUENCE_CAPTURES = 1 << 7
_PACKETS_IN_FLIGHT = 4
_CAPABILITIES_SWD_AND_JTAG, _CAPABILITY_SWO_UART = 0b11, 0b100
_SWO_REPLY_HEADER_BYTES = 4


class _Request(io.BytesIO):
    def take(self, layout: str) -> tuple[int, ...]:
        """The next fields. A short packet raises `struct.error`."""
        return struct.unpack(f"<{layout}", self.read(struct.calcsize(f"<{layout}")))


class Commands:
    def __init__(self, port: DebugPort, packet_size: int, swo: SwoReceiver | None) -> None:
        self._has_swo, self._swo = swo is not None, swo or SwoReceiver()
        self._port = port
        self._packet_size = packet_size
        self._connected = False
        self._match_mask = WORD_MASK
        self._match_retries = 0
        self._handlers: dict[int, Callable[[_Request], bytes]] = {
            0x00: self._info,
            0x01: self._accept,  # DAP_HostStatus
            0x02: self._connect,
            0x03: self._disconnect,
            0x04: self._configure_transfers,
            0x05: self._transfer,
            0x06: self._transfer_block,
            0x08: self._write_abort,
            0x09: self._accept,  # DAP_Delay
            0x0A: self._reset_target,
            0x10: self._pins,
            0x11: self._clock,
            0x12: self._accept,  # DAP_SWJ_Sequence
            0x13: self._accept,  # DAP_SWD_Configure
            0x14: self._jtag_sequence,
            0x15: self._accept,  # DAP_JTAG_Configure
            0x16: self._jtag_idcode,
            0x1D: self._swd_sequence,
        }
        if swo:
            self._handlers |= {
                0x17: self._accept,  # DAP_SWO_Transport
                0x18: self._swo_mode,
                0x19: self._swo_baud,
                0x1A: self._swo_control,
                0x1B: self._swo_status,
                0x1C: self._swo_data,
            }

    def answer(self, packet: bytes) -> bytes:
        if not 0 < len(packet) <= self._packet_size or packet[0] not in self._handlers:
            return _INVALID_COMMAND
        try:
            reply = packet[:1] + self._handlers[packet[0]](_Request(packet[1:]))
        except struct.error:
            return _INVALID_COMMAND
        return reply if len(reply) <= self._packet_size else _INVALID_COMMAND

    def _accept(self, request: _Request) -> bytes:
        return _OK

    def _info(self, request: _Request) -> bytes:
        value = {
            0x01: b"firmhand\0",
            0x02: b"simulated CMSIS-DAP\0",
            0x04: b"2.0.0\0",
            0xF0: bytes([_CAPABILITIES_SWD_AND_JTAG | _CAPABILITY_SWO_UART * self._has_swo]),
            0xFD: struct.pack("<I", BUFFER_BYTES * self._has_swo),
            0xFE: bytes([_PACKETS_IN_FLIGHT]),
            0xFF: struct.pack("<H", self._packet_size),
        }.get(request.take("B")[0], b"")
        return bytes([len(value)]) + value

    def _connect(self, request: _Request) -> bytes:
        self._port.uses_jtag = request.take("B") == (_PORT_JTAG,)
        self._connected = True
        return bytes([_PORT_JTAG if self._port.uses_jtag else _PORT_SWD])

    def _disconnect(self, request: _Request) -> bytes:
        """The pins float, so nRESET rises."""
        self._connected = False
        self._port.set_reset(False)
        return _OK

    def _configure_transfers(self, request: _Request) -> bytes:
        _, _, self._match_retries = request.take("BHH")
        return _OK

    def _transfer(self, request: _Request) -> bytes:
        _, count = request.take("BB")
        done, status, data = 0, 0, b""
        while self._connected and done < count:
            (kind,) = request.take("B")
            if kind & REQUEST_READ and kind & _MATCH_VALUE:
                status = self._read_until(kind, *request.take("I"))
            elif kind & REQUEST_READ:
                status, value = self._port.transfer(kind)
                data += struct.pack("<I", value) if status == Ack.OK else b""
            elif kind & _MATCH_MASK:
                status, (self._match_mask,) = Ack.OK, request.take("I")
            else:
                status, _ = self._port.transfer(kind, *request.take("I"))
            if status != Ack.OK:
                break
            done += 1
        return bytes([done, status]) + data

    def _read_until(self, kind: int, expected: int) -> int:
        for _ in range(self._match_retries + 1):
            ack, value = self._port.transfer(kind)
            if ack != Ack.OK or value & self._match_mask == expected:
                return ack
        return Ack.OK | _VALUE_MISMATCH

    def _transfer_block(self, request: _Request) -> bytes:
        _, count, kind = request.take("BHB")
        if 4 * count > self._packet_size:
            raise struct.error("more words than a packet holds")
        done, status, data = 0, 0, b""
        while self._connected and done < count:
            written = () if kind & REQUEST_READ else request.take("I")
            status, value = self._port.transfer(kind, *written)
            if status != Ack.OK:
                break
            data += b"" if written else struct.pack("<I", value)
            done += 1
        return struct.pack("<HB", done, status) + data

    def _write_abort(self, request: _Request) -> bytes:
        _, value = request.take("BI")
        self._port.transfer(ABORT, value)
        return _OK

    def _reset_target(self, request: _Request) -> bytes:
        no_device_specific_sequence = b"\x00"
        return _OK + no_device_specific_sequence

    def _pins(self, request: _Request) -> bytes:
        levels, selected, _ = request.take("BBI")
        if selected & _PIN_NRESET:
            self._port.set_reset(not levels & _PIN_NRESET)
        return bytes([_PINS_IDLE | (0 if self._port.reset_asserted else _PIN_NRESET)])

    def _clock(self, request: _Request) -> bytes:
        (clock_hz,) = request.take("I")
        if not clock_hz:
            return _ERROR
        self._port.set_clock(clock_hz)
        return _OK

    def _swo_mode(self, request: _Request) -> bytes:
        self._swo.control(capture=False)
        return _OK

    def _swo_baud(self, request: _Request) -> bytes:
        (self._swo.baud,) = request.take("I")
        return struct.pack("<I", self._swo.baud)

    def _swo_control(self, request: _Request) -> bytes:
        self._swo.control(capture=request.take("B") == (1,))
        return _OK

    def _swo_status(self, request: _Request) -> bytes:
        return struct.pack("<BI", self._swo.take_status(), len(self._swo.captured))

    def _swo_data(self, request: _Request) -> bytes:
        data = self._swo.take(min(*request.take("H"), self._packet_size - _SWO_REPLY_HEADER_BYTES))
        return struct.pack("<BH", self._swo.take_status(), len(data)) + data

    def _jtag_idcode(self, request: _Request) -> bytes:
        if not self._port.uses_jtag:
            return _ERROR
        return _OK + struct.pack("<I", JTAG_IDCODE if self._port.answers() else WORD_MASK)

    def _jtag_sequence(self, request: _Request) -> bytes:
        return self._sequences(request, sends_while_capturing=True)

    def _swd_sequence(self, request: _Request) -> bytes:
        return self._sequences(request, sends_while_capturing=False)

    def _sequences(self, request: _Request, *, sends_while_capturing: bool) -> bytes:
        """Raw bits do not reach the target, and the input line reads high."""
        captured = b""
        for _ in range(*request.take("B")):
            (info,) = request.take("B")
            length = ((info & 0x3F or 64) + 7) // 8
            if info & _SEQUENCE_CAPTURES:
                captured += b"\xff" * length
            if sends_while_capturing or not info & _SEQUENCE_CAPTURES:
                request.take(f"{length}x")
        return _OK + captured
