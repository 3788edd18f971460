"""One client's connection: its greeting, then its calls, one at a time."""

import dataclasses
import hmac
import json
import os
import time
from collections.abc import Callable
from concurrent.futures import wait
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, PositiveInt, ValidationError

from firmhand.client.wire import ENDPOINT_FILE, TooLong, Wire, version
from firmhand.config.paths import RPC_FILE, write_atomically
from firmhand.daemon import resources
from firmhand.daemon.terminal import serve_terminal
from firmhand.model.answer import Answer
from firmhand.model.deadline import TICK_S
from firmhand.model.effects import RIGHTS
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable
from firmhand.ops.dispatcher import Dispatcher
from firmhand.ops.jobs import Job
from firmhand.ops.policy.request import Caller

_HELLO_TIMEOUT_S = 10.0
_MAX_HELLO_BYTES = 1 << 16
_RPC_CODES = {"bad_request": -32600, "unknown_operation": -32601, "bad_argument": -32602}
_OTHER_RPC_CODE = -32000
_VERSION = version()  # as it was at the start: an upgrade changes the files under us


class _Request(BaseModel):
    jsonrpc: Literal["2.0"]
    id: int | str
    method: str
    params: dict[str, Any] = {}


class _Hello(BaseModel):
    token: str
    version: str | None = None  # None from a client that only wants to stop us
    name: str = "rpc"
    folder: Path | None = None
    allow: frozenset[str] = frozenset()
    job_after_s: float | None = None
    verbose: bool = False
    pid: PositiveInt | None = None


class _Changes(BaseModel):
    since: int | None = None
    watch: list[str] = []


class _BoardText(BaseModel):
    board: str
    boot: int | None = None


def write_endpoint(path: Path, port: int, token: str) -> None:
    fields = {"format": 1, "port": port, "token": token, "pid": os.getpid()}
    write_atomically(path, json.dumps(fields).encode(), mode=0o600)


def _not_a_request() -> FirmhandError:
    return FirmhandError(
        "bad_request", "That is not a JSON-RPC 2.0 request with an id and named params."
    )


class Session:
    def __init__(
        self,
        wire: Wire,
        token: str,
        dispatcher: Dispatcher,
        stop: Callable[[], None] = lambda: None,
        guest: Caller | None = None,
    ) -> None:
        """A `guest` has those rights and no others, and speaks for no person."""
        self._guest = guest
        self._wire, self._token, self._dispatcher, self._stop = wire, token, dispatcher, stop
        self._hello: _Hello | None = None
        self._answer: str | None = None

    def serve(self) -> None:
        """Until the client leaves, which raises ConnectionError, or is turned away."""
        try:
            line = self._wire.receive(_HELLO_TIMEOUT_S, _MAX_HELLO_BYTES)
            while line is not None:
                self._handle(line)
                line = self._wire.receive(None) if self._hello else None
        except TooLong as error:
            self._send_error(
                None, FirmhandError("bad_request", f"The link is closed, since {error}.")
            )

    def _handle(self, line: bytes) -> None:
        request_id = None
        try:
            try:
                request = _Request.model_validate(json.loads(line))
            except (ValueError, RecursionError):  # a number of thousands of digits, too
                raise _not_a_request() from None
            request_id = request.id
            result = self._dispatch(request.method, request.params)
        except (ValidationError, RecursionError):
            self._send_error(request_id, _not_a_request())
        except FirmhandError as error:
            self._send_error(request_id, error)
        else:
            self._wire.send(id=request_id, result=result)

    def _send_error(self, request_id: object, error: FirmhandError) -> None:
        code = _RPC_CODES.get(error.code, _OTHER_RPC_CODE)
        self._wire.send(
            id=request_id, error={"code": code, "message": str(error), "data": error.to_json()}
        )

    def _dispatch(self, method: str, params: dict[str, Any]) -> Any:
        if self._hello is None:
            self._hello = self._greet(method, params)
            return {"version": _VERSION}
        if self._guest and method in ("rpc.stop", "rpc.answer"):
            raise FirmhandError(
                "denied",
                f"`{method}` is not for this port, which has only the rights of its opener.",
                "A person can grant more with `firmhand allow`.",
            )
        if method == "rpc.stop":
            return self._stop()
        if method == "rpc.answer":
            self._answer = str(params.get("token"))
            return None
        if method == "rpc.devices":
            return self._dispatcher.devices(params.get("board"))
        if method == "rpc.changes":
            asked = _Changes.model_validate(params)
            return resources.changes(self._dispatcher.bench, asked.since, asked.watch)
        if method == "rpc.board_text":
            of = _BoardText.model_validate(params)
            if of.boot is None:
                return resources.board_state(self._dispatcher.bench, of.board)
            return resources.boot_log(self._dispatcher.bench, of.board, of.boot)
        hello, answer, self._answer = self._hello, self._answer, None
        caller = Caller(hello.name, hello.folder, hello.allow, answer, hello.pid)
        if method == "rpc.terminal":
            return serve_terminal(self._wire, self._dispatcher, caller, params)
        if not self._guest and not self._wire.is_open():
            # It gave up while we were suspended, and may have made this very call again.
            raise ConnectionError("the client has left")
        job = self._dispatcher.start(method, params, caller)
        try:
            return dataclasses.asdict(self._follow(job, hello.job_after_s))
        finally:
            if hello.verbose and job.future.done():
                self._wire.send(method="steps", params={"operation": method, "steps": job.steps})

    def _greet(self, method: str, params: dict[str, Any]) -> _Hello:
        offered = str(params.get("token")).encode(errors="replace")
        if method != "rpc.hello" or not hmac.compare_digest(offered, self._token.encode()):
            file = RPC_FILE if self._guest else ENDPOINT_FILE
            raise FirmhandError(
                "bad_token", f"Begin with `rpc.hello` and the token in .firmhand/{file}."
            )
        hello = _Hello.model_validate(params)
        if hello.version not in (None, _VERSION):
            raise FirmhandError(
                "version_mismatch",
                f"The running daemon is firmhand {_VERSION}, and this client is {hello.version}.",
                "Run `firmhand daemon stop`, and restart any MCP client that was started before "
                "the upgrade.",
            )
        if unknown := hello.allow - set(RIGHTS):
            raise FirmhandError(
                "bad_argument",
                f"There is no right called `{min(unknown)}`.",
                f"The rights are: {', '.join(RIGHTS)}.",
            )
        if guest := self._guest:
            if beyond := hello.allow - guest.allowed:
                raise FirmhandError("denied", f"Whoever opened this port had no `{min(beyond)}`.")
            allow = hello.allow if "allow" in params else guest.allowed
            name = f"{printable(hello.name[:64])} through {guest.name}"
            return hello.model_copy(update={"allow": allow, "name": name})
        return hello

    def _follow(self, job: Job, leave_after_s: float | None) -> Answer:
        started_s, told = time.monotonic(), None
        while not wait([job.future], TICK_S).done:
            if leave_after_s is not None and time.monotonic() - started_s > leave_after_s:
                return self._dispatcher.jobs.leave(job)
            if not self._wire.is_open():
                job.cancelled.set()
                raise ConnectionError("the client has left")
            if (progress := job.progress) and progress != told:
                told = progress
                self._wire.send(method="progress", params={"stage": told[0], "fraction": told[1]})
        return job.future.result()
