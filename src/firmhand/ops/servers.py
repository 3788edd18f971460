"""The ports that `set_server` opens: on loopback, and with the rights of whoever opened them."""

import contextlib
import logging
import socket
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from firmhand.bench.bench import Bench
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind, Source
from firmhand.model.stream import LOOPBACK
from firmhand.ops.policy.request import Caller

MAX_CONNECTIONS = 32
USUAL_GDB_PORT = 3333
_ACCEPT_WAIT_S = 0.1
_END_WAIT_S = 5.0

ServerKind = Literal["gdb", "rpc"]
Converse = Callable[[socket.socket], None]
Service = Callable[["Server"], contextlib.AbstractContextManager[Converse]]


class Server:
    def __init__(
        self, bench: Bench, kind: ServerKind, board: str, opener: Caller, listener: socket.socket
    ) -> None:
        self.kind, self.board, self.opener = kind, board, opener
        self.port: int = listener.getsockname()[1]
        self.name = f"{kind.upper()} on port {self.port}"
        self.caller = replace(opener, name=self.name, answer=None)
        self.port_in_file = port_in_file(bench, kind, board)
        self.connections: dict[socket.socket, threading.Thread] = {}
        self._journal, self._listener = bench.journal, listener
        self._closing = threading.Event()
        self._undo = contextlib.ExitStack()
        self._undo.callback(listener.close)

    def start(self, service: Service) -> None:
        with self._undo as undo:
            converse = undo.enter_context(service(self))
            self._undo = undo.pop_all()
        self._acceptor = threading.Thread(target=self._accept, args=(converse,), daemon=True)
        self._acceptor.start()
        rights = ", ".join(sorted(self.caller.allowed)) or "the standing grants"
        self.note(f"opened by {self.opener.name}, with {rights}")

    def note(self, text: str) -> None:
        self._journal.add(self.board, Source.OPERATION, Kind.LINK, f"{self.name}: {text}")

    def _accept(self, converse: Converse) -> None:
        self._listener.settimeout(_ACCEPT_WAIT_S)
        while not self._closing.is_set():
            with contextlib.suppress(TimeoutError, ConnectionError):
                connection, _ = self._listener.accept()
                if len(self.connections) >= MAX_CONNECTIONS:
                    connection.close()
                    continue
                thread = threading.Thread(
                    target=self._serve, args=(connection, converse), daemon=True
                )
                self.connections[connection] = thread
                thread.start()

    def _serve(self, connection: socket.socket, converse: Converse) -> None:
        try:
            with contextlib.suppress(OSError):
                converse(connection)
        except Exception:
            logging.exception("serving %s", self.name)
        finally:
            del self.connections[connection]
            connection.close()

    def close(self, why: str) -> None:
        self._closing.set()
        self._acceptor.join()
        self._undo.close()
        for connection, thread in self.connections.copy().items():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            thread.join(_END_WAIT_S)
        self.note(f"closed: {why}")

    def __str__(self) -> str:
        clients = f", {len(self.connections)} connected" if self.connections else ""
        where = f" for {self.board}" if self.board else ""
        return f"{self.kind} server{where} on {LOOPBACK}:{self.port}{clients}"


def port_in_file(bench: Bench, kind: ServerKind, board: str) -> int | None:
    return bench.config.rpc_port if kind == "rpc" else bench.config.boards[board].gdb_port


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise FirmhandError(
            "port_unavailable",
            f"Port {port} cannot be opened: {(error.strerror or '').partition(' (')[0]}.",
            "Give another `port`, or 0 for any that is free.",
        ) from None


class Servers:
    def __init__(self, bench: Bench) -> None:
        self.services: dict[ServerKind, Service] = {}  # the daemon supplies them
        self.all: dict[tuple[ServerKind, str], Server] = {}  # replaced and never changed
        self._bench = bench
        self._lock = threading.RLock()

    def open(self, kind: ServerKind, board: str, port: int | None, opener: Caller) -> Server:
        """One that is open already stays as it is, unless it is to move."""
        if kind not in self.services:
            raise FirmhandError("no_daemon", "Only the daemon has servers.")
        with self._lock:
            old = self.all.get((kind, board))
            if old and port in (None, 0, old.port):
                return old
            port = port_in_file(self._bench, kind, board) if port is None else port
            try:
                listener = _listen(USUAL_GDB_PORT if port is None and kind == "gdb" else port or 0)
            except FirmhandError:
                if port:
                    raise
                listener = _listen(0)
            self.close(kind, board, f"moved to port {port}")
            server = Server(self._bench, kind, board, opener, listener)
            server.start(self.services[kind])
            self.all = {**self.all, (kind, board): server}
            return server

    def close(self, kind: ServerKind, board: str, why: str) -> bool:
        """Gives whether it was open."""
        with self._lock:
            if server := self.all.get((kind, board)):
                self.all = {key: each for key, each in self.all.items() if each is not server}
                server.close(why)
            return server is not None

    def reconcile(self) -> None:
        """An edit moves a server that is on, and never opens one: the file can only restrict."""
        for (kind, board), server in self.all.items():
            if board and board not in self._bench.config.boards:
                self.close(kind, board, "its board has left the project file")
            elif (port := port_in_file(self._bench, kind, board)) != server.port_in_file:
                server.port_in_file = port
                try:
                    self.open(kind, board, port, server.opener)
                except FirmhandError as error:
                    text = f"{server.name} stays there: {error.seen}"
                    self._bench.journal.add(board, Source.OPERATION, Kind.LINK_LOST, text)

    def close_all(self) -> None:
        for kind, board in self.all:
            self.close(kind, board, "firmhand is stopping")
