"""Choosing among the things that share a name. The frame's file may decide; nothing is guessed."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from firmhand.firmware.dwarf.entries import Die
from firmhand.firmware.symbols import Symbol
from firmhand.firmware.values.dwarf_types import RECORD_TAGS, is_c, is_declaration
from firmhand.firmware.values.globals import (
    enumerator_paths,
    file_of,
    is_in_file,
    last_name,
    layout_of,
    path_of,
)
from firmhand.firmware.values.storage import Missing, Storage
from firmhand.firmware.values.types import FUNCTION, Type
from firmhand.firmware.values.value import Value
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable

if TYPE_CHECKING:
    from firmhand.firmware.values.scope import Scope

_TYPE_TAGS = {
    "": ("typedef", "enumeration_type", *RECORD_TAGS),
    "struct": RECORD_TAGS[:2],
    "class": RECORD_TAGS[:2],
    "union": ("union_type",),
    "enum": ("enumeration_type",),
}
_CHOICES_NAMED = 6


class Names:
    def __init__(self, scope: "Scope") -> None:
        self._scope = scope
        self._globals = scope.globals
        frame = scope.frame
        self._unit = frame.scopes[0].origin.unit if frame and frame.scopes else None

    def value(self, name: str, file: str | None) -> Value | None:
        for path in self._paths(name):
            for find in (self._variable, self._symbol, self._enumerator):
                if found := find(path, file):
                    return found
        return None

    def type(self, name: str) -> Die | None:
        keyword, _, bare = name.partition(" ")
        keyword, bare = (keyword, bare) if keyword in _TYPE_TAGS else ("", name)
        entries = list(self._globals.entries(bare, *_TYPE_TAGS[keyword]))
        for path in self._paths(bare):
            found = [d for d in entries if path in (path_of(d), is_c(d) and d.name)]
            found = [die for die in found if die.tag == "typedef"] or found
            defined = [die for die in found if layout_of(die) != (None,)] or found[:1]
            if defined:
                return self._one(name, defined, layout_of)
        return None

    def _paths(self, name: str) -> list[str]:
        if name.startswith("::"):
            return [name[2:]]
        return [prefix + name for prefix in self._scope.prefixes]

    def _variable(self, path: str, file: str | None) -> Value | None:
        own = self._globals.in_unit(self._unit).get(path, []) if self._unit and not file else []
        # Only a static settles it: the linker may have preferred another file's global.
        if statics := [die for die in own if not die.value("external")]:
            return self._scope.variable(min(statics, key=is_declaration))
        found = self._globals.variables(path)
        if file:
            found = [die for die in found if is_in_file(die, file)] or [
                die
                for die in self._globals.entries(path, "variable")
                if path_of(die) == path and is_in_file(die, file) and not is_declaration(die)
            ]
        elif own:
            found = [die for die in found if die.value("external")]
        values = {die: self._scope.variable(die) for die in found}
        kept = [die for die, value in values.items() if not isinstance(value.storage.only, Missing)]
        if kept:
            return values[self._one(path, kept, lambda die: values[die].storage.pieces)]
        if self._scope.program.symbols_named(path) and not file:
            return self._declared(path)
        return next(iter(values.values()), None)

    def _declared(self, path: str) -> Value | None:
        """Defined by assembly or the linker script, with a C declaration to give its type."""
        symbol = self._only_symbol(path, self._scope.program.symbols_named(path))
        declarations = self._globals.entries(path, "variable")
        die = next((d for d in declarations if d.value("external") and path_of(d) == path), None)
        if symbol is None or die is None:
            return None
        type_ = self._scope.types.of(die)
        if type_.kind == "array" and type_.size is None and symbol.size and type_.element.size:
            type_ = type_.element.array(symbol.size // type_.element.size)
        return Value(self._scope, type_, Storage.at(symbol.address))

    def _symbol(self, path: str, file: str | None) -> Value | None:
        symbols = self._scope.program.symbols_named(path)
        functions = {symbol: self._function_at(symbol) for symbol in symbols}
        if file:
            symbols = [s for s, die in functions.items() if die and is_in_file(die, file)]
        elif self._unit:
            own = [s for s, die in functions.items() if die and die.origin.unit == self._unit]
            symbols = own or symbols
        symbol = self._only_symbol(path, symbols)
        if symbol is None:
            return None
        type_ = Type("unknown", "<no debug information>", symbol.size or None)
        if symbol.kind == "function":
            die = functions[symbol]
            type_ = self._scope.types.at(die) if die else FUNCTION
        return Value(self._scope, type_, Storage.at(symbol.address))

    def _function_at(self, symbol: Symbol) -> Die | None:
        image = self._scope.program.image_at(symbol.address) if symbol.kind == "function" else None
        return next(iter(image.scopes_at(symbol.address)), None) if image else None

    def _only_symbol(self, name: str, symbols: list[Symbol]) -> Symbol | None:
        symbols = [symbol for symbol in symbols if "." not in symbol.linker_name] or symbols
        if len(addresses := {symbol.address for symbol in symbols}) > 1:
            raise _ambiguous(name, [f"0x{address:08x}" for address in sorted(addresses)])
        return next(iter(symbols), None)

    def _enumerator(self, path: str, file: str | None) -> Value | None:
        found = [
            die
            for die in self._globals.entries(path, "enumerator")
            if (path in enumerator_paths(die) or (is_c(die) and path == die.name))
            and (not file or is_in_file(die, file))
        ]
        if not found:
            return None
        die = self._one(path, found, lambda die: die.number("const_value"))
        type_ = self._scope.types.at(die.parent)
        return self._scope.constant(type_.enumerators[last_name(path)], type_)

    def _one(self, name: str, found: list[Die], meaning: Callable[[Die], object]) -> Die:
        found = [die for die in found if die.origin.unit == self._unit] or found
        distinct = {meaning(die): die for die in found}
        if len(distinct) > 1:
            files = [file_of(die) for die in distinct.values()]
            short = [PurePosixPath(file).name for file in files]
            files = short if len(set(short)) == len(set(files)) else files
            paths = [path_of(die) for die in distinct.values()]
            raise _ambiguous(name, [f"'{f}'::{p}" for f, p in zip(files, paths, strict=True)])
        return found[0]


def _ambiguous(name: str, choices: list[str]) -> FirmhandError:
    listed = ", ".join(choices[:_CHOICES_NAMED]) + (", ..." if choices[_CHOICES_NAMED:] else "")
    return FirmhandError(
        "ambiguous_name",
        f"`{printable(name)}` could be {printable(listed)}.",
        "Name the one that you mean, or give a `frame` in its file.",
    )
