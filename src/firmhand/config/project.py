"""What firmhand.toml and the user's config.toml may say."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationError,
    model_validator,
)

from firmhand.config import linux as linux_values
from firmhand.config.build import BuildConfig
from firmhand.config.flasher import FlashConfig
from firmhand.config.instruments import ChannelLimits, InstrumentConfig
from firmhand.config.kept_chips import or_kept
from firmhand.config.place import PlaceConfig
from firmhand.config.reading import invalid, parse_toml, read_text
from firmhand.config.switches import POWER, SwitchConfig
from firmhand.config.values import (
    STREAM_SCHEMES,
    AnyCase,
    Baud,
    Denials,
    EachKeyOnce,
    FilePath,
    Line,
    Location,
    Name,
    Number,
    OneOrMany,
    Port,
    Table,
    explain,
)
from firmhand.model.chips import first_clock_hz
from firmhand.model.events import Source, stream_of
from firmhand.model.memory import ADDRESS_SPACE, Span
from firmhand.model.probe import GENERIC_CHIP, Backend, ChipFiles

FORMAT = 1
FIRST_BOARD = "main"  # the name of a board that nobody has named
MAX_DEVICES = 256  # of each kind: every one has threads of its own


def _console_address(text: str) -> str:
    if "://" not in text:
        return text
    url = urlsplit(text)
    if url.scheme not in STREAM_SCHEMES or not url.hostname or not url.port or "@" in url.netloc:
        raise ValueError(
            'must be a serial port, such as "/dev/ttyACM0" or "COM3", or "tcp://HOST:PORT" '
            "(or telnet://, rfc2217://)"
        )
    return f"{url.scheme}://{url.netloc}"


def _quoted(value: Any) -> Any:
    if isinstance(value, int):
        raise ValueError("must be in quotes, even when it has only digits")
    return value


def _board_name(name: str) -> str:
    if not 0 < len(name) <= 64 or not all(letter.isalnum() or letter in "_- " for letter in name):
        raise ValueError("is not a name: use up to 64 letters, digits, spaces, - and _")
    return name


_SwitchName = Annotated[Line, AnyCase]
BoardName = Annotated[str, AfterValidator(_board_name)]


class AddressRange(Table):
    at: Annotated[Number, Field(ge=0, lt=ADDRESS_SPACE)]
    length: Annotated[Number, Field(gt=0, le=ADDRESS_SPACE)]

    @property
    def span(self) -> Span:
        return Span.at(self.at, self.length)


class BoardConfig(Table):
    chip: Name | None = None
    backend: Annotated[Backend, AnyCase] = "pyocd"
    probe: Annotated[Name, BeforeValidator(_quoted)] | None = None
    wire: Annotated[Literal["swd", "jtag"], AnyCase] = "swd"
    clock_hz: Annotated[Number, Field(ge=1_000, le=100_000_000)] = 4_000_000
    core: Annotated[Number, Field(ge=0, le=255)] | None = None
    pack: FilePath | None = None
    flm: Annotated[tuple[FilePath, ...], OneOrMany, Field(max_length=16)] = ()
    ram: AddressRange | None = None
    build: BuildConfig | None = None
    gdb_port: Port | None = None
    elf: Annotated[tuple[FilePath, ...], OneOrMany] = ()
    image: FilePath | None = None
    svd: FilePath | None = None
    crystal_hz: Annotated[Number, Field(ge=1_000, le=1_000_000_000)] | None = None
    console: Annotated[Name, AfterValidator(_console_address)] | None = None
    baud: Baud = 115_200
    place: PlaceConfig | None = None
    actuators: bool = False
    protected: Annotated[tuple[AddressRange, ...], OneOrMany] = ()
    deny: Denials = ()

    linux: bool = False
    login_user: Line | None = None
    login_password_env: linux_values.VariableName | None = None
    login_prompt: linux_values.Prompt = None
    shell_prompt: linux_values.Prompt = None
    uboot_prompt: linux_values.Prompt = None
    interrupt_char: linux_values.Keystrokes = linux_values.CTRL_C  # the characters to type
    interrupt_strategy: linux_values.InterruptStrategy = linux_values.FLOOD
    hang_timeout_s: linux_values.HangTimeout = 60
    kept_boots: linux_values.BootCount = 10
    reference_log: FilePath | None = None
    stage_threshold: linux_values.Similarity = 0.45
    crash_threshold: linux_values.Similarity = 0.5
    crash_patterns: Annotated[
        tuple[linux_values.Expression, ...], OneOrMany, Field(max_length=100)
    ] = ()
    switches: Annotated[dict[_SwitchName, SwitchConfig], EachKeyOnce] = Field(default={})
    flash: FlashConfig | None = None
    # Only a .target.toml can give it. Being no field, it is in no dump of the settings.
    _written_password: SecretStr | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _with_the_chips_clock(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(chip := given.get("chip"), str):
            return {"clock_hz": first_clock_hz(chip), **given}
        return given

    @model_validator(mode="after")
    def _has_one_source_of_links(self) -> Self:
        if self.place and (self.console or self.probe):
            raise ValueError("takes no `console` or `probe` beside `place`, which exports them")
        if not self.place and any(each.labgrid for each in self.switches.values()):
            raise ValueError("needs a `place` for a `labgrid` switch")
        return self

    @property
    def is_linux(self) -> bool:
        logins = (self.login_user, self.login_password_env, self.login_prompt)
        return any((self.linux, *logins, self.shell_prompt, self.uboot_prompt, self.flash))

    @property
    def login_password(self) -> str | None:
        """None where there is none, or where `login_password_env` names an unset variable."""
        if self.login_password_env:
            return os.environ.get(self.login_password_env)
        return self._written_password.get_secret_value() if self._written_password else None

    def with_password(self, password: SecretStr | None) -> "BoardConfig":
        board = self.model_copy()
        board._written_password = password
        return board

    def chip_files(self, project: Path) -> ChipFiles:
        files = ChipFiles(
            self.chip or GENERIC_CHIP,
            project / self.pack if self.pack else None,
            tuple(project / each for each in self.flm),
            self.ram.span if self.ram else None,
        )
        return or_kept(files)

    @property
    def flashed_file(self) -> str | None:
        return self.image or next(reversed(self.elf), None)

    @property
    def has_probe(self) -> bool:
        """A board on a farm never falls back on a probe that is plugged in here."""
        return bool(self.probe or (self.chip and not self.place))

    @property
    def console_identity(self) -> str | None:
        """The same for each way of writing one console."""
        if self.console and self.console.startswith("/"):
            return os.path.realpath(self.console)
        if not self.console or "://" not in self.console:
            return self.console and self.console.lower()
        place = self.console.partition("://")[2].lower()
        return f"tcp://{place}".replace("//localhost:", "//127.0.0.1:")


class UserConfig(Table):
    format: Annotated[int, Field(ge=1)] = FORMAT
    deny: Denials = ()


class ProjectConfig(UserConfig):
    rpc_port: Port | None = None
    boards: dict[BoardName, BoardConfig] = Field(default={}, max_length=MAX_DEVICES)
    instruments: dict[BoardName, InstrumentConfig] = Field(default={}, max_length=MAX_DEVICES)

    @model_validator(mode="after")
    def _has_no_name_twice(self) -> Self:
        for name in self.instruments:
            if name in self.boards or name.lower() in [*Source, "uart"] or stream_of(name.lower()):
                raise ValueError(
                    f"The instrument `{name}` needs another name: a board or a source of "
                    "`timeline` has that one"
                )
        return self

    @model_validator(mode="after")
    def _has_each_supply(self) -> Self:
        for board, config in self.boards.items():
            for name, switch in config.switches.items():
                supply = self.instruments.get(switch.supply or "")
                if switch.supply and (name != POWER or not supply or supply.kind != "scpi"):
                    raise ValueError(
                        f"`boards.{board}.switches.{name}.supply` is only for the switch called "
                        'power, and must name an [instruments.NAME] with kind = "scpi"'
                    )
        return self


_Config = TypeVar("_Config", bound=UserConfig)
_INNER_TABLES: dict[str, type[BaseModel]] = {
    "protected": AddressRange,
    "switches": SwitchConfig,
    "flash": FlashConfig,
    "place": PlaceConfig,
    "build": BuildConfig,
    "ram": AddressRange,
    "limits": ChannelLimits,
}


def parse(kind: type[_Config], text: str, path: Path) -> _Config:
    document = parse_toml(text, path)
    if re.fullmatch(r"\d{1,9}", version := str(document.get("format"))) and int(version) > FORMAT:
        raise invalid(path, f"It has format {version}, which needs a newer firmhand.")

    def known_beside(location: Location) -> list[str]:
        if len(location) > 3:
            return list(_INNER_TABLES[str(location[2])].model_fields)
        entry = InstrumentConfig if location[0] == "instruments" else BoardConfig
        return list((kind if len(location) == 1 else entry).model_fields)

    try:
        return kind.model_validate(document)
    except ValidationError as error:
        problems = explain(error, "key", known_beside)
        if kind is ProjectConfig and document.keys() & {"chip", "probe", "elf", "console"}:
            problems += " A board's keys go under a heading such as [boards.main]."
        raise invalid(path, problems) from None


def load(kind: type[_Config], path: Path) -> _Config:
    return parse(kind, read_text(path), path)
