"""One board: its links, its lease, and what is done for it between calls."""

import contextlib
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from firmhand import system
from firmhand.bench.console import Console
from firmhand.bench.elves import Elves
from firmhand.bench.farm.holds import Holds
from firmhand.bench.farm.place import Place
from firmhand.bench.floor import Floor
from firmhand.bench.lease import Lease
from firmhand.bench.left_free import left_free, still_disconnected
from firmhand.bench.linux.board import LinuxBoard
from firmhand.bench.mcu.mcu import Mcu
from firmhand.bench.mcu.probe_link import ProbeLink
from firmhand.bench.monitors.group import Monitors
from firmhand.bench.poller import Poller
from firmhand.bench.svds import Svds
from firmhand.config.paths import runtime_folder
from firmhand.config.project import BoardConfig
from firmhand.journal.store import Journal
from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Event

_POLL_S = 0.25
_CONDITION_POLL_S = 0.002
_REATTACH_S = 2.0
_PROBE_KEYS = {"chip", "backend", "probe", "wire", "clock_hz", "core", "pack", "flm", "ram"}
_LINE_KEYS = {"login_prompt", "shell_prompt", "uboot_prompt", "crash_patterns"}


class Board:
    def __init__(
        self,
        name: str,
        config: BoardConfig,
        journal: Journal,
        project: Path,
        idle_s: float,
        holds: Holds,
    ) -> None:
        self.name = name
        self.place = Place(name, config, holds, journal, self._rewire)
        self.config = self.place.wiring.config  # the project file's, with what a place exports
        # By `disconnect`, until `connect`. A farm's place waits for that anyway.
        self.is_disconnected = not config.place and name in left_free(project)
        self._rewiring = threading.Lock()
        self.mark = journal.cursor  # where `wait_for` looks back to
        self.answered_line: tuple[int, Event | None] = (0, None)
        self._journal, self._project, self._idle_s = journal, project, idle_s
        self.svds = Svds(project, lambda: self.config)
        self.monitors = Monitors(name, journal)
        self.mcu = self._new_mcu()
        self.console = self._new_console()
        self.linux = self._new_linux()
        self.floor = Floor()
        self._lease = Lease()
        self._used_s = -float("inf")
        self._watchers: list[object] = []
        self._is_outdated = self.is_powered_off = False
        self._poller = Poller(self, self._lease)
        self._poller.start()

    def _new_mcu(self) -> Mcu:
        link = ProbeLink(self.name, self.config, self._journal, self._project, self.svds)
        elves = Elves(self.name, self.config, self._project)
        mcu = Mcu(
            self.name,
            self.config.chip or "",
            link,
            elves,
            self._journal,
            runtime_folder(self._project),
        )
        mcu.save_output = lambda: self.monitors.catch_up(mcu)
        return mcu

    def _new_console(self) -> Console | None:
        if not self.config.console:
            return None
        config, check = self.config, self.place.check
        return Console(self.name, self.config.console, config, self._journal, self._project, check)

    def _new_linux(self) -> LinuxBoard | None:
        if not self.console:
            return None
        self.console.interpreter = None
        if not self.config.is_linux:
            return None
        return LinuxBoard(self.name, self.console, lambda: self.config, self._journal)

    @property
    def busy_with(self) -> str | None:
        return self._lease.purpose

    @property
    def released(self) -> bool:
        return self.is_disconnected or self.place.is_missing

    def reconfigure(self, config: BoardConfig) -> None:
        self.place.stated = config
        self._rewire()

    def _rewire(self) -> None:
        with self._rewiring:
            self._apply(self.place.wiring.config)
            if self.place.is_missing:
                self.is_powered_off = False  # that is now for others to switch

    def _apply(self, config: BoardConfig) -> None:
        """Touch only the links whose settings have changed."""
        before = self.config
        changed = {key for key, value in config if value != getattr(before, key)}
        self.config = config
        was_listening = self.console is not None and self.console.is_open
        if changed & {"console", "baud"}:
            if self.console:
                self.console.close()
            self.console = self._new_console()
        if changed & {"console", "baud"} or config.is_linux != before.is_linux:
            self.linux = self._new_linux()
        elif self.linux and changed & _LINE_KEYS:
            self.linux.reconfigure()
        if was_listening:
            self.listen()
        if changed & _PROBE_KEYS or config.has_probe != before.has_probe:
            self._is_outdated = True  # the lease may be held by a flash, or by a probe that hangs
            self._poller.wake()
        if changed & {"elf", "image"}:
            self.mcu.elves = Elves(self.name, config, self._project)

    def note_power(self, on: bool) -> None:
        """We have switched it, so nothing that was known of it still holds."""
        if self.config.has_probe and (self.is_powered_off or not on):
            self._is_outdated = True
            self._poller.wake()
        self.is_powered_off = not on
        if self.linux and on:
            self.linux.note_reset("power on")
        elif self.linux:
            self.linux.note_power(False)

    @property
    def state_name(self) -> str:
        if self.place.is_missing:
            return "disconnected"
        if self.linux:
            return str(self.linux.state)
        state = None if self._is_outdated else self.mcu.state
        if self.is_powered_off and not state:
            return "off"
        return state.name if state else "disconnected" if self.config.has_probe else "unknown"

    def describe(self) -> str:
        state, problem = self.mcu.state, self.mcu.link.problem
        if self._is_outdated:
            state = problem = None
        if self.place.is_missing:
            parts = []
        elif self.released:
            parts = ["disconnected, until `connect`"]
        elif self.linux:
            parts = [self.linux.describe(), f"its core is {state}" if state else ""]
        elif state:
            parts = [str(state), self.mcu.firmware_summary]
        elif self.is_powered_off:
            parts = ["its power is switched off"]
        elif not self.config.has_probe:
            parts = ["console open" if self.console and self.console.is_open else "not connected"]
        else:
            parts = [f"disconnected ({problem.code})" if problem else "probe not in use"]
            parts += ["`connect` attaches, which halts it"] * self.mcu.link.attaching_halts
        if self.console and self.console.is_behind:
            parts.append("its console prints faster than it is logged")
        if self.console and self.console.problem and not self.released:
            parts.append(f"no console: {self.console.problem.removesuffix('.')}")
        parts += [str(self.mcu.unfinished_flash or ""), self.place.describe()]
        return f"{self.name}: {'; '.join(filter(None, parts))}"

    def check_not_released(self) -> None:
        self.place.check()
        if self.released:
            raise still_disconnected(self.name)

    def listen(self, *, even_local: bool = True) -> None:
        """Start logging the console. A failure shows in `describe`, and stops nothing else."""
        console = self.console
        if console and not self.released and (even_local or not console.is_local):
            with contextlib.suppress(FirmhandError):
                console.open()

    def listen_harmlessly(self) -> str:
        """For a question about the past, which no reset may spoil. Says why it is not heard."""
        console = self.console
        if not console or console.is_open or self.released:
            return ""
        if console.is_local and system.has_modem_lines(console.address):
            why = console.problem or (
                f"opening {console.address} raises DTR, which resets some boards."
            )
            return f"The console of {self.name} is not being logged: {why} `connect` opens it."
        self.listen()
        console.settle()
        return ""

    def set_mark(self, *, settled: bool = False, new_line: bool = False) -> None:
        """What the board says from here on is its answer to what is about to be done."""
        self.catch_up(settle=settled)
        if new_line:
            self.monitors.log.finish_lines()
        if self.console and settled:
            self.console.settle()
        if self.console and new_line:
            self.console.finish_line()
        self.mark = self._journal.cursor

    def unfinished(self) -> tuple[int, list[Event]]:
        """The journal's cursor and the lines after it, taken together so that none is missed."""
        log = self.monitors.log
        with log.lock:
            head, line = self.console.unfinished() if self.console else (self._journal.cursor, None)
            lines = [*filter(None, [line]), *log.unfinished()]
        return head, sorted(lines, key=lambda each: each.time)

    def catch_up(self, *, settle: bool = False) -> None:
        """Journal all that the monitors can get, if the caller holds the lease."""
        if self._holds_probe:
            self.monitors.catch_up(self.mcu, settle=settle)

    def share_probe(self) -> None:
        """Give the monitors their turn amid a long call. A halted core has nothing new to say."""
        if self._holds_probe and not self.mcu.is_halted:
            self.monitors.poll(self.mcu)

    @property
    def _holds_probe(self) -> bool:
        return self._lease.is_mine and self.mcu.state is not None

    @contextlib.contextmanager
    def lease(self, purpose: str, deadline: Deadline) -> Iterator[Mcu]:
        if not self._lease.take(purpose, deadline.passed):
            raise FirmhandError(
                "board_busy",
                f"{self.name} is still busy with `{self.busy_with or 'polling'}`.",
                "Call again when `status` shows that it has finished.",
            )
        try:
            self._renew_mcu()
            try:
                self.share_probe()  # or calls that follow each other closely would starve them
            except FirmhandError as error:
                self.mcu.drop_if_lost(error)
            yield self.mcu
        except FirmhandError as error:
            self.mcu.drop_if_lost(error)
            raise
        finally:
            self._used_s = time.monotonic()
            self._lease.release()

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Have the probe attached if it can be, and polled often, without waiting for either."""
        self._watchers.append(watcher := object())
        self._poller.wake()
        try:
            yield
        finally:
            self._watchers.remove(watcher)

    @property
    def is_attaching(self) -> bool:
        """Whether a watcher can expect the state to be known shortly."""
        return (
            (self.mcu.state is None or self._is_outdated)
            and self.config.has_probe
            and not self.released
            and time.monotonic() - self._poller.failed_s > _REATTACH_S
        )

    @property
    def _is_watched(self) -> bool:
        return bool(self._watchers or self.mcu.breakpoints.all)

    @property
    def monitors_due_in_s(self) -> float:
        return self.monitors.due_in_s if self.mcu.state else float("inf")

    @property
    def look_interval_s(self) -> float:
        if (
            self.mcu.state
            and not self.mcu.is_halted
            and any(each.condition for each in self.mcu.breakpoints.all)
        ):
            return _CONDITION_POLL_S  # the core stands still until its condition has been checked
        return TICK_S if self._is_watched else _POLL_S

    def _renew_mcu(self) -> None:
        if self._is_outdated:
            self._is_outdated = False
            self._detach("its settings or its power have changed")
            breakpoints, self.mcu = self.mcu.breakpoints, self._new_mcu()
            self.mcu.breakpoints = breakpoints
        elif self.mcu.state:
            self.is_powered_off = False  # somebody else has switched it on

    @property
    def is_needed(self) -> bool:
        return self._has_work or self.place.is_held

    @property
    def _has_work(self) -> bool:
        """Between calls."""
        work = self.mcu.breakpoints.all or self.monitors.all or self.mcu.halt_needs_link
        return bool(work) and not self.released

    def poll(self, *, look: bool) -> None:
        self._renew_mcu()
        if why := self.place.due:
            self.place.give_back(why, is_news=True)
        elif why := self.place.idle_for(has_work=self._has_work):
            self.let_go(why, is_news=True)
        is_wanted = self._is_watched or self._has_work
        if self.mcu.link.probe is None:
            if is_wanted and self.is_attaching:
                self._used_s = time.monotonic()
                self.mcu.attach()
        elif (
            is_wanted
            or self.mcu.link.attaching_halts
            or time.monotonic() - self._used_s < self._idle_s
        ):
            if self.mcu.state:
                self.monitors.poll(self.mcu)  # first, so that last words come before their crash
            if look:
                self.mcu.observe()
        else:
            self._detach("idle")

    def poll_failed(self, error: FirmhandError) -> None:
        self.mcu.drop_if_lost(error)

    def _detach(self, why: str) -> None:
        if self.place.was_lost and self.config.place:
            self.mcu.state = None  # or tidying up would write to somebody else's board
            why = "its place was lost"
        self.monitors.let_go(self.mcu)
        self.mcu.detach(why)

    def let_go(self, why: str, *, is_news: bool = False) -> None:
        """The caller holds the lease."""
        try:
            self._detach(why)
            if self.console:
                self.console.close()
        finally:
            self.place.give_back(why, is_news=is_news)

    def close(self, why: str, wait_s: float | None = None) -> None:
        """The polling thread lets go, once any call in progress has ended."""
        self.is_disconnected = True
        self.place.call_off(for_good=True)
        self._poller.close(why, wait_s)
