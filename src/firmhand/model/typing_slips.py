"""What keyboards, word processors and Windows slip into text, and how to say so."""

import os
import unicodedata
from pathlib import Path, PureWindowsPath

from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable

WINDOWS_PATHS = "in a Windows path use forward slashes, or 'single quotes' around it"
_QUOTES = dict.fromkeys("\u201c\u201d\u201e", '"') | dict.fromkeys("\u2018\u2019", "'")
_PLAIN = _QUOTES | {"\u3010": "[", "\u3011": "]", "\u3002": ".", "\u2013": "-", "\u2212": "-"}
_DIRECTION_MARKS = "\u200e\u202a\u202c"  # around a path copied from Windows's Properties dialog


def lookalike(text: str) -> str:
    """A clause on the first character that only looks like ASCII, or like nothing; or empty."""
    for letter in text:
        plain = _PLAIN.get(letter) or unicodedata.normalize("NFKC", letter)
        is_unseen = unicodedata.category(letter) == "Cf"
        if not letter.isascii() and (is_unseen or (plain.isascii() and len(plain) == 1)):
            fix = "type a plain space" if plain == " " else f"type a plain {plain}"
            name = unicodedata.name(letter).lower()
            return f"has a {name} (U+{ord(letter):04X}): {'delete it' if is_unseen else fix}"
    return ""


def typed_path(text: str) -> str:
    """With forward slashes and `~` filled in, and without the quotes that "Copy as path" adds."""
    text = text.strip().strip(_DIRECTION_MARKS)
    first, last = (_QUOTES.get(end, end) for end in (text[:1], text[-1:]))
    if len(text) > 2 and first == last and first in "\"'":
        text = text[1:-1]
    # Path's own raises for a name such as ~$book.csv.
    return os.path.expanduser(text.replace("\\", "/")).replace("\\", "/")  # noqa: PTH111


def no_file(path: Path, name: str, next_step: str) -> FirmhandError:
    """`name` is what messages call it."""
    seen = f"There is no file {printable(name)}."
    return FirmhandError("file_not_found", seen, why_missing(path) or next_step)


def why_missing(path: Path) -> str:
    """A next step, where a habit of Windows explains that a file is not found; or empty."""
    if twin := _saved_as(path):
        return f"There is {printable(str(twin))}: write its name exactly, or rename it."
    if not path.drive and any(PureWindowsPath(part).drive for part in path.parts[1:]):
        return "That is a path on a Windows machine: give the one that it has here."
    return ""


def _saved_as(path: Path) -> Path | None:
    """Windows overlooks letter case, and hides the .txt that Notepad adds."""
    found = Path(path.anchor)
    try:
        for part in path.parts[bool(path.anchor) :]:
            if (found / part).exists():
                found /= part
            else:
                alike = (part.lower(), f"{part.lower()}.txt")
                found = next(each for each in found.iterdir() if each.name.lower() in alike)
    except (OSError, StopIteration):
        return None
    return found if found != path and found.is_file() else None
