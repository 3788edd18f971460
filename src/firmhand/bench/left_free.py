"""`disconnect` lasts until `connect`, and so must outlive a daemon that exits when it is idle."""

from pathlib import Path

from firmhand.config.state_file import read_state
from firmhand.model.errors import FirmhandError


def left_free(project: Path) -> set[str]:
    """Boards and instruments, by name."""
    state = read_state(str(project))
    return set(state["left_free"]) if state else set()


def still_disconnected(name: str) -> FirmhandError:
    return FirmhandError(
        "disconnected",
        f"{name} was left free for other tools by `disconnect`.",
        "Call `connect` to take it back.",
    )
