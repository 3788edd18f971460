"""A probe's back end in a child process, with a deadline on every call."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from firmhand.drivers.child import Child, ChildLost
from firmhand.model.errors import NOTHING_CHANGED, OUTCOME_UNKNOWN, FirmhandError, Unreadable
from firmhand.model.memory import Segment, Span
from firmhand.model.probe import (
    ChipFiles,
    ChipMatch,
    Connection,
    CoreStatus,
    ProbeListing,
    Progress,
    ResetMethod,
    SvdFile,
    SwoData,
    Wiring,
)
from firmhand.model.traps import Stepped, TrapLimits, Traps

_R = TypeVar("_R")
_BACKENDS = {
    "pyocd": "firmhand.drivers.probes.pyocd.probe:PyocdProbe",
    "jlink": "firmhand.drivers.probes.jlink.probe:JlinkProbe",
    "gdb": "firmhand.drivers.probes.gdb.probe:GdbProbe",
    "probe-rs": "firmhand.drivers.probes.probe_rs.probe:ProbeRsProbe",
}
PACK_TIMEOUT_S = 60.0
_CHUNK_BYTES = 1024  # under a second at the slowest clock that we fall back to
_CHUNK_UNITS = 128
# After any other error, nobody knows what state the SDK is in.
_HARMLESS_ERRORS = (
    "unwritable_memory",
    "target_running",
    "halt_failed",
    "reset_failed",
    "unsupported",
)


@dataclass(frozen=True)
class Patience:
    """How long a driver may be silent before it counts as hung."""

    call_s: float = 5.0
    slow_call_s: float = 15.0
    flash_s: float = 30.0


class IsolatedProbe:
    """A `Probe`. It is no longer `alive` after an error that calls for reconnecting."""

    def __init__(self, backend: str) -> None:
        try:
            self._child = Child(_BACKENDS[backend])
        except ChildLost:
            raise FirmhandError(
                "driver_failed",
                f"The {backend} back end did not start.",
                "See .firmhand/daemon.log for the reason.",
            ) from None
        self.patience = Patience()
        self._chunk_bytes = _CHUNK_BYTES
        self._failure: FirmhandError | None = None  # the one that ended the child
        self._has_read = self._was_reset = False  # since the last status; and yet to be told

    @property
    def alive(self) -> bool:
        return self._child.alive

    def ask(
        self,
        _returns: type[_R],
        method: str,
        *arguments: object,
        timeout_s: float | None = None,
        progress: Progress | None = None,
    ) -> _R:
        self._check_alive()
        timeout_s = timeout_s or self.patience.call_s
        try:
            answer = self._child.call(method, *arguments, timeout_s=timeout_s, progress=progress)
        except ChildLost as lost:
            self._failure = _lost(lost, timeout_s)
            raise self._failure from None
        except FirmhandError as error:
            if not isinstance(error, Unreadable) and error.code not in _HARMLESS_ERRORS:
                self._failure = error
                self._child.stop()
            raise
        return cast(_R, answer)

    def _check_alive(self) -> None:
        """Whoever has passed over a failure, or tidies up after it, meets the same cause."""
        if self._failure:
            raise copy.copy(self._failure).after(NOTHING_CHANGED)

    def do(self, method: str, *arguments: object, **options: Any) -> object:
        """For a call that changes the target."""
        self._check_alive()
        try:
            return self.ask(object, method, *arguments, **options)
        except FirmhandError as error:
            raise (error if self.alive else error.after(OUTCOME_UNKNOWN)) from None

    def define_chip(self, files: ChipFiles) -> None:
        self.ask(object, "define_chip", files, timeout_s=PACK_TIMEOUT_S)

    def find_probes(self, probe_id: str | None) -> ProbeListing:
        return self.ask(ProbeListing, "find_probes", probe_id, timeout_s=self.patience.slow_call_s)

    def match_chip(self, name: str) -> ChipMatch:
        return self.ask(ChipMatch, "match_chip", name, timeout_s=PACK_TIMEOUT_S)

    def find_svd(self, chip: str) -> SvdFile | None:
        return self.ask(SvdFile, "find_svd", chip, timeout_s=PACK_TIMEOUT_S)

    def open(self, probe_id: str, wiring: Wiring, progress: Progress) -> Connection:
        timeout_s = self.patience.slow_call_s
        connection = self.ask(
            Connection, "open", probe_id, wiring, timeout_s=timeout_s, progress=progress
        )
        self._chunk_bytes = _CHUNK_BYTES * (8 if connection.clock_hz >= 1_000_000 else 1)
        return connection

    def close(self) -> None:
        self._child.stop()  # the child lets go of the target when its input ends

    def status(self) -> CoreStatus:
        status = self.ask(CoreStatus, "status")
        was_reset, self._was_reset, self._has_read = self._was_reset, False, False
        return replace(status, was_reset=True) if was_reset else status

    @property
    def is_confirmed(self) -> bool:
        """Whether `status` has vouched for all that was read."""
        return not (self._has_read or self._was_reset)

    def confirm(self) -> None:
        """Raises if the link has failed since the last status, and so may have given garbage."""
        if self._has_read:
            self._was_reset = self.status().was_reset

    def read(self, address: int, length: int) -> bytes:
        self._has_read = True
        return b"".join(
            self.ask(bytes, "read", address + offset, min(self._chunk_bytes, length - offset))
            for offset in range(0, length, self._chunk_bytes)
        )

    def read_units(self, address: int, length: int, width: int) -> bytes:
        step, self._has_read = _CHUNK_UNITS * width, True
        return b"".join(
            self.ask(bytes, "read_units", address + offset, min(step, length - offset), width)
            for offset in range(0, length, step)
        )

    def write(self, address: int, data: bytes, width: int | None = None) -> None:
        self.confirm()  # what is written often comes from what was read
        step = _CHUNK_UNITS * width if width else self._chunk_bytes
        for offset in range(0, len(data), step):
            self.do("write", address + offset, data[offset : offset + step], width)

    def read_then_write(self, reads: Sequence[int], writes: Sequence[tuple[int, int]]) -> list[int]:
        return self.ask(list[int], "read_then_write", reads, writes)

    def exchange(self, reads: Sequence[Span], writes: Sequence[tuple[int, int]]) -> list[bytes]:
        """`read_then_write` for blocks, in shared packets, if the connection `can_exchange`."""
        self._has_read = True
        return self.ask(list[bytes], "exchange", reads, writes)

    def start_swo(self, baud: int) -> bool:
        return self.ask(bool, "start_swo", baud)

    def read_swo(self) -> SwoData:
        return self.ask(SwoData, "read_swo")

    def stop_swo(self) -> None:
        self.do("stop_swo")

    def read_registers(self, names: Sequence[str]) -> dict[str, int]:
        self._has_read = True
        return self.ask(dict[str, int], "read_registers", names)

    def write_register(self, name: str, value: int) -> None:
        self.confirm()
        self.do("write_register", name, value)

    def halt(self) -> None:
        self.do("halt")

    def resume(self) -> None:
        self.do("resume")

    def step(self) -> Stepped:
        return cast(Stepped, self.do("step"))

    def trap_limits(self) -> TrapLimits:
        return self.ask(TrapLimits, "trap_limits")

    def set_traps(self, traps: Traps) -> None:
        self.do("set_traps", traps)

    def reset_and_halt(self, method: ResetMethod) -> None:
        self.do("reset_and_halt", method, timeout_s=self.patience.slow_call_s)
        self._was_reset = False

    def program(self, sectors: Sequence[Segment], progress: Progress) -> None:
        self.do("program", sectors, timeout_s=self.patience.flash_s, progress=progress)


def _lost(lost: ChildLost, timeout_s: float) -> FirmhandError:
    next_step = "The next call reconnects without a reset. If it happens again, replug the probe."
    if lost.hung:
        seen = f"The probe gave no answer for {timeout_s:g} s, so its driver was killed."
        return FirmhandError("probe_hung", seen, next_step)
    return FirmhandError("probe_lost", "The probe's driver ended unexpectedly.", next_step)
