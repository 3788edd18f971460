"""Finding a caller where no rules say where it is, by searching the stack."""

from collections.abc import Iterator
from dataclasses import replace

from firmhand.firmware import scb
from firmhand.firmware.frame_rules import CALLEE_SAVED
from firmhand.firmware.thumb.code import Code, plain_word
from firmhand.firmware.unwind.exceptions import (
    PROCESS_STACK,
    Exceptions,
    is_exception_return,
)
from firmhand.firmware.unwind.frames import CALLER_SAVED, Call
from firmhand.firmware.unwind.from_code import frame_bytes
from firmhand.firmware.unwind.rules import Rules, entered, returning_to
from firmhand.model.target import GENERAL_REGISTERS

SEARCH_BYTES = 512
OVERFLOW_SEARCH_BYTES = 16384  # one large array may be what overflowed
MAX_MAIN_STACK_BYTES = 1 << 16
MAX_CANDIDATES = 16
_UNREADABLE_STRIDE_BYTES = 256


class Guesser:
    def __init__(self, code: Code, exceptions: Exceptions, rules: Rules) -> None:
        self._code = code
        self._exceptions = exceptions
        self._rules = rules

    def caller_of(self, call: Call, start: int) -> Call | None:
        """The likeliest caller whose frame lies at or above `start`.

        A stack is littered with old return addresses. So one that can be shown to lead to this
        frame wins; failing that, an exception frame; failing that, the nearest that leads on.
        """
        lr = call.registers.register("lr") if call.is_exact else None
        exc_return = lr if lr and is_exception_return(lr) and call.exception else None
        if lr and (proven := self._proven(call, lr, None)):
            return proven
        if exc_return and (exc_return & PROCESS_STACK or self._is_unstacked(call, start)):
            return self._exceptions.cross(self._above(call, start), exc_return)
        interrupted = possible = None
        tried = 0
        for slot, word in self._stack(call, start):
            if call.exception and not interrupted:
                interrupted = self._interrupted(call, slot, word)
            if tried < MAX_CANDIDATES and self._code.call_before(word):
                tried += 1
                if proven := self._proven(call, word, slot):
                    return proven
                possible = possible or self._possible(call, word, slot)
            if interrupted and interrupted.sp and slot >= interrupted.sp:
                break
            if tried == MAX_CANDIDATES and not call.exception:
                break
        if call.exception and not interrupted:
            interrupted = self._exceptions.infer(self._above(call, start), "process")
        return interrupted or possible or self._left_behind(call)

    def _left_behind(self, call: Call) -> Call | None:
        """A fault handler that moves to a stack of its own first takes its frame's address."""
        if call.exception not in scb.FAULTS:
            return None
        top = self._exceptions.system.vector(self._code.memory, 0) or 0
        for pointer in dict.fromkeys(map(call.registers.stop.register, GENERAL_REGISTERS[:13])):
            if pointer and not pointer % 4 and 0 < top - pointer <= MAX_MAIN_STACK_BYTES:
                interrupted = self._exceptions.infer(self._above(call, pointer), "main")
                if interrupted:
                    return interrupted
        return None

    def _stack(self, call: Call, start: int) -> Iterator[tuple[int, int]]:
        overflowed = call.interruption is not None and not call.interruption.is_stacked
        end = start + (OVERFLOW_SEARCH_BYTES if overflowed else SEARCH_BYTES)
        slot, end = start & ~3, min(end, self._exceptions.stack_top(start, overflowed=overflowed))
        while slot < end:
            word = plain_word(self._code.memory, slot)
            if word is None and not overflowed:
                return
            if word is None:
                slot += _UNREADABLE_STRIDE_BYTES - slot % _UNREADABLE_STRIDE_BYTES
            else:
                yield slot, word
                slot += 4

    def _is_unstacked(self, call: Call, start: int) -> bool:
        failed = self._exceptions.stacking_failed(call, start)
        return failed or plain_word(self._code.memory, start) is None

    def _interrupted(self, call: Call, slot: int, word: int) -> Call | None:
        if is_exception_return(word) and word & PROCESS_STACK:
            return self._exceptions.infer(self._above(call, slot), "process")
        return self._exceptions.infer(self._above(call, slot), "main")

    def _proven(self, call: Call, address: int, slot: int | None) -> Call | None:
        """The caller, if the function that it called would keep this address just there."""
        made = self._code.call_before(address)
        if made is None or made.target is None or call.sp is None:
            return None
        if call.pc is None and slot is not None:
            reaches_down = slot + 4 - frame_bytes(self._code, made.target) <= call.sp
            return self._possible(call, address, slot) if reaches_down else None
        pc = self._rules.instruction_of(call)
        if pc is None or (rules := self._rules.since_entry(made.target, pc)) is None:
            return None
        entry = entered(call, rules)
        if entry is None or (entry.return_address, entry.return_slot) != (address, slot):
            return None
        self._rules.learnt[pc] = rules
        return replace(returning_to(entry.caller, address), guessed=True)

    def _possible(self, call: Call, address: int, slot: int) -> Call | None:
        """The caller, unless its own rules lead to something that is no return address."""
        caller = returning_to(self._above(call, slot + 4), address)
        entry = self._rules.entry_of(caller)
        if entry is None or entry.return_address is None:
            return caller
        further = entry.return_address
        entered_function = self._code.function_at(further & ~1)
        is_task_exit = entered_function is not None and entered_function.start == further - 1
        is_root = further in (0, 0xFFFFFFFF) or is_task_exit or is_exception_return(further)
        return caller if is_root or self._code.call_before(further) else None

    def _above(self, call: Call, sp: int) -> Call:
        values = {**dict.fromkeys((*CALLER_SAVED, *CALLEE_SAVED, "pc")), "sp": sp}
        return Call(call.registers.with_registers(values), call.exception, guessed=True)
