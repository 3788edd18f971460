"""Finding variables, functions, enumerators and types by name, in the whole of a program."""

from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import PurePosixPath

from firmhand.firmware.dwarf.entries import NAMED_SCOPES, Die
from firmhand.firmware.dwarf.units import Unit
from firmhand.firmware.program import Program
from firmhand.firmware.sources import is_tail_of
from firmhand.firmware.values.dwarf_types import RECORD_TAGS, is_declaration

_ANONYMOUS = "(anonymous)::"


class Globals:
    """It depends on the ELF alone, so the scopes of one stop share it."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.variables = cache(self._variables)
        self.in_unit = cache(self._in_unit)

    def entries(self, name: str, *tags: str) -> Iterator[Die]:
        """Those whose last name is that of `name`."""
        for image in self._program.images[::-1]:
            yield from image.debug.named(last_name(name), *tags)

    def concrete(self, die: Die) -> Die:
        """With link-time optimisation, a static's address is in an entry of another unit."""
        return die if "location" in die.attributes else self._link_time_copies.get(die, die)

    def definition_of(self, declaration: Die) -> Die | None:
        """None also where units define it in different ways, since either could be meant."""
        name = declaration.qualified_name or ""
        found = [
            die
            for die in self.entries(declaration.name or "?", *RECORD_TAGS)
            if die.qualified_name == name and not is_declaration(die)
        ]
        return found[0] if len({layout_of(die) for die in found}) == 1 else None

    def _variables(self, name: str) -> list[Die]:
        """The definitions of that name. Symbols lead to them without decoding every user."""
        symbols = [s for s in self._program.symbols_named(name) if s.kind != "function"]
        by_address = [
            next((d for d in self._variables_at(symbol.address) if path_of(d) == name), None)
            for symbol in symbols
        ]
        if by_address and all(by_address):
            return list(dict.fromkeys(filter(None, by_address)))
        named = self.entries(name, "variable", "member")
        found = [
            self.concrete(die)
            for die in named
            if (die.tag == "variable" and not is_declaration(die))
            or "const_value" in die.attributes
        ]
        found = [die for die in found if is_static(die) or not function_of(die)]
        exact = [die for die in found if path_of(die) == name]
        return exact or [die for die in found if function_of(die) and die.name == name]

    def _variables_at(self, address: int) -> Iterator[Die]:
        for image in self._program.images[::-1]:
            yield from image.debug.variables_at(address)

    def _in_unit(self, unit: Unit) -> dict[str, list[Die]]:
        """The variables that a file defines or declares outside its functions."""
        found: dict[str, list[Die]] = {}
        scopes = [unit.root]
        for scope in scopes:
            scopes += scope.children("namespace")
            for die in scope.children("variable"):
                found.setdefault(path_of(die), []).append(die)
        return found

    @cached_property
    def _link_time_copies(self) -> dict[Die, Die]:
        return {
            origin: die
            for image in self._program.images
            for unit in image.debug.units
            if unit.is_of_link_time
            for die in unit.entries("variable")
            if is_static(die) and ("location" in die.attributes or not function_of(die))
            for origin in die.lineage()
        }


def last_name(name: str) -> str:
    """Of `a::b<c::d>`, that is `b<c::d>`."""
    depth = 0
    for index in reversed(range(len(name))):
        depth += (name[index] == ">") - (name[index] == "<")
        if not depth and name.startswith("::", index):
            return name[index + 2 :]
    return name


def function_of(die: Die) -> Die | None:
    scope = die.origin.parent
    while scope and scope.tag != "subprogram":
        scope = scope.parent
    return scope


def path_of(die: Die) -> str:
    """The name as an expression spells it: `space::Class::name` or `function::name`."""
    function = function_of(die)
    name = f"{function.qualified_name}::{die.name}" if function else die.qualified_name or ""
    return name.replace(_ANONYMOUS, "")


def enumerator_paths(die: Die) -> set[str]:
    enumeration = die.parent
    if enumeration is None:
        return set()
    outer = enumeration.parent
    prefix = f"{path_of(outer)}::" if outer and outer.tag in NAMED_SCOPES and outer.name else ""
    return {f"{prefix}{die.name}", f"{prefix}{enumeration.name}::{die.name}"}


def is_static(die: Die) -> bool:
    """Whether it has a value without a frame."""
    location = die.attributes.get("location")
    if location is None:
        return "const_value" in die.attributes and not function_of(die)
    return isinstance(location.value, bytes) and location.value[:1] in (b"\x03", b"\xa1")


def file_of(die: Die) -> str:
    """The source file whose compilation made this entry."""
    root = die.origin.unit.root
    folder, name = (
        text.replace("\\", "/") for text in (root.text("comp_dir") or "", root.name or "")
    )
    return str(PurePosixPath(folder, name))


def is_in_file(die: Die, file: str) -> bool:
    paths = (file_of(die), die.file("decl_file") or "")
    return any(is_tail_of(file, path) for path in paths)


def layout_of(die: Die) -> tuple[object, ...]:
    """Enough to tell one type, repeated in many units, from two that share a name."""
    for _ in range(8):
        if die.tag != "typedef" or (inner := die.reference("type")) is None:
            break
        die = inner
    parts = die.children("member", "enumerator")
    return (die.number("byte_size"), *(part.name for part in parts))
