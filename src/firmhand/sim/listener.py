"""A loopback TCP port that serves each connection on its own thread."""

import contextlib
import socket
import threading
from collections.abc import Callable

from firmhand.sim.cable import LOOPBACK
from firmhand.sim.errors import SimulatorError


class Listener:
    def __init__(self, purpose: str, port: int = 0) -> None:
        try:
            self.socket = socket.create_server((LOOPBACK, port))
        except OSError as error:
            reason = str(error.strerror).partition(" (")[0]
            raise SimulatorError(
                f"Cannot open port {port} for the {purpose}: {reason}. "
                "Choose another port, or 0 for any free one."
            ) from error
        self.port: int = self.socket.getsockname()[1]
        self.url = f"tcp://{LOOPBACK}:{self.port}"

    def serve(self, handler: Callable[[socket.socket], None]) -> None:
        """Start accepting. A handler ends its connection by returning."""

        def handle(connection: socket.socket) -> None:
            # The simulator's main loop meets the same SimulatorError, and reports it.
            with connection, contextlib.suppress(OSError, SimulatorError):
                handler(connection)

        def accept() -> None:
            while self.socket.fileno() >= 0:
                with contextlib.suppress(OSError):
                    in_background(handle, self.socket.accept()[0])

        in_background(accept)

    def close(self) -> None:
        self.socket.close()


def in_background(work: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()
