"""The part of Claude Code's settings that runs `firmhand hook` and `firmhand statusline`."""

import shlex
from pathlib import PureWindowsPath
from typing import Any

SHELL_TOOLS = ("Bash", "PowerShell", "Monitor")
SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "fish", "pwsh", "powershell", "cmd"}
_TIMEOUT_S = 10
_REFRESH_S = 1


def claude_settings(executable: str) -> dict[str, Any]:
    program = _for_shell(executable)

    def handlers() -> list[dict[str, Any]]:
        return [{"type": "command", "command": f"{program} hook", "timeout": _TIMEOUT_S}]

    return {
        "hooks": {
            "SessionStart": [{"hooks": handlers()}],
            "PreToolUse": [{"matcher": "|".join(SHELL_TOOLS), "hooks": handlers()}],
            "UserPromptSubmit": [{"hooks": handlers()}],
        },
        "statusLine": {
            "type": "command",
            "command": f"{program} statusline",
            "refreshInterval": _REFRESH_S,
        },
    }


def _for_shell(executable: str) -> str:
    """On Windows the shell is Git Bash or PowerShell. The first drops bare backslashes, and the
    second takes a line that starts with a quote for a string, so the quote opens a letter later."""
    if not (path := PureWindowsPath(executable)).drive:
        return shlex.quote(executable)
    text = path.as_posix()
    return text[:2] + shlex.quote(text[2:])
