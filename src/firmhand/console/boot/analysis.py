"""Read a whole log: its boots, and in each the stages and crashes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from firmhand.console.boot.crashes import Crash, Report
from firmhand.console.boot.saved import LogLine
from firmhand.console.boot.signs import State
from firmhand.console.boot.stamps import without_codes
from firmhand.console.boot.watcher import BootWatcher, Meaning

PROMPTS = ("login", "shell")
_LINES_OF_LIFE = 30  # after a crash report: more than a dying kernel still prints
_BOOT_S = 60  # a piece of a kernel's log that ends before this is of a boot
_DAY_S = 86_400
_TAIL_CHARACTERS = 400
_MIN_JUNK_BYTES = 16
_MAX_JUNK_SHARE = 0.3
_JUNK_BYTE = re.compile(r"\\x[0-9a-f]{2}")

Ending = Literal["restart", "crash", "silent"]


@dataclass(frozen=True)
class Stage:
    line: int
    boot: int
    name: str
    text: str
    time_s: float | None  # since the boot's first line, by the host's clock
    kernel_s: float | None


@dataclass(frozen=True)
class Entry:
    """A line that is not blank."""

    line: int
    text: str
    time_s: float | None
    kernel_s: float | None
    is_classified: bool  # a stage, a prompt or a part of a crash report
    is_unattended: bool  # printed while booting, and so not an answer to a person


@dataclass
class BootLog:
    number: int
    state: State = State.UNKNOWN
    stages: list[Stage] = field(default_factory=list)
    crashes: list[Crash] = field(default_factory=list)
    warnings: list[Crash] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    ending: Ending | None = None  # what came before the next boot
    is_garbled: bool = False  # at its end

    def reached(self, *names: str) -> bool:
        return any(stage.name in names for stage in self.stages)


def read_boots(lines: Iterable[LogLine], watcher: BootWatcher) -> list[BootLog]:
    """Never empty. Lines before the first banner are a boot of their own only if they show one."""
    readers = [_Reader(1, watcher)]
    for line in lines:
        meaning = watcher.feed(line.text)
        if meaning.new_boot and readers[-1].has_begun:
            readers[-1].finish(is_followed=True)
            readers.append(_Reader(len(readers) + 1, watcher))
        elif meaning.new_boot:
            readers[-1].restart_clock()
        readers[-1].take(line, meaning)
    readers[-1].finish(is_followed=False)
    return [reader.log for reader in readers]


def read_one_boot(
    lines: Iterable[LogLine], watcher: BootWatcher, number: int, *, is_followed: bool
) -> BootLog:
    """For lines that are known to be one boot's."""
    reader = _Reader(number, watcher)
    for line in lines:
        reader.take(line, watcher.feed(line.text))
    reader.finish(is_followed=is_followed)
    return reader.log


class _Reader:
    def __init__(self, number: int, watcher: BootWatcher) -> None:
        self.log = BootLog(number)
        self._watcher = watcher
        self._report: Report | None = None
        self._unanswered: list[Crash] = []  # that no life has followed yet
        self._lines_since_report = 0
        self._state_but_for_crash = State.UNKNOWN
        self._first_s: float | None = None
        self._announced_end = False
        self._tail = ""

    @property
    def has_begun(self) -> bool:
        return bool(self.log.stages or self.log.crashes)

    def restart_clock(self) -> None:
        """A terminal program may have been started long before the board."""
        self._first_s = None
        self.log.entries = [replace(entry, time_s=None) for entry in self.log.entries]

    def take(self, line: LogLine, meaning: Meaning) -> None:
        log, words = self.log, meaning.said
        self._tail = (self._tail + without_codes(line.text))[-_TAIL_CHARACTERS:]
        log.state = self._watcher.state
        self._state_but_for_crash = self._watcher.state_but_for_crash
        if not (text := words.before if meaning.is_before else words.text):
            return
        time_s = self._elapsed_s(words.host_s if line.time is None else line.time)
        kernel_s = None if meaning.is_before else words.kernel_s
        if meaning.new_boot:
            self._unanswered, self._report = [], None
        self._announced_end |= meaning.ends_boot
        if meaning.stage:
            log.stages.append(Stage(line.number, log.number, meaning.stage, text, time_s, kernel_s))
        is_reported = self._follow_crashes(line.number, meaning)
        is_prompt = meaning.shows_life and self._state_but_for_crash != State.BOOTING
        log.entries.append(
            Entry(
                line.number,
                words.text or text,
                time_s,
                words.kernel_s,
                is_reported or is_prompt or meaning.stage is not None,
                self._state_but_for_crash == State.BOOTING and not self._announced_end,
            )
        )

    def _elapsed_s(self, now_s: float | None) -> float | None:
        if now_s is None:
            return None
        self._first_s = now_s if self._first_s is None else self._first_s
        elapsed_s = now_s - self._first_s
        return round(elapsed_s + _DAY_S if elapsed_s < -_DAY_S / 2 else elapsed_s, 3)

    def _follow_crashes(self, number: int, meaning: Meaning) -> bool:
        """Whether the line is a part of a report."""
        report, kind, text = self._report, meaning.crash, meaning.said.text
        if kind and report and report.is_continued_by(kind, text):
            report.take(text)
        elif kind or meaning.warning:
            name = kind.name if kind else "warning"
            crash = Crash(number, self.log.number, name, text, meaning.fatal, went_on=not kind)
            (self.log.crashes if kind else self.log.warnings).append(crash)
            self._unanswered += [crash] if kind else []
            self._report, self._lines_since_report = Report(crash), 0
        elif meaning.shows_life:
            self._went_on()
            return False
        elif report and report.is_open:
            report.take(text)
        else:
            self._lines_since_report += 1
            is_dead = bool(self._unanswered) and self._unanswered[-1].fatal
            if self._lines_since_report == _LINES_OF_LIFE and not is_dead:
                self._went_on()
            return False
        return True

    def _went_on(self) -> None:
        for crash in self._unanswered:
            crash.went_on = True
        self._unanswered, self._report = [], None

    def finish(self, *, is_followed: bool) -> None:
        log = self.log
        # No shell outlives a panic, so one that did was only printed by some command.
        log.crashes = [each for each in log.crashes if not (each.kind == "panic" and each.went_on)]
        if log.state == State.CRASHED and not self._unanswered:
            log.state = self._state_but_for_crash
        elif log.state != State.CRASHED and self._lines_since_report:
            self._went_on()
        times_s = (e.kernel_s for e in reversed(log.entries) if e.kernel_s is not None)
        is_young = next(times_s, _BOOT_S) < _BOOT_S and not self._announced_end
        if log.state == State.UNKNOWN and is_young:
            log.state = State.BOOTING
        if is_followed:
            asked: Ending = "restart" if self._announced_end else "silent"
            log.ending = "crash" if log.state == State.CRASHED else asked
        text, junk = _JUNK_BYTE.subn("?", self._tail)
        log.is_garbled = junk >= max(_MIN_JUNK_BYTES, _MAX_JUNK_SHARE * len(text))
