"""A microcontroller behind a probe: what it is seen to be doing, and its run control.

Everything here but `state` needs the board's lease.
"""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from firmhand.bench.elves import Elves
from firmhand.bench.flash.rescue import Rescue
from firmhand.bench.flash.unfinished import UnfinishedFlash
from firmhand.bench.identified import Identified
from firmhand.bench.mcu.arming import Arming
from firmhand.bench.mcu.breakpoints import Breakpoint, Breakpoints
from firmhand.bench.mcu.causes import Cause, Judge
from firmhand.bench.mcu.crash_watch import CrashWatch
from firmhand.bench.mcu.guarded_probe import GuardedProbe
from firmhand.bench.mcu.leftovers import Leftovers
from firmhand.bench.mcu.live import CachedMemory, LiveStop
from firmhand.bench.mcu.probe_link import ProbeLink
from firmhand.bench.mcu.run_state import RunState
from firmhand.bench.mcu.watchdogs import WatchdogFreeze
from firmhand.firmware.thumb.code import Code
from firmhand.journal.store import Journal
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind, Source
from firmhand.model.memory import Segment, Span
from firmhand.model.probe import Ability, Connection, CoreStatus, ResetMethod
from firmhand.model.traps import Stepped

_ASKED_FOR = Cause("halt", "request")
_ATTACHED = Cause("halt", "attaching, unless it was halted before")
_OUR_RESET = Cause("reset", "our reset")
_UNFROZEN = "this back end cannot freeze watchdogs, so one that runs may reset the chip"


class Mcu:
    def __init__(
        self, board: str, chip: str, link: ProbeLink, elves: Elves, journal: Journal, runtime: Path
    ) -> None:
        self.link = link
        self.elves = elves
        self.breakpoints = Breakpoints()
        self.state: RunState | None = None  # None while no probe is held
        self.cause = _ASKED_FOR  # of the latest halt
        self.observed_s = 0.0
        self.halt_note = ""
        self.last_move = ""  # of the core by us, for an error to admit
        self.unfinished_flash = UnfinishedFlash(runtime, board)
        self.rescue = Rescue(runtime, board)
        self.resets = 0  # ours and the chip's own
        self.save_output: Callable[[], None] = lambda: None  # what the firmware logs in RAM
        self.our_last_reset = journal.cursor
        self.before_flash: tuple[Segment, ...] = ()  # RAM as the previous build left it
        self.is_watched_since_reset = False  # and has seen no reset but ours
        self._board, self.chip, self._journal, self.runtime = board, chip, journal, runtime
        self._crashes = CrashWatch(self.firmware, self._note_crash)
        self._stop: LiveStop | None = None
        self._identified: Identified | None = None

    @property
    def probe(self) -> GuardedProbe:
        assert self.link.probe, "attach first"
        return self.link.probe

    @property
    def connection(self) -> Connection:
        assert self.link.connection, "attach first"
        return self.link.connection

    @property
    def is_halted(self) -> bool:
        return self.state is not None and self.state.run == "halted"

    def can(self, ability: Ability) -> bool:
        return ability not in self.connection.lacks

    def require_readable(self) -> None:
        if not self.is_halted:
            self.connection.require(Ability.READ_RUNNING)

    @property
    def halt_needs_link(self) -> bool:
        """Whether letting go would start the core."""
        return self.is_halted and not self.can(Ability.KEEP_HALT)

    @property
    def has_left_traps(self) -> bool:
        """In a chip whose link was lost."""
        return self.link.probe is None and self.link.connection is not None and self.arming.is_armed

    @property
    def is_at_our_reset(self) -> bool:
        """Nothing has run yet, so RAM holds what an earlier run or a flash algorithm left there."""
        return self.is_halted and self.cause is _OUR_RESET

    def attach(self, *, under_reset: bool = False, may_halt: bool = False) -> RunState:
        if under_reset:
            self.detach("to connect under reset")
        if self.link.probe:
            if self._stop:
                self._stop.forget_memory()  # DMA goes on while the core is halted
            return self.observe()
        began_s = time.monotonic()
        probe = self.link.open(under_reset=under_reset, may_halt=may_halt)
        leftovers = Leftovers(self.runtime, self.connection.probe.id)
        self.arming = Arming(probe, self.connection, leftovers)
        self._freeze = WatchdogFreeze(self.chip, leftovers)
        self._stop = self._identified = None
        self._crashes.doubt()
        self.is_watched_since_reset = False
        if under_reset:
            return self._after_reset("connected under reset", began_s)
        state = self.observe()
        if self.link.attaching_halts and self.is_halted:
            self.cause = _ATTACHED if self.cause.reason == "unknown" else self.cause
            self.freeze()
        self.arm()
        return state

    def detach(self, why: str) -> None:
        if self.link.probe and self.state:
            with contextlib.suppress(FirmhandError):
                if self.breakpoints.all or self.can(Ability.ARM_RUNNING):
                    with self._able_to_arm():
                        self.arming.disarm()
                kept, self.breakpoints = self.breakpoints, Breakpoints()
                try:
                    if kept.all:
                        self.outrun_removed()
                finally:
                    self.breakpoints = kept
                if self.state.run != "halted" or self.halt_needs_link:
                    self._freeze.undo(self.probe.unguarded)
            if self.halt_needs_link:
                why += f"; {self.connection.lacks[Ability.KEEP_HALT]}"
        self.state = None
        self.link.close(why)

    def drop_if_lost(self, error: FirmhandError) -> None:
        if self.link.probe and not self.link.probe.alive:
            self.state = None
            self.link.lost(error)

    def firmware(self) -> Identified:
        candidates, memory = self.elves.candidates(), CachedMemory(self.probe)
        if self._identified is None or self._identified.candidates is not candidates:
            in_full = bool(self.unfinished_flash)
            self._identified = Identified(self.elves, candidates, memory, in_full=in_full)
            if in_full:
                self._settle_unfinished_flash(self._identified)
        else:
            self._identified.check_undecided(memory)
        return self._identified

    def _settle_unfinished_flash(self, firmware: Identified) -> None:
        """A whole image may have come from another tool since."""
        if not self.rescue.path.exists():
            whole = [span for each in firmware.held for span in each.fingerprint.spans]
            self.unfinished_flash.settle(lambda span: any(map(span.overlap, whole)))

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
        looked_s = time.monotonic()
        status = self.look()
        if status.run != "halted":
            self._stop = None
            is_due = self.state and (status.was_reset or self.breakpoints.after_copy)
            if is_due and self.breakpoints.all and self.can(Ability.ARM_RUNNING):
                self.arm()
            if self.can(Ability.READ_RUNNING):
                crash = self._crashes.of_running(self.probe, status, self.look)
                self.state = RunState(status.run, crash)
            else:
                self.state = RunState(status.run, is_unseen=True)
        elif self._stop is None and not self.take_stop(status):
            self.resume(quietly=True)
        assert self.state
        self.observed_s = looked_s
        return self.state

    def has_missed_a_reset(self) -> bool:
        """Since it last looked, if anything was read. Raises if the link has failed meanwhile."""
        # Where a back end does not notice resets, one shows only in that the core runs again.
        goes_unnoticed = self.is_halted and not self.can(Ability.NOTICE_RESETS)
        if self.state is None or (self.probe.is_confirmed and not goes_unnoticed):
            return False
        was_halted, status = self.is_halted, self.look()
        if has_missed := status.was_reset or (was_halted and status.run != "halted"):
            self.observe()
        return has_missed

    def take_stop(self, status: CoreStatus, *, even_unknown: bool = True) -> bool:
        """Work out why the core has halted by itself. False if nobody wants it to stay so.

        Until that is decided `state` is left alone, since others read it without the lease.
        """
        was_seen = self.state is not None
        self._take_registers()
        self.cause = _ASKED_FOR
        table, pc = self.breakpoints, self.stopped().register("pc") or 0
        if table.after_copy and pc in table.after_copy.addresses:
            self.arming.stop_awaiting_copy(table)
            if not table.at(pc):
                return False
        cause = self.judge().cause(status)
        self.probe.confirm()  # a condition may have been judged by garbage
        if cause is None or (cause.reason == "unknown" and not even_unknown):
            return False
        state = self.announce_halt(cause)
        if was_seen and cause.reason != "arrived":
            self._note(Kind.STOP, f"stopped {state.where} for {cause.summary}")
        return True

    def start_watching(self, watch: Breakpoint) -> None:
        """On a running core a value is the old one only if it was read while armed and unhit."""
        watch.look(self.probe)
        if self._stop is None and self.look().run == "halted":
            watch.content = None

    def outrun_removed(self) -> None:
        """A breakpoint can catch a running core in the instant before it is removed."""
        if self._stop is None and (status := self.look()).run == "halted":
            is_trapped = status.stopped_by != "request"
            if not self.take_stop(status, even_unknown=not is_trapped):
                self.resume(quietly=True)

    def judge(self) -> Judge:
        return Judge(self.stopped(), self.firmware().program, self.breakpoints, self.arming)

    def look_at_halt(self, cause: Cause) -> RunState:
        self._take_registers()
        return self.announce_halt(cause)

    def _take_registers(self) -> None:
        self.arming.lift()
        self._stop, stop = None, LiveStop(self.probe, self.connection.registers)
        self.firmware().confirm_code(stop, [stop.register("pc") or 0])
        self._stop = stop

    def announce_halt(self, cause: Cause) -> RunState:
        stop = self.stopped()
        self.cause = cause
        self.breakpoints.is_before_copy |= cause.reason == "reset"
        running = self.firmware().program.activations(stop.register("pc") or 0)
        place = running[min(cause.unentered, len(running) - 1)].place
        where = f"{'in' if place.function else 'at'} {place}"
        self.state = RunState("halted", self._crashes.of_halted(stop), where)
        return self.state

    def sample_pc(self) -> int | None:
        return self.look().sampled_pc

    def look(self) -> CoreStatus:
        """The only way to the probe's status, which tells of each reset just once."""
        status = self.probe.status()
        if status.was_reset and self.state:
            self._forget()
            self.is_watched_since_reset = False
            self._note(Kind.RESET, "the chip was reset, and not by firmhand")
        return status

    def halt(self) -> None:
        if self._stop is None:
            self.probe.halt()
            self.last_move = "The core was halted."
            self.look()  # a reset before the halt is no reason to doubt what is read after it
        self.freeze()
        if self._stop is None:
            self._note(Kind.RUN, f"halted {self.look_at_halt(_ASKED_FOR).where}")

    def freeze(self) -> None:
        can_write = self.can(Ability.WRITE_DEVICES)
        self.halt_note = self._freeze.apply(self.probe.unguarded) if can_write else _UNFROZEN

    def resume(self, *, quietly: bool = False) -> None:
        if (stop := self._stop) is None:
            return
        pc = stop.register("pc") or 0
        self._follow()
        if not self.skip_bkpt() and self.breakpoints.at(pc) and self.cause.reason != "reset":
            stepped = self.step_instruction()
            if stepped.stopped_by != "request" and self.take_stop(self.look()):
                return
        for each in self.breakpoints.in_force:
            each.look(self.probe)
        self._stop, self.state = None, RunState("running", self._crashes.crash)
        self._arm()
        if not quietly:
            self._note(Kind.RUN, "running")
        self.probe.resume()
        self.last_move = "The core was started."

    def skip_bkpt(self) -> bool:
        """A BKPT of the firmware's own would halt the core again, for ever."""
        stop = self.stopped()
        instruction = Code(stop, self.firmware().program).at(stop.register("pc") or 0)
        if not instruction or instruction.operation != "bkpt" or self.cause.reason != "bkpt":
            return False
        self.probe.write_register("pc", instruction.end)
        return True

    def step_instruction(self) -> Stepped:
        """With interrupts held off. Until `look_at_halt`, `stopped` is out of date."""
        self.arming.arm(self.breakpoints.in_force, code=False)
        stepped = self.probe.step()
        self.last_move = "The core was stepped."
        return stepped

    def _follow(self) -> None:
        self.breakpoints.follow(self.firmware(), CachedMemory(self.probe))
        self.arming.set_aside_surplus(self.breakpoints)

    def arm(self) -> None:
        """Bring the core into line with the breakpoints."""
        with self._able_to_arm():
            self._arm()

    @contextlib.contextmanager
    def _able_to_arm(self) -> Iterator[None]:
        """Only for a call that has been allowed to have the core stop, or that withdraws that."""
        if self.can(Ability.ARM_RUNNING) or self._stop or self.look().run == "halted":
            yield
            return
        self.probe.halt()
        self._note(Kind.RUN, "halted for a moment, to change its breakpoints")
        try:
            yield
        finally:
            if self.probe.alive and self.look().stopped_by == "request":
                self.probe.resume()

    def _arm(self) -> None:
        self._follow()
        in_force = self.breakpoints.in_force
        if in_force:
            self.freeze()  # a watchdog would not wait for us to notice the stop
        elif self._stop is None and self.can(Ability.WRITE_DEVICES):
            self._freeze.undo(self.probe.unguarded)
        in_ram = self.arming.arm(in_force)
        if self._stop is None:
            self.arming.put_in_ram(self.breakpoints, in_ram, self.firmware().program)

    def reset_and_halt(self, method: ResetMethod = "system") -> RunState:
        if method == "hardware":
            self.connection.require(Ability.HARDWARE_RESET)
        if not self.can(Ability.ARM_RUNNING):
            self.probe.halt()
        self.arming.disarm()  # a flash algorithm may follow, and must meet none of them
        self.save_output()
        began_s = time.monotonic()
        with self.arming.lent_for_a_reset():
            self.probe.reset_and_halt(method)
        self.last_move = "The chip was reset, and halted."
        self.save_output()  # RAM usually outlives the reset, with what was logged just now
        return self._after_reset(f"{method} reset", began_s)

    def _after_reset(self, how: str, began_s: float) -> RunState:
        self._forget()
        self._note(Kind.RUN, how, began_s)
        self.our_last_reset = self._journal.cursor
        self.is_watched_since_reset = self.can(Ability.NOTICE_RESETS)
        self.freeze()
        return self.look_at_halt(_OUR_RESET)

    def write_register(self, name: str, value: int) -> None:
        self.stopped()
        self.probe.write_register(name, value)
        self.look_at_halt(self.cause)

    def memory_changed(self, spans: Sequence[Span]) -> None:
        built = [span for each in self.elves.candidates().found for span in each.fingerprint.spans]
        if any(span.overlap(other) for span in spans for other in built):
            self._identified = None
        if self._stop:
            self._stop.forget_memory()

    def _forget(self) -> None:
        self.resets += 1
        self._stop = self._identified = None
        self._crashes.forget()

    def _note_crash(self, text: str) -> None:
        self.probe.confirm()
        self._note(Kind.FAULT, text)

    def _note(self, kind: Kind, text: str, since_s: float = 0.0) -> None:
        # What the core did by itself happened at some time since it was last looked at.
        since_s = since_s if kind == Kind.RUN else self.observed_s
        lag_s = time.monotonic() - since_s if since_s else None
        self._journal.add(self._board, Source.CORE, kind, text, lag_s)
