"""An instrument, as the project file describes it."""

import os
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from firmhand.config.values import (
    AnyCase,
    Baud,
    Denials,
    EachKeyOnce,
    FilePath,
    Line,
    Table,
    in_unit,
    without_lookalikes,
)

MAX_CHANNELS = 64
_VISA_SOCKET = re.compile(r"tcpip\d*::([^:]+)(?:::.*)?", re.IGNORECASE)
_VISA_SERIAL = re.compile(r"asrl(.+?)(?:::instr)?", re.IGNORECASE)


def channel_name(text: str) -> str:
    """`1`, `CH1` and `ch1` are one channel of a supply."""
    if not (found := re.fullmatch(r"(?:ch)?\s*([1-9]\d?)", text.strip().lower())):
        raise ValueError('is not a channel: write "ch1", "ch2" and so on')
    return f"ch{found[1]}"


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _signal_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.#/+-]{0,31}", name):
        raise ValueError("is not a signal's name: use up to 32 letters, digits, _ and -")
    return name


_Limit = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]


class ChannelLimits(Table):
    """The most that a channel may be set to, of either sign."""

    voltage: Annotated[_Limit, in_unit("V")] | None = None
    current: Annotated[_Limit, in_unit("A")] | None = None


class InstrumentConfig(Table):
    kind: Annotated[Literal["pin-monitor", "scpi", "sigrok"], AnyCase]
    address: Annotated[Line, AfterValidator(without_lookalikes)]
    baud: Baud | None = None
    timeout_s: Annotated[float, Field(ge=0.05, le=120)] = 5.0
    dialect: FilePath | None = None
    # The user's name for a signal, and the instrument's for the input that it is on.
    channels: Annotated[
        dict[
            Annotated[str, AfterValidator(_signal_name)], Annotated[Line, BeforeValidator(_as_text)]
        ],
        Field(max_length=MAX_CHANNELS),
    ] = Field(default_factory=dict)
    limits: Annotated[
        dict[Annotated[str, AfterValidator(channel_name)], ChannelLimits], EachKeyOnce
    ] = Field(default_factory=dict)
    deny: Denials = ()

    @model_validator(mode="after")
    def _has_only_its_own_keys(self) -> Self:
        if self.kind != "scpi" and (self.limits or self.dialect):
            raise ValueError('takes `limits` and `dialect` only with kind = "scpi"')
        return self

    @property
    def identity(self) -> str:
        """The same for each way of writing one address, as far as the text can tell."""
        address = self.address
        if found := _VISA_SERIAL.fullmatch(address):
            address = f"com{found[1]}" if found[1].isdigit() else found[1]
        if address.startswith("/"):
            return os.path.realpath(address)
        address = address.lower()
        if found := re.fullmatch(r"tcpip\d*::([^:]+)::(\d+)::socket", address):
            address = f"tcp://{found[1]}:{found[2]}"
        elif found := _VISA_SOCKET.fullmatch(address):
            address = f"tcp://{found[1]}"
        return address.replace("//localhost", "//127.0.0.1")
