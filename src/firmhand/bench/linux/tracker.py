"""A Linux board's state, from what its console says and what has been done to it."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from firmhand.bench.linux.boots import begin_boot
from firmhand.bench.linux.signs import own_crashes, own_prompts
from firmhand.config.project import BoardConfig
from firmhand.console import boot, prompts
from firmhand.console.boot.watcher import Matcher
from firmhand.console.lines import Line
from firmhand.journal.store import Journal
from firmhand.model.events import Kind, Source
from firmhand.model.text import clipped, in_quotes

_CRASH_QUIET_S = 0.4  # by then its text is whole, and a shell that only printed it has answered
_CRASH_LIMIT_S = 2.0
_CRASH_LINES = 200
_CONTEXT_LINES = 3
_CONTEXT_S = 0.5  # lines this close before a crash may say what led to it
_SUMMARY_LENGTH = 160
_KERNEL_STAGES = ("kernel", "rootfs", "init", "login", "shell")
_RESTING_PROMPTS = {boot.State.ACTIVE: "#", boot.State.UBOOT: "=>"}
_PROMPT_ENDS = (":", "console.")


class State(StrEnum):
    DISCONNECTED = "disconnected"
    UNKNOWN = "unknown"
    OFF = "off"
    MASKROM = "maskrom"
    BOOTING = "booting"
    UBOOT = "uboot"
    LOGIN = "login"
    ACTIVE = "active"
    CRASHED = "crashed"
    HUNG = "hung"


SETTLED = (State.ACTIVE, State.LOGIN, State.UBOOT)


@dataclass
class Crash:
    summary: str
    lines: list[str]
    is_fatal: bool
    seen_s: float
    is_told: bool = False


class Tracker:
    """Not locked: its `Ear` guards it."""

    def __init__(self, board: str, config: Callable[[], BoardConfig], journal: Journal) -> None:
        self._board, self._config, self._journal = board, config, journal
        self.state = State.DISCONNECTED
        self.crash: Crash | None = None  # the last of this boot
        self.last_fatal: Crash | None = None  # of any boot
        self.restarts = 0  # grows when a boot ends or begins
        self.has_heard_kernel = False
        self.hung_because = ""
        self.is_mute = False  # it was asked, and has never said a thing
        self.logins = 0  # grows with each login prompt
        self.login_prompt = ""
        self._is_open = False
        self._imposed: State | None = None  # what lines cannot show, until they show life
        self._answering: boot.State | None = None
        self._before: deque[Line] = deque(maxlen=_CONTEXT_LINES)
        self._expected_s = 0.0
        self.reconfigure()

    def reconfigure(self) -> None:
        """Forgets what has been seen."""
        config = self._config()
        self._custom = own_prompts(config)
        answered = [(state, self._matches_answer(state)) for state in _RESTING_PROMPTS]
        self._watcher = boot.BootWatcher(own_crashes(config), [*answered, *self._custom])
        self.has_heard_kernel = False
        self._publish()

    def _matches_answer(self, state: boot.State) -> Matcher:
        return lambda _: self._answering == state

    @property
    def stage(self) -> str | None:
        return self._watcher.stage

    @property
    def is_dead(self) -> bool:
        return self.state == State.CRASHED and self.crash is not None and self.crash.is_fatal

    def may_be_prompt(self, text: str) -> bool:
        return prompts.looks_like_prompt(text) or any(found(text) for _, found in self._custom)

    def feed(self, lines: list[Line]) -> None:
        for line in lines:
            self._read(line)
        has_gone_on = self._watcher.state in (boot.State.BOOTING, boot.State.CRASHED)
        if lines and self._imposed == State.HUNG and has_gone_on:
            self._imposed = None
            self._publish()

    def feed_unfinished(self, line: Line) -> None:
        """A prompt has no line end."""
        if self.may_be_prompt(line.text) or line.text.rstrip().endswith(_PROMPT_ENDS):
            self._heed(self._watcher.feed(line.text), line, is_waiting=True)

    def _read(self, line: Line) -> None:
        meaning = self._watcher.feed(line.text)
        crash = self.crash
        if meaning.crash and (not crash or (crash.is_told and not crash.is_fatal)):
            self.crash = Crash(
                in_quotes(clipped(meaning.said.text, _SUMMARY_LENGTH)),
                [*(x.text for x in self._before if x.time > line.time - _CONTEXT_S), line.text],
                meaning.fatal,
                time.monotonic(),
            )
        elif crash and not crash.is_told and not meaning.new_boot:
            if len(crash.lines) < _CRASH_LINES or meaning.crash:
                crash.lines = [*crash.lines[:_CRASH_LINES], line.text]
            if meaning.fatal and not crash.is_fatal:
                crash.is_fatal = True
                crash.summary += f"; then {in_quotes(clipped(meaning.said.text, _SUMMARY_LENGTH))}"
        self._before.append(line)
        self._heed(meaning, line)

    def _heed(self, meaning: boot.Meaning, line: Line, *, is_waiting: bool = False) -> None:
        if meaning.shows_life and self._watcher.state == boot.State.LOGIN:
            self.login_prompt = line.text
            self.logins += is_waiting or bool(meaning.said.before)
        if meaning.new_boot or meaning.ends_boot:
            self._tell_crash()
            self.restarts += 1
        if meaning.new_boot:
            self._begin_boot("seen on the console", line)
            if self.state != State.UNKNOWN:  # or it may have begun before we listened
                self._note(Kind.RESET, "a new boot has begun")
        if meaning.said.kernel_s is not None or meaning.stage in _KERNEL_STAGES:
            self.has_heard_kernel = True
        if meaning.ends_boot:
            self.has_heard_kernel = False
            self._imposed = State.OFF if self._watcher.state == boot.State.UNKNOWN else None
        elif meaning.shows_life:
            self._show_life()
        elif self._watcher.state != boot.State.MASKROM:
            return
        self._publish()

    def _show_life(self) -> None:
        self.is_mute = False
        if self._imposed != State.OFF or time.monotonic() > self._expected_s + _CRASH_QUIET_S:
            self._imposed = None
        if self.crash and self.crash.is_fatal:
            self.crash = None  # they were only words
        self._tell_crash()

    def _tell_crash(self) -> None:
        if (crash := self.crash) and not crash.is_told:
            crash.is_told = True
            self.last_fatal = crash if crash.is_fatal else self.last_fatal
            self._publish()
            kind, word = (Kind.FAULT, "crashed") if crash.is_fatal else (Kind.OOPS, "reported")
            self._note(kind, f"{word}: {crash.summary}")

    def _begin_boot(self, why: str, banner: Line | None = None) -> None:
        self.crash, self.has_heard_kernel = None, False
        kept_boots = self._config().kept_boots
        begin_boot(self._journal, self._board, why, kept_boots=kept_boots, banner=banner)

    def tick(self, quiet_s: float) -> None:
        now = time.monotonic()
        if self.crash and (quiet_s > _CRASH_QUIET_S or now > self.crash.seen_s + _CRASH_LIMIT_S):
            self._tell_crash()
        limit_s = self._config().hang_timeout_s
        if self.state == State.BOOTING and min(quiet_s, now - self._expected_s) > limit_s:
            where = f"after the stage `{self.stage}`" if self.stage else "since the reset"
            self.note_hung(f"no output for {limit_s:g} s {where}")

    def note_answer(self, state: boot.State) -> None:
        """A shell or U-Boot has answered us, whatever its prompt looks like."""
        self._answering = state
        meaning = self._watcher.feed(_RESTING_PROMPTS[state])
        self._answering = None
        self.has_heard_kernel = state == boot.State.ACTIVE
        self._heed(meaning, Line(time.time(), ""))

    def note_hung(self, why: str) -> None:
        if self.state != State.CRASHED:
            self.hung_because, self._imposed = why, State.HUNG
            self._publish()

    def note_start(self, why: str) -> None:
        self._tell_crash()
        self._begin_boot(why)
        self._watcher.expect_boot()
        self.impose(None)
        self._note(Kind.RUN, why)

    def impose(self, state: State | None) -> None:
        self._imposed, self._expected_s = state, time.monotonic()
        self.restarts += 1
        self._publish()

    def note_link(self, *, is_open: bool, forget: bool = False) -> None:
        """Anything may happen unheard, but a boot goes on and a dead board stays so for a while."""
        is_settled = self.state in SETTLED
        self._is_open = is_open
        if not is_open:
            self._tell_crash()
        if forget:
            self._imposed = self.crash = None
        if forget or (is_settled and not is_open):
            self.reconfigure()
        self._publish()

    def _publish(self) -> None:
        seen = State(self._watcher.state)
        if seen == State.CRASHED and self.crash and not self.crash.is_told:
            seen = self.state
        state = (self._imposed or seen) if self._is_open else State.DISCONNECTED
        if state != self.state:
            self.state = state
            if state == State.HUNG:
                self._note(Kind.HANG, f"hung: {self.hung_because}")
            else:
                self._note(Kind.STATE, f"state: {state}")

    def _note(self, kind: Kind, text: str) -> None:
        self._journal.add(self._board, Source.CONSOLE, kind, text)
