"""Tell a board's own lines from our frames, and from the echo of what we typed."""

import re
from collections import deque
from dataclasses import replace

from firmhand.console.lines import MAX_LINE_LENGTH, Line

DAMAGED = ""  # stands for a frame that did not arrive whole
_ECHO_DUE_S = 10.0
_KEPT_ECHOES = 8
_TELLING = 4  # characters
_FRAME = re.compile(r"@:(.*?):@")
_PART_OF_FRAME = re.compile(r"@:|:@$|^[@:].?.?\d+[,%]\d|\d%\d+\S{0,3}$|,[\w+/=]{76},")
_OUR_WORDS = re.compile(r"_fh[ _1]|\$\{_z\}|#'\) #")
_KERNEL_MESSAGE = re.compile(r"\[ *\d+\.\d{6}\]")
_FIRST_WORD = re.compile(r"[A-Za-z][a-z_]*:? (?=\w)")
_PROMPT = re.compile(r"^(?:[^#$>%]{0,200}[#$>%] +){1,4}")
_EDITING = re.compile(r"\\x[01][0-9a-f]|\^[CQU]|^<")


class Sifter:
    def __init__(self) -> None:
        self.frames: list[str] = []  # since they were last cleared
        self.is_talking = False
        self._typed: deque[str] = deque(maxlen=_KEPT_ECHOES)
        self._echoes: list[str] = []  # those that are still due
        self._typed_at = 0.0
        self._torn = ""  # the start of a line of ours, on which the kernel broke in

    def expect_echo(self, typed: str, now: float) -> None:
        self._echoes = [*self._echoes, typed][-_KEPT_ECHOES:]
        self._typed.append(typed)
        self._typed_at = now

    def expect_no_echo(self) -> None:
        self._echoes, self._torn, self._typed_at = [], "", 0.0

    def is_ours(self, line: Line) -> bool:
        return bool(self._torn) or self._is_framing(line.text, line.time)

    def sift(self, line: Line) -> Line | None:
        """What is left of a line for the timeline."""
        if message := _KERNEL_MESSAGE.search(line.text):
            start = self._torn + line.text[: message.start()]
            if not start or not (self._is_framing(start, line.time) or self._may_open(start)):
                return line
            self._torn = start[-MAX_LINE_LENGTH:]
            return replace(line, text=line.text[message.start() :])
        torn, self._torn = self._torn, ""
        text = torn + line.text
        if (self.is_talking or "%" in text) and (frame := _FRAME.search(text)):
            self.frames = [*self.frames[-_KEPT_ECHOES:], frame[1]]
            before = text[: frame.start()]
            theirs = ("" if self._is_framing(before, line.time) else before) + text[frame.end() :]
            self._echoes = []  # an echo comes before its answer
            return replace(line, text=theirs) if theirs.strip('" ') else None
        if self.is_talking and _PART_OF_FRAME.search(text) and not _OUR_WORDS.search(text):
            self.frames = [*self.frames[-_KEPT_ECHOES:], DAMAGED]
        elif not self._is_framing(text, line.time) and not (
            torn and self._is_framing(line.text, line.time)
        ):
            return line
        return self._unstamped_message(line)

    def _unstamped_message(self, ours: Line) -> Line | None:
        """One that has broken in on a line of ours. Where it starts can only be guessed."""
        text = _EDITING.sub("", ours.text)

        def is_typed(part: str) -> bool:
            return any(part.strip() in typed for typed in self._typed)

        if is_typed(text[-_TELLING:]) or _OUR_WORDS.search(text[-2 * _TELLING :]):
            return None
        for word in _FIRST_WORD.finditer(text):
            rest = text[word.start() :]
            if not is_typed(rest[: 2 * _TELLING]) and not _OUR_WORDS.search(rest):
                return replace(ours, text=rest)
        return None

    def _may_open(self, text: str) -> bool:
        return self.is_talking and text == "@"

    def _is_framing(self, text: str, now: float) -> bool:
        if _OUR_WORDS.search(text) or (self.is_talking and "@:" in text):
            return True
        if now > self._typed_at + _ECHO_DUE_S:
            return False
        # A line editor wraps a long line, so the echo comes in parts, the first after a prompt.
        bare = _EDITING.sub("", text)
        parts = (bare.strip(), _PROMPT.sub("", bare).strip())
        return any(part in echo for part in parts for echo in ("", *self._echoes))
