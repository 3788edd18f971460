"""The walk from the innermost frame outwards."""

from collections.abc import Iterator
from dataclasses import replace

from firmhand.firmware import scb
from firmhand.firmware.frame_rules import UNTOUCHED
from firmhand.firmware.program import Program
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.unwind.exceptions import Exceptions, is_exception_return, is_secure_return
from firmhand.firmware.unwind.frames import Call, Frame, FrameView, Unwound
from firmhand.firmware.unwind.guess import Guesser
from firmhand.firmware.unwind.jumps import tail_caller, wild_jump
from firmhand.firmware.unwind.recursion import Shortcut
from firmhand.firmware.unwind.rules import Entry, Rules, entered, returning_to
from firmhand.model.target import Stopped

MAX_CALLS = 4096
MAX_GUESSES = 32
LOCKUP_ADDRESSES = (0xEFFFFFFE, 0xFFFFFFFE)
_NO_CALLER = (0, 0xFFFFFFFF)  # LR in a new task, and after a reset
# Kernels give a new task one of these as its return address.
_TASK_EXITS = (
    *("prvTaskExitError", "osThreadExit", "OS_TaskReturn", "rt_thread_exit", "_thread_exit"),
    "sched_task_exit",
)


def unwind(stop: Stopped, program: Program) -> Unwound:
    """Every frame that can be found, innermost first. It ends, whatever the target holds."""
    return Walk(stop, program).run()


class _End(Exception):
    def __init__(self, why: str, *, is_complete: bool = False) -> None:
        self.why = why
        self.is_complete = is_complete


class Walk:
    def __init__(self, stop: Stopped, program: Program) -> None:
        self.stop = stop
        self.program = program
        self.code = Code(stop, program)
        self.exceptions = Exceptions(self.code)
        self._rules = Rules(self.code, self.exceptions)
        self._guesser = Guesser(self.code, self.exceptions, self._rules)
        self._notes: list[str] = []
        self._guesses = 0

    def run(self) -> Unwound:
        frames: list[Frame] = []
        try:
            for call in self._calls():
                frames += self.frames_of(call)
            end = _End(f"it is more than {MAX_CALLS:,} calls deep")
        except _End as reached:
            end = reached
        # Link-time optimisation inlines main into the reset handler.
        if len(frames) > 1 and frames[-2].inlined and self._is_main(frames[-2]):
            frames.pop()
        return Unwound(frames, end.is_complete, end.why, self._notes)

    @staticmethod
    def _is_main(frame: Frame) -> bool:
        return frame.place is not None and frame.place.function == "main"

    def frames_of(self, call: Call) -> list[Frame]:
        if call.lookup_pc is None:
            return [Frame(call, None, interruption=call.interruption)]
        activations = self.program.activations(call.lookup_pc)
        function = next(iter(activations[-1].scopes), None)
        if call.tail_call and call.is_exact:
            return [Frame(call, replace(activations[-1].place, line=None))]
        return [
            Frame(
                call,
                found.place,
                found.inlined,
                found.scopes,
                function,
                None if depth else call.interruption,
            )
            for depth, found in enumerate(activations)
        ]

    def _calls(self) -> Iterator[Call]:
        view = FrameView(self.stop)
        if view.register("pc") in LOCKUP_ADDRESSES:
            view = view.with_registers({"pc": None})
        call = Call(view, scb.exception_of(view), is_exact=True)
        seen = set()
        shortcut = Shortcut(self.stop, self.exceptions.stack_top)
        for _ in range(MAX_CALLS):
            if (call.pc, call.sp) in seen:
                raise _End("the frames go round in a circle")
            seen.add((call.pc, call.sp))
            entry = self._entry_of(call)
            call = replace(call, cfa=entry.caller.sp if entry else None)
            yield call
            shortcut.note(call, entry)
            if ahead := shortcut.calls_ahead():
                *passed, call = ahead
                yield from passed
                continue
            self._stop_at_root(call)
            caller = self._caller_of(call, entry)
            is_certain = not caller.guessed and not caller.is_exact
            if is_certain and (skipped := tail_caller(self.code, call, caller)):
                yield skipped
                shortcut.note(skipped, None)
            call = caller

    def _entry_of(self, call: Call) -> Entry | None:
        if jump := wild_jump(self.code, call):
            is_vector = call.exception and self.exceptions.handler(call.exception) == call.pc
            return entered(call, UNTOUCHED) if jump.pointer is not None or is_vector else None
        return self._rules.entry_of(call)

    def _stop_at_root(self, call: Call) -> None:
        if call.lookup_pc is None or (call.exception and not call.guessed):
            return
        names = [found.place.function for found in self.program.activations(call.lookup_pc)]
        symbol = self.program.symbol_at(call.lookup_pc)
        name = "main" if "main" in (*names, symbol and symbol.name) else names[-1]
        image = self.program.image_at(call.lookup_pc)
        function = self.code.function_at(call.lookup_pc)
        if name == "prvTaskExitError":  # nothing calls it, so LR is left from some other call
            raise _End("the task's function has returned", is_complete=True)
        if name == "main" or (image and function and function.start == image.elf.entry & ~1):
            raise _End(f"it reached {name or 'the entry point'}", is_complete=True)

    def _caller_of(self, call: Call, entry: Entry | None) -> Call:
        if call.sp is None:
            raise _End("the stack pointer is unknown")
        if entry is None or entry.caller.sp is None:
            return self._guess(call, call.sp, self._why_undescribed(call))
        address, cfa = entry.return_address, entry.caller.sp
        if cfa < call.sp:
            return self._guess(call, call.sp, f"the frame pointer of {self._name(call)} is corrupt")
        if address is None:
            return self._without_return_address(call, entry, cfa)
        if call.exception and is_exception_return(address):
            if interrupted := self.exceptions.cross(entry.caller, address):
                return interrupted
            raise _End(f"the stack that {scb.exception_name(call.exception)} left is not known")
        if is_secure_return(address):
            if secure := self.exceptions.secure_caller(entry.caller):
                return secure
            raise _End("the caller is Secure code, whose stack cannot be read")
        if not call.exception and self._starts_a_task(address):
            raise _End("it reached the function that began this stack", is_complete=True)
        if self.code.call_before(address):
            return returning_to(entry.caller, address)
        where = f" at 0x{entry.return_slot:08x}" if entry.return_slot else ""
        why = f"the return address of {self._name(call)}{where} is corrupt (0x{address:08x})"
        return self._guess(call, cfa, why)

    def _without_return_address(self, call: Call, entry: Entry, cfa: int) -> Call:
        if entry.return_slot is not None:
            return self._guess(call, cfa, f"the stack at 0x{entry.return_slot:08x} cannot be read")
        why = f"{self._name(call)} did not keep its return address"
        if call.exception:
            interrupted = self.exceptions.infer_overflowed(entry.caller)
            interrupted = interrupted or self.exceptions.infer(entry.caller, "main")
            if not interrupted and self._is_handler(call):
                interrupted = (
                    self.exceptions.infer(entry.caller, "process")
                    or self.exceptions.infer(entry.caller, "main", any_pc=True)
                    or self.exceptions.infer(entry.caller, "process", any_pc=True)
                )
            if interrupted:
                self._notes += [why] if interrupted.guessed and not call.guessed else []
                return interrupted
        return self._guess(call, cfa, why)

    def _is_handler(self, call: Call) -> bool:
        """Whether the vector leads here without a call."""
        handler, pc = self.exceptions.handler(call.exception), self._rules.instruction_of(call)
        return bool(handler and pc and self._rules.since_entry(handler, pc))

    def _starts_a_task(self, return_address: int) -> bool:
        if return_address in _NO_CALLER:
            return True
        symbol = self.program.symbol_at(return_address & ~1)
        if symbol is None or symbol.kind != "function":
            return False
        is_entry = symbol.address == return_address & ~1 and not self.code.call_before(
            return_address
        )
        return is_entry or (symbol.name in _TASK_EXITS and return_address - symbol.address <= 5)

    def _why_undescribed(self, call: Call) -> str:
        if call.pc is None:
            return "the PC is lost"
        if wild_jump(self.code, call):
            return f"nothing shows how the core came to 0x{call.pc:08x}"
        return f"there is no unwind information for {self._name(call)}"

    def _guess(self, call: Call, start: int, why: str) -> Call:
        self._guesses += 1
        if self._guesses > MAX_GUESSES:
            raise _End(f"{why}, and {MAX_GUESSES} frames have been guessed already")
        caller = self._guesser.caller_of(call, start)
        if caller is None:
            raise _End(f"{why}, and no caller was found on the stack")
        if not call.guessed:
            self._notes.append(why)
        return caller

    def _name(self, call: Call) -> str:
        place = self.program.activations(call.lookup_pc or 0)[-1].place
        return replace(place, offset=None, address=call.pc or 0).name
