"""`.target.toml`, the file of the Embedded Debug MCP server, read as boards of our own."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, SecretStr, ValidationError

from firmhand.config import linux
from firmhand.config.flasher import FlashConfig, SshName
from firmhand.config.project import BoardConfig, BoardName
from firmhand.config.reading import invalid, parse_toml
from firmhand.config.switches import MASKROM, MAX_PULSE_MS, POWER, RECOVERY, RESET
from firmhand.config.values import (
    AnyCase,
    Baud,
    FilePath,
    Line,
    Location,
    Number,
    OneOrMany,
    Table,
    explain,
    parse_number,
)
from firmhand.model.text import printable, suggestion

_MAX_PORT = 65535


def _port(value: Any) -> Any:
    if isinstance(value, str) and not value.strip().isdecimal():
        return value
    if not isinstance(number := parse_number(value), int) or not 0 < number <= _MAX_PORT:
        raise ValueError(f"must be a TCP port from 1 to {_MAX_PORT}, or a serial port's name")
    return number


_Port = Annotated[int | Line, BeforeValidator(_port)]
_Channel = Annotated[Number, Field(ge=0, le=254)]  # 0 is not wired
_Password = Annotated[
    SecretStr | None,
    Field(validation_alias=AliasChoices("login_pass", "login_password", "password", "pass")),
]


class _DevHost(Table):
    alias: Line | None = None
    ip: SshName
    user: SshName | None = None
    password: _Password = None  # never used: ssh takes the user's keys


class _Link(Table):
    ip: SshName | None = None
    port: _Port | None = None


class _Serial(_Link):
    port: _Port
    baudrate: Baud | None = None


class _Relay(_Link):
    type: Annotated[Literal["usb-relay", "ch340"], AnyCase] = "usb-relay"
    reset_ch: _Channel = 0
    maskrom_ch: _Channel = 0
    recovery_ch: _Channel = 0
    power_ch: _Channel = 0
    reset_time_ms: Annotated[Number, Field(ge=0, le=MAX_PULSE_MS)] | None = None


class _Target(Table):
    login_user: Line | None = None
    login_pass: _Password = None
    login_prompt: linux.Prompt = None


class _Uboot(Table):
    interrupt_char: linux.Keystrokes | None = None
    interrupt_strategy: linux.InterruptStrategy | None = None


class _Monitor(Table):
    hang_timeout: linux.HangTimeout | None = None
    max_archived_logs: linux.BootCount | None = None
    reference_log: FilePath | None = None
    learner_stage_threshold: linux.Similarity | None = None
    learner_crash_threshold: linux.Similarity | None = None


class _Dut(Table):
    alias: BoardName
    dev_host: Line | None = None
    serial: _Serial
    target: _Target = _Target()
    uboot: _Uboot = _Uboot()
    relay: _Relay = _Relay()
    monitor: _Monitor = _Monitor()
    flash: FlashConfig | None = None


class _File(Table):
    dev_hosts: Annotated[tuple[_DevHost, ...], OneOrMany] = ()
    dut: Annotated[tuple[_Dut, ...], OneOrMany] = ()


_TABLES: dict[str, type[BaseModel]] = {
    "dev_hosts": _DevHost,
    "dut": _Dut,
    "serial": _Serial,
    "target": _Target,
    "uboot": _Uboot,
    "relay": _Relay,
    "monitor": _Monitor,
    "flash": FlashConfig,
}


def _known_beside(location: Location) -> Iterable[str]:
    tables = [_TABLES[part] for part in location[:-1] if isinstance(part, str)]
    return (tables[-1] if tables else _File).model_fields


def parse_boards(text: str, path: Path) -> dict[str, BoardConfig]:
    try:
        file = _File.model_validate(_without_blanks(parse_toml(text, path)))
    except ValidationError as error:
        raise invalid(path, explain(error, "key", _known_beside)) from None
    boards: dict[str, BoardConfig] = {}
    for dut in file.dut:
        if dut.alias in boards:
            raise invalid(path, f"Two [[dut]] have the alias {dut.alias}.")
        try:
            boards[dut.alias] = _board(dut, _dev_host(dut, file.dev_hosts))
        except ValidationError as error:
            raise invalid(path, f"{dut.alias}: {explain(error, 'key', lambda _: ())}") from None
        except ValueError as error:
            raise invalid(path, f"{dut.alias}: {error}") from None
    return boards


def _without_blanks(value: Any, depth: int = 4) -> Any:
    """In this format an empty string asks for the default."""
    if depth and isinstance(value, list):
        return [_without_blanks(each, depth - 1) for each in value]
    if depth and isinstance(value, dict):
        return {key: _without_blanks(each, depth - 1) for key, each in value.items() if each != ""}
    return value


def _dev_host(dut: _Dut, hosts: tuple[_DevHost, ...]) -> _DevHost | None:
    named = [host for host in hosts if dut.dev_host in (None, host.alias)]
    if len(named) > 1:
        raise ValueError("`dev_host` must name just one of the [[dev_hosts]].")
    if dut.dev_host and not named:
        hint = suggestion(dut.dev_host, [host.alias for host in hosts if host.alias])
        raise ValueError(
            f"No [[dev_hosts]] has the alias {printable(dut.dev_host)}. {hint}".strip()
        )
    return named[0] if named else None


def _address(link: _Link, table: str, host: _DevHost | None) -> str:
    if link.port is None:
        raise ValueError(f"The key `dut.{table}.port` is required.")
    if isinstance(link.port, str):
        return link.port
    if not (ip := link.ip or (host and host.ip)):
        raise ValueError(f"`dut.{table}.port` needs one of the [[dev_hosts]], with its `ip`.")
    return f"tcp://[{ip}]:{link.port}" if ":" in ip else f"tcp://{ip}:{link.port}"


def _switches(relay: _Relay, host: _DevHost | None) -> dict[str, dict[str, object]]:
    channels = {
        RESET: relay.reset_ch,
        MASKROM: relay.maskrom_ch,
        RECOVERY: relay.recovery_ch,
        POWER: relay.power_ch,
    }
    return {
        name: {
            "relay": _address(relay, "relay", host),
            "channel": channel,
            "min_pulse_ms": relay.reset_time_ms,
            "inverted": name == POWER,  # there, the board runs while every relay rests
        }
        for name, channel in channels.items()
        if channel
    }


def _board(dut: _Dut, host: _DevHost | None) -> BoardConfig:
    on_host = {"host": host.ip, "user": host.user} if host else {}
    settings = {
        "linux": True,
        "console": _address(dut.serial, "serial", host),
        "baud": dut.serial.baudrate,
        "login_user": dut.target.login_user,
        "login_prompt": dut.target.login_prompt,
        "interrupt_char": dut.uboot.interrupt_char,
        "interrupt_strategy": dut.uboot.interrupt_strategy,
        "switches": _switches(dut.relay, host),
        "hang_timeout_s": dut.monitor.hang_timeout,
        "kept_boots": dut.monitor.max_archived_logs,
        "reference_log": dut.monitor.reference_log,
        "stage_threshold": dut.monitor.learner_stage_threshold,
        "crash_threshold": dut.monitor.learner_crash_threshold,
        "flash": dut.flash and on_host | dut.flash.model_dump(exclude_unset=True),
    }
    given = {key: value for key, value in settings.items() if value is not None}
    return BoardConfig.model_validate(given).with_password(dut.target.login_pass)
