"""Call operations, and pass their questions to a person."""

import functools
import math
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from firmhand.client.catalogue import operations
from firmhand.client.connection import Connection, OnProgress, connect
from firmhand.config.paths import find_project
from firmhand.model.answer import Answer
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.word_lists import words_in


class Question(FirmhandError):
    """A refusal that a person's yes would lift."""

    def __init__(self, refusal: FirmhandError) -> None:
        super().__init__(refusal.code, refusal.seen, refusal.next_step)
        self.text: str = refusal.details["question"]
        self.token: str = refusal.details["token"]


def declined() -> FirmhandError:
    return FirmhandError(
        "permission_denied", "The user did not allow it.", "Do not try again unless they ask."
    )


class Client:
    """Each operation is a method: `client.read_memory(at="0x20000000", length=16).data`.

    Safe to share between threads.
    """

    def __init__(
        self,
        project: Path | str = ".",
        *,
        allow: Iterable[str] = (),
        ask: Callable[[str], bool] | None = None,
        name: str | None = None,
        job_after_s: float | None = None,
        verbose: bool = False,
        folder: Path | str | None = None,
    ) -> None:
        """`project` is any folder inside the project. Relative paths start there, or at `folder`.

        `allow` grants rights for this client alone, and `ask` puts a question to a person. With
        `job_after_s`, a longer call returns a job for `wait_for`. `verbose` writes each call's
        steps to standard error. Clients of one `name` share their claims and their news.
        """
        self.project = find_project(Path(project))
        self._ask = ask
        self._greeting = {
            "name": name or f"client {os.getpid()}-{os.urandom(2).hex()}",
            "pid": None if name else os.getpid(),  # nobody else could ever end its claims
            "folder": str(Path(folder or project).resolve()),
            "allow": words_in([allow] if isinstance(allow, str) else allow),
            "job_after_s": job_after_s,
            "verbose": verbose,
        }
        self._idle: list[Connection] = []

    def __getattr__(self, name: str) -> Callable[..., Answer]:
        if name not in operations():
            raise AttributeError(name)
        return functools.partial(self.call, name)

    def call(self, operation: str, /, **arguments: Any) -> Answer:
        return self.run(operation, arguments)

    def run(
        self, operation: str, arguments: Mapping[str, Any], on_progress: OnProgress | None = None
    ) -> Answer:
        yes = None
        while True:
            try:
                return self.attempt(operation, arguments, yes, on_progress)
            except Question as question:
                if self._ask is None:
                    raise
                if not self._ask(question.text):
                    raise declined() from None
                yes = question.token

    def attempt(
        self,
        operation: str,
        arguments: Mapping[str, Any],
        yes: str | None = None,
        on_progress: OnProgress | None = None,
        cancelled: threading.Event | None = None,
    ) -> Answer:
        """One try, for a front end that asks in its own way. `yes` is a `Question`'s token."""
        params = {name: _plain(value) for name, value in arguments.items()}
        return Answer(**self.request(operation, params, yes, on_progress, cancelled))

    def request(
        self,
        method: str,
        params: dict[str, Any],
        yes: str | None = None,
        on_progress: OnProgress | None = None,
        cancelled: threading.Event | None = None,
    ) -> Any:
        connection, reusable = self._take_connection(), False
        try:
            if yes:
                connection.request("rpc.answer", {"token": yes})
            deadline = Deadline(math.inf, cancelled) if cancelled else None
            result = connection.request(method, params, on_progress, deadline)
            reusable = True
            return result
        except FirmhandError as error:
            reusable = error.code not in ("cancelled", "daemon_lost", "daemon_hung")
            raise (Question(error) if "question" in error.details else error) from None
        finally:
            if reusable:
                self._idle.append(connection)
            else:
                connection.wire.close()  # which cancels the call

    def _take_connection(self) -> Connection:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return connect(self.project, self._greeting)
            if connection.wire.is_open():
                return connection
            connection.wire.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().wire.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
