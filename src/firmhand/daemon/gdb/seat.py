"""GDB's place at a board: its turns with the probe, its control, and what it is yet to be told."""

import contextlib
import math
from collections import deque
from collections.abc import Iterator

from firmhand.bench.mcu.mcu import Mcu
from firmhand.daemon.gdb.diary import Diary
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable
from firmhand.ops.call import Target, devices_of
from firmhand.ops.dispatcher import Dispatcher
from firmhand.ops.policy.request import Caller, Request

_UNTOLD = 8
_FOR_A_PERSON = {
    "Ask your user to run": "Run",
    "call again": "try again",
    "or tell your user": "or change that file",
    "Call `halt`": "Type `monitor halt`",
    "with `clear_breakpoints`": "with `delete` or `firmhand clear-breakpoints`",
}


def for_a_person(error: FirmhandError) -> str:
    """Errors are worded for an agent, which has a user to ask."""
    next_step = error.next_step
    for theirs, ours in _FOR_A_PERSON.items():
        next_step = next_step.replace(theirs, ours)
    if error.code == "denied":
        next_step = "No grant overrides a denial."
    elif error.code == "board_claimed":
        next_step = "GDB may only look until then, or until its holder calls `disconnect`."
    return printable(" ".join(filter(None, [error.seen, error.changed, next_step])))


class Seat:
    def __init__(self, dispatcher: Dispatcher, board: str, caller: Caller) -> None:
        self.name = caller.name
        self.board = dispatcher.bench.board(board)
        self.diary = Diary(dispatcher.bench.journal, board, caller.name)
        self.found_running = False  # when it took control
        self.has_moved = False  # the core, since then
        self.last_refusal = ""
        self._untold: deque[str] = deque(maxlen=_UNTOLD)
        self._dispatcher, self._caller = dispatcher, caller
        self._claims = dispatcher.bench.claims

    @contextlib.contextmanager
    def turn(self) -> Iterator[Target]:
        """Nothing is sent to GDB during one, or a GDB that has stopped reading keeps the lease."""
        target = self._dispatcher.target_for(self.name, self.board.name, self._caller)
        with target.call.held:
            yield target

    @property
    def has_control(self) -> bool:
        return self._claims.holds(self.board.name, self.name)

    @contextlib.contextmanager
    def changing(self, target: Target, effect: Effect) -> Iterator[Mcu]:
        """Around a change that asks the policy itself. Once it is made, GDB has control."""
        mcu = target.mcu
        self._claims.check(self.board.name, self.name)
        target.call.policy.check_effect(effect, devices_of(target.board), self._caller)
        was_running = not mcu.is_halted
        yield mcu
        if not self.has_control:
            self._claims.take(self.board.name, self.name, math.inf)
            self.found_running, self.has_moved = was_running, False
            self.diary.note("took control")

    def permit(self, target: Target, action: str, effect: Effect = Effect.CONTROL) -> Mcu:
        with self.changing(target, effect) as mcu:
            target.permit(Request(effect, action))
        return mcu

    def release(self) -> None:
        self._claims.give_up(self.board.name, self.name)

    def refused(self, error: FirmhandError) -> str:
        text = for_a_person(error)
        if text != self.last_refusal:
            self.diary.note(f"failed: {error.code}: {error.seen}")
        self.last_refusal = text
        return text

    def tell(self, text: str) -> None:
        """As soon as GDB will print something."""
        if text not in self._untold:
            self._untold.append(text)

    def take_untold(self) -> list[str]:
        return [f"firmhand: {self._untold.popleft()}" for _ in range(len(self._untold))]

    def tell_rights(self, target: Target) -> None:
        """In advance, since GDB shows no reason when a write or a load fails."""
        for effect, action in ((Effect.WRITE, "set variables"), (Effect.FLASH, "`load`")):
            try:
                target.permit(Request(effect, action))
            except FirmhandError as error:
                self.tell(for_a_person(error.after("")))
