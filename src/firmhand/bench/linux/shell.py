"""Run a command in a board's Linux shell: exactly, and at most once."""

import contextlib
import time
from collections.abc import Callable

from firmhand.bench.linux.talk import CTRL_C, Ended, Ending, Ran, Talk
from firmhand.console import boot
from firmhand.console.shell import protocol
from firmhand.console.shell.protocol import MAX_OUTPUT_BYTES, PAGE_WORDS, Page
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError

_TRIES = 5
_PAGE_TRIES = 12
_INSTALL_TRIES = 3
_STOP_WAITS_S = (1.0, 3.0, 3.0)  # after each Ctrl-C; from the second on, the helper kills
_MAX_REMINDERS = 8  # they queue up in the terminal while the command runs
_PARTIAL_OUTPUT_S = 1.5  # the time given to fetching what a stopped command had printed
_SET_UP_S = 30.0
_PROMPT_S = 0.2
_MAY_HAVE_RUN = "The command may have run, or be running; it will not be sent again."


class Shell:
    def __init__(self) -> None:
        self._last_number = 0
        self._trusted: object = None

    @staticmethod
    def _history(talk: Talk) -> object:
        """While this stays the same, so does the shell at the other end."""
        tracker = talk.ear.tracker
        return talk.console.sendings, talk.ear.openings, tracker.restarts, tracker.logins

    def is_ready(self, talk: Talk) -> bool:
        return self._trusted == self._history(talk)

    def prepare(self, talk: Talk, greeting: protocol.Greeting) -> None:
        talk.needs_shell = True
        if greeting.last_number is None:
            self._install(talk)
            self._last_number = 0
            self.run(talk, ":", talk.deadline.renewed(_SET_UP_S))  # it lists the exported names
            talk.check_alive()
        else:
            self._last_number = greeting.last_number
            self._trusted = self._history(talk)

    def _install(self, talk: Talk) -> None:
        for _ in range(_INSTALL_TRIES):
            stores, definition = protocol.installation()
            for line, piece in stores:
                if not talk.ask(line, piece.__eq__, _PAGE_TRIES):
                    raise _unanswered(talk)
            talk.ask_once(definition, lambda _: None)
            if (greeting := talk.greet()) and greeting.last_number is not None:
                return
        raise FirmhandError(
            "unsupported_shell",
            "The board's shell does not take firmhand's functions, which need a POSIX shell.",
            "`timeline` shows what it said. Start `sh` there with `send_console`.",
        )

    def run(self, talk: Talk, command: str, deadline: Deadline) -> Ran:
        talk.needs_shell, self._trusted = True, None
        *pieces, last = protocol.command_lines(command, self._last_number + 1)
        for line in pieces:
            self._last_number += 1
            if not talk.ask(line, _acknowledges(self._last_number), _TRIES):
                raise _unanswered(talk)
        self._last_number += 1
        try:
            ran = self._run(talk, last, deadline.renewed(deadline.seconds) if pieces else deadline)
        except Ended as end:
            return Ran(end.ending, crash=end.crash)
        except FirmhandError as error:
            if error.code == "cancelled":
                self._abandon(talk)
            raise error.after(_MAY_HAVE_RUN) from None
        if ran.ending != Ending.STUCK:
            talk.note_answer(boot.State.ACTIVE)
            self._trusted = self._history(talk)
        return ran

    def _run(self, talk: Talk, line: str, deadline: Deadline) -> Ran:
        first, is_taken = _page_at(self._last_number, 0), _acknowledges(self._last_number)
        if not talk.ask(line, lambda frame: is_taken(frame) or first(frame), _TRIES):
            raise _unanswered(talk)
        if page := self._await_end(talk, deadline):
            return self._fetch(talk, page, Ending.FINISHED)
        talk.wait_for_link()
        if page := self._stop(talk):
            return self._fetch(talk, page, Ending.TIMEOUT)
        talk.note_hung("a command has timed out, and neither Ctrl-C nor a kill stops it")
        return Ran(Ending.STUCK)

    def _await_end(self, talk: Talk, deadline: Deadline) -> Page | None:
        """Types only when an answer was missed, as a command may be reading the terminal."""
        first = _page_at(self._last_number, 0)
        for words in _shrinking(_MAX_REMINDERS):
            talk.wait(
                lambda: talk.answer(first) or talk.has_missed_answer or deadline.passed(),
                float("inf"),
            )
            if (page := talk.answer(first)) or not talk.has_missed_answer:
                return page
            talk.type(protocol.RESYNC + protocol.page_request(self._last_number, 0, words))
        talk.wait(lambda: talk.answer(first) or deadline.passed(), float("inf"))
        return talk.answer(first)

    def _stop(self, talk: Talk) -> Page | None:
        first = _page_at(self._last_number, 0)
        for wait_s in _STOP_WAITS_S:
            talk.type(CTRL_C)
            if talk.wait(lambda: talk.answer(first) or talk.has_missed_answer, wait_s):
                break
        request = protocol.page_request(self._last_number, 0, 1)
        return talk.answer(first) or talk.ask(request, first, 2)

    def _abandon(self, talk: Talk) -> None:
        """Nobody wants the result, but the shell is needed again."""
        talk.deadline = Deadline(sum(_STOP_WAITS_S))
        with contextlib.suppress(FirmhandError, Ended):
            self._stop(talk)

    def _fetch(self, talk: Talk, first: Page, ending: Ending) -> Ran:
        words, size, failures = list(first.words), PAGE_WORDS, 0
        started_s = time.monotonic()
        while len(words) < first.total_words:
            if ending == Ending.TIMEOUT and time.monotonic() > started_s + _PARTIAL_OUTPUT_S:
                break
            _await_prompt(talk)
            request = protocol.page_request(first.number, len(words), size)
            read = _page_at(first.number, len(words))
            if page := talk.ask_once(protocol.RESYNC + request if failures else request, read):
                words += page.words
                size, failures = min(2 * size, PAGE_WORDS), 0
            elif (failures := failures + 1) == _PAGE_TRIES:
                raise _unanswered(talk)
            else:
                size = max(size // 2, 1)  # a short page has a better chance on a noisy line
        _await_prompt(talk)
        return _result(first, words, ending)


def _await_prompt(talk: Talk) -> None:
    """What is typed before it is echoed twice."""
    talk.wait(lambda: talk.ear.unfinished, _PROMPT_S)


def _shrinking(count: int) -> list[int]:
    return [max(PAGE_WORDS >> halvings, 1) for halvings in range(count)]


def _acknowledges(number: int) -> Callable[[str], bool]:
    return lambda frame: protocol.checked(frame) == str(number)


def _page_at(number: int, start: int) -> Callable[[str], Page | None]:
    def read(frame: str) -> Page | None:
        page = protocol.page(frame)
        return page if page and (page.number, page.start) == (number, start) else None

    return read


def _result(first: Page, words: list[str], ending: Ending) -> Ran:
    try:
        output = protocol.decoded(words)
    except ValueError:
        words = []
    if not words or first.status is None:
        raise FirmhandError(
            "shell_failed",
            "The shell could not collect the command's result, as when memory or processes have "
            "run out.",
            "`timeline` shows what it said.",
        )
    notes = []
    if len(words) == first.total_words:
        output = output[:-1]  # the separator before the tag
    else:
        notes.append(f"Only the first {len(output):,} bytes of its output were fetched.")
    if len(output) >= MAX_OUTPUT_BYTES:
        output = output[:MAX_OUTPUT_BYTES]
        notes.append(f"Output past the limit of {MAX_OUTPUT_BYTES:,} bytes was dropped.")
    if output and not first.keeps_nul:
        notes.append("This shell cannot hold NUL bytes, so any in the output are left out.")
    return Ran(ending, output, first.status if ending == Ending.FINISHED else None, notes=notes)


def _unanswered(talk: Talk) -> FirmhandError:
    talk.wait_for_link()
    talk.note_hung("its shell has stopped answering")
    return FirmhandError(
        "no_answer",
        "The board's shell has stopped answering, or the line garbles all that it says.",
        "`timeline` shows what arrived. `reset` restarts the board.",
    )
