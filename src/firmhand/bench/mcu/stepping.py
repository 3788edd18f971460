"""Step a halted core by instruction, by line, over calls, or out of a function."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from firmhand.bench.mcu.breakpoints import Breakpoint
from firmhand.bench.mcu.causes import Cause
from firmhand.bench.mcu.live import CachedMemory
from firmhand.bench.mcu.mcu import Mcu
from firmhand.firmware import scb
from firmhand.firmware.code_places import after_prologue, rows_in, starts_function
from firmhand.firmware.program import Place
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.instruction import Instruction
from firmhand.firmware.unwind import unwind
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Span

By = Literal["instruction", "line", "over", "out"]

_POLL_S = 0.005
_VISITS_OF_A_LOOP = 3
_MAX_LINE_INSTRUCTIONS = 2000
_STEPPED = Cause("step", "the end of the step")


class _Interrupted(Exception):
    """Something else has stopped the core first, and `mcu.cause` says what."""


@contextlib.contextmanager
def temporary(mcu: Mcu, goal: Breakpoint) -> Iterator[None]:
    """The caller holds the lease at both ends."""
    mcu.arming.check([*mcu.breakpoints.in_force, goal])
    mcu.breakpoints.all.append(goal)
    try:
        yield
    finally:
        mcu.breakpoints.all.remove(goal)
        if mcu.link.probe and mcu.link.probe.alive:
            mcu.arm()
            mcu.outrun_removed()


@dataclass(frozen=True)
class _Position:
    """The functions that are running at an address, inlined ones too, from the outermost in."""

    owners: tuple[object, ...]
    places: tuple[Place, ...]

    def line(self, level: int) -> tuple[str | None, int | None]:
        return self.places[level].file, self.places[level].line

    def shared_with(self, other: "_Position") -> int:
        pairs = zip(self.owners, other.owners, strict=False)
        return next(
            (n for n, (a, b) in enumerate(pairs) if a != b),
            min(map(len, (self.owners, other.owners))),
        )


class Stepper:
    def __init__(self, mcu: Mcu, deadline: Deadline) -> None:
        self.passed: list[Place] = []
        self._mcu, self._deadline = mcu, deadline
        self._program = mcu.firmware().program
        self._code = Code(CachedMemory(mcu.probe), self._program)
        self._unentered = mcu.cause.unentered
        self._is_current = True  # whether `mcu.stopped()` still tells the truth
        self._read_position()

    def step(self, by: By, count: int) -> int:
        """Returns how many steps were completed. The core ends halted, whatever happens."""
        self._mcu.freeze()
        moves = {
            "instruction": self._by_instruction,
            "line": lambda: self._by_line(into=True),
            "over": lambda: self._by_line(into=False),
            "out": self._out,
        }
        done = 0
        try:
            while done < count:
                moves[by]()
                done += 1
                self._note_place(self._position(self._pc).places[-1 - self._unentered])
        except _Interrupted:
            return done
        finally:
            if self._mcu.link.probe and self._mcu.link.probe.alive:
                self._mcu.halt()
                self._refresh()
        self._mcu.announce_halt(replace(_STEPPED, unentered=self._unentered))
        return done

    def _note_place(self, place: Place) -> None:
        if not self.passed or str(self.passed[-1]) != str(place):
            self.passed.append(place)

    def _read_position(self) -> None:
        stop = self._mcu.stopped()
        self._pc, self._sp = stop.register("pc") or 0, stop.register("sp") or 0
        self._exception = (stop.register("xpsr") or 0) & scb.EXCEPTION_NUMBER

    def _refresh(self) -> None:
        if not self._is_current:
            self._mcu.look_at_halt(_STEPPED)
            self._is_current = True

    def _position(self, pc: int) -> _Position:
        found = self._program.activations(pc)[::-1]
        owners = tuple(each.scopes[0] if each.scopes else each.place.function for each in found)
        return _Position(owners, tuple(each.place for each in found))

    def _end(self, cause: Cause) -> _Interrupted:
        self._refresh()
        self._mcu.announce_halt(cause)
        return _Interrupted()

    def _timed_out(self) -> _Interrupted:
        return self._end(
            Cause(
                "timeout", f"a timeout: the step had not ended after {self._deadline.seconds:g} s"
            )
        )

    def _by_instruction(self) -> None:
        self._unentered = 0
        self._single()

    def _single(self) -> None:
        mcu = self._mcu
        if self._deadline.passed():
            raise self._timed_out()
        if self._is_current and mcu.skip_bkpt():
            self._pc, self._is_current = self._pc + 2, False
            return
        self._is_current = False
        stepped = mcu.step_instruction()
        before, self._exception = self._exception, stepped.exception
        self._pc, self._sp = stepped.pc, stepped.sp
        if stepped.stopped_by != "request" and mcu.take_stop(mcu.look()):
            self._is_current = True
            raise _Interrupted
        if stepped.exception in scb.FAULTS and stepped.exception != before:
            raise self._end(Cause("fault", scb.exception_name(stepped.exception)))
        if mcu.breakpoints.at(self._pc):
            self._refresh()
            if cause := mcu.judge().breakpoint():
                raise self._end(cause)

    def _run_to(self, addresses: Sequence[int], sp: int | None) -> None:
        """At full speed, with interrupts on."""
        mcu = self._mcu
        self._refresh()
        with temporary(mcu, Breakpoint("execute", sp=sp, addresses=tuple(addresses))):
            mcu.resume(quietly=True)
            was_crashed = mcu.state and mcu.state.crash
            while (state := mcu.observe()).run != "halted":
                crashed = state.crash and not was_crashed
                if crashed or self._deadline.passed():
                    mcu.halt()
                    raise (
                        self._end(Cause("fault", f"a crash, in {state.crash}"))
                        if crashed
                        else self._timed_out()
                    )
                mcu.save_output()  # it may be waiting for room to log
                time.sleep(_POLL_S)
        if mcu.cause.reason != "arrived":
            raise _Interrupted
        self._read_position()

    def _advance(self, *, into: bool) -> bool:
        """One instruction, or one whole call. True if it has gone into a function."""
        instruction = self._code.at(self._pc)
        is_call = instruction is not None and (
            instruction.is_call or instruction.operation == "svc"
        )
        if instruction and is_call and not into:
            self._run_to([instruction.end], self._sp)
            return False
        function, sp = self._code.function_at(self._pc), self._sp
        self._single()
        if instruction is None or self._pc == instruction.end:
            return False
        is_tail_call = starts_function(self._code, self._pc) and not (
            function and self._pc in function
        )
        if not is_call and not is_tail_call:
            return False
        while self._code.is_glue(self._pc):
            self._single()
        if into and self._program.place(self._pc).line:
            body = after_prologue(self._code, self._pc)
            while self._pc < body:
                self._single()
            return True
        if is_call:
            self._run_to([instruction.end], sp)
        else:
            self._finish()
        return False

    def _finish(self) -> None:
        self._refresh()
        unwound = unwind(self._mcu.stopped(), self._program)
        ours = unwound.frames[0].call
        caller = next(
            (f.call for f in unwound.frames if f.call is not ours and not f.call.tail_call), None
        )
        if caller is None or caller.guessed or caller.pc is None:
            raise FirmhandError(
                "no_caller",
                f"It is not known where {self._program.place(self._pc).name} returns to: "
                f"{'its caller is only a guess' if caller else unwound.ended}.",
                'Use `resume` with `until`, or step with by="instruction".',
            )
        self._run_to([caller.pc], caller.sp)

    def _out(self) -> None:
        start = self._position(self._pc)
        level, self._unentered = len(start.owners) - 1 - self._unentered, 0
        if level == 0:
            self._finish()
            return
        visits: dict[int, int] = {}

        def is_inside(pc: int) -> bool:
            return self._position(pc).shared_with(start) > level

        while is_inside(self._pc):
            if not self._leave_loop(visits, is_inside, into=False):
                self._advance(into=False)

    def _by_line(self, *, into: bool) -> None:
        start = self._position(self._pc)
        level = len(start.owners) - 1 - self._unentered
        if into and self._unentered:
            self._unentered -= 1
            return
        self._unentered = 0
        if not start.places[level].line:
            self._finish()
            start = self._position(self._pc - 1)
            level = len(start.owners) - 1
            if not start.places[level].line or self._statements_at(self._pc):
                return
        line = start.line(level)
        # An optimiser may put a line's first instruction well after the mark that begins it.
        begun = {mark for mark in self._statements_at(self._pc) if mark > (line[1] or 0)}
        visits: dict[int, int] = {}

        def is_on_line(pc: int) -> bool:
            here = self._position(pc)
            deeper = into and len(here.owners) > level + 1
            return here.shared_with(start) > level and here.line(level) == line and not deeper

        while self._leave_loop(visits, is_on_line, into=into) or not self._advance(into=into):
            here = self._position(self._pc)
            if not (shared := here.shared_with(start)):  # it has returned
                start = self._position(self._pc - 1)
                level = len(start.owners) - 1
                line, shared = start.line(level), here.shared_with(start)
                if not shared or not any(place.line for place in here.places):
                    return
            now = min(level, shared - 1)
            deeper = len(here.owners) - 1 - now
            if not here.places[now].line:
                continue
            is_new = now < level or here.line(now) != line
            begun |= (marks := self._statements_at(self._pc))
            if (marks or here.places[now].line in begun) and (is_new or (into and deeper)):
                self._unentered = 0 if into else deeper
                return
            if is_new and not rows_in(self._program, Span.at(self._pc, 1)):
                start, level, line = here, now, here.line(now)  # the middle of another line

    def _statements_at(self, pc: int) -> set[int]:
        return {
            row.line
            for row in rows_in(self._program, Span.at(pc, 1))
            if row.is_statement and row.line
        }

    def _leave_loop(
        self, visits: dict[int, int], is_inside: Callable[[int], bool], *, into: bool
    ) -> bool:
        """Run a loop at full speed: it may be long, or wait for an interrupt."""
        visits[self._pc] = visits.get(self._pc, 0) + 1
        if visits[self._pc] != _VISITS_OF_A_LOOP:
            return False
        exits = self.exits(is_inside, into=into)
        goal = Breakpoint("execute", addresses=tuple(exits))
        if self._pc in exits or not self._mcu.arming.has_room(
            [*self._mcu.breakpoints.in_force, goal]
        ):
            return False
        self._run_to(exits, self._sp)
        return True

    def exits(self, is_inside: Callable[[int], bool], *, into: bool) -> list[int]:
        """The first addresses outside, and the instructions inside whose way on cannot be told."""
        exits, seen, ahead = [], set(), [self._pc]
        while ahead:
            if (pc := ahead.pop()) in seen:
                continue
            seen.add(pc)
            instruction = (
                self._code.at(pc) if is_inside(pc) and len(seen) < _MAX_LINE_INSTRUCTIONS else None
            )
            following = _successors(instruction, into=into) if instruction else None
            if following is None:
                exits.append(pc)
            ahead += following or []
        return exits


def _successors(instruction: Instruction, *, into: bool) -> list[int] | None:
    if instruction.is_call:
        return None if into else [instruction.end]
    if instruction.is_branch and instruction.target is not None:
        return [instruction.target, *([instruction.end] if instruction.is_conditional else [])]
    jumps = instruction.operation in ("bx", "tbb", "tbh") or instruction.written & {"pc", "sp"}
    return None if jumps else [instruction.end]
