"""Add the hooks and the status line to Claude Code's settings, beside the user's own."""

import contextlib
import os
from pathlib import Path
from typing import Any

from firmhand.agents.hooks.settings import claude_settings
from firmhand.agents.setup.files import Changes
from firmhand.config import jsonc
from firmhand.config.clients import CLAUDE_LOCAL, CLAUDE_SHARED, firmhand_in, hook_handlers
from firmhand.config.reading import invalid
from firmhand.config.saved_text import read_lines
from firmhand.model.errors import FirmhandError


def plan_claude_settings(project: Path, executable: str, changes: Changes) -> None:
    """They go in the local file, since they hold a path of this computer."""
    path, ours = project / CLAUDE_LOCAL, claude_settings(executable)
    local, wider = _read(path), [_read(project / CLAUDE_SHARED), _users_settings()]
    for event, groups in ours["hooks"].items():
        if present := _our_handlers(local, event):
            for handler in present:
                _repoint(handler, groups[0]["hooks"][0])
        elif not any(_our_handlers(each, event) for each in wider):
            local.setdefault("hooks", {}).setdefault(event, []).extend(groups)
    # The local file outranks the others, so ours would hide a status line in any of them.
    line = next((each["statusLine"] for each in (local, *wider) if "statusLine" in each), None)
    if line is None:
        local["statusLine"] = ours["statusLine"]
    elif not firmhand_in(line):
        changes.notes.append(
            "Your own status line stays. To show the boards in it, have it print "
            f"`{ours['statusLine']['command']}`."
        )
    elif "statusLine" in local:
        _repoint(line, ours["statusLine"])
    purpose = "hooks and status line" if firmhand_in(local.get("statusLine")) else "hooks"
    text = read_lines(path)
    changes.put(path, jsonc.rewritten(text, local) if local else text, purpose)


def _our_handlers(settings: dict[str, Any], event: str) -> list[Any]:
    return [each for each in hook_handlers(settings, event) if firmhand_in(each)]


def _read(path: Path) -> dict[str, Any]:
    settings = jsonc.parse_jsonc(read_lines(path), path)
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict) or not all(isinstance(each, list) for each in hooks.values()):
        raise invalid(path, "`hooks` must hold a list for each event.")
    return settings


def _users_settings() -> dict[str, Any]:
    """Claude Code ignores a file that it cannot read, so nothing in one can be hidden."""
    folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    with contextlib.suppress(FirmhandError, OSError):
        return _read(folder / "settings.json")
    return {}


def _repoint(handler: dict[str, Any], ours: dict[str, Any]) -> None:
    """All else of it may be the user's, as is a path such as $CLAUDE_PROJECT_DIR/.venv."""
    if "$" not in handler["command"] or "$" in ours["command"]:
        handler["command"] = ours["command"]
