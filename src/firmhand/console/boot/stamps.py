"""Separate what a device said from the times that it, or a terminal program, put in front."""

import re
from typing import NamedTuple

_LOOKED_AT = 400  # characters of a line, which bounds the work of every pattern
_MONTH = r"[A-Z][a-z]{2} +\d\d?"
_DATE = rf"\d{{2,4}}[-/.]\d\d[-/.]\d{{2,4}}[T _-]|(?:[A-Z][a-z]{{2}} )?{_MONTH} "
_CLOCK = r"(?P<h>\d\d?):(?P<m>\d\d):(?P<s>\d\d)(?:[.:,](?P<fraction>\d{1,9}))?"
_BRACKETED_DATE = r"(?<=\[)\d[^\]:]{0,48}?[T _-]"  # in whatever order and language it was set up
_HOST_STAMP = re.compile(
    rf"(?: *\d+ )??[\[(]?(?:{_DATE}|{_BRACKETED_DATE})?{_CLOCK}"
    r"(?:Z| ?[+-]\d\d:?\d\d| \d{4}(?=\])| (?P<half>[AP]M)\b)?"
    r"(?:[\])]:? ?|:? (?:-?> |\| )?|$)(?:(?:\S+ )?kernel: )?"
    r"|\[ *(?P<elapsed>\d{1,9}\.\d+) +\d+\.\d+\] ?"  # grabserial
)
_KERNEL_STAMP = re.compile(
    r"(?:<\d{1,3}>)?\[ *(\d{1,9}\.\d{6,9})(?:@\d+)?\]"
    r"(?:\[ *[TC]\d+\]| ?[ .-]?\(\d+\)\[\d+:[^\]]*\]| ?\[\d+: *[^\]:]*: *\d+\])? ?"
)
_LEVEL_OR_LOADER_TIME = re.compile(r"<[0-7]>|kern *: ?[a-z]+ *: |\[ *\d+(?:\.\d{1,5})?\] ?")
_TERMINAL_CODES = re.compile(
    r"(?:\\x1b|\^\[|<0x1[bB]>)"
    r"(?:\[[0-9;?!=]{0,32}[A-Za-z]|\].{0,200}?(?:\\x07|\\x1b\\)|[()][0B]|[78cM=>])"
    r"|\[[01](?:;\d{1,3}){0,4}m"  # a colour whose escape was lost in copying
    r"|\\x0[078f]|<0x0[08]>|\^M$"
)
_JUNK = re.compile(r"(?:\\x[0-9a-f]{2}|[^\x00-\x7f])+")


class Said(NamedTuple):
    text: str
    before: str  # what a kernel message broke in on, such as a prompt
    host_s: float | None  # by the terminal program's clock
    kernel_s: float | None


def said(line: str) -> Said:
    """`line` is printable, so a junk byte in it is an escape."""
    text, host_s = _without_junk(without_codes(line)[:_LOOKED_AT].lstrip()), None
    # A log may have passed through several programs. Only the outermost surely stamps each line.
    while stamp := _HOST_STAMP.match(text):
        text = _without_junk(text[stamp.end() :].lstrip())
        host_s = _seconds(stamp) if host_s is None else host_s
    if level := _LEVEL_OR_LOADER_TIME.match(text):
        text = text[level.end() :]
    if "[" in text and (stamp := _KERNEL_STAMP.search(text)):
        return Said(
            text[stamp.end() :].strip(), text[: stamp.start()].strip(), host_s, float(stamp[1])
        )
    return Said(text.strip(), "", host_s, None)


def without_codes(line: str) -> str:
    """Without colours, cursor movements, window titles and NULs."""
    return _TERMINAL_CODES.sub("", line)


def _without_junk(text: str) -> str:
    junk = _JUNK.match(text)
    return text[junk.end() :] if junk else text


def _seconds(stamp: re.Match[str]) -> float:
    if stamp["elapsed"]:
        return float(stamp["elapsed"])
    seconds = float(f"{stamp['s']}.{stamp['fraction'] or 0}")
    hours = (
        int(stamp["h"]) % 12 + 12 * (stamp["half"] == "PM") if stamp["half"] else int(stamp["h"])
    )
    return hours * 3600 + int(stamp["m"]) * 60 + seconds
