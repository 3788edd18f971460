"""A switch on a board's reset line, power or boot button, as the project file describes it."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    model_validator,
)

from firmhand.config.linux import VariableName
from firmhand.config.values import (
    STREAM_SCHEMES,
    AnyCase,
    Line,
    Number,
    Table,
    without_lookalikes,
)

POWER, RESET, MASKROM, RECOVERY = "power", "reset", "maskrom", "recovery"
BUTTONS = (RESET, MASKROM, RECOVERY)
MAX_PULSE_MS = 120_000
_SLOW_PULSE_MS = 3000  # what a USB relay needs, and what lets a supply's capacitors drain
_QUICK_PULSE_MS = 500


def _relay_address(text: str) -> str:
    if "://" not in without_lookalikes(text):
        return text
    url = urlsplit(text)
    if url.scheme not in STREAM_SCHEMES or not url.hostname or not url.port:
        raise ValueError('must be a serial port, such as "/dev/ttyUSB0", or "tcp://HOST:PORT"')
    if "@" in url.netloc:
        raise ValueError("must not hold a user or a password")
    return f"{url.scheme}://{url.netloc}"


def _web_address(text: str) -> str:
    url = urlsplit(text)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError('must be a URL, such as "http://192.168.1.20"')
    if "@" in url.netloc:
        raise ValueError("must not hold a user or a password; use `user` and `password_env`")
    return text


_Url = Annotated[Line, AfterValidator(_web_address)]
Pdu = Literal["shelly", "shelly-gen2", "tasmota", "gude", "digital-loggers"]

_KINDS = (
    ("relay",),
    ("supply",),
    ("pdu", "url"),
    ("on_url", "off_url"),
    ("on_command", "off_command"),
    ("labgrid",),
)


def supply_identity(instrument: str, channel: str) -> str:
    return f"supply {instrument} {channel}"


class SwitchConfig(Table):
    """On means a pressed button, or a powered board. `inverted` is for wiring that is the other
    way round, such as power through a relay's normally closed contact."""

    relay: Annotated[Line, AfterValidator(_relay_address)] | None = None
    supply: Line | None = None  # the name of an instrument
    pdu: Annotated[Pdu, AnyCase] | None = None
    url: _Url | None = None
    channel: Annotated[Number, Field(ge=1, le=254)] = 1
    on_url: _Url | None = None
    off_url: _Url | None = None
    user: Line | None = None
    password_env: VariableName | None = None
    on_command: Line | None = None
    off_command: Line | None = None
    labgrid: Annotated[Literal["power", "io"], AnyCase] | None = None
    resource: Line | None = None  # of the board's place
    inverted: bool = False
    min_pulse_ms: Annotated[Number, Field(ge=0, le=MAX_PULSE_MS)] | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        begun = [keys for keys in _KINDS if any(getattr(self, key) for key in keys)]
        if len(begun) != 1 or not all(getattr(self, key) for key in begun[0]):
            choices = "; ".join(" with ".join(keys) for keys in _KINDS)
            raise ValueError(f"needs exactly one of: {choices}")
        if (self.user or self.password_env) and not (self.url or self.on_url):
            raise ValueError("takes `user` and `password_env` only with a URL")
        if self.resource and not self.labgrid:
            raise ValueError("takes `resource` only with `labgrid`")
        if self.supply and self.inverted:
            raise ValueError("cannot be `inverted`: a supply's output is on or off")
        return self

    def pulse_s(self, name: str) -> float:
        default_ms = _SLOW_PULSE_MS if self.relay or name == POWER else _QUICK_PULSE_MS
        return (default_ms if self.min_pulse_ms is None else self.min_pulse_ms) / 1000

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.on_command, self.off_command)))

    @property
    def identity(self) -> str:
        """The same for each way of writing one contact. A query may hold a key, so has no part."""
        if self.labgrid:
            return f"labgrid {self.labgrid} {self.resource or ''}".strip()
        if self.on_command:
            return f"command {self.on_command}"
        if self.supply:
            return supply_identity(self.supply, f"ch{self.channel}")
        if self.on_url:
            return self.on_url.partition("?")[0]
        place = (self.relay or self.url or "").rstrip("/").replace("//localhost:", "//127.0.0.1:")
        return f"{self.pdu or 'relay'} {place} channel {self.channel}"
