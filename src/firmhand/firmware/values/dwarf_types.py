"""Types from their DWARF entries."""

from collections.abc import Callable
from dataclasses import replace

from firmhand.firmware.dwarf.cursor import Cursor
from firmhand.firmware.dwarf.entries import Die
from firmhand.firmware.values.errors import decoding
from firmhand.firmware.values.types import POINTER_BYTES, VOID, Kind, Member, Type
from firmhand.model.memory import ADDRESS_SPACE

RECORD_TAGS = ("structure_type", "class_type", "union_type")
_KEYWORDS = {"structure_type": "struct ", "union_type": "union ", "enumeration_type": "enum "}
_QUALIFIERS = {"const_type": "const", "volatile_type": "volatile"}
_INDIRECT: dict[str, Kind] = {
    "pointer_type": "pointer",
    "reference_type": "reference",
    "rvalue_reference_type": "reference",
}
_C_LANGUAGES = (0x01, 0x02, 0x0C, 0x1D, 0x2C)
_BOOLEAN, _COMPLEX, _FLOAT, _SIGNED, _SIGNED_CHAR, _UNSIGNED_CHAR = 2, 3, 4, 5, 6, 8
_PLUS_UCONST = 0x23
_WIDEST_NUMBER_BYTES = 32  # a complex of two 128-bit reals

Bound = Callable[[Die, str], int | None]


def is_declaration(die: Die) -> bool:
    return "declaration" in die.attributes


def is_c(die: Die) -> bool:
    return die.origin.unit.root.number("language") in _C_LANGUAGES


class DwarfTypes:
    def __init__(self, definition_of: Callable[[Die], Die | None], bound: Bound) -> None:
        """`bound` computes the attribute of a subrange that varies at run time."""
        self._definition_of = definition_of
        self._bound = bound
        self._known: dict[Die, Type] = {}

    def of(self, holder: Die) -> Type:
        """The type of a variable or a member."""
        return self.at(holder.reference("type")).completed

    def at(self, die: Die | None) -> Type:
        if die is None:
            return VOID
        if die not in self._known:
            self._known[die] = self._read(die)
        return self._known[die]

    def _read(self, die: Die) -> Type:
        if whole := die.reference("signature"):
            return self.at(whole)
        if die.tag in RECORD_TAGS:
            return self._record(die)
        if die.tag == "enumeration_type":
            return self._enumeration(die)
        if die.tag == "base_type":
            return _base(die)
        if die.tag == "unspecified_type":
            is_null = "nullptr" in (die.name or "")
            return replace(VOID.pointer(), name="nullptr_t") if is_null else VOID
        return self._derived(die, self.at(die.reference("type")))

    def _derived(self, die: Die, inner: Type) -> Type:
        if kind := _INDIRECT.get(die.tag):
            return Type(kind, size=POINTER_BYTES, target=inner)
        match die.tag:
            case "typedef":
                return replace(inner, name=die.qualified_name or inner.name)
            case "array_type":
                inner = inner.completed
                for subrange in reversed(list(die.children("subrange_type"))):
                    inner = inner.array(self._length(subrange))
                return inner
            case "subroutine_type" | "subprogram":
                listed = [
                    str(self.at(each.reference("type"))) if each.tag[0] == "f" else "..."
                    for each in die.children("formal_parameter", "unspecified_parameters")
                ]
                return Type("function", target=inner, parameters=", ".join(listed) or "void")
            case "ptr_to_member_type":
                size = POINTER_BYTES * (2 if inner.kind == "function" else 1)
                return Type("int", "pointer to member", size, is_signed=True)
        word = _QUALIFIERS.get(die.tag)
        if word and inner.name and word not in inner.name.split():
            return replace(inner, name=f"{word} {inner.name}")
        return inner

    def _length(self, subrange: Die) -> int | None:
        for name, extra in (("count", 0), ("upper_bound", 1)):
            if attribute := subrange.attributes.get(name):
                is_fixed = "data" in attribute.form or attribute.form == "implicit_const"
                bound = int(attribute.value) if is_fixed else self._bound(subrange, name)
                return None if bound is None else (bound + extra) % (1 << 32)
        return None

    def _record(self, die: Die) -> Type:
        kind: Kind = "union" if die.tag == "union_type" else "struct"
        if is_declaration(die):
            return Type(kind, _spelt(die), load_definition=lambda: self._defined(die))
        return Type(
            kind,
            _spelt(die),
            _size(die, "byte_size", ADDRESS_SPACE),
            has_variants=any(die.children("variant_part")),
            load_members=lambda: self._members(die),
            die=die,
        )

    def _defined(self, declaration: Die) -> Type | None:
        with decoding():
            definition = self._definition_of(declaration)
            return self.at(definition) if definition else None

    def _members(self, record: Die) -> tuple[Member, ...]:
        with decoding():
            entries = record.children("member", "inheritance")
            return tuple(self._member(die) for die in entries if not is_declaration(die))

    def _member(self, die: Die) -> Member:
        member = Member(die.name, self.of(die), is_base=die.tag == "inheritance")
        offset = die.value("data_member_location") or 0
        if isinstance(offset, bytes):
            cursor = Cursor(offset, 1)
            if offset[0] != _PLUS_UCONST:
                return replace(member, locator=offset)
            offset = cursor.uleb()
        start = 8 * int(offset) + (die.number("data_bit_offset") or 0)
        bits = _size(die, "bit_size", 8 * _WIDEST_NUMBER_BYTES)
        if bits and member.type.kind == "float":
            raise ValueError("a bit field is never a real")
        if bits and (from_top := die.number("bit_offset")) is not None:
            # Before DWARF 4, from the top of the storage unit, and negative in a packed structure.
            from_top = (from_top + (1 << 31)) % (1 << 32) - (1 << 31)
            start += (8 * (die.number("byte_size") or 0) or member.type.bits) - from_top - bits
        return replace(member, offset_bits=start, bits=bits)

    def _enumeration(self, die: Die) -> Type:
        raw = {e.name or "": e.number("const_value") or 0 for e in die.children("enumerator")}
        under = self.at(die.reference("type"))
        is_signed = under.is_signed or any(number < 0 for number in raw.values())
        size = _size(die, "byte_size") or (under.size if under.is_integer else None)
        shape = Type("enum", _spelt(die), size, is_signed, die=die)
        return replace(shape, enumerators={name: int(shape.decode(n)) for name, n in raw.items()})


def _spelt(die: Die) -> str:
    keyword = _KEYWORDS.get(die.tag, "class ")
    name = die.qualified_name
    return name if name and not is_c(die) else f"{keyword}{name or '{...}'}"


def _size(die: Die, name: str, most: int = _WIDEST_NUMBER_BYTES) -> int | None:
    """Values are shifted and masked by it, so a wild one would take gigabytes."""
    size = die.number(name)
    if size is not None and not 0 <= size <= most:
        raise ValueError(f"no type has a {name} of {size}")
    return size


def _real(name: str, size: int) -> Type:
    return Type("float" if size in (2, 4, 8) else "unknown", name, size, is_signed=True)


def _base(die: Die) -> Type:
    name, size, encoding = die.name or "?", _size(die, "byte_size") or 0, die.number("encoding")
    if encoding == _BOOLEAN:
        return Type("bool", name, size)
    if encoding == _COMPLEX:
        return replace(_real("float", size // 2).array(2), name=name)
    if encoding == _FLOAT:
        return _real(name, size)
    is_character = encoding in (_SIGNED_CHAR, _UNSIGNED_CHAR)
    return Type("int", name, size, encoding in (_SIGNED, _SIGNED_CHAR), is_character)
