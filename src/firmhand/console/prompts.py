"""What the end of a console's output suggests, where the boot has not been seen."""

import re

_PROMPT = re.compile(r"(?<![#=])[#$%] ?$|(?<!==)> ?$")
_PASSWORD = re.compile(r"(?i)(?:pass(?:word|wort|phrase)|密码|口令)[^:]{0,80}[:\uff1a] ?$")
_KERNEL_LINE = re.compile(r"\[ *\d+\.\d{6}\][^\n]*\n?")
_UNPRINTABLE = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f\x7f\ufffd]")
_ENOUGH_TO_JUDGE = 12
_GARBLED_SHARE = 0.35  # about half of all random bytes are unprintable


def looks_like_prompt(text: str) -> bool:
    return _PROMPT.search(text) is not None


def asks_for_password(text: str) -> bool:
    return _PASSWORD.search(text) is not None


def last_words(data: bytes) -> str:
    """The unfinished line as it would be, had no kernel message landed on it."""
    return _KERNEL_LINE.sub("", data.decode(errors="replace")).rpartition("\n")[2]


def is_garbled(data: bytes) -> bool:
    """As from a wrong baud rate. Text in any script is not, nor are the NULs of a reset alone."""
    text = data.decode(errors="replace")
    is_enough = len(data.replace(b"\0", b"")) >= _ENOUGH_TO_JUDGE
    return is_enough and len(_UNPRINTABLE.findall(text)) > _GARBLED_SHARE * len(text)
