"""The operations' descriptions. `./dev generate` writes them out, so that loading them is cheap."""

import functools
import json
from collections.abc import Iterable
from typing import Any, NotRequired, TypedDict

from firmhand.client.wire import CATALOGUE
from firmhand.model.errors import FirmhandError
from firmhand.model.groups import GROUPS
from firmhand.model.text import printable
from firmhand.model.word_lists import words_in

LEAN = "lean"  # beside the groups: leave out specialists until the list fits Cursor
LEAN_TOOLS = 40
_FIRST_TO_GO = (
    "transfer_dap",
    "run_script",
    "send_scpi",
    "set_server",
    "learn_boot",
    "mark_timeline",
    "disassemble",
)


class Hints(TypedDict):
    read_only: bool
    destructive: bool
    idempotent: bool
    open_world: bool


class Description(TypedDict):
    name: str
    effect: str
    description: str
    cli_only: NotRequired[bool]
    groups: list[str]
    hints: Hints
    positional: list[str]
    schema: dict[str, Any]


@functools.cache
def operations() -> dict[str, Description]:
    return {each["name"]: each for each in json.loads(CATALOGUE.read_bytes())}


def tools_in(groups: Iterable[str] = ()) -> dict[str, Description]:
    """The MCP tools for these kinds of hardware, or for every kind if none is named."""
    named = set(words_in(groups))
    if unknown := sorted(named - {*GROUPS, LEAN}):
        raise FirmhandError(
            "bad_argument",
            f"There is no group of tools called `{printable(unknown[0][:80])}`.",
            f"The groups are {', '.join(GROUPS)}; add {LEAN} for at most {LEAN_TOOLS} tools.",
        )
    kinds = named - {LEAN} or set(GROUPS)
    tools = {
        name: each
        for name, each in operations().items()
        if kinds.intersection(each["groups"]) and not each.get("cli_only")
    }
    for name in _FIRST_TO_GO:
        if LEAN in named and len(tools) > LEAN_TOOLS:
            tools.pop(name, None)
    return tools
