"""The J-Link back end. It runs in a child process: see `isolated.py`."""

import contextlib
import functools
import logging
from collections.abc import Callable, Sequence
from typing import Concatenate, ParamSpec, TypeVar

import pylink

from firmhand.drivers.probes.core_state import target_lost
from firmhand.drivers.probes.jlink import connect, flash
from firmhand.drivers.probes.jlink.bus import Bus
from firmhand.drivers.probes.jlink.catalogue import SeggerCatalogue
from firmhand.drivers.probes.jlink.core import LibraryCore
from firmhand.drivers.probes.jlink.devices import Device
from firmhand.drivers.probes.jlink.native_rtt import ConnectionWithRtt, RttData
from firmhand.drivers.probes.jlink.streams import Rtt, Swo
from firmhand.drivers.probes.pyocd.connect import probe_lost
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import Segment
from firmhand.model.probe import (
    GENERIC_CHIP,
    Ability,
    Connection,
    CoreStatus,
    ProbeInfo,
    ProbeListing,
    Progress,
    ResetMethod,
    SwoData,
    Wiring,
    unsupported,
)
from firmhand.model.text import printable
from firmhand.model.traps import Stepped, TrapLimits, Traps

_P = ParamSpec("_P")
_R = TypeVar("_R")
_LACKS = {
    Ability.DAP: 'SEGGER\'s library keeps them to itself; backend = "pyocd" drives a J-Link too',
    Ability.CHOOSE_CORE: 'SEGGER\'s names for chips do that, as in chip = "nRF5340_xxAA_NET"',
}


def _explained(
    method: Callable[Concatenate["JlinkProbe", _P], _R],
) -> Callable[Concatenate["JlinkProbe", _P], _R]:
    @functools.wraps(method)
    def explained(self: "JlinkProbe", /, *arguments: _P.args, **keywords: _P.kwargs) -> _R:
        try:
            return method(self, *arguments, **keywords)
        except pylink.JLinkException as error:
            if not self._link.connected():
                raise probe_lost(error) from None
            raise target_lost(f"stopped answering the J-Link ({printable(str(error))})") from None

    return explained


class JlinkProbe(SeggerCatalogue):
    def __init__(self) -> None:
        logging.disable(logging.CRITICAL)  # what matters reaches us as an exception
        self._found: list[ProbeInfo] = []
        self._device: Device | None = None
        self._is_named = False  # the library knows the device, and not just a core
        self._connection: Connection | None = None

    @_explained
    def find_probes(self, probe_id: str | None) -> ProbeListing:
        self._found = [
            ProbeInfo(str(each.SerialNumber), printable(each.acProduct.decode(errors="replace")))
            for each in self._link.connected_emulators()
        ]
        # A label, and USB, give the serial number with leading zeros.
        wanted = (probe_id or "").lower().removeprefix("jlink:").lstrip("0")
        exact = [each for each in self._found if each.id == wanted]
        return ProbeListing(exact or [each for each in self._found if wanted in each.id], [])

    @_explained
    def open(self, probe_id: str, wiring: Wiring, progress: Progress) -> Connection:
        if wiring.core:
            raise unsupported(Ability.CHOOSE_CORE, _LACKS[Ability.CHOOSE_CORE])
        link, probe = self._link, next(each for each in self._found if each.id == probe_id)
        self._device = device = self._known_device(wiring.chip)
        self._is_named = bool(device and device.needs_its_script)
        connect.open_probe(link, probe)
        connect.attach(link, wiring, device if self._is_named else None, progress)
        self._bus, self._swo, self._rtt = Bus(link), Swo(link), Rtt(link)
        self._core = LibraryCore(link, self._dll, self._bus)
        if wiring.under_reset:
            self._core.reset_as_set()
        lacks = dict(_LACKS)
        if not (device and device.flash):
            lacks[Ability.FLASH] = self._why_no_flash(wiring.chip)
        self._connection = ConnectionWithRtt(
            probe=probe,
            chip=device.name if device else GENERIC_CHIP,
            core=self._core.registers.core,
            wire=wiring.wire,
            clock_hz=link.speed * 1000,
            memory_map=self.memory_map(wiring.chip),
            registers=self._core.registers.present,
            lacks=lacks,
        )
        return self._connection

    def close(self) -> None:
        if self._connection:
            self._connection = None
            with contextlib.suppress(pylink.JLinkException, FirmhandError):
                self._rtt.stop()
                self._core.let_go()
        if "_link" in vars(self):
            self._link.close()

    @_explained
    def status(self) -> CoreStatus:
        return self._core.status()

    @_explained
    def read(self, address: int, length: int) -> bytes:
        return self._bus.read(address, length)

    @_explained
    def read_units(self, address: int, length: int, width: int) -> bytes:
        return self._bus.read_units(address, length, width)

    @_explained
    def write(self, address: int, data: bytes, width: int | None = None) -> None:
        self._bus.write(address, data, width)

    @_explained
    def read_then_write(self, reads: Sequence[int], writes: Sequence[tuple[int, int]]) -> list[int]:
        words = [self._bus.read32(address) for address in reads]
        for address, word in writes:
            self._bus.write32(address, word)
        return words

    @_explained
    def read_registers(self, names: Sequence[str]) -> dict[str, int]:
        return self._core.read_registers(names)

    @_explained
    def write_register(self, name: str, value: int) -> None:
        self._core.write_register(name, value)

    @_explained
    def halt(self) -> None:
        self._core.halt()

    @_explained
    def resume(self) -> None:
        self._core.resume()

    @_explained
    def step(self) -> Stepped:
        return self._core.step()

    @_explained
    def trap_limits(self) -> TrapLimits:
        return self._core.traps.limits

    @_explained
    def set_traps(self, traps: Traps) -> None:
        self._core.set_traps(traps)

    @_explained
    def reset_and_halt(self, method: ResetMethod) -> None:
        self._core.halt_if_it_can()
        self._core.disarm()
        self._rtt.stop()
        self._name_device()
        self._core.reset_and_halt(method)

    def _name_device(self) -> None:
        """Its script knows how to reset it. A locked chip is spared the script's offer to erase."""
        if self._device and not self._is_named and not self._is_locked():
            connect.select(self._link, self._device, self._link.speed)
            self._is_named = True
            self._core.forget_stop()
            self._swo.restart()

    def _is_locked(self) -> bool:
        assert self._connection
        known = self._connection.memory_map.of_kind("flash")
        try:
            for region in known[:1] if all(each.erased_is_readable for each in known) else ():
                self._bus.read32(region.span.start)
        except Unreadable:
            return True
        return False

    @_explained
    def program(self, sectors: Sequence[Segment], progress: Progress) -> None:
        assert self._connection
        self._connection.require(Ability.FLASH)
        assert self._device
        if not self._is_named:
            raise flash.locked()
        flash.check_range(self._device, sectors)
        self._rtt.stop()  # it would write its read offsets into the algorithm's RAM
        flash.program(self._link, self._dll, sectors, progress)
        self._core.start_afresh()

    @_explained
    def start_swo(self, baud: int) -> bool:
        return self._swo.start(baud)

    @_explained
    def read_swo(self) -> SwoData:
        return self._swo.read()

    @_explained
    def stop_swo(self) -> None:
        self._swo.stop()

    @_explained
    def follow_rtt(self, address: int | None, channels: Sequence[int]) -> RttData:
        return self._rtt.follow(address, channels)

    @_explained
    def write_rtt(self, channel: int, data: bytes) -> int:
        return self._rtt.write(channel, data)
