"""What the daemon publishes of its boards, for readers that must never wait for it.

The status line reads it every second, so this does without pathlib, typing and socket.
"""

import _socket
import json
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal, TypedDict

    class BoardState(TypedDict):
        name: str
        state: str
        summary: str  # may quote the device
        trouble: str | None  # what to warn of, in our own words
        last_crash: tuple[float, str] | None  # when, and the journal's text
        console: str | None

    class State(TypedDict):
        format: int
        pid: int
        port: int
        problem: str | None  # with the project file
        boards: list[BoardState]
        left_free: list[str]  # boards and instruments, by `disconnect`

    Health = Literal["alive", "hung", "dead"]

FORMAT = 1
STATE_FILE = "state.json"
_KEYS = {"format": int, "pid": int, "port": int, "boards": list, "left_free": list}
_SILENCE_S = 5.0
_CONNECT_S = 0.1


def state_path(project: str) -> str:
    return os.path.join(project, ".firmhand", STATE_FILE)  # noqa: PTH118


def read_state(project: str) -> "State | None":
    """The last that was published, however old. See `health`."""
    try:
        with open(state_path(project), "rb") as file:  # noqa: PTH123
            state: State = json.load(file)
        is_whole = (
            all(isinstance(state.get(key), kind) for key, kind in _KEYS.items())
            and all(isinstance(name, str) for name in state["left_free"])
            and 0 < state["port"] < 1 << 16
        )
        return state if is_whole and state["format"] == FORMAT and "problem" in state else None
    except (OSError, ValueError, AttributeError, RecursionError):
        return None


def health(project: str, state: "State | None") -> "Health":
    """A daemon's port closes the moment that it dies, and it touches the file while it works."""
    if state is None:
        return "dead"
    knock = _socket.socket()
    try:
        knock.settimeout(_CONNECT_S)
        knock.connect((b"127.0.0.1", state["port"]))  # as bytes, which loads no IDNA codec
        return "hung" if is_silent(touched_at(project)) else "alive"
    except OSError:
        return "dead"
    finally:
        knock.close()


def touched_at(project: str) -> float:
    return os.stat(state_path(project)).st_mtime  # noqa: PTH116


def is_silent(touched: float) -> bool:
    return abs(time.time() - touched) > _SILENCE_S
