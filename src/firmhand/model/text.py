"""Small pieces of the wording that every result shares."""

import difflib
import re
from collections.abc import Iterable

_BIDI_CONTROLS = [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {
    **{code: f"\\x{code:02x}" for code in [*range(0x20), *range(0x7F, 0xA0)] if code != 0x09},
    **{code: f"\\u{code:04x}" for code in [0x2028, 0x2029, *_BIDI_CONTROLS]},
}
_BEFORE_QUOTE = re.compile(r'(?<!\\)(\\*)("|\Z)')


def printable(line: str) -> str:
    """One line of outside text, unable to move a terminal's cursor or to pose as a new line."""
    return line.translate(_ESCAPES)


def in_quotes(text: str) -> str:
    """A device's words within a sentence of ours, unable to close their own quotes."""
    escaped = _BEFORE_QUOTE.sub(lambda end: end[1] * 2 + (end[2] and '\\"'), printable(text))
    return f'"{escaped}"'


def as_name(name: str) -> str:
    """A name that a device chose: in quotes, unless it is one word."""
    return name if re.fullmatch(r"[\w.:#/\[\]-]+", name) else in_quotes(name)


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or nothing."""
    spellings = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=0.5)
    return f"Did you mean `{spellings[nearest[0]]}`?" if nearest else ""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}... ({len(text) - length:,} more)"
