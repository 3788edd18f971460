"""Follow Arm's Event Recorder. It writes nothing to the chip."""

from firmhand.bench.mcu.live import CachedMemory
from firmhand.bench.mcu.mcu import Mcu
from firmhand.bench.monitors.monitor import Log, Monitor
from firmhand.firmware.event_recorder import STDOUT, SYMBOL, Batch, Layout, Recorder
from firmhand.firmware.event_text import EventText
from firmhand.firmware.program import Program
from firmhand.formats.scvd import Scvd
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind, Source
from firmhand.model.text import count


class EvrMonitor(Monitor):
    def __init__(self, log: Log, names: Scvd) -> None:
        super().__init__(Source.EVR, log)
        self.names = names
        self._program: Program | None = None
        self._recorder: Recorder | None = None

    def was_reset(self, *, by_us: bool) -> None:
        """The ring outlives it."""

    def was_away(self, seconds: float) -> None:
        """The ring's index tells what was missed."""

    def poll(self, mcu: Mcu, *, thorough: bool) -> bool:
        firmware = mcu.firmware()
        if (program := firmware.program) is not self._program:
            if not (symbols := program.symbols_named(SYMBOL)):
                self.announce(f"suspended: {firmware.warning or f'the ELF has no {SYMBOL}'}")
                return False
            layout = Layout.read(mcu.probe, symbols[-1].address)
            if self._recorder is None or self._recorder.layout != layout:
                self._recorder = Recorder(layout)
            self._program = program
        assert self._recorder
        if mcu.is_at_our_reset:
            self._recorder.skip(mcu.probe)
            self.status = "waiting for the firmware to start"
            return False
        if (batch := self._recorder.read(mcu.probe)) is None:
            self.status = "waiting for the firmware to call EventRecorderInitialize"
            return False
        layout = self._recorder.layout
        self.announce(
            f"reading {count(layout.count, 'record')} at 0x{layout.buffer:08x}, with names for "
            f"{count(len(self.names.events), 'event')}"
        )
        self._record(batch, EventText(self.names, CachedMemory(mcu.probe), program))
        return batch.has_more

    def _record(self, batch: Batch, text: EventText) -> None:
        if batch.lost_records:
            self._log.finish_lines(self.source)
            lost = count(batch.lost_records, "record")
            self._log.add(self.source, Kind.GAP, f"overrun: {lost} overwritten before being read")
        lines: list[str] = []
        for event in batch.events:
            if event.id == STDOUT:
                self._log.add(self.source, Kind.LINE, *lines)
                self._log.feed(self.source, event.data.rstrip(b"\0"))
                lines = []
            else:
                lines.append(text.line(event, batch.timer_hz))
        if lines:
            self._log.add(self.source, Kind.LINE, *lines)


def require_recorder(mcu: Mcu) -> None:
    """The project's ELF will do, since it may be about to be flashed."""
    programs = (mcu.elves.program_of(None), mcu.firmware().program)
    if not any(program.symbols_named(SYMBOL) for program in programs):
        raise FirmhandError(
            "no_recorder",
            f"The Event Recorder is found by the symbol {SYMBOL}, which no ELF of this board has.",
            "Build EventRecorder.c into the firmware, and set `elf` with `configure`.",
        )
