"""What Claude Code sends on standard input, and the projects that it points to.

The status line uses this every second, so it does without pathlib, typing and threading.
"""

import _thread
import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PROJECT_FILES = ("firmhand.toml", ".target.toml")
_MAX_BYTES = 16 << 20


def read_input(patience_s: float) -> "dict[str, Any]":
    """Empty for junk, and for input that does not come. It need not be closed."""
    found: list[Any] = []
    done = _thread.allocate_lock()

    def read() -> None:
        data = bytearray()
        try:
            while not found and len(data) < _MAX_BYTES and (more := os.read(0, 1 << 20)):
                data += more
                if more.rstrip().endswith(b"}"):
                    try:  # noqa: SIM105
                        found.append(json.loads(data))
                    except (ValueError, RecursionError):
                        pass
        except OSError:
            pass
        done.release()

    done.acquire()
    _thread.start_new_thread(read, ())
    done.acquire(timeout=patience_s)
    return found[0] if found else {}


def projects_of(given: "dict[str, Any]") -> list[str]:
    """That of the agent's current folder, then that of the folder where the session began."""
    workspace = given.get("workspace") or {}
    current = workspace.get("current_dir") or given.get("cwd") or os.curdir
    first = workspace.get("project_dir") or os.environ.get("CLAUDE_PROJECT_DIR")
    projects = [_project_above(folder) for folder in (current, first) if folder]
    return [project for project in dict.fromkeys(projects) if project]


def _project_above(folder: str) -> str | None:
    folder = os.path.realpath(folder)
    while not any(os.path.isfile(f"{folder}/{name}") for name in PROJECT_FILES):  # noqa: PTH113
        if folder == (parent := os.path.dirname(folder)):  # noqa: PTH120
            return None
        folder = parent
    return folder
