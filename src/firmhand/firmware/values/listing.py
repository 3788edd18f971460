"""Variables that nobody asked for by name, shown briefly."""

from dataclasses import dataclass
from typing import Any

from firmhand.firmware.values.display import BRIEF, show
from firmhand.firmware.values.value import Value
from firmhand.model.text import clipped, printable

MAX_TEXT_CHARACTERS = 120


@dataclass(frozen=True)
class Variable:
    name: str
    type: str
    text: str
    value: Any  # None where the text says why there is none

    @classmethod
    def of(cls, name: str, value: Value) -> "Variable":
        shown = show(value, BRIEF)
        return cls(name, str(value.type), clipped(shown.text, MAX_TEXT_CHARACTERS), shown.plain)

    def __str__(self) -> str:
        return f"{printable(self.name)} = {self.text}"
