"""How a board's firmware is built, as the project file describes it."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from firmhand.config import build_commands
from firmhand.config.values import FilePath, Line, OneOrMany, Table
from firmhand.model.errors import FirmhandError


def _text_encoding(name: str) -> str:
    try:
        b"text".decode(name, errors="replace")
    except (LookupError, ValueError):
        raise ValueError('is not an encoding, such as "gbk", "cp1252" or "utf-8"') from None
    return name


class BuildConfig(Table):
    command: Line | None = None
    rebuild: Line | None = None
    keil_project: FilePath | None = None
    target: Line | None = None
    other_targets: Annotated[tuple[Line, ...], OneOrMany, Field(max_length=100)] = ()
    uv4: FilePath | None = None
    encoding: Annotated[Line, AfterValidator(_text_encoding)] | None = None
    timeout_s: Annotated[float, Field(gt=0, le=7200)] = 600.0

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.command) == bool(self.keil_project):
            raise ValueError("needs exactly one of `command` and `keil_project`")
        if self.command and self.uv4:
            raise ValueError("takes `uv4` only with `keil_project`")
        if self.keil_project and (self.rebuild or self.other_targets):
            raise ValueError("takes `rebuild` and `other_targets` only with `command`")
        try:
            _ = self.programs
        except FirmhandError as error:
            raise ValueError(
                f"cannot be run. {error.seen} {error.next_step}".rstrip(". ")
            ) from None
        return self

    def program(self, target: str | None = None, *, rebuild: bool = False) -> str:
        """The text that a person accepts. It has the target, since `make erase` is no build."""
        if self.command is None:
            return f"{self.uv4 or 'UV4'} on the Keil project {self.keil_project}"
        command = self.rebuild if rebuild and self.rebuild else self.command
        return build_commands.with_target(command, target or self.target)

    def command_line(self, target: str | None, *, rebuild: bool) -> str:
        command = self.program(target, rebuild=rebuild)
        return build_commands.from_scratch(command) if rebuild and not self.rebuild else command

    @property
    def programs(self) -> list[str]:
        texts = (
            self.program(target, rebuild=rebuild)
            for target in (None, *self.other_targets)
            for rebuild in (False, True)
        )
        return list(dict.fromkeys(texts))
