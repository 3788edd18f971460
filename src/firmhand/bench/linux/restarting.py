"""Restart a Linux board into a state, and believe only what is then seen."""

import contextlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal

from firmhand.bench.board import Board
from firmhand.bench.flasher.usb import UsbWatch
from firmhand.bench.linux.boots import console_lines
from firmhand.bench.linux.talk import CTRL_U
from firmhand.bench.linux.tracker import SETTLED, State
from firmhand.bench.switches import Switches, Wired, wired
from firmhand.config.switches import POWER, RESET
from firmhand.console.boot import BootWatcher
from firmhand.console.boot.signs import FIRMWARE_STAGES
from firmhand.journal.store import Journal
from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.text import clipped, in_quotes, printable

Method = Literal["soft", "relay", "power"]
Goal = Literal["run", "shell", "uboot", "maskrom", "recovery"]

SWITCH_OF: dict[Method, str] = {"relay": RESET, "power": POWER}
ATTEMPTS = 3
_START_S = 5.0  # by then a board that has restarted has nearly always said so
_BUTTON_S = 1.0  # at least, for the ROM to sample its button
_FAREWELL_S = 0.3  # for U-Boot's "resetting ...", which not every build prints
_POLL_S = 0.005
_COMMAND_S = 15.0
_BOOT_STAGES = frozenset([*FIRMWARE_STAGES, "autoboot", "handoff", "kernel"])
_LOGIN_ERRORS = ("login_needed", "login_refused", "password_needed", "wrong_state", "no_answer")


@dataclass(frozen=True)
class Outcome:
    verdict: Literal["confirmed", "unconfirmed", "missed", "failed"]  # a miss is tried again
    seen: str  # a clause
    method: Method = "soft"
    attempts: int = 1

    @property
    def ok(self) -> bool:
        return self.verdict in ("confirmed", "unconfirmed")


_NOT_RESTARTED = Outcome("missed", "it answers as before, and no boot was seen")


class Restarter:
    """The caller holds the board's lease, and has the permits."""

    def __init__(
        self,
        board: Board,
        switches: Switches,
        journal: Journal,
        deadline: Deadline,
        on_change: Callable[[], None],
    ) -> None:
        assert board.linux and board.console
        self._board, self._linux, self._console = board, board.linux, board.console
        self._switches, self._journal, self._deadline = switches, journal, deadline
        self._on_change = on_change
        self.look_from_now()

    def look_from_now(self) -> None:
        self._cursor, self._began_s = self._journal.cursor, time.monotonic()
        self._watcher, self._stages = BootWatcher(), set[str]()

    @property
    def has_booted(self) -> bool:
        """Whether a banner has been heard since the restart."""
        up_to = self._journal.cursor
        for line in self._journal.after(self._cursor, console_lines(self._board.name), up_to):
            self._stages.add(self._watcher.feed(line.text).stage or "")
        self._cursor = up_to
        return not self._stages.isdisjoint(_BOOT_STAGES)

    @property
    def has_reached_kernel(self) -> bool:
        return self.has_booted and not self._stages.isdisjoint(("handoff", "kernel"))

    def restart(
        self,
        method: Method,
        goal: Goal,
        timeout_s: float,
        *,
        usb: UsbWatch | None = None,
        while_stopped: Callable[[], None] | None = None,
    ) -> Outcome:
        """Each attempt may take `timeout_s`."""
        for attempt in range(1, ATTEMPTS + 1):
            self._board.listen()
            if goal in ("maskrom", "recovery"):
                outcome = self._with_button(method, goal, usb)
            elif method == "soft":
                outcome = self._softly(goal, timeout_s)
            else:
                outcome = self._by_switch(method, goal, timeout_s, while_stopped)
            while_stopped = None
            outcome = replace(outcome, method=method, attempts=attempt)
            if outcome.verdict != "missed":
                break
        return outcome

    def _wired(self, name: str) -> Wired:
        return wired(self._board.name, self._board.config, name)

    def _stop(self, method: Method, meanwhile: Callable[[], None] | None) -> contextlib.ExitStack:
        """Closing the result lets the board start."""
        switch = self._wired(SWITCH_OF[method])
        with contextlib.ExitStack() as stack:
            began_s = time.monotonic()
            stack.enter_context(self._switches.holding(switch))
            self._on_change()
            self._linux.note_power(False)
            self._switches.wait_out_pulse(switch, self._deadline)
            if meanwhile:
                meanwhile()
            self._linux.note_reset("powered on" if method == "power" else "reset by its switch")
            self._board.set_mark()
            self.look_from_now()
            self._began_s = began_s
            return stack.pop_all()

    def _by_switch(
        self, method: Method, goal: Goal, timeout_s: float, meanwhile: Callable[[], None] | None
    ) -> Outcome:
        stopped = self._stop(method, meanwhile)
        limit = self._deadline.renewed(timeout_s)
        # With bootdelay=0, U-Boot may have looked for a key before the switch has answered.
        with ThreadPoolExecutor(1) as pool:
            starting = pool.submit(stopped.close)
            self._await_boot(goal, self._deadline.renewed(min(_START_S, timeout_s)))
            starting.result()
        if not self._await_console():
            return Outcome("unconfirmed", f"its console is lost: {self._console.problem}")
        if not self.has_booted and self._answers():
            return self._without_banner(goal, limit)
        self._await_boot(goal, limit)
        return self.arrive(goal, limit)

    def _softly(self, goal: Goal, timeout_s: float) -> Outcome:
        if self._linux.state == State.BOOTING:  # after an attempt that ran past U-Boot
            self._linux.wait_for_state(SETTLED, self._deadline.renewed(timeout_s))
        self._board.set_mark(new_line=True)
        self.look_from_now()
        if refusal := self._ask_to_reboot():
            return Outcome("failed", refusal)
        self._on_change()
        limit = self._deadline.renewed(timeout_s)
        self._await_boot(goal, limit)
        if self.has_booted or self._linux.state not in SETTLED:
            return self.arrive(goal, limit)
        outcome = self._without_banner(goal, self._deadline.renewed(_COMMAND_S))
        return outcome if outcome.ok else replace(outcome, verdict="failed")

    def _ask_to_reboot(self) -> str | None:
        if self._linux.state == State.UBOOT:
            self._console.check_no_person()
            self._console.send(f"{CTRL_U}reset\r".encode())
            wait = self._deadline.renewed(_FAREWELL_S)
            while self._linux.state == State.UBOOT and not self.has_booted:
                if wait.passed():
                    self._linux.note_reset("reset from U-Boot")
                    break
                time.sleep(_POLL_S)
            return None
        try:
            ran = self._linux.run("reboot", self._deadline.renewed(_COMMAND_S))
        except FirmhandError as error:
            if error.code not in _LOGIN_ERRORS:
                raise
            return f"no shell took `reboot`: {error.seen.removesuffix('.')}"
        if ran.exit_status:
            said = clipped(printable(ran.output.decode(errors="replace").strip()), 200)
            return f"`reboot` ended with status {ran.exit_status}, saying {in_quotes(said)}"
        return None

    def _await_boot(self, goal: Goal, limit: Deadline) -> None:
        """Until a banner, or a prompt that follows a restart."""
        is_starting = False
        while not self.has_booted and not limit.passed():
            is_starting = is_starting or self._linux.state not in SETTLED
            if (is_starting and self._linux.state in SETTLED) or self._linux.tracker.is_dead:
                return
            if goal == "uboot" and self._console.is_open:
                self._linux.interrupt_autoboot(limit)
            time.sleep(_POLL_S)

    def _await_console(self) -> bool:
        """An adapter on the board itself comes and goes with its power."""
        wait = self._deadline.renewed(2 * _START_S)
        while not self._console.is_open and not wait.passed():
            time.sleep(TICK_S)
            self._board.listen()
        return self._console.is_open

    def _answers(self) -> bool:
        """Asked afresh, since a switch that is wired to nothing leaves the board as it was."""
        self._linux.reconfigure()
        state = self._linux.observe(self._deadline.renewed(_COMMAND_S))
        return state in SETTLED and not self.has_booted

    def _without_banner(self, goal: Goal, limit: Deadline) -> Outcome:
        """Some boards boot in silence, and only their uptime tells."""
        if self._linux.state == State.UBOOT or goal == "uboot":
            return _NOT_RESTARTED
        try:
            uptime = self._linux.run("cat /proc/uptime", limit).output
            is_young = float(uptime.split()[0]) < time.monotonic() - self._began_s
        except (FirmhandError, ValueError, IndexError):
            self._deadline.passed()  # raises for a cancellation
            return _NOT_RESTARTED
        return Outcome("confirmed", "its uptime began again") if is_young else _NOT_RESTARTED

    def arrive(self, goal: Goal, limit: Deadline) -> Outcome:
        """Follow a boot that has begun."""
        linux = self._linux
        if goal == "uboot":
            if linux.state == State.UBOOT or linux.interrupt_autoboot(limit):
                return Outcome("confirmed", "it booted, and is at U-Boot's prompt")
            if linux.tracker.has_heard_kernel:
                return Outcome("missed", "autoboot did not stop for `interrupt_char`")
        else:
            logs_in = goal == "shell" or self._board.config.login_user
            ends = {State.ACTIVE, State.UBOOT, *([] if logs_in else [State.LOGIN])}
            state = linux.wait_for_state(ends, limit)
            if state == State.ACTIVE:
                return Outcome("confirmed", "it booted to a shell")
            if state == State.LOGIN and not logs_in:
                return Outcome("confirmed", "it booted to its login prompt")
        if linux.state == State.UBOOT:
            return Outcome("failed", "it stopped at U-Boot's prompt")
        if not self.has_booted:
            return Outcome("failed", f"no boot was heard in {limit.seconds:g} s")
        late = f"after {limit.seconds:g} s " if limit.passed() else ""
        return Outcome("failed", f"{late}its state is {linux.describe()}")

    def _with_button(self, method: Method, goal: Goal, usb: UsbWatch | None) -> Outcome:
        button = self._wired(goal)
        with usb.watching() if usb else contextlib.nullcontext():
            with self._switches.holding(button):
                self._stop(method, None).close()
                self._deadline.sleep(max(button.config.pulse_s(goal), _BUTTON_S))
            listening = self._deadline.renewed(_START_S - _BUTTON_S)
            device = usb.await_device(self._deadline) if usb else None
        while not device and not self.has_booted and not listening.passed():
            time.sleep(TICK_S)
        has_booted, state = self.has_booted, self._linux.state
        if goal == "maskrom" and has_booted and self._stages & _BOOT_STAGES != {"rom"}:
            return Outcome("missed", "it booted as usual")
        if device or state == State.MASKROM or "download" in self._stages:
            sign = f"the USB device {device} appeared" if device else "its console says so"
            outcome = Outcome("confirmed", sign)
        elif has_booted:
            outcome = Outcome("unconfirmed", "it restarted with the button held")
        elif self._console.is_open and self._answers():
            return _NOT_RESTARTED
        else:
            outcome = Outcome("unconfirmed", "it is silent, as a board that is off would be too")
        if goal == "maskrom":
            self._linux.note_maskrom()
        return outcome
