"""What an operation is handed: the call it serves, and the board it works on."""

import contextlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from firmhand.bench.bench import Bench
from firmhand.bench.board import Board
from firmhand.bench.console import Console
from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.mcu.mcu import Mcu
from firmhand.config.paths import shown
from firmhand.config.project import BoardConfig
from firmhand.model.deadline import Deadline
from firmhand.model.effects import Effect
from firmhand.model.errors import NOTHING_CHANGED, FirmhandError
from firmhand.model.events import Kind, Source
from firmhand.model.probe import Probe
from firmhand.model.steps import timed
from firmhand.model.text import printable
from firmhand.model.typing_slips import typed_path
from firmhand.ops.jobs import Jobs
from firmhand.ops.policy.policy import Policy
from firmhand.ops.policy.request import Caller, Devices, Request
from firmhand.ops.servers import Servers


@dataclass
class Call:
    operation: str
    caller: Caller
    bench: Bench
    policy: Policy
    jobs: Jobs
    servers: Servers
    deadline: Deadline
    progress: Callable[[str, float], None]
    held: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    granted: set[str] = field(default_factory=set)
    changed: str = NOTHING_CHANGED  # what an error from here on has to admit
    doubt: str = ""  # why the answer cannot be relied on
    target: "Target | None" = None  # the board whose state ends the answer
    instrument: Instrument | None = None  # or the instrument
    effect: Effect = Effect.READ
    unjournalled: str = ""  # the call in words, until it is known which device it is on

    def report(self, stage: str, fraction: float) -> None:
        """Only long calls report, so this is also where monitors get their turn."""
        self.progress(stage, fraction)
        if self.target:
            self.target.board.share_probe()

    def path(self, text: str) -> Path:
        base = self.caller.folder or self.bench.project
        return (base / typed_path(text)).resolve()

    def shown(self, path: Path) -> str:
        return shown(path, self.bench.project)

    def on(self, board: str | None) -> "Target":
        self.target = Target(self, self.bench.board(board))
        self.target.board.place.use()
        self._begin(devices_of(self.target.board))
        return self.target

    def at(
        self, name: str | None, able: Callable[[Instrument], bool] = lambda instrument: True
    ) -> Instrument:
        self.instrument = self.bench.instruments.find(name, able)
        self._begin(devices_of_instrument(self.instrument))
        return self.instrument

    def on_no_device(self) -> None:
        self._begin(None)

    def _begin(self, devices: Devices | None) -> None:
        if self.effect is not Effect.READ:
            if devices:
                self.bench.claims.check(devices.board, self.caller.name, self.operation)
            self.policy.check_effect(self.effect, devices, self.caller)
        if text := self.unjournalled:
            self.unjournalled = ""
            self.journal(text)

    def journal(self, text: str) -> None:
        if self.effect is not Effect.READ:
            device = self.target.board if self.target else self.instrument
            name = device.name if device else ""
            self.bench.journal.add(name, Source.OPERATION, Kind.CALL, printable(text))


def devices_of_instrument(instrument: Instrument, feeds: Iterable[str] = ()) -> Devices:
    identity = None
    if can := instrument.capabilities:
        # Limits are only as right as the dialect, so a grant does not outlive an edit of it.
        identity = can.identity + (
            f", by your dialect {can.own_dialect}," if can.own_dialect else ""
        )
    return Devices(
        instrument.name,
        BoardConfig(),
        None,
        instrument.config.identity,
        identity,
        frozenset(feeds),
    )


def devices_of(board: Board) -> Devices:
    connection = board.mcu.link.connection
    return Devices(board.name, board.config, connection.probe.id if connection else None)


def application_start(call: Call, board: Board, *, moved: bool = False) -> int | None:
    """The last ELF of a board's list is its application."""
    last = [
        c for c in board.mcu.elves.candidates().configured if (c.name,) == board.config.elf[-1:]
    ]
    configured = last[0].fingerprint.start if last else None
    return call.policy.application_start(devices_of(board), configured, moved=moved)


class Target:
    """Links open on first use, and the board's lease is then held until the call ends."""

    def __init__(self, call: Call, board: Board) -> None:
        self.call = call
        self.board = board
        self._leased = self._attached = self._may_change = False

    def lease(self, *, even_if_cancelled: bool = False) -> Mcu:
        if not self._leased:
            deadline = Deadline(math.inf) if even_if_cancelled else self.call.deadline
            with timed("waiting for the board"):
                self.call.held.enter_context(self.board.lease(self.call.operation, deadline))
            self._leased, self.board.mcu.last_move = True, ""
            self.call.held.callback(self._admit_move)
        return self.board.mcu

    def _admit_move(self) -> None:
        if self._may_change and self.call.changed == NOTHING_CHANGED:
            self.call.changed = self.board.mcu.last_move or NOTHING_CHANGED

    def release(self) -> None:
        """Before a wait, so that polling and other callers can go on."""
        self.call.held.close()
        self._leased = self._attached = False

    @property
    def mcu(self) -> Mcu:
        board = self.board
        board.place.check()
        if not self._attached:
            self.require_probe()
            # Opening a local port can reset the board, so merely looking leaves it shut.
            board.listen(even_local=False)
            try:
                self.lease().attach()
            except FirmhandError as error:
                if board.is_powered_off:
                    error.next_step = "Its power was switched off: `set_switch` switches it on."
                raise
            self._attached = True
        return board.mcu

    @property
    def attached_probe(self) -> Probe | None:
        """If this call has the use of it already."""
        return self.board.mcu.link.probe if self._attached else None

    def require_probe(self) -> None:
        self.board.check_not_released()
        if not self.board.config.has_probe:
            self._blame_place("probe")
            raise FirmhandError(
                "no_probe",
                f"{self.board.name} has no `chip` or `probe` in firmhand.toml.",
                'Set them with `configure`; chip = "cortex_m" suits any core.',
            )

    def require_console(self) -> Console:
        self.board.check_not_released()
        if self.board.console is None:
            self._blame_place("console")
            raise FirmhandError(
                "no_console",
                f"{self.board.name} has no `console` in firmhand.toml, so it cannot be heard.",
                'Set it with `configure`; `discover` with kind="ports" lists the serial ports.',
            )
        return self.board.console

    def _blame_place(self, link: str) -> None:
        if why := self.board.place.wiring.lacks.get(link):
            next_step = "Correct firmhand.toml, or tell whoever runs the farm."
            raise FirmhandError(f"no_{link}", why, next_step)

    @timed("checking the policy")
    def permit(self, request: Request, devices: Devices | None = None) -> None:
        """Raises unless the policy allows it. Comes before the call's first change."""
        call = self.call
        call.deadline.check()
        self.board.place.check()
        if not request.by_console:  # a person may take the terminal of a claimed board
            call.bench.claims.check(
                self.board.name, call.caller.name, call.operation, changing=True
            )
        call.policy.check(request, devices or devices_of(self.board), call.caller, call.granted)
        self._may_change = True

    def permit_programs(self, texts: list[str]) -> None:
        """Before `permit`: a yes to this is remembered, so its question comes only once."""
        self.call.policy.check_programs(texts, devices_of(self.board), self.call.caller)

    def control(self, action: str) -> Mcu:
        """The core, for stopping or starting it."""
        mcu = self.mcu
        self.permit(Request(Effect.CONTROL, action))
        return mcu

    def run(self) -> None:
        """Start the core, having made sure that its first words are heard."""
        self.board.listen()
        self.board.set_mark()
        self.mcu.resume()
        self.look_again()

    def run_from_reset(self) -> None:
        self.board.listen()
        self.board.set_mark(settled=True, new_line=True)
        self.mcu.resume()
        self.look_again()

    def look_again(self) -> None:
        """After a change that has been made. Firmware that sleeps or takes over the debug pins cuts
        the link, which is news and not a failure of the call."""
        try:
            self.board.mcu.observe()
            self.board.mcu.has_missed_a_reset()
        except FirmhandError as error:
            self.board.mcu.drop_if_lost(error)
            self._attached = False
