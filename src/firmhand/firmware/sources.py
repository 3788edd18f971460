"""Finding the source text of a program that may have been built somewhere else."""

import os
import time
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from firmhand.model.text import printable

MAX_SOURCE_BYTES = 16 << 20
MAX_FOLDERS_SEARCHED = 5000
MAX_LINE_CHARACTERS = 160
SEARCH_AGAIN_AFTER_S = 30.0  # a running core is polled far more often
# A checkout or an unpacked archive writes its files in any order.
CLOCK_SLACK_S = 2.0
# An ELF may name any file, and this keeps it from having secrets quoted.
_SOURCE_SUFFIXES = {
    *(".c", ".h", ".cc", ".cpp", ".cxx", ".c++", ".hh", ".hpp", ".hxx", ".ino"),
    *(".inc", ".inl", ".ipp", ".tcc", ".tpp", ".s", ".sx", ".asm", ".rs", ".zig"),
}


class SourceLine(NamedTuple):
    text: str | None
    missing_because: str | None = None


def path_parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in path.replace("\\", "/").split("/") if part not in ("", ".", ".."))


def shared_tail(first: str, second: str) -> int:
    """How many last components two paths share, in any letter case."""
    pairs = zip(*(path_parts(path.casefold())[::-1] for path in (first, second)), strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def is_tail_of(file: str, path: str) -> bool:
    return shared_tail(file, path) >= max(1, len(path_parts(file)))


class Sources:
    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = list(dict.fromkeys(roots))
        self._found: dict[str, Path] = {}
        self._next_search_s: dict[str, float] = {}

    def line(self, path: str, number: int, built_s: float) -> SourceLine:
        name = printable(PurePosixPath(path).name)
        try:
            file = self.find(path)
            if file is None or file.stat().st_size > MAX_SOURCE_BYTES:
                return SourceLine(None, f"{name} was not found")
            if file.stat().st_mtime > built_s + CLOCK_SLACK_S:
                return SourceLine(None, f"{name} has changed since the ELF was built")
            lines = file.read_bytes().splitlines()
        except OSError as error:
            return SourceLine(None, f"{name} cannot be read: {error.strerror}")
        if not 0 < number <= len(lines):
            return SourceLine(None, f"{name} has no line {number}")
        text = lines[number - 1].decode("utf-8-sig", errors="replace").strip()
        return SourceLine(printable(text[:MAX_LINE_CHARACTERS]))

    def find(self, path: str) -> Path | None:
        """The file as the compiler named it, or else the one whose path ends most like that."""
        if PurePosixPath(path).suffix.lower() not in _SOURCE_SUFFIXES:
            return None
        # Looking at a network path would make Windows log in to that host.
        if Path(path).is_absolute() and not path.startswith("//") and Path(path).is_file():
            return Path(path)
        if path in self._found and self._found[path].is_file():
            return self._found[path]
        if path in self._next_search_s and time.monotonic() < self._next_search_s[path]:
            return None
        namesakes = set(self._files_named(PurePosixPath(path).name.casefold()))
        longest = max((shared_tail(path, str(file)) for file in namesakes), default=0)
        best = [file for file in namesakes if shared_tail(path, str(file)) == longest]
        if len(best) != 1:
            self._next_search_s[path] = time.monotonic() + SEARCH_AGAIN_AFTER_S
            return None
        self._found[path] = best[0]
        return best[0]

    def _files_named(self, name: str) -> Iterator[Path]:
        for root in self._roots:
            for folder, inner, files in islice(os.walk(root), MAX_FOLDERS_SEARCHED):
                inner[:] = [child for child in inner if not child.startswith(".")]
                yield from (
                    Path(folder, file).resolve() for file in files if file.casefold() == name
                )
