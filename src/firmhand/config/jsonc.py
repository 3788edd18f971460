"""JSON with comments and trailing commas, changed in place so that both stay."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firmhand.config.reading import invalid

# A string that never ends matches too, or each quote in it would start another search.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING}|/\*(?!.*?\*/).*)|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING}|[\[{{,]\s*+(?=,),)|,(?=\s*+[\]}}])", re.DOTALL)
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Every character keeps its place. The pattern's first group is left alone."""
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def _strict(text: str) -> str:
    return _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))


def parse_jsonc(text: str, path: Path) -> dict[str, Any]:
    try:
        document = json.loads(strict) if (strict := _strict(text)).strip() else {}
    except ValueError as error:
        raise invalid(path, f"It is not valid JSON: {error}.") from None
    except RecursionError:
        raise invalid(path, "It is nested too deeply.") from None
    if not isinstance(document, dict):
        raise invalid(path, "It must hold one JSON object, in { }.")
    return document


@dataclass(frozen=True)
class _Member:
    key: str | int
    value: Any
    start: int  # of its key, if it has one
    value_start: int
    end: int


def rewritten(text: str, wanted: dict[str, Any]) -> str:
    """Valid `text`, with only those values replaced or added that differ from `wanted`."""
    if not _strict(text).strip():
        text += "\n{}\n" if text and not text.endswith("\n") else "{}\n"
    editor = _Editor(text)
    start = editor.skip(0)
    value, end = _DECODER.raw_decode(editor.strict, start)
    editor.change(_Member("", value, start, start, end), wanted)
    for start, end, new in sorted(editor.edits, key=lambda edit: edit[:2])[::-1]:
        text = text[:start] + new + text[end:]
    return text


class _Editor:
    def __init__(self, text: str) -> None:
        self._text, self._uncommented = text, _blanked(_COMMENT, text)
        self.strict = _strict(text)
        indented = re.search(r'^([ \t]+)"', self.strict, re.MULTILINE)
        self._step = indented[1] if indented else "  "
        self.edits: list[tuple[int, int, str]] = []

    def skip(self, at: int) -> int:
        between = _BETWEEN.match(self.strict, at)
        return between.end() if between else at

    def change(self, old: _Member, wanted: Any) -> None:
        if json.dumps(old.value) == json.dumps(wanted):
            return
        if isinstance(wanted, dict | list) and type(wanted) is type(old.value):
            members = self._members(old)
            by_key = {member.key: member for member in members}  # of two, the last one counts
            values = wanted if isinstance(wanted, dict) else dict(enumerate(wanted))
            if by_key.keys() <= values.keys():
                for key, member in by_key.items():
                    self.change(member, values[key])
                if added := {key: values[key] for key in values if key not in by_key}:
                    self._add(old, members, added)
                return
        self.edits.append((old.value_start, old.end, self._dumped(wanted, self._indent(old.start))))

    def _members(self, of: _Member) -> list[_Member]:
        members: list[_Member] = []
        at = self.skip(of.value_start + 1)
        while at < of.end - 1:
            key: str | int = len(members)
            start = at
            if isinstance(of.value, dict):
                key, at = _DECODER.raw_decode(self.strict, at)
                at = self.skip(at)
            value, end = _DECODER.raw_decode(self.strict, at)
            members.append(_Member(key, value, start, at, end))
            at = self.skip(end)
        return members

    def _add(self, to: _Member, members: list[_Member], added: dict[Any, Any]) -> None:
        close, outer = to.end - 1, self._indent(to.value_start)
        inside = self._text[to.value_start : close]
        is_one_line = bool(members) and "\n" not in inside
        has_own_line = bool(members) and "\n" in self._text[to.value_start : members[-1].start]
        indent = self._indent(members[-1].start) if has_own_line else outer + self._step
        lines = [
            (f"{self._dumped(key, None)}: " if isinstance(key, str) else "")
            + self._dumped(value, None if is_one_line else indent)
            for key, value in added.items()
        ]
        has_comma = bool(members) and "," in self._uncommented[members[-1].end : close]
        if members and not has_comma:
            self.edits.append((members[-1].end, members[-1].end, ","))
        # After any comment, which thus stays beside what it is about.
        at = to.value_start + len(inside.rstrip())
        if "\n" in self._text[at:close]:
            at = self._text.index("\n", at)
        new = ",".join((" " if is_one_line else f"\n{indent}") + line for line in lines)
        ending = "" if is_one_line or "\n" in self._text[at:close] else f"\n{outer}"
        self.edits.append((at, at, new + ("," if has_comma else "") + ending))

    def _indent(self, at: int) -> str:
        line = self._text[self._text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _dumped(self, value: Any, indent: str | None) -> str:
        step = None if indent is None else self._step
        return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", f"\n{indent}")
