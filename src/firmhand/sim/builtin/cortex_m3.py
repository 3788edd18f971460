"""The built-in core: runs firmware a slice at a time, in step with the host's clock."""

import time
from abc import abstractmethod

from firmhand.sim.architecture import (
    LOCKUP_PC,
    PRIVATE_BUS,
    WORD_MASK,
    Fault,
    HaltReason,
    Register,
    Vector,
)
from firmhand.sim.boards import Board
from firmhand.sim.builtin import system_control as scb
from firmhand.sim.builtin.bus import Bus, Memory
from firmhand.sim.builtin.clock import Clock, Timer
from firmhand.sim.builtin.device_access import DeviceAccess, Watching
from firmhand.sim.builtin.engine import Engine, Event, Outcome, Traps
from firmhand.sim.builtin.exceptions import EXC_RETURN_PREFIX, Exceptions, LockupError
from firmhand.sim.builtin.nvic import Nvic
from firmhand.sim.builtin.private_bus import PrivateBus
from firmhand.sim.builtin.systick import SysTick
from firmhand.sim.machine import Machine
from firmhand.sim.pins import Moment

_CYCLES_PER_INSTRUCTION = 2
_MAX_INSTRUCTIONS_PER_S = 8_000_000  # more, and timers would fall behind on a slow host
_EXCEPTION_CYCLES = 24  # the least that entering and leaving one takes
_SLICE_S = 0.001
_SLICES_TO_SETTLE = 6
_BATCH_S = 0.005
_IDLE_S = 0.05
_OUTSIDE_ACT_S = 20e-6
_MAX_LAG_S = 0.1
_BRANCH_TO_SELF = 0xE7FE
_NEVER_EXECUTABLE = (range(0x4000_0000, 0x6000_0000), range(0xA000_0000, WORD_MASK + 1))


class CortexM3(Machine):
    """A chip subclasses this, and passes a bus with its own devices attached."""

    def __init__(
        self, board: Board, bus: Bus, flash: Memory, nvic: Nvic, clock: Clock, watching: Watching
    ) -> None:
        super().__init__(board)
        self.pins = watching.pins
        self._bus = bus
        self._nvic = nvic
        self._clock = clock
        self._engine = Engine(bus, flash)
        self._registers = self._engine.registers
        self._scb = scb.SystemControl(nvic, lambda: self._registers.exception)
        self._exceptions = Exceptions(self._registers, bus, nvic, self._scb)
        systick = SysTick(nvic)
        clock.timers.append(systick)
        self._private_bus = PrivateBus(self, nvic, systick, self._scb)
        bus.attach(PRIVATE_BUS.start, self._private_bus, len(PRIVATE_BUS))
        self._devices = DeviceAccess(bus, clock, self._engine, watching)
        nvic.on_request = self._engine.stop_soon
        self._sleeping = False
        self._is_idle = False
        self._time_s = time.monotonic()
        """The host's time up to which the board has been simulated."""
        self._debug_traps = Traps()

    @abstractmethod
    def _reset_peripherals(self) -> None: ...

    @abstractmethod
    def _take_outside_input(self) -> None: ...

    @abstractmethod
    def _obey_watchdog(self) -> None: ...

    @abstractmethod
    def _timers_without_core(self) -> list[Timer]:
        """Those that go on while the core is halted or locked up."""

    @abstractmethod
    def _publish_pins(self, now: Moment) -> None: ...

    def advance(self) -> float:
        began_s = time.monotonic()
        self._time_s = max(self._time_s, began_s - _MAX_LAG_S)
        self._take_outside_input()
        if self.running:
            self._advance_with_core(began_s + _BATCH_S)
        else:
            self._advance_without_core(began_s)
        self._publish_pins(Moment(self._clock.time_ns(), self._time_s))
        now_s = time.monotonic()
        # Resting as long as it worked leaves half a core, and the lock, to others.
        return max(self._time_s + self._quiet_s() - now_s, now_s - began_s)

    def _quiet_s(self) -> float:
        """For how long nothing will happen that anybody waits for."""
        if not self.running:
            return _BATCH_S if self.pins.watched else _IDLE_S
        if self.pins.watched or not self._is_idle:
            return 0
        return self._clock.cycles_to_event(_IDLE_S) / self._clock.hz

    def _advance_with_core(self, until_s: float) -> None:
        while self.running and self._time_s < until_s and time.monotonic() < until_s:
            self._spend_slice(until_s, self._clock.cycles_to_event(_SLICE_S))
        self._get_between_events()

    def _spend_slice(self, until_s: float, cycles: int) -> bool:
        """Returns whether nothing cut it short."""
        before_ns = self._clock.time_ns()
        is_whole = self._run_slice(until_s - self._time_s, cycles)
        self._time_s += (self._clock.time_ns() - before_ns) / 1e9
        self._obey_watchdog()
        return is_whole

    def _get_between_events(self) -> None:
        """Slices end on timer events, so a debugger would find a fresh flag at every look."""
        for _ in range(_SLICES_TO_SETTLE):
            if not self.running or self._is_idle:
                return
            half_way = self._clock.cycles_to_event(_SLICE_S) // 2 + 1
            if self._spend_slice(self._time_s, half_way) and self._due() is None:
                return

    def _advance_without_core(self, now_s: float) -> None:
        while not self.running and self._time_s < now_s:
            timers = self._timers_without_core()
            cycles = self._clock.cycles_to_event(now_s - self._time_s, timers)
            self._clock.advance_only(timers, cycles)
            self._time_s += cycles / self._clock.hz
            self._obey_watchdog()
            if time.monotonic() > now_s + _BATCH_S:
                return

    def _take_a_moment(self) -> None:
        """Time stops between turns, so two acts from outside would make a pulse of no width."""
        if not self.pins.watched:
            return
        cycles = int(_OUTSIDE_ACT_S * self._clock.hz)
        self._time_s += _OUTSIDE_ACT_S
        if self.running:
            self._clock.advance(cycles)
        else:
            self._clock.advance_only(self._timers_without_core(), cycles)

    def step(self) -> None:
        """An exception that is due, or that the instruction raises, is entered and no more."""
        try:
            if not self._take_exception():
                self._devices.begin_slice(_CYCLES_PER_INSTRUCTION, _CYCLES_PER_INSTRUCTION)
                self._execute_one()
                self._devices.catch_up(_CYCLES_PER_INSTRUCTION)
                self._take_exception()
        except LockupError:
            self._registers[Register.PC] = LOCKUP_PC
        self.halt(HaltReason.REQUEST)

    def is_sleeping(self) -> bool:
        return self._sleeping

    def is_in_deep_sleep(self) -> bool:
        return self._sleeping and bool(self._scb.words[scb.SCR] & scb.SCR_SLEEPDEEP)

    def cycles(self) -> int:
        return self._clock.cycles

    def time_s(self) -> float:
        return self._clock.time_ns() / 1e9

    def read(self, address: int, size: int) -> int:
        # The debugger's reads leave SysTick's COUNTFLAG alone, but not a peripheral's flags.
        return self._bus.read(address, size, quietly=address in PRIVATE_BUS)

    def write(self, address: int, size: int, value: int) -> None:
        if (place := self._bus.locate(address, size)) and not place[0].program:
            place[0].store(place[1], value.to_bytes(size, "little"))
        else:
            self._bus.write(address, size, value)
        if self.running:
            self.wake.set()

    def peek(self, address: int, length: int) -> bytes:
        if place := self._bus.locate(address, length):
            return place[0].read(place[1], length)
        return bytes(self._bus.read(address + n, 1, quietly=True) for n in range(length))

    def poke(self, address: int, data: bytes) -> None:
        if place := self._bus.locate(address, len(data)):
            place[0].store(place[1], data)
            return
        for offset in range(0, len(data), 4):
            word = data[offset : offset + 4]
            self._bus.write_device(address + offset, len(word), int.from_bytes(word, "little"))

    def read_register(self, selector: int) -> int:
        return self._registers[selector]

    def write_register(self, selector: int, value: int) -> None:
        self._registers[selector] = value

    def traps_changed(self) -> None:
        self._debug_traps = Traps(self.debug.fpb.addresses(), self.debug.watchpoints())

    def _start(self) -> None:
        if not self.pins.watched:  # or an instrument's clock would slip at every resume
            self._time_s = time.monotonic()

    def _stop(self) -> None:
        self._sleeping = False

    def _reset(self, *, core_only: bool) -> None:
        if not core_only:
            self._reset_peripherals()
        self._private_bus.reset()
        self._exceptions.reset()

    def _fetch_reset_vector(self) -> None:
        self._exceptions.reset()

    def _run_slice(self, remaining_s: float, cycles: int) -> bool:
        try:
            self._is_idle = False
            if self._take_exception() and self.halted:
                return False
            self._is_idle = self._sleeping or self._is_spinning()
            if self._is_idle:
                pending = len(self._nvic.pending)
                self._clock.advance(self._clock.cycles_to_event(remaining_s))
                self._is_idle = len(self._nvic.pending) == pending
                return self._is_idle
            cycles_each = max(_CYCLES_PER_INSTRUCTION, self._clock.hz // _MAX_INSTRUCTIONS_PER_S)
            self._devices.begin_slice(cycles, cycles_each)
            event = self._execute(max(1, cycles // cycles_each))
            used_up = event in (Event.FINISHED, Event.HINT)
            least_cycles = 1 if event is Event.CUT_SHORT else _EXCEPTION_CYCLES
            self._devices.catch_up(cycles if used_up else least_cycles)
        except LockupError:
            self._registers[Register.PC] = LOCKUP_PC
            self.locked_up = True
            return False
        return used_up

    def _is_spinning(self) -> bool:
        pc = self._registers[Register.PC]
        return (
            self._bus.halfword(pc) == _BRANCH_TO_SELF
            and self._can_fetch(pc)
            and pc not in self._debug_traps.breakpoints
            and self._registers.thumb
            and not self._registers.in_it_block
        )

    def _most_urgent(self) -> int | None:
        return self._nvic.most_urgent(below=Vector.PENDSV if self.debug.masks_interrupts else None)

    def _due(self) -> int | None:
        vector = self._most_urgent()
        is_due = vector and self._nvic.priority_of(vector) < self._exceptions.execution_priority()
        return vector if is_due else None

    def _take_exception(self) -> bool:
        if (vector := self._most_urgent()) is None:
            return False
        priority = self._nvic.priority_of(vector)
        # PRIMASK keeps an interrupt from being taken, but not from ending a sleep.
        if self._sleeping and priority < self._exceptions.execution_priority(with_primask=False):
            self._sleeping = False
        if self._due() is None:
            return False
        self._entered(self._exceptions.enter(vector))
        return True

    def _entered(self, vector: int) -> None:
        if self.debug.catches(vector, self._scb.words[scb.CFSR]):
            self.halt(HaltReason.VECTOR_CATCH)

    def _execute_one(self) -> None:
        """Unicorn would finish an IT block, so a breakpoint holds it at the next instruction."""
        pc = self._registers[Register.PC]
        first = self._bus.halfword(pc)
        is_it = first & 0xFF00 == 0xBF00 and first & 0xF
        following = pc + (4 if first >= 0xE800 else 2)
        self._execute(1, following if is_it or self._registers.in_it_block else None)

    def _can_fetch(self, pc: int) -> bool:
        return self._bus.locate(pc, 2) is not None

    def _execute(self, count: int, fence: int | None = None) -> Event:
        pc = self._registers[Register.PC]
        if not self._can_fetch(pc):
            self._fail_fetch(pc)
            return Event.FAULT
        if not self._registers.thumb:
            self._exceptions.raise_fault(Fault.INVSTATE)
            return Event.FAULT
        ccr = self._scb.words[scb.CCR]
        traps = Traps(
            self._debug_traps.breakpoints | ({fence} if fence else set()),
            self._debug_traps.watchpoints,
            bool(ccr & scb.CCR_DIV_0_TRP),
            bool(ccr & scb.CCR_UNALIGN_TRP),
        )
        waiting = self._most_urgent()
        is_masked = waiting and self._nvic.priority_of(waiting) < self._nvic.active_priority()
        self.slices += 1
        outcome = self._engine.run(count, traps, until_unmasked=bool(is_masked))
        if not (outcome.event is Event.BREAKPOINT and self._registers[Register.PC] == fence):
            self._react(outcome)
        for watchpoint in self._engine.matched:
            self.debug.dwt.note_match(watchpoint)
            self.halt(HaltReason.WATCHPOINT)
        if self._scb.reset_requested:
            self.reset()
        return outcome.event

    def _react(self, outcome: Outcome) -> None:
        match outcome.event:
            case Event.SUPERVISOR_CALL:
                self._exceptions.raise_now(Vector.SVCALL)
            case Event.FAULT:
                self._exceptions.raise_fault(outcome.fault, outcome.address)
            case Event.WAIT_FOR_INTERRUPT:
                self._sleeping = True
            case Event.BREAKPOINT if self.debug.enabled:
                self.halt(HaltReason.BREAKPOINT)
            case Event.BREAKPOINT:
                self.debug.halt_reasons |= HaltReason.BREAKPOINT
                self._exceptions.raise_now(Vector.HARD_FAULT, scb.HFSR_DEBUGEVT)
            case Event.FETCH_FAILED:
                pc = self._registers[Register.PC]
                if pc >= EXC_RETURN_PREFIX and self._registers.exception:
                    self._return_from_exception(pc | self._registers.thumb)
                else:
                    self._fail_fetch(pc)

    def _return_from_exception(self, exc_return: int) -> None:
        if fault := self._exceptions.leave(exc_return):
            self._entered(fault)
            return
        if self._scb.words[scb.SCR] & scb.SCR_SLEEPONEXIT and not self._registers.exception:
            self._sleeping = True
        self._take_exception()  # tail-chaining

    def _fail_fetch(self, pc: int) -> None:
        forbidden = any(pc in region for region in _NEVER_EXECUTABLE)
        self._exceptions.raise_fault(Fault.IACCVIOL if forbidden else Fault.IBUSERR)
