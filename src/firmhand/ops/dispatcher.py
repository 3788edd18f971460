"""Run operations on a bench: the one way in for every front end."""

import copy
import json
import logging
from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from firmhand.bench.bench import Bench
from firmhand.model.answer import Answer
from firmhand.model.deadline import Deadline
from firmhand.model.effects import Effect
from firmhand.model.errors import NOTHING_CHANGED, FirmhandError, file_error
from firmhand.model.old_names import replacement
from firmhand.model.text import printable, suggestion
from firmhand.ops.call import Call, Target, devices_of_instrument
from firmhand.ops.jobs import Job, Jobs
from firmhand.ops.mcu.attaching import identify
from firmhand.ops.mcu.confirming import reads_confirmed
from firmhand.ops.mcu.saved import Saved
from firmhand.ops.news import News
from firmhand.ops.operations import every_operation, operation_named
from firmhand.ops.policy.policy import Policy
from firmhand.ops.policy.request import Caller
from firmhand.ops.registry import Operation, Result
from firmhand.ops.servers import Servers
from firmhand.ops.subject import Live

CALL_DEADLINE_S = 600.0
# Bulky, or maybe a password.
_UNJOURNALLED = ("text", "hex", "words", "command", "login_password_env")


class Dispatcher:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.jobs = Jobs()
        self.servers = Servers(bench)
        self._policy = Policy(bench.project)
        self._news = News(bench)
        self._is_finishing = False

    @property
    def is_needed(self) -> bool:
        """Whether anything would be lost by stopping now."""
        boards = self.bench.boards.values()
        return (
            bool(self.jobs.running or self.servers.all)
            or any(board.is_needed or self.bench.claims.of(board.name) for board in boards)
            or any(each.is_needed for each in self.bench.instruments.all.values())
        )

    def call(self, name: str, /, caller: Caller | None = None, **arguments: Any) -> Answer:
        return self.start(name, arguments, caller or Caller()).future.result()

    def start(self, name: str, arguments: Mapping[str, Any], caller: Caller) -> Job:
        if not (operation := operation_named(name)):
            raise FirmhandError(
                "unknown_operation",
                f"There is no operation called `{printable(name[:80])}`.",
                replacement(name) or suggestion(name[:80], every_operation()),
            )
        parsed = operation.parse(arguments)
        self._news.meet(caller.name)
        return self.jobs.start(name, lambda job: self._run(operation, parsed, caller, job))

    def _run(
        self, operation: Operation, arguments: dict[str, Any], caller: Caller, job: Job
    ) -> Answer:
        deadline = Deadline(CALL_DEADLINE_S, job.cancelled)
        call = self._new_call(operation.name, caller, deadline, job.report)
        started = self.bench.journal.cursor
        dump = arguments.pop("dump") if operation.takes_subject else None
        if dump:
            operation = operation.on_a_dump
        try:
            self._refresh(operation)
            if dump:
                saved = Saved(call, dump, arguments.pop("board"))
                return self._answer(operation.function(saved, **arguments), call, started, saved)
            with call.held:  # or the state in the answer could be of the next client's making
                return self._answer(self._invoke(operation, arguments, call), call, started)
        except FirmhandError as error:
            if error.code == "cancelled" and self._is_finishing:
                error.seen = "The call was cancelled: the daemon was stopped, or lost .firmhand/."
                error.next_step = "The next call starts a new one."
            call.journal(f"{operation.name} failed: {error.code}: {error.seen}")
            if error.changed == NOTHING_CHANGED:
                error.changed = call.changed
            if error.code != "bad_config" and self._broken_edit:
                error = copy.copy(error)  # a board may keep it, as the reason for its state
                error.next_step = f"{error.next_step}\n{self._broken_edit}".strip()
                raise error from None
            raise
        except OSError as error:
            failure = file_error(error).after(call.changed)
            call.journal(f"{operation.name} failed: {failure.code}: {failure.seen}")
            is_on_a_device = call.target or call.instrument
            if (
                failure.changed == NOTHING_CHANGED
                and is_on_a_device
                and call.effect is not Effect.READ
            ):
                failure.changed = "`timeline` shows what had been done by then."
            raise failure from None
        except Exception as error:
            logging.exception("running %s", operation.name)
            raise FirmhandError(
                "internal_error",
                f"firmhand failed with {type(error).__name__}: {printable(str(error))}.",
                "This is a bug in firmhand; .firmhand/daemon.log has the details.",
                changed=NOTHING_CHANGED if operation.effect is Effect.READ else "",
            ) from error

    def _new_call(
        self, name: str, caller: Caller, deadline: Deadline, progress: Callable[[str, float], None]
    ) -> Call:
        return Call(
            name, caller, self.bench, self._policy, self.jobs, self.servers, deadline, progress
        )

    def reconcile(self) -> None:
        """The one step that applies an edit of the project file. It touches only what changed."""
        self.bench.refresh()
        self.servers.reconcile()

    @property
    def _broken_edit(self) -> str:
        problem = self.bench.problem
        return (
            f"An edit was not applied, and the last good settings stay. {problem.seen}"
            if problem
            else ""
        )

    def _refresh(self, operation: Operation) -> None:
        try:
            self.reconcile()
            if self.bench.problem and operation.edits_project:
                raise copy.copy(self.bench.problem)
            self._policy.notice(self.bench.config)
        except FirmhandError:
            if not operation.works_without_project:
                raise

    def _invoke(self, operation: Operation, arguments: dict[str, Any], call: Call) -> Result:
        call.effect, call.unjournalled = operation.effect, _as_text(operation, arguments)
        target = call.on(arguments.pop("board")) if operation.takes_target else None
        if not target and not operation.chooses_device:
            call.on_no_device()
        with reads_confirmed(call):
            if target and operation.takes_subject:
                return operation.function(Live(target), **arguments)
            return operation.function(target or call, **arguments)

    def _answer(
        self, result: Result, call: Call, started: int, saved: Saved | None = None
    ) -> Answer:
        if relayed := result.relayed:
            return relayed
        ok = result.ok and not call.doubt
        data = {"ok": ok, **to_jsonable_python(result)}
        lines = [result.text()]
        if call.doubt:
            data["doubt"], lines[0] = call.doubt, f"{call.doubt}\n{lines[0]}"
        if board := call.target.board if call.target else None:
            data |= {"board": board.name, "state": board.state_name}
            lines.append(self.bench.describe(board))
        if instrument := call.instrument:
            data["instrument"] = instrument.name
            lines.append(instrument.describe())
        if saved:
            data["dump"] = saved.name
            lines.append(saved.describe())
        if broken := self._broken_edit:
            data["config_problem"] = broken
            lines.insert(1, broken)
        if unstored := self.bench.journal.problem:
            data["journal_problem"] = unstored
            lines.insert(1, unstored)
        data["meanwhile"] = self._news.since_last_answer(
            call.caller.name, started, "\n".join(lines)
        )
        lines[1:1] = [f"meanwhile: {news}" for news in data["meanwhile"]]
        return Answer("\n".join(filter(None, lines)), data, ok, result.picture)

    def target_for(self, purpose: str, board: str | None, caller: Caller) -> Target:
        """For a service that is not an operation, such as a terminal."""
        self.bench.refresh()
        self._policy.notice(self.bench.config)
        call = self._new_call(purpose, caller, Deadline(CALL_DEADLINE_S), lambda *_: None)
        return call.on(board)

    def devices(self, board: str | None) -> dict[str, Any]:
        """What a standing grant for a board or an instrument is to be tied to."""
        self.bench.refresh()
        if self.bench.means_instrument(board):
            instrument = self.bench.instruments.find(board)
            with instrument.using("allow", Deadline(CALL_DEADLINE_S)):
                devices = devices_of_instrument(instrument)
        else:
            devices = identify(self.bench.board(board))
        return {"board": devices.board, "devices": devices.all}

    def finish(self) -> None:
        """Cancel what can be cancelled, and wait for the rest."""
        self._is_finishing = True
        self.servers.close_all()
        for job in (running := self.jobs.running):
            job.cancelled.set()
        for job in running:
            job.future.exception()


def _as_text(operation: Operation, arguments: Mapping[str, Any]) -> str:
    fields = operation.arguments.model_fields
    stated = [
        f"{name}={'...' if name in _UNJOURNALLED else json.dumps(value, ensure_ascii=False)}"
        for name, value in arguments.items()
        if value != fields[name].default and name != "board"
    ]
    return f"{operation.name}({', '.join(stated)})"[:500]
