"""What pyOCD's exceptions say of the probe and the chip."""

import traceback
from pathlib import Path

import pyocd.probe
from pyocd.core import exceptions
from pyocd.probe.pydapaccess import DAPAccess

from firmhand.drivers.probes import core_state
from firmhand.drivers.probes.pyocd.connect import GarbageRead, probe_lost
from firmhand.model.errors import FirmhandError

_WRONG_ECHO = "response is for command"


def explain(error: Exception) -> FirmhandError | None:
    """None for what is no failure of the link, but a bug."""
    if isinstance(error, exceptions.FlashFailure):
        return FirmhandError(
            "flash_failed",
            f"The chip's flash algorithm failed: {error}.",
            "Check that `chip` names exactly this part, and that its flash is not write-protected.",
        )
    if isinstance(error, exceptions.CoreRegisterAccessError):
        return reset_under_way()
    if isinstance(error, GarbageRead):
        return core_state.garbled(str(error))
    if isinstance(error, exceptions.TransferTimeoutError):
        return FirmhandError(
            "target_busy",
            "The chip answers WAIT: its bus is stalled or its clock is off.",
            core_state.RECONNECTS,
        )
    if isinstance(error, exceptions.TransferError):
        # pyOCD has no words for a reply that counts other transfers than were asked for.
        if _WRONG_ECHO in str(error) or (
            type(error) is exceptions.TransferError and not str(error)
        ):
            return core_state.garbled("its reply is not to the request that was made")
        return core_state.target_lost(f"stopped answering the probe ({str(error) or 'FAULT'})")
    if isinstance(error, exceptions.Error | DAPAccess.Error | OSError):
        return probe_lost(error)
    raised_in = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
    if raised_in.is_relative_to(Path(pyocd.probe.__file__).parent):
        return core_state.garbled("its reply is malformed")
    return None


def reset_under_way() -> FirmhandError:
    return FirmhandError(
        "target_reset",
        "The chip was reset in the middle of the work: by a watchdog, its reset line or a dip in "
        "its power.",
        "Call again. If it recurs, check the supply, and whether option bytes or an outside chip "
        "keep a watchdog running.",
    )
