"""What a dialect file may say: how one family of instruments spells the vocabulary of its kind."""

import re
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from firmhand.drivers.instruments.scpi import vocabulary
from firmhand.drivers.instruments.scpi.vocabulary import CHOICE, SWITCH
from firmhand.model.instrument import InstrumentKind

FORMAT = 1
PLACEHOLDER = re.compile(r"\{(\w*)\}")
_QUERY = re.compile(r"[*:]?[\w:{}]+\?(?: [\w ,.:(@){}+-]*)?", re.ASCII)
_SELECTION = re.compile(r":?INST(?:RUMENT)?(?::N?SEL(?:ECT)?)? [A-Z]*\{n\}", re.IGNORECASE)
_ACTING_QUERY = re.compile(r"\*TST|\*CAL|:?CAL(?:IBRATION)?(?::ALL)?\?", re.IGNORECASE)
_T = TypeVar("_T")


def _query(text: str) -> str:
    if not _QUERY.fullmatch(text) or _ACTING_QUERY.match(text):
        raise ValueError('must be a single query that changes nothing, such as "VOLT? CH{n}"')
    return text


def _command(text: str) -> str:
    if not re.fullmatch(r"[ -~]+", text) or "?" in text:
        raise ValueError("must be one line of ASCII, with no query in it")
    return text


def _selection(text: str) -> str:
    if not _SELECTION.fullmatch(text):
        raise ValueError('must only select a channel, as "INST:NSEL {n}" and "INST CH{n}" do')
    return text


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return text


def _not_zero(number: float) -> float:
    if not number:
        raise ValueError("must not be 0")
    return number


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Several = Annotated[list[_T], BeforeValidator(_listed), Field(min_length=1, max_length=64)]
Query = Annotated[str, AfterValidator(_query)]
Command = Annotated[str, AfterValidator(_command)]
Name = Annotated[str, BeforeValidator(_lowered), Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,31}$")]
Number = Annotated[float, Field(allow_inf_nan=False)]
Needs = dict[Name, Several[bool | Number | str]]  # the values that other settings must have


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Flag(Table):
    """Raised when the query is answered with one of `answers`, or, if `negated`, with another."""

    read: Query
    answers: Several[str]
    negated: bool = False


class Override(Flag):
    value: Name


class Entry(Table):
    read: Query
    unit: Annotated[str, Field(max_length=8)] | None = None
    factor: Annotated[Number, AfterValidator(_not_zero)] = (
        1.0  # from the instrument's number to the SI unit
    )
    needs: Needs = {}

    def templates(self) -> list[str]:
        return [self.read]


class Quantity(Entry):
    times: Query | None = None

    def templates(self) -> list[str]:
        return [self.read, self.times or ""]


class Control(Entry):
    write: Several[Command] | None = None
    write_on: Command | None = None
    write_off: Command | None = None
    choices: dict[Name, Several[Command]] = {}  # the first word is the one that is written
    is_switch: bool = False
    minus: Query | None = None
    mask: Several[Annotated[int, Field(gt=0)]] | None = None  # one, or one for each channel
    unless: Several[Override] | None = None

    @property
    def is_writable(self) -> bool:
        return bool(self.write or self.write_on)

    def templates(self) -> list[str]:
        return [
            self.read,
            self.minus or "",
            self.write_on or "",
            self.write_off or "",
            *(override.read for override in self.unless or []),
            *(command.replace("{value}", "") for command in self.write or []),
        ]

    @model_validator(mode="after")
    def _writes_its_value(self) -> Self:
        if self.write and not any("{value}" in command for command in self.write):
            raise ValueError("has a `write` without {value} in it")
        if bool(self.write_on) != bool(self.write_off) or (self.write and self.write_on):
            raise ValueError("takes either `write`, or both `write_on` and `write_off`")
        return self


class Model(Table):
    identity: Annotated[str, Field(max_length=200), AfterValidator(_pattern)]
    channels: Annotated[int, Field(ge=0, le=16)] = 0
    ranges: dict[str, tuple[Number, Number]] = {}
    without: list[str] = []
    settings: dict[Name, Control] = {}  # in place of the family's

    @property
    def channel_names(self) -> list[str]:
        return [f"ch{n}" for n in range(1, self.channels + 1)]


class Waveform(Table):
    divisions: Annotated[int, Field(ge=1, le=50)]
    needs: Needs = {}
    single: Command
    force: Command
    armed: Flag
    triggered: Flag
    prepare: Several[Command]
    preamble: Query
    data: Query
    window: Several[Command] | None = None
    window_points: Annotated[int, Field(ge=100)] = 250_000
    depths: list[Annotated[int, Field(gt=0)]] = []
    origin_in: Literal["volts", "codes"]
    clipped_at: tuple[int, int] = (0, 255)


class Trace(Table):
    read: Query
    needs: Needs = {}


class Dialect(Table):
    format: Literal[1]
    name: Annotated[str, Field(min_length=1, max_length=80)]
    kind: Annotated[
        Literal["supply", "multimeter", "oscilloscope", "spectrum-analyser", "signal-generator"],
        BeforeValidator(_lowered),
    ]
    checked_against: str = ""
    notes: list[Annotated[str, Field(max_length=300)]] = []
    errors: Annotated[str, AfterValidator(lambda text: text and _query(text))] = "SYST:ERR?"
    select: Annotated[str, AfterValidator(_selection)] | None = None
    pause_s: Annotated[float, Field(ge=0, le=1)] = 0.0
    models: Annotated[list[Model], Field(min_length=1)]
    measuring_needs: Needs = {}
    settings: dict[Name, Control] = {}
    channel_settings: dict[Name, Control] = {}
    quantities: dict[Name, Quantity] = {}
    channel_quantities: dict[Name, Quantity] = {}
    waveform: Waveform | None = None
    trace: Trace | None = None

    def type_of(self, name: str, entry: Entry, *, of_channel: bool) -> str:
        """A unit, SWITCH or CHOICE."""
        if shared := self.vocabulary_of(entry).get(f"ch.{name}" if of_channel else name):
            return shared
        if isinstance(entry, Control) and entry.is_switch:
            return SWITCH
        if isinstance(entry, Control) and entry.choices and entry.unit is None:
            return CHOICE
        return entry.unit or ""

    def vocabulary_of(self, entry: Entry) -> dict[str, str]:
        tables = vocabulary.SETTINGS if isinstance(entry, Control) else vocabulary.QUANTITIES
        return tables[InstrumentKind(self.kind)]
