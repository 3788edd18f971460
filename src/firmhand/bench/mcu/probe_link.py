"""A board's hold on its debug probe."""

from pathlib import Path

from firmhand import system
from firmhand.bench.device_lock import DeviceLock
from firmhand.bench.mcu.guarded_probe import GuardedProbe
from firmhand.bench.svds import Svds
from firmhand.config.project import BoardConfig
from firmhand.journal.store import Journal
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind, Source
from firmhand.model.probe import GENERIC_CHIP, Connection, ProbeInfo, ProbeListing, Wiring
from firmhand.model.text import printable


def choose_probe(listing: ProbeListing, wanted: str | None) -> ProbeInfo:
    """The one probe that is meant. With several, a guess could stop or flash the wrong board."""
    if len(listing.probes) == 1:
        return listing.probes[0]
    if listing.probes:
        raise FirmhandError(
            "several_probes",
            f"More than one probe {f'matches {printable(wanted)}' if wanted else 'is attached'}: "
            f"{'; '.join(map(str, listing.probes))}.",
            "Name one with `configure` and probe=ID.",
        )
    named = f"with the id {printable(wanted)} " if wanted else ""
    problems = "".join(f" Could not list {problem}." for problem in listing.problems)
    raise FirmhandError(
        "no_probe",
        f"No debug probe {named}was found.{problems}",
        "Plug it in; `discover` lists the probes that can be seen. " + system.usb_access_hint(),
    )


class ProbeLink:
    def __init__(
        self, board: str, config: BoardConfig, journal: Journal, project: Path, svds: Svds
    ) -> None:
        self._svds = svds
        self._board, self._config, self._journal, self._project = board, config, journal, project
        self.probe: GuardedProbe | None = None
        self.connection: Connection | None = None  # stays after closing, as the last one known
        self.problem: FirmhandError | None = None
        self._device: DeviceLock | None = None

    @property
    def attaching_halts(self) -> bool:
        """Known beforehand, since a GDB server halts the core as it accepts a client."""
        return self._config.backend in ("gdb", "probe-rs")

    def open(self, *, under_reset: bool = False, may_halt: bool = False) -> GuardedProbe:
        config = self._config
        if config.place and not config.probe:
            raise FirmhandError("no_probe", f"{self._board} has no debug server from its place.")
        if self.attaching_halts and not (may_halt or under_reset):
            raise FirmhandError(
                "not_connected",
                f"{self._board} is not attached, and its {config.backend} back end cannot attach "
                "without halting the core.",
                "If a halt is safe, call `connect`, and then `resume` if it should run.",
            )
        probe = GuardedProbe(config.backend, config.chip or "", self._svds)
        wiring = Wiring(
            config.chip or GENERIC_CHIP, config.wire, config.clock_hz, under_reset, config.core
        )
        try:
            probe.define_chip(config.chip_files(self._project))
            info = choose_probe(probe.find_probes(config.probe), config.probe)
            self._device = DeviceLock("probe", info.id, str(info), self._project, self._board)
            self.connection = probe.open(info.id, wiring, lambda fraction: None)
        except FirmhandError as error:
            self.problem = error
            self._let_go(probe)
            raise
        self.probe, self.problem = probe, None
        how = "connected under reset" if under_reset else "attached"
        halt = ", which halted the core" if self.attaching_halts else ""
        text = f"{how} through {self.connection.probe}{halt}"
        self._journal.add(self._board, Source.PROBE, Kind.LINK, text)
        return probe

    def close(self, why: str) -> None:
        if self.probe:
            self._let_go(self.probe)
            self._journal.add(self._board, Source.PROBE, Kind.LINK, f"let go of the probe: {why}")

    def lost(self, error: FirmhandError) -> None:
        if self.probe:
            self.problem = error
            self._let_go(self.probe)
            self._journal.add(self._board, Source.PROBE, Kind.LINK_LOST, error.seen)

    def _let_go(self, probe: GuardedProbe) -> None:
        self.probe = None
        probe.close()
        if self._device:
            self._device.release()
            self._device = None
