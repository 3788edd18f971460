"""One debugging information entry (DIE): a function, a variable, a type or a scope."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import TYPE_CHECKING

from firmhand.firmware.dwarf.cursor import Cursor
from firmhand.firmware.dwarf.forms import read_form
from firmhand.firmware.dwarf.lists import location_list, range_list
from firmhand.model.memory import Span

if TYPE_CHECKING:
    from firmhand.firmware.dwarf.units import Unit

MAX_ORIGIN_LINKS = 8
NAMED_SCOPES = ("namespace", "class_type", "structure_type", "union_type")
_UNIT_REFERENCES = ("ref1", "ref2", "ref4", "ref8", "ref_udata")


class Die:
    """`attributes` holds the entry's own, as stored.

    `value`, `number`, `text` and `reference` also look in the entries that this one completes: its
    abstract origin and its specification. Code ranges and locations are never inherited.
    """

    __slots__ = ("attributes", "offset", "tag", "unit")

    def __init__(self, unit: "Unit", offset: int) -> None:
        cursor = Cursor(unit.data, offset)
        abbreviation = unit.abbreviations[cursor.uleb()]
        self.unit = unit
        self.offset = offset
        self.tag = abbreviation.tag
        self.attributes = {
            name: read_form(cursor, form, implied) for name, form, implied in abbreviation.fields
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Die) and (self.unit, self.offset) == (other.unit, other.offset)

    def __hash__(self) -> int:
        return self.offset

    def __repr__(self) -> str:
        return f"<{self.tag} at {self.offset:#x}>"

    def lineage(self) -> Iterator["Die"]:
        """This entry, then each that it completes, ending with the declaration."""
        die: Die | None = self
        for _ in range(MAX_ORIGIN_LINKS):
            if die is None:
                return
            yield die
            die = die._follow("abstract_origin") or die._follow("specification")

    @property
    def origin(self) -> "Die":
        """The last of its lineage."""
        *_, origin = self.lineage()
        return origin

    def holder(self, name: str) -> "Die | None":
        """The entry of the lineage that has this attribute."""
        return next((die for die in self.lineage() if name in die.attributes), None)

    def value(self, name: str) -> int | str | bytes | None:
        holder = self.holder(name)
        return holder.unit.resolve(holder.attributes[name]) if holder else None

    def number(self, name: str) -> int | None:
        value = self.value(name)
        return value if isinstance(value, int) else None

    def text(self, name: str) -> str | None:
        value = self.value(name)
        return value if isinstance(value, str) else None

    def reference(self, name: str) -> "Die | None":
        holder = self.holder(name)
        return holder._follow(name) if holder else None

    def file(self, name: str) -> str | None:
        """The path that "decl_file" or "call_file" stands for."""
        holder = self.holder(name)
        return holder.unit.lines.files.get(int(holder.attributes[name].value)) if holder else None

    @property
    def name(self) -> str | None:
        return self.text("name")

    @property
    def qualified_name(self) -> str | None:
        """The name with its namespaces and classes, as C++ and Rust write it."""
        if (name := self.name) is None:
            return None
        scope, parts = self.origin, [name]
        while (outer := scope.parent) and outer.tag in NAMED_SCOPES:
            parts.append(outer.name or "(anonymous)")
            scope = outer
        return "::".join(reversed(parts))

    @property
    def parent(self) -> "Die | None":
        tree = self.unit.tree
        index = tree.parents[bisect_left(tree.offsets, self.offset)]
        return Die(self.unit, tree.offsets[index]) if index >= 0 else None

    def children(self, *tags: str) -> Iterator["Die"]:
        """The direct children: all, or those with one of these tags."""
        tree = self.unit.tree
        own = bisect_left(tree.offsets, self.offset)
        index = own + 1
        while index < tree.subtree_ends[own]:
            if not tags or tree.tags[index] in tags:
                yield Die(self.unit, tree.offsets[index])
            index = tree.subtree_ends[index]

    def ranges(self) -> list[Span]:
        """The code that this entry covers. For a dropped function it lies at or near address 0."""
        if "ranges" in self.attributes:
            return [
                span for span in range_list(self.unit, self.attributes["ranges"]) if span.length
            ]
        if "low_pc" not in self.attributes or "high_pc" not in self.attributes:
            return []
        low, high = self.attributes["low_pc"], self.attributes["high_pc"]
        start, end = int(self.unit.resolve(low)), int(self.unit.resolve(high))
        if not high.form.startswith("addr"):
            end += start
        # Assemblers leave the Thumb bit in.
        return [Span(start & ~1, end & ~1)]

    def expression_at(self, name: str, pc: int) -> bytes | None:
        """The DWARF expression that "location" or "frame_base" has at `pc`, if it has one there."""
        attribute = self.attributes.get(name)
        if attribute is None:
            return None
        if isinstance(attribute.value, bytes):
            return attribute.value
        return next(
            (code for span, code in location_list(self.unit, attribute) if pc in span), None
        )

    def _follow(self, name: str) -> "Die | None":
        if name not in self.attributes:
            return None
        form, value = self.attributes[name]
        if form in _UNIT_REFERENCES:
            return Die(self.unit, self.unit.offset + int(value))
        if form == "ref_addr":
            return Die(self.unit.info.unit_holding(int(value)), int(value))
        if form == "ref_sig8":
            return self.unit.info.type_with_signature(int(value))
        return None
