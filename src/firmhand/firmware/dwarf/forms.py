"""How attribute values are stored, and the abbreviations that list them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from elftools.dwarf.enums import ENUM_DW_AT, ENUM_DW_FORM, ENUM_DW_TAG

from firmhand.firmware.dwarf.cursor import Cursor


def _vocabulary(names: Mapping[str, Any], prefix: str) -> dict[int, str]:
    return {
        number: name.removeprefix(prefix)
        for name, number in names.items()
        if name.startswith(prefix)
    }


_TAGS = _vocabulary(ENUM_DW_TAG, "DW_TAG_") | {0x39: "namespace"}
_ATTRIBUTES = _vocabulary(ENUM_DW_AT, "DW_AT_") | {0x2E: "bit_stride", 0x51: "byte_stride"}
FORMS = _vocabulary(ENUM_DW_FORM, "DW_FORM_")

FIXED_SIZES = {
    form: size
    for size, forms in {
        0: "flag_present implicit_const",
        1: "data1 ref1 flag strx1 addrx1",
        2: "data2 ref2 strx2 addrx2",
        3: "strx3 addrx3",
        4: "addr data4 ref4 strx4 addrx4 strp line_strp sec_offset ref_addr ref_sup4 strp_sup",
        8: "data8 ref8 ref_sig8 ref_sup8",
        16: "data16",
    }.items()
    for form in forms.split()
}
_VARIABLE_SIZES: dict[str, Callable[[Cursor], int | str | bytes]] = {
    **dict.fromkeys(("udata", "ref_udata", "strx", "addrx", "loclistx", "rnglistx"), Cursor.uleb),
    **dict.fromkeys(("block", "exprloc"), lambda cursor: cursor.take(cursor.uleb())),
    "block1": lambda cursor: cursor.take(cursor.byte()),
    "block2": lambda cursor: cursor.take(cursor.unsigned(2)),
    "block4": lambda cursor: cursor.take(cursor.unsigned(4)),
    "sdata": Cursor.sleb,
    "string": Cursor.string,
}


class Attribute(NamedTuple):
    form: str
    value: int | str | bytes


class Abbreviation(NamedTuple):
    tag: str
    has_children: bool
    fields: list[tuple[str, str, int]]  # attribute, form, and the value of a form without bytes
    # The quick way past an entry: fixed bytes before each variable-sized form, and after the last.
    variable_fields: list[tuple[int, str]]
    trailing_bytes: int


def read_form(cursor: Cursor, form: str, implied: int = 1) -> Attribute:
    while form == "indirect":
        form = FORMS[cursor.uleb()]
    size = FIXED_SIZES.get(form)
    if size is None:
        return Attribute(form, _VARIABLE_SIZES[form](cursor))
    return Attribute(form, cursor.unsigned(size) if size else implied)


def read_abbreviations(cursor: Cursor) -> dict[int, Abbreviation]:
    table = {}
    while cursor.position < len(cursor.data) and (code := cursor.uleb()):
        tag, has_children = cursor.uleb(), bool(cursor.byte())
        fields, variable_fields, fixed_bytes = [], [], 0
        while (pair := (cursor.uleb(), cursor.uleb())) != (0, 0):
            name, form = _ATTRIBUTES.get(pair[0]) or hex(pair[0]), FORMS.get(pair[1], "unknown")
            fields.append((name, form, cursor.sleb() if form == "implicit_const" else 1))
            if form in FIXED_SIZES:
                fixed_bytes += FIXED_SIZES[form]
            else:
                variable_fields.append((fixed_bytes, form))
                fixed_bytes = 0
        table[code] = Abbreviation(
            _TAGS.get(tag) or hex(tag), has_children, fields, variable_fields, fixed_bytes
        )
    return table
