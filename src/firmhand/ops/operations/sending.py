"""send_console"""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from firmhand.bench import waiting
from firmhand.config.values import AnyCase
from firmhand.model.effects import Effect
from firmhand.model.events import Event, Kind, Source, channel_source
from firmhand.model.groups import BOARDS
from firmhand.model.text import clipped, printable
from firmhand.ops.arguments import (
    Count,
    HexBytes,
    Seconds,
    bad_argument,
    doc,
    exactly_one,
)
from firmhand.ops.call import Target
from firmhand.ops.events import quoted
from firmhand.ops.linux.typing_at import permit_text
from firmhand.ops.mcu import monitoring
from firmhand.ops.registry import Result, operation
from firmhand.ops.waits import Expect, Waited, earlier_output, expectation, old_output, wait

MAX_SENT_BYTES = 65_536
_REPLY_S = 0.3
_REPLY_LINES = 20
_PASSWORD_PROMPT = re.compile(r"pass(word|phrase|code)|\bpin\b|token|secret", re.IGNORECASE)
_ENDINGS = {"lf": b"\n", "cr": b"\r", "crlf": b"\r\n", "none": b""}


@dataclass(frozen=True)
class Sent(Result):
    sent_bytes: int
    reply: list[Event]
    expect: Waited | None
    note: str = ""
    more_since: int | None = None  # where `timeline` finds the start of a longer reply

    @property
    def ok(self) -> bool:
        return self.expect is None or self.expect.ok

    def text(self) -> str:
        reply = [*earlier_output(self.more_since), *map(quoted, self.reply)]
        after = [self.expect.text()] if self.expect else reply
        return "\n".join([f"Sent {self.sent_bytes:,} bytes. {self.note}".strip(), *after])


@operation(Effect.WRITE, groups=BOARDS, open_world=True)
def send_console(
    target: Target,
    text: Annotated[str | None, Field(max_length=MAX_SENT_BYTES), doc("The line.")] = None,
    *,
    hex: Annotated[HexBytes | None, doc("Or raw bytes.")] = None,
    ending: Annotated[
        Literal["lf", "cr", "crlf", "none"], AnyCase, doc("Added if `text` has none.")
    ] = "lf",
    channel: Annotated[Count | None, doc("An RTT channel. Default without a console: 0.")] = None,
    expect: Expect = None,
    timeout_s: Seconds = 10,
) -> Sent:
    """Type a line or raw bytes at the board's console or RTT, and show the reply."""
    exactly_one(text=text, hex=hex)
    if text is None:
        data = bytes.fromhex(hex or "")
    else:
        data = text.encode() + (b"" if text.endswith(("\r", "\n")) else _ENDINGS[ending])
    if len(data) > MAX_SENT_BYTES:
        raise bad_argument(f"At most {MAX_SENT_BYTES:,} bytes can be sent at once.")
    board, call = target.board, target.call
    with board.floor.taken(call.deadline) as note_typed:
        wanted = _type(
            target,
            data,
            repr(text) if text is not None else f"hex {hex}",
            channel,
            expect,
            timeout_s,
        )
        note_typed()
        if wanted:
            return Sent(len(data), [], wait(target, wanted, timeout_s))
        mark, note = board.mark, old_output(board)
        target.release()
        _await_reply(target, mark)
        lines = waiting.last_lines(call.bench.journal, board, _REPLY_LINES + 1, mark)
        more_since = mark if len(lines) > _REPLY_LINES else None
        return Sent(len(data), lines[-_REPLY_LINES:], None, note, more_since)


def _type(
    target: Target,
    data: bytes,
    given: str,
    channel: int | None,
    expect: str | None,
    timeout_s: float,
) -> waiting.Wanted | None:
    board = target.board
    by_rtt = channel is not None or (
        not board.console
        and (Source.RTT in board.monitors.all or monitoring.has_unheard_rtt(target))
    )
    if by_rtt:
        monitoring.start_rtt(target)
    wanted = expectation(target, expect)
    shown = clipped(printable(given), 200)
    typed = data.decode(errors="replace")
    has_password = board.linux and board.linux.ear.redacted(typed) != typed
    if has_password or any(_PASSWORD_PROMPT.search(line.text) for line in board.unfinished()[1]):
        shown = "(hidden)"
    if by_rtt:
        _send_by_rtt(target, channel or 0, data, shown, timeout_s)
    else:
        _send_by_console(target, data, shown)
    return wanted


def _send_by_console(target: Target, data: bytes, shown: str) -> None:
    board, console = target.board, target.require_console()
    permit_text(target, data.decode(errors="replace"), f"send {shown} to the console")
    target.lease()
    console.check_no_person()  # one may have come while this call waited
    was_open = console.is_open
    console.open()
    board.set_mark(settled=not was_open, new_line=True)
    target.call.bench.journal.add(board.name, Source.CONSOLE, Kind.SENT, f"sent {shown}")
    console.send(data)


def _send_by_rtt(target: Target, number: int, data: bytes, shown: str, timeout_s: float) -> None:
    board, source = target.board, channel_source(Source.RTT, number)
    channel = monitoring.rtt_input(target, number, f"send {shown} to RTT channel {number}")
    board.listen()
    board.set_mark(new_line=True)
    target.call.bench.journal.add(board.name, source, Kind.SENT, f"sent {shown}")
    monitoring.send_rtt(target, channel, data, timeout_s)


def _await_reply(target: Target, mark: int) -> None:
    board, journal = target.board, target.call.bench.journal
    journal.wait(journal.changes, 0 if journal.cursor > mark + 1 else _REPLY_S)
    if board.console:
        board.console.settle()
    if board.monitors.all:
        target.lease()
        board.catch_up(settle=True)
        if board.mcu.state:
            target.look_again()
