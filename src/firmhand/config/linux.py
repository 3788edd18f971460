"""Value types for the keys of a board that runs Linux."""

import re
from typing import Annotated, Any

import re2
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from firmhand.config.values import Number
from firmhand.model.text import printable

CTRL_C = "\x03"
_NAMED_KEYS = {"space": " ", "enter": "\r", "esc": "\x1b", "escape": "\x1b", "tab": "\t"}
_CONTROL_KEY = re.compile(r"(?:ctrl[-_+ ]?|\^)([a-z])")
FLOOD = "aggressive"  # from the reset on, which stops U-Boot with bootdelay=0 too
ON_PROMPT = "prompt"  # only once the countdown is seen
_STRATEGIES = {
    **dict.fromkeys([FLOOD, "flood"], FLOOD),
    **dict.fromkeys([ON_PROMPT, "lava", "gentle"], ON_PROMPT),
}


def _expression(text: str) -> str:
    if "\b" in text:
        raise ValueError(r"holds a backspace: \b needs 'single quotes' around the pattern")
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(text, options)
    except re2.error as error:
        why = printable(error.args[0].decode(errors="replace"))
        raise ValueError(
            f"is not a regular expression without look-around or back-references ({why})"
        ) from None
    return text


def _keystrokes(text: str) -> str:
    name = text.strip().lower()
    if control := _CONTROL_KEY.fullmatch(name):
        return chr(ord(control[1]) - ord("a") + 1)
    return _NAMED_KEYS.get(name, text)


def _strategy(text: str) -> str:
    if strategy := _STRATEGIES.get(text.strip().lower()):
        return strategy
    raise ValueError(f'must be "{FLOOD}" or "{ON_PROMPT}"')


def _variable_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise ValueError("must be the name of an environment variable, not the password")
    return text


def _none_if_empty(value: Any) -> Any:
    return None if value == "" else value


Expression = Annotated[
    str, StringConstraints(min_length=1, max_length=1000), AfterValidator(_expression)
]
Prompt = Annotated[Expression | None, BeforeValidator(_none_if_empty)]
Keystrokes = Annotated[
    str, StringConstraints(min_length=1, max_length=64), AfterValidator(_keystrokes)
]
InterruptStrategy = Annotated[str, AfterValidator(_strategy)]
VariableName = Annotated[str, AfterValidator(_variable_name)]
HangTimeout = Annotated[float, Field(gt=0, le=86_400)]
BootCount = Annotated[Number, Field(ge=0, le=10_000)]
Similarity = Annotated[float, Field(ge=0, le=1)]
