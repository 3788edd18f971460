"""The `probe-rs` back end: its GDB server behind our client, and `probe-rs download` to flash."""

import re
import socket
import time
from collections.abc import Sequence
from dataclasses import replace

from firmhand.drivers.probes.batches import size_of
from firmhand.drivers.probes.gdb import address
from firmhand.drivers.probes.gdb.link import Link
from firmhand.drivers.probes.gdb.probe import GdbProbe
from firmhand.drivers.probes.probe_rs.program import IMAGE_FILE, Run
from firmhand.formats.images import as_intel_hex
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment
from firmhand.model.probe import (
    GENERIC_CHIP,
    Ability,
    ChipMatch,
    Connection,
    ProbeInfo,
    ProbeListing,
    Progress,
    Wiring,
    unsupported,
)
from firmhand.model.stream import LOOPBACK, Stream

_LISTED = re.compile(
    r"\[\d+\]: (?P<name>.*?) -- (?P<id>[0-9a-f]{4}:[0-9a-f]{4}(?:-\d+)?:.*?) \([^()]*\)"
    r"(?P<inaccessible> \(inaccessible\))?"
)
_LIST_TIMEOUT_S = 12.0
_START_TIMEOUT_S = 30.0
_DOWNLOAD_TIMEOUT_S = 60.0
_SLOWEST_BYTES_PER_S = 1000
_RETRY_S = 0.02
_ONE_CORE = 'probe-rs\'s GDB server runs them all together; backend = "pyocd" can'
_CHECK = "Check the wiring, and that `chip` is a name from `probe-rs chip list`."


class ProbeRsProbe(GdbProbe):
    def __init__(self) -> None:
        super().__init__()
        self._found: list[ProbeInfo] = []
        self._gdb: Run | None = None

    def match_chip(self, name: str) -> ChipMatch:
        match = super().match_chip(name)
        if match.can_debug or name.startswith("-"):
            return match
        is_known = Run("chip", "info", name).succeeds(_LIST_TIMEOUT_S)
        return replace(match, is_known_line=is_known)

    def find_probes(self, probe_id: str | None) -> ProbeListing:
        if not (run := Run("list")).succeeds(_LIST_TIMEOUT_S):
            raise run.failure("no_probe", "Run it yourself to see more.")
        self._found, problems = [], []
        for listed in filter(None, map(_LISTED.fullmatch, run.lines)):
            probe = ProbeInfo(listed["id"], listed["name"])
            if listed["inaccessible"]:
                problems.append(f"{probe}, which this user may not open")
            elif not probe_id or _is_meant(probe.id, probe_id):
                self._found.append(probe)
        return ProbeListing(self._found, problems)

    def open(self, probe_id: str, wiring: Wiring, progress: Progress) -> Connection:
        if wiring.core is not None:
            raise unsupported(Ability.CHOOSE_CORE, _ONE_CORE)
        self._info = next(each for each in self._found if each.id == probe_id)
        self._wiring = wiring
        self._look_up(wiring.chip)
        reset = ["--connect-under-reset", "--reset-halt"] if wiring.under_reset else []
        return self._serve(reset, progress)

    def _options(self) -> list[str]:
        wiring = self._wiring
        return [
            *([] if wiring.chip.lower() == GENERIC_CHIP else [f"--chip={wiring.chip}"]),
            f"--probe={self._info.id}",
            f"--protocol={wiring.wire}",
            f"--speed={wiring.clock_hz // 1000}",
            "--non-interactive",
        ]

    def _serve(self, options: list[str], progress: Progress) -> Connection:
        with socket.create_server((LOOPBACK, 0)) as free:
            where = f"{LOOPBACK}:{free.getsockname()[1]}"
        options = [*self._options(), *options, f"--gdb-connection-string={where}"]
        self._gdb = Run("gdb", *options)
        link = Link(_connect_once_up(self._gdb, where, progress), where)
        return self._attach(link, self._wiring, progress)

    def _describe(self, wiring: Wiring) -> Connection:
        connection = super()._describe(wiring)
        lacks = connection.lacks | {Ability.CHOOSE_CORE: _ONE_CORE}
        del lacks[Ability.UNDER_RESET]
        if connection.memory_map.of_kind("flash"):
            lacks.pop(Ability.FLASH, None)
        return replace(connection, probe=self._info, clock_hz=wiring.clock_hz, lacks=lacks)

    def close(self) -> None:
        super().close()
        if self._gdb:
            self._gdb.end()

    def program(self, sectors: Sequence[Segment], progress: Progress) -> None:
        self._connection.require(Ability.FLASH)
        image = as_intel_hex(sectors)
        self.close()  # a probe serves one program at a time
        # Its sectors may be larger than those that we know of.
        options = ["--binary-format=hex", "--restore-unwritten", "--disable-progressbars"]
        download = Run("download", *self._options(), *options, IMAGE_FILE, image=image)
        size = size_of(sectors)
        timeout_s = _DOWNLOAD_TIMEOUT_S + size / _SLOWEST_BYTES_PER_S
        if not download.succeeds(timeout_s, lambda: progress(0.0)):
            raise download.failure("flash_failed", f"{_CHECK} Its flash may be write-protected.")
        self._serve(["--reset-halt"], lambda fraction: progress(0.9))
        progress(1.0)


def _is_meant(listed: str, wanted: str) -> bool:
    """By serial number, or as probe-rs's own VID:PID[-INTERFACE][:SERIAL]."""
    vendor, product, serial = listed.lower().split(":", 2)
    devices = {f"{vendor}:{product}", f"{vendor}:{product.partition('-')[0]}"}
    return wanted.strip().lower() in {serial, *devices, *(f"{each}:{serial}" for each in devices)}


def _connect_once_up(server: Run, where: str, progress: Progress) -> Stream:
    ends_s = time.monotonic() + _START_TIMEOUT_S
    while not server.has_ended and time.monotonic() < ends_s:
        # It says so just before it listens. Until then, the port could be somebody else's.
        if any("GDB stub" in line for line in server.lines):
            try:
                return address.connect(where)
            except FirmhandError:
                pass
        progress(0.0)
        time.sleep(_RETRY_S)
    raise server.failure("attach_failed", _CHECK)
