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
        self._connections: set[socket.socket] = set()
        self._lock = threading.Lock()

    def serve(self, handler: Callable[[socket.socket], None]) -> None:
        """Start accepting. A handler ends its connection by returning."""

        def handle(connection: socket.socket) -> None:
            # The simulator's main loop meets the same SimulatorError, and reports it.
            with connection, contextlib.suppress(OSError, SimulatorError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with self._lock:
                    if self.socket.fileno() < 0:
                        return
                    self._connections.add(connection)
                try:
                    handler(connection)
                finally:
                    with self._lock:
                        self._connections.discard(connection)

        def accept() -> None:
            while self.socket.fileno() >= 0:
                with contextlib.suppress(OSError):
                    in_background(handle, self.socket.accept()[0])

        in_background(accept)

    def hang_up(self) -> None:
        """End every connection that is being served."""
        with self._lock:
            for connection in self._connections:
                _shut_down(connection)

    def close(self) -> None:
        """Refuse new connections."""
        with self._lock:
            _shut_down(self.socket)
            self.socket.close()


def _shut_down(each: socket.socket) -> None:
    """Closing alone leaves a socket open while another thread waits on it."""
    with contextlib.suppress(OSError):
        each.shutdown(socket.SHUT_RDWR)


def in_background(work: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()
