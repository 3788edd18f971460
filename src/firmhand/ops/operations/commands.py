"""run_command"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from firmhand.bench.linux.talk import Ending
from firmhand.bench.linux.tracker import State
from firmhand.config.output import keep_output
from firmhand.config.values import AnyCase
from firmhand.console.shell.protocol import MAX_COMMAND_BYTES
from firmhand.model.effects import Effect
from firmhand.model.groups import LINUX
from firmhand.model.text import clipped, printable
from firmhand.ops.arguments import Seconds, bad_argument, doc
from firmhand.ops.call import Target
from firmhand.ops.linux.typing_at import permit_text, require_linux
from firmhand.ops.registry import Result, operation

_SHOWN_LINES = 200
_SHOWN_CHARACTERS = 12_000
_END_LINES = 30  # shown at each end of what is too long
_SHOWN_OF_A_LINE = 200
_SUMMARIES = {
    Ending.TIMEOUT: "timeout: the command was stopped after {timeout_s:g} s.",
    Ending.STUCK: "timeout: the command still runs after {timeout_s:g} s, and cannot be stopped.",
    Ending.CRASHED: "The board crashed during the command. `diagnose` explains the crash.",
    Ending.REBOOTED: "The board restarted, booted or shut down, so there is no exit status.",
    Ending.LOGGED_OUT: "The shell ended during the command, so there is no exit status.",
    Ending.UNCONFIRMED: "U-Boot's prompt came back without an exit status.",
}


@dataclass(frozen=True)
class CommandResult(Result):
    outcome: Ending
    summary: str
    exit_status: int | None
    output: str  # with each byte that is not UTF-8 as \xNN
    path: str | None  # of a file with the very bytes, if they are long or not text
    crash: list[str]
    notes: list[str]

    @property
    def ok(self) -> bool:
        return self.outcome == Ending.FINISHED

    def text(self) -> str:
        output = self.output.removesuffix("\n").split("\n") if self.output else []
        lines = [self.summary, *_quoted(output), *_quoted(self.crash, are_printable=True)]
        saved = [f"The output is in {self.path}."] if self.path else []
        return "\n".join([*lines, *saved, *self.notes])


def _is_long(lines: list[str]) -> bool:
    return len(lines) > _SHOWN_LINES or sum(map(len, lines)) > _SHOWN_CHARACTERS


def _quoted(lines: list[str], *, are_printable: bool = False) -> list[str]:
    shown = [f"| {line if are_printable else printable(line)}" for line in lines]
    if not _is_long(lines):
        return shown
    if (left_out := len(shown) - 2 * _END_LINES) > 0:
        shown[_END_LINES:-_END_LINES] = [f"({left_out:,} lines left out)"]
    return [clipped(line, _SHOWN_OF_A_LINE) for line in shown]


@operation(Effect.WRITE, groups=LINUX, open_world=True)
def run_command(
    target: Target,
    command: Annotated[str, Field(max_length=MAX_COMMAND_BYTES), doc("Shell or U-Boot syntax.")],
    *,
    timeout_s: Seconds = 30,
    at: Annotated[Literal["linux", "uboot"], AnyCase, doc("Where the board must be.")] = "linux",
) -> CommandResult:
    """Run a command on a Linux board, logging in if needed. Gives output and exit status. The
    directory and exports persist; stdin is empty."""
    if not command.strip() or "\0" in command:
        raise bad_argument("The command is empty, or holds a NUL character.")
    if len(command.encode()) > MAX_COMMAND_BYTES:
        raise bad_argument(f"A command can have at most {MAX_COMMAND_BYTES:,} bytes.")
    linux = require_linux(target)
    shown = clipped(printable(linux.ear.redacted(command)), 400)
    permit_text(target, command, f"run `{shown}`")
    target.lease()
    target.board.set_mark()
    ran = linux.run(
        command.replace("\r\n", "\n"),
        target.call.deadline.renewed(timeout_s),
        State.UBOOT if at == "uboot" else State.ACTIVE,
    )
    exact = linux.ear.redacted(ran.output.decode(errors="surrogateescape"))
    data = exact.encode(errors="surrogateescape")
    output = data.decode(errors="backslashreplace")
    needs_file = output != exact or "\0" in output or _is_long(output.split("\n"))
    if ran.ending == Ending.FINISHED:
        failed = " (failed)" if ran.exit_status else ""
        summary = f"exit status {ran.exit_status}{failed}{'' if output else ', no output'}"
    else:
        summary = _SUMMARIES[ran.ending].format(timeout_s=timeout_s)
    target.call.journal(f"run_command ended: {summary}")
    hidden = ["The login password in the output is hidden."] if data != ran.output else []
    path, unsaved = _saved(target, data) if needs_file else (None, [])
    return CommandResult(
        ran.ending,
        summary,
        ran.exit_status,
        output,
        path,
        ran.crash,
        [*ran.notes, *hidden, *unsaved],
    )


def _saved(target: Target, data: bytes) -> tuple[str | None, list[str]]:
    """The command has run, and an error in place of its result would have it run again."""
    call = target.call
    try:
        return call.shown(keep_output(call.bench.project, target.board.name, ".out", data)), []
    except OSError as error:
        return None, [f"The whole output could not be saved: {error.strerror}."]
