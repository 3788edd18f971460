"""`firmhand allow`: standing grants. Written here, so that no port of ours can make one."""

import sys
import time
from datetime import datetime
from pathlib import Path

import click

from firmhand.cli.options import PROJECT, common, parse_rights
from firmhand.client import Client
from firmhand.config import grants, programs
from firmhand.config.loading import ProjectFiles
from firmhand.config.paths import find_project
from firmhand.model.effects import ACTUATORS, RIGHTS, Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.periods import parse_period_s
from firmhand.model.text import suggestion

_EDITS = "edits"
_NEED_A_PERIOD = (Effect.UNCHECKED.value, ACTUATORS)


def _period_s(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    try:
        return parse_period_s(text)
    except ValueError as error:
        raise click.BadParameter(f"it {error}.") from None


@click.command(params=[PROJECT])
@click.argument("rights", nargs=-1)
@click.option("--board", "--instrument", help="Its name, unless it is the only board.")
@click.option("--for", "period_s", callback=_period_s, metavar="PERIOD", help="Such as 15m or 8h.")
@click.option("--revoke", is_flag=True, help="Take grants back; all of them if none is named.")
def allow(rights: tuple[str, ...], board: str | None, period_s: int | None, revoke: bool) -> None:
    """Grant rights on a board or instrument, in this project. For people, at a terminal.

    RIGHTS are write, flash, unchecked and actuators; the last two need --for. `host` accepts the
    programs that firmhand.toml names now, and `edits` an edit that dropped restrictions from it.
    With none, this lists the grants.
    """
    project = find_project(common().folder)
    named = parse_rights(rights, (*RIGHTS, _EDITS))
    if revoke:
        kept = [
            grant
            for grant in grants.read_grants(project)
            if (named and grant.right not in named) or (board and grant.board != board)
        ]
        grants.write_grants(project, kept)
        if not named or Effect.HOST in named:
            accepted = programs.read_programs(project)
            programs.write_programs(project, [p for p in accepted if board and p[0] != board])
    elif named:
        if not (sys.stdin and sys.stdin.isatty()):
            raise FirmhandError(
                "terminal_needed",
                "`firmhand allow` is for a person at a terminal, and this is not one.",
                "An agent must ask its user to run it. In CI, give the command `--allow`.",
            )
        if Effect.HOST in named and period_s:
            raise click.UsageError("`host` holds until a program's text changes: leave out --for.")
        if wanted := [right for right in named if right not in (_EDITS, Effect.HOST)]:
            _grant(project, wanted, board, period_s)
        if Effect.HOST in named:
            _accept_programs(project, board)
        if _EDITS in named:
            _accept_edits(project)
    _list(project)


def _grant(project: Path, rights: list[str], board: str | None, period_s: int | None) -> None:
    if period_s is None and (limited := [right for right in rights if right in _NEED_A_PERIOD]):
        raise click.UsageError(f"`{limited[0]}` is granted only for a period: add --for 15m, say.")
    with Client(project) as client:
        found = client.request("rpc.devices", {"board": board})
    expires = None if period_s is None else time.time() + period_s
    new = [grants.Grant(right=right, expires=expires, **found) for right in rights]
    others = [
        grant
        for grant in grants.read_grants(project)
        if grant.right not in rights or grant.devices != found["devices"]
    ]
    grants.write_grants(project, [*others, *new])


def _accept_programs(project: Path, board: str | None) -> None:
    boards = ProjectFiles.read(project).parse().boards
    if board and board not in boards:
        raise click.UsageError(f"There is no board called {board}. {suggestion(board, boards)}")
    named = [
        (name, text)
        for name, config in boards.items()
        if board in (None, name)
        for text in programs.programs_of(config)
    ]
    programs.write_programs(project, [*programs.read_programs(project), *named])


def _accept_edits(project: Path) -> None:
    config = ProjectFiles.read(project).parse()
    for path in grants.set_damaged_restrictions_aside(project):
        click.echo(f"Damaged, and no longer in force: {path}")
    for loss in grants.dropped(grants.read_accepted(project), config):
        click.echo(f"No longer in force: {loss}")
    grants.write_accepted(project, grants.restrictions_of(config))


def _list(project: Path) -> None:
    current = grants.read_grants(project)
    for grant in current:
        until = (
            f"{datetime.fromtimestamp(grant.expires):%Y-%m-%d %H:%M}"
            if grant.expires
            else "revoked"
        )
        click.echo(f"{grant.right} on {grant.board} ({'; '.join(grant.devices)}), until {until}")
    for board, text in (accepted := programs.read_programs(project)):
        click.echo(f"host for {board}: {text}")
    if not current and not accepted:
        click.echo(f"{project} has no standing grant.")
