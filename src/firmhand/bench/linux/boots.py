"""A board's boots: each is a stretch of the journal, and only the latest are kept."""

import itertools
import threading
import time
from dataclasses import dataclass, replace

from firmhand.console.lines import Line
from firmhand.journal.store import Boot, Filter, Journal
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind, Source

_numbering = threading.Lock()


@dataclass(frozen=True)
class KeptBoot:
    boot: Boot
    up_to: int | None  # its last cursor; the current boot has none yet
    ended_by_us: bool


def console_lines(board: str) -> Filter:
    return Filter([board], [Source.CONSOLE], [Kind.LINE])


def begin_boot(
    journal: Journal, board: str, why: str, *, kept_boots: int, banner: Line | None = None
) -> int:
    """Start a new boot log, and return its number.

    It starts with the next event, or at the `banner` of a boot that began by itself.
    `kept_boots` earlier logs stay.
    """
    with _numbering:
        boots = _boots(journal, board)
        last, begun = next(reversed(boots), None), next(reversed(journal.boots(board)), None)
        after = _cursor_before(journal, board, banner, begun) if banner else journal.cursor
        number = last.number + 1 if last else 1
        new = Boot(number, after, banner.time if banner else time.time(), why, bool(banner))
        lines = journal.after(last.after, console_lines(board), after) if last else ()
        if last and not any(line.text.strip() for line in lines):
            # A log with no text is no boot, and must push none out.
            new = replace(new, number=boots.pop().number)
            if banner and begun:
                new = replace(new, why=begun.why, by_itself=begun.by_itself)
        boots.append(new)
        for boot in boots[-2:]:
            journal.add_boot(board, boot)
        if len(boots) > kept_boots + 1:
            journal.forget_boots(board, boots[0], boots[-kept_boots - 1])
        return new.number


def _cursor_before(journal: Journal, board: str, banner: Line, last: Boot | None) -> int:
    """One read can bring several boots, whose banners then differ only by their order."""
    earliest = last.after + (last.time == banner.time) if last else 0
    recent = journal.latest(console_lines(board), after=earliest)
    since = itertools.takewhile(lambda event: event.time >= banner.time, recent)
    same = (e for e in since if (e.time, e.text) == (banner.time, banner.text))
    return min((event.cursor - 1 for event in same), default=journal.cursor)


def _boots(journal: Journal, board: str) -> list[Boot]:
    if boots := journal.boots(board):
        return boots
    first = next(journal.after(0, console_lines(board), journal.cursor), None)
    return [Boot(1, 0, first.time, "already running when first heard")] if first else []


def kept(journal: Journal, board: str) -> list[KeptBoot]:
    """Oldest first. There is always a current one, though it may be empty."""
    boots = _boots(journal, board) or [Boot(1, 0, time.time(), "not heard yet")]
    ended = [
        KeptBoot(boot, following.after, not following.by_itself)
        for boot, following in itertools.pairwise(boots)
    ]
    return [*ended, KeptBoot(boots[-1], None, ended_by_us=False)]


def index_of(wanted: int, numbers: list[int]) -> int:
    """As journalctl counts: 0 is the latest, -1 the one before, and 3 is boot 3."""
    number = wanted if wanted > 0 else numbers[-1] + wanted
    if number not in numbers:
        there = f"boots {numbers[0]} to {numbers[-1]}" if numbers[1:] else f"boot {numbers[0]}"
        raise FirmhandError(
            "no_such_boot",
            f"There is no boot {wanted}, only {there}.",
            "Give one of those, or 0 for the latest and -1 for the one before.",
        )
    return numbers.index(number)


def find(journal: Journal, board: str, wanted: int) -> KeptBoot:
    boots = kept(journal, board)
    return boots[index_of(wanted, [each.boot.number for each in boots])]
