"""A board's console: keep it open, and journal its lines."""

import contextlib
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from firmhand.bench.backoff import Backoff
from firmhand.bench.device_lock import DeviceLock
from firmhand.config.project import BoardConfig
from firmhand.console.lines import Line, LineSplitter
from firmhand.drivers import streams
from firmhand.drivers.streams.read_ahead import ReadAhead
from firmhand.journal.store import Journal
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Event, Kind, Source
from firmhand.model.stream import Overrun, Stream
from firmhand.model.text import printable

_QUIET_S = 0.05  # longer than a USB serial adapter holds bytes back
_SETTLE_LIMIT_S = 0.5


class Interpreter(Protocol):
    """Journals a console's lines in its place, knowing more of what they mean."""

    def take(self, data: bytes, lines: list[Line], unfinished: Line | None) -> None: ...

    def shown(self, unfinished: Line) -> Line | None: ...

    def tick(self) -> None:
        """Called after each read, whether or not anything came."""

    def note_gap(self) -> None: ...

    def link_opened(self) -> None: ...

    def link_closed(self, *, on_purpose: bool) -> None: ...


class Console:
    def __init__(
        self,
        board: str,
        address: str,
        config: BoardConfig,
        journal: Journal,
        project: Path,
        check_is_ours: Callable[[], None] = lambda: None,
    ) -> None:
        self._check_is_ours = check_is_ours
        self.address = address
        self.is_local = streams.is_local(address)
        self.problem: str | None = None
        self._board, self._config, self._journal, self._project = board, config, journal, project
        self._link_lock = threading.Lock()
        self._stream: ReadAhead | None = None
        self._device: DeviceLock | None = None
        self._reader: threading.Thread | None = None
        self._closing = threading.Event()
        self._backoff = Backoff()
        self._lines_lock = threading.Lock()
        self._splitter = LineSplitter()
        self._last_byte_s = 0.0
        self.interpreter: Interpreter | None = None
        self.sendings = 0
        self.listeners: list[Callable[[bytes], None]] = []  # of raw bytes; they must not block
        self.person_present = False  # at `firmhand terminal`, so firmhand types nothing

    @property
    def is_open(self) -> bool:
        return self._stream is not None

    @property
    def backlog_bytes(self) -> int:
        """Those that have arrived, and are not in the journal yet."""
        return stream.held_bytes if (stream := self._stream) else 0

    @property
    def is_behind(self) -> bool:
        return (stream := self._stream) is not None and stream.is_behind

    def open(self) -> Stream:
        """Once open, it is reopened by itself after a loss, until `close`."""
        with self._link_lock:
            stream = self._stream or self._connect()
            if self._reader is None:
                self._closing.clear()
                self._reader = threading.Thread(target=self._keep_reading, daemon=True)
                self._reader.start()
            return stream

    def _connect(self) -> Stream:
        self._check_is_ours()
        identity = self._config.console_identity or self.address
        try:
            self._device = self._device or DeviceLock(
                "console", identity, self.address, self._project, self._board
            )
            stream = streams.open_console(self.address, self._config.baud)
        except FirmhandError as error:
            self.problem = error.seen
            if self._reader is None:
                self._release_device()
            raise
        self.problem = None
        self._last_byte_s = time.monotonic()
        dtr = f" at {self._config.baud} baud, which raises DTR and RTS" if self.is_local else ""
        self._note(Kind.LINK, f"opened {self.address}{dtr}")
        if (gap_s := self._backoff.connected()) is not None:
            self._note(Kind.GAP, f"the console is back; its output of {gap_s:.1f} s was missed")
        if self.interpreter:
            self.interpreter.link_opened()
        self._stream = stream
        return stream

    def _keep_reading(self) -> None:
        while not self._closing.is_set():
            if stream := self._stream:
                try:
                    self._take(stream.read())
                except Overrun as overrun:
                    self._note_overrun(overrun)
                except OSError as error:
                    self._backoff.lost()
                    self._drop(stream, error)
            elif not self._backoff.is_due:
                self._closing.wait(_QUIET_S)
            else:
                with self._link_lock, contextlib.suppress(FirmhandError):
                    if self._stream is None:
                        self._connect()
                if self._stream is None:
                    self._backoff.put_off()

    def _take(self, data: bytes) -> None:
        if data:
            self._last_byte_s = time.monotonic()
            for listener in self.listeners.copy():
                listener(data)
            with self._lines_lock:
                self._record(self._splitter.feed(data, time.time()), data)
        if self.interpreter:
            self.interpreter.tick()

    def _note_overrun(self, overrun: Overrun) -> None:
        self.finish_line()
        self._note(Kind.GAP, told := f"output was dropped: {overrun}")
        for listener in self.listeners.copy():
            listener(f"\r\n[firmhand: {told}]\r\n".encode())
        if self.interpreter:
            self.interpreter.note_gap()

    def _drop(self, stream: Stream, error: OSError) -> None:
        self.problem = f"{self.address} was lost ({printable(str(error))})."
        with self._link_lock:
            self._stream = None
            stream.close()
            self.finish_line()
            missed = "Output is missed until it is back."
            self._note(Kind.LINK_LOST, f"the console {self.problem} {missed}")
            if self.interpreter:
                self.interpreter.link_closed(on_purpose=False)

    def _record(self, lines: list[Line], data: bytes = b"") -> None:
        if self.interpreter:
            self.interpreter.take(data, lines, self._splitter.unfinished)
        else:
            self._journal.extend([self._event(line) for line in lines])

    def _event(self, line: Line) -> Event:
        return Event(0, line.time, self._board, Source.CONSOLE, Kind.LINE, line.text)

    def _note(self, kind: Kind, text: str) -> None:
        self._journal.add(self._board, Source.CONSOLE, kind, text)

    def unfinished(self) -> tuple[int, Event | None]:
        """The journal's cursor and the line after it, taken together so that none is missed."""
        with self._lines_lock:
            line = self._splitter.unfinished
            if line and self.interpreter:
                line = self.interpreter.shown(line)
            return self._journal.cursor, self._event(line) if line else None

    def finish_line(self) -> None:
        with self._lines_lock:
            self._record(self._splitter.finish())

    def settle(self) -> None:
        """Wait for bytes that are still on their way."""
        started = time.monotonic()
        while self.is_open and (now := time.monotonic()) < started + _SETTLE_LIMIT_S:
            if now > max(started, self._last_byte_s) + _QUIET_S:
                return
            time.sleep(_QUIET_S / 5)

    def check_no_person(self) -> None:
        if self.person_present:
            raise FirmhandError(
                "person_present",
                f"A person has the terminal of {self._board}, so firmhand types nothing there.",
                "Ask them to leave `firmhand terminal`. `timeline` and `wait_for` still work.",
            )

    def send(self, data: bytes) -> None:
        self._check_is_ours()
        stream = self.open()
        self.sendings += 1
        try:
            stream.write(data)
        except OSError as error:
            raise FirmhandError(
                "console_lost",
                f"Sending to {self.address} failed: {printable(str(error))}.",
                "Check the link, and see in `timeline` what arrived.",
                changed="A part may have been sent; it will not be repeated.",
            ) from None

    def close(self) -> None:
        self._closing.set()
        if reader := self._reader:
            reader.join()
        with self._link_lock:
            self._reader = None
            if stream := self._stream:
                self._stream = None
                stream.close()
                self.finish_line()
                self._note(Kind.LINK, f"closed {self.address}")
            if self.interpreter:
                self.interpreter.link_closed(on_purpose=True)
            self._release_device()

    def _release_device(self) -> None:
        if self._device:
            self._device.release()
            self._device = None
