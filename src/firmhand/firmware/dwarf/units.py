"""A compilation unit: its header, the shape of its tree, and the tables that it indexes."""

from array import array
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from firmhand.firmware.dwarf.cursor import ADDRESS_BYTES, Cursor
from firmhand.firmware.dwarf.entries import Die
from firmhand.firmware.dwarf.forms import Abbreviation, Attribute, read_form
from firmhand.firmware.dwarf.lines import LineTable

if TYPE_CHECKING:
    from firmhand.firmware.dwarf.info import DebugInfo

_TYPE_UNITS = (2, 6)
_SPLIT_UNITS = (4, 5)
_STRING_SECTIONS = {"strp": ".debug_str", "line_strp": ".debug_line_str"}


class Tree(NamedTuple):
    """Every entry of a unit in file order, at a few bytes each."""

    offsets: "array[int]"
    parents: "array[int]"  # an index into these arrays; -1 for the root
    subtree_ends: "array[int]"  # the index after an entry's last descendant
    tags: list[str]


class Unit:
    def __init__(self, info: "DebugInfo", cursor: Cursor, *, is_type: bool = False) -> None:
        """`is_type` is for .debug_types, as DWARF 4 headers do not say what kind they are."""
        self.info = info
        self.data = cursor.data
        self.offset = cursor.position
        self.end = cursor.record_end()
        self.version = cursor.unsigned(2)
        self.type_signature: int | None = None
        if self.version >= 5:
            kind, _address_size = cursor.take(2)
            self._abbreviations_offset = cursor.unsigned()
            is_type = kind in _TYPE_UNITS
            if kind in _SPLIT_UNITS:
                cursor.take(8)
        else:
            self._abbreviations_offset = cursor.unsigned()
            cursor.byte()
        if is_type:
            self.type_signature = cursor.unsigned(8)
            self.type_offset = self.offset + cursor.unsigned()
        self._root_offset = cursor.position

    @cached_property
    def abbreviations(self) -> dict[int, Abbreviation]:
        return self.info.abbreviations(self._abbreviations_offset)

    @cached_property
    def root(self) -> Die:
        return Die(self, self._root_offset)

    @property
    def is_of_link_time(self) -> bool:
        """Link-time optimisation puts code and addresses in such units, and names in others."""
        return self.root.name == "<artificial>"

    @cached_property
    def lines(self) -> LineTable:
        return LineTable(self)

    @cached_property
    def tree(self) -> Tree:
        offsets, parents, ends, tags = tree = Tree(array("I"), array("i"), array("I"), [])
        data, abbreviations, cursor = self.data, self.abbreviations, Cursor(self.data)
        position, parent = self._root_offset, -1
        while position < self.end:
            start, code = position, data[position]
            position += 1
            if not code:
                if parent >= 0:
                    ends[parent] = len(tags)
                    parent = parents[parent]
                continue
            if code & 0x80:
                cursor.position = start
                code, position = cursor.uleb(), cursor.position
            tag, has_children, _, variable_fields, trailing_bytes = abbreviations[code]
            for fixed_bytes, form in variable_fields:
                cursor.position = position + fixed_bytes
                read_form(cursor, form)
                position = cursor.position
            position += trailing_bytes
            offsets.append(start)
            parents.append(parent)
            tags.append(tag)
            ends.append(len(tags))
            if has_children:
                parent = len(tags) - 1
        while parent >= 0:
            ends[parent] = len(tags)
            parent = parents[parent]
        return tree

    def entries(self, *tags: str) -> Iterator[Die]:
        """The entries with one of these tags, at any depth."""
        for offset, tag in zip(self.tree.offsets, self.tree.tags, strict=True):
            if tag in tags:
                yield Die(self, offset)

    def resolve(self, attribute: Attribute) -> int | str | bytes:
        """An attribute's value, fetched from the string or address table where it points there."""
        form, value = attribute
        if not isinstance(value, int):
            return value
        if form.startswith("addrx"):
            return self.indexed_address(value)
        if form.startswith("strx"):
            form, value = "strp", self.indexed(".debug_str_offsets", "str_offsets_base", value)
        if form in _STRING_SECTIONS:
            return Cursor(self.info.section(_STRING_SECTIONS[form]), value).string()
        return value

    def indexed_address(self, index: int) -> int:
        return self.indexed(".debug_addr", "addr_base", index)

    def indexed(self, section: str, base_attribute: str, index: int) -> int:
        position = self.table_base(base_attribute) + index * ADDRESS_BYTES
        return Cursor(self.info.section(section), position).unsigned()

    def table_base(self, attribute: str) -> int:
        return int(self.root.attributes[attribute].value)
