"""Build a board's firmware, and remember which files a failed build has left behind."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from firmhand.config.build_commands import folders_named
from firmhand.config.paths import file_name_for, runtime_folder, shown
from firmhand.config.project import BoardConfig
from firmhand.config.records import Record
from firmhand.drivers.builders import command, keil
from firmhand.drivers.builders.outcome import Outcome as Outcome
from firmhand.firmware.identity import Fingerprint
from firmhand.formats.elf import ElfFile
from firmhand.formats.images import read_image
from firmhand.formats.keil.projects import KeilTarget, choose_target
from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable

_KEPT_FILES = 40
Stamp = tuple[int, int] | None


def stamp_of(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


class _LeftBehind(Record):
    stamp: Stamp = None


def _folder(project: Path) -> Path:
    (folder := runtime_folder(project) / "builds").mkdir(exist_ok=True)
    return folder


def _record(project: Path, file: Path) -> Path:
    return _folder(project) / f"{file_name_for(file.resolve())}.json"


def _left_behind(project: Path, file: Path) -> Stamp:
    try:
        return _LeftBehind.load(_record(project, file)).stamp
    except FirmhandError:
        return stamp_of(file)  # there is a record only after a build that did not succeed


def is_left_behind(project: Path, file: Path) -> bool:
    """Whether the last build did not succeed, and nothing has written the file since."""
    stamp = _left_behind(project, file)
    return stamp is not None and stamp == stamp_of(file)


def is_made_from_failed(project: Path, file: Path, elf: Path) -> bool:
    """As app.hex from an app.elf that the last build has left behind, or has deleted."""
    record = _record(project, elf)
    is_beside = file.resolve().with_suffix("") == elf.resolve().with_suffix("")
    return is_beside and record.exists() and _left_behind(project, elf) == stamp_of(elf)


def find_uv4(project: Path, configured: str | None) -> Path:
    return keil.locate(project / configured if configured else None)


class Build:
    """One run of a board's toolchain. Making it checks the settings, and starts nothing."""

    def __init__(
        self,
        project: Path,
        board: BoardConfig,
        target: str | None = None,
        *,
        rebuild: bool = False,
        image: Path | None = None,
    ) -> None:
        """`image` is what will be flashed, in place of the board's own."""
        if board.build is None:
            raise FirmhandError(
                "no_build",
                "The board has no `build` in firmhand.toml.",
                'Give `configure` a command such as "make" as `build`, or a `keil_project`.',
            )
        self._project, self._config, self._rebuild = project, board.build, rebuild
        self.program = board.build.program(target, rebuild=rebuild)
        self.log = _folder(project) / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.log"
        self.elf = project / board.elf[-1] if board.elf else None
        usual = project / board.image if board.image else self.elf
        self.keil: KeilTarget | None = None
        self._makes_outputs = target in (None, board.build.target)
        if name := board.build.keil_project:
            path = project / name
            self.keil = choose_target(path, target or board.build.target)
            self.keil.check_suitable()
            self._uv4 = keil.Uv4(
                find_uv4(project, board.build.uv4), self.keil, board.build.encoding
            )
            if target and self.keil.name != board.build.target and self.keil.output != self.elf:
                usual = None
            self.elf, self._makes_outputs = self.keil.output, True
            self.name = f'"{self.keil.name}" of {path.name}'
        else:
            self._command = board.build.command_line(target, rebuild=rebuild)
            self.name = f"`{self._command}`"
        self._outputs = list(dict.fromkeys(filter(None, (self.elf, usual, image))))
        self.wrote_elf = False

    @property
    def stamps(self) -> list[Stamp]:
        return [stamp_of(path) for path in self._outputs]

    @contextlib.contextmanager
    def turn(self, deadline: Deadline) -> Iterator[None]:
        """Also against another board that is built from the same files."""
        built_from = self._config.keil_project or self._config.command
        lock = FileLock(_folder(self._project) / f"{file_name_for(built_from)}.lock")
        waiting = deadline.renewed(self._config.timeout_s)
        while not lock.is_locked:
            if waiting.passed():
                raise FirmhandError(
                    "build_busy",
                    "Another call is still building this firmware.",
                    "Call again when `status` shows that it has finished.",
                )
            with contextlib.suppress(Timeout):
                lock.acquire(timeout=TICK_S)
        try:
            yield
        finally:
            lock.release()

    def run(self, deadline: Deadline) -> Outcome:
        """During its turn."""
        self._forget_old_logs()
        before = self.stamps
        doubted = {path for path in self._outputs if is_left_behind(self._project, path)}
        self._doubt_outputs()  # now, in case firmhand is killed meanwhile
        try:
            outcome = self._run(deadline.renewed(self._config.timeout_s))
        finally:
            self._doubt_outputs()
        self.wrote_elf = self.stamps[:1] != before[:1]
        if outcome.failure:
            return outcome
        if outcome.findings.stopped and not self.wrote_elf:
            return replace(outcome, failure="its status was 0, as behind a pipe, but it had errors")
        problems = []
        for path, stamp in zip(self._outputs, before, strict=True):
            if problem := self._why_unfit(path):
                problems.append(problem)
            # That `make docs` works says nothing of the firmware.
            elif self._makes_outputs or path not in doubted or stamp_of(path) != stamp:
                _record(self._project, path).unlink(missing_ok=True)
        if problems and self._makes_outputs:
            return replace(outcome, failure=f"it claimed success, but {problems[0]}")
        return outcome

    def download(self) -> str:
        """Through UV4, and never cancelled. Empty, or a clause that says what went wrong."""
        return self._uv4.download(self.log, Deadline(self._config.timeout_s))

    def _run(self, deadline: Deadline) -> Outcome:
        project = self._project
        if self.keil:
            return self._uv4.build(project, self.log, deadline, rebuild=self._rebuild)
        likely = [project / name for name in folders_named(self._command)]
        return command.build(
            self._command, project, likely, self.log, self._config.encoding, deadline
        )

    def _why_unfit(self, path: Path) -> str:
        if not path.is_file():
            return f"there is no {self._shown(path)}"
        if self.elf and self.elf.is_file() and _lags_behind(path, self.elf):
            return f"left {self._shown(path)} older than {self._shown(self.elf)}, with other code"
        return ""

    def _shown(self, path: Path) -> str:
        return printable(shown(path, self._project))

    def _doubt_outputs(self) -> None:
        for path in self._outputs:
            _LeftBehind(stamp=stamp_of(path)).save(_record(self._project, path))

    def _forget_old_logs(self) -> None:
        logs = [path for path in self.log.parent.iterdir() if path.suffix in (".log", ".out")]
        for path in sorted(logs)[:-_KEPT_FILES]:
            with contextlib.suppress(OSError):
                path.unlink()


def _lags_behind(image: Path, elf: Path) -> bool:
    """An older image with the same content is fine: the ELF may have been stripped afterwards."""
    if image.stat().st_mtime_ns >= elf.stat().st_mtime_ns:
        return False
    try:
        built = Fingerprint(ElfFile.read(elf))
        flashed = read_image(image, image.name, built.start, only_for_bin=True)
    except FirmhandError:
        return True
    return not built.is_part_of(flashed.segments)
