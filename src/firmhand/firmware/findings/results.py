"""What a check can come back with."""

from dataclasses import dataclass
from enum import StrEnum


class Likelihood(StrEnum):
    CERTAIN = "certain"  # it cannot work like this
    LIKELY = "likely"  # correct firmware is rarely seen like this
    POSSIBLE = "possible"


@dataclass(frozen=True)
class Finding:
    """Something wrong. Correct firmware must draw none, however it is written."""

    code: str  # stable, such as "clock_off"
    likelihood: Likelihood
    summary: str
    evidence: tuple[str, ...]
    next_step: str
    explains: tuple[str, ...] = ()  # codes of findings that are only its consequences


@dataclass(frozen=True)
class Fact:
    """Worth knowing and not wrong in itself, such as a clock frequency."""

    text: str


@dataclass(frozen=True)
class NotChecked:
    what: str
    why: str


Outcome = Finding | Fact | NotChecked
