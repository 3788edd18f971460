"""Decide from repeated looks whether a core has crashed, without halting it."""

import time
from collections.abc import Callable

from firmhand.bench.identified import Identified
from firmhand.bench.mcu.live import CachedMemory
from firmhand.firmware.faults import look_for_crash
from firmhand.model.errors import Unreadable
from firmhand.model.probe import CoreStatus
from firmhand.model.target import Memory, Stopped

_SECOND_LOOK_S = 0.02  # a handler that recovers from its fault has returned by then
_LOOKS_TO_RECOVER = 4  # interrupts still run after a failed assert, and hide it from a sample
_LOCKUP = "lockup"


class CrashWatch:
    def __init__(self, firmware: Callable[[], Identified], announce: Callable[[str], None]) -> None:
        self.crash: str | None = None
        self._firmware, self._announce = firmware, announce
        self._healthy_looks = 0
        self._halted_at: int | None = None

    def forget(self) -> None:
        self.crash = self._halted_at = None

    def doubt(self) -> None:
        """Another tool may have had the chip: the old crash stands only if it is seen again."""
        self._healthy_looks = _LOOKS_TO_RECOVER

    def of_running(
        self, memory: Memory, status: CoreStatus, look_again: Callable[[], CoreStatus]
    ) -> str | None:
        self._halted_at = None
        seen = self._seen_in(memory, status)
        if seen and not self.crash:
            time.sleep(_SECOND_LOOK_S)
            if (second := look_again()).was_reset:
                self._announce(f"crashed, in {seen}, and was reset straight after")
            # If a catch has halted it meanwhile, the next look says more.
            seen = None if second.run == "halted" else self._seen_in(memory, second)
        self._healthy_looks = 0 if seen else self._healthy_looks + 1
        return self._conclude(
            seen or (self.crash if self._healthy_looks < _LOOKS_TO_RECOVER else None)
        )

    def of_halted(self, stop: Stopped) -> str | None:
        pc = stop.register("pc")
        # Halting ends a lockup, and leaves no sign of it.
        was_locked = self._halted_at == pc or (self._halted_at is None and not self._healthy_looks)
        self._halted_at = pc
        if self.crash == _LOCKUP and was_locked:
            return self.crash
        try:
            return self._conclude(look_for_crash(stop, self._firmware().program, pc))
        except Unreadable:
            return self._conclude(None)

    def _conclude(self, crash: str | None) -> str | None:
        if crash and not self.crash:
            self._announce(f"crashed, in {crash}")
        self.crash = crash
        return crash

    def _seen_in(self, target: Memory, status: CoreStatus) -> str | None:
        if status.run == "locked_up":
            return _LOCKUP
        if status.run == "in_reset":
            return None
        memory, firmware = CachedMemory(target), self._firmware()
        try:
            seen = look_for_crash(memory, firmware.program, status.sampled_pc)
            sample = [] if status.sampled_pc is None else [status.sampled_pc]
            if seen and not self.crash and not firmware.confirm_code(memory, sample):
                return look_for_crash(memory, firmware.program, status.sampled_pc)
        except Unreadable:
            return None
        return seen
