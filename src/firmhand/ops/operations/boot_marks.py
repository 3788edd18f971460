"""learn_boot and mark_timeline"""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from firmhand.bench.linux.boot_reading import Lessons
from firmhand.bench.linux.boots import begin_boot
from firmhand.config.values import OneOrMany
from firmhand.console.boot import State, learning, saved
from firmhand.console.boot.analysis import PROMPTS, Stage
from firmhand.console.boot.saved import LogLine
from firmhand.console.boot.stamps import said
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind, Source
from firmhand.model.groups import LINUX
from firmhand.model.text import count, printable
from firmhand.ops.arguments import PathText, bad_argument, doc
from firmhand.ops.call import Call
from firmhand.ops.linux import boot_text
from firmhand.ops.linux.boot_logs import HeardBoots, board_of_file, reading_for
from firmhand.ops.registry import BoardName, Result, operation

MAX_ANCHORS = 100
_MIN_ANCHOR_LETTERS = 4
_NAMED_ANCHOR = re.compile(r"([^\W\d][\w-]{0,31}) ?= ?(.*)", re.DOTALL)


@dataclass(frozen=True)
class Learned(Result):
    reference: str | None
    stages: list[Stage]  # of the reference
    anchors: dict[str, list[str]]
    notes: list[str]

    def text(self) -> str:
        lines = [
            f"The reference is {self.reference}, with {count(len(self.stages), 'stage')}."
            if self.reference
            else "There is no reference; anchors work without one.",
            *boot_text.stage_lines(self.stages),
            *(
                f"anchor {name} {boot_text.quote(line)}"
                for name, anchors in self.anchors.items()
                for line in anchors
            ),
        ]
        return "\n".join([*lines, *self.notes])


@operation(Effect.CONTROL, groups=LINUX)
def learn_boot(
    call: Call,
    path: Annotated[PathText | None, doc("A log. Default: the current boot.")] = None,
    *,
    anchors: Annotated[
        list[Annotated[str, Field(max_length=1000)]] | None,
        OneOrMany,
        doc("Each STAGE=LINE or crash=LINE; STAGE= forgets one."),
    ] = None,
    board: BoardName = None,
) -> Learned:
    """Keep a good Linux boot as `read_boot`'s reference, or teach it stages and crashes."""
    owner = board_of_file(call, board)
    if owner is None and (not (path or anchors) or len(call.bench.boards) > 1):
        owner = call.bench.board(board)
    if owner:
        call.bench.claims.check(owner.name, call.caller.name)
    reading = reading_for(call, owner.name if owner else None)
    lessons = reading.lessons.model_copy(
        update={"anchors": _taught(reading.lessons, anchors or [])}
    )
    if path or not anchors:
        lessons.source, lines = _source(call, path, board)
        lessons.lines = reading.best_boot_in(lines)
        lessons.replaces = owner.config.reference_log if owner else None
        if not lessons.lines:
            raise FirmhandError(
                "bad_log",
                f"There is nothing to learn from: {lessons.source} is empty.",
                "Give `path` the log of a good boot, or `reset` the board and wait for its prompt.",
            )
    reading.save(lessons)
    return _learned(call, owner.name if owner else None)


def _source(call: Call, path: str | None, board: str | None) -> tuple[str, list[LogLine]]:
    if path:
        return printable(call.shown(call.path(path))), saved.load(call.path(path))
    heard = HeardBoots(call, board_of_file(call, board) or call.bench.board(board))
    kept = heard.find(0)
    log = heard.read(kept)
    if log.state == State.CRASHED or not any(entry.is_unattended for entry in log.entries):
        problem = "has crashed" if log.state == State.CRASHED else "was not heard booting"
        raise FirmhandError(
            "bad_log",
            f"{heard.board.name} {problem}, so its current boot is no reference.",
            "`reset` it and wait for its prompt, or give `path` the log of a good boot.",
        )
    return f"boot {kept.boot.number} of {heard.board.name}", heard.lines(kept)


def _taught(lessons: Lessons, anchors: list[str]) -> dict[str, list[str]]:
    taught = dict(lessons.anchors)
    for anchor in anchors:
        named = _NAMED_ANCHOR.fullmatch(anchor.strip())
        text = said(printable(named[2] if named else anchor.strip())).text
        name = named[1].lower() if named else learning.name_for(text)
        if named and not named[2]:
            taught.pop(name, None)
        elif sum(map(str.isalpha, text)) < _MIN_ANCHOR_LETTERS:
            raise bad_argument(
                f'The anchor "{printable(anchor)}" has fewer than {_MIN_ANCHOR_LETTERS} letters.',
                "Give a whole line, as the board prints it.",
            )
        else:
            taught[name] = list(dict.fromkeys([*taught.get(name, []), text]))
    if sum(map(len, taught.values())) > MAX_ANCHORS:
        raise bad_argument(
            f"A board can have {MAX_ANCHORS} anchors.", "`STAGE=` forgets a stage's."
        )
    return taught


def _learned(call: Call, board: str | None) -> Learned:
    reading = reading_for(call, board)
    reference, taught = reading.reference, reading.lessons.anchors
    if reference is None:
        return Learned(None, [], taught, reading.notes)
    log, notes = reading.with_learned_stages(reference), reading.notes
    if log.state == State.CRASHED:
        notes.append("This boot crashed, which makes it a poor reference.")
    elif not log.reached(*PROMPTS):
        notes.append("It reaches no login or shell, so boots are compared only as far as it goes.")
    if absent := [name for name in taught if name != learning.CRASH and not log.reached(name)]:
        notes.append(f"No free line of the reference is like the anchor of: {', '.join(absent)}.")
    return Learned(reading.reference_name, log.stages, taught, notes)


@dataclass(frozen=True)
class Marked(Result):
    cursor: int
    boot: int | None

    def text(self) -> str:
        boot = f", and began the log of boot {self.boot}" if self.boot else ""
        return f"Marked the timeline{boot}. What follows is since={self.cursor}."


@operation(Effect.CONTROL, harmless=True)
def mark_timeline(
    call: Call,
    label: Annotated[str, Field(min_length=1, max_length=200)] = "mark",
    *,
    new_boot: Annotated[bool, doc("Also begin a new boot log.")] = False,
    board: BoardName = None,
) -> Marked:
    """Put a label in the timeline, and return its cursor."""
    journal, text, number = call.bench.journal, printable(label), None
    is_for_a_board = new_boot or board is not None or len(call.bench.boards) == 1
    marked = call.bench.board(board) if is_for_a_board else None
    if marked and new_boot:
        call.bench.claims.check(marked.name, call.caller.name)
        if marked.console:
            marked.console.finish_line()
        kept_boots = marked.config.kept_boots
        number = begin_boot(journal, marked.name, f"marked: {text}", kept_boots=kept_boots)
    journal.add(marked.name if marked else "", Source.OPERATION, Kind.MARK, f"mark: {text}")
    return Marked(journal.cursor, number)
