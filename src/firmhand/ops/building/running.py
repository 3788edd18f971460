"""Run a board's build, word its result, and tell whether its output may be flashed."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from firmhand.bench.board import Board
from firmhand.bench.building import Build, Outcome, Stamp, is_left_behind, is_made_from_failed
from firmhand.formats.build_output import Message
from firmhand.formats.elf import ElfFile
from firmhand.model.errors import FirmhandError
from firmhand.model.text import count, printable
from firmhand.ops.call import Target, application_start
from firmhand.ops.mcu.memory_use import Use, memory_use
from firmhand.ops.registry import Result

_LISTED = 100
_ERRORS_SHOWN = 20
_WARNINGS_SHOWN = 5
_PROBE_WAIT_S = 1.0


@dataclass(frozen=True)
class Built(Result):
    built: str
    failure: str
    seconds: float
    error_count: int
    errors: list[Message]
    warning_count: int
    warnings: list[Message]
    last_lines: list[str]  # of a failure that no error explains
    elf: str | None
    flash: Use | None
    ram: Use | None
    notes: list[str]
    log: str

    @property
    def ok(self) -> bool:
        return not self.failure

    def text(self) -> str:
        warnings = count(self.warning_count, "warning")
        if self.ok:
            lines = [f"Built {self.built} in {self.seconds:.1f} s, with {warnings}."]
            if self.flash:
                lines.append(f"{self.elf}: flash {self.flash}, RAM {self.ram}.")
            lines += _listed("warning", self.warnings, _WARNINGS_SHOWN, with_notes=False)
        else:
            totals = f" {count(self.error_count, 'error')}, {warnings}." if self.errors else ""
            if len(self.errors) < min(self.error_count, _LISTED) and self.errors:
                totals += " Repeats are left out."
            lines = [f"Building {self.built} failed: {self.failure}.{totals}"]
            lines += _listed("error", self.errors, _ERRORS_SHOWN, with_notes=True)
            if self.last_lines:
                lines += ["Its last lines:", *(f"| {line}" for line in self.last_lines)]
        has_more = not self.ok or self.warning_count or self.errors
        return "\n".join([*lines, *self.notes, *([f"log: {self.log}"] if has_more else [])])


def _listed(kind: str, messages: list[Message], most: int, *, with_notes: bool) -> list[str]:
    lines = []
    for each in messages[:most]:
        lines.append("| " + f"{each.place}: {kind}: {each.message}".removeprefix(": "))
        lines += [f"|   {note}" for note in each.notes if with_notes]
    return [*lines, *([f"(further {kind}s are in the log)"] if len(messages) > most else [])]


def permit_build(target: Target, build: Build) -> None:
    try:
        target.permit_programs([build.program])
    except FirmhandError as error:
        config = target.board.config.build
        if error.code == "permission_needed" and config and build.program not in config.programs:
            error.next_step = f"Add the target to `build.other_targets`. {error.next_step}"
        raise


def run_build(target: Target, build: Build) -> Built:
    call = target.call
    permit_build(target, build)
    application_start(call, target.board)  # noted before the new ELF hides it
    with build.turn(call.deadline):
        call.progress("building", 0.0)
        started_s = time.monotonic()
        outcome = build.run(call.deadline)
        call.changed = "The build ran; the board was not changed."
        call.deadline = call.deadline.renewed(call.deadline.seconds)
        built = _result(target, build, outcome, round(time.monotonic() - started_s, 2))
    call.journal(built.text().partition("\n")[0])
    _compare_flash_again(target)
    return built


def _compare_flash_again(target: Target) -> None:
    """Or the state that ends the answer would say that flash matches the ELF just replaced."""
    board, waiting = target.board, target.call.deadline.renewed(_PROBE_WAIT_S)
    if board.mcu.state:
        with contextlib.suppress(FirmhandError), board.lease("build_project", waiting) as mcu:
            if mcu.state and not mcu.state.is_unseen:
                mcu.firmware()


def _result(target: Target, build: Build, outcome: Outcome, seconds: float) -> Built:
    call, config, findings = target.call, target.board.config, outcome.findings
    failure, notes = outcome.failure, [outcome.hint] if outcome.hint else []
    name = printable(call.shown(build.elf)) if build.elf else None
    flash = ram = None
    if not failure and build.elf and build.elf.exists():
        try:
            flash, ram = memory_use(ElfFile.read(build.elf), config, build.keil, call.bench.project)
        except FirmhandError as error:
            notes.append(f"The ELF was not loaded: {error.seen}")
        notes += _about_the_elf(target, build, build.elf)
    elif not failure and not config.is_linux:
        notes.append(
            f"There is no {name}." if name else "Give `configure` the `elf`, to have it loaded."
        )
    if not failure and findings.errors:
        notes.append(f"It went on after an error: {findings.errors[0]}")
    return Built(
        printable(build.name),
        failure,
        seconds,
        outcome.error_count,
        findings.errors[:_LISTED],
        outcome.warning_count,
        findings.warnings[:_LISTED],
        findings.last_lines if failure and not findings.explains else [],
        name,
        flash,
        ram,
        notes,
        call.shown(build.log),
    )


def _about_the_elf(target: Target, build: Build, elf: Path) -> list[str]:
    board, project = target.board, target.call.bench.project
    if elf.resolve() not in [(project / name).resolve() for name in board.config.elf]:
        return ["That is not the board's `elf`, so it was not loaded: `configure` sets `target`."]
    board.mcu.elves.candidates()
    return [] if build.wrote_elf else ["The build did not write that file: it is as it was before."]


@dataclass(frozen=True)
class _Asked:
    token: str
    stamps: list[Stamp]
    built: Built


_ASKED: WeakKeyDictionary[Board, _Asked] = WeakKeyDictionary()


@contextlib.contextmanager
def built_for_flashing(target: Target, image: Path | None) -> Iterator[Built]:
    """A call made again with a yes does not build again: the yes was to that very image, and
    firmware with a time in it would be asked about for ever."""
    build = Build(target.call.bench.project, target.board.config, image=image)
    asked = _ASKED.pop(target.board, None)
    if asked and (asked.token, asked.stamps) == (target.call.caller.answer, build.stamps):
        built = asked.built
    else:
        built = run_build(target, build)
    try:
        yield built
    except FirmhandError as error:
        if token := error.details.get("token"):
            _ASKED[target.board] = _Asked(token, build.stamps, built)
        raise


def check_freshness(target: Target, file: Path, *, refuse: bool) -> list[str]:
    """Old code gets only a note in a plan, or where the caller has named its file."""
    project, elves = target.call.bench.project, target.board.config.elf
    is_sibling = not refuse and elves and is_made_from_failed(project, file, project / elves[-1])
    if not is_sibling and not is_left_behind(project, file):
        return []
    name = printable(target.call.shown(file))
    seen = f"The last build did not succeed, so {name} may not be the code in the sources."
    if not refuse:
        return [seen]
    raise FirmhandError(
        "stale_image",
        seen,
        "Correct the build, and flash with build=true. To flash that file all the same, name it "
        "as `image`.",
    )
