"""What runs on a board: any number of ELF files, each answering for its own addresses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath

from firmhand.firmware.dwarf.entries import Die
from firmhand.firmware.dwarf.lines import Row
from firmhand.firmware.dwarf.units import Unit
from firmhand.firmware.image import Image
from firmhand.firmware.names import readable
from firmhand.firmware.sources import SourceLine, Sources, path_parts, shared_tail
from firmhand.firmware.symbols import Symbol
from firmhand.formats.elf import ElfFile
from firmhand.model.text import printable

CACHED_ADDRESSES = 4096
MAX_NAME_CHARACTERS = 120


@dataclass(frozen=True)
class Place:
    address: int
    function: str | None = None
    offset: int | None = None  # from the start of the symbol that holds the address
    file: str | None = None  # the whole path, with forward slashes
    line: int | None = None

    @property
    def name(self) -> str:
        """The function; with the offset where no line says more; or else the address."""
        if self.function is None:
            return f"0x{self.address:08x}"
        name = printable(self.function)
        if len(name) > MAX_NAME_CHARACTERS:
            name = f"{name[: MAX_NAME_CHARACTERS // 2]}...{name[-MAX_NAME_CHARACTERS // 2 :]}"
        return f"{name}+0x{self.offset:x}" if self.offset and not self.line else name

    @property
    def file_and_line(self) -> str:
        name = printable(PurePosixPath(self.file or "").name)
        return f"{name}:{self.line}" if self.line else name

    def __str__(self) -> str:
        return f"{self.name} {self.file_and_line}".rstrip()


@dataclass(frozen=True)
class Activation:
    """One source-level function at an address. Inlining puts several at the same one."""

    place: Place
    inlined: bool = False
    scopes: tuple[Die, ...] = field(default=())  # the function or inlined call, then its blocks


class Program:
    """Safe to share between threads: every cache is filled with values that never change."""

    def __init__(self, files: Sequence[ElfFile], source_roots: Sequence[Path] = ()) -> None:
        self.files = tuple(files)
        self.images = tuple(Image(file) for file in files)
        self.sources = Sources([*source_roots, *(file.path.parent for file in files)])
        self.activations = lru_cache(CACHED_ADDRESSES)(self._activations)

    @property
    def damage_note(self) -> str:
        """A clause, once an answer has had to do without some of the debug information."""
        names = [printable(i.elf.path.name) for i in self.images if i.debug.has_met_damage]
        if not names:
            return ""
        return (
            f"some debug information of {' and '.join(names)} is damaged or of an unknown form, "
            "so lines and variables may be missing or wrong"
        )

    def image_at(self, address: int) -> Image | None:
        """Where images share RAM, the last wins: lists go from bootloader to application."""
        return next((image for image in self.images[::-1] if image.section_at(address)), None)

    def symbol_at(self, address: int) -> Symbol | None:
        image = self.image_at(address)
        return image.symbols.at(address) if image else None

    def symbol_and_offset(self, address: int) -> str | None:
        symbol = self.symbol_at(address)
        return symbol.with_offset(address) if symbol else None

    def symbols_named(self, name: str) -> list[Symbol]:
        return [symbol for image in self.images for symbol in image.symbols.named(name)]

    def place(self, address: int) -> Place:
        """The innermost function, which may be an inlined one, and the line."""
        return self.activations(address)[0].place

    def source_line(self, place: Place) -> SourceLine:
        image = self.image_at(place.address)
        if image is None or place.file is None or place.line is None:
            name = replace(place, offset=None).name
            return SourceLine(None, f"there is no line information for {name}")
        return self.sources.line(place.file, place.line, image.elf.modified_s)

    def addresses_of_line(self, file: str, line: int) -> list[int]:
        """Where a line starts, once for each function or inlined copy that has code for it.

        `file` is any tail of the path. A line without code gives nothing.
        """
        starts: dict[object, int] = {}
        for image in self.images:
            for unit in image.debug.units:
                with image.debug.skipping_damage():
                    for row in _rows_of_line(unit, file, line):
                        scopes = self.activations(row.address)[0].scopes
                        starts.setdefault(scopes[:1] or self.symbol_at(row.address), row.address)
        return sorted(set(starts.values()))

    def _activations(self, address: int) -> tuple[Activation, ...]:
        """The functions that are running at an address, innermost first. Never empty."""
        image = self.image_at(address)
        if image is None:
            return (Activation(Place(address)),)
        place = Place(address)
        if (symbol := image.symbols.at(address)) and symbol.kind == "function":
            place = Place(address, symbol.name, address - symbol.address)
        with image.debug.skipping_damage():
            scopes = image.scopes_at(address)
            for unit in [scopes[0].unit] if scopes else image.debug.units_at(address):
                if row := unit.lines.row_at(address):
                    place = replace(
                        place, file=unit.lines.files.get(row.file), line=_line(row.line)
                    )
            if scopes:
                return tuple(_split_by_function(place, scopes))
        return (Activation(place),)


def _line(number: int | None) -> int | None:
    return number if number and number > 0 else None


def _split_by_function(place: Place, scopes: list[Die]) -> Iterator[Activation]:
    end = len(scopes)
    for index in reversed(range(end)):
        scope = scopes[index]
        if index and scope.tag != "inlined_subroutine":
            continue
        name = _function_name(scope) or (None if index else place.function)
        yield Activation(replace(place, function=name), index > 0, tuple(scopes[index:end]))
        place = replace(place, file=scope.file("call_file"), line=_line(scope.number("call_line")))
        end = index


def _function_name(function: Die) -> str | None:
    linker_name = function.text("linkage_name")
    name = function.qualified_name
    # Line-tables-only builds leave out the classes and namespaces, which the mangled name has.
    # It also has the type that Rust's debug information calls {impl#0}.
    is_vague = name is None or "::" not in name or "{impl" in name
    if linker_name and linker_name.startswith(("_Z", "_R")) and is_vague:
        return readable(linker_name)
    return name


def _rows_of_line(unit: Unit, file: str, line: int) -> list[Row]:
    components = len(path_parts(file))
    numbers = {
        number
        for number, path in unit.lines.files.items()
        if shared_tail(file, path) >= max(1, min(components, len(path_parts(path))))
    }
    if not numbers:
        return []
    rows = [row for row in unit.lines.rows() if row.line == line and row.file in numbers]
    return sorted([row for row in rows if row.is_statement] or rows)
