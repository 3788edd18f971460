"""The ELF files that a board may be running: the project's, and copies of those that we flashed."""

import contextlib
import hashlib
import os
import threading
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from firmhand.config.paths import file_name_for, runtime_folder, write_atomically
from firmhand.config.project import BoardConfig
from firmhand.config.records import Record
from firmhand.firmware.identity import Fingerprint
from firmhand.firmware.program import Program
from firmhand.formats.elf import ElfFile
from firmhand.formats.images import Image, read_image
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment, Span

_KEPT_PER_BOARD = 8
_Stamp = tuple[tuple[str, int, int], ...]


@dataclass(frozen=True)
class Candidate:
    name: str
    fingerprint: Fingerprint
    is_copy: bool

    @property
    def copy_name(self) -> str:
        return _copy_name(self.fingerprint.elf)


@dataclass(frozen=True)
class Candidates:
    found: tuple[Candidate, ...]  # the project's in order, then the copies, newest first
    problems: tuple[FirmhandError, ...]

    @property
    def configured(self) -> list[Candidate]:
        return [candidate for candidate in self.found if not candidate.is_copy]


class _Copy(BaseModel):
    file: str
    name: str
    start: int
    end: int
    patches: tuple[Span, ...] = ()


class _Flashed(Record):
    copies: tuple[_Copy, ...] = ()  # newest first


class Programs:
    """One `Program` for each choice of files, since it builds its tables as it is used."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._lock = threading.Lock()
        self._programs: dict[tuple[ElfFile, ...], Program] = {}

    def program(self, chosen: list[Candidate]) -> Program:
        in_order = sorted(chosen, key=lambda candidate: candidate.fingerprint.start)
        files = tuple(candidate.fingerprint.elf for candidate in in_order)
        with self._lock:
            if files not in self._programs:
                self._programs[files] = Program(files, source_roots=[self._project])
            return self._programs[files]


class Elves(Programs):
    def __init__(self, board: str, config: BoardConfig, project: Path) -> None:
        super().__init__(project)
        self._config = config
        self._folder = runtime_folder(project) / "flashed" / file_name_for(board)
        self._record = self._folder / "flashed.json"
        self._stamp: _Stamp | None = None
        self._candidates = Candidates((), ())

    def candidates(self) -> Candidates:
        """The same object for as long as no file changes."""
        with self._lock:
            if (stamp := self._take_stamp()) != self._stamp:
                self._programs.clear()
                self._stamp, self._candidates = stamp, self._load()
            return self._candidates

    def program_of(self, elf: ElfFile | None) -> Program:
        """One file's symbols, or the project's, whatever the target holds."""
        return Program([elf]) if elf else self.program(self.candidates().configured)

    def _take_stamp(self) -> _Stamp:
        names = filter(None, (*self._config.elf, self._config.image))
        stamp = []
        for path in (*(self._project / name for name in names), self._record):
            with contextlib.suppress(OSError):
                status = path.stat()
                stamp.append((str(path), status.st_mtime_ns, status.st_size))
        return tuple(stamp)

    def _load(self) -> Candidates:
        found: list[Candidate] = []
        problems = []
        flashed_as = self._configured_image()
        for name in self._config.elf:
            try:
                built = Fingerprint(ElfFile.read(self._project / name))
                found.append(Candidate(name, built.as_flashed(flashed_as), is_copy=False))
            except FirmhandError as error:
                problems.append(error)
        known = {candidate.copy_name for candidate in found}
        for copy in self._flashed().copies:
            if copy.file not in known:
                with contextlib.suppress(FirmhandError):
                    kept = ElfFile.read(self._folder / copy.file)
                    if _copy_name(kept) != copy.file:
                        continue  # damaged, so its symbols could be wrong
                    kept.path = self._project / copy.name  # its sources are found from there
                    found.append(
                        Candidate(copy.name, Fingerprint(kept, copy.patches), is_copy=True)
                    )
        return Candidates(tuple(found), tuple(problems))

    def _configured_image(self) -> tuple[Segment, ...]:
        if name := self._config.image:
            with contextlib.suppress(FirmhandError):  # flashing it will say what is wrong
                return read_image(self._project / name, name).segments
        return ()

    def _flashed(self) -> _Flashed:
        try:
            return _Flashed.load(self._record)
        except FirmhandError:
            return _Flashed()  # the copies are only ever a second choice

    def keep(self, image: Image) -> None:
        """Keep what belongs to an image just flashed, since the next build overwrites it."""
        with contextlib.suppress(OSError, FirmhandError):  # a full disk must not fail the flash
            if image.elf:
                self._keep(image.name, Fingerprint(image.elf))
                return
            for candidate in self.sources_of(image):
                self._keep(candidate.name, candidate.fingerprint)

    def sources_of(self, image: Image) -> list[Candidate]:
        """The project's ELFs that it was made from."""
        return [
            each
            for each in self.candidates().configured
            if any(each.fingerprint.start in segment.span for segment in image.segments)
            and not each.fingerprint.differences_from(image.segments)
        ]

    def _keep(self, name: str, fingerprint: Fingerprint) -> None:
        if not fingerprint.spans:
            return
        elf, first = fingerprint.elf, fingerprint.spans[0]
        new = _Copy(
            file=_copy_name(elf),
            name=name,
            start=first.start,
            end=fingerprint.spans[-1].end,
            patches=fingerprint.patches,
        )
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._folder / new.file, elf.content)
        # Its age tells whether a source file has been edited since it was built.
        os.utime(self._folder / new.file, (elf.modified_s, elf.modified_s))
        others = [
            old
            for old in self._flashed().copies
            if old.name != name and not new.start <= old.start < new.end
        ]
        record = _Flashed(copies=(new, *others)[:_KEPT_PER_BOARD])
        record.save(self._record)
        for path in self._folder.glob("*.elf"):
            if path.name not in {copy.file for copy in record.copies}:
                path.unlink()


def _copy_name(elf: ElfFile) -> str:
    return f"{hashlib.sha256(elf.content).hexdigest()[:16]}.elf"
