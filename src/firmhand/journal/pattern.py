"""Patterns from callers. RE2 matches in linear time, so that none can hang us."""

import re2

from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable

MAX_PATTERN_LENGTH = 1000
_SPECIAL = frozenset("\\.+*?()|[]{}^$")


class Pattern:
    """A regular expression. A line that holds its very text matches too, such as `ready (ok)`."""

    def __init__(self, text: str) -> None:
        if not 0 < len(text) <= MAX_PATTERN_LENGTH:
            raise _bad_pattern(f"it must have 1 to {MAX_PATTERN_LENGTH:,} characters")
        options = re2.Options()
        options.log_errors = False
        try:
            self._regex = re2.compile(text, options)
        except re2.error as error:
            raise _bad_pattern(printable(error.args[0].decode(errors="replace"))) from None
        self.text = text
        # Each search by RE2 lets other threads run, and waits for them: slow beside a flood.
        self._is_plain = _SPECIAL.isdisjoint(text)

    def found_in(self, line: str) -> bool:
        return self.text in line or (not self._is_plain and self._regex.search(line) is not None)


def _bad_pattern(why: str) -> FirmhandError:
    return FirmhandError(
        "bad_pattern",
        f"The pattern cannot be used: {why}.",
        "Give a regular expression without look-around or back-references; "
        "put \\ before a literal * + ? ( or [.",
    )
