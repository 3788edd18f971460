"""The pyOCD plugin: pyOCD's own CMSIS-DAP driver, with a TCP connection in place of USB.

Only pyOCD imports this module. Importing pyOCD loads it, so the other order is circular.
"""

import re
from collections.abc import Sequence

from pyocd.core.plugin import Plugin
from pyocd.probe.cmsis_dap_probe import CMSISDAPProbe
from pyocd.probe.debug_probe import DebugProbe
from pyocd.probe.pydapaccess.dap_access_api import DAPAccessIntf
from pyocd.probe.pydapaccess.dap_access_cmsis_dap import DAPAccessCMSISDAP
from pyocd.probe.pydapaccess.interface.interface import Interface

from firmhand.sim import registry
from firmhand.sim.cable import CLAIM, GRANTED, LOOPBACK, Cable, probe_id

_ADDRESS = re.compile(rf"(?:{re.escape(LOOPBACK)}|localhost):(\d{{1,5}})")


class CableInterface(Interface):
    def __init__(self, port: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.vendor_name = "firmhand"
        self.product_name = "simulated CMSIS-DAP"
        self.serial_number = probe_id(port)
        self._port = port
        self._cable: Cable | None = None

    @property
    def is_bulk(self) -> bool:
        return True

    def open(self) -> None:
        try:
            self._cable = Cable.to_probe(self._port)
        except OSError as error:
            raise self._unplugged() from error
        self.write(CLAIM)
        if self.read() != GRANTED:
            self.close()
            raise DAPAccessIntf.DeviceError(
                f"probe {self.serial_number} is busy: another program has it open"
            )

    def close(self) -> None:
        if self._cable:
            self._cable.close()
        self._cable = None

    def write(self, data: Sequence[int]) -> None:
        try:
            self._open_cable().send(bytes(data))
        except OSError as error:
            raise self._unplugged() from error

    def read(self) -> bytes:
        try:
            return self._open_cable().receive()
        except OSError as error:
            raise self._unplugged() from error

    def _open_cable(self) -> Cable:
        if not self._cable:
            raise ConnectionError("the probe is not open")
        return self._cable

    def _unplugged(self) -> Exception:
        self.close()
        return DAPAccessIntf.DeviceError(f"probe {self.serial_number} has been disconnected")


class SimProbe(CMSISDAPProbe):
    @classmethod
    def get_all_connected_probes(
        cls, unique_id: str | None = None, is_explicit: bool = False
    ) -> Sequence[DebugProbe]:
        # pyOCD would go on to match by substring, and take port 40001 for a dead port 4000.
        if unique_id and _ADDRESS.fullmatch(unique_id):
            return []
        return [cls._at(port) for port in registry.plugged_in_ports()]

    @classmethod
    def get_probe_with_id(cls, unique_id: str, is_explicit: bool = False) -> DebugProbe | None:
        address = _ADDRESS.fullmatch(unique_id)
        if address and registry.is_plugged_in(int(address[1])):
            return cls._at(int(address[1]))
        return None

    @classmethod
    def _at(cls, port: int) -> DebugProbe:
        return cls(DAPAccessCMSISDAP(None, interface=CableInterface(port)))

    @property
    def associated_board_info(self) -> None:
        """Like a probe on a lead, it does not know its chip; asking would claim it for a moment."""
        return None


class SimProbePlugin(Plugin):
    def load(self) -> type[DebugProbe]:
        return SimProbe

    @property
    def name(self) -> str:
        return "sim"

    @property
    def description(self) -> str:
        return "firmhand's simulated CMSIS-DAP probe"
