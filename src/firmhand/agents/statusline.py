"""`firmhand statusline`: every board's state in one line, from the daemon's state file."""

import os

from firmhand.agents.hooks.input import projects_of, read_input
from firmhand.config.state_file import health, read_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from firmhand.config.state_file import BoardState

_INPUT_WAIT_S = 0.3
_RED, _GREEN, _YELLOW, _DIM = 31, 32, 33, 2
_COLOURS = {
    **dict.fromkeys(("running", "active", "logging"), _GREEN),
    **dict.fromkeys(("released", "unwatched", "unacquired", "off"), _DIM),
}
_SPEAK_FOR_THEMSELVES = ("crashed", "hung", "disconnected")


def main() -> None:
    try:
        if projects := projects_of(read_input(_INPUT_WAIT_S)):
            os.write(1, f"{_line(projects[0])}\n".encode())
    except Exception:
        pass  # a blank line is all that the client can make of a failure


def _line(project: str) -> str:
    state = read_state(project)
    daemon = health(project, state)
    if state is None or daemon == "dead":
        return _coloured("○ firmhand: not running", _DIM)
    if daemon == "hung":
        return _coloured("✗ firmhand: not answering", _RED)
    parts = [_board(board) for board in state["boards"]]
    if state["problem"]:
        parts.append(_coloured("✗ firmhand: error in the project file", _RED))
    return "  ".join(parts) or _coloured("○ firmhand: no boards", _DIM)


def _board(board: "BoardState") -> str:
    text, trouble = f"{board['name']}:{board['state']}", board["trouble"]
    if trouble:
        remark = "" if board["state"] in _SPEAK_FOR_THEMSELVES else f" ({trouble})"
        return _coloured(f"✗ {text}{remark}", _RED)
    colour = _COLOURS.get(board["state"], _YELLOW)
    return _coloured(f"{'○' if colour == _DIM else '●'} {text}", colour)


def _coloured(text: str, colour: int) -> str:
    text = "".join(filter(str.isprintable, text))
    return text if os.environ.get("NO_COLOR") else f"\x1b[{colour}m{text}\x1b[0m"
