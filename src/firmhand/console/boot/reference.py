"""Compare a boot with one that is known to be good."""

import re
from dataclasses import dataclass
from typing import Literal

from firmhand.console.boot.analysis import PROMPTS, BootLog, Entry
from firmhand.console.boot.signs import State
from firmhand.console.boot.similarity import Wording, masked

MAX_COMPARED_LINES = 20_000
_REORDERED_LINES = 20  # how far a line may slip before an unfinished boot is said to lack it
_NOISY_LINES = 8  # with one wrong letter each, which show that the link damages text
_NOISE_SAMPLE = 2000  # lines
# These depend on chance, or on how the board was last switched off.
_INCIDENTAL = re.compile(
    r"random: |.*\b(?:crng init|recovery (?:complete|required)|orphan (?:inode|cleanup)"
    r"|recovering journal|write access will be enabled|resiz(?:ing|ed) filesystem"
    r"|uncleanly shut down|not properly unmounted|callbacks suppressed|lines suppressed"
    r"|hrtimer: interrupt took|A start job is running|[Cc]locksource|tsc: )"
)
TROUBLE = re.compile(
    r"(?i)\b(?:errors?|fail(?:ed|ure|s)?|cannot|can't|could ?n[o']t|unable|timed? ?out|invalid"
    r"|not found|no such|denied|corrupt\w*|bad|wrong)\b"
)


@dataclass(frozen=True)
class Difference:
    line: int  # of this boot: the new line, or the one after which something is missing
    kind: Literal["new", "missing", "ends"]
    text: str  # of the new line, or of the reference's
    reference_line: int | None = None


def differences(boot: BootLog, reference: BootLog) -> list[Difference]:
    """In order. Only what both print unattended, from the first stage that they share."""
    ours, theirs = _comparable(boot, reference)[:MAX_COMPARED_LINES], _comparable(reference, boot)
    known = Wording(entry.text for entry in reference.entries)
    if theirs and not reference.reached(*PROMPTS):
        # It is cut short, and has no word on what follows its last line.
        end = _places(boot, theirs).get(theirs[-1].line)
        ours = [entry for entry in ours if end is None or entry.line <= end]
    is_noisy = (
        sum(map(known.has_misspelt, {masked(e.text) for e in ours[:_NOISE_SAMPLE]})) >= _NOISY_LINES
    )
    lacking = _lacking(theirs, Wording(entry.text for entry in boot.entries), is_noisy)
    found = [Difference(e.line, "new", e.text) for e in _lacking(ours, known, is_noisy)]
    found += _missing(boot, theirs, lacking)
    told = {each.line for each in found if each.kind == "new"}
    found += [
        Difference(crash.line, "new", crash.text)
        for crash in boot.crashes
        if crash.line not in told and not known.has(crash.text)
    ]
    return sorted(found, key=_place)


def first_new_error(found: list[Difference]) -> Difference | None:
    return next((each for each in found if each.kind == "new" and TROUBLE.search(each.text)), None)


def unclassified(boot: BootLog, reference: BootLog | None) -> list[Entry]:
    """Lines that are no stage, prompt or crash, and that the reference does not have."""
    entries = [entry for entry in boot.entries if not entry.is_classified]
    if reference is None:
        return entries
    known = Wording(entry.text for entry in reference.entries)
    return [entry for entry in entries if not known.has(entry.text)]


def _place(difference: Difference) -> tuple[int, bool]:
    """A line that stands in the place of a missing one tells more, so it comes first."""
    is_gap = difference.kind != "new"
    return difference.line + is_gap, is_gap


def _lacking(entries: list[Entry], wording: Wording, is_noisy: bool) -> list[Entry]:
    def is_damaged(text: str) -> bool:
        return wording.has_run_on(text) if TROUBLE.search(text) else wording.has_remains_of(text)

    return [
        entry
        for entry in entries
        if not wording.has(entry.text)
        and not _INCIDENTAL.match(entry.text)
        and not (is_noisy and is_damaged(entry.text))
    ]


def _comparable(boot: BootLog, other: BootLog) -> list[Entry]:
    if not boot.stages and not other.stages:
        return boot.entries
    entries = [entry for entry in boot.entries if entry.is_unattended]
    if other.stages:
        starts = [stage.line for stage in boot.stages if stage.name == other.stages[0].name]
        entries = [entry for entry in entries if entry.line >= min(starts, default=0)]
    if other.reached("bootloader_prompt") and other.reached("handoff"):
        # A person booted the other one, so it lacks what autoboot prints.
        lines = {stage.name: stage.line for stage in boot.stages}
        skipped = range(lines.get("autoboot", 0) + 1, lines.get("handoff", 0))
        entries = [e for e in entries if e.line not in skipped or "autoboot" not in lines]
    return entries


def _missing(boot: BootLog, expected: list[Entry], lacking: list[Entry]) -> list[Difference]:
    if not boot.entries:
        return []
    places = _places(boot, expected)
    last_line = boot.entries[-1].line
    is_finished = boot.reached(*PROMPTS)
    settled = sorted(places)[: None if is_finished else -_REORDERED_LINES]
    found, place, absent = [], boot.entries[0].line, {entry.line for entry in lacking}
    for entry in expected:
        place = places.get(entry.line, place)
        if entry.line in absent and (is_finished or (settled and entry.line < settled[-1])):
            found.append(Difference(place, "missing", entry.text, entry.line))
    beyond = [entry for entry in lacking if entry.line > max(places, default=0)]
    if beyond and not is_finished and boot.state != State.CRASHED:
        found.append(Difference(last_line, "ends", beyond[0].text, beyond[0].line))
    return found


def _places(boot: BootLog, expected: list[Entry]) -> dict[int, int]:
    """For each of the reference's lines that this boot has too, where. Repeats pair in order."""
    lines: dict[str, list[int]] = {}
    for entry in reversed(boot.entries):
        lines.setdefault(masked(entry.text), []).append(entry.line)
    return {e.line: same.pop() for e in expected if (same := lines.get(masked(e.text)))}
