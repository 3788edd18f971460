"""Before a shell command: keep it off managed ports, and have a person approve any grant."""

import re
from collections.abc import Iterator
from typing import Any

from firmhand.agents.hooks.ports import places_opened, refusal
from firmhand.agents.hooks.settings import SHELL_TOOLS, SHELLS
from firmhand.agents.hooks.syntax import Command, Script, program_name
from firmhand.agents.hooks.tools import RAW_TOOLS

# These take a command as one argument.
_RUN_TEXT = {*SHELLS, "script", "eval", "su", "sg", "watch", "tmux", "flock", "env", "nix-shell"}
_WRAPPERS = {
    *_RUN_TEXT,
    *("sudo", "doas", "timeout", "gtimeout", "nohup", "setsid", "stdbuf", "unbuffer", "nice"),
    *("time", "exec", "command", "xargs", "busybox", "rlwrap", "winpty", "strace", "screen"),
    *("uv", "uvx", "pipx", "poetry", "python", "py"),
}
# What these are given is never run.
_TAKE_TEXT = {
    *("echo", "printf", "grep", "egrep", "rg", "ag", "git", "gh", "man", "which", "cat", "ls"),
    *("sed", "awk", "jq", "head", "tail", "wc", "diff", "cp", "mv", "rm", "mkdir", "touch"),
}
_GIT_RUNS = {"bisect", "rebase", "foreach"}
_PYTHON_ARGUMENT = re.compile(r"\ballow\s*=")
_PYTEST_OPTION = re.compile(r"(?:^|[\s=])--firmhand-allow\b")
_MAX_NESTING = 8
_MAX_CHARACTERS = 200_000
_GRANT = (
    "This command gives firmhand rights over your hardware, such as writing or flashing. Only "
    "you can grant them."
)


def before_command(event: dict[str, Any], projects: list[str]) -> dict[str, str]:
    """Never "allow", which would skip the client's own checks."""
    if event.get("tool_name") not in SHELL_TOOLS:
        return {}
    text = event["tool_input"]["command"].replace("\0", "")  # as a shell does; no path has one
    if event["tool_name"] == "PowerShell":
        text = re.sub(r"(^|[;|\n])\s*&\s", r"\1", text.replace("\\", "/"))
    commands = _read(text, event.get("cwd") or ".")
    if commands is None:
        is_grant = "firmhand" in text and "allow" in text
    elif reason := refusal([place for each in commands for place in places_opened(each)], projects):
        return {"permissionDecision": "deny", "permissionDecisionReason": reason}
    else:
        is_grant = any(map(_grants_rights, commands))
    return {"permissionDecision": "ask", "permissionDecisionReason": _GRANT} if is_grant else {}


def _read(text: str, folder: str) -> list[Command] | None:
    """None if it is too long, or nested too deeply."""
    try:
        return list(_all_run(Script(folder), text, 0)) if len(text) <= _MAX_CHARACTERS else None
    except RecursionError:
        return None


def _all_run(script: Script, text: str, depth: int) -> Iterator[Command]:
    if depth > _MAX_NESTING:
        raise RecursionError
    for outer in script.commands(text):
        for command in _unwrapped(outer):
            yield command
            if command.words and program_name(command.words[0]) in _RUN_TEXT:
                texts = [re.sub(r"^--\w+=", "", word) for word in command.words[1:]]
                for inner in [*(each for each in texts if len(each.split()) > 1), *command.input]:
                    yield from _all_run(script, inner, depth + 1)


def _unwrapped(command: Command) -> Iterator[Command]:
    """`sudo -u me tio PORT` runs sudo, and tio. The options of each wrapper need not be known."""
    known = _WRAPPERS | _TAKE_TEXT | RAW_TOOLS | {"firmhand"}
    words = command.words
    while words and (name := program_name(words[0])) in _WRAPPERS:
        if name == "command" and words[1:2] in (["-v"], ["-V"]):
            return
        inner = next((i for i, word in enumerate(words) if i and program_name(word) in known), 0)
        if not inner:
            break
        yield Command(words[:inner], command.folder, input=command.input)
        words = words[inner:]
    yield Command(words, command.folder, command.redirections, command.settings, command.input)


def _grants_rights(command: Command) -> bool:
    """Any program but those that only take text may run its arguments, or one as a script."""
    if _only_takes_text(command.words):
        return False
    texts = [text for text in [*command.words[1:], *command.input] if "firmhand" in text]
    is_python = any(program_name(word) in ("python", "py") for word in command.words[:1])
    if is_python and any(map(_PYTHON_ARGUMENT.search, texts)):
        return True
    scripts = [word for word in command.words[1:] if "firmhand" in word and len(word.split()) > 1]
    inner = [
        each
        for script in scripts
        for each in _read(re.sub(r"^--\w+=", "", script), command.folder) or []
    ]
    return any(map(_names_a_grant, [command, *inner]))


def _only_takes_text(words: list[str]) -> bool:
    name = program_name(words[0]) if words else ""
    return name in _TAKE_TEXT and (name != "git" or _GIT_RUNS.isdisjoint(words))


def _names_a_grant(command: Command) -> bool:
    words = command.words
    if _only_takes_text(words):
        return False
    if any(map(_PYTEST_OPTION.search, [*words, *command.settings])):
        return True
    return any(_is_firmhand(word) and _is_grant(words[i + 1 :]) for i, word in enumerate(words))


def _is_firmhand(word: str) -> bool:
    return bool(re.fullmatch(r"(-m)?firmhand(\.__main__|@.*)?", program_name(word)))


def _is_grant(arguments: list[str]) -> bool:
    if any(word.partition("=")[0] == "--allow" for word in arguments):
        return True
    named = [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if not word.startswith("-") and before != "--project"
    ]
    return named[:1] == ["allow"] and arguments[-2:] not in (["allow", "-h"], ["allow", "--help"])
