"""Register the server with MCP clients."""

import contextlib
import os
import shutil
import sys
import sysconfig
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from firmhand.agents.setup.files import Changes, Written
from firmhand.client.catalogue import LEAN, tools_in
from firmhand.config import jsonc
from firmhand.config.clients import (
    CLIENTS,
    SERVER,
    McpClient,
    has_variable,
    is_firmhand,
    option_in,
    with_option,
)
from firmhand.config.project import BoardConfig, ProjectConfig
from firmhand.config.reading import invalid
from firmhand.config.saved_text import read_lines
from firmhand.model.errors import FirmhandError
from firmhand.model.groups import GROUPS

_HOME = "FIRMHAND_HOME"


def installed_executable() -> str:
    """Of this very installation: PATH may lead to another, and a client's PATH to none."""
    started = [Path(sys.argv[0]).absolute().parent] if is_firmhand(sys.argv[0]) else []
    scripts = [
        sysconfig.get_path("scripts", sysconfig.get_preferred_scheme(scheme))
        for scheme in ("prefix", "user")
    ]
    for folder in (*started, *map(Path, scripts)):
        for name in (SERVER, f"{SERVER}.exe"):
            if shutil.which(folder / name):
                return os.path.normpath(folder / name)
    raise FirmhandError(
        "not_installed",
        f"There is no `firmhand` command in {scripts[0]} for a client to start.",
        "Install firmhand with pip, pipx or uv, and run that command.",
    )


def registered_in(project: Path) -> list[str]:
    names = []
    for name, client in CLIENTS.items():
        with contextlib.suppress(FirmhandError, OSError):  # a client that was not asked for
            names += [name] if client.entry(project) else []
    return names


def _is_microcontroller(board: BoardConfig) -> bool:
    return bool(board.chip or board.probe or (board.elf and not board.is_linux))


def groups_for(config: ProjectConfig) -> list[str]:
    """All of them while it is not known what the bench has."""
    boards = config.boards.values()
    has = {
        "mcu": any(map(_is_microcontroller, boards)),
        "linux": any(board.is_linux for board in boards),
        "instruments": bool(config.instruments),
    }
    is_open = any(not (_is_microcontroller(board) or board.is_linux) for board in boards)
    return [group for group in GROUPS if has[group] or is_open or not any(has.values())]


@dataclass(frozen=True)
class Registration:
    project: Path
    config: ProjectConfig
    executable: str
    groups: list[str] | None  # as given
    changes: Changes
    written: Written

    def plan(self, name: str) -> None:
        client = CLIENTS[name]
        path, document = client.file(self.project), client.read(self.project)
        entry = document.setdefault(client.key, {}).setdefault(SERVER, {})
        words = client.words(entry) if entry else [self.executable, "mcp"]
        if not words or not is_firmhand(words[0]):
            self.changes.keep(path, "it reaches firmhand in its own way; remove that to get ours")
            return
        words = self._with_tools(name, self._located(words))
        if rights := option_in(words, "--allow"):  # it may have come with the repository
            self.changes.notes.append(
                f"{self.changes.shown(path)} has `--allow {rights}`, so an agent in {client.title} "
                "has those rights unasked. Take it out unless you put it there."
            )
        if client.entry_type:
            entry.setdefault("type", client.entry_type)
        split = {"command": words[0], "args": words[1:]}
        entry |= {"command": words} if client.has_command_list else split
        if path.suffix == ".toml":
            self._pass_variables(entry)
            text = _toml_with(path, client, document)
        else:
            text = jsonc.rewritten(read_lines(path), document)
        tools = len(tools_in((option_in(words, "--tools") or "").split(",")))
        self.changes.put(path, text, f"the server for {client.title}, with {tools} tools")

    def _located(self, words: list[str]) -> list[str]:
        program = words[0] if has_variable(words[0]) else self.executable
        words = [program, *words[1:], *([] if "mcp" in words else ["mcp"])]
        named = option_in(words, "--project") or ""
        if has_variable(named):
            return words
        folder = Path(os.path.normpath(self.project / named))
        is_inside = folder.is_relative_to(self.project) and folder.is_dir()
        return with_option(words, "--project", str(folder if is_inside else self.project))

    def _with_tools(self, name: str, words: list[str]) -> list[str]:
        client, groups = CLIENTS[name], self.groups or groups_for(self.config)
        if client.most_tools and len(tools_in(groups)) > client.most_tools:
            groups = [*groups, LEAN]
        wanted, stated = ",".join(groups), option_in(words, "--tools")
        if self.groups or stated in (wanted, self.written.tools.get(name)):
            # Those that were given are the user's choice from now on.
            self.written.tools[name] = "" if self.groups else wanted
            return with_option(words, "--tools", wanted)
        offered = tools_in((stated or "").split(","))
        is_too_long = client.most_tools and len(offered) > client.most_tools
        if is_too_long or tools_in(groups).keys() - offered.keys():
            self.changes.notes.append(
                f"{client.title} keeps your choice of tools. To fit this bench, run `firmhand init "
                f"--client {name} --tools {wanted}`."
            )
        return words

    def _pass_variables(self, entry: dict[str, Any]) -> None:
        """Codex gives a server only the variables that its entry names."""
        names = [board.login_password_env for board in self.config.boards.values()]
        for name in filter(None, [*names, _HOME if os.environ.get(_HOME) else None]):
            listed = entry.setdefault("env_vars", [])
            if isinstance(listed, list) and name not in listed:
                listed.append(name)


def _toml_with(path: Path, client: McpClient, wanted: dict[str, Any]) -> str:
    """Each way is checked by reading it back, since a table can be laid out in many."""
    for way in (_appended, _edited):
        with contextlib.suppress(TOMLKitError, tomllib.TOMLDecodeError):
            text = way(read_lines(path), client.key, wanted[client.key][SERVER])
            if tomllib.loads(text) == wanted:
                return text
    raise invalid(path, f"Give each server a heading of its own, as [{client.key}.NAME].")


def _appended(text: str, table: str, entry: dict[str, Any]) -> str:
    gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
    return text + gap + tomlkit.dumps({table: {SERVER: entry}})


def _edited(text: str, table: str, wanted: dict[str, Any]) -> str:
    document: Any = tomlkit.parse(text)
    if SERVER not in document[table]:
        document[table][SERVER] = {}
    entry = document[table][SERVER]
    for key, value in wanted.items():
        if isinstance(value, list) and 0 < len(entry.get(key, [])) <= len(value):
            _update_array(entry[key], value)
        elif entry.get(key) != value:
            entry[key] = value
    return tomlkit.dumps(document)


def _update_array(array: Any, values: list[Any]) -> None:
    """Item by item, so that the comments between them stay."""
    for index, value in enumerate(values):
        if index == len(array):
            array.append(value)
        elif array[index] != value:
            array[index] = value
