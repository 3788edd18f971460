"""Where each MCP client keeps its servers, and what it has there for firmhand."""

import contextlib
import shlex
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from firmhand.config.jsonc import parse_jsonc
from firmhand.config.reading import invalid, parse_toml
from firmhand.config.saved_text import read_lines

SERVER = "firmhand"
CLAUDE_SHARED, CLAUDE_LOCAL = ".claude/settings.json", ".claude/settings.local.json"


@dataclass(frozen=True)
class McpClient:
    title: str
    files: tuple[str, ...]  # the first that exists is read, and the last one is made
    key: str
    entry_type: str | None
    next_step: str
    has_command_list: bool = False
    most_tools: int | None = None

    def file(self, project: Path) -> Path:
        paths = [project / name for name in self.files]
        return next((path for path in paths if path.exists()), paths[-1])

    def read(self, project: Path) -> dict[str, Any]:
        path = self.file(project)
        parse = parse_toml if path.suffix == ".toml" else parse_jsonc
        document = parse(read_lines(path), path)
        if not isinstance(servers := document.get(self.key, {}), dict):
            raise invalid(path, f"`{self.key}` must hold servers by name.")
        if not isinstance(servers.get(SERVER, {}), dict):
            raise invalid(path, f"`{self.key}.{SERVER}` must hold that server's settings.")
        return document

    def entry(self, project: Path) -> dict[str, Any]:
        entry: dict[str, Any] = self.read(project).get(self.key, {}).get(SERVER, {})
        return entry

    def words(self, entry: dict[str, Any]) -> list[str]:
        """The program and its arguments; none for a server that is reached by its URL."""
        command, rest = entry.get("command"), entry.get("args", [])
        words: Any = (
            command if self.has_command_list else isinstance(rest, list) and [command, *rest]
        )
        is_text = isinstance(words, list) and all(isinstance(word, str) for word in words)
        return list(words) if is_text and words else []


CLIENTS = {
    "claude": McpClient(
        "Claude Code",
        (".mcp.json",),
        "mcpServers",
        "stdio",
        "start `claude` here, and approve the firmhand server",
    ),
    "codex": McpClient(
        "Codex",
        (".codex/config.toml",),
        "mcp_servers",
        None,
        "start `codex` here, and trust the folder, or it ignores .codex/",
    ),
    "cursor": McpClient(
        "Cursor",
        (".cursor/mcp.json",),
        "mcpServers",
        "stdio",
        "open this folder in Cursor, and switch firmhand on in its MCP settings",
        most_tools=40,
    ),
    "vscode": McpClient(
        "VS Code",
        (".vscode/mcp.json",),
        "servers",
        "stdio",
        "open this folder in VS Code, and start firmhand under `MCP: List Servers`",
    ),
    "opencode": McpClient(
        "opencode",
        ("opencode.jsonc", "opencode.json"),
        "mcp",
        "local",
        "start `opencode` here",
        has_command_list=True,
    ),
}


def is_firmhand(program: str) -> bool:
    return PureWindowsPath(program).name.lower() in (SERVER, f"{SERVER}.exe")


def has_variable(word: str) -> bool:
    """The client puts something in its place, as for ${workspaceFolder} or {env:HOME}."""
    return "${" in word or "{env:" in word


def option_in(words: list[str], option: str) -> str | None:
    for word, following in zip(words, [*words[1:], None], strict=False):
        if word == option:
            return following
        if word.startswith(f"{option}="):
            return word.partition("=")[2]
    return None


def with_option(words: list[str], option: str, value: str) -> list[str]:
    for at, word in enumerate(words):
        if word == option:
            return [*words[: at + 1], value, *words[at + 2 :]]
        if word.startswith(f"{option}="):
            return [*words[:at], f"{option}={value}", *words[at + 1 :]]
    return [*words, option, value]


def hook_handlers(settings: dict[str, Any], event: str) -> list[Any]:
    """Of Claude Code's settings, without any that are not in the form that it reads."""
    with contextlib.suppress(AttributeError, TypeError):
        return [
            each
            for group in settings.get("hooks", {}).get(event, [])
            for each in group.get("hooks", [])
        ]
    return []


def firmhand_in(handler: Any) -> str | None:
    """The program of a hook or a status line that runs firmhand's and nothing else."""
    with contextlib.suppress(AttributeError, TypeError, LookupError, ValueError):
        program, verb = shlex.split(handler["command"] or "")
        if is_firmhand(program) and verb in ("hook", "statusline"):
            return program
    return None
