"""Stages and crashes that no built-in pattern knows, found by their likeness to an anchor line."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rapidfuzz import fuzz, process

from firmhand.console.boot.analysis import BootLog, Entry, Stage
from firmhand.console.boot.signs import State
from firmhand.console.boot.similarity import masked, score

CRASH = "crash"
_MAX_LEARNED_STAGES = 12
_CANDIDATES = 5  # lines that get the full score, of those that a quicker measure likes best
_BANNER = re.compile(
    r"(?P<name>[A-Za-z][\w-]{2,}(?: [A-Za-z][\w-]+){0,3}?)[ :,(-]+"
    r"(?:[Vv]er(?:sion)?[ :.]*[Vv]?|[Vv]|[Rr]elease |[Bb]uil[dt] )\d"
)
_NO_PROGRAM = re.compile(
    r"(?i)\b(?:notice|info|cpu|soc|board|model|chip|mmc|usb|nand|pmic|kernel|driver|tio|picocom)\b"
)

Anchors = Mapping[str, Sequence[str]]  # lines, by the name of the stage that each begins


def name_for(text: str) -> str:
    words = re.findall(r"[^\W\d_]{2,}", text.lower())
    return "_".join(words[:3]) or "stage"


def anchors_of(reference: BootLog) -> dict[str, list[str]]:
    """Its own stages, so that noise cannot hide them, and the banners of other programs."""
    anchors = {
        stage.name: [stage.text]
        for stage in reference.stages
        if stage.name not in ("login", "shell", "bootloader_prompt")
    }
    first_line = reference.stages[0].line if reference.stages else math.inf
    banners = [
        (name_for(found["name"]), entry.text)
        for entry in reference.entries
        if (entry.is_unattended or entry.line < first_line)
        and not entry.is_classified
        and entry.kernel_s is None
        and (found := _BANNER.match(entry.text))
        and not _NO_PROGRAM.search(found["name"])
        and not _is_inside_kernel(entry, reference)
    ]
    for name, text in banners[:_MAX_LEARNED_STAGES]:
        anchors.setdefault(name, [text])
    return anchors


def _is_inside_kernel(entry: Entry, boot: BootLog) -> bool:
    """Where every driver prints a version, with or without the kernel's time before it."""
    lines = {stage.name: stage.line for stage in boot.stages}
    return lines.get("kernel", entry.line) < entry.line < lines.get("init", entry.line + 1)


class Likeness:
    """A line is like an anchor only if no other line of the reference explains it better."""

    def __init__(self, reference: BootLog | None) -> None:
        entries = reference.entries if reference else []
        self._healthy = list({masked(entry.text) for entry in entries})

    def of(self, line: str, anchor: str, threshold: float, twin: str | None = None) -> float:
        """Both are masked. 0 if they are not alike."""
        likeness = score(line, anchor)
        if likeness < threshold:
            return 0
        rivals = (rival for rival in _nearest(line, self._healthy) if rival != twin)
        return 0 if any(score(line, rival) > likeness for rival in rivals) else likeness

    def twin_of(self, anchor: str) -> str | None:
        """The line of the reference that a stage's anchor stands for, and that is no rival."""
        return max(_nearest(anchor, self._healthy), key=lambda e: score(e, anchor), default=None)


def _nearest(line: str, others: list[str]) -> list[str]:
    found = process.extract(line, others, scorer=fuzz.ratio, limit=_CANDIDATES)
    return [other for other, _, _ in found]


class TaughtCrashes:
    def __init__(self, lines: Sequence[str], likeness: Likeness, threshold: float) -> None:
        self._anchors = [masked(line) for line in lines]
        self._likeness, self._threshold = likeness, threshold

    def found_in(self, text: str) -> bool:
        line = masked(text)
        return any(self._likeness.of(line, anchor, self._threshold) for anchor in self._anchors)


def add_stages(boot: BootLog, anchors: Anchors, likeness: Likeness, threshold: float) -> None:
    """Each stage that no pattern has found goes to the free line that is most like its anchor."""
    wanted = {name: lines for name, lines in anchors.items() if name != CRASH}
    wanted = {name: lines for name, lines in wanted.items() if not boot.reached(name)}
    if not wanted:
        return
    free: dict[str, int] = {}
    for index, entry in enumerate(boot.entries):
        if not entry.is_classified:
            free.setdefault(masked(entry.text), index)
    texts = list(free)
    matches = [
        (likeness.of(line, anchor, threshold, likeness.twin_of(anchor)), -free[line], name)
        for name, lines in wanted.items()
        for anchor in map(masked, lines)
        for line in _nearest(anchor, texts)
    ]
    for alike, negated_index, name in sorted(matches, reverse=True):
        entry = boot.entries[-negated_index]
        if alike and not entry.is_classified and not boot.reached(name):
            boot.entries[-negated_index] = replace(entry, is_classified=True)
            boot.stages.append(
                Stage(entry.line, boot.number, name, entry.text, entry.time_s, entry.kernel_s)
            )
    boot.stages.sort(key=lambda stage: stage.line)
    if boot.stages and boot.state == State.UNKNOWN and not boot.reached("init"):
        boot.state = State.BOOTING
