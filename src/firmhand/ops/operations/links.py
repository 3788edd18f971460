"""connect and disconnect"""

from dataclasses import dataclass
from typing import Annotated, Literal

from firmhand.config.values import AnyCase
from firmhand.model.effects import Effect
from firmhand.model.periods import parse_period_s
from firmhand.model.probe import GENERIC_CHIP, Connection
from firmhand.ops.arguments import bad_argument, doc
from firmhand.ops.call import Target
from firmhand.ops.operations.setup import identify
from firmhand.ops.policy.request import Request
from firmhand.ops.registry import Result, operation
from firmhand.ops.typing_at import find_state

MAX_CLAIM_S = 24 * 3600


@dataclass(frozen=True)
class Connected(Result):
    probe: str | None
    chip: str | None
    core: str | None
    clock_hz: int | None
    console: str | None
    notes: list[str]

    def text(self) -> str:
        links = []
        if self.probe and self.clock_hz:
            links.append(
                f"{self.chip} ({self.core}) through {self.probe} at {self.clock_hz // 1000:,} kHz"
            )
        if self.console:
            links.append(f"the console {self.console}")
        return "\n".join([f"Connected to {' and '.join(links)}.", *self.notes])


@operation(Effect.CONTROL)
def connect(
    target: Target,
    mode: Annotated[
        Literal["attach", "under_reset"],
        AnyCase,
        doc("under_reset gets into a chip that does not answer, but wipes out any crash."),
    ] = "attach",
    *,
    claim: Annotated[
        str | None,
        doc('Keep other clients from changing it for this long, such as "15m". "0" ends that.'),
    ] = None,
) -> Connected:
    """Attach to a board and log its console, without halting or resetting it. Other calls do this
    by themselves, except after `disconnect`."""
    claim_s = None if claim is None else _claim_s(claim)
    connected = _connect(target, mode)
    if claim_s is not None:
        target.call.bench.claims.take(target.board.name, target.call.caller.name, claim_s)
    return connected


def _claim_s(text: str) -> int:
    try:
        seconds = parse_period_s(text)
    except ValueError as error:
        raise bad_argument(f"`claim` {error}.") from None
    if seconds > MAX_CLAIM_S:
        raise bad_argument(f"A claim lasts at most {MAX_CLAIM_S // 3600} hours; it can be renewed.")
    return seconds


def _connect(target: Target, mode: str) -> Connected:
    board = target.board
    if mode == "under_reset":
        mcu = target.lease()
        target.permit(Request(Effect.CONTROL, "connect under reset"), identify(board))
        board.released = False
        mcu.attach(under_reset=True)
        board.set_mark(settled=True, new_line=True)
    board.released = False
    if not board.config.has_probe and board.console:
        board.console.open()
        obstacles = find_state(target, log_in=True)
        return Connected(None, None, None, None, board.console.address, obstacles)
    connection = target.mcu.connection
    board.listen()
    notes = _caveats(connection, board.config.chip, board.config.clock_hz)
    if board.console and board.console.is_open:
        notes += find_state(target, log_in=True)
    if mode == "under_reset":
        notes.append(f"The chip was reset, and is halted: {target.mcu.halt_note}.")
    console = board.console.address if board.console and board.console.is_open else None
    return Connected(
        str(connection.probe), connection.chip, connection.core, connection.clock_hz, console, notes
    )


def _caveats(connection: Connection, chip: str | None, clock_hz: int) -> list[str]:
    notes = []
    if connection.clock_hz < clock_hz:
        notes.append(f"The chip did not answer at {clock_hz // 1000:,} kHz: check the wiring.")
    if connection.chip == GENERIC_CHIP and chip and chip.lower() != GENERIC_CHIP:
        notes.append(f"pyOCD has no exact match for {chip}, so it can be debugged but not flashed.")
    return notes


@dataclass(frozen=True)
class Disconnected(Result):
    left: str | None  # the state that the core was left in

    def text(self) -> str:
        core = f" The core was left {self.left}." if self.left else ""
        return f"The board's probe and console are free for other tools.{core}"


@operation(Effect.CONTROL)
def disconnect(target: Target) -> Disconnected:
    """Free a board's probe and console for other tools, until `connect`. The core stays running
    or halted as it is."""
    state = target.lease().state
    target.call.bench.claims.take(target.board.name, target.call.caller.name, 0)
    target.board.released = True
    target.board.let_go("disconnect")
    return Disconnected(str(state) if state else None)
