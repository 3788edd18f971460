"""What the text of a CSV export says about its columns, in each vendor's way."""

import contextlib
import re
from dataclasses import dataclass
from typing import Literal

from firmhand.formats.captures.cells import number
from firmhand.formats.captures.limits import Malformed
from firmhand.formats.captures.table import Column, Table
from firmhand.model.text import clipped
from firmhand.model.units import parse_quantity

Role = Literal["time", "count", "frequency", "channel"]
_SCALES = {"": 1.0, "m": 1e-3, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "n": 1e-9, "p": 1e-12}
_SCALES |= {"k": 1e3, "M": 1e6, "G": 1e9}
_SPELT = {"milli": "m", "micro": "u", "nano": "n", "pico": "p", "毫": "m", "微": "u", "纳": "n"}
_UNITS = {"s": "s", "sec": "s", "second": "s", "hz": "Hz", "dbm": "dBm", "db": "dB", "dbv": "dBV"}
_UNITS |= {"v": "V", "volt": "V", "v dc": "V", "a": "A", "amp": "A", "ampere": "A"}
_UNITS |= {"w": "W", "watt": "W", "秒": "s"}
_NO_UNIT = ("", "-", "value", "logic", "unknown", "sequence", "counter")
_TIME = r"(?:rel\w* )?time(?: ?stamps?)?|zeit|temps|tiempo|时间"
_ROLES: dict[Role, str] = {
    "time": rf"{_TIME}|t|x|x-axis",
    "count": r"samples?(?: ?(?:number|index))?|sequence|counter|index|nr|no\.?|n",
    "frequency": r"freq(?:uency)?",
}
_INTERVAL = ("sample interval", "sampling period", "increment", "tinc", "xinc")
_RATE = ("samplerate", "sample rate", "sampling rate")
_SETTING = re.compile(r"(?:[;# ]|META)*+([\w ]++)[=:] *+(\S.*)")
_LONGEST_TITLE = 200  # in which a unit is looked for
_USUAL_TITLE = re.compile(r"(?:ch|channel|d) ?\d+|voltage|current|amplitude|values?", re.IGNORECASE)
_NO_READING = re.compile(r"#?n/a|#[a-z/0]+[!?]|null|ovld|overload|-{2,}", re.IGNORECASE)
_START = ("start", "t0", "xorg")


@dataclass(frozen=True)
class Labelled:
    column: Column
    role: Role
    name: str
    unit: str
    scale: float  # to that unit


def settings_of(table: Table) -> dict[str, list[str]]:
    """By their names in lower case; some have a value for each channel."""
    rows = [row for block in table.side_settings.values() for row in block] + table.heading
    settings = {row[0].lower().rstrip(": "): row[1:] for row in reversed(rows)}
    for text in table.comments + [cell for row in table.heading for cell in row]:
        if found := _SETTING.fullmatch(text.strip()):
            settings[found[1].rstrip().lower()] = [found[2]]
    for names, values in zip(table.heading, table.heading[1:], strict=False):
        if "increment" in (lower := [name.lower() for name in names]):  # Rigol: name above value
            settings |= {name: [value] for name, value in zip(lower, values, strict=False)}
    return settings


def stated_rate(settings: dict[str, list[str]]) -> float | None:
    interval, rate = _quantity(settings, _INTERVAL, "s"), _quantity(settings, _RATE, "Hz")
    return 1 / interval if interval > 0 else rate if rate > 0 else None


def stated_start(settings: dict[str, list[str]]) -> float:
    return _quantity(settings, _START, "s")


def _quantity(settings: dict[str, list[str]], names: tuple[str, ...], unit: str) -> float:
    for text in (value for name in names for value in settings.get(name, [])[:1]):
        with contextlib.suppress(ValueError):
            return parse_quantity(text.rpartition(":")[2].replace(",", "."), unit)
    return 0.0


def label(table: Table, settings: dict[str, list[str]]) -> list[Labelled]:
    names, units = _names_and_units(table)
    if names and table.columns[-1].place >= len(names) and _has_split_numbers(table, names):
        raise Malformed(
            "has more columns than titles; if commas serve as decimal points too, save it with "
            "points, or end each line with a semicolon"
        )
    labelled: list[Labelled] = []
    for column in table.columns:
        name, unit = _split_unit(_cell(names, column.place))
        below = _cell(units, column.place)
        unit = unit or _unit(below)
        if not unit:
            _refuse_unknown_unit(f"{name} {below}".strip(), is_first=not labelled)
        role = _role(name, below, unit, is_first=not labelled)
        if column.place in table.side_settings:
            role = "time"
        if role == "time" and "hz" in "".join(settings.get("horizontal units", [])).lower():
            role = "frequency"  # Tektronix saves an FFT under the same titles
        if role == "channel":
            index = sum(each.role == "channel" for each in labelled)
            listed = table.sigrok_channels[index : index + 1]
            name = "".join(listed) or name or _setting(table, settings, "source", column, index)
            name = f"CH{name}" if name.isdigit() and _cell(names, 0).lower() == "x-axis" else name
            name = name or f"CH{index + 1}"
            unit = unit or _unit(_setting(table, settings, "vertical units", column, index))
        labelled.append(Labelled(column, role, name, *(unit or ("", 1.0))))
    return labelled


def _has_split_numbers(table: Table, names: list[str]) -> bool:
    """Or else the row above them is no row of titles."""
    if len(names) > 1 and _has_axis(names[0]):
        return True
    first, is_whole = table.columns[0].values, all(each.is_whole for each in table.columns)
    is_logic = not any((each.values > 1).any() for each in table.columns)
    return any(names) and is_whole and not is_logic and bool((first[1:] <= first[:-1]).any())


def _refuse_unknown_unit(title: str, *, is_first: bool) -> None:
    """Where it would set the scale: without it, times pass for seconds."""
    found = re.fullmatch(r"(.*?)\s*[\[(](.+)[\])]", title) if is_first else None
    if re.search(r"\ufffd[sVAW]\b", title) or (found and "\ufffd" in found[2]):
        raise Malformed(f"has a unit that is not UTF-8 in `{title}`: save it as CSV UTF-8")
    is_time = found and re.fullmatch(_TIME, found[1], re.IGNORECASE)
    if found and is_time and found[2].lower() not in _NO_UNIT:
        raise Malformed(f"has an unknown unit in `{title}`: give times in s, ms, us or ns")


def empty_columns(table: Table) -> list[str]:
    """Their titles. Rigol puts settings among those."""
    names, _ = _names_and_units(table)
    filled = {column.place for column in table.columns}
    return [
        name
        for place, name in enumerate(names)
        if name and place not in filled and "=" not in name
        if name.lower() not in (*_INTERVAL, *_RATE, *_START)
    ]


def is_frequency(column: Labelled) -> bool:
    is_named = re.fullmatch(_ROLES["frequency"], column.name, re.IGNORECASE)
    return column.unit == "Hz" or bool(is_named and not column.unit)


def doubted_title(table: Table) -> str | None:
    """With no column of times, text in the first row of samples looks like a row of titles."""
    above, last = [[], [], *table.heading][-2:]
    if table.sigrok_channels or not last or last != _names_and_units(table)[0]:
        return None
    shown = clipped(", ".join(filter(None, last)), 60)
    places = [column.place for column in table.columns]
    may_be_titles = [place for place, cell in enumerate(above) if cell] == places
    is_under_titles = may_be_titles and all(_is_surely_a_title(above[at]) for at in places)
    if any(map(_NO_READING.fullmatch, last)) or (
        is_under_titles and not any(map(_is_surely_a_title, last))
    ):
        raise Malformed(f"has `{shown}` in its first row of samples, not a number")
    return shown if may_be_titles and not any(map(_is_surely_a_title, last)) else None


def _is_surely_a_title(cell: str) -> bool:
    return bool(_split_unit(cell)[1] or _USUAL_TITLE.fullmatch(cell))


def _names_and_units(table: Table) -> tuple[list[str], list[str]]:
    above, last = [[""], [""], *table.heading][-2:]
    first = table.columns[0].place
    cells = [_cell(last, column.place) for column in table.columns]
    if _cell(last, 0).lower().rstrip(":") in ("data", *_INTERVAL, *_RATE):
        return [], []
    title = _cell(above, first)
    is_titled = title.lower() == "source" or _has_axis(title)
    if not (_has_axis(cells[0]) or _unit(cells[0]) or table.sigrok_channels):
        numbers = sum(number(cell) is not None for cell in cells)
        if numbers and (is_titled or numbers > 1 or number(cells[0]) is not None):
            raise Malformed(f"has a row that is only partly numbers: {', '.join(cells)}")
        if is_titled and title.lower() != "source":
            return above, last
    # A lone letter may be a channel's name, as in `Time,A,B`.
    if not all(_unit(cell) or cell.lower() in _NO_UNIT for cell in cells) or cells == ["A"]:
        return last, []
    return above if is_titled else [], last


def _has_axis(title: str) -> bool:
    name, unit = _split_unit(title)
    return _role(name, "", unit, is_first=True) != "channel"


def _cell(row: list[str], place: int) -> str:
    return row[place] if place < len(row) else ""


def _setting(
    table: Table, settings: dict[str, list[str]], name: str, column: Column, index: int
) -> str:
    for row in table.side_settings.get(column.place - 1, []):
        if row[0].lower() == name:
            return _cell(row, 1).rpartition(":")[2]
    values = " ".join(settings.get(name, [])).split()
    values = [value.rpartition(":")[2] for value in values if value.lower() not in name.split()]
    return _cell([value for value in values if value], index)


def _unit(text: str) -> tuple[str, float] | None:
    text = text.strip("()[] ")
    for word, prefix in _SPELT.items():
        text = re.sub(f"^{word}", prefix, text, flags=re.IGNORECASE)
    for prefix, scale in _SCALES.items():
        rest = text.removeprefix(prefix).lower()
        unit = _UNITS.get(rest) or (len(rest) > 3 and _UNITS.get(rest.removesuffix("s")))
        if unit and text.startswith(prefix) and (unit, prefix) != ("s", "M"):
            return unit, scale
    return ("s", _SCALES[text[0].lower()]) if text.upper() in ("MS", "US", "NS") else None


def _split_unit(title: str) -> tuple[str, tuple[str, float] | None]:
    if len(title) > _LONGEST_TITLE:
        return title, None
    for pattern in (
        r"(.*?)\s*[\[(](.+)[\])]",
        r"(CH\d+|MATH\d*)(m?[VAW])",
        r"(.+?)(?: in |[_/ ])(\w?s|\w*seconds?|m?V|\w?Hz)",
    ):
        if (found := re.fullmatch(pattern, title, re.IGNORECASE)) and (unit := _unit(found[2])):
            return found[1], unit
    return re.sub(r"^X\((CH\d+)\)$", r"\1", title), None


def _role(name: str, below: str, unit: tuple[str, float] | None, *, is_first: bool) -> Role:
    if below.lower() in ("sequence", "counter"):
        return "count"
    unit = unit or (_unit(name) if is_first else None)
    if unit and unit[0] == "Hz" and is_first:
        return "frequency"
    for role, pattern in _ROLES.items():
        if re.fullmatch(pattern, name, re.IGNORECASE) and (is_first or name.lower() == "time"):
            return role
    is_time = unit and unit[0] == "s" and (is_first or not name or name.lower() == "t")
    return "time" if is_time else "channel"
