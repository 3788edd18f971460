"""The link to a pin monitor: firmware/pin_monitor, or a plain sketch that knows only STATE,
SUBSCRIBE and UNSUBSCRIBE. docs/pin-monitor.md has the protocol."""

import contextlib
import itertools
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from firmhand.drivers.instruments.pin_monitor.edges import (
    PLAIN_PIN,
    PlainEdges,
    Report,
    TimedEdges,
    pins_of,
)
from firmhand.drivers.streams import open_stream
from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.shipped import shipped
from firmhand.model.text import in_quotes

BAUD = 9600
PROTOCOL = 1
_BOOT_S = 2.5  # an Arduino is deaf for up to 2 s after its port opens
_ASK_AGAIN_S = 0.5
_MAX_LINE_BYTES = 200
_INFO = re.compile(r"PINMON (\d{1,4}) ([0-9A-F]{1,8}) ([1-9]\d{0,9})")
_LEVELS = re.compile(r"LEVELS ([0-9A-F]{1,4}) ([0-9A-F]{8}) ([0-9A-F]{1,8}) ([01])")


@dataclass(frozen=True)
class Levels:
    high: int  # a bit for each pin
    asked_s: float
    arrived_s: float


@dataclass
class _Question:
    """It is sent again while there is no answer. Its tag tells its answers from late ones to
    earlier questions: for a plain sketch, the tag is how many OKs come before the level."""

    text: str
    tag: int
    asked_s: float = field(default_factory=time.monotonic)
    times_sent: int = 0
    answer: Levels | None = None


class PinLink:
    """One caller at a time. `report` is called from the link's own thread."""

    def __init__(
        self, address: str, baud: int, timeout_s: float, report: Callable[[list[Report]], None]
    ) -> None:
        self._address, self._baud, self._timeout_s = address, baud, timeout_s
        self._report = report
        try:
            self._stream = open_stream(address, baud)
        except FirmhandError as error:
            raise FirmhandError(
                "instrument_unavailable",
                error.seen.replace("The console", "The pin monitor at"),
                error.next_step.replace("`console`", "`address`"),
            ) from None
        self.pins: tuple[int, ...] = (PLAIN_PIN,)
        self.failure: FirmhandError | None = None
        self._changed = threading.Condition()
        self._edges: PlainEdges | TimedEdges | None = None
        self._question: _Question | None = None
        self._info: re.Match[str] | None = None
        self._watched = self._oks = 0
        self._plain_tag = 1
        self._tags = itertools.count(time.monotonic_ns() // 1000)  # unlike the last link's
        self._opened_s = time.monotonic()
        self._stray = ""
        self._is_closing = False
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    @property
    def has_clock(self) -> bool:
        return isinstance(self._edges, TimedEdges)

    @property
    def is_watching(self) -> bool:
        return bool(self._watched)

    def identify(self, deadline: Deadline) -> None:
        """The first question outwaits a restart, and whatever an earlier link left unanswered."""
        self._ask(_Question("\nUNSUBSCRIBE\nSTATE\n", 1), self._timeout_s + _BOOT_S, deadline)
        self._ask(
            _Question("UNSUBSCRIBE\nINFO\nUNSUBSCRIBE\nSTATE\n", 2), self._timeout_s, deadline
        )
        if self._info is None:
            self._edges = PlainEdges()
        elif int(self._info[1]) == PROTOCOL:
            self.pins, self._edges = pins_of(int(self._info[2], 16)), TimedEdges(int(self._info[3]))
        else:
            raise FirmhandError(
                "unsupported_instrument",
                f"The sketch at {self._address} speaks protocol {self._info[1]}, not {PROTOCOL}.",
                f"Upload {shipped('firmware/pin_monitor/pin_monitor.ino')} to it.",
            )

    def ask(self, watched: int, pulled_up: int, deadline: Deadline) -> Levels:
        """Every question repeats all that the sketch must know, in case it has restarted."""
        self._watched = watched
        if self.has_clock:
            tag = next(self._tags) & 0xFFF
            question = _Question(f"PINS {tag:X} {watched:X} {pulled_up:X}\n", tag)
            return self._ask(question, self._timeout_s, deadline)
        verb = "SUBSCRIBE\n" if watched else "UNSUBSCRIBE\n"
        question = _Question(verb * self._plain_tag + "STATE\n", self._plain_tag)
        try:
            return self._ask(question, self._timeout_s, deadline)
        finally:
            if question.times_sent > 1 or not question.answer:  # more answers may be on their way
                self._plain_tag = self._plain_tag % 3 + 1

    def _ask(self, question: _Question, timeout_s: float, deadline: Deadline) -> Levels:
        patience = deadline.renewed(timeout_s)
        with self._changed:
            self._question = question
            try:
                while not question.answer:
                    if self.failure:
                        raise self.failure
                    if patience.passed():
                        raise self._silence(timeout_s)
                    deadline.check()
                    if time.monotonic() >= question.asked_s + question.times_sent * _ASK_AGAIN_S:
                        self._send(question)
                    self._changed.wait(TICK_S)
            finally:
                self._question = None
        return question.answer

    def _send(self, question: _Question) -> None:
        # A sketch that woke up in the middle of a line still holds the rest of it.
        text = "\n" + question.text if question.times_sent else question.text
        question.times_sent += 1
        try:
            self._stream.write(text.encode())
        except OSError as error:
            self._fail(error)

    def _silence(self, timeout_s: float) -> FirmhandError:
        stray = f" It last sent {in_quotes(self._stray[:40])}." if self._stray else ""
        return FirmhandError(
            "instrument_timeout",
            f"The pin monitor at {self._address} gave no answer in {timeout_s:g} s.{stray}",
            f"Check that it runs the pin monitor's sketch, at {self._baud} baud (`baud`).",
        )

    def _fail(self, error: OSError) -> None:
        with self._changed:
            self.failure = FirmhandError(
                "instrument_unavailable",
                f"The pin monitor at {self._address} is gone: {error}.",
                "Check its cable, then call again.",
            )
            self._changed.notify()

    def _listen(self) -> None:
        unfinished = b""
        try:
            while not self._is_closing:
                *lines, unfinished = (unfinished + self._stream.read()).split(b"\n")
                if len(unfinished) > _MAX_LINE_BYTES:
                    lines, unfinished = [*lines, unfinished], b""
                arrived_s = time.monotonic()
                texts = filter(None, (line.decode("ascii", "replace").strip() for line in lines))
                with self._changed:
                    # Before the caller wakes, so that it finds the edges that preceded its answer.
                    if reports := [each for text in texts for each in self._hear(text, arrived_s)]:
                        self._report(reports)
                    self._changed.notify()
        except OSError as error:
            self._fail(error)

    def _hear(self, line: str, arrived_s: float) -> list[Report]:
        if line == "OK":
            self._oks += 1
        elif line in ("0", "1"):
            oks, self._oks = self._oks, 0
            return self._hear_state(line == "1", oks, arrived_s)
        elif found := _INFO.fullmatch(line):
            self._info = found
        elif found := _LEVELS.fullmatch(line):
            return self._hear_levels(found, arrived_s)
        elif self._edges:
            return self._edges.hear(line, arrived_s)
        else:
            self._stray = line
        return []

    def _answer(self, tag: int, high: int, arrived_s: float) -> _Question | None:
        question = self._question
        if not question or question.answer or question.tag != tag:
            return None
        question.answer = Levels(high, question.asked_s, arrived_s)
        return question

    def _hear_state(self, level: bool, oks: int, arrived_s: float) -> list[Report]:
        question = None if self.has_clock else self._answer(oks, level << PLAIN_PIN, arrived_s)
        if not question or not isinstance(self._edges, PlainEdges):
            return []
        if not self._watched:
            self._edges.forget()
            return []
        return self._edges.answered(level, question.asked_s, arrived_s, question.times_sent > 1)

    def _hear_levels(self, found: re.Match[str], arrived_s: float) -> list[Report]:
        if not isinstance(self._edges, TimedEdges):
            return []
        tag, ticks, high, is_fresh = (int(number, 16) for number in found.groups())
        question = self._answer(tag, high, arrived_s)
        if not question and not is_fresh:
            return []
        asked_s = question.asked_s if question else self._opened_s
        return self._edges.answered(ticks, self._watched, bool(is_fresh), asked_s, arrived_s)

    def close(self) -> None:
        self._is_closing = True
        self._listener.join()
        if self._watched and not self.failure:
            with contextlib.suppress(OSError):
                self._stream.write(b"UNSUBSCRIBE\n")
        with contextlib.suppress(OSError):
            self._stream.close()
