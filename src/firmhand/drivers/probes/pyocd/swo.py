"""Capture the SWO pin through a pyOCD probe."""

from typing import Any

from pyocd.probe.cmsis_dap_probe import CMSISDAPProbe
from pyocd.probe.debug_probe import DebugProbe

from firmhand.model.probe import SwoData

# From CMSIS-DAP's DAP_SWO_Status.
_STREAM_ERROR, _OVERRUN = 1 << 6, 1 << 7


def start(probe: Any, baud: int) -> bool:
    if DebugProbe.Capability.SWO not in probe.capabilities:
        return False
    probe.swo_start(baud)
    return True


def read(probe: Any) -> SwoData:
    if not isinstance(probe, CMSISDAPProbe):
        return SwoData(bytes(probe.swo_read()))
    # pyOCD's `swo_read` drops the flags that tell of loss, and keeps a HID report's padding.
    link: Any = probe._link
    link.flush()
    status, waiting = link.get_swo_status()
    if link._interface.has_swo_ep:
        data = bytes(link.swo_read())
    else:
        data = b""
        while len(data) < waiting:
            flags, count, part = link._protocol.swo_data(waiting - len(data))
            status, data = status | flags, data + bytes(part[:count])
            waiting = waiting if count else 0
    return SwoData(data, bool(status & _OVERRUN), bool(status & _STREAM_ERROR))
