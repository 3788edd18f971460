"""Continue and step for GDB, and tell it why the core has stopped."""

import math
from collections import Counter
from dataclasses import dataclass

from firmhand.bench.mcu.mcu import Mcu
from firmhand.bench.mcu.stepping import Stepper
from firmhand.bench.mcu.stop_report import report_stop
from firmhand.daemon.gdb.link import Link
from firmhand.daemon.gdb.seat import Seat, for_a_person
from firmhand.daemon.gdb.threads import Threads
from firmhand.daemon.gdb.traps import Trap, Traps
from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind
from firmhand.model.memory import Span
from firmhand.ops.call import Target

NO_SIGNAL, SIGINT, SIGTRAP, SIGSEGV = 0, 2, 5, 11
_WATCH_NAMES = {"write": "watch", "read": "rwatch", "access": "awatch"}
_FIRST_LOOK_S = 0.002
_RECONNECT_S = 1.0
_STEPS_IN_A_TURN = 32
_VISITS_OF_A_LOOP = 2
_RESETS_TOLD = 5


@dataclass(frozen=True)
class Stop:
    signal: int = SIGTRAP
    watch: Trap | None = None


class Runner:
    def __init__(self, link: Link, seat: Seat, threads: Threads, traps: Traps) -> None:
        self._link, self._seat, self._threads, self._traps = link, seat, threads, traps
        self._was_crashed = False
        self._resets = self._resets_told = 0

    def stop_reply(self, stop: Stop) -> bytes:
        self._threads.chosen = self._threads.on_core  # GDB takes that for granted
        watch = stop.watch
        detail = f"{_WATCH_NAMES[watch.on]}:{watch.span.start:x};" if watch and watch.span else ""
        return f"T{stop.signal:02x}{detail}thread:{self._threads.on_core:x};".encode()

    def resume(self) -> bytes:
        return self._move(None, None)

    def step(self, thread: int | None, within: Span | None = None) -> bytes:
        """One instruction, or until the PC leaves a range."""
        return self._move(thread, within or Span(0, 0))

    def lift_traps(self) -> None:
        """Whatever has become of the link or the project file."""
        if self._traps.are_placed:
            with self._seat.board.lease(self._seat.name, Deadline(math.inf)) as mcu:
                self._traps.lift(mcu)

    def speak(self) -> None:
        for line in self._seat.take_untold():
            self._link.print(line)

    def _move(self, thread: int | None, within: Span | None) -> bytes:
        self.speak()
        try:
            if self._link.is_interrupted():
                stop = self._interrupt()
            elif within is None:
                stop = self._run()
            else:
                stop = self._step(thread, within)
        except FirmhandError as error:
            self._seat.tell(self._seat.refused(error))
            stop = Stop(NO_SIGNAL)
        finally:
            self.lift_traps()
        self.speak()
        return self.stop_reply(stop)

    def _run(self, goal: Trap | None = None) -> Stop:
        with self._seat.turn() as target:
            mcu = target.mcu
            self._resets, self._resets_told = mcu.resets, 0
            self._was_crashed = bool(mcu.state and mcu.state.crash)
            try:
                self._seat.permit(target, "start the core")
            except FirmhandError as error:
                if mcu.is_halted:
                    self._threads.follow(mcu)
                    raise
                self._seat.tell(for_a_person(error))
                self._seat.tell("Waiting for the core to stop, without GDB's breakpoints.")
            else:
                if mcu.is_halted and self._traps.breaks_at(mcu.stopped().register("pc")):
                    return Stop()  # GDB itself steps off a breakpoint that it means to pass
                self._start(target, goal)
        return self._wait()

    def _start(self, target: Target, goal: Trap | None) -> None:
        mcu = target.mcu
        self._traps.place(mcu, [*self._traps.for_a_run(mcu), *([goal] if goal else [])])
        self._before_moving(target)
        self._seat.diary.moved("running")
        if mcu.is_halted:
            mcu.resume(quietly=True)
        else:
            mcu.arm()

    def _before_moving(self, target: Target) -> None:
        self._seat.has_moved = True
        target.board.listen()
        target.board.set_mark()

    def _wait(self) -> Stop:
        wait_s, is_lost = _FIRST_LOOK_S, False
        while not self._link.is_interrupted(wait_s):
            try:
                with self._seat.turn() as target:
                    if stop := self._look(target):
                        return stop
                wait_s, is_lost = min(2 * wait_s, TICK_S), False
            except FirmhandError as error:
                if not is_lost:  # firmware that sleeps deeply cuts the link, and comes back
                    self._seat.tell(f"{error.seen} Trying again, until Ctrl-C.")
                wait_s, is_lost = _RECONNECT_S, True
            self._seat.diary.tick()
            self.speak()
        return self._interrupt()

    def _look(self, target: Target) -> Stop | None:
        mcu = target.mcu
        if mcu.resets != self._resets:
            self._resets, self._resets_told = mcu.resets, self._resets_told + 1
            if self._resets_told <= _RESETS_TOLD and not mcu.is_halted:
                self._seat.tell("The chip was reset. `monitor catch reset` stops it there.")
        crash = mcu.state and mcu.state.crash
        self._was_crashed &= bool(crash)
        if crash and not self._was_crashed and not mcu.is_halted:
            self._was_crashed = True
            try:
                self._seat.permit(target, "halt the core").halt()
            except FirmhandError as error:
                self._seat.tell(f"The core has {mcu.state}. {for_a_person(error)}")
                return None
            self._threads.follow(mcu)
            return self._stopped(mcu, has_crashed=True)
        if not mcu.is_halted:
            return None
        self._threads.follow(mcu)
        return self._stopped(mcu)

    def _interrupt(self) -> Stop:
        """GDB gets its prompt back even where it may not halt the core."""
        with self._seat.turn() as target:
            mcu = target.mcu
            if not mcu.is_halted:
                try:
                    self._seat.permit(target, "halt the core").halt()
                except FirmhandError as error:
                    self._seat.tell(f"{self._seat.refused(error)} The core runs on.")
            self._threads.follow(mcu)
            self._seat.diary.moved(f"interrupted; the core is {mcu.state}")
        return Stop(SIGINT)

    def _step(self, thread: int | None, within: Span) -> Stop:
        with self._seat.turn() as target:
            if self._threads.is_on_core(target.mcu, thread):
                outcome = self._step_through(target, within)
                self._threads.stay(target.mcu)
            else:  # a task cannot be put on the core, so its step begins when its turn comes
                task = self._threads.context(target.mcu, thread)
                outcome = Trap.in_code([task.register("pc") or 0], task.register("sp"))
            is_waiting = thread not in (None, self._threads.on_core)
        if isinstance(outcome, Stop):
            return outcome
        self.lift_traps()
        stop = self._run(outcome)
        if is_waiting and outcome.hits and self._threads.on_core == thread:
            self.lift_traps()
            return self._step(thread, within)
        return stop

    def _step_through(self, target: Target, within: Span) -> Stop | Trap:
        """Gives the ways out of a loop, which may be long or be waiting for an interrupt."""
        mcu = self._seat.permit(target, "step the core")
        mcu.halt()
        self._traps.place(mcu, self._traps.watches)
        self._before_moving(target)
        stepper = Stepper(mcu, target.call.deadline)
        visits: Counter[int] = Counter()
        for _ in range(_STEPS_IN_A_TURN):
            stepper.step("instruction", 1)
            pc = mcu.stopped().register("pc") or 0
            if mcu.cause.reason not in ("step", "breakpoint"):
                return self._stopped(mcu)
            if pc not in within or self._traps.breaks_at(pc):
                break
            visits[pc] += 1
            if visits[pc] == _VISITS_OF_A_LOOP and (
                exits := stepper.exits(within.__contains__, into=True)
            ):
                goal = Trap.in_code(exits, mcu.stopped().register("sp"))
                wanted = [*mcu.breakpoints.in_force, *self._traps.for_a_run(mcu), goal]
                if pc not in exits and mcu.arming.has_room(wanted):
                    return goal
        self._seat.diary.moved(f"stepped; the core is {mcu.state}")
        return Stop()

    def _stopped(self, mcu: Mcu, *, has_crashed: bool = False) -> Stop:
        cause = mcu.cause
        is_news = has_crashed or cause.reason == "arrived"  # the board journals all other stops
        self._seat.diary.moved(f"the core is {mcu.state}", Kind.STOP if is_news else Kind.RUN)
        if has_crashed or cause.reason == "fault":
            fault = report_stop(mcu).fault
            self._seat.tell(fault.text() if fault else f"The core is {mcu.state}.")
            return Stop(SIGSEGV)
        if cause.reason == "arrived":
            return Stop()
        watch = next((each for each in self._traps.watches if each.hits), None)
        if watch and cause.reason == "watchpoint":
            return Stop(watch=watch)
        whose = ", which is not one of GDB's" if cause.breakpoint else ""
        self._seat.tell(f"Stopped for {cause.summary}{whose}.")
        return Stop()
