"""Write each operation as a typed method of a board or an instrument."""

import subprocess
import sys
import textwrap
import typing

from firmhand.client.wire import CATALOGUE
from firmhand.ops import arguments
from firmhand.ops.instruments.capture_answer import CaptureAnswer
from firmhand.ops.instruments.capturing import Searched
from firmhand.ops.instruments.names import as_assignments
from firmhand.ops.linux.flash import ToolFlashed, ToolPlanned
from firmhand.ops.operations import every_operation
from firmhand.ops.operations.capture import Armed
from firmhand.ops.operations.flash import BuiltAndFlashed, Flashed, Planned
from firmhand.ops.waits import Waited
from tools.result_classes import ResultClasses, members

_HEAD = '''\
"""The operations as methods. Written by `./dev generate` from their definitions."""

from collections.abc import Mapping, Sequence
from typing import Literal, cast, overload

from firmhand.client import results
from firmhand.client.typed import Device, FilePath, Result

__tracebackhide__ = True  # pytest then shows the test's own line
'''
# Where an argument decides the kind of result: the first of these that is given, or else None.
_RESULTS_BY_ARGUMENT = {
    "capture": {"arm": Armed, "disarm": Armed, "until": Searched, None: CaptureAnswer},
    "plan_flash": {"part": ToolPlanned, None: Planned},
    "program_flash": {"build": BuiltAndFlashed, "part": ToolFlashed, None: Flashed},
    "wait_for": {"job": Searched | CaptureAnswer, None: Waited},
}
# The argument that names the instrument.
_OF_INSTRUMENTS = {
    "capture": "name",
    "connect": "instrument",
    "disconnect": "instrument",
    "read_instrument": "name",
    "send_scpi": "name",
    "set_instrument": "name",
    "wait_for": "source",
}
_ONLY_OF_BOARDS = ("board", "claim", "mode", "state")
_PLAIN = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
# What these take beyond the flat schema, which says only "string".
_TEXT_BY_ALIAS = {
    arguments.PathText: "FilePath",
    arguments.Location: "str | int",
    arguments.HexBytes: "str | bytes",
}
_TEXT_BY_NAME = {
    "value": "str | float",
    **dict.fromkeys(("elf", "flm", "image", "keil_project", "pack", "svd", "uv4"), "FilePath"),
}
_WIDTH = 100


def _is_made_of(hint, alias):
    mark = alias.__metadata__[0]
    return any(each is mark or _is_made_of(each, alias) for each in typing.get_args(hint))


def _annotation(name, field, hint):
    if "enum" in field:
        return f"Literal{field['enum']}"
    if field["type"] == "array":
        item = _annotation(name, field["items"], hint)
        validators = (getattr(each, "func", None) for each in typing.get_args(hint))
        mapping = " | Mapping[str, str | float]" if as_assignments in validators else ""
        return f"{item} | Sequence[{item}]{mapping}"
    if field["type"] == "string":
        by_alias = (text for alias, text in _TEXT_BY_ALIAS.items() if _is_made_of(hint, alias))
        return next(by_alias, _TEXT_BY_NAME.get(name, "str"))
    kinds = [field["type"]] if isinstance(field["type"], str) else field["type"]
    return " | ".join(_PLAIN[kind] for kind in kinds)


def _results_of(name):
    declared = typing.get_type_hints(every_operation()[name].function)["return"]
    kinds = [*_RESULTS_BY_ARGUMENT.get(name, {}).values(), declared]
    return list(dict.fromkeys(member for kind in kinds for member in members(kind)))


def _union(kinds):
    names = (kind.__name__ for kind in kinds)
    return " | ".join(name if name == "Result" else f"results.{name}" for name in names)


class _Method:
    def __init__(self, description, bound, left_out=()):
        self._description, self._name = description, description["name"]
        properties = description["schema"]["properties"]
        self._bound = bound if bound in properties else None
        self._fields = {n: f for n, f in properties.items() if n not in (bound, *left_out)}
        self._operation = every_operation()[self._name]
        self._hints = typing.get_type_hints(self._operation.arguments, include_extras=True)

    def _parameter(self, name, is_given):
        kind = _annotation(name, self._fields[name], self._hints[name])
        field = self._operation.arguments.model_fields[name]
        if is_given or field.is_required():
            return f"{name}: {'Literal[True]' if is_given and kind == 'bool' else kind}"
        if type(field.default) in (str, int, float, bool):
            return f"{name}: {kind} = {field.default!r}"
        return f"{name}: {kind} | None = None"

    def _signature(self, kinds, given=None, left_out=()):
        texts = {n: self._parameter(n, n == given) for n in self._fields if n not in left_out}
        first = [texts.pop(name) for name in self._description["positional"] if name in texts]
        parameters = ", ".join(["self", *first, "*", *texts.values(), "check: bool = True"])
        return f"    def {self._name}({parameters}) -> {_union(kinds)}:"

    def _docstring(self):
        def wrapped(text, indent, hanging=0):
            text = text.replace("\\", "\\\\")
            return textwrap.fill(
                text,
                _WIDTH,
                initial_indent=" " * indent,
                subsequent_indent=" " * (indent + hanging),
                break_on_hyphens=False,
            )

        meanings = [
            wrapped(f"{name}: {field['description']}", 12, 4)
            for name, field in self._fields.items()
            if field.get("description")
        ]
        return [
            wrapped(f'"""{self._description["description"]}', 8),
            "\n        Args:",
            *meanings,
            wrapped("check: Raise `NotMet` unless the result is `ok`.", 12),
            '        """',
        ]

    def source(self):
        lines, decided = [], []
        for given, kind in _RESULTS_BY_ARGUMENT.get(self._name, {}).items():
            lines += ["    @overload", f"{self._signature(members(kind), given, decided)} ..."]
            decided.append(given)
        values = {name: name for name in self._fields}
        if self._bound:
            values[self._bound] = "self.name"
        passed = ", ".join(f'"{name}": {value}' for name, value in values.items())
        kinds = _results_of(self._name)
        call = f'self._call("{self._name}", {_union(kinds)}, check, {{{passed}}})'
        body = f"        return cast({_union(kinds)}, {call})"
        return "\n".join([*lines, self._signature(kinds), *self._docstring(), body, ""])


def _formatted(path, source):
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", path]
    return subprocess.check_output(command, input=source, encoding="utf-8")


def typed_api(descriptions):
    of_boards = [_Method(each, "board").source() for each in descriptions]
    of_instruments = [
        _Method(each, _OF_INSTRUMENTS[each["name"]], _ONLY_OF_BOARDS).source()
        for each in descriptions
        if each["name"] in _OF_INSTRUMENTS
    ]
    classes = ["class BoardMethods(Device):", *of_boards, "class InstrumentMethods(Device):"]
    results = ResultClasses(kind for name in every_operation() for kind in _results_of(name))
    sources = {
        CATALOGUE.with_name("methods.py"): "\n".join([_HEAD, *classes, *of_instruments]),
        CATALOGUE.with_name("results.py"): results.source(),
    }
    return {path: _formatted(path, source) for path, source in sources.items()}
