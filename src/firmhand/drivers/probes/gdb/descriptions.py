"""The XML in which a server describes its registers and its flash."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from firmhand.formats.xml_reader import parse_xml
from firmhand.model.bounds import Unusable, check_count
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import ADDRESS_SPACE, MemoryMap, Region, Span, merged

MAX_DOCUMENTS = 32
_M_PROFILE = "org.gnu.gdb.arm.m-profile"


@dataclass(frozen=True)
class Described:
    number: int
    size: int
    offset: int  # in the reply to `g`


def _elements(document: bytes) -> Iterator[Element]:
    if document:
        yield from parse_xml(document.strip(b"\0 \r\n")).iter()


def _malformed(what: str, error: Exception) -> FirmhandError:
    problem = error if isinstance(error, Unusable) else f"makes no sense ({error})"
    return FirmhandError(
        "bad_gdb_server",
        f"The GDB server's description of its {what} {problem}.",
        "Try a newer version of the server.",
    )


def _with_includes(fetch: Callable[[str], bytes], name: str, seen: set[str]) -> Iterator[Element]:
    if name not in seen:
        seen.add(name)
        check_count(len(seen), MAX_DOCUMENTS, "files")
        for element in _elements(fetch(name)):
            if element.tag == "xi:include":
                yield from _with_includes(fetch, element.attrib["href"], seen)
            else:
                yield element


def described_registers(fetch: Callable[[str], bytes]) -> dict[str, Described]:
    """By lower-case name. Empty unless the core is a Cortex-M."""
    numbered: dict[int, tuple[str, int]] = {}
    number, features = -1, set()
    try:
        for element in _with_includes(fetch, "target.xml", set()):
            if element.tag == "feature":
                features.add(element.attrib["name"])
            elif element.tag == "reg":
                number = int(element.attrib.get("regnum", number + 1))
                size = (int(element.attrib["bitsize"]) + 7) // 8
                if min(number, size) < 0:
                    raise ValueError("a register has a negative number or size")
                numbered[number] = (element.attrib["name"].lower(), size)
    except (Unusable, KeyError, ValueError) as error:
        raise _malformed("registers", error) from None
    registers: dict[str, Described] = {}
    offset = 0
    for number, (name, size) in sorted(numbered.items()):
        registers.setdefault(name, Described(number, size, offset))  # probe-rs has some twice
        offset += size
    return registers if _M_PROFILE in features or "xpsr" in registers else {}


def described_flash(document: bytes) -> list[Region]:
    regions: list[Region] = []
    span = None
    try:
        for element in _elements(document):
            stated = element.attrib
            if element.tag == "memory":
                is_flash = stated["type"] == "flash"
                span = Span.at(int(stated["start"], 0), int(stated["length"], 0))
                span = span if is_flash and span.length else None
                if span and not 0 <= span.start < span.end <= ADDRESS_SPACE:
                    raise ValueError("its flash lies outside the 32-bit address space")
            elif (
                span
                and stated.get("name") == "blocksize"
                and (size := int(element.text or "", 0)) > 0
            ):
                regions.append(Region("flash", "flash", span, size))
    except (Unusable, KeyError, ValueError) as error:
        raise _malformed("memory", error) from None
    return sorted(regions, key=lambda region: region.span)


def combined(known: MemoryMap, flash: list[Region]) -> MemoryMap:
    """The server erases, so its sectors count. Its RAM does not: OpenOCD calls every gap RAM."""
    if not flash:
        return known
    # A small flash apart from the rest is OTP or option bytes, unless the catalogue vouches for it.
    main = max(merged(region.span for region in flash), key=lambda span: span.length)
    regions = []
    for region in flash:
        ours = known.region_at(region.span.start)
        if ours and ours.kind == "flash":
            moved = region.span.start - ours.span.start
            alias_of = None if ours.alias_of is None else ours.alias_of + moved
            regions.append(
                replace(ours, span=region.span, sector_size=region.sector_size, alias_of=alias_of)
            )
        elif region.span.start in main:
            regions.append(region)
    others = [
        region
        for region in known.regions
        if (region.kind != "flash" or region.alias_of is not None)
        and not any(region.span.overlap(each.span) for each in regions)
    ]
    regions.sort(key=lambda region: region.alias_of is not None)
    return MemoryMap((*regions, *others))
