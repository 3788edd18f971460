"""Whether a command would give firmhand rights."""

import re

from firmhand.agents.hooks.commands import TAKE_TEXT, Reader, without_option
from firmhand.agents.hooks.syntax import Command, program_name

_GIT_RUNS = {"bisect", "rebase", "foreach"}
_PYTHON_ARGUMENT = re.compile(r"\ballow\s*=")
_PYTEST_OPTION = re.compile(r"(?:^|[\s=])--firmhand-allow\b")


def grants_rights(command: Command, reader: Reader) -> bool:
    """Any program but those that only take text may run its arguments, or one as a script."""
    if _only_takes_text(command.words):
        return False
    texts = [text for text in [*command.words[1:], *command.input] if "firmhand" in text]
    is_python = any(program_name(word) in ("python", "py") for word in command.words[:1])
    if is_python and any(map(_PYTHON_ARGUMENT.search, texts)):
        return True
    scripts = [word for word in command.words[1:] if "firmhand" in word and len(word.split()) > 1]
    inner = [
        each for script in scripts for each in reader.read(without_option(script), command.folder)
    ]
    return any(map(_names_a_grant, [command, *inner]))


def _only_takes_text(words: list[str]) -> bool:
    name = program_name(words[0]) if words else ""
    return name in TAKE_TEXT and (name != "git" or _GIT_RUNS.isdisjoint(words))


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
