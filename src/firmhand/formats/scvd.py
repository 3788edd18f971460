"""The events and types of a Software Component Viewer Description, as Keil's packs ship them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

from firmhand.formats.xml_reader import parse_xml
from firmhand.model.bounds import Unusable, read_bounded
from firmhand.model.errors import FirmhandError
from firmhand.model.text import clipped, printable
from firmhand.model.typing_slips import why_missing

MAX_SCVD_BYTES = 8 << 20
VALUES = 6
_TERM = re.compile(r"(?:0x([0-9a-f]{1,16})|(\d{1,20}))u?l{0,2}")


@dataclass(frozen=True)
class Member:
    type: str
    offset: int | None  # None where it is worked out at run time
    count: int
    enumerators: Mapping[int, str]


@dataclass(frozen=True)
class Typedef:
    size: int | None
    members: Mapping[str, Member]


@dataclass(frozen=True)
class Wording:
    condition: str
    name: str
    value: str  # a template, such as "size=%d[val1]"


@dataclass(frozen=True)
class EventType:
    name: str
    wordings: tuple[Wording, ...]
    value_types: tuple[str, ...]  # of val1 and so on; empty for a word


@dataclass(frozen=True)
class Scvd:
    components: dict[int, str] = field(default_factory=dict)
    events: dict[int, EventType] = field(default_factory=dict)
    typedefs: dict[str, Typedef] = field(default_factory=dict)


def read_scvd(paths: Sequence[Path]) -> Scvd:
    """Where files disagree, the last one holds."""
    scvd = Scvd()
    for path in paths:
        root = _parse(path)
        for component in root.iterfind("events//component"):
            name = component.get("brief") or component.get("name", "")
            scvd.components[_required(path, component, "no")] = name
        for event in root.iter("event"):
            scvd.events[_required(path, event, "id") & 0xFFFF] = _event(event)
        for typedef in root.iter("typedef"):
            members = {each.get("name", ""): _member(each) for each in typedef.iterfind("*")}
            scvd.typedefs[typedef.get("name", "")] = Typedef(_number(typedef.get("size")), members)
    return scvd


def _parse(path: Path) -> Element:
    if not path.is_file():
        raise _bad(path, f"is not a file. {why_missing(path)}".rstrip(". "))
    try:
        root = parse_xml(read_bounded(path, MAX_SCVD_BYTES))
    except Unusable as problem:
        raise _bad(path, str(problem)) from None
    if root.tag != "component_viewer":
        raise _bad(path, "is XML, but not a <component_viewer>")
    return root


def _event(event: Element) -> EventType:
    name = event.get("property", "")
    wordings = tuple(
        Wording(each.get("cond", ""), each.get("property", name), each.get("value", ""))
        for each in event.findall("print") or [event]
    )
    return EventType(name, wordings, tuple(event.get(f"val{n + 1}", "") for n in range(VALUES)))


def _member(member: Element) -> Member:
    enumerators, following = {}, 0
    for each in member.iterfind("enum"):
        if (number := _number(each.get("value", str(following)))) is not None:
            enumerators[number], following = each.get("name", ""), number + 1
    count = _number(member.get("size")) or 1
    return Member(member.get("type", ""), _number(member.get("offset")), count, enumerators)


def _number(text: str | None) -> int | None:
    """Of a sum of constants, which is how these files write their numbers."""
    total = 0
    for term in filter(None, re.split(r"\+|(?=-)", "".join((text or "?").lower().split()))):
        if not (found := _TERM.fullmatch(term.removeprefix("-"))):
            return None
        total += (int(found[1], 16) if found[1] else int(found[2])) * (-1 if term[0] == "-" else 1)
    return total


def _required(path: Path, element: Element, attribute: str) -> int:
    text = element.get(attribute, "")
    if (number := _number(text)) is None:
        seen = f'<{element.tag} {attribute}="{clipped(text, 60)}">'
        raise _bad(path, f"has {seen}, which is not a number or a sum of numbers")
    return number


def _bad(path: Path, problem: str) -> FirmhandError:
    return FirmhandError(
        "bad_scvd", printable(f"{path} {problem}."), "Name the component's .scvd file as `scvd`."
    )
