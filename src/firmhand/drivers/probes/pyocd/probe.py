"""The pyOCD back end. It runs in a child process: see `isolated.py`."""

import contextlib
import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

from pyocd.core import exceptions

from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.pyocd import batch, connect, failures, flash, port, swo
from firmhand.drivers.probes.pyocd.bus import Bus
from firmhand.drivers.probes.pyocd.catalogue import ChipCatalogue
from firmhand.drivers.probes.pyocd.cores import Cores, NeedsACore, switch_debug_off
from firmhand.drivers.probes.pyocd.run_control import RunControl
from firmhand.model.dap import Transfer, Transferred
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment, Span
from firmhand.model.probe import (
    Connection,
    CoreStatus,
    ProbeListing,
    Progress,
    ResetMethod,
    SwoData,
    Wiring,
)
from firmhand.model.traps import Stepped, TrapLimits, Traps

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _explained(
    method: Callable[Concatenate["PyocdProbe", _P], _R],
) -> Callable[Concatenate["PyocdProbe", _P], _R]:
    @functools.wraps(method)
    def explained(self: "PyocdProbe", /, *arguments: _P.args, **keywords: _P.kwargs) -> _R:
        try:
            return method(self, *arguments, **keywords)
        except Exception as error:
            known = error if isinstance(error, FirmhandError) else failures.explain(error)
            if known is None:
                raise
            self._is_garbled |= known.code == "probe_garbled"
            raise known from None

    return explained


class PyocdProbe(ChipCatalogue):
    def __init__(self) -> None:
        logging.disable(logging.CRITICAL)  # what matters reaches us as an exception
        self._found: list[Any] = []
        self._session: Any = None
        self._has_core = False  # and not only the debug port
        self._is_attached = self._is_garbled = False

    def find_probes(self, probe_id: str | None) -> ProbeListing:
        self._found, problems = connect.find_probes(probe_id)
        return ProbeListing([connect.describe(probe) for probe in self._found], problems)

    @_explained
    def open(self, probe_id: str, wiring: Wiring, progress: Progress) -> Connection:
        probe = self._listed(probe_id)
        self._session = connect.open_session(probe, wiring, progress, NeedsACore)
        # Set first, so that `close` tidies up even if the core that is asked for is missing.
        self._has_core = True
        self._cores = Cores(self._session.target, wiring.core)
        if wiring.under_reset:
            self._cores.release_others()
        core = self._cores.chosen
        memory_map = flash.memory_map(self._session)
        self._bus = Bus(self._session.target, core.ap, memory_map)
        self._core = RunControl(self._bus, self._cores)
        self._is_attached = True
        return Connection(
            probe=connect.describe(probe),
            chip=self._session.board.target_type,
            core=core.name,
            wire=wiring.wire,
            clock_hz=self._session.options.get("frequency"),
            memory_map=memory_map,
            registers=frozenset(core.core_registers.by_name.keys() & reg.REGISTER_NUMBERS.keys()),
            cores=self._cores.names,
            core_number=core.core_number,
            can_exchange=batch.is_possible(probe),
        )

    def _listed(self, probe_id: str) -> Any:
        return next(each for each in self._found if connect.describe(each).id == probe_id)

    @_explained
    def open_port(self, probe_id: str, wiring: Wiring, progress: Progress) -> None:
        """In place of `open`, for `transfer_dap` and `unlock` alone."""
        probe = self._listed(probe_id)
        self._session = connect.open_session(probe, wiring, progress, port.PortOnly)

    @_explained
    def transfer_dap(self, transfers: Sequence[Transfer]) -> Transferred:
        return port.transfer(self._session.target.dp, transfers, keep_powered=self._has_core)

    def can_unlock(self) -> bool:
        return port.can_unlock(self._session)

    @_explained
    def unlock(self) -> None:
        port.unlock(self._session)

    def close(self) -> None:
        if session := self._session:
            self._session = None
            if self._is_garbled:
                return  # tidying up would write back the garbage that it had read
            with contextlib.suppress(Exception):
                if self._is_attached:
                    self._core.disarm()
                session.board.uninit()
                if self._has_core:
                    switch_debug_off(session.target)
            with contextlib.suppress(Exception):
                session.close()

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
        return self._bus.read_then_write(reads, writes)

    @_explained
    def exchange(self, reads: Sequence[Span], writes: Sequence[tuple[int, int]]) -> list[bytes]:
        return self._bus.exchange(reads, writes)

    @_explained
    def start_swo(self, baud: int) -> bool:
        return swo.start(self._session.probe, baud)

    @_explained
    def read_swo(self) -> SwoData:
        return swo.read(self._session.probe)

    @_explained
    def stop_swo(self) -> None:
        self._session.probe.swo_stop()

    @_explained
    def status(self) -> CoreStatus:
        return self._core.status()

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
        return self._core.trap_limits()

    @_explained
    def set_traps(self, traps: Traps) -> None:
        self._core.set_traps(traps)

    @_explained
    def reset_and_halt(self, method: ResetMethod) -> None:
        self._session.delegate.catch_up()
        self._core.reset_and_halt(method)

    @_explained
    def program(self, sectors: Sequence[Segment], progress: Progress) -> None:
        with self._cores.flashing(sectors), flash.watching_for_resets(self._session):
            try:
                flash.program(self._session, sectors, progress)
            except (exceptions.CoreRegisterAccessError, exceptions.FlashFailure):
                self._bus.dhcsr()  # raises if it is the link that fails, and not the core
                raise
