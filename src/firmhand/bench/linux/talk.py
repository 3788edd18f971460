"""One conversation at a console: type, wait for the answer, and notice when none can come."""

import contextlib
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self, TypeVar

from firmhand.bench.console import Console
from firmhand.bench.linux.ear import Ear
from firmhand.bench.linux.tracker import State
from firmhand.console import boot
from firmhand.console.shell import protocol
from firmhand.console.shell.sifter import DAMAGED
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError

CTRL_C = "\x03"
CTRL_U = "\x15"  # empties the line, in U-Boot, getty and shells alike
ANSWER_S = 2.0
_POLL_S = 0.01
_REOPEN_S = 0.5
_HELLO_TRIES = 4
_BITS_PER_BYTE = 10
_LONGEST_ANSWER_BYTES = 5000

_Found = TypeVar("_Found")


class Ending(StrEnum):
    FINISHED = "finished"
    TIMEOUT = "timeout"  # and it was stopped
    STUCK = "stuck"  # it timed out, and could not be stopped
    CRASHED = "crashed"
    REBOOTED = "rebooted"
    LOGGED_OUT = "logged_out"
    UNCONFIRMED = "unconfirmed"  # the prompt came back without a status


@dataclass(frozen=True)
class Ran:
    ending: Ending
    output: bytes = b""
    exit_status: int | None = None
    crash: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Ended(Exception):
    """The other end of the conversation is gone."""

    def __init__(self, ending: Ending, crash: list[str]) -> None:
        super().__init__(ending)
        self.ending, self.crash = ending, crash


def new_token() -> str:
    return f"t{secrets.token_hex(2)}"


class Talk:
    def __init__(self, console: Console, ear: Ear, baud: int, deadline: Deadline) -> None:
        self.console, self.ear, self.deadline = console, ear, deadline
        self.answer_s = ANSWER_S + _LONGEST_ANSWER_BYTES * _BITS_PER_BYTE / baud
        self._tracker = ear.tracker
        self._restarts, self._fatal = ear.tracker.restarts, ear.tracker.last_fatal
        self._openings = ear.openings
        self._reopened_s = 0.0
        self.needs_shell = False

    def __enter__(self) -> Self:
        self.console.check_no_person()
        self.ear.sifter.is_talking = True
        return self

    def __exit__(self, *_: object) -> None:
        with self.ear.changed:
            self.ear.sifter.is_talking = False
            self.ear.sifter.expect_no_echo()
            self.ear.heard.clear()

    def type(self, text: str, *, shown: bool = False) -> None:
        """What a lost link does not take goes unanswered, like what a line loses."""
        self.console.check_no_person()
        self.check_alive()
        with self.ear.changed:
            self.ear.listen_afresh()
            self._openings = self.ear.openings
            if not shown:
                self.ear.sifter.expect_echo(text, time.time())
        if self.console.is_open:
            with contextlib.suppress(FirmhandError):
                self.console.send(text.encode())

    def check_alive(self) -> None:
        tracker = self._tracker
        if (fatal := tracker.last_fatal) and fatal is not self._fatal:
            raise Ended(Ending.CRASHED, fatal.lines)
        if tracker.restarts != self._restarts:
            raise Ended(Ending.REBOOTED, [])
        if self.needs_shell and tracker.state == State.LOGIN:
            raise Ended(Ending.LOGGED_OUT, [])

    def wait(self, found: Callable[[], _Found | None], seconds: float) -> _Found | None:
        limit = self.deadline.renewed(seconds)
        while True:
            with self.ear.changed:
                if result := found():
                    return result
                self.check_alive()
                if limit.passed():
                    return None
                self.ear.changed.wait(_POLL_S)
            self._reopen()

    def _reopen(self) -> None:
        """Sooner than the console would by itself, since somebody is waiting."""
        if not self.console.is_open and time.monotonic() > self._reopened_s + _REOPEN_S:
            with contextlib.suppress(FirmhandError):
                self.console.open()
            self._reopened_s = time.monotonic()

    def wait_for_link(self) -> None:
        self.wait(lambda: self.console.is_open or self.deadline.passed(), float("inf"))
        if not self.console.is_open:
            raise FirmhandError(
                "console_lost",
                self.console.problem or "The console is closed.",
                "Check the link; `timeline` shows what arrived.",
            )

    def answer(self, read: Callable[[str], _Found | None]) -> _Found | None:
        return next(filter(None, map(read, self.ear.sifter.frames)), None)

    @property
    def has_missed_answer(self) -> bool:
        ear = self.ear
        is_idle = ear.rests_at_prompt and b"\n" in ear.heard
        return is_idle or DAMAGED in ear.sifter.frames or ear.openings != self._openings

    def ask_once(self, text: str, read: Callable[[str], _Found | None]) -> _Found | None:
        self.wait_for_link()
        # Only ahead of a line of ours: sent by itself, the report could reach another reader.
        is_asked = self.needs_shell and self.ear.prompt_asks_for_cursor
        self.type(protocol.CURSOR_REPORT + text if is_asked else text)
        self.wait(lambda: self.answer(read) or self.has_missed_answer, self.answer_s)
        return self.answer(read)

    def ask(self, line: str, read: Callable[[str], _Found | None], tries: int) -> _Found | None:
        """For a line that may safely arrive more than once."""
        for attempt in range(tries):
            if found := self.ask_once(protocol.RESYNC + line if attempt else line, read):
                return found
        return None

    def greet(self) -> protocol.Greeting | None:
        """Find out who listens, at what is thought to be a prompt."""
        token, silences = new_token(), 0
        for _ in range(_HELLO_TRIES):
            if self.ear.unfinished.strip() == ">":  # somebody has left a quote open
                self.ask_once(CTRL_C, lambda _: None)
            found = self.ask_once(
                CTRL_U + protocol.hello(token), lambda frame: protocol.greeting(frame, token)
            )
            if found:
                self.note_answer(boot.State.ACTIVE if found.is_shell else boot.State.UBOOT)
                return found
            silences += not self.has_missed_answer
            if silences > 1 or self._tracker.state == State.LOGIN:
                break
        return None

    def note_answer(self, state: boot.State) -> None:
        with self.ear.changed:
            self._tracker.note_answer(state)
            self._restarts = self._tracker.restarts

    def note_hung(self, why: str) -> None:
        if self.console.is_behind:
            why = "its console floods, and no answer can be heard in time"
        with self.ear.changed:
            self._tracker.note_hung(why)
