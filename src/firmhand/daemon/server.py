"""The daemon's life: its election, its port, and when it ends."""

import contextlib
import logging
import os
import secrets
import socket
import threading
import time
from pathlib import Path

from filelock import FileLock, Timeout

from firmhand.bench.bench import Bench
from firmhand.client.wire import ENDPOINT_FILE, Wire
from firmhand.config.loading import ProjectFiles
from firmhand.config.paths import runtime_folder, write_atomically
from firmhand.config.state_file import read_state
from firmhand.daemon.garbage import collect_after_work
from firmhand.daemon.logging_on import SessionLogging
from firmhand.daemon.publishing import Publisher
from firmhand.daemon.services import offer
from firmhand.daemon.session import Session, write_endpoint
from firmhand.daemon.succession import Succession
from firmhand.journal.store import IN_MEMORY
from firmhand.model.errors import FirmhandError
from firmhand.model.stream import LOOPBACK
from firmhand.ops.dispatcher import Dispatcher

IDLE_EXIT_S = 600.0
_LOCK_FILE = "daemon.lock"
_RECOVERY_WAIT_S = 10.0
_MAX_CLIENTS = 256
_ACCEPT_WAIT_S = 0.1
_EDIT_POLL_S = 0.5
_PUBLISH_S = 0.2


class Daemon:
    def __init__(self, project: Path, idle_exit_s: float = IDLE_EXIT_S) -> None:
        self._project = project
        self._idle_exit_s = idle_exit_s
        self._token = secrets.token_urlsafe(32)
        self._stopping = threading.Event()
        self._clients: set[Wire] = set()
        self._has_session = False

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> bool:
        """False at once if the project has a daemon already."""
        folder = runtime_folder(self._project)
        try:
            election = FileLock(folder / _LOCK_FILE).acquire(blocking=False)
        except Timeout:
            return False
        succession = Succession(self._project)
        with election, succession.turn():
            with self._open_bench() as bench:
                succession.begin(bench.journal)
                succession.await_orphans()
                # So that no relay is still pressed when the first call is answered.
                bench.switches.await_recovery(_RECOVERY_WAIT_S)
                was_listed = self._serve_bench(bench, folder / ENDPOINT_FILE)
            if was_listed:
                succession.end_in_order()
        return True

    def _open_bench(self) -> Bench:
        try:
            return Bench(self._project)
        except FirmhandError:
            Bench(self._project, journal=IN_MEMORY).close()  # which undoes what the last one left
            raise

    def _serve_bench(self, bench: Bench, endpoint: Path) -> bool:
        """Gives whether clients could find us to the end."""
        offer(dispatcher := Dispatcher(bench))
        follower = threading.Thread(target=self._follow_edits, args=(dispatcher,), daemon=True)
        with socket.create_server((LOOPBACK, 0)) as listener:
            write_endpoint(endpoint, port := listener.getsockname()[1], self._token)
            self._listing = endpoint.read_bytes()
            self._election = endpoint.with_name(_LOCK_FILE).stat()
            watcher = threading.Thread(target=self._keep_watch, args=(bench, port), daemon=True)
            tidying = (self._stopping, lambda: dispatcher.jobs.finished)
            threading.Thread(target=collect_after_work, args=tidying, daemon=True).start()
            follower.start()
            watcher.start()
            self._accept(listener, dispatcher, endpoint)
        self._stopping.set()
        follower.join()
        watcher.join()
        if is_listed := self._is_listed(endpoint):
            endpoint.unlink()
        dispatcher.finish()
        return is_listed

    def _follow_edits(self, dispatcher: Dispatcher) -> None:
        """Between calls. An editor may empty a file before it fills it, so that must be at rest."""
        seen = applied = None
        while not self._stopping.wait(_EDIT_POLL_S):
            before, seen = seen, ProjectFiles.stamp(self._project)
            if seen == before != applied:
                with contextlib.suppress(OSError):  # which may pass, so it is tried again
                    with contextlib.suppress(FirmhandError):
                        dispatcher.reconcile()
                    applied = seen

    def _keep_watch(self, bench: Bench, port: int) -> None:
        """For the hooks and the status line, which never call."""
        before = read_state(str(bench.project))
        left_free = before["left_free"] if before else []
        sessions, publisher = SessionLogging(bench, left_free), Publisher(bench, port)
        while True:
            is_last = self._stopping.is_set()  # one more, for a `disconnect` just before the end
            try:
                sessions.tend(may_open=not is_last)
                self._has_session = sessions.is_wanted
                publisher.publish(sessions.left_free)
            except OSError:
                pass  # the folder has gone, the disk is full, or Windows has a reader on the file
            except Exception:
                logging.exception("publishing the boards' states")
            if is_last:
                return
            self._stopping.wait(_PUBLISH_S)

    def _is_listed(self, endpoint: Path) -> bool:
        """Once `git clean` has taken the folder away, no client could ever find or stop us."""
        try:
            if endpoint.read_bytes() != self._listing:
                if not os.path.samestat(endpoint.with_name(_LOCK_FILE).stat(), self._election):
                    return False
                write_atomically(endpoint, self._listing, mode=0o600)  # it has been damaged
            return True
        except OSError:
            return False

    def _accept(self, listener: socket.socket, dispatcher: Dispatcher, endpoint: Path) -> None:
        listener.settimeout(_ACCEPT_WAIT_S)
        wanted_s = listed_s = time.monotonic()
        while not self._stopping.is_set():
            if time.monotonic() > listed_s + _EDIT_POLL_S:
                if not self._is_listed(endpoint):
                    return
                listed_s = time.monotonic()
            with contextlib.suppress(TimeoutError, ConnectionError):
                connection, _ = listener.accept()
                self._clients.add(wire := Wire(connection))
                threading.Thread(target=self._serve, args=(wire, dispatcher), daemon=True).start()
                wanted_s = time.monotonic()
            if self._clients or self._has_session or dispatcher.is_needed:
                wanted_s = time.monotonic()
            elif time.monotonic() - wanted_s > self._idle_exit_s:
                return

    def _serve(self, wire: Wire, dispatcher: Dispatcher) -> None:
        try:
            if len(self._clients) <= _MAX_CLIENTS:
                with contextlib.suppress(OSError):
                    Session(wire, self._token, dispatcher, self.stop).serve()
        finally:
            self._clients.discard(wire)
            wire.close()
