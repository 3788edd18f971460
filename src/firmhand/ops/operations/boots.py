"""read_boot"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Literal

from firmhand.bench.linux import boots
from firmhand.bench.linux.boot_reading import BootReading
from firmhand.config.values import AnyCase
from firmhand.console.boot.analysis import BootLog, Ending, Stage
from firmhand.console.boot.crashes import Crash
from firmhand.console.boot.reference import Difference, differences, first_new_error, unclassified
from firmhand.model.effects import Effect
from firmhand.model.groups import LINUX
from firmhand.model.text import printable
from firmhand.ops.arguments import BootNumber, PathText, doc
from firmhand.ops.call import Call
from firmhand.ops.linux import boot_text
from firmhand.ops.linux.boot_logs import HeardBoots, reading_for
from firmhand.ops.registry import BoardName, Result, operation

Show = Literal["summary", "crashes", "unclassified", "differences", "boots"]

_MAX_LISTED = 1000  # in the structure
_SHOWN_IN_SUMMARY = 3
_UNCLASSIFIED_IN_SUMMARY = 20
_SHOWN_ON_REQUEST = 100
_CRASHES_ON_REQUEST = 30


@dataclass(frozen=True)
class BootSummary:
    number: int
    state: str
    last_stage: str | None
    crashes: list[str]
    ending: Ending | None
    line: int | None = None  # its first, in a file
    began: str = ""  # when and why, on a board

    @classmethod
    def of(cls, log: BootLog) -> "BootSummary":
        kinds = list(dict.fromkeys(crash.kind for crash in log.crashes))
        last = log.stages[-1].name if log.stages else None
        first = log.entries[0].line if log.entries else None
        return cls(log.number, log.state, last, kinds, log.ending, first)

    def text(self) -> str:
        parts = [
            f"reached {self.last_stage}" if self.last_stage else "no stage seen",
            *self.crashes,
            boot_text.ENDINGS[self.ending] if self.ending else f"ends in state {self.state}",
        ]
        return f"boot {self.number} ({self.began or f'from line {self.line}'}): {', '.join(parts)}"


@dataclass(frozen=True)
class UnclassifiedLine:
    line: int
    text: str


@dataclass(frozen=True)
class BootReport(Result):
    state: str
    boot: int
    path: str  # the file whose lines are counted
    stages: list[Stage]
    crashes: list[Crash]
    warnings: list[Crash]
    boots: list[BootSummary]
    last_line: str
    reference: str | None
    departure: Difference | None
    first_new_error: Difference | None
    differences_count: int
    differences: list[Difference]
    unclassified_count: int
    unclassified: list[UnclassifiedLine]
    notes: list[str]
    show: Show

    def text(self) -> str:
        bodies: dict[Show, Callable[[], list[str]]] = {
            "summary": self._summary,
            "crashes": lambda: self._crash_lines(_CRASHES_ON_REQUEST, with_warnings=True),
            "unclassified": self._unclassified_lines,
            "differences": self._difference_lines,
            "boots": lambda: [each.text() for each in self.boots[-_SHOWN_ON_REQUEST:]],
        }
        return "\n".join([self._heading(), *bodies[self.show](), *self.notes])

    def _heading(self) -> str:
        found = {0: "no crash", 1: "1 crash"}.get(len(self.crashes), f"{len(self.crashes)} crashes")
        return f"Boot {self.boot}: {self.state}; {found} in {printable(self.path)}."

    def _summary(self) -> list[str]:
        stages = [stage for stage in self.stages if stage.boot == self.boot]
        lines = [*self._crash_lines(_SHOWN_IN_SUMMARY), *boot_text.stage_lines(stages)]
        if self.last_line and self.state in ("booting", "unknown"):
            lines.append(f"last line {boot_text.quote(self.last_line)}")
        others = [each for each in self.boots if each.number != self.boot or each.ending]
        lines += [each.text() for each in others[-_SHOWN_IN_SUMMARY:]]
        if self.departure:
            lines.append(
                f"Departs from {self.reference}: {boot_text.difference_line(self.departure)}"
            )
        elif self.reference:
            lines.append(f"It does not depart from {self.reference}.")
        if self.first_new_error and self.first_new_error != self.departure:
            lines.append(f"First new error: {boot_text.difference_line(self.first_new_error)}")
        is_cut = len(self.crashes) > _SHOWN_IN_SUMMARY
        more = {
            "crashes": (len(self.crashes) + len(self.warnings)) * bool(is_cut or self.warnings),
            "differences": self.differences_count * (self.differences_count > 1),
            "boots": len(self.boots) * (len(others) > _SHOWN_IN_SUMMARY),
            "unclassified": self.unclassified_count,
        }
        if offers := [f"{name} ({number:,})" for name, number in more.items() if number]:
            lines.append(f"More with `show`: {', '.join(offers)}.")
        return lines

    def _crash_lines(self, limit: int, *, with_warnings: bool = False) -> list[str]:
        reports = sorted([*self.crashes, *self.warnings * with_warnings], key=lambda c: c.line)
        # The first is often the cause, and the last is how it ended.
        shown = [*reports[: limit - 1], *reports[limit - 1 :][-1:]]
        lines = [line for crash in shown for line in boot_text.crash_lines(crash)]
        if self.warnings and not with_warnings:
            lines.append(boot_text.warnings_line(self.warnings))
        return lines + _rest(len(reports) - len(shown))

    def _unclassified_lines(self) -> list[str]:
        lines = [f"{each.line:>6} {boot_text.quote(each.text)}" for each in self.unclassified]
        if not lines:
            return ["None is unclassified."]
        if (left_out := len(lines) - _SHOWN_ON_REQUEST) > 0:  # a boot goes wrong at its end
            lines[_SHOWN_ON_REQUEST // 2 : -_SHOWN_ON_REQUEST // 2] = _rest(left_out)
        unlisted = _rest(self.unclassified_count - len(self.unclassified))
        return [*lines, *unlisted, "`learn_boot` takes any of them as an anchor."]

    def _difference_lines(self) -> list[str]:
        if not self.reference:
            return ["There is no reference: give a good boot as `reference`, or to `learn_boot`."]
        shown = self.differences[:_SHOWN_ON_REQUEST]
        lines = [boot_text.difference_line(each) for each in shown]
        return lines + _rest(self.differences_count - len(shown)) or ["There is no difference."]


def _rest(number: int) -> list[str]:
    return [f"({number:,} more not shown)"] if number > 0 else []


@operation(Effect.READ, works_without_project=True, groups=LINUX)
def read_boot(
    call: Call,
    path: Annotated[PathText | None, doc("A saved log; needs no board.")] = None,
    *,
    boot: BootNumber = None,
    show: Annotated[Show, AnyCase] = "summary",
    reference: Annotated[PathText | None, doc("A good boot's log.")] = None,
    board: BoardName = None,
) -> BootReport:
    """Explain a Linux boot: stages, crashes, and where it departs from a good one."""
    good = call.path(reference) if reference else None
    if path is not None:
        reading, file = reading_for(call, board, good), call.path(path)
        logs = reading.of_file(file)
        summaries = [BootSummary.of(log) for log in logs]
        if boot is not None:
            logs = [logs[boots.index_of(boot, [log.number for log in logs])]]
        return _report(reading, logs, summaries, call.shown(file), show)
    heard = HeardBoots(call, call.bench.board(board), good)
    kept = heard.find(boot or 0)
    if kept.up_to is None and heard.board.config.is_linux:
        call.on(heard.board.name)  # so that the state is the live one
    log, file = heard.read(kept), heard.export(kept)
    listed = heard.kept[-_SHOWN_ON_REQUEST:] if show == "boots" else [kept]
    summaries = [
        replace(
            BootSummary.of(log if each == kept else heard.read(each)), line=None, began=_began(each)
        )
        for each in listed
    ]
    if heard.why_unheard:
        heard.reading.notes.append(heard.why_unheard)
    heard.reading.notes += heard.what_is_missing(kept)
    if show == "summary" and len(heard.kept) > 1:
        first, last = heard.kept[0].boot.number, heard.kept[-1].boot.number
        heard.reading.notes.append(f'Boots {first} to {last} are kept; show="boots" lists them.')
    return _report(heard.reading, [log], summaries, call.shown(file), show)


def _began(kept: boots.KeptBoot) -> str:
    return f"{datetime.fromtimestamp(kept.boot.time):%Y-%m-%d %H:%M:%S}, {kept.boot.why}"


def _report(
    reading: BootReading, logs: list[BootLog], summaries: list[BootSummary], path: str, show: Show
) -> BootReport:
    """The last of `logs` is the one that is compared and whose state is given."""
    log, reference = logs[-1], reading.reference
    found = differences(log, reference) if reference else []
    unknown = unclassified(log, reference)
    listed = _MAX_LISTED if show == "unclassified" else _UNCLASSIFIED_IN_SUMMARY
    notes = list(reading.notes)
    if log.is_garbled:
        notes.append("It ends in bytes that are not text: the baud rate is likely wrong.")
    elif not log.stages and not log.crashes:
        notes.append("No line of a boot was recognised." if log.entries else "The log is empty.")
    return BootReport(
        log.state,
        log.number,
        path,
        [stage for each in logs for stage in each.stages][-_MAX_LISTED * 10 :],
        [crash for each in logs for crash in each.crashes][:_MAX_LISTED],
        [warning for each in logs for warning in each.warnings][:_MAX_LISTED],
        summaries[-_MAX_LISTED:],
        log.entries[-1].text if log.entries else "",
        printable(reading.reference_name) if reference else None,
        next(iter(found), None),
        first_new_error(found),
        len(found),
        found[:_MAX_LISTED] if show == "differences" else [],
        len(unknown),
        [UnclassifiedLine(entry.line, entry.text) for entry in unknown[:listed]],
        notes,
        show,
    )
