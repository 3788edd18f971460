"""What a call wants to do, and who is asking."""

from dataclasses import dataclass, field
from pathlib import Path

from firmhand.config.grants import Level
from firmhand.config.project import BoardConfig
from firmhand.model.effects import Effect
from firmhand.model.memory import Span

ASKED_ONCE = (Effect.WRITE, Effect.FLASH)  # a yes to these holds until the daemon exits


@dataclass(frozen=True)
class Caller:
    name: str = "python"  # those of one name are told each piece of news once
    folder: Path | None = None  # where its relative paths start; None for the project
    allowed: frozenset[str] = frozenset()  # --allow
    answer: str | None = None  # the token of a question that a person has just said yes to
    pid: int | None = None  # of the one process that has this name; its claims end with it


@dataclass(frozen=True)
class Devices:
    """A board or an instrument as it physically is, as far as that is known."""

    board: str
    config: BoardConfig
    probe_id: str | None
    address: str | None = None  # of an instrument
    identity: str | None = None  # what that instrument calls itself, serial number included
    feeds: frozenset[str] = frozenset()  # the boards' switches that a call on it reaches

    @property
    def instrument(self) -> str | None:
        return f"{self.identity} at {self.address}" if self.identity else None

    @property
    def switches(self) -> frozenset[str]:
        return self.feeds | {each.identity for each in self.config.switches.values()}

    @property
    def probe(self) -> str | None:
        chip = (self.config.chip or "any chip").lower()
        if place := self.config.place:  # its addresses change, and may later be another's
            return f"{chip} on {place.identity}" if self.config.chip else None
        return f"{chip} on probe {self.probe_id}" if self.probe_id else None

    @property
    def console(self) -> str | None:
        if place := self.config.place:
            return f"console of {place.identity}"
        return f"console {self.config.console}" if self.config.console else None

    @property
    def all(self) -> list[str]:
        return list(filter(None, (self.probe, self.console, self.instrument)))


@dataclass(frozen=True)
class Request:
    """Every request stops, starts or writes to its board."""

    effect: Effect
    action: str  # completes "firmhand wants to ..."
    spans: tuple[Span, ...] = ()
    by_console: bool = False
    also: frozenset[Effect] = field(default_factory=frozenset)  # lesser effects that it includes
    besides: tuple[Effect, ...] = ()  # what its other steps need a right for
    levels: tuple[Level, ...] = ()  # what an instrument would then put out
