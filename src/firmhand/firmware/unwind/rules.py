"""Choosing the rules for a frame from the best source that has any, and applying them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from firmhand.firmware.frame_rules import UNTOUCHED, FrameRules, InRegister, OnStack
from firmhand.firmware.thumb.code import Code, plain_word
from firmhand.firmware.thumb.paths import never_returns, walk, walk_function
from firmhand.firmware.unwind.exceptions import Exceptions
from firmhand.firmware.unwind.exidx import rules_from_exidx
from firmhand.firmware.unwind.frames import CALLER_SAVED, Call
from firmhand.firmware.unwind.from_code import exit_ahead, rules_since_entry, rules_until_exit

PROLOGUE_BYTES = 48
_XPSR_IT_STATE = 0x06000C00


class Entry(NamedTuple):
    """A function as it was entered."""

    caller: Call  # its PC is not yet set
    return_address: int | None
    return_slot: int | None  # where that was saved


def entered(call: Call, rules: FrameRules) -> Entry | None:
    view = call.registers
    base = view.register(rules.cfa_register)
    if base is None:
        return None
    cfa = base + rules.cfa_offset
    values: dict[str, int | None] = {}
    slots: dict[str, int] = {}
    for name, rule in {"lr": InRegister("lr"), **rules.saved}.items():
        if name in CALLER_SAVED and name != "lr":
            continue
        if isinstance(rule, OnStack):
            slots[name] = cfa + rule.offset
            values[name] = plain_word(view, slots[name])
        elif rule is None:
            values[name] = None
        elif rule.name != name or name == "lr":
            values[name] = view.register(rule.name)
    return_address, return_slot = values["lr"], slots.pop("lr", None)
    values |= {**dict.fromkeys(CALLER_SAVED), "sp": cfa, "pc": None}
    caller = Call(view.with_registers(values, slots), call.exception, guessed=call.guessed)
    return Entry(caller, return_address, return_slot)


def returning_to(caller: Call, return_address: int) -> Call:
    return replace(caller, registers=caller.registers.with_registers({"pc": return_address & ~1}))


class Rules:
    def __init__(self, code: Code, exceptions: Exceptions) -> None:
        self._code = code
        self._exceptions = exceptions
        # Recursion asks the same questions thousands of times.
        self._from_tables = cache(self._look_up)
        self.since_entry = cache(self._since_entry)
        self.learnt: dict[int, FrameRules] = {}  # by PC, from callers that a search has proven

    def entry_of(self, call: Call) -> Entry | None:
        """None where nothing describes the frame."""
        for rules in self._candidates(call):
            if rules and (entry := entered(call, rules)):
                return entry._replace(return_address=None) if self._is_stale(call, entry) else entry
        return None

    def instruction_of(self, call: Call) -> int | None:
        """The address of the instruction in progress."""
        if call.is_exact or call.pc is None:
            return call.pc
        made = self._code.call_before(call.pc | 1)
        return made.address if made else None

    def _candidates(self, call: Call) -> Iterator[FrameRules | None]:
        pc, lookup_pc = self.instruction_of(call), call.lookup_pc
        if pc is None or lookup_pc is None or not self._code.could_be_code(pc):
            return
        function = self._code.function_at(pc)
        described, indexed = self._from_tables(lookup_pc)
        if call.is_exact and function and function.start == pc and not self._code.is_glue(pc):
            yield UNTOUCHED
        in_it_block = (call.registers.register("xpsr") or 0) & _XPSR_IT_STATE
        leaving = exit_ahead(self._code, pc) if call.is_exact and not in_it_block else None
        if leaving:
            yield rules_until_exit(*leaving)
        # An empty description may be true, but it is also what a naked function gets.
        if described and (described.cfa_offset or described.cfa_register != "sp"):
            # GCC's Cortex-M0 prologue also reuses high registers before it says where they went.
            may_be_prologue = call.is_exact and function and pc < function.start + PROLOGUE_BYTES
            if function and (leaving or in_it_block or may_be_prologue):
                yield self.since_entry(function.start, pc)
            yield described
        if not call.is_exact:
            yield indexed
        if function and not self._code.is_glue(pc):
            yield self.since_entry(function.start, pc)
        elif call.exception and (handler := self._exceptions.handler(call.exception)):
            yield self.since_entry(handler, pc)
        yield described
        if function:
            yield indexed
        if call.guessed:
            yield self.learnt.get(pc)

    def _look_up(self, address: int) -> tuple[FrameRules | None, FrameRules | None]:
        image = self._code.program.image_at(address)
        if image is None:
            return None, None
        return image.call_frames.rules_at(address), rules_from_exidx(image, address)

    def _since_entry(self, entry: int, pc: int) -> FrameRules | None:
        function = self._code.function_at(entry)
        follow = walk_function if function and pc in function else walk
        return rules_since_entry(follow(self._code, entry), pc)

    def _is_stale(self, call: Call, entry: Entry) -> bool:
        """A function that never returns need not save LR, and its own calls then overwrite it."""
        if entry.return_slot is not None or entry.return_address is None or call.pc is None:
            return False
        function = self._code.function_at(call.pc)
        if function is None or entry.return_address - 2 not in function:
            return False
        return never_returns(self._code, function.start)
