"""`firmhand init`"""

import dataclasses
import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from firmhand.cli.options import JSON, PROJECT, common
from firmhand.client.catalogue import tools_in
from firmhand.config.paths import find_project, shown
from firmhand.model.text import printable
from firmhand.model.typing_slips import typed_path
from firmhand.model.word_lists import words_in


class _AtTerminal:
    def choose(self, question: str, choices: list[str]) -> int | None:
        rows = [f"  {number}  {printable(each)}" for number, each in enumerate(choices, 1)]
        click.echo("\n".join([question, *rows, "  0  none of these"]), err=True)
        number: int = click.prompt("Number", type=click.IntRange(0, len(choices)), err=True)
        return number - 1 if number else None

    def drives_actuators(self) -> bool:
        return click.confirm(
            "Does the board drive motors, heaters or anything else that a halt could leave on?",
            default=None,
            err=True,
        )


@click.command(params=[JSON, PROJECT])
@click.option(
    "--client",
    "clients",
    multiple=True,
    metavar="NAME",
    help="claude, codex, cursor, vscode or opencode. Repeat it, or separate them with commas.",
)
@click.option(
    "--actuators/--no-actuators",
    default=None,
    help="Whether stopping the core can hurt. Asked at a terminal; otherwise taken as true.",
)
@click.option("--board", metavar="NAME", help="The board to set up. A new name adds one.")
@click.option("--chip", metavar="PART", help="Its part number.")
@click.option("--probe", metavar="ID", help="As `firmhand discover` lists it.")
@click.option("--console", metavar="PORT", help="A serial port, or tcp://HOST:PORT.")
@click.option("--baud", type=click.IntRange(1), help="Of the console.")
@click.option("--elf", metavar="FILE", help="The application's ELF file.")
@click.option("--build", metavar="COMMAND", help="One of the builds found, or any command.")
@click.option(
    "--tools", multiple=True, metavar="GROUPS", help="As for `firmhand mcp`. Default: the bench's."
)
@click.option("--here", is_flag=True, help="Make a project of a folder that lies inside another.")
def init(
    clients: tuple[str, ...], tools: tuple[str, ...], board: str | None, here: bool, **options: Any
) -> None:
    """Set a firmware folder up: firmhand.toml, your MCP clients and the skill.

    It touches no board, keeps what the files hold, and can be run again.
    """
    # `firmhand --help` loads this module, and needs none of these.
    from firmhand.agents.setup.clients import registered_in
    from firmhand.agents.setup.plan import set_up
    from firmhand.config.clients import CLIENTS

    folder = common().folder.resolve()
    project = folder if here else find_project(folder)
    names, groups = words_in(clients), words_in(tools)
    if unknown := [name for name in names if name not in CLIENTS]:
        problem = f"{unknown[0]!r} is not one of {', '.join(CLIENTS)}."
        raise click.BadParameter(problem, param_hint="--client")
    tools_in(groups)  # refuses an unknown one
    given = {key: value for key, value in options.items() if value not in (None, "")}
    if elf := given.get("elf"):
        path = folder / typed_path(elf)
        given["elf"] = shown(Path(os.path.normpath(path)), project)
    can_ask = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    person = _AtTerminal() if can_ask else None
    names = names or registered_in(project)
    if person and not names:
        index = person.choose("Which client?", [each.title for each in CLIENTS.values()])
        names = [] if index is None else [list(CLIENTS)[index]]
    report = set_up(project, names, groups or None, board, given, person)
    as_json = json.dumps({"ok": True, **dataclasses.asdict(report)}, indent=1)
    click.echo(as_json if common().as_json else report.text())
