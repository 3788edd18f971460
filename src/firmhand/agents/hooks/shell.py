"""Before a shell command: keep it off managed ports, and have a person approve any grant."""

import json
import math
import re
import sys
from typing import Any

from firmhand.agents.hooks.commands import OutOfRoom, Reader
from firmhand.agents.hooks.granting import grants_rights
from firmhand.agents.hooks.ports import mentioned_in, places_opened, refusal
from firmhand.agents.hooks.settings import SHELL_TOOLS

_MAX_CHARACTERS = 200_000
_ROOM_WITHOUT_A_CHILD = 8000  # so little is parsed at once, even if malformed
_CHILD_S = 5  # the client runs the command unchecked if the hook takes 10 s
_GRANT = (
    "This command gives firmhand rights over your hardware, such as writing or flashing. Only "
    "you can grant them."
)

Decision = dict[str, str]


def before_command(event: dict[str, Any], projects: list[str]) -> Decision:
    """Never "allow", which would skip the client's own checks."""
    if event.get("tool_name") not in SHELL_TOOLS:
        return {}
    text = event["tool_input"]["command"].replace("\0", "")  # as a shell does; no path has one
    if event["tool_name"] == "PowerShell":
        text = re.sub(r"(^|[;|\n])[^\S\n]*&\s", r"\1", text.replace("\\", "/"))
    if len(text) > _MAX_CHARACTERS:
        return _unparsed(text, projects)
    folder = event.get("cwd") or "."
    try:
        return _parsed(text, folder, projects, _ROOM_WITHOUT_A_CHILD)
    except OutOfRoom:
        return _parsed_by_a_child(text, folder, projects)


def _decision(verdict: str, reason: str) -> Decision:
    return {"permissionDecision": verdict, "permissionDecisionReason": reason}


def _parsed(text: str, folder: str, projects: list[str], room: float = math.inf) -> Decision:
    reader = Reader(room)
    try:
        commands = reader.read(text, folder)
        opened = [place for each in commands for place in places_opened(each)]
        if reason := refusal(opened, projects):
            return _decision("deny", reason)
        is_grant = any(grants_rights(each, reader) for each in commands)
    except RecursionError:
        return _unparsed(text, projects)
    return _decision("ask", _GRANT) if is_grant else {}


def _parsed_by_a_child(text: str, folder: str, projects: list[str]) -> Decision:
    """tree-sitter takes quadratic time on malformed text, and only a kill is sure to stop it."""
    import subprocess  # not on the path of a short command

    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps([text, folder, projects]).encode(),
            capture_output=True,
            timeout=_CHILD_S,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return _unparsed(text, projects)
    decision: Decision = json.loads(child.stdout)
    return decision


def _unparsed(text: str, projects: list[str]) -> Decision:
    """A mere mention then goes to the person."""
    if "firmhand" in text and "allow" in text:
        return _decision("ask", _GRANT)
    if mention := mentioned_in(text, projects):
        return _decision("ask", f"This command is too long or intricate to check. {mention}")
    return {}


if __name__ == "__main__":
    print(json.dumps(_parsed(*json.load(sys.stdin))))
