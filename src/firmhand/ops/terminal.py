"""A person's seat at a board's console. Logging goes on, and firmhand itself types nothing."""

import contextlib
from collections.abc import Callable, Iterator

from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind, Source
from firmhand.ops.call import Target
from firmhand.ops.policy.request import Request


@contextlib.contextmanager
def seat(target: Target, show: Callable[[bytes], None]) -> Iterator[Callable[[bytes], None]]:
    """Yields what types. Keys are not journalled, since they may be a password."""
    board, console, journal = target.board, target.require_console(), target.call.bench.journal
    target.permit(Request(Effect.WRITE, "type at the console", by_console=True))
    target.lease()  # so that a command in progress is not typed into
    try:
        if console.person_present:
            raise FirmhandError("terminal_busy", f"Somebody has {board.name}'s terminal already.")
        console.open()
        console.person_present = True
    finally:
        target.release()

    def type_keys(keys: bytes) -> None:
        if board.console is not console or board.released:
            raise FirmhandError(
                "disconnected", f"{board.name}'s console has been let go.", changed=""
            )
        console.send(keys)

    try:
        journal.add(board.name, Source.CONSOLE, Kind.LINK, "a person has taken the terminal")
        if prompt := console.unfinished()[1]:
            show(prompt.text.encode())
        console.listeners.append(show)
        yield type_keys
    finally:
        console.person_present = False
        with contextlib.suppress(ValueError):
            console.listeners.remove(show)
        journal.add(board.name, Source.CONSOLE, Kind.LINK, "the person has left the terminal")
