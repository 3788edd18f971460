"""Hear a Linux board's console: keep our framing and the password out of the journal."""

import re
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from firmhand.bench.linux.tracker import Tracker
from firmhand.config.project import BoardConfig
from firmhand.console import prompts
from firmhand.console.lines import MAX_LINE_LENGTH, Line
from firmhand.console.shell.protocol import CURSOR_QUERY
from firmhand.console.shell.sifter import Sifter
from firmhand.journal.store import Journal
from firmhand.model.events import Event, Kind, Source
from firmhand.model.text import clipped, printable

HIDDEN = "(hidden)"
_SHORTEST_SECRET = 4  # anything shorter is a part of too many other words
_ECHO_OF_A_PROBE = re.compile(r" *\^A( |\\x08)*")  # and of the Ctrl-U that erases it
_JUDGED_BYTES = 200
_MAX_CAPTURE_BYTES = 1 << 22
_MAX_WITHHELD_LINES = 50_000
_PROMPT_QUIET_S = 0.04


class Ear:
    """The console's interpreter. `changed` guards it and its tracker, and tells of any news."""

    def __init__(self, board: str, config: Callable[[], BoardConfig], journal: Journal) -> None:
        self._board, self._config, self._journal = board, config, journal
        self.changed = threading.Condition()
        self.tracker = Tracker(board, config, journal)
        self.sifter = Sifter()
        self.heard = bytearray()  # since `listen_afresh`, while we talk
        self.unfinished = ""
        self.openings = 0  # and gaps, after which as little is known
        self.closings = 0  # those that were asked for
        self.hides_next_line = False  # it may be the echo of a password
        self.withheld: list[Line] | None = None  # until it is known whether they are mere output
        self._recent = b""
        self._last_byte_s = self._last_word_s = time.monotonic()
        self._unjudged: Line | None = None

    @property
    def quiet_s(self) -> float:
        return time.monotonic() - self._last_byte_s

    @property
    def speechless_s(self) -> float:
        """As `quiet_s`, but the echo of what we type does not count: a stuck kernel gives that."""
        return time.monotonic() - self._last_word_s

    @property
    def is_garbled(self) -> bool:
        return prompts.is_garbled(self._recent)

    @property
    def rests_at_prompt(self) -> bool:
        return self.quiet_s > _PROMPT_QUIET_S and self.tracker.may_be_prompt(self.unfinished)

    @property
    def prompt_asks_for_cursor(self) -> bool:
        """A program such as `resize` asks too, but after no prompt."""
        with self.changed:
            asks = self._recent.endswith(CURSOR_QUERY)
            return asks and self.tracker.may_be_prompt(self.unfinished)

    @property
    def has_heard_too_much(self) -> bool:
        """For `heard` to hold."""
        return len(self.heard) >= _MAX_CAPTURE_BYTES

    def listen_afresh(self) -> None:
        with self.changed:
            self.heard.clear()
            self.sifter.frames = []

    def redacted(self, text: str) -> str:
        config = self._config()
        secret = config.login_password or ""
        if len(secret) < _SHORTEST_SECRET or secret == config.login_user:
            return text
        return text.replace(secret, HIDDEN)

    def note(self, kind: Kind, lines: Sequence[str]) -> None:
        now = time.time()
        texts = [clipped(printable(self.redacted(line)), MAX_LINE_LENGTH) for line in lines]
        self._record(kind, [Line(now, text) for text in texts])

    def _record(self, kind: Kind, lines: Sequence[Line]) -> None:
        self._journal.extend(
            [Event(0, each.time, self._board, Source.CONSOLE, kind, each.text) for each in lines]
        )

    def take(self, data: bytes, lines: list[Line], unfinished: Line | None) -> None:
        with self.changed:
            if data:
                self._last_byte_s = time.monotonic()
                self._recent = (self._recent + data)[-_JUDGED_BYTES:]
                if self.sifter.is_talking and not self.has_heard_too_much:
                    self.heard += data
            self.unfinished, self._unjudged = unfinished.text if unfinished else "", unfinished
            theirs = []
            for line in lines:
                is_echo = self.sifter.is_talking and _ECHO_OF_A_PROBE.fullmatch(line.text)
                if not is_echo and (kept := self.sifter.sift(line)):
                    theirs.append(self._censored(kept))
                self.hides_next_line = False
            if (data and not self.sifter.is_talking) or any(each.text.strip() for each in theirs):
                self._last_word_s = time.monotonic()
            if self.withheld is None:
                self._record(Kind.LINE, theirs)
                self.tracker.feed(theirs)
            else:
                self.withheld += theirs
                if len(self.withheld) > _MAX_WITHHELD_LINES or self.has_heard_too_much:
                    self.release(are_output=False)
            self.changed.notify_all()

    def release(self, *, are_output: bool) -> list[Line]:
        """Output is journalled by whoever ran its command."""
        with self.changed:
            lines, self.withheld = self.withheld or [], None
            if not are_output:
                self._record(Kind.LINE, lines)
                self.tracker.feed(lines)
            return lines

    def _censored(self, line: Line) -> Line:
        if self.hides_next_line and line.text.strip():
            return replace(line, text=HIDDEN)
        text = self.redacted(line.text)
        return line if text is line.text else replace(line, text=text)

    def shown(self, unfinished: Line) -> Line | None:
        return None if self.sifter.is_ours(unfinished) else self._censored(unfinished)

    def tick(self) -> None:
        with self.changed:
            if self._unjudged and self.quiet_s > _PROMPT_QUIET_S and self.withheld is None:
                line, self._unjudged = self._unjudged, None
                self.tracker.feed_unfinished(line)
            self.tracker.tick(self.quiet_s)
            self.changed.notify_all()

    def note_gap(self) -> None:
        with self.changed:
            self.openings += 1

    def link_opened(self) -> None:
        with self.changed:
            self.openings += 1
            self._last_byte_s = self._last_word_s = time.monotonic()
            self._recent = b""
            self.tracker.note_link(is_open=True)

    def link_closed(self, *, on_purpose: bool) -> None:
        with self.changed:
            self.closings += on_purpose
            self.tracker.note_link(is_open=False, forget=on_purpose)
            self.changed.notify_all()
