"""`firmhand hook`: answer one event of Claude Code's. It never calls the daemon."""

import contextlib
import json
import os
from typing import Any

from firmhand.agents.hooks.input import projects_of, read_input

_INPUT_WAIT_S = 2.0


def main() -> None:
    with contextlib.suppress(Exception):  # the client would show a failure at every step
        event = read_input(_INPUT_WAIT_S)
        if fields := _answer(event):
            for_person = {key: fields.pop(key) for key in fields.keys() & {"systemMessage"}}
            specific = {"hookEventName": event["hook_event_name"], **fields}
            os.write(1, json.dumps({**for_person, "hookSpecificOutput": specific}).encode() + b"\n")


def _answer(event: dict[str, Any]) -> dict[str, str]:
    name, projects = event.get("hook_event_name"), projects_of(event)
    if name == "PreToolUse":
        from firmhand.agents.hooks.shell import before_command

        return before_command(event, projects)
    if projects and name in ("SessionStart", "UserPromptSubmit"):
        from firmhand.agents.hooks.session import at_start, before_prompt

        return (at_start if name == "SessionStart" else before_prompt)(projects[0])
    return {}
