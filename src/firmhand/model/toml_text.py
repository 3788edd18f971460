"""TOML as people save and type it."""

import json
import re
import tomllib
from typing import Any

from firmhand.model.decoding import decoded, plain_lines
from firmhand.model.typing_slips import WINDOWS_PATHS, lookalike

# Comments may be in any code page: their bytes pass through as they are.
KEEP_BYTES = "surrogateescape"
KEPT_BYTE = re.compile("[\udc80-\udcff]")
MAX_KEY_PARTS = 64  # tomllib's time and memory grow with their square
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(rf"\.(?:{_KEY_PART}\.){{{MAX_KEY_PARTS - 1}}}")
_NOT_UTF8 = "is not UTF-8 text; save the file with that encoding"
_CAUSES = {
    r"\0": "is partly UTF-16, as PowerShell's >> appends it; save the file as UTF-8",
    KEPT_BYTE.pattern: _NOT_UTF8,
    r'"[^"]*\\': f"has a backslash; {WINDOWS_PATHS}",
    r"^[^\"']*=\s*(?i:true|false|yes|no)\s*$": "needs true or false, in lower case",
    r"=\s*(?:0X|0\d)": "needs a number such as 36864 or 0x9000",
    r"^\s*(?:;|//)": "needs # to start a comment",
    r"^[^\"']*=\s*(?:[A-Za-z/~.]|\d+ ?[A-Za-z])": 'needs "quotes" around its text',
}


def toml_text(content: bytes) -> str:
    """Raises ValueError with a sentence, as `toml_document` does."""
    try:
        return plain_lines(decoded(content, errors=KEEP_BYTES))
    except UnicodeDecodeError:
        raise ValueError(f"It {_NOT_UTF8}") from None


def toml_document(text: str) -> dict[str, Any]:
    """No message quotes a line, which may hold a password."""
    if _LONG_KEY.search(text):
        raise ValueError(f"It has a key of more than {MAX_KEY_PARTS} parts")
    try:
        document = tomllib.loads(text)
        if KEPT_BYTE.search(text):
            _require_utf8_values(text, document)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"It is not valid TOML: {error}{_cause(text, str(error))}") from None
    except RecursionError:
        raise ValueError("It is nested too deeply") from None
    return document


def _require_utf8_values(text: str, document: dict[str, Any]) -> None:
    if KEPT_BYTE.search(json.dumps(document, ensure_ascii=False, default=str)):
        lines = enumerate(text.split("\n"), 1)
        number = next((n for n, line in lines if KEPT_BYTE.search(_uncommented(line))), None)
        raise ValueError(f"A value{f' on line {number}' if number else ''} {_NOT_UTF8}")


def _cause(text: str, complaint: str) -> str:
    place = re.search(r"\(at line (\d+), column (\d+)\)$", complaint)
    whole = text.split("\n")[int(place[1]) - 1 if place else -1]
    line = _uncommented(whole[:1000]) + "\0" * ("\0" in whole)
    at = int(place[2]) - 1 if place else len(line)
    causes = (cause for sign, cause in _CAUSES.items() if re.search(sign, line))
    cause = lookalike(line[at : at + 1]) or next(causes, "") or lookalike(line)
    return f". That line {cause}" if cause else ""


def _uncommented(line: str) -> str:
    return re.sub(r"""("[^"]*"|'[^']*')|#.*""", lambda found: found[1] or "", line)
