"""One look through a firmware folder: its own files, and the programs that have been built."""

import contextlib
import os
import struct
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from firmhand.config.paths import shown
from firmhand.formats.walking import MAX_ENTRIES, Walk
from firmhand.model.decoding import decoded, plain_lines
from firmhand.model.errors import FirmhandError

MAX_TEXT_BYTES = 4 << 20
# Other people's code, which comes with projects and start-up files for many chips.
_BORROWED = {
    *("drivers", "middlewares", "libraries", "lib", "libs", "cmsis", "sdk", "modules", "zephyr"),
    *("vendor", "external", "third_party", "third-party", "thirdparty", "3rdparty", "_deps"),
    *("examples", "samples", "templates", "test", "tests", "doc", "docs", "target", "cmakefiles"),
}
_BY_PRODUCTS = {"CMakeFiles", "deps", "incremental", "_deps"}
_PROGRAM_SUFFIXES = (".elf", ".axf", ".out", "")
_ELF32_LITTLE = b"\x7fELF\x01\x01"
_EXECUTABLE, _ARM, _INTERPRETER = 2, 40, 3


def is_firmware(path: Path) -> bool:
    """A linked 32-bit Arm program that needs no loader."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(52)
            kind, machine, table, entry_size, entries = struct.unpack_from("<16xHH8xI10xHH", head)
            if not head.startswith(_ELF32_LITTLE) or (kind, machine) != (_EXECUTABLE, _ARM):
                return False
            file.seek(table)
            return all(
                struct.unpack_from("<I", file.read(entry_size))[0] != _INTERPRETER
                for _ in range(entries)
            )
    except (OSError, struct.error):
        return False


def text_of(path: Path) -> str:
    """Empty for a file that is not there. Only ASCII matters in these, whatever their comments."""
    if not path.is_file():
        return ""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ValueError(f"it is larger than {MAX_TEXT_BYTES >> 20} MiB")
    return plain_lines(decoded(path.read_bytes()))


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.notes: list[str] = []
        walk = Walk(root)
        self._own: list[Path] = []
        self.programs: list[Path] = []
        self.cmake_builds: list[Path] = []
        places: dict[Path, tuple[bool, bool]] = {}
        for folder, name in walk:
            if folder not in places:
                places[folder] = self._kind_of(folder)
            is_own, may_have_programs = places[folder]
            if is_own:
                self._own.append(folder / name)
            if may_have_programs and name == "CMakeCache.txt":
                self.cmake_builds.append(folder)
            if may_have_programs and self._is_program(folder, name):
                self.programs.append(folder / name)
        self.folders = list(dict.fromkeys([root, *(path.parent for path in self._own)]))
        if walk.was_cut_short:
            self.notes.append(f"Only the nearest {MAX_ENTRIES:,} files were looked at.")

    def _kind_of(self, folder: Path) -> tuple[bool, bool]:
        parts = folder.relative_to(self.root).parts
        is_own = _BORROWED.isdisjoint(map(str.lower, parts)) and not any(
            folder.is_relative_to(build) for build in self.cmake_builds if build != self.root
        )
        is_output = folder != self.root and os.path.exists(folder / "CMakeCache.txt")  # noqa: PTH110
        return is_own and not is_output, _BY_PRODUCTS.isdisjoint(parts)

    @staticmethod
    def _is_program(folder: Path, name: str) -> bool:
        path = folder / name
        is_early_link = name.startswith("zephyr_pre")
        return path.suffix.lower() in _PROGRAM_SUFFIXES and not is_early_link and is_firmware(path)

    def named(self, *patterns: str) -> list[Path]:
        """The project's own files, by patterns in lower case."""
        return [
            path
            for path in self._own
            if any(fnmatchcase(path.name.lower(), pattern) for pattern in patterns)
        ]

    def shown(self, path: Path) -> str:
        return shown(Path(os.path.normpath(path)), self.root)

    @contextlib.contextmanager
    def reading(self, path: Path) -> Iterator[None]:
        """One damaged file must not hide the others, nor go unmentioned."""
        try:
            yield
        except FirmhandError as error:
            self.notes.append(f"{self.shown(path)} was passed over. {error.seen}")
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as why:
            self.notes.append(f"{self.shown(path)} was passed over: {why}.")
