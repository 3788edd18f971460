"""Every command that a shell script runs, also through wrappers and nested shells."""

import re
from collections.abc import Iterator

from firmhand.agents.hooks.settings import SHELLS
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
TAKE_TEXT = {
    *("echo", "printf", "grep", "egrep", "rg", "ag", "git", "gh", "man", "which", "cat", "ls"),
    *("sed", "awk", "jq", "head", "tail", "wc", "diff", "cp", "mv", "rm", "mkdir", "touch"),
}
_MAX_NESTING = 8


class OutOfRoom(Exception):
    pass


class Reader:
    """Raises RecursionError for what is nested too deeply."""

    def __init__(self, room: float) -> None:
        """`room` is for the characters of all scripts, and of the words that they expand to."""
        self._room = room

    def read(self, text: str, folder: str) -> list[Command]:
        return list(self._all_run(Script(folder), text, 0))

    def _take_room(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise OutOfRoom

    def _all_run(self, script: Script, text: str, depth: int) -> Iterator[Command]:
        if depth > _MAX_NESTING:
            raise RecursionError
        self._take_room(len(text))
        for outer in script.commands(text):
            self._take_room(sum(map(len, outer.words)))
            for command in _unwrapped(outer):
                yield command
                if command.words and program_name(command.words[0]) in _RUN_TEXT:
                    texts = map(without_option, command.words[1:])
                    scripts = [each for each in texts if len(each.split()) > 1]
                    for inner in [*scripts, *command.input]:
                        yield from self._all_run(script, inner, depth + 1)


def without_option(word: str) -> str:
    return re.sub(r"^--\w+=", "", word)


def _unwrapped(command: Command) -> Iterator[Command]:
    """`sudo -u me tio PORT` runs sudo, and tio. The options of each wrapper need not be known."""
    known = _WRAPPERS | TAKE_TEXT | RAW_TOOLS | {"firmhand"}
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
