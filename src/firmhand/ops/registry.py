"""An operation is one typed function. Everything else about it is derived from that."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from firmhand.config.values import explain
from firmhand.model.answer import Answer
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.groups import GROUPS
from firmhand.ops.arguments import PathText
from firmhand.ops.call import Target
from firmhand.ops.subject import Subject

BoardName = Annotated[str | None, Field(description="Its name, if several.")]
DumpName = Annotated[PathText | None, Field(description="Read this dump (label or path).")]


class Result:
    """The base of every operation's result, which is a dataclass of plain values."""

    @property
    def ok(self) -> bool:
        return True

    @property
    def relayed(self) -> Answer | None:
        """Another call's answer, to be passed on as it is."""
        return None

    @property
    def picture(self) -> str | None:
        """The absolute path of a PNG that belongs with the text."""
        return None

    def text(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class Operation:
    function: Callable[..., Result]
    effect: Effect
    works_without_project: bool
    edits_project: bool  # so the last good settings cannot stand in for a broken file
    chooses_device: bool  # by `Call.on` or `Call.at`, though it takes no `Target`
    cli_only: bool  # for a person, and so no MCP tool
    groups: tuple[str, ...]
    harmless: bool  # it changes something, but loses no data, evidence or power
    idempotent: bool
    open_world: bool  # it runs commands, which can reach beyond the bench

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        """The first one is the `Call`, the `Target` or the `Subject`."""
        return list(inspect.signature(self.function).parameters.values())

    @property
    def takes_target(self) -> bool:
        return self.parameters[0].annotation in (Target, Subject)

    @property
    def takes_subject(self) -> bool:
        return self.parameters[0].annotation is Subject

    @property
    def on_a_dump(self) -> "Operation":
        """There it can change nothing, and needs no board."""
        return replace(self, effect=Effect.READ, works_without_project=True)

    @cached_property
    def arguments(self) -> type[BaseModel]:
        hints = get_type_hints(self.function, include_extras=True)
        fields: dict[str, Any] = {
            each.name: (hints[each.name], ... if each.default is each.empty else each.default)
            for each in self.parameters[1:]
        }
        if self.takes_target:
            fields["board"] = (BoardName, None)
        if self.takes_subject:
            fields["dump"] = (DumpName, None)
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
        return create_model(self.name, __config__=config, **fields)

    def parse(self, given: Mapping[str, Any]) -> dict[str, Any]:
        known = self.arguments.model_fields
        # Some clients send null for whatever they mean to leave out.
        stated = {
            name: value for name, value in given.items() if value is not None or name not in known
        }
        try:
            return dict(self.arguments.model_validate(stated))
        except ValidationError as error:
            raise FirmhandError(
                "bad_argument",
                explain(error, "argument", lambda location: known),
                f"`{self.name}` takes: {', '.join(known) or 'nothing'}.",
            ) from None


OPERATIONS: dict[str, Operation] = {}
_Function = TypeVar("_Function", bound=Callable[..., Result])


def operation(
    effect: Effect,
    *,
    works_without_project: bool = False,
    edits_project: bool = False,
    chooses_device: bool = False,
    cli_only: bool = False,
    groups: tuple[str, ...] = GROUPS,
    harmless: bool = False,
    idempotent: bool = False,
    open_world: bool = False,
) -> Callable[[_Function], _Function]:
    """Parameters before a `*` can be given to the CLI without their option names."""

    def register(function: _Function) -> _Function:
        OPERATIONS[function.__name__] = Operation(
            function,
            effect,
            works_without_project,
            edits_project,
            chooses_device,
            cli_only,
            groups,
            harmless,
            idempotent,
            open_world,
        )
        return function

    return register
