"""`firmhand hook` and `firmhand statusline`, as the help lists them."""

import click

from firmhand.agents import statusline as status_line
from firmhand.agents.hooks import events


@click.command()
def hook() -> None:
    """Answer the Claude Code hook event on standard input."""
    events.main()


@click.command()
def statusline() -> None:
    """Show every board's state in one line, for Claude Code."""
    status_line.main()
