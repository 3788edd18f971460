"""The rows of docs/limits.md, and the cases that try them."""

import pkgutil
import re
from collections.abc import Callable
from dataclasses import dataclass

from tests.manual.pages import text_of

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
_UNITS = {"": 1, "KiB": KIB, "MiB": MIB, "GiB": GIB, "million": 10**6, "hours": 3600}
_FIGURE = re.compile(rf"(?<![\w.])(\d+(?:,\d\d\d)*)(?: ({'|'.join(filter(None, _UNITS))}))?")


def figures(text):
    return {int(digits.replace(",", "")) * _UNITS[unit] for digits, unit in _FIGURE.findall(text)}


@dataclass(frozen=True)
class Row:
    limits: set[int]
    code: str | None
    refuses: bool


def page_rows():
    cells = re.findall(r"^\| (?!What \|)(.*) \| (.*) \| (.*) \|$", text_of("limits"), re.MULTILINE)
    return {
        what: Row(figures(limit), code and code[1], bool(code) or past == "refused")
        for what, limit, past in cells
        for code in [re.match(r"`(\w+)`", past)]
    }


@dataclass(frozen=True)
class Case:
    row: str
    constant: str | int | None  # as "formats.elf:MAX_ELF_BYTES", or a figure in a signature
    attempt: Callable
    says: str
    memory: int
    cpu_s: int
    group: str | None

    @property
    def limit(self):
        is_named = isinstance(self.constant, str)
        return pkgutil.resolve_name(f"firmhand.{self.constant}") if is_named else self.constant


CASES: dict[str, Case] = {}


def case(row, constant=None, *, says="", memory=128 * MIB, cpu_s=10, group=None):
    """`attempt(folder, limit)` goes just past the limit. Where the row is no refusal, it asserts.

    `memory` is beyond what the imports take. The cases of a `group` share one process.
    """

    def register(attempt, name=None):
        name = name or attempt.__name__
        assert name not in CASES
        CASES[name] = Case(row, constant, attempt, says, memory, cpu_s, group)
        return attempt

    return register
