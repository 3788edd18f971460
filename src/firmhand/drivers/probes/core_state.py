"""What the debug registers say of a core, and the errors that every back end shares."""

from typing import Literal

from firmhand.drivers.probes import debug_registers as reg
from firmhand.model.errors import NOTHING_CHANGED, FirmhandError
from firmhand.model.traps import StoppedBy

RECONNECTS = "The next call reconnects without a reset."
TRY_UNDER_RESET = (
    ' If its firmware sleeps or reuses the debug pins, `connect` with mode="under_reset" gets in, '
    "but wipes out any crash."
)
_DHCSR_RESERVED = 0xFF00


def believed(dhcsr: int) -> int:
    """With debug on it is never zero, and never has reserved bits set: so it vouches for a link."""
    if not dhcsr:
        raise target_lost("reads as zeros, even in its debug registers")
    if dhcsr & _DHCSR_RESERVED:
        raise garbled(f"DHCSR reads as 0x{dhcsr:08x}, which no core gives")
    return dhcsr


def target_lost(how: str) -> FirmhandError:
    return FirmhandError(
        "target_lost",
        f"The chip {how}. It may have lost power or gone into deep sleep, or a debug wire is "
        "loose.",
        f"{RECONNECTS} To debug through deep sleep, have the firmware keep debug powered (on an "
        "STM32, DBG_STOP and DBG_STANDBY in DBGMCU).",
    )


def garbled(how: str) -> FirmhandError:
    return FirmhandError(
        "probe_garbled",
        f"The probe answers garbage: {how}.",
        f"{RECONNECTS} If it happens again, replug the probe, close other programs that use it, "
        "check its wires and lower `clock_hz`.",
    )


def stopped_by(dfsr: int) -> StoppedBy:
    if dfsr & reg.DFSR_VCATCH:
        return "catch"
    if dfsr & reg.DFSR_DWTTRAP:
        return "watchpoint"
    return "breakpoint" if dfsr & reg.DFSR_BKPT else "request"


def run_state(dhcsr: int) -> Literal["running", "sleeping", "halted", "locked_up", "in_reset"]:
    if dhcsr & reg.S_HALT:
        return "halted"
    if dhcsr & reg.S_RESET_ST and not dhcsr & reg.S_RETIRE_ST:
        return "in_reset"
    if dhcsr & reg.S_LOCKUP:
        return "locked_up"
    return "sleeping" if dhcsr & reg.S_SLEEP else "running"


def sampled_pc(pcsr: int) -> int | None:
    return None if pcsr in (0, 0xFFFFFFFF) else pcsr & ~1


def left_halt() -> FirmhandError:
    return FirmhandError(
        "target_running",
        "The core left its halt while its registers were in use; a watchdog may have reset it.",
        "Call `status` to see where it is now.",
    )


def does_not_halt() -> FirmhandError:
    return FirmhandError(
        "halt_failed",
        "The core does not halt: it is held in reset, has no clock, or is in secure code that may "
        "not be debugged.",
        'Check its reset line; `connect` with mode="under_reset" may get in.',
        changed="It will halt when it next can.",
    )


def reset_line_is_dead() -> FirmhandError:
    return FirmhandError(
        "reset_failed",
        "The probe pulled its reset line, but the core did not reset.",
        'Connect the reset wire, or use method="system".',
        changed="The core is halted.",
    )


def unwritable(address: int, length: int) -> FirmhandError:
    return FirmhandError(
        "unwritable_memory",
        f"The bus refused the write to 0x{address:08x}.",
        'Check the address against `status` with show="memory".',
        changed=NOTHING_CHANGED if length <= 4 else "A part may have been written.",
    )
