"""Open a J-Link and reach the core, with each default that could disturb a board turned off.

The commands are from SEGGER's "J-Link Command Strings". For a named device the library runs a
script of its own, which may rewrite debug settings, connect under reset or offer to erase a locked
chip. So we attach to a plain core, and name the device only once it is to be reset anyway.
"""

import contextlib
from typing import Any

import pylink

from firmhand import system
from firmhand.drivers.probes.core_state import TRY_UNDER_RESET
from firmhand.drivers.probes.jlink.devices import Device
from firmhand.model.errors import NOTHING_CHANGED, FirmhandError
from firmhand.model.probe import ProbeInfo, Progress, Wiring
from firmhand.model.text import printable

_ANY_CORE = "Cortex-M4"  # the library goes by the core that it finds
_SLOWER_CLOCKS_KHZ = (1_000, 100, 10)
_POWERED_MV = 1_000
_BEFORE_OPENING = ("DisableAutoUpdateFW", "SuppressGUI")
_SAFEGUARDS = (
    "InhibitConnectRetries = 1",  # its second try pulls the reset line
    "SetRestartOnClose = 0",
    "SetSkipDebugDeInit = 1",  # which would stop the cycle counter, and firmware that waits on it
    "SetAllowFlashCache = 0",  # firmware writes to flash too
    "SetAllowSimulation = 0",  # a step is made by the core, and not by the host
    "DisableFlashBPs",
    "DisableFlashDL",  # or any write to flash would program it
)
_IF_KNOWN = ("ForceAttachTarget = 1", "SetEnableMemCache = 0", "SetAllowStopMode = 0")


def open_probe(link: Any, probe: ProbeInfo) -> None:
    _command_if_known(link, _BEFORE_OPENING)
    try:
        link.open(serial_no=int(probe.id))
    except pylink.JLinkException as error:
        why = printable(str(error))
        if "already open" in why:
            raise FirmhandError(
                "probe_busy",
                f"{probe} is held by another program ({why})",
                "Close the debugger or script that has it, or name another probe.",
            ) from None
        raise FirmhandError(
            "probe_unavailable",
            f"{probe} cannot be opened ({why}).",
            f"Check that it is plugged in. {system.usb_access_hint()}",
        ) from None


def attach(link: Any, wiring: Wiring, device: Device | None, progress: Progress) -> None:
    """As `device`, or as a plain core. The clock is lowered until the chip answers."""
    _safeguard(link)
    if not link.set_tif(getattr(pylink.JLinkInterfaces, wiring.wire.upper())):
        raise FirmhandError(
            "probe_unavailable", f"This J-Link refuses {wiring.wire.upper()}.", "Change `wire`."
        )
    if wiring.under_reset:
        link.set_reset_strategy(pylink.JLinkResetStrategyCortexM3.CONNECT_UNDER_RESET)
    first_khz = min(max(wiring.clock_hz // 1000, link.MIN_JTAG_SPEED), link.MAX_JTAG_SPEED)
    clocks_khz = [first_khz, *(khz for khz in _SLOWER_CLOCKS_KHZ if khz < first_khz)]
    for attempt, clock_khz in enumerate(clocks_khz):
        progress(attempt / len(clocks_khz))
        try:
            return select(link, device, clock_khz)
        except pylink.JLinkException:
            if not link.connected():
                raise
    raise _no_target(link, wiring, clocks_khz)


def select(link: Any, device: Device | None, clock_khz: int) -> None:
    link.connect(device.name if device else _ANY_CORE, clock_khz)
    _safeguard(link)  # a device's script may have changed them


def _safeguard(link: Any) -> None:
    for command in _SAFEGUARDS:
        try:
            link.exec_command(command)
        except pylink.JLinkException as error:
            raise FirmhandError(
                "driver_failed",
                f"Version {link.version} of SEGGER's library refuses `{command}` "
                f"({printable(str(error))}), without which it could disturb the board.",
                "Update the J-Link Software and Documentation Pack.",
            ) from None
    _command_if_known(link, _IF_KNOWN)


def _command_if_known(link: Any, commands: tuple[str, ...]) -> None:
    for command in commands:
        with contextlib.suppress(pylink.JLinkException):
            link.exec_command(command)


def _no_target(link: Any, wiring: Wiring, clocks_khz: list[int]) -> FirmhandError:
    changed = "The reset line was pulled." if wiring.under_reset else NOTHING_CHANGED
    if (millivolts := link.hardware_status.VTarget) < _POWERED_MV:
        return FirmhandError(
            "no_target",
            f"The J-Link works, but measures {millivolts / 1000:.1f} V at its VTref pin.",
            "Check that the board has power, and that VTref is wired to its supply.",
            changed=changed,
        )
    return FirmhandError(
        "no_target",
        f"The board has {millivolts / 1000:.1f} V, but no core answers over {wiring.wire.upper()} "
        f"at any clock from {clocks_khz[0]:,} kHz down to {clocks_khz[-1]:,} kHz.",
        "Check the debug wires and ground. A locked chip looks the same, which "
        'backend = "pyocd" can tell through the same probe.'
        + ("" if wiring.under_reset else TRY_UNDER_RESET),
        changed=changed,
    )
