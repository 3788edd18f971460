"""What is said of a halt: its reason, its source line and the top frames."""

from dataclasses import dataclass

from firmhand.bench.mcu.causes import Change
from firmhand.bench.mcu.mcu import Mcu
from firmhand.firmware.faults import FaultReport, explain_fault
from firmhand.firmware.program import Place
from firmhand.firmware.unwind import FrameSummary, backtrace
from firmhand.firmware.unwind.report import frame_lines

_TOP_FRAMES = 4


@dataclass(frozen=True)
class StopReport:
    reason: str
    summary: str
    breakpoint: int | None
    change: Change | None
    pc: int
    place: Place
    source: str | None
    frames: tuple[FrameSummary, ...]
    more_frames: bool
    fault: FaultReport | None
    warning: str
    accessing_line: str = ""  # a watchpoint halts the core after its instruction

    def text(self, headline: str | None = None) -> str:
        lines = [self.warning, headline or f"Stopped for {self.summary}."]
        if self.fault:
            lines.append(self.fault.text())
        else:
            here = f"{self.place.file_and_line}  {self.source}" if self.source else ""
            lines += [f"  {each}" for each in dict.fromkeys([self.accessing_line, here]) if each]
            lines += frame_lines(self.frames, _TOP_FRAMES)
            lines.append("   ... `backtrace` has the rest" if self.more_frames else "")
        return "\n".join(filter(None, lines))


def report_stop(mcu: Mcu) -> StopReport:
    stop, firmware, cause = mcu.stopped(), mcu.firmware(), mcu.cause
    trace = firmware.confirmed(stop, lambda: backtrace(stop, firmware.program))
    program = firmware.program
    crashed = cause.reason == "fault" or (mcu.state is not None and mcu.state.crash)
    pc = stop.register("pc") or 0
    frames = trace.frames[cause.unentered :]
    place = frames[0].place if frames else program.place(pc)
    by = cause.change.by if cause.change else None
    return StopReport(
        cause.reason,
        cause.summary,
        cause.breakpoint,
        cause.change,
        pc,
        place,
        program.source_line(place).text,
        frames[:_TOP_FRAMES],
        len(frames) > _TOP_FRAMES,
        explain_fault(stop, program, mcu.connection.memory_map) if crashed else None,
        firmware.warning,
        f"{by.file_and_line}  {text}" if by and (text := program.source_line(by).text) else "",
    )
