"""A Linux board as operations use it. Whatever types needs the board's lease, and a permit."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator

from firmhand.bench.console import Console
from firmhand.bench.linux import uboot
from firmhand.bench.linux.ear import Ear
from firmhand.bench.linux.login import Login
from firmhand.bench.linux.probe import probe
from firmhand.bench.linux.shell import Shell
from firmhand.bench.linux.talk import CTRL_U, Ended, Ending, Ran, Talk
from firmhand.bench.linux.tracker import SETTLED, State
from firmhand.config.linux import FLOOD
from firmhand.config.project import BoardConfig
from firmhand.console.shell.protocol import Greeting
from firmhand.journal.store import Journal
from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind
from firmhand.model.steps import timed

_FLOOD_S = 0.01  # with bootdelay=0, U-Boot looks for a key only once
_FLOOD_REST_S = 0.3
_BURIED_PROMPT_S = (
    3.0  # after this much silence in a kernel's boot, its prompt may have been missed
)
_JOURNALLED_LINES = 5000  # of one command, so that it cannot push the boots out of the journal
_NEXT_STEPS = {
    State.UBOOT: 'Give at="uboot" to run it there, or `reset` to boot Linux.',
    State.ACTIVE: 'Leave `at` out to run it in Linux, or `reset` with into="uboot".',
    State.LOGIN: 'Leave `at` out to run it in Linux, or `reset` with into="uboot".',
    State.BOOTING: "Call again with a longer `timeout_s`; `read_boot` shows how far it has come.",
    State.CRASHED: "`diagnose` explains the crash, and `reset` restarts the board.",
    State.HUNG: '`send_console` with hex="03" types Ctrl-C, and `reset` restarts the board.',
    State.UNKNOWN: "Check its power, the wiring and `baud`, or `reset` it.",
}


def _for_the_timeline(output: bytes) -> list[str]:
    lines = [line.decode(errors="backslashreplace") for line in output.splitlines()]
    if (left_out := len(lines) - _JOURNALLED_LINES) > 0:
        half = _JOURNALLED_LINES // 2
        lines[half:-half] = [f"({left_out:,} lines left out)"]
    return lines


class LinuxBoard:
    def __init__(
        self, name: str, console: Console, config: Callable[[], BoardConfig], journal: Journal
    ) -> None:
        self._name, self._console, self._config = name, console, config
        self.ear = Ear(name, config, journal)
        self.tracker = self.ear.tracker
        self._login, self._shell = Login(), Shell()
        console.interpreter = self.ear
        if console.is_open:
            self.ear.link_opened()

    @property
    def state(self) -> State:
        return self.tracker.state

    def describe(self) -> str:
        tracker, state = self.tracker, self.state
        crash = tracker.crash if tracker.crash and tracker.crash.is_told else None
        parts = [str(state)]
        if state == State.CRASHED and crash:
            parts = [f"crashed: {crash.summary}"]
        elif crash and state != State.DISCONNECTED:
            parts.append(f"it went on after a crash in this boot: {crash.summary}")
        if state == State.HUNG:
            parts[0] = f"hung: {tracker.hung_because}"
        elif state == State.BOOTING and tracker.stage:
            parts[0] = f"booting, at the stage `{tracker.stage}`"
        if self.ear.is_garbled and state not in (*SETTLED, State.DISCONNECTED):
            baud = self._config().baud
            parts.append(
                f"its output is mostly unprintable, so {baud} is likely the wrong baud rate"
            )
        elif state == State.UNKNOWN:
            asked = "it says nothing, and does not answer: it may be off, or hung"
            parts.append(asked if tracker.is_mute else "no prompt seen yet, and `connect` asks")
        return "; ".join(parts)

    def reconfigure(self) -> None:
        with self.ear.changed:
            self.tracker.reconfigure()

    def note_reset(self, why: str = "reset by firmhand") -> None:
        """Call it just before the board starts, so that its first line is in the new boot."""
        self._console.finish_line()
        with self.ear.changed:
            self.tracker.note_start(why)

    def note_power(self, on: bool) -> None:
        if on:
            self.note_reset("powered on by firmhand")
        else:
            self._impose(State.OFF)

    def note_maskrom(self) -> None:
        self._impose(State.MASKROM)

    def _impose(self, state: State) -> None:
        self._console.finish_line()
        with self.ear.changed:
            self.tracker.impose(state)

    @contextlib.contextmanager
    def _talk(self, deadline: Deadline) -> Iterator[Talk]:
        """Ends quietly if the board crashes or restarts, which its state then shows."""
        talk = Talk(self._console, self.ear, self._config().baud, deadline)
        with contextlib.suppress(Ended), talk:
            yield talk

    @timed("finding its state")
    def observe(self, deadline: Deadline) -> State:
        """The state, checked by typing where that is safe."""
        self._console.open()
        if self._console.person_present or self.state in (State.OFF, State.MASKROM):
            return self.state
        with self._talk(deadline) as talk:
            if self.state in (State.ACTIVE, State.UBOOT):
                self._greet(talk)
            elif self.state != State.BOOTING or self._may_have_missed_prompt:
                probe(talk)
        return self.state

    def _greet(self, talk: Talk) -> Greeting | None:
        greeting = talk.greet()
        if greeting is None and self.state != State.LOGIN:
            talk.note_hung("its prompt does not answer: a program may hold the console")
        return greeting

    @property
    def _may_have_missed_prompt(self) -> bool:
        return self.tracker.has_heard_kernel and self.ear.quiet_s > _BURIED_PROMPT_S

    @timed("logging in")
    def log_in(self, deadline: Deadline) -> None:
        with self._talk(deadline) as talk:
            self._login.perform(talk, self._config())
            if self.state != State.ACTIVE and not talk.greet():
                raise FirmhandError(
                    "no_answer", "No shell has answered after the login.", "See `timeline`."
                )

    @timed("waiting for the boot")
    def wait_for_state(self, states: Collection[str], deadline: Deadline) -> State:
        """Logs in where only that leads to one of them. A crash or a hang ends the wait too."""
        self._console.open()
        asked_s = time.monotonic()
        while self.state not in states:
            if self.tracker.is_dead or self.state == State.HUNG or deadline.passed():
                break
            may_type = not self._console.person_present
            if may_type and self.state == State.LOGIN and State.ACTIVE in states:
                self.log_in(deadline)
            elif (
                may_type
                and self._may_have_missed_prompt
                and time.monotonic() > asked_s + _BURIED_PROMPT_S
            ):
                self.observe(deadline)
                asked_s = time.monotonic()
            else:
                with self.ear.changed:
                    self.ear.changed.wait(TICK_S)
        return self.state

    def interrupt_autoboot(self, deadline: Deadline) -> bool:
        """Call it as the board starts. Whether U-Boot's prompt was reached."""
        config, ear = self._config(), self.ear
        self._console.open()
        self._console.check_no_person()
        restarts = self.tracker.restarts
        while self.state != State.UBOOT:
            has_started = self.state == State.BOOTING or self.tracker.restarts != restarts
            is_late = self.tracker.has_heard_kernel or self.tracker.is_dead
            if deadline.passed() or (has_started and is_late):
                return False
            if ear.unfinished.strip() and self.tracker.may_be_prompt(ear.unfinished):
                # A prompt counts only once it has been left in peace.
                with ear.changed:
                    rest_s = _FLOOD_REST_S if self.tracker.stage else 0
                    if ear.changed.wait_for(lambda: self.state == State.UBOOT, rest_s):
                        break
            is_due = self.tracker.stage == "autoboot" or "boot" in ear.unfinished.lower()
            if (config.interrupt_strategy == FLOOD or is_due) and self._console.is_open:
                self._console.send(config.interrupt_char.encode())
            time.sleep(_FLOOD_S)
        self._console.send(CTRL_U.encode())
        self._console.settle()
        return self.observe(deadline) == State.UBOOT

    def prepare(self, wanted: State, deadline: Deadline) -> None:
        """Have a shell, or U-Boot, ready for a command; or say what the board is doing instead."""
        self._console.open()
        self._console.check_no_person()
        with self._talk(deadline) as talk:
            if self.state == wanted == State.ACTIVE and self._shell.is_ready(talk):
                return
        if self.state not in SETTLED:
            self.observe(deadline)
        for _ in SETTLED:  # a greeting may show it to be at another of them
            if self.state == State.BOOTING:
                self.wait_for_state(SETTLED, deadline)
            if self.state == State.LOGIN and wanted == State.ACTIVE:
                self.log_in(deadline)
            if self.state not in (State.ACTIVE, State.UBOOT):
                break
            with self._talk(deadline) as talk:
                if greeting := self._greet(talk):
                    if self.state != wanted:
                        break
                    if greeting.is_shell:
                        self._shell.prepare(talk, greeting)
                    return
        place = "a Linux shell" if wanted == State.ACTIVE else "U-Boot's prompt"
        raise FirmhandError(
            "wrong_state",
            f"The command is for {place}, but the state of {self._name} is {self.describe()}.",
            _NEXT_STEPS.get(self.state, "`reset` starts the board."),
            changed="The command was not run.",
        )

    def run(self, command: str, deadline: Deadline, at: State = State.ACTIVE) -> Ran:
        """The command gets the deadline's whole span, after any login."""
        self.prepare(at, deadline)
        self.ear.note(Kind.SENT, [f"run: {line}" for line in command.splitlines()])
        deadline = deadline.renewed(deadline.seconds)
        try:
            with Talk(self._console, self.ear, self._config().baud, deadline) as talk:
                runner = uboot.run if at == State.UBOOT else self._shell.run
                with timed("running the command"):
                    ran = runner(talk, command, deadline)
        except Ended as end:
            return Ran(end.ending, crash=end.crash, notes=["The command may not have started."])
        if ran.ending != Ending.REBOOTED:  # or its output is in the journal as the boot's
            self.ear.note(Kind.PRINTED, _for_the_timeline(ran.output))
        return ran
