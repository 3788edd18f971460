"""Split Tcl into commands and words. Variables are filled in, and nothing is evaluated."""

import re
from collections.abc import Iterator

from firmhand.formats.scripts.command import BadLine, Command, quoted

MAX_WORD_LETTERS = 4096
MAX_WORDS = 256

_GAP = re.compile(r"(?:[^\S\n]|\\\n)*")
# In Shift-JIS and Big5, the second byte of a letter can be a backslash, which continues no line.
_COMMENT = re.compile(r"#(?:\ufffd\\|\\.|[^\n])*|//[^\n]*", re.DOTALL)
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_FIND = re.compile(r"\[\s*find\s++[\"{]?((?:\$\{\w+\}|[^\]\[\"{}\n])++)[\"}]?\s*\]")
_VARIABLE = re.compile(r"\$(?:\{(\w*)\}?|(?:::)?(\w+))")
_SINGLE_QUOTED = re.compile(r"'([^'\n]*)'(?=[\s;]|\Z)")
_CONTINUATION = re.compile(r"\\\n\s*")
# Any other backslash is kept: in a command file it is part of a Windows path.
_ESCAPED = re.compile(r'\\([\\ "$\[\];{}])')


class Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = self._counted = 0
        self._line = 1
        self.variables: dict[str, str] = {}

    def commands(self) -> Iterator[tuple[Command, Iterator[str]]]:
        """Each with only its name, and the rest of its words, which can be refused unread."""
        while self._at < len(self._text):
            self._take(_GAP)
            if self._take(_COMMENT):
                continue
            if self._is_at_end():
                self._at += 1
                continue
            self._line += self._text.count("\n", self._counted, self._at)
            self._counted = start = self._at
            command = Command(self._line, "", [self._word()])
            command.text = self._text[start : self._at]
            yield command, self._arguments(command, start)

    def _arguments(self, command: Command, start: int) -> Iterator[str]:
        end, words = self._at, 1
        while self._take(_GAP) and not self._is_at_end() and not self._is_at_remark():
            if (words := words + 1) > MAX_WORDS:
                raise BadLine(self._line, f"a command has over {MAX_WORDS} words")
            yield self._word()
            end = self._at
        command.text = _CONTINUATION.sub(" ", self._text[start:end])

    def _is_at_remark(self) -> bool:
        """Tcl wants `;#`, but people leave the `;` out, and no argument starts so."""
        return self._text.startswith(("#", "// "), self._at)

    def _is_at_end(self) -> bool:
        return self._text[self._at : self._at + 1] in ("", "\n", ";")

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match

    def _word(self) -> str:
        if self._text[self._at] == "{":
            return self._braced()
        if single := self._take(_SINGLE_QUOTED):
            return single[1]
        is_quoted = self._text[self._at] == '"'
        self._at += is_quoted
        word = ""
        while not self._ends_word(is_quoted=is_quoted):
            word += self._piece()
            if len(word) > MAX_WORD_LETTERS:
                raise BadLine(self._line, f"a word is longer than {MAX_WORD_LETTERS:,} letters")
        self._at += is_quoted
        return word

    def _ends_word(self, *, is_quoted: bool) -> bool:
        ahead = self._text[self._at : self._at + 2]
        if not is_quoted:
            return self._is_at_end() or ahead[0].isspace() or ahead == "\\\n"
        if not ahead:
            raise BadLine(self._line, "a quote is never closed")
        return ahead[0] == '"'

    def _piece(self) -> str:
        if escaped := self._take(_ESCAPED):
            return escaped[1]
        if self._take(_CONTINUATION):
            return " "
        if variable := self._take(_VARIABLE):
            return self._value(variable)
        if found := self._take(_FIND):
            return _VARIABLE.sub(self._value, found[1].strip())
        if self._text[self._at] == "[":
            rest = self._text[self._at :].partition("\n")[0]
            raise BadLine(
                self._line,
                f"{quoted(rest)} has Tcl work out a value, which firmhand does not do",
                "Write the value itself.",
            )
        self._at += 1
        return self._text[self._at - 1]

    def _value(self, variable: re.Match[str]) -> str:
        if (name := variable[1] or variable[2]) not in self.variables:
            raise BadLine(
                self._line,
                f"{quoted(variable[0])} is not given a value by an earlier `set` of this script",
                "Write the value itself. Take out a line that configures OpenOCD's own target.",
            )
        return self.variables[name]

    def _braced(self) -> str:
        depth = 0
        for brace in _BRACE.finditer(self._text, self._at):
            depth += {"{": 1, "}": -1}.get(brace[0], 0)
            if not depth:
                word, self._at = self._text[self._at + 1 : brace.start()], brace.end()
                return word
        raise BadLine(self._line, "a brace is never closed")
