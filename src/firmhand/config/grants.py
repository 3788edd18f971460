"""What a person has granted and accepted for a project. Kept outside it, since agents edit it."""

import time
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from firmhand.config.instruments import InstrumentConfig
from firmhand.config.paths import file_name_for, user_folder
from firmhand.config.project import AddressRange, ProjectConfig
from firmhand.config.records import DamagedRecord, Record, set_aside
from firmhand.model.units import show


def project_record(project: Path, what: str) -> Path:
    return user_folder("projects") / f"{file_name_for(project)}.{what}.json"


class Grant(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a garbled `expires` must not mean for ever

    right: str
    board: str  # only a label: the devices are what counts
    devices: list[str]
    expires: float | None = None  # seconds since 1970

    @property
    def is_current(self) -> bool:
        return self.expires is None or time.time() < self.expires


class Grants(Record):
    grants: tuple[Grant, ...] = ()


def read_grants(project: Path) -> list[Grant]:
    grants = Grants.load_or_empty(project_record(project, "grants")).grants
    return [grant for grant in grants if grant.is_current]


def write_grants(project: Path, grants: list[Grant]) -> None:
    Grants(grants=tuple(grants)).save(project_record(project, "grants"))


class Level(BaseModel):
    """A voltage or a current on one channel of an instrument."""

    model_config = ConfigDict(frozen=True)

    channel: str
    quantity: Literal["voltage", "current"]
    value: float

    def is_about(self, other: "Level") -> bool:
        return (self.channel, self.quantity) == (other.channel, other.quantity)

    @property
    def amount(self) -> str:
        return show(self.value, "V" if self.quantity == "voltage" else "A", 6)


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    deny: frozenset[str] = frozenset()
    protected: frozenset[AddressRange] = frozenset()
    actuators: bool = False
    ceilings: frozenset[Level] = frozenset()

    @classmethod
    def of_instrument(cls, config: InstrumentConfig) -> "Limits":
        ceilings = (
            Level.model_validate({"channel": channel, "quantity": quantity, "value": value})
            for channel, limits in config.limits.items()
            for quantity, value in limits.model_dump(exclude_none=True).items()
        )
        return cls(deny=frozenset(config.deny), ceilings=frozenset(ceilings))

    def ceiling_for(self, level: Level) -> Level | None:
        return min(filter(level.is_about, self.ceilings), key=lambda c: c.value, default=None)

    def passed_by(self, level: Level) -> Level | None:
        """The ceiling that it is over."""
        ceiling = self.ceiling_for(level)
        # Written so that a value which is not a number is over it too.
        return ceiling if ceiling and not abs(level.value) <= ceiling.value else None

    def __or__(self, other: "Limits") -> "Limits":
        return Limits(
            deny=self.deny | other.deny,
            protected=self.protected | other.protected,
            actuators=self.actuators or other.actuators,
            ceilings=self.ceilings | other.ceilings,
        )

    def beyond(self, other: "Limits") -> list[str]:
        """What these have and the others lack, in the project file's words."""
        return [
            *(f'deny = "{effect}"' for effect in sorted(self.deny - other.deny)),
            *sorted(f"protected {each.span}" for each in self.protected - other.protected),
            *(["actuators = true"] if self.actuators and not other.actuators else []),
            *sorted(
                f"{each.channel} {each.quantity} at most {each.amount}"
                for each in self.ceilings
                if not (kept := other.ceiling_for(each)) or kept.value > each.value
            ),
        ]


class Restriction(BaseModel):
    """Limits follow the device as well as the name, so that a new name does not shed them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    board: str | None  # None for the whole project
    probe: str | None = None  # "" for whichever probe is attached
    console: str | None = None
    switches: frozenset[str] = frozenset()
    instrument: str | None = None  # its address, where `board` is an instrument's name
    place: str | None = None  # by name alone: a coordinator has many spellings
    limits: Limits

    @property
    def devices(self) -> tuple[str | None, ...]:
        return self.probe, self.console, self.instrument, self.place


class _Restricting(Record):
    """Losing one would allow more, so that takes a person."""

    REMEDY = (
        "Ask your user to check the limits in firmhand.toml, and to run `firmhand allow edits`."
    )


class Accepted(_Restricting):
    """Every restriction that the project file has had since a person last accepted an edit."""

    restrictions: tuple[Restriction, ...] = ()


def restrictions_of(config: ProjectConfig) -> list[Restriction]:
    restrictions = [Restriction(board=None, limits=Limits(deny=frozenset(config.deny)))]
    for name, board in config.boards.items():
        limits = Limits(
            deny=frozenset(board.deny),
            protected=frozenset(board.protected),
            actuators=board.actuators,
        )
        probe = (board.probe or "") if board.has_probe else None
        restrictions.append(
            Restriction(
                board=name,
                probe=probe,
                console=board.console_identity,
                switches=frozenset(s.identity for s in board.switches.values() if not s.labgrid),
                place=board.place.name if board.place else None,
                limits=limits,
            )
        )
    restrictions += [
        Restriction(board=name, instrument=each.identity, limits=Limits.of_instrument(each))
        for name, each in config.instruments.items()
    ]
    return [each for each in restrictions if each.limits != Limits()]


def read_accepted(project: Path) -> list[Restriction]:
    return list(Accepted.load(project_record(project, "restrictions")).restrictions)


def write_accepted(project: Path, restrictions: list[Restriction]) -> None:
    Accepted(restrictions=tuple(restrictions)).save(project_record(project, "restrictions"))


class ApplicationStarts(_Restricting):
    """By board and by probe. A build with the wrong origin must not move its own boundary."""

    starts: tuple[tuple[str, int], ...] = ()


def read_application_starts(project: Path) -> dict[str, int]:
    return dict(ApplicationStarts.load(project_record(project, "applications")).starts)


def write_application_starts(project: Path, starts: dict[str, int]) -> None:
    ApplicationStarts(starts=tuple(starts.items())).save(project_record(project, "applications"))


def set_damaged_restrictions_aside(project: Path) -> list[Path]:
    kept = []
    for what, kind in (("restrictions", Accepted), ("applications", ApplicationStarts)):
        try:
            kind.load(path := project_record(project, what))
        except DamagedRecord:
            kept.append(set_aside(path))
    return kept


def dropped(accepted: list[Restriction], config: ProjectConfig) -> list[str]:
    """What accepting the file as it is now would give up."""
    now = {each.board: each for each in restrictions_of(config)}
    losses = []
    for old in accepted:
        new = now.get(old.board)
        gone = old.limits.beyond(new.limits if new else Limits())
        if not gone and new and new.devices != old.devices:
            device = next(filter(None, old.devices), "any probe")
            gone = [f"its limits on the old device ({device})"]
        if not gone and new and (unwired := old.switches - new.switches):
            gone = [f"its limits on the old switch ({min(unwired)})"]
        losses += [f"{old.board or 'the project'}: {loss}" for loss in gone]
    return list(dict.fromkeys(losses))
