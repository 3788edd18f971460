"""A chip's debug port, which answers even when its core is locked away."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from firmhand.bench.device_lock import DeviceLock
from firmhand.bench.mcu.mcu import Mcu
from firmhand.bench.mcu.probe_link import choose_probe
from firmhand.config.project import BoardConfig
from firmhand.drivers.probes.isolated import IsolatedProbe
from firmhand.model.dap import DP_SELECT, Transfer, Transferred
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import ADDRESS_SPACE, Span
from firmhand.model.probe import GENERIC_CHIP, Ability, Wiring

_OPEN_TIMEOUT_S = 15.0
_TRANSFER_TIMEOUT_S = 15.0
_ERASE_TIMEOUT_S = 90.0
_AP_BANK, _DP_BANK, _BANKED_DP_REGISTER = 0xF0, 0xF, 0x4
_OPENS_PORT_ALONE = ("pyocd",)


class Port:
    """The policy is the caller's business: every use of this is `unchecked`."""

    def __init__(self, probe: IsolatedProbe, probe_id: str) -> None:
        self._probe = probe
        self.probe_id = probe_id
        self.has_written = False
        self._select = 0

    def transfer(self, transfers: Sequence[Transfer]) -> Transferred:
        """In order, with nothing between them, up to the first that fails."""
        self.has_written |= any(each.value is not None for each in transfers)
        try:
            return self._probe.ask(
                Transferred, "transfer_dap", list(transfers), timeout_s=_TRANSFER_TIMEOUT_S
            )
        except FirmhandError as error:
            unknown = "How many of the transfers were made is unknown."
            raise (error.after(unknown) if self.has_written else error) from None

    def raw(self, index: int, value: int | None = None, *, is_ap: bool) -> int:
        """One of the four registers in view, as on the wire: the last SELECT gives the rest.

        A read gives its own data, not that of the read before it.
        """
        register = 4 * index
        if is_ap:
            transfer = Transfer(self._select >> 24, self._select & _AP_BANK | register, value)
        else:
            bank = self._select & _DP_BANK if register == _BANKED_DP_REGISTER else 0
            transfer = Transfer(None, bank << 4 | register, value)
        done = self.transfer([transfer])
        if done.failure:
            raise FirmhandError(
                "transfer_failed",
                f"The {'AP' if is_ap else 'DP'} access failed: {done.failure}.",
                "Check that the chip has this port, and that it is not locked.",
            )
        if not is_ap and register == DP_SELECT and value is not None:
            self._select = value
        return done.values[0]

    def can_unlock(self) -> bool:
        """Whether the back end knows how to erase this chip through its own access port."""
        return self._probe.ask(bool, "can_unlock")

    def unlock(self) -> None:
        self.has_written = True
        self._probe.do("unlock", timeout_s=_ERASE_TIMEOUT_S)


@contextlib.contextmanager
def open_port(mcu: Mcu, board: str, config: BoardConfig, project: Path) -> Iterator[Port]:
    """Under the board's lease. With no core attached it holds the probe itself, until it ends."""
    if mcu.link.probe is None and config.backend in _OPENS_PORT_ALONE:
        with _port_alone(board, config, project) as port:
            yield port
        return
    if mcu.link.probe is None:
        mcu.attach()
    mcu.connection.require(Ability.DAP)
    port = Port(mcu.probe, mcu.connection.probe.id)
    try:
        yield port
    finally:
        if port.has_written and mcu.link.probe:
            _look_afresh(mcu)


@contextlib.contextmanager
def _port_alone(board: str, config: BoardConfig, project: Path) -> Iterator[Port]:
    with contextlib.ExitStack() as stack:
        probe = IsolatedProbe(config.backend)
        stack.callback(probe.close)
        probe.define_chip(config.chip_files(project))
        info = choose_probe(probe.find_probes(config.probe), config.probe)
        stack.callback(DeviceLock("probe", info.id, str(info), project, board).release)
        stack.callback(probe.close)  # before another process may take it
        wiring = Wiring(config.chip or GENERIC_CHIP, config.wire, config.clock_hz)
        probe.ask(
            object, "open_port", info.id, wiring, timeout_s=_OPEN_TIMEOUT_S, progress=lambda _: None
        )
        yield Port(probe, info.id)


def _look_afresh(mcu: Mcu) -> None:
    """A raw write may have changed any memory or register, or locked the chip."""
    mcu.memory_changed([Span(0, ADDRESS_SPACE)])
    try:
        was_halted = mcu.is_halted
        if mcu.observe().run == "halted" and was_halted:
            mcu.look_at_halt(mcu.cause)
    except FirmhandError as error:
        mcu.drop_if_lost(error)
