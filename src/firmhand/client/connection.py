"""One connection to a project's daemon, which is started if need be."""

import contextlib
import json
import socket
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from firmhand.client.wire import ENDPOINT_FILE, LOG_FILE, Wire, endpoint_of, line_of, version
from firmhand.config.paths import runtime_folder, write_atomically
from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.errors import FirmhandError, file_error
from firmhand.model.stream import LOOPBACK

OnProgress = Callable[[str, float], None]

ANY_VERSION = {"version": None}
_HELLO_TIMEOUT_S = 30.0
_SILENCE_S = 2.0  # after which the daemon is asked for a sign of life
_ROOM_TO_START_BYTES = 1 << 17
_START_TIMEOUT_S = 60.0
_START_LOCK = "starting.lock"
_START_POLL_S = 0.01
_RESTART_S = 1.0
_MAX_LOG_BYTES = 4 << 20


class Connection:
    def __init__(self, wire: Wire, project: Path) -> None:
        self.wire, self._project = wire, project

    def request(
        self,
        method: str,
        params: dict[str, Any],
        on_progress: OnProgress | None = None,
        deadline: Deadline | None = None,
    ) -> Any:
        # What cannot be encoded is the caller's mistake, and no lost link.
        request = line_of(id=1, method=method, params=params)
        try:
            self.wire.send_line(request)
            silence = Deadline(_SILENCE_S)
            while not (deadline and deadline.passed()):
                if (line := self.wire.receive(TICK_S if deadline else _SILENCE_S)) is None:
                    if silence.passed():
                        self._check_not_hung(method)
                        silence = Deadline(_SILENCE_S)
                    continue
                message = json.loads(line)
                if "result" in message:
                    return message["result"]
                if "error" in message:
                    raise FirmhandError.from_json(message["error"]["data"])
                if message["method"] == "steps":
                    _log_steps(**message["params"])
                elif on_progress:
                    on_progress(message["params"]["stage"], message["params"]["fraction"])
            why = "it does not answer"
        except (OSError, ValueError, KeyError, TypeError) as error:
            why = str(error)
        raise FirmhandError(
            "daemon_lost",
            f"The link to firmhand's daemon broke: {why}.",
            "The next call starts a new one; `timeline` shows how far this one got.",
            changed="The outcome is unknown.",
        )

    def _check_not_hung(self, method: str) -> None:
        """A call may take any time, but a daemon that works greets another client meanwhile."""
        if method == "rpc.hello":
            from firmhand.client import hangs  # not on the path of a warm command

            if (daemon := hangs.daemon_of(self._project)) and hangs.is_suspended(daemon):
                raise hangs.hung(daemon)
            return
        try:
            if other := connect_if_running(self._project, ANY_VERSION):
                other.wire.close()
        except FirmhandError as error:
            raise error.after("The outcome is unknown.") from None


def _log_steps(operation: str, steps: dict[str, tuple[int, float]]) -> None:
    for name, (times, seconds) in steps.items():
        repeats = f" ({times} times)" if times > 1 else ""
        print(f"{operation}: {seconds * 1000:8.1f} ms {name}{repeats}", file=sys.stderr)


def connect_if_running(project: Path, greeting: dict[str, Any]) -> Connection | None:
    try:
        endpoint = json.loads(endpoint_of(project).read_bytes())
        wire = Wire(socket.create_connection((LOOPBACK, endpoint["port"]), _HELLO_TIMEOUT_S))
    except (OSError, ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None
    connection = Connection(wire, project)
    hello = {"token": endpoint.get("token"), "version": version(), **greeting}
    patience = Deadline(_HELLO_TIMEOUT_S)
    try:
        connection.request("rpc.hello", hello, deadline=patience)
    except FirmhandError as error:
        wire.close()
        if error.code not in ("daemon_lost", "bad_token"):
            raise
        from firmhand.client import hangs

        if patience.passed() and (daemon := hangs.daemon_of(project)):
            raise hangs.hung(daemon) from None
        return None  # a dead daemon's port may by now belong to another
    return connection


def connect(project: Path, greeting: dict[str, Any]) -> Connection:
    return connect_if_running(project, greeting) or _start_daemon(project, greeting)


def stop_daemon(project: Path) -> bool:
    """Of whichever version. Gives whether one was running, once it has ended."""
    from firmhand.client import hangs

    daemon = hangs.daemon_of(project)
    if daemon and hangs.is_suspended(daemon):
        daemon.resume()
    try:
        connection = connect_if_running(project, ANY_VERSION)
    except FirmhandError as error:
        if not daemon or error.code != "daemon_hung":
            raise
        daemon.kill()
        connection = None
    was_running = bool(connection or daemon)
    if not connection and endpoint_of(project).exists():
        connection = _start_daemon(project, ANY_VERSION)  # to undo what a killed one has left
    if connection:
        connection.request("rpc.stop", {})
        with contextlib.suppress(OSError):
            connection.wire.receive(None)  # the link ends with the process
        connection.wire.close()
    return was_running


def _check_room(folder: Path) -> None:
    """On a full disk the daemon cannot even log why it did not start."""
    try:
        write_atomically(trial := folder / "room", bytes(_ROOM_TO_START_BYTES))
        trial.unlink(missing_ok=True)
    except OSError as error:
        raise file_error(OSError(error.errno, error.strerror, str(folder))) from None


def _start_daemon(project: Path, greeting: dict[str, Any]) -> Connection:
    from filelock import FileLock  # neither is on the path of a warm command

    from firmhand import system

    try:
        log_file = runtime_folder(project) / LOG_FILE
        is_full = log_file.exists() and log_file.stat().st_size > _MAX_LOG_BYTES
        log = log_file.open("wb" if is_full else "ab")
    except OSError as error:
        if (failure := file_error(error)).code == "disk_full":
            raise failure from None
        raise FirmhandError(
            "daemon_failed",
            f"firmhand cannot keep its files in {project}: {error.strerror}.",
            "Run it in a project folder that you can write to.",
        ) from None
    with log, contextlib.ExitStack() as starting:
        # One client at a time: a spare daemon slows the first, and may outlive its `daemon stop`.
        with contextlib.suppress(OSError):  # the daemon's own election still holds
            starting.enter_context(FileLock(log_file.with_name(_START_LOCK), _START_TIMEOUT_S))
        if connection := connect_if_running(project, greeting):
            return connection
        deadline, log_start = Deadline(_START_TIMEOUT_S), log_file.stat().st_size
        while not deadline.passed():
            daemon = system.start_module("firmhand.daemon", str(project), cwd=project, log=log)
            threading.Thread(target=daemon.wait, daemon=True).start()
            # It ends quietly if another holds the lock; that one may be starting, or stopping.
            restart = deadline.renewed(_RESTART_S)
            while not deadline.passed() and not (daemon.returncode == 0 and restart.passed()):
                if connection := connect_if_running(project, greeting):
                    return connection
                if daemon.returncode:
                    _check_room(log_file.parent)
                    said = log_file.read_bytes()[log_start:].decode(errors="replace")
                    reason = " ".join(said.strip().splitlines()[-2:])
                    raise FirmhandError(
                        "daemon_failed", f"The daemon did not start: {reason}", changed=""
                    )
                time.sleep(_START_POLL_S)
    raise FirmhandError(
        "daemon_failed",
        f"The daemon for {project} did not answer within {_START_TIMEOUT_S:g} s.",
        f"See {log_file}; {ENDPOINT_FILE} beside it has the process id of one that hangs.",
    )
