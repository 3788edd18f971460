"""A SCPI instrument, as the child process holds it."""

import re
from collections.abc import Collection, Generator
from pathlib import Path

from firmhand.drivers.instruments.scpi import traces, usb, waveforms
from firmhand.drivers.instruments.scpi.borrowing import drain_errors
from firmhand.drivers.instruments.scpi.catalogue import choose_dialect, own_digest
from firmhand.drivers.instruments.scpi.link import Link
from firmhand.drivers.instruments.scpi.measuring import Meter
from firmhand.drivers.instruments.scpi.panel import Panel, refused
from firmhand.drivers.instruments.scpi.request import Request
from firmhand.formats.captures.capture import Capture
from firmhand.model.errors import OUTCOME_UNKNOWN, FirmhandError
from firmhand.model.instrument import Capabilities, InstrumentKind, Reading, Value
from firmhand.model.shipped import shipped
from firmhand.model.text import printable

MAX_COMMAND_LENGTH = 65536
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_NO_DIALECT = "No dialect fits this instrument."
_ADD_DIALECT = (
    f"`send_scpi` still reaches it; {shipped('docs/dialects.md')} shows how to write one."
)


class ScpiInstrument:
    def __init__(self) -> None:
        self._opened: Link | None = None
        self._known: Panel | None = None
        self._error_query = "SYST:ERR?"
        self._capture: Generator[bool, None, Capture] | None = None

    @property
    def _link(self) -> Link:
        assert self._opened
        return self._opened

    @property
    def _panel(self) -> Panel:
        if not self._known:
            raise refused(_NO_DIALECT, _ADD_DIALECT)
        return self._known

    def find_local(self) -> list[tuple[str, str]]:
        return usb.find_instruments()

    def open(
        self, address: str, baud: int, timeout_s: float, named: Path | None, folders: list[Path]
    ) -> Capabilities:
        link = self._opened = Link(address, baud, timeout_s)
        if not (chosen := choose_dialect(link.identity, named, folders)):
            note = f"{_NO_DIALECT} {_ADD_DIALECT}"
            return Capabilities(link.identity, InstrumentKind.UNKNOWN, notes=(note,))
        dialect, model = chosen
        link.pause_s, self._error_query = dialect.pause_s, dialect.errors
        panel = self._known = Panel(link, dialect, model)
        notes = [printable(note) for note in dialect.notes]
        if fixed := [name for name, c in panel.controls.items() if not c.entry.is_writable]:
            notes.append(f"Can only be read: {', '.join(fixed)}.")
        if not dialect.errors:
            notes.append("Its error queue is not read: only reading back shows a refused setting.")
        return Capabilities(
            link.identity,
            InstrumentKind(dialect.kind),
            tuple(model.channel_names),
            Meter(panel).units,
            {name: panel.describe(name) for name in panel.controls},
            tuple(notes),
            own_digest(dialect),
        )

    def close(self) -> None:
        self.abandon_capture()
        if self._opened:
            self._opened.close()

    def read_settings(self, names: list[str], optional: Collection[str] = ()) -> dict[str, Value]:
        panel = self._panel
        return {n: panel.read_if_answered(n) if n in optional else panel.read(n) for n in names}

    def measure(self, quantities: list[str]) -> list[Reading]:
        return Meter(self._panel).measure(quantities) if quantities else []

    def write_setting(self, name: str, value: Value) -> None:
        self._panel.write(name, value)

    def errors(self) -> list[str]:
        try:
            return drain_errors(self._link, self._error_query)
        except FirmhandError as error:
            if self._known or error.code != "instrument_timeout":
                raise
        self._link.ask("*IDN?")  # if it answers this, it is alive and merely has no error queue
        self._error_query = ""
        return []

    def send(self, command: str) -> str | bytes | None:
        command = command.strip()
        if not re.fullmatch(r"[ -~\t]+", command) or len(command) > MAX_COMMAND_LENGTH:
            raise refused(
                f"A SCPI command is one line of up to {MAX_COMMAND_LENGTH:,} ASCII characters.",
                "Join several with `;`, or send them one at a time.",
            )
        try:
            if "?" not in _QUOTED.sub("", command):
                self._link.write(command)
                return None
            return self._link.ask(command, OUTCOME_UNKNOWN)
        finally:
            self._link.doubt()  # nobody knows how many lines it answers with

    def start_capture(self, request: Request) -> None:
        self.abandon_capture()
        panel = self._panel
        if not (panel.dialect.waveform or panel.dialect.trace):
            name = printable(panel.dialect.name)
            raise refused(
                f"The {name} dialect has no waveform or trace to capture.",
                "Use `read_instrument` or `monitor`.",
            )
        self._capture = (waveforms if panel.dialect.waveform else traces).record(panel, request)

    def advance_capture(self) -> bool | Capture:
        """Whether it is armed yet, or at last the capture."""
        assert self._capture
        try:
            return next(self._capture)
        except StopIteration as end:
            capture: Capture = end.value
            return capture

    def abandon_capture(self) -> None:
        if self._capture:
            self._capture.close()
