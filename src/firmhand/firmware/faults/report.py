"""What is said about a crash."""

from dataclasses import dataclass

from firmhand.firmware.program import Place
from firmhand.firmware.unwind.report import FrameSummary, frame_lines
from firmhand.firmware.values.listing import Variable

MAX_TEXT_BYTES = 1600
_FRAME_LIMITS = (12, 8, 4)


@dataclass(frozen=True)
class Finding:
    """One explanation, before the call stack and the evidence are put around it."""

    cause: str
    summary: str
    address: int | None = None
    address_is: str | None = None
    remarks: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    culprit: int = 0  # counted from the frame that the fault interrupted
    instruction: int | None = None  # the one to blame, where that is not at the PC
    is_placed: bool = True  # false where the culprit's line may well be innocent


@dataclass(frozen=True)
class FaultReport:
    kind: str  # "HardFault" or another fault, "Lockup", "Assertion", "Abort", "Unhandled interrupt"
    cause: str  # a stable code, such as "precise_bus_error"
    summary: str
    place: Place | None
    source: str | None
    address: int | None
    address_is: str | None
    remarks: tuple[str, ...]
    frames: tuple[FrameSummary, ...]  # from the culprit outwards, numbered as in `backtrace`
    evidence: tuple[str, ...]
    unknown: tuple[str, ...]  # what could not be found out
    variables: tuple[Variable, ...] = ()  # of the faulting line
    task: str | None = None  # the RTOS's current one

    def text(self) -> str:
        for limit in _FRAME_LIMITS:
            if len(text := self._text(limit).encode()) <= MAX_TEXT_BYTES:
                break
        return text[:MAX_TEXT_BYTES].decode(errors="ignore")

    def _text(self, frame_limit: int) -> str:
        lines = [f"{self.kind}: {self.summary}"]
        quoted = "      ".join(filter(None, [self.source, ", ".join(map(str, self.variables))]))
        if self.place and quoted:
            lines.append(f"  {self.place.file_and_line}  {quoted}")
        lines += self.remarks
        lines += frame_lines(self.frames, frame_limit)
        if self.evidence:
            lines.append(f"evidence: {', '.join(self.evidence)}")
        if self.unknown:
            lines.append(f"not known: {'; '.join(self.unknown)}")
        return "\n".join(lines)
