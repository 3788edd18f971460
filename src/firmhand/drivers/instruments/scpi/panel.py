"""An instrument's settings, read and written in the vocabulary of its kind."""

import math
import re
from dataclasses import dataclass
from typing import Generic, TypeVar

from firmhand.drivers.instruments.scpi.dialect import (
    PLACEHOLDER,
    Control,
    Dialect,
    Entry,
    Flag,
    Model,
    Needs,
)
from firmhand.drivers.instruments.scpi.link import Ignored, Link
from firmhand.drivers.instruments.scpi.vocabulary import CHOICE, SWITCH
from firmhand.model.errors import OUTCOME_UNKNOWN, FirmhandError
from firmhand.model.instrument import UNANSWERED, Setting, Value
from firmhand.model.text import clipped, printable, suggestion

NO_NUMBER = 9e37  # SCPI's infinity is 9.9E37, and its "not a number" 9.91E37
NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_WORD = re.compile(r"[A-Za-z][\w:,]{0,31}", re.ASCII)
_NOT_APPLICABLE = "n/a while"
_SWITCH_WORDS = {"on": ["ON", "1"], "off": ["OFF", "0"]}
_E = TypeVar("_E", bound=Entry)


@dataclass(frozen=True)
class Placed(Generic[_E]):
    """A dialect's entry on one channel, or on none."""

    entry: _E
    channel: int | None
    type: str  # a unit, SWITCH or CHOICE


def place(
    dialect: Dialect, model: Model, shared: dict[str, _E], per_channel: dict[str, _E]
) -> dict[str, Placed[_E]]:
    return {
        f"ch{n}.{name}": Placed(entry, n, dialect.type_of(name, entry, of_channel=True))
        for n in range(1, model.channels + 1)
        for name, entry in per_channel.items()
    } | {
        name: Placed(entry, None, dialect.type_of(name, entry, of_channel=False))
        for name, entry in shared.items()
    }


def refused(seen: str, next_step: str = "") -> FirmhandError:
    return FirmhandError("bad_argument", seen, next_step)


def look_up(name: str, known: dict[str, Placed[_E]], noun: str) -> Placed[_E]:
    if name not in known:
        seen = f"This instrument has no {noun} `{printable(clipped(name, 40))}`."
        raise refused(seen, suggestion(name, known) or "`read_instrument` lists what it has.")
    return known[name]


def spoken(value: Value) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return value if isinstance(value, str) else f"{value:g}"


def _is_word(answer: str, word: str) -> bool:
    """`POSitive` is answered as POS or as POSITIVE, and `1` also as +1.0."""
    answer = answer.strip('"').strip().upper()
    if NUMBER.fullmatch(answer) and NUMBER.fullmatch(word):
        return math.isclose(float(answer), float(word), rel_tol=1e-12)
    return answer != "" and answer in (word.upper(), re.sub("[a-z]", "", word))


class Panel:
    def __init__(self, link: Link, dialect: Dialect, model: Model) -> None:
        self.link = link
        self.dialect = dialect
        self.model = model
        controls = place(
            dialect, model, dialect.settings | model.settings, dialect.channel_settings
        )
        self.controls = {name: c for name, c in controls.items() if name not in model.without}

    def describe(self, name: str) -> Setting:
        control = self.controls[name]
        if control.type == SWITCH:
            return Setting(is_switch=True)
        low, high = self.model.ranges.get(name, (None, None))
        unit = "" if control.type == CHOICE else control.type
        return Setting(unit, tuple(self._choices(control)), minimum=low, maximum=high)

    def _choices(self, control: Placed[Control]) -> dict[str, list[str]]:
        if control.type == SWITCH:
            return control.entry.choices or _SWITCH_WORDS
        absent = {f"ch{n}" for n in range(self.model.channels + 1, 17)}
        return {name: words for name, words in control.entry.choices.items() if name not in absent}

    def read(self, name: str) -> Value:
        control = look_up(name, self.controls, "setting")
        entry, fields = control.entry, dict[str, str]()
        if unmet := self.unmet(entry.needs, control.channel, fields):
            return f"{_NOT_APPLICABLE} {unmet[0]} is {spoken(unmet[1])}"
        self.select(control.channel)
        for override in entry.unless or []:
            if self.is_raised(override, fields):
                return override.value
        query = fill(entry.read, fields)
        answer = self.link.ask_text(query)
        if entry.mask:
            answer = self._masked(query, answer, control)
        for choice, words in self._choices(control).items():
            if any(_is_word(answer, word) for word in words):
                return choice == "on" if control.type == SWITCH else choice
        if control.type == CHOICE and _WORD.fullmatch(word := answer.strip('"')):
            return word.lower()  # such as one of a generator's many built-in shapes
        if control.type in (SWITCH, CHOICE):
            raise self.link.garbled(query, answer, " or ".join(self._choices(control)))
        number = self._parsed(query, answer)
        if entry.minus and abs(number) < NO_NUMBER:
            number -= self.number(fill(entry.minus, fields))
        if abs(number) >= NO_NUMBER:
            return "infinite"
        return float(f"{number * entry.factor + 0:.14g}")

    def read_if_answered(self, name: str) -> Value:
        """Older firmware and look-alikes know only some of a family's commands."""
        try:
            with self.link.tolerating():
                return self.read(name)
        except Ignored as ignored:
            return f"{UNANSWERED} `{ignored}`"

    def read_number(self, name: str) -> float:
        if isinstance(value := self.read(name), str):
            raise self.link.garbled(self.controls[name].entry.read, value, "a number")
        return value

    def write(self, name: str, value: Value) -> None:
        control = look_up(name, self.controls, "setting")
        if not control.entry.is_writable:
            raise refused(f"`{name}` can only be read.", "Change it on the instrument.")
        self._send(name, self._spelt(name, control, value), is_on=value is True)

    def put_back(self, name: str, value: Value) -> None:
        """Also takes a word of the instrument's own, as `read` gave it."""
        control = self.controls[name]
        if isinstance(value, str) and value not in control.entry.choices and _WORD.fullmatch(value):
            self._send(name, value.upper(), is_on=False)
        else:
            self.write(name, value)

    def _send(self, name: str, word: str, *, is_on: bool) -> None:
        control = self.controls[name]
        entry, fields = control.entry, {"value": word}
        if unmet := self.unmet(entry.needs, control.channel, fields):
            raise refused(f"`{name}` cannot be set while {unmet[0]} is {spoken(unmet[1])}.")
        self.select(control.channel)
        commands = entry.write or [str(entry.write_on if is_on else entry.write_off)]
        for sent, command in enumerate(commands):
            try:
                self.link.write(fill(command, fields))
            except FirmhandError as error:
                raise (error.after(OUTCOME_UNKNOWN) if sent else error) from None

    def _spelt(self, name: str, control: Placed[Control], value: Value) -> str:
        choices = self._choices(control)
        is_number = control.type not in (SWITCH, CHOICE)
        if isinstance(value, bool) == (control.type == SWITCH) and spoken(value) in choices:
            return choices[spoken(value)][0]
        if is_number and not isinstance(value, bool | str) and math.isfinite(value):
            return f"{value / control.entry.factor + 0:.12g}"
        takes = ", ".join(["a number", *choices] if is_number else choices)
        raise refused(
            f'`{name}` cannot be "{printable(spoken(value)[:40])}".', f"It takes: {takes}."
        )

    def unmet(
        self, needs: Needs, channel: int | None, fields: dict[str, str]
    ) -> tuple[str, Value, Value] | None:
        """The first setting that stands in the way, its value and the one needed.

        It fills `fields` with the channel's number and the instrument's words for those settings.
        """
        fields["n"] = str(channel)
        for short, values in needs.items():
            name = f"ch{channel}.{short}" if f"ch{channel}.{short}" in self.controls else short
            if name not in self.controls:
                continue  # this model does without it
            if str(value := self.read(name)).startswith(_NOT_APPLICABLE):
                continue
            if value not in values:
                return name, value, values[0]
            fields[short] = self._spelt(name, self.controls[name], value)
        return None

    def select(self, channel: int | None) -> None:
        if channel and self.dialect.select:
            self.link.write(fill(self.dialect.select, {"n": str(channel)}))

    def is_raised(self, flag: Flag, fields: dict[str, str] | None = None) -> bool:
        query = fill(flag.read, fields or {})
        answer = self.link.ask_text(query)
        if not re.fullmatch(r'[\w"+.,: -]{1,64}', answer, re.ASCII):
            raise self.link.garbled(query, answer, "a state")
        return any(_is_word(answer, word) for word in flag.answers) != flag.negated

    def number(self, query: str) -> float:
        return self._parsed(query, self.link.ask_text(query))

    def _parsed(self, query: str, answer: str) -> float:
        if not NUMBER.fullmatch(answer):
            raise self.link.garbled(query, answer, "a number")
        return float(answer)

    def _masked(self, query: str, answer: str, control: Placed[Control]) -> str:
        if not re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}|\+?[0-9]{1,20}", answer):
            raise self.link.garbled(query, answer, "a status word")
        masks = control.entry.mask or []
        mask = masks[(control.channel or 1) - 1 if len(masks) > 1 else 0]
        return str((int(answer, 16 if "x" in answer.lower() else 10) & mask) // (mask & -mask))


def fill(template: str, fields: dict[str, str]) -> str:
    return PLACEHOLDER.sub(lambda found: fields.get(found[1], found[0]), template)
