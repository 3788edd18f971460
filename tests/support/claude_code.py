"""Run the hooks and the status line with what Claude Code's documentation says that it sends."""

import json
import os
import subprocess

from firmhand.agents.hooks.settings import claude_settings
from tests.support.front_ends import FIRMHAND

SETTINGS = claude_settings(FIRMHAND)
FIELDS = {
    "SessionStart": {"source": "startup", "model": "claude-sonnet-4-5"},
    "UserPromptSubmit": {"prompt": "Why is the LED off?"},
    "PreToolUse": {"tool_name": "Bash", "tool_use_id": "toolu_01"},
}


def _common(folder):
    return {"session_id": "abc123", "transcript_path": "/none/abc123.jsonl", "cwd": str(folder)}


def event(name, folder, **fields):
    common = {**_common(folder), "permission_mode": "default", "hook_event_name": name}
    return {**common, **FIELDS[name], **fields}


def shell_event(folder, command, tool="Bash"):
    return event("PreToolUse", folder, tool_name=tool, tool_input={"command": command})


def status_input(folder):
    workspace = {"current_dir": str(folder), "project_dir": str(folder)}
    return {**_common(folder), "model": {"display_name": "Sonnet"}, "workspace": workspace}


def run(command, given, **environment):
    """Through a shell, and until its pipes are closed."""
    ran = subprocess.run(
        ["sh", "-c", command],
        input=json.dumps(given, ensure_ascii=False),
        cwd="/",
        env={**os.environ, "CLAUDE_PROJECT_DIR": given["cwd"], "NO_COLOR": "1", **environment},
        capture_output=True,
        encoding="utf-8",
        timeout=60,
    )
    assert (ran.returncode, ran.stderr) == (0, "")
    return ran.stdout


def hook(given, **environment):
    """Its answer as one flat dictionary, which is empty where it says nothing."""
    name = given["hook_event_name"]
    said = run(SETTINGS["hooks"][name][0]["hooks"][0]["command"], given, **environment)
    answer = json.loads(said or "{}")
    if answer:
        answer |= answer.pop("hookSpecificOutput")
        assert answer.pop("hookEventName") == name
    return answer


def status_line(folder, **environment):
    return run(SETTINGS["statusLine"]["command"], status_input(folder), **environment).strip()
