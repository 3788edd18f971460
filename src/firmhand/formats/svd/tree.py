"""An SVD's XML as nodes that follow `derivedFrom`.

Fields are nine tenths of a file, so each register's stay text until somebody asks for them.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from xml.etree.ElementTree import Element

from firmhand.formats.xml_reader import parse_xml, xml_text
from firmhand.model.bounds import Unusable
from firmhand.model.text import clipped

MAX_DEPTH = 32  # of clusters, and of a chain of `derivedFrom`
MAX_ARRAY_LENGTH = 1 << 16
_QUOTED_LENGTH = 60
_PLACES_IN_A_NAME = 8
_KEPT_LETTERS = 1024  # of a name or an index, which each element of an array copies
_FIELDS_TAG = re.compile(
    r"<(?:(/?)fields>|!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:\]\]>|\Z))", flags=re.DOTALL
)
_NUMBER = re.compile(r"\+?(?:0x([0-9a-f]{1,128})|(?:#|0b)([01]{1,512})|(\d{1,40}))([kmg]?)u?l{0,2}")
_INDEX_RANGE = re.compile(r"(\d{1,9})\s*-\s*(\d{1,9})|([A-Za-z])\s*-\s*([A-Za-z])")
_SCALES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_MEMBER_TAGS = {"peripheral", "cluster", "register", "field", "enumeratedValues"}
_LIST_TAGS = {"peripherals", "registers", "fields"}


def parse_number(text: str) -> int | None:
    if len(text) > _KEPT_LETTERS or not (match := _NUMBER.fullmatch(text.strip().lower())):
        return None
    hexadecimal, binary, decimal, scale = match.groups()
    base = 16 if hexadecimal else 2 if binary else 10
    return int(hexadecimal or binary or decimal, base) * _SCALES[scale]


class Node:
    def __init__(self, element: Element, parent: "Node | None", set_aside: dict[str, str]) -> None:
        self.element, self.parent, self._set_aside = element, parent, set_aside
        self.tag = element.tag
        self.name = (element.findtext("name") or "").strip()[:_KEPT_LETTERS]

    def problem(self, what: str) -> Unusable:
        name = clipped(self.name, _QUOTED_LENGTH)
        return Unusable(f"has a {self.tag}{f' `{name}`' if name else ''} {what}")

    def text(self, tag: str) -> str | None:
        for node in self.lineage:
            if text := node.own_texts.get(tag):
                return text
        return None

    @cached_property
    def own_texts(self) -> dict[str, str]:
        return {child.tag: text for child in self.element if (text := (child.text or "").strip())}

    @cached_property
    def own_tags(self) -> set[str]:
        return {child.tag for child in self.element}

    def number(self, tag: str) -> int | None:
        if (text := self.text(tag)) is None:
            return None
        if (number := parse_number(text)) is None:
            raise self.problem(f"whose {tag} is not a number: {clipped(text, _QUOTED_LENGTH)}")
        return number

    def required(self, tag: str) -> int:
        if (number := self.number(tag)) is None:
            raise self.problem(f"with no {tag}")
        return number

    @cached_property
    def lineage(self) -> list["Node"]:
        """This node, then those that it is derived from."""
        nodes = [self]
        while base := nodes[-1]._base():
            nodes.append(base)
            if len(nodes) - 1 > MAX_DEPTH:
                raise self.problem(
                    f"that is derived from itself, or through more than {MAX_DEPTH} others"
                )
        return nodes

    def members(self) -> list["Node"]:
        """Its own, and those of its bases that it does not redefine."""
        found: list[Node] = []
        for node in self.lineage:
            taken = {member.name for member in found}
            found += [member for member in node._own_members if member.name not in taken]
        return found

    def instances(self) -> Iterator[tuple[str, str, int]]:
        """The name, index and offset of each element of an array, or of the node itself."""
        if not self.name:
            raise self.problem("with no name")
        has_own_dim = "dim" in self.own_tags
        length = self.number("dim") if has_own_dim or "%s" in self.name else None
        if length is None:
            yield self.name, "", 0
            return
        if length > MAX_ARRAY_LENGTH:
            raise self.problem(f"with more than {MAX_ARRAY_LENGTH:,} elements")
        pattern = self.name if "%s" in self.name or length == 1 else f"{self.name}[%s]"
        step = self.required("dimIncrement") if length > 1 else 0
        for position, index in enumerate(self._indices(length)):
            yield pattern.replace("%s", index, _PLACES_IN_A_NAME), index, position * step

    def _indices(self, length: int) -> list[str]:
        listed = self.text("dimIndex")
        if listed is None:
            return [str(index) for index in range(length)]
        if not (match := _INDEX_RANGE.fullmatch(listed)):
            indices = [
                index.strip()[:_KEPT_LETTERS]
                for index in listed[: length * _KEPT_LETTERS].split(",", length)
            ]
        elif match[1]:
            indices = [str(index) for index in range(int(match[1]), int(match[2]) + 1)[:length]]
        else:
            indices = [chr(code) for code in range(ord(match[3]), ord(match[4]) + 1)]
        if len(indices) < length:
            raise self.problem(f"whose dimIndex names fewer than its {length} elements")
        return indices[:length]

    @cached_property
    def _own_members(self) -> list["Node"]:
        elements: list[Element] = []
        for child in self.element:
            if child.tag == "fields" and (aside := self._set_aside.get(child.get("set-aside", ""))):
                elements += parse_xml(aside)
            else:
                elements += child if child.tag in _LIST_TAGS else [child]
        return [Node(each, self, self._set_aside) for each in elements if each.tag in _MEMBER_TAGS]

    def _base(self) -> "Node | None":
        """A name is looked for in ever wider scopes."""
        if not (path := self.element.get("derivedFrom", "").strip()):
            return None
        scope = self.parent
        while scope:
            if found := scope._descendant(path.split("."), self):
                return found
            scope = scope.parent
        if self.tag == "enumeratedValues":
            return self._values_named(path)  # without them, a field is only shown as a number
        raise self.problem(
            f"that is derived from `{clipped(path, _QUOTED_LENGTH)}`, which it lacks"
        )

    def _descendant(self, path: list[str], seeker: "Node") -> "Node | None":
        """Level by level: namesakes that share a base would be searched again by each way."""
        holders = [self]
        for name in path[:-1]:
            named = (member for holder in holders for member in holder._by_name.get(name, ()))
            if not (holders := list(dict.fromkeys(n for each in named for n in each.lineage))):
                return None
        named = (member for holder in holders for member in holder._by_name.get(path[-1], ()))
        return next((each for each in named if each is not seeker and each.tag == seeker.tag), None)

    @cached_property
    def _by_name(self) -> dict[str, list["Node"]]:
        named: dict[str, list[Node]] = {}
        for member in self._own_members:
            for name in {member.name, member.name.replace("[%s]", "")}:
                named.setdefault(name, []).append(member)
        return named

    def _values_named(self, path: str) -> "Node | None":
        """The path to a set of values may leave out the register and field that hold it."""
        scope = self.parent
        while scope:
            if (found := scope._value_sets.get(path)) and found is not self:
                return found
            scope = scope.parent
        return None

    @cached_property
    def _value_sets(self) -> dict[str, "Node"]:
        sets: dict[str, Node] = {}
        for member in reversed(self._own_members):
            if member.tag != "enumeratedValues":
                sets |= member._value_sets
            elif member.name:
                sets |= {member.name: member, f"{self.name}.{member.name}": member}
        return sets


def parse_device(content: bytes) -> Node:
    if not (xml := xml_text(content)):
        raise Unusable("is empty")
    if "set-aside=" in xml or "\0" in xml[:4]:
        raise Unusable("is not an SVD, or is UTF-16 without a byte-order mark")
    outline: list[str] = []
    set_aside: dict[str, str] = {}
    copied, opened = 0, None
    for tag in _FIELDS_TAG.finditer(xml):
        if tag[1] == "":
            opened = tag.start()
        elif tag[1] and opened is not None:
            lines = "\n" * xml.count("\n", opened, tag.end())  # so that errors name the right one
            outline += [xml[copied:opened], f'<fields set-aside="{len(set_aside)}"{lines}/>']
            set_aside[str(len(set_aside))] = xml[opened : tag.end()]
            copied, opened = tag.end(), None
    root = parse_xml("".join([*outline, xml[copied:]]))
    if root.tag != "device":
        raise Unusable("is XML, but does not describe a <device>")
    return Node(root, None, set_aside)
