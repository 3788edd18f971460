"""The one reader of XML. What it builds is never more than the text spells out."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from firmhand.model.bounds import Unusable, check_count
from firmhand.model.decoding import decoded_xml

MAX_ITEMS = 4_000_000  # elements and attributes
MAX_DEPTH = 64


def xml_text(content: bytes) -> str:
    """For a caller that parses it in parts."""
    try:
        text = decoded_xml(content)
    except (LookupError, ValueError) as error:
        raise _malformed(error) from None
    # Counted in the text, since a parser holds all of a tag's attributes before it tells of one.
    attributes = (text.count('"') + text.count("'")) // 2
    check_count(
        text.count("<") - text.count("</") + attributes, MAX_ITEMS, "XML elements and attributes"
    )
    return text


def parse_xml(source: bytes | str) -> Element:
    """Text must come from `xml_text`. Namespaces are not resolved: QEMU uses `xi:` undeclared."""
    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _check_doctype
    parser.SkippedEntityHandler = _refuse_entity
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(xml_text(source) if isinstance(source, bytes) else source, True)
    except (expat.ExpatError, ValueError) as error:
        raise _malformed(error) from None
    level = [root := builder.close()]
    for _ in range(MAX_DEPTH):
        if not (level := [child for element in level for child in element]):
            return root
    raise Unusable(f"is nested too deeply: the limit is {MAX_DEPTH} levels")


def _check_doctype(name: str, system: str | None, public: str | None, has_own_rules: int) -> None:
    """One that only names a DTD is harmless, since none is ever fetched."""
    if has_own_rules:
        raise Unusable("has a DOCTYPE with entities or defaults, which could expand without bound")


def _refuse_entity(name: str, is_parameter: int) -> None:
    raise expat.ExpatError("undefined entity")


def _malformed(error: Exception) -> Unusable:
    return Unusable(f"cannot be read as XML: {error}")
