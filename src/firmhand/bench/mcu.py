"""A microcontroller behind a probe: what it is seen to be doing, and its run control.

Everything here but `state` needs the board's lease.
"""

import contextlib
import time
from dataclasses import dataclass, replace

from firmhand.bench.elves import Elves
from firmhand.bench.identified import Identified
from firmhand.bench.live import CachedMemory, LiveStop
from firmhand.bench.probe_link import ProbeLink
from firmhand.bench.watchdogs import WatchdogFreeze
from firmhand.firmware.faults import look_for_crash
from firmhand.journal.store import Journal
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.events import Kind, Source
from firmhand.model.probe import Connection, CoreStatus, Probe, ResetMethod

_SECOND_LOOK_S = 0.02  # a handler that recovers from its fault has returned by then
_LOOKS_TO_RECOVER = 4  # interrupts still run after a failed assert, and hide it from a sample
_LOCKED_UP = "lockup"


@dataclass(frozen=True)
class RunState:
    run: str  # as in CoreStatus
    crash: str | None = None
    where: str = ""  # of a halted core

    @property
    def name(self) -> str:
        if self.run == "halted":
            return "halted"
        return "crashed" if self.crash else "in_reset" if self.run == "in_reset" else "running"

    def __str__(self) -> str:
        if self.run == "halted":
            return f"halted {self.where}" + (", after a crash" if self.crash else "")
        if self.crash:
            return f"crashed, in {self.crash}"
        return {"sleeping": "running (asleep just now)", "in_reset": "held in reset"}.get(
            self.run, "running"
        )


class Mcu:
    def __init__(
        self, board: str, chip: str, link: ProbeLink, elves: Elves, journal: Journal
    ) -> None:
        self.link = link
        self.elves = elves
        self.state: RunState | None = None  # None while no probe is held
        self.halt_note = ""
        self.our_last_reset = journal.cursor
        self._board, self._journal = board, journal
        self._freeze = WatchdogFreeze(chip)
        self._stop: LiveStop | None = None
        self._identified: Identified | None = None
        self._known_crash: str | None = None
        self._healthy_looks = 0

    @property
    def probe(self) -> Probe:
        assert self.link.probe, "attach first"
        return self.link.probe

    @property
    def connection(self) -> Connection:
        assert self.link.connection, "attach first"
        return self.link.connection

    def attach(self, *, under_reset: bool = False) -> RunState:
        if under_reset:
            self.detach("to connect under reset")
        if self.link.probe is None:
            self.link.open(under_reset=under_reset)
            self._forget()
        if self._stop:
            self._stop.forget_memory()  # DMA goes on while the core is halted
        state = self.observe()
        if under_reset:
            self.halt_note = self._freeze.apply(self.probe)
        return state

    def detach(self, why: str) -> None:
        if self.link.probe and self.state and self.state.run != "halted":
            with contextlib.suppress(FirmhandError):
                self._freeze.undo(self.probe)
        self.state = None
        self.link.close(why)

    def drop_if_lost(self, error: FirmhandError) -> None:
        if self.link.probe and not self.link.probe.alive:
            self.state = None
            self.link.lost(error)

    def firmware(self) -> Identified:
        candidates = self.elves.candidates()
        if self._identified is None or self._identified.candidates is not candidates:
            self._identified = Identified(self.elves, candidates, CachedMemory(self.probe))
        return self._identified

    @property
    def firmware_summary(self) -> str:
        return self._identified.summary if self._identified and self.state else ""

    def stopped(self) -> LiveStop:
        if self._stop is None:
            crashed = self.state and self.state.crash
            raise FirmhandError(
                "target_running",
                f"{self._board} is {self.state}, and only a halted core shows its registers.",
                "Call `diagnose`, which halts a crashed core."
                if crashed
                else "Call `halt` first, if stopping it is safe.",
            )
        return self._stop

    def observe(self) -> RunState:
        """Look without disturbing, and journal whatever the target has done by itself."""
        status = self._status()
        before = self.state
        if status.run != "halted":
            self._stop = None
            state = RunState(status.run, self._running_crash(status))
        elif self._stop is None or before is None:
            state = self._look_at_halt()
            if before:
                self._note(Kind.STOP, f"the core stopped by itself {state.where}")
        else:
            state = before
        return self._settle(state)

    def sample_pc(self, times: int) -> list[int]:
        samples = (self._status().sampled_pc for _ in range(times))
        return [pc for pc in samples if pc is not None]

    def _status(self) -> CoreStatus:
        status = self.probe.status()
        if status.was_reset and self.state:
            self._forget()
            self._note(Kind.RESET, "the chip was reset, and not by firmhand")
        return status

    def halt(self) -> RunState:
        if self._stop is None:
            self.probe.halt()
            self.halt_note = self._freeze.apply(self.probe)
            state = self._settle(self._look_at_halt())
            self._note(Kind.RUN, f"halted {state.where}")
        else:
            self.halt_note = self._freeze.apply(self.probe)
        assert self.state
        return self.state

    def resume(self) -> RunState:
        if self._stop is not None:
            self._freeze.undo(self.probe)
            self._note(Kind.RUN, "running")
            self._stop, self.state = None, RunState("running", self._known_crash)
            self.probe.resume()
        return self.observe()

    def reset_and_halt(self, method: ResetMethod = "system") -> RunState:
        self.probe.reset_and_halt(method)
        self._forget()
        self._note(Kind.RUN, f"{method} reset")
        self.our_last_reset = self._journal.cursor
        self.halt_note = self._freeze.apply(self.probe)
        return self._settle(self._look_at_halt())

    def write_register(self, name: str, value: int) -> None:
        self.stopped()
        self.probe.write_register(name, value)
        self._settle(self._look_at_halt())

    def memory_changed(self) -> None:
        self._identified = None
        if self._stop:
            self._stop.forget_memory()

    def _forget(self) -> None:
        self._stop = self._identified = self._known_crash = None

    def _settle(self, state: RunState) -> RunState:
        is_new = state.crash and not self._known_crash
        self.state, self._known_crash = state, state.crash
        if is_new:
            self._note(Kind.FAULT, f"crashed, in {state.crash}")
        return state

    def _look_at_halt(self) -> RunState:
        self._stop = stop = LiveStop(self.probe, self.connection.registers)
        pc = stop.register("pc") or 0
        firmware = self.firmware()
        firmware.confirm_code(stop, [pc])
        place = firmware.program.place(pc)
        state = RunState("halted", where=f"{'in' if place.function else 'at'} {place}")
        if self._known_crash == _LOCKED_UP:  # halting ends a lockup, and leaves no sign of it
            return replace(state, crash=_LOCKED_UP)
        with contextlib.suppress(Unreadable):
            return replace(state, crash=look_for_crash(stop, firmware.program, pc))
        return state

    def _running_crash(self, status: CoreStatus) -> str | None:
        crash = self._crash_in(status)
        if crash and not self._known_crash:
            time.sleep(_SECOND_LOOK_S)
            second = self._status()
            if second.was_reset:
                self._note(Kind.FAULT, f"crashed, in {crash}, and was reset straight after")
            crash = self._crash_in(second)
        self._healthy_looks = 0 if crash else self._healthy_looks + 1
        return crash or (self._known_crash if self._healthy_looks < _LOOKS_TO_RECOVER else None)

    def _crash_in(self, status: CoreStatus) -> str | None:
        if status.run == "locked_up":
            return _LOCKED_UP
        if status.run == "in_reset":
            return None
        memory = CachedMemory(self.probe)
        firmware = self.firmware()
        try:
            crash = look_for_crash(memory, firmware.program, status.sampled_pc)
            sample = [] if status.sampled_pc is None else [status.sampled_pc]
            if crash and not self._known_crash and not firmware.confirm_code(memory, sample):
                return look_for_crash(memory, firmware.program, status.sampled_pc)
        except Unreadable:
            return None
        return crash

    def _note(self, kind: Kind, text: str) -> None:
        self._journal.add(self._board, Source.CORE, kind, text)
