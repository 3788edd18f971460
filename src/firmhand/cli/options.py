"""The options that every command takes, before or after its name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from firmhand.model.effects import RIGHTS
from firmhand.model.text import suggestion
from firmhand.model.word_lists import words_in


@dataclass
class Common:
    folder: Path = field(default_factory=Path.cwd)
    allow: list[str] = field(default_factory=list)
    as_json: bool = False
    verbose: bool = False


def common() -> Common:
    return click.get_current_context().find_root().ensure_object(Common)


def parse_rights(texts: tuple[str, ...], known: tuple[str, ...] = RIGHTS) -> list[str]:
    rights = words_in(texts)
    for right in rights:
        if right not in known:
            hint = suggestion(right, known) or f"Choose from {', '.join(known)}."
            raise click.BadParameter(f"there is no right called {right!r}. {hint}")
    return rights


def _option(name: str, store: Callable[[Common, Any], None], **settings: Any) -> click.Option:
    def callback(context: click.Context, option: click.Parameter, value: Any) -> None:
        if value:
            store(context.find_root().ensure_object(Common), value)

    return click.Option([name], expose_value=False, callback=callback, **settings)


PROJECT = _option(
    "--project",
    lambda common, folder: setattr(common, "folder", folder.resolve()),
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Work as if started in this folder.",
)
ALLOW = _option(
    "--allow",
    lambda common, texts: common.allow.extend(parse_rights(texts)),
    multiple=True,
    metavar="RIGHTS",
    help=f"For this command alone, grant any of {', '.join(RIGHTS)}: for people and CI.",
)
JSON = _option(
    "--json",
    lambda common, _: setattr(common, "as_json", True),
    is_flag=True,
    help="Give results as JSON.",
)
VERBOSE = _option(
    "--verbose",
    lambda common, _: setattr(common, "verbose", True),
    is_flag=True,
    help="Log each operation's steps and their durations to standard error.",
)
COMMON: list[click.Parameter] = [JSON, ALLOW, PROJECT, VERBOSE]
