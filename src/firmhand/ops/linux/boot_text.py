"""The wording of boots, stages, crashes and departures. A device's words follow a bar."""

from firmhand.console.boot.analysis import Stage
from firmhand.console.boot.crashes import Crash
from firmhand.console.boot.reference import Difference
from firmhand.model.text import as_name, clipped, count

_SHOWN_OF_A_LINE = 160
_SHOWN_OF_A_STAGE = 70
_FRAMES_SHOWN = 10

ENDINGS = {
    "restart": "then restarted as asked",
    "crash": "then restarted",
    "silent": "then restarted with no crash text",
}


def quote(text: str) -> str:
    return f"| {clipped(text, _SHOWN_OF_A_LINE)}"


def stage_lines(stages: list[Stage]) -> list[str]:
    width = max((len(stage.name) for stage in stages), default=0)
    return [_stage_line(stage, width) for stage in stages]


def _stage_line(stage: Stage, width: int) -> str:
    time = ""
    if stage.time_s is not None:
        time = f"+{stage.time_s:.2f} s"
    elif stage.kernel_s is not None:
        time = f"[{stage.kernel_s:.2f}]"
    text = stage.text[:_SHOWN_OF_A_STAGE] + "..." * (len(stage.text) > _SHOWN_OF_A_STAGE)
    return f"line {stage.line:<5} {stage.name:<{width}} {time:>9} | {text}"


def crash_name(crash: Crash) -> str:
    place = f" in {crash.function}" if crash.function else f" at {crash.pc}" if crash.pc else ""
    return f"{crash.kind}{place}{f' (process {as_name(crash.process)})' if crash.process else ''}"


def trace(crash: Crash) -> str:
    more = " < ..." if crash.call_trace[_FRAMES_SHOWN:] else ""
    return f"call trace: {' < '.join(crash.call_trace[:_FRAMES_SHOWN])}{more}"


def crash_lines(crash: Crash) -> list[str]:
    outcome = "the boot went on" if crash.went_on else "no sign of life followed"
    return [
        f"line {crash.line}: {crash_name(crash)}; {outcome}",
        f"  {quote(crash.text)}",
        *([f"  {trace(crash)}"] if crash.call_trace else []),
    ]


def warnings_line(warnings: list[Crash]) -> str:
    first = warnings[0]
    return (
        f"{count(len(warnings), 'kernel warning')}, first at line {first.line}: {crash_name(first)}"
    )


def difference_line(difference: Difference) -> str:
    theirs = f"the reference's line {difference.reference_line}"
    how = {
        "new": f"line {difference.line} is new",
        "missing": f"after line {difference.line}, {theirs} is missing",
        "ends": f"it ends at line {difference.line}, where {theirs} follows",
    }
    return f"{how[difference.kind]} {quote(difference.text)}"
