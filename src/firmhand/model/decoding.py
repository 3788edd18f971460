"""The one way from a user's file to text. A file states its encoding, or is UTF-8."""

import codecs
import re

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_DECLARATION = re.compile(rb"""\s*<\?xml[^>]{0,99}encoding\s*=\s*["'](?!utf-?16)([\w-]+)""", re.I)
LINE_END = re.compile(r"\r{0,2}\n|\r")  # a second conversion to CRLF doubles the CR
DOS_END = "\x1a"  # Ctrl-Z, which `copy` appends


def encoding_of(content: bytes, unmarked: str = "utf-8") -> str:
    return next((name for mark, name in _MARKS.items() if content.startswith(mark)), unmarked)


def decoded(content: bytes, unmarked: str = "utf-8", errors: str = "replace") -> str:
    return content.decode(encoding_of(content, unmarked), errors).removeprefix("\ufeff")


def decoded_xml(content: bytes) -> str:
    """A mark outranks the declaration, which editors leave as it was when they convert a file.

    Raises LookupError where the declared encoding is unknown.
    """
    declared = _DECLARATION.match(content)
    return decoded(content, declared[1].decode() if declared else "utf-8").lstrip().rstrip(DOS_END)


def plain_lines(text: str) -> str:
    """Each line ends in LF alone, and nothing is left of the marks of files that were joined."""
    text = LINE_END.sub("\n", text) if "\r" in text else text
    return text.replace("\ufeff", "").replace(DOS_END, "")
