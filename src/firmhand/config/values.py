"""Value types and validation messages that files and operations share."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from firmhand.model.memory import ADDRESS_SPACE
from firmhand.model.text import printable, suggestion
from firmhand.model.typing_slips import WINDOWS_PATHS, lookalike, typed_path
from firmhand.model.units import parse_quantity

Location = tuple[int | str, ...]
STREAM_SCHEMES = ("tcp", "telnet", "rfc2217")  # of a console or a relay on the network


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def parse_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    try:
        # A leading zero is refused: 08000000 is meant as hexadecimal, and is valid decimal.
        return int(text, 0)
    except ValueError:
        raise ValueError(
            f'"{printable(value[:40])}" is not a number; write decimal (36864) or hex ("0x9000")'
        ) from None


def parse_address(text: str) -> int | None:
    """None for anything but a plain number that fits in 32 bits."""
    try:
        address: int = parse_number(text)
    except ValueError:
        return None
    return address if 0 <= address < ADDRESS_SPACE else None


def lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def one_or_many(value: Any) -> Any:
    return value if isinstance(value, list | tuple) or value is None else [value]


def _portable_path(value: Any) -> Any:
    """Before it is stripped of white space, which is what "\\tools" starts with."""
    if not isinstance(value, str):
        return value
    if any(character < " " for character in value):
        raise ValueError(f"holds a control character; {WINDOWS_PATHS}")
    return typed_path(value)


def without_lookalikes(text: str) -> str:
    if slip := lookalike(text):
        raise ValueError(slip)
    return text


def _one_line(text: str) -> str:
    if unseen := "".join(letter for letter in text if not letter.isprintable()):
        raise ValueError(lookalike(unseen) or f"holds a control character; {WINDOWS_PATHS}")
    return text


def in_unit(unit: str) -> BeforeValidator:
    return BeforeValidator(lambda v: parse_quantity(v, unit) if isinstance(v, str) else v)


def _each_key_once(given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    if len(table := validate(given)) < len(given):
        names = printable(", ".join(given)[:80])
        raise ValueError(f"has one name in two spellings, among {names}: keep one")
    return table


Number = Annotated[int, BeforeValidator(parse_number)]
AnyCase = BeforeValidator(lower_case)
OneOrMany = BeforeValidator(one_or_many)
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1024)]
Line = Annotated[Text, AfterValidator(_one_line)]
Name = Annotated[Text, AfterValidator(without_lookalikes)]  # of a chip, a probe or a port
FilePath = Annotated[Text, BeforeValidator(_portable_path)]
EachKeyOnce = WrapValidator(_each_key_once)
Port = Annotated[Number, Field(ge=1, le=65535)]
Baud = Annotated[Number, Field(gt=0, le=100_000_000)]
Deniable = Annotated[Literal["control", "write", "flash", "unchecked", "host"], AnyCase]
Denials = Annotated[tuple[Deniable, ...], OneOrMany]


def explain(
    error: ValidationError, noun: str, known_beside: Callable[[Location], Iterable[str]]
) -> str:
    """Each problem as a sentence, with the nearest right name for a misspelt one."""
    sentences = []
    for problem in error.errors()[:5]:
        location = problem["loc"]
        name = printable(".".join(str(part) for part in location if isinstance(part, str))[:80])
        if problem["type"] == "extra_forbidden":
            known = list(known_beside(location))
            hint = suggestion(str(location[-1]), known) or f"Known: {', '.join(known) or 'none'}."
            sentences.append(f"Unknown {noun} `{name}`. {hint}")
        elif problem["type"] == "missing":
            sentences.append(f"The {noun} `{name}` is required.")
        elif problem["type"] in ("model_type", "dict_type"):
            sentences.append(f"`{name}` must be a table of keys and values.")
        else:
            message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
            if problem["type"] == "literal_error" and (slip := lookalike(str(problem["input"]))):
                message += f", but {slip}"
            sentences.append(f"`{name}` {message}." if name else f"{message}.")
    return " ".join(sentences)
