"""A client's end of the GDB remote protocol: requests, and the stops that come between them."""

import contextlib
import queue
import re
import threading
import time

from firmhand.formats.gdb_packets import Decoder, Packet, Received, Signal, frame, unescape
from firmhand.model.bounds import byte_size
from firmhand.model.errors import FirmhandError
from firmhand.model.stream import Stream
from firmhand.model.text import clipped, in_quotes, printable

REPLY_TIMEOUT_S = 4.0  # less than a call has, so that the error can name the server
_DEFAULT_PACKET_BYTES = 400  # what GDB assumes
_SMALLEST_PACKET_BYTES, _LARGEST_PACKET_BYTES = 128, 0x4000
_MAX_DOCUMENT_BYTES = 1 << 20
_MAX_RESENDS = 3
_STOP = re.compile(rb"[ST][0-9a-fA-F]{2}")
_EXIT = re.compile(rb"[WX][0-9a-fA-F]{2}")
_HEX = re.compile(rb"(?:[0-9a-fA-F]{2})+")
_RECONNECT = "Check that the server runs and that no other GDB is attached to it, then `connect`."


def lost(seen: str, code: str = "probe_lost") -> FirmhandError:
    return FirmhandError(code, seen, _RECONNECT)


def quoted(text: bytes | str) -> str:
    words = text.decode(errors="replace") if isinstance(text, bytes) else text
    return in_quotes(clipped(printable(" ".join(words.split())), 200))


def unhexed(reply: bytes) -> bytes | None:
    """None for an error, which has an odd length, and for the empty reply."""
    return bytes.fromhex(reply.decode()) if _HEX.fullmatch(reply) else None


class Link:
    def __init__(self, stream: Stream, address: str) -> None:
        self.address = address
        self.stop: bytes | None = None  # the latest stop reply; None once the core is let run
        self.features: list[str] = []
        self.packet_bytes = _DEFAULT_PACKET_BYTES
        self._stream = stream
        self._inbox: queue.SimpleQueue[Received | None] = queue.SimpleQueue()
        self._uses_acks = True
        self._is_non_stop = self._owes_stopped = self._is_closed = False
        self._last_sent, self._resends = b"", 0
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def greet(self, timeout_s: float) -> None:
        self._write(Signal.ACK.value)  # OpenOCD waits for it
        reply = self.ask("qSupported:hwbreak+;xmlRegisters=arm", timeout_s=timeout_s)
        self.features = reply.decode(errors="replace").split(";")
        if size := re.search(rb"PacketSize=([0-9a-fA-F]+)", reply):
            stated = int(size[1], 16)
            self.packet_bytes = max(_SMALLEST_PACKET_BYTES, min(stated, _LARGEST_PACKET_BYTES))
        if "QStartNoAckMode+" in self.features:
            self._uses_acks = self.ask("QStartNoAckMode") != b"OK"

    def enter_non_stop(self) -> bool:
        self._is_non_stop = "QNonStop+" in self.features and self.ask("QNonStop:1") == b"OK"
        return self._is_non_stop

    def close(self) -> None:
        self._is_closed = True
        self._listener.join()
        self._stream.close()

    def send(self, request: str, binary: bytes = b"") -> None:
        self._last_sent, self._resends = frame(request.encode() + binary), 0
        self._write(self._last_sent)

    def ask(self, request: str, binary: bytes = b"", timeout_s: float = REPLY_TIMEOUT_S) -> bytes:
        return self._exchange(request, binary, timeout_s, bytearray())

    def monitor(self, command: str, timeout_s: float = REPLY_TIMEOUT_S) -> str:
        """What the server prints for one of its own commands."""
        output = bytearray()
        reply = self._exchange(f"qRcmd,{command.encode().hex()}", b"", timeout_s, output)
        return (output + (unhexed(reply) or b"")).decode(errors="replace")

    def document(self, kind: str, name: str = "") -> bytes:
        """Empty if the server has none."""
        document = b""
        while f"qXfer:{kind}:read+" in self.features:
            # st-util ignores the offset, so it must be asked for everything at once.
            reply = self.ask(
                f"qXfer:{kind}:read:{name}:{len(document):x},{self.packet_bytes - 5:x}"
            )
            if reply[:1] not in (b"m", b"l"):
                return b""
            document += unescape(reply[1:])
            if len(document) > _MAX_DOCUMENT_BYTES:
                raise FirmhandError(
                    "bad_gdb_server",
                    f"The GDB server's description of its {kind} is larger than the limit of "
                    f"{byte_size(_MAX_DOCUMENT_BYTES)}.",
                    "Try a newer version of the server.",
                )
            if reply[:1] == b"l" or len(reply) == 1:
                break
        return document

    def run(self, action: str) -> None:
        """`action` is "c" to continue or "s" to step."""
        self.stop = None
        if not self._is_non_stop:
            self.send(action)
        elif (reply := self.ask(f"vCont;{action}")) != b"OK":
            raise lost(f"The GDB server would not start the core, saying {quoted(reply)}.")

    def interrupt(self) -> None:
        if self._is_non_stop:
            self.ask("vCont;t")
        else:
            self._write(Signal.INTERRUPT.value)

    def has_stopped(self, wait_s: float = 0) -> bool:
        """Sends nothing while the core runs: QEMU halts it on any byte."""
        ends_s = time.monotonic() + wait_s
        while (reply := self._next_reply(ends_s, None, until_stop=True)) is not None:
            if self.stop is None:
                raise lost(f"The GDB server would not run the core, saying {quoted(reply)}.")
        while self._owes_stopped:
            self._owes_stopped = False
            self.ask("vStopped")
        return self.stop is not None

    def _exchange(self, request: str, binary: bytes, timeout_s: float, output: bytearray) -> bytes:
        self.send(request, binary)
        reply = self._next_reply(time.monotonic() + timeout_s, output, until_stop=False)
        if reply is None:
            raise lost(f"{self.address} gave no answer as a GDB server for {timeout_s:g} s.")
        return reply

    def _next_reply(
        self, ends_s: float, output: bytearray | None, *, until_stop: bool
    ) -> bytes | None:
        while packet := self._next_packet(0 if until_stop and self.stop else ends_s):
            payload = packet.payload
            if packet.is_notification:
                self.stop, self._owes_stopped = payload.removeprefix(b"Stop:"), True
            elif _STOP.match(payload):
                self.stop = payload
            elif _EXIT.match(payload):
                raise lost("The GDB server has lost the chip, or has none.", "target_lost")
            elif payload[:1] != b"O" or payload == b"OK":
                return payload
            elif output is not None and len(output) < _MAX_DOCUMENT_BYTES:
                output += unhexed(payload[1:]) or b""
        return None

    def _next_packet(self, ends_s: float) -> Packet | None:
        while True:
            try:
                received = self._inbox.get(timeout=max(0, ends_s - time.monotonic()))
            except queue.Empty:
                return None
            if received is None:
                self._inbox.put(None)
                raise self._hung_up()
            if isinstance(received, Packet):
                if self._uses_acks and not received.is_notification:
                    self._write(Signal.ACK.value)
                return received
            if received not in (Signal.ACK, Signal.INTERRUPT):
                self._resends += 1
                if not self._uses_acks or self._resends > _MAX_RESENDS:
                    raise lost(f"Packets to or from the GDB server at {self.address} are damaged.")
                self._write(self._last_sent if received is Signal.NAK else Signal.NAK.value)

    def _write(self, data: bytes) -> None:
        try:
            self._stream.write(data)
        except OSError:
            raise self._hung_up() from None

    def _hung_up(self) -> FirmhandError:
        return lost(f"The GDB server at {self.address} has closed the connection.")

    def _listen(self) -> None:
        decoder = Decoder()
        with contextlib.suppress(OSError):
            while not self._is_closed:
                for received in decoder.feed(self._stream.read()):
                    self._inbox.put(received)
        self._inbox.put(None)
