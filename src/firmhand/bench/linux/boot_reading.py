"""Read a board's boots, or a saved log, with all that its settings and its reference add."""

import itertools
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from pydantic import Field

from firmhand.bench.linux import boots
from firmhand.bench.linux.signs import own_crashes, own_prompts
from firmhand.config.paths import file_name_for, runtime_folder, shown, write_atomically
from firmhand.config.project import BoardConfig
from firmhand.config.records import DamagedRecord, Record
from firmhand.console.boot import BootWatcher, State, analysis, learning, saved
from firmhand.console.boot.analysis import BootLog
from firmhand.console.boot.reference import MAX_COMPARED_LINES
from firmhand.console.boot.saved import LogLine
from firmhand.console.boot.watcher import Matcher
from firmhand.journal.store import Journal
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Event

FIRST_LINES_READ = 50_000  # of a boot that has run for days
LAST_LINES_READ = 150_000
_USUAL_LINE = 100  # characters; of longer lines fewer are read
_LEFT_OUT = "(lines left out by firmhand)"
_LINES_AFTER_PROMPT = 500  # the kernel's late messages come before the prompt in another boot


class Lessons(Record):
    """What `learn_boot` has been given for one board."""

    source: str = ""
    lines: list[LogLine] = Field(default_factory=list)
    replaces: str | None = None  # the `reference_log` of that time; a later one wins again
    anchors: dict[str, list[str]] = Field(default_factory=dict)


class BootReading:
    """`board` is empty for logs that belong to no board."""

    def __init__(
        self, project: Path, board: str, config: BoardConfig, reference: Path | None = None
    ) -> None:
        self.notes: list[str] = []
        self._project, self._config, self._given_reference = project, config, reference
        self._folder = runtime_folder(project) / "boots" / file_name_for(board)[:8]
        self._lessons_file = self._folder / "learned.json"
        try:
            self.lessons = Lessons.load(self._lessons_file)
        except DamagedRecord as error:
            self.lessons = Lessons()
            self.notes.append(f"{error.seen} What it held is not used; `learn_boot` replaces it.")

    def save(self, lessons: Lessons) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        lessons.save(self._lessons_file)

    @cached_property
    def _reference_lines(self) -> tuple[str, list[LogLine]]:
        lessons, configured = self.lessons, self._config.reference_log
        if path := self._given_reference:
            return shown(path, self._project), self.best_boot_in(saved.load(path))
        if lessons.lines and configured in (None, lessons.replaces):
            return lessons.source, lessons.lines
        if configured:
            try:
                path = self._project / configured
                return configured, self.best_boot_in(saved.load(path))
            except FirmhandError as error:
                self.notes.append(f"`reference_log` was not used: {error.seen}")
        return "", []

    @property
    def reference_name(self) -> str:
        return self._reference_lines[0]

    @cached_property
    def reference(self) -> BootLog | None:
        if not (lines := self._reference_lines[1]):
            return None
        return analysis.read_one_boot(lines, self._plain_watcher(), 1, is_followed=False)

    @cached_property
    def anchors(self) -> dict[str, list[str]]:
        learned = learning.anchors_of(self.reference) if self.reference else {}
        taught = {line for lines in self.lessons.anchors.values() for line in lines}
        untaught = {name: lines for name, lines in learned.items() if taught.isdisjoint(lines)}
        return untaught | self.lessons.anchors

    @cached_property
    def _likeness(self) -> learning.Likeness:
        return learning.Likeness(self.reference)

    def best_boot_in(self, lines: list[LogLine]) -> list[LogLine]:
        """The latest of those that got furthest."""
        logs = analysis.read_boots(lines, self._plain_watcher())
        best = max(logs, key=lambda log: (log.state != State.CRASHED, len(log.stages), log.number))
        if not best.entries:
            return []
        first, last = best.entries[0].line, best.entries[-1].line
        unattended = [entry.line for entry in best.entries if entry.is_unattended]
        if best.reached(*analysis.PROMPTS) and unattended:
            last = min(last, unattended[-1] + _LINES_AFTER_PROMPT)
        return [line for line in lines if first <= line.number <= last][:MAX_COMPARED_LINES]

    def _plain_watcher(self, *taught: Matcher) -> BootWatcher:
        return BootWatcher([*own_crashes(self._config), *taught], own_prompts(self._config))

    def watcher(self) -> BootWatcher:
        if not (lines := self.lessons.anchors.get(learning.CRASH)):
            return self._plain_watcher()
        return self._plain_watcher(
            learning.TaughtCrashes(lines, self._likeness, self._config.crash_threshold).found_in
        )

    def with_learned_stages(self, log: BootLog) -> BootLog:
        learning.add_stages(log, self.anchors, self._likeness, self._config.stage_threshold)
        return log

    def of_file(self, path: Path) -> list[BootLog]:
        logs = analysis.read_boots(saved.load(path), self.watcher())
        return [self.with_learned_stages(log) for log in logs]

    def of_kept(self, kept: boots.KeptBoot, lines: list[LogLine]) -> BootLog:
        log = analysis.read_one_boot(
            lines, self.watcher(), kept.boot.number, is_followed=kept.up_to is not None
        )
        if kept.ended_by_us:
            log.ending = "restart"
        if seam := next((line.number for line in lines if line.time is None), None):
            self.notes.append(
                f"Only the first {seam - 1:,} and the last {len(lines) - seam:,} lines of "
                f"boot {log.number} were read; `timeline` has the rest."
            )
        return self.with_learned_stages(log)

    def export(self, number: int, lines: list[LogLine], kept_numbers: list[int]) -> Path:
        """A file whose lines are the ones that a result counts."""
        self._folder.mkdir(parents=True, exist_ok=True)
        for old in {*self._folder.glob("*.log")} - {*map(self._log_file, kept_numbers)}:
            old.unlink(missing_ok=True)
        path = self._log_file(number)
        write_atomically(path, "".join(f"{line.text}\n" for line in lines).encode())
        return path

    def _log_file(self, number: int) -> Path:
        return self._folder / f"{number}.log"


def lines_of(
    journal: Journal, board: str, kept: boots.KeptBoot, now: tuple[int, Iterable[Event]]
) -> list[LogLine]:
    """`now` is the journal's cursor and the unfinished lines after it, such as a prompt."""
    wanted, (head, unfinished) = boots.console_lines(board), now
    up_to = head if kept.up_to is None else kept.up_to
    first = _leading(journal.after(kept.boot.after, wanted, up_to), FIRST_LINES_READ)
    read_to = first[-1].cursor if first else up_to
    newest = journal.latest(wanted, read_to, up_to)
    last = _leading(newest, LAST_LINES_READ)[::-1]
    last += filter(wanted.passes, unfinished if kept.up_to is None else ())
    lines: list[tuple[str, float | None]] = [(event.text, event.time) for event in first + last]
    if any(newest):
        lines.insert(len(first), (_LEFT_OUT, None))
    return [LogLine(number, *line) for number, line in enumerate(lines, 1)]


def _leading(events: Iterator[Event], most: int) -> list[Event]:
    taken, room = [], most * _USUAL_LINE
    for event in itertools.islice(events, most):
        taken.append(event)
        if (room := room - len(event.text)) <= 0:
            break
    return taken
