"""Dumps: what one holds, where they are kept, and how one answers in place of a board."""

import functools
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError

from firmhand.bench.elves import Candidate, Candidates, Programs
from firmhand.bench.flash.unfinished import HALF_WRITTEN
from firmhand.bench.identified import Identified
from firmhand.config.paths import runtime_folder, write_atomically
from firmhand.firmware.identity import Fingerprint
from firmhand.firmware.peripherals.guard import Guard
from firmhand.formats import core_file
from firmhand.formats.elf import MAX_ELF_BYTES, ElfFile
from firmhand.formats.svd import Device, read_svd
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import ADDRESS_SPACE, MemoryMap, Segment, Span, is_device
from firmhand.model.text import printable

SUFFIX = ".core"
MAX_DUMP_BYTES = MAX_ELF_BYTES
_LABEL = re.compile(r"\w(?:[\w .+-]{0,62}[\w+-])?")
_DEVICE_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)
_SPANS_LISTED = 6
_KEPT_LOADED = 2  # enough to compare one with another
_Word = Annotated[int, Field(ge=0, lt=ADDRESS_SPACE)]


class SavedElf(BaseModel):
    name: str
    modified_s: float
    patches: Sequence[Span]

    @classmethod
    def of(cls, candidate: Candidate) -> Self:
        ours = candidate.fingerprint
        return cls(name=candidate.name, modified_s=ours.elf.modified_s, patches=ours.patches)


class Manifest(BaseModel):
    """All of a dump but its memory and its ELF files."""

    board: str
    chip: str
    saved_at: str
    run: str  # as in CoreStatus
    state: str
    memory_map: MemoryMap
    registers: dict[str, _Word]  # none, unless the core was halted
    mpu_regions: list[tuple[_Word, _Word]] | None  # None if its back end could not read them
    events: list[str]
    output: list[str]
    elves: list[SavedElf]  # one for each attachment
    svd: str | None = None  # the name of a last attachment, which is zipped


class SavedMemory:
    def __init__(self, segments: Iterable[Segment], memory_map: MemoryMap, lack: str) -> None:
        """`lack` says why any other address cannot be read."""
        self.segments = sorted(segments, key=lambda segment: segment.start)
        self._memory_map, self._lack = memory_map, lack

    def read(self, address: int, length: int) -> bytes:
        data = bytearray()
        while len(data) < length:
            at, rest = address + len(data), length - len(data)
            part = self._piece(at, rest) or self._aliased_piece(at, rest)
            if not part:
                raise Unreadable(at % ADDRESS_SPACE, self._lack)
            data += part
        return bytes(data)

    def read_units(self, address: int, length: int, width: int) -> bytes:
        return self.read(address, length)

    def _piece(self, address: int, length: int) -> bytes:
        after = bisect_right(self.segments, address, key=lambda segment: segment.start)
        return self.segments[after - 1].slice(Span.at(address, length)) if after else b""

    def _aliased_piece(self, address: int, length: int) -> bytes:
        region = self._memory_map.region_at(address)
        if region is None or region.alias_of is None:
            return b""
        original = region.alias_of + address - region.span.start
        return self._piece(original, min(length, region.span.end - address))


class Dump(SavedMemory):
    """A `Stopped`, if its core was halted."""

    def __init__(self, core: core_file.CoreFile, project: Path) -> None:
        self.manifest = manifest = Manifest.model_validate_json(core.manifest)
        super().__init__(core.segments, manifest.memory_map, "the dump does not hold it")
        self.guard = Guard(self.svd, manifest.chip, self)
        self._programs = Programs(project)
        self._embedded = []
        elves = list(core.attachments)
        self._packed_svd = elves.pop() if manifest.svd and elves else None
        for saved, content in zip(manifest.elves, elves, strict=True):
            elf = ElfFile(project / PureWindowsPath(saved.name).name, content, saved.modified_s)
            self._embedded.append(
                Candidate(printable(saved.name), Fingerprint(elf, saved.patches), is_copy=False)
            )

    def read(self, address: int, length: int) -> bytes:
        try:
            return super().read(address, length)
        except Unreadable as error:
            why = error.why
            try:
                self.guard.check(Span.at(error.address, 1))
            except Unreadable as refusal:
                why += f", since {refusal.why}"
            lack = Unreadable(error.address, why)
            lack.next_step = f"Its memory is {listed(plain_spans(self.segments))}."
            raise lack from None

    def svd(self) -> Device | None:
        return self._svd

    @functools.cached_property
    def _svd(self) -> Device | None:
        return read_svd(self._packed_svd, self.manifest.svd or "") if self._packed_svd else None

    def has_embedded(self, candidate: Candidate) -> bool:
        return candidate in self._embedded

    def register(self, name: str) -> int | None:
        return self.manifest.registers.get(name)

    def identify(self, others: Iterable[Candidate]) -> Identified:
        """`others` stand in where the dump was saved without the right ELF."""
        fitting = [c for c in (*self._embedded, *others) if c.fingerprint.is_wholly_in(self)]
        candidates = Candidates(tuple(dict.fromkeys([*fitting, *self._embedded])), ())
        in_full = HALF_WRITTEN in self.manifest.state
        firmware = Identified(self._programs, candidates, self, in_full=in_full)
        firmware.confirm_whole(self)
        return firmware


@dataclass(frozen=True)
class Dumps:
    """A project's labelled dumps."""

    project: Path

    @property
    def folder(self) -> Path:
        return runtime_folder(self.project) / "dumps"

    def labels(self) -> list[str]:
        """Newest first."""
        files = sorted(self.folder.glob(f"*{SUFFIX}"), key=lambda file: -file.stat().st_mtime_ns)
        return [file.stem for file in files]

    def find(self, label: str) -> Path | None:
        path = self.folder / f"{label}{SUFFIX}"
        return path if _is_label(label) and path.is_file() else None

    def path_for(self, label: str, *, replace: bool) -> Path:
        if not _is_label(label):
            raise FirmhandError(
                "bad_argument",
                f"`{printable(label)}` cannot be a label, since it becomes a file's name.",
                "Use up to 64 letters, digits, `_`, `-` and inner dots or spaces.",
            )
        if self.find(label) and not replace:
            raise _taken(label)
        return self.folder / f"{label}{SUFFIX}"

    def store(self, path: Path, content: bytes, *, replace: bool) -> None:
        self.folder.mkdir(exist_ok=True)
        if not replace:
            try:
                path.touch(exist_ok=False)  # another board's dump may have taken it meanwhile
            except FileExistsError:
                raise _taken(path.stem) from None
        try:
            write_atomically(path, content, mode=0o600)  # RAM holds keys and passwords
        except OSError:
            if not replace:
                path.unlink()
            raise

    def keep_for_gdb(self, candidate: Candidate) -> Path:
        """GDB needs the ELF as a file of its own, and the project's will be rebuilt."""
        path = self.folder / "elf" / candidate.copy_name
        content = candidate.fingerprint.elf.content
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)
        return path

    def load(self, path: Path, name: str) -> Dump:
        status = path.stat()
        if status.st_size > MAX_DUMP_BYTES:
            raise core_file.bad_dump(name, f"is over the limit of {MAX_DUMP_BYTES >> 20} MiB")
        return _load(path, name, self.project, (status.st_mtime_ns, status.st_size, status.st_ino))


@functools.lru_cache(_KEPT_LOADED)
def _load(path: Path, name: str, project: Path, stamp: object) -> Dump:
    core = core_file.unpack(path.read_bytes(), name)
    try:
        return Dump(core, project)
    except (ValidationError, ValueError):
        raise core_file.bad_dump(name, "is damaged: its description cannot be read") from None


def plain_spans(segments: Iterable[Segment]) -> list[Span]:
    """RAM and flash, without the registers."""
    return [segment.span for segment in segments if not is_device(segment.start)]


def listed(spans: Sequence[Span]) -> str:
    more = ["..."] if len(spans) > _SPANS_LISTED else []
    largest = sorted(spans, key=lambda span: -span.length)[:_SPANS_LISTED]
    return ", ".join([*map(str, sorted(largest)), *more]) or "empty"


def _is_label(text: str) -> bool:
    return bool(_LABEL.fullmatch(text)) and not _DEVICE_ON_WINDOWS.fullmatch(text)


def _taken(label: str) -> FirmhandError:
    return FirmhandError(
        "dump_exists",
        f"There is a dump called `{label}` already.",
        "Choose another label, or give replace=true to lose the old one.",
    )
