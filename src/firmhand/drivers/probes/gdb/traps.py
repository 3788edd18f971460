"""Breakpoints, watchpoints and catches through a GDB server, and which of them stopped the core."""

import contextlib
import re
from functools import cached_property

from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.comparators import catches_of, limits_of
from firmhand.drivers.probes.gdb.link import Link, quoted
from firmhand.drivers.probes.gdb.memory import RemoteMemory
from firmhand.drivers.probes.gdb.servers import Server
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import ADDRESS_SPACE, Span
from firmhand.model.probe import Ability
from firmhand.model.traps import StoppedBy, TrapLimits, Traps, Watch

_KINDS = {"write": 2, "read": 3, "access": 4}
_WATCHED = re.compile(rb"watch:([0-9a-fA-F]+)")
_EMULATED = TrapLimits(64, Span(0, ADDRESS_SPACE), 64, 1024, heeds_bkpt=False)
_WATCH_BYTES = 4  # the most that every server takes
_BKPT_OPCODE = 0xBE
_SIGTRAP = b"05"
_RESET, _FAULTS = 1, range(3, 8)


def _points(traps: Traps) -> set[str]:
    return {f"1,{address:x},2" for address in traps.breakpoints} | {
        f"{_KINDS[each.access]},{each.span.start:x},{each.span.length:x}" for each in traps.watches
    }


class RemoteTraps:
    def __init__(self, link: Link, memory: RemoteMemory, server: Server) -> None:
        self._link, self._memory, self._server = link, memory, server
        self._has_registers = Ability.WRITE_DEVICES not in server.lacks
        self._inserted: set[str] = set()
        self.armed = Traps()

    @cached_property
    def limits(self) -> TrapLimits:
        if self._server.is_emulator:
            return _EMULATED
        fp_ctrl = self._memory.word_or_zero(reg.FP_CTRL)
        watches = 0
        if Ability.WATCH not in self._server.lacks:
            if not (demcr := self._memory.word(reg.DEMCR)) & reg.TRCENA:
                self._memory.write_word(reg.DEMCR, demcr | reg.TRCENA)
            watches = self._memory.word_or_zero(reg.DWT_CTRL) >> 28
        return limits_of(fp_ctrl, watches, _WATCH_BYTES)

    def arm(self, traps: Traps) -> None:
        wanted = _points(traps)
        for point in sorted(self._inserted - wanted):
            self._link.ask(f"z{point}")  # an error means that a reset has removed it
            self._inserted.remove(point)
        for point in sorted(wanted - self._inserted):
            if (reply := self._link.ask(f"Z{point}")) != b"OK":
                raise FirmhandError(
                    "cannot_break",
                    f"The GDB server would not stop the core at 0x{point.split(',')[1]}, saying "
                    f"{quoted(reply)}.",
                    "Remove it with `clear_breakpoints`, then `connect`.",
                )
            self._inserted.add(point)
        # Only the bits that we change: a server may have catches of its own.
        before, after = catches_of(self.armed), catches_of(traps)
        if before != after:
            self._memory.write_word(reg.DEMCR, self._memory.word(reg.DEMCR) & ~before | after)
        self.armed = traps

    def keep_catches(self) -> None:
        """OpenOCD puts its own back whenever it sees a reset."""
        if (wanted := catches_of(self.armed)) and ~(demcr := self._memory.word(reg.DEMCR)) & wanted:
            self._memory.write_word(reg.DEMCR, demcr | wanted)

    def clear_marks(self) -> None:
        if self._has_registers and self._memory.word_or_zero(reg.DFSR):
            self._memory.write_word(reg.DFSR, reg.DFSR_ALL)

    def matched(self, stop: bytes) -> tuple[Watch, ...]:
        """Empty where the server does not say which of several it was."""
        if found := _WATCHED.search(stop):
            return tuple(each for each in self.armed.watches if int(found[1], 16) in each.span)
        return self.armed.watches if len(self.armed.watches) == 1 else ()

    def cause(self, stop: bytes, pc: int, exception: int, *, was_asked: bool) -> StoppedBy:
        """Some servers clear DFSR and few give a reason, so the PC has the last word."""
        dfsr = 0 if self._server.is_emulator else self._memory.word_or_zero(reg.DFSR)
        if (dfsr & reg.DFSR_VCATCH or not was_asked) and self._is_at_vector(pc, exception):
            is_ours = pc in self.armed.breakpoints and not dfsr & reg.DFSR_VCATCH
            return "breakpoint" if is_ours else "catch"
        if _WATCHED.search(stop) or dfsr & reg.DFSR_DWTTRAP:
            return "watchpoint"
        # Even if it was asked to halt: going on from here would pass the breakpoint by.
        if pc in self.armed.breakpoints or dfsr & reg.DFSR_BKPT:
            return "breakpoint"
        if was_asked:
            return "request"
        with contextlib.suppress(Unreadable):
            if self._memory.read(pc, 2)[1] == _BKPT_OPCODE:
                return "breakpoint"
        return "watchpoint" if self.armed.watches and stop[1:3] == _SIGTRAP else "request"

    def _is_at_vector(self, pc: int, exception: int) -> bool:
        if exception and exception not in _FAULTS:
            return False
        vector = self._memory.word_or_zero(reg.VTOR) + 4 * (exception or _RESET)
        return self._memory.word_or_zero(vector) & ~1 == pc
