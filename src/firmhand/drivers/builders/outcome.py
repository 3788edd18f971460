"""How a run of a toolchain ended."""

from dataclasses import dataclass
from pathlib import Path

from firmhand.drivers.programs import MAX_LOG_BYTES
from firmhand.formats.build_output import Findings
from firmhand.model.deadline import Deadline
from firmhand.model.decoding import decoded, plain_lines


@dataclass(frozen=True)
class Outcome:
    failure: str  # empty for a success; else a clause, such as "UV4 ended with status 2"
    findings: Findings
    error_count: int
    warning_count: int
    hint: str = ""


def read_log(log: Path, encoding: str) -> str:
    with log.open("rb") as file:
        return plain_lines(decoded(file.read(MAX_LOG_BYTES), encoding))


def out_of_time(deadline: Deadline) -> str:
    return f"it was stopped at the limit of {deadline.seconds:g} s (`build.timeout_s`)"
