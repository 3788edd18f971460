"""A SCPI instrument behind a child process, with a deadline on every call."""

import contextlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from firmhand.drivers.child import Child, ChildLost
from firmhand.drivers.instruments.scpi.request import Request
from firmhand.model.errors import NOTHING_CHANGED, OUTCOME_UNKNOWN, FirmhandError
from firmhand.model.instrument import Capabilities, Reading, Value
from firmhand.model.text import in_quotes

if TYPE_CHECKING:
    from firmhand.formats.captures.capture import Capture

DEFAULT_BAUD = 9600
_DRIVER = "firmhand.drivers.instruments.scpi.instrument:ScpiInstrument"
# The child keeps its own timeouts. These only catch a hang inside PyVISA or libusb.
_SLACK_S = 15.0
_SPARE_TIMEOUTS = 4
_CAPTURE_TIMEOUTS = 12


def _start() -> Child:
    try:
        return Child(_DRIVER)
    except ChildLost:
        raise FirmhandError(
            "instrument_unavailable",
            "The SCPI driver did not start.",
            "See .firmhand/daemon.log for the reason.",
        ) from None


def _lost(lost: ChildLost, changed: str) -> FirmhandError:
    next_step = "Check the instrument's cable, and call again."
    if lost.hung:
        seen = "The SCPI driver hung, so it was killed."
        return FirmhandError("instrument_timeout", seen, next_step, changed=changed)
    seen = "The SCPI driver ended unexpectedly."
    return FirmhandError("instrument_lost", seen, next_step, changed=changed)


def find_local_instruments() -> list[tuple[str, str]]:
    """The address and description of each USBTMC instrument. The network is never touched."""
    child = _start()
    try:
        found: list[tuple[str, str]] = child.call("find_local", timeout_s=_SLACK_S)
        return found
    except ChildLost as lost:
        raise _lost(lost, NOTHING_CHANGED) from None
    finally:
        child.stop()


class IsolatedScpi:
    """It stays usable after any error: the next call reconnects, to the same instrument only."""

    def __init__(self) -> None:
        self._child: Child | None = None
        self._opening: tuple[object, ...] = ()
        self._identity = ""
        self._timeout_s = 0.0

    def open(
        self,
        address: str,
        *,
        baud: int | None,
        timeout_s: float,
        dialect: Path | None,
        dialect_folders: list[Path],
    ) -> Capabilities:
        self.close()
        self._timeout_s = timeout_s
        folders = [folder.absolute() for folder in dialect_folders]
        named = dialect and dialect.absolute()
        self._opening = (address, baud or DEFAULT_BAUD, timeout_s, named, folders)
        capabilities = self._open()
        self._identity = capabilities.identity
        return capabilities

    def _open(self) -> Capabilities:
        self._child = _start()
        try:
            capabilities: Capabilities = self._call("open", *self._opening)
        except FirmhandError:
            self.close()
            raise
        return capabilities

    def close(self) -> None:
        if self._child:
            self._child.stop()
        self._child = None

    def _call(
        self, method: str, *arguments: object, queries: int = 1, changed: str = NOTHING_CHANGED
    ) -> Any:
        if not self._child and (identity := self._open().identity) != self._identity:
            self.close()
            seen = f"The instrument is now {in_quotes(identity)}, not {in_quotes(self._identity)}."
            raise FirmhandError("instrument_lost", seen, "Check the address, and connect again.")
        assert self._child
        timeout_s = _SLACK_S + self._timeout_s * (queries + _SPARE_TIMEOUTS)
        try:
            return self._child.call(method, *arguments, timeout_s=timeout_s)
        except ChildLost as lost:
            self._child = None
            raise _lost(lost, changed) from None
        except FirmhandError as error:
            if error.code == "driver_failed":
                self.close()
            raise

    def read_settings(self, names: list[str], optional: Collection[str] = ()) -> dict[str, Value]:
        """One that does not apply just now reads as text, such as "n/a while function is diode".
        So does an `optional` one whose query the instrument ignores."""
        return dict(self._call("read_settings", names, optional, queries=len(names)))

    def measure(self, quantities: list[str]) -> list[Reading]:
        return list(self._call("measure", quantities, queries=len(quantities)))

    def write_setting(self, name: str, value: Value) -> None:
        self._call("write_setting", name, value, changed=OUTCOME_UNKNOWN)

    def errors(self) -> list[str]:
        return list(self._call("errors"))

    def send(self, command: str) -> str | bytes | None:
        answer: str | bytes | None = self._call("send", command, changed=OUTCOME_UNKNOWN)
        return answer

    def acquire(
        self,
        channels: list[str],
        *,
        duration_s: float | None,
        rate_hz: float | None,
        trigger: tuple[str, str] | None,
        timeout_s: float,
        armed: Callable[[float], None],
    ) -> "Capture":
        """`armed` may raise to give up; the instrument's settings are put back even then."""
        self._call("start_capture", Request(channels, duration_s, rate_hz, trigger, timeout_s))
        changed = "Its settings may not have been put back."
        while True:
            step: bool | Capture = self._call(
                "advance_capture", queries=_CAPTURE_TIMEOUTS, changed=changed
            )
            if not isinstance(step, bool):
                return step
            try:
                if step:
                    armed(0.0)
            except BaseException:
                with contextlib.suppress(FirmhandError):
                    self._call("abandon_capture", queries=_CAPTURE_TIMEOUTS)
                raise
