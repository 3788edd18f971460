"""The console script. Claude Code runs two commands so often that they go without click."""

import sys


def main() -> None:
    if sys.argv[1:] == ["statusline"]:
        from firmhand.agents import statusline

        statusline.main()
    elif sys.argv[1:] == ["hook"]:
        from firmhand.agents.hooks import events

        events.main()
    else:
        from firmhand.cli.main import main as command_line

        command_line()
