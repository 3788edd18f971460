"""C and C++ types, whether they come from DWARF or are made up, laid out as on Cortex-M."""

import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import copysign, inf
from typing import Literal

from firmhand.firmware.dwarf.entries import Die

POINTER_BYTES = 4
_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}
Kind = Literal[
    "void", "int", "bool", "enum", "float", "pointer", "reference", "array", "struct", "union",
    "function", "unknown",
]  # fmt: skip


@dataclass(frozen=True)
class Member:
    name: str | None  # None for an anonymous member or a base class
    type: "Type"
    offset_bits: int = 0
    bits: int | None = None  # of a bit field
    is_base: bool = False
    locator: bytes | None = None  # the DWARF expression that finds a virtual base


@dataclass(frozen=True, eq=False)
class Type:
    """Typedefs and qualifiers change only the name. "unknown" is what a bare symbol has."""

    kind: Kind
    name: str = ""  # empty where it is spelt from `target`
    size: int | None = None
    is_signed: bool = False
    is_character: bool = False
    target: "Type | None" = None  # pointed to, held or returned
    length: int | None = None
    has_variants: bool = False  # a Rust enum
    parameters: str = ""
    enumerators: Mapping[str, int] = field(default_factory=dict)
    load_members: Callable[[], tuple[Member, ...]] = tuple
    load_definition: "Callable[[], Type | None] | None" = None  # of one that is only declared
    die: Die | None = None

    @cached_property
    def members(self) -> tuple[Member, ...]:
        return self.load_members()

    @cached_property
    def completed(self) -> "Type":
        found = self.load_definition() if self.load_definition else None
        return replace(found, name=self.name) if found else self

    @property
    def element(self) -> "Type":
        """What a pointer, a reference or an array leads to."""
        return (self.target or VOID).completed

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "bool", "enum")

    @property
    def is_number(self) -> bool:
        return self.is_integer or self.kind == "float"

    @property
    def has_members(self) -> bool:
        return self.kind in ("struct", "union")

    @property
    def bits(self) -> int:
        return 8 * (self.size or 0)

    def pointer(self) -> "Type":
        return Type("pointer", size=POINTER_BYTES, target=self)

    def array(self, length: int | None) -> "Type":
        size = None if length is None or self.size is None else length * self.size
        return Type("array", size=size, target=self, length=length)

    def __str__(self) -> str:
        return self._declaring("")

    def _declaring(self, inner: str) -> str:
        if self.name or self.target is None:
            return f"{self.name} {inner}".rstrip()
        if self.kind in ("pointer", "reference"):
            return self.target._declaring(("*" if self.kind == "pointer" else "&") + inner)
        inner = f"({inner})" if inner.startswith(("*", "&")) else inner
        if self.kind == "function":
            return self.target._declaring(f"{inner}({self.parameters})")
        return self.target._declaring(f"{inner}[{'' if self.length is None else self.length}]")

    def decode(self, raw: int, bits: int | None = None) -> int | float:
        """The number that these bits stand for."""
        if self.kind == "float":
            data = (raw % (1 << self.bits)).to_bytes(self.size or 0, "little")
            return float(struct.unpack(_FLOAT_FORMATS[len(data)], data)[0])
        bits = bits or self.bits
        raw %= 1 << bits
        return raw - (1 << bits) if self.is_signed and bits and raw >> (bits - 1) else raw

    def encode(self, number: int | float) -> int:
        """The bits of a number: an integer wraps, and a float rounds."""
        if self.kind != "float":
            return int(number) % (1 << self.bits)
        layout = _FLOAT_FORMATS[self.size or 0]
        try:
            return int.from_bytes(struct.pack(layout, float(number)), "little")
        except OverflowError:
            return int.from_bytes(struct.pack(layout, copysign(inf, number)), "little")


def integer(name: str, size: int, *, is_signed: bool) -> Type:
    return Type("int", name, size, is_signed, is_character=name.endswith("char"))


VOID = Type("void", "void")
BOOL = Type("bool", "bool", 1)
CHAR = integer("char", 1, is_signed=False)
INT = integer("int", 4, is_signed=True)
UNSIGNED = integer("unsigned int", 4, is_signed=False)
LONG_LONG = integer("long long", 8, is_signed=True)
UNSIGNED_LONG_LONG = integer("unsigned long long", 8, is_signed=False)
FLOAT = Type("float", "float", 4, is_signed=True)
DOUBLE = Type("float", "double", 8, is_signed=True)
FUNCTION = Type("function", "function")

# These work in casts even where the program never used them.
STANDARD_TYPES = {
    "bool": BOOL,
    **{name: integer(name, 4, is_signed=False) for name in ("size_t", "uintptr_t")},
    **{name: integer(name, 4, is_signed=True) for name in ("ptrdiff_t", "intptr_t")},
    **{
        f"{sign}int{bits}_t": integer(f"{sign}int{bits}_t", bits // 8, is_signed=not sign)
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
}
TYPE_WORDS = frozenset(
    ("void", "_Bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double")
)
_WORDLESS = {"void": VOID, "_Bool": BOOL, "float": FLOAT, "double": DOUBLE, "double long": DOUBLE}
_INTEGER_BYTES = {
    "char": 1,
    "short": 2,
    "int short": 2,
    "long long": 8,
    "int long long": 8,
    **dict.fromkeys(("", "int", "long", "int long"), 4),
}


def basic_type(words: list[str]) -> Type | None:
    """The type that keywords spell, in any order."""
    if found := _WORDLESS.get(" ".join(sorted(words))):
        return found
    rest = sorted(word for word in words if not word.endswith("signed"))
    size = _INTEGER_BYTES.get(" ".join(rest))
    if size is None or len(words) - len(rest) > 1:
        return None
    is_signed = "signed" in words if size == 1 else "unsigned" not in words
    return integer(" ".join(words), size, is_signed=is_signed)
