"""One GDB's conversation: each packet goes to the part that answers it."""

import contextlib
import socket

from firmhand.daemon.gdb import description, presence
from firmhand.daemon.gdb.contents import Contents
from firmhand.daemon.gdb.description import Register
from firmhand.daemon.gdb.link import PACKET_BYTES, Link
from firmhand.daemon.gdb.monitor import Monitor
from firmhand.daemon.gdb.running import Runner, Stop
from firmhand.daemon.gdb.seat import Seat, for_a_person
from firmhand.daemon.gdb.syntax import (
    FAILED,
    OK,
    UNKNOWN,
    Handlers,
    answers,
    bytes_of,
    error_reply,
    handlers_of,
    span_of,
    thread_of,
)
from firmhand.daemon.gdb.threads import Threads
from firmhand.daemon.gdb.traps import Traps
from firmhand.firmware.peripherals.guard import Refused
from firmhand.formats.gdb_packets import escape
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import Span
from firmhand.ops.dispatcher import Dispatcher
from firmhand.ops.policy.request import Caller

_IDLE_S = 0.1
_FEATURES = (
    f"PacketSize={PACKET_BYTES:x};QStartNoAckMode+;vContSupported+;"
    "qXfer:features:read+;qXfer:memory-map:read+;qXfer:threads:read+"
).encode()
_OF_A_LOAD = (b"vFlash", b"X", b"M")
_SHOWING_ERRORS = (b"P", b"Z1", b"g", b"p")  # elsewhere GDB drops an error's text, or chokes on it
_CHANGING = (b"X", b"M", b"G", b"Z", b"vFlash")


def serve_gdb(
    connection: socket.socket, dispatcher: Dispatcher, board: str, caller: Caller
) -> None:
    """Until GDB leaves, or the socket is shut down."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        link = Link(connection)
        if not link.begins_as_gdb():
            return
        try:
            stack.enter_context(dispatcher.bench.claims.debugger(board, caller.name))
            seat = Seat(dispatcher, board, caller)
            stack.enter_context(link.kept_alive())
            stack.enter_context(seat.board.watched())
            link.owe_reply()
            with seat.turn() as target:
                presence.connect(seat, target)
                registers = description.registers_of(target.mcu.connection.registers)
        except FirmhandError as error:
            link.receive(0)
            link.reply(error_reply(for_a_person(error)))  # GDB shows this answer to qSupported
            link.receive(1)  # closing with GDB's next words unread could lose it
            return
        _Session(link, seat, registers).serve()


class _Session:
    def __init__(self, link: Link, seat: Seat, registers: list[Register]) -> None:
        self._link, self._seat, self._registers = link, seat, registers
        self._threads, self._traps = Threads(), Traps()
        self._contents = Contents(seat, self._threads, registers)
        self._runner = Runner(link, seat, self._threads, self._traps)
        self._monitor = Monitor(seat, self._traps)
        self._is_attached = False
        self._document = b""

    def serve(self) -> None:
        last, handlers = b"", handlers_of(self, self._contents)
        try:
            while True:
                if (packet := self._link.receive(_IDLE_S)) is not None:
                    last = packet
                    self._link.owe_reply()
                    self._link.reply(self._answer(packet, handlers))
                self._seat.diary.tick()
        finally:
            self._runner.lift_traps()
            if self._is_attached or self._seat.has_control:
                # `disconnect`, which is to leave the core as it is, sends nothing but this.
                is_meant = last == b"qTStatus"
                resumes = self._seat.found_running and not is_meant
                presence.leave(self._seat, "disconnected", resumes=resumes)
            self._seat.diary.flush()

    def _answer(self, packet: bytes, handlers: Handlers) -> bytes:
        if not packet.startswith(_OF_A_LOAD):
            self._contents.forget_load()
        for pattern, handler in handlers:
            if found := pattern.fullmatch(packet):
                try:
                    return handler(*found.groups())
                except FirmhandError as error:
                    self._contents.forget_load()
                    return self._refuse(packet, error)
        return FAILED if packet.startswith((b"m", b"P", *_CHANGING)) else UNKNOWN

    def _refuse(self, packet: bytes, error: FirmhandError) -> bytes:
        is_wild_read = isinstance(error, Unreadable) and not isinstance(error, Refused)
        if is_wild_read and not packet.startswith(_CHANGING):
            return FAILED  # GDB makes many as it unwinds, and says so itself where it matters
        text = self._seat.refused(error)
        if packet.startswith(_SHOWING_ERRORS):
            return error_reply(text)
        if packet.startswith(b"qRcmd"):
            self._runner.speak()
            self._link.print(text)
        else:
            self._seat.tell(f"earlier: {text}")
        return FAILED

    @answers(rb"qSupported(?::.*)?")
    def _supported(self) -> bytes:
        return _FEATURES

    @answers(rb"QStartNoAckMode")
    def _stop_acknowledging(self) -> bytes:
        self._link.acknowledges = False
        return OK

    @answers(rb"!|qSymbol:.*|Hc.*")
    def _agree(self) -> bytes:
        return OK

    @answers(rb"qAttached(?::.*)?")
    def _was_attached(self) -> bytes:
        return b"1"  # so `quit` detaches

    @answers(rb"qTStatus")
    def _no_trace(self) -> bytes:
        """GDB asks as it connects and as it leaves, and prints what comes before the answer."""
        self._runner.speak()
        return b"T0"

    @answers(rb"qXfer:(features|memory-map|threads):read:(?:target\.xml)?:<n>,<n>")
    def _transfer(self, kind: bytes, offset: bytes, length: bytes) -> bytes:
        start = int(offset, 16)
        end = start + min(int(length, 16), PACKET_BYTES // 2)
        if kind == b"features":
            self._document = description.target_xml(self._registers)
        elif not start:
            with self._seat.turn() as target:
                self._document = (
                    self._threads.xml(target.mcu)
                    if kind == b"threads"
                    else description.memory_map_xml(target.mcu.connection.memory_map)
                )
        return (b"m" if end < len(self._document) else b"l") + escape(self._document[start:end])

    @answers(rb"\?|vAttach;.*")
    def _attach(self) -> bytes:
        with self._seat.turn() as target:
            if not self._is_attached:
                presence.attach(self._seat, target)
                self._is_attached = True
            self._threads.follow(target.mcu)
        return self._runner.stop_reply(Stop())

    @answers(rb"vRun;.*")
    def _restart(self) -> bytes:
        with self._seat.turn() as target:
            self._monitor.reset(target)
        self._is_attached = True
        return self._attach()

    @answers(rb"D(?:;<x>+)?|vKill;<x>+")
    def _detach(self) -> bytes:
        seat = self._seat
        self._traps.clear()
        if self._is_attached or seat.has_control:
            presence.leave(seat, "detached", resumes=seat.found_running or seat.has_moved)
        self._is_attached = False
        return OK

    @answers(rb"k")
    def _kill(self) -> bytes:
        self._detach()
        raise ConnectionError("GDB has left")

    @answers(rb"qRcmd,<bytes>")
    def _obey(self, command: bytes) -> bytes:
        with self._seat.turn() as target:
            text = self._monitor.obey(target, bytes_of(command).decode(errors="replace"))
        self._runner.speak()
        self._link.print(text)
        return OK

    @answers(rb"qC")
    def _current_thread(self) -> bytes:
        return b"QC%x" % self._threads.on_core

    @answers(rb"q([fs])ThreadInfo")
    def _list_threads(self, part: bytes) -> bytes:
        if part == b"s":
            return b"l"
        with self._seat.turn() as target:
            return b"m" + b",".join(b"%x" % each for each in self._threads.listed(target.mcu))

    @answers(rb"Hg(-1|<x>{1,16})")
    def _choose_thread(self, thread: bytes) -> bytes:
        self._threads.chosen = thread_of(thread)
        return OK

    @answers(rb"T<n>")
    def _is_alive(self, thread: bytes) -> bytes:
        with self._seat.turn() as target:
            return OK if self._threads.exists(target.mcu, int(thread, 16)) else FAILED

    @answers(rb"([Zz])([0-4]),<n>,<n>")
    def _trap(self, change: bytes, kind: bytes, address: bytes, length: bytes) -> bytes:
        span = span_of(address, int(length, 16))
        if change == b"z":
            self._traps.remove(int(kind), span)
        else:
            with self._seat.turn() as target:
                self._traps.insert(target.mcu, int(kind), span)
        return OK

    @answers(rb"vCont\?")
    def _ways_to_run(self) -> bytes:
        return b"vCont;c;C;s;S;r"

    @answers(rb"(?:vCont;)?(?:s|S<x><x>)<thread><others>")
    def _step(self, thread: bytes | None) -> bytes:
        return self._runner.step(thread_of(thread))

    @answers(rb"vCont;r<n>,<n><thread><others>")
    def _step_range(self, start: bytes, end: bytes, thread: bytes | None) -> bytes:
        return self._runner.step(thread_of(thread), Span(int(start, 16), int(end, 16)))

    @answers(rb"(?:vCont;)?(?:c|C<x><x>)(?::-?<x>+)?<others>")
    def _continue(self) -> bytes:
        """A core has no signal to be given, and cannot run one task alone."""
        return self._runner.resume()
