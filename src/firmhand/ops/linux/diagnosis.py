"""`diagnose` for a Linux board: its live state, this boot, and the boots just before."""

import itertools
from collections.abc import Iterator

from firmhand.bench.linux.board import LinuxBoard
from firmhand.bench.linux.tracker import State
from firmhand.console.boot.analysis import PROMPTS, BootLog
from firmhand.console.boot.reference import differences
from firmhand.firmware.findings.examine import Examined, in_order
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, NotChecked, Outcome
from firmhand.model.deadline import TICK_S
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.text import count, printable
from firmhand.ops.call import Target
from firmhand.ops.linux import boot_findings, boot_text
from firmhand.ops.linux.boot_logs import HeardBoots
from firmhand.ops.policy.request import Request

_EARLIER_BOOTS = 3
_STUCK_S = 10.0  # of silence in a boot: worth a finding, though it is not yet called hung
_BOOT_PATIENCE_S = 15.0
_ANSWERING = (State.ACTIVE, State.LOGIN, State.UBOOT)


class LinuxInquiry:
    def __init__(self, target: Target, linux: LinuxBoard) -> None:
        self._target, self._linux = target, linux
        self._trouble_looking = self._observe()
        self.state = linux.state
        self._heard = HeardBoots(target.call, target.board)
        self._log = self._heard.read(self._heard.kept[-1])

    def _observe(self) -> FirmhandError | None:
        target = self._target
        target.require_console()
        target.lease()
        target.permit(Request(Effect.CONTROL, "check that its console answers", by_console=True))
        try:
            self._linux.observe(target.call.deadline)
            self._await_boot()
        except FirmhandError as error:
            target.call.deadline.check()
            return error
        return None

    def _await_boot(self) -> None:
        """A boot that is under way tells little, until it has got somewhere or stopped."""
        patience = self._target.call.deadline.renewed(_BOOT_PATIENCE_S)
        ear, console = self._linux.ear, self._target.board.console
        assert console
        while self._linux.state == State.BOOTING and not patience.passed():
            if ear.speechless_s > _STUCK_S or ear.is_garbled or console.is_behind:
                return
            patience.sleep(TICK_S)

    @property
    def last_output(self) -> list[str]:
        return [entry.text for entry in self._log.entries]

    def examine(self) -> Examined:
        log, is_answering = self._log, self.state in _ANSWERING
        earlier = self._unasked_ends()
        outcomes: list[Outcome] = [
            *self._of_state(),
            *boot_findings.of_restarts(earlier, is_up=log.reached(*PROMPTS)),
            *boot_findings.of_crashes(log, is_answering=is_answering),
        ]
        if earlier and earlier[-1].ending == "crash" and self.state != State.CRASHED:
            outcomes += boot_findings.of_crashes(earlier[-1])
        if self.state in (State.BOOTING, State.HUNG, State.UBOOT) and not self._is_garbled:
            outcomes += boot_findings.of_stop(
                log, is_stuck=self._is_stuck, is_at_loader=self.state == State.UBOOT
            )
        checked = ["crashes", "restarts", "boot stages", "the console"]
        if self._heard.reading.reference:
            checked.append("departures")
        return in_order([*outcomes, *self._of_reference(), *self._facts()], tuple(checked))

    @property
    def _is_garbled(self) -> bool:
        return self.state not in _ANSWERING and (self._linux.ear.is_garbled or self._log.is_garbled)

    @property
    def _is_stuck(self) -> bool:
        is_slow = self.state == State.BOOTING and self._linux.ear.speechless_s > _STUCK_S
        return is_slow or self.state == State.HUNG

    def _unasked_ends(self) -> list[BootLog]:
        """The boots just before this one that crashed or restarted by themselves, oldest first."""
        logs = map(self._heard.read, reversed(self._heard.kept[-_EARLIER_BOOTS - 1 : -1]))
        unasked = itertools.takewhile(lambda log: log.ending != "restart", logs)
        return [log for log in unasked if log.stages or log.crashes][::-1]

    def _of_state(self) -> Iterator[Outcome]:
        board, log, error = self._target.board, self._log, self._trouble_looking
        assert board.console
        if self.state == State.DISCONNECTED:
            yield Finding(
                "console_unreachable",
                Likelihood.CERTAIN,
                "Its console cannot be reached, so all else is from before that",
                (error.seen if error else board.console.problem or "The link is closed.",),
                error.next_step if error else "Check the cable, or the server of the console.",
            )
        elif error:
            yield NotChecked("whether it answers", error.seen.removesuffix("."))
        elif board.console.person_present:
            yield NotChecked("whether it answers", "a person has the terminal")
        if self._is_garbled:
            baud = board.config.baud if board.console.is_local else None
            yield boot_findings.wrong_baud(log, baud)
        elif board.console.is_behind:
            yield Finding(
                "console_floods",
                Likelihood.CERTAIN,
                "Its console prints faster than it can be logged, so lines are late or missing",
                tuple(f"last line {boot_text.quote(each.text)}" for each in log.entries[-1:]),
                'Stop what prints that: `send_console` with hex="03" types Ctrl-C, and '
                "`dmesg -n 1` quiets the kernel; otherwise `reset`.",
            )
        elif self.state in (State.UNKNOWN, State.HUNG) and not log.stages and not error:
            yield Finding(
                "no_answer",
                Likelihood.POSSIBLE,
                "No boot and no prompt has been heard: it may be off, hung, or wired wrongly",
                (f"{count(len(log.entries), 'line')} in this boot's log",),
                "`reset` it and see whether it prints. If not, check its power, that TX and RX are "
                "crossed, the ground wire, and that it has something to boot from.",
            )
        elif self.state == State.HUNG and log.reached(*PROMPTS):
            yield Finding(
                "hung",
                Likelihood.LIKELY,
                "It has booted, but no longer answers",
                (self._linux.tracker.hung_because,),
                '`send_console` with hex="03" types Ctrl-C, in case a program holds the console; '
                "otherwise `reset`.",
            )

    def _of_reference(self) -> Iterator[Outcome]:
        reading = self._heard.reading
        if reading.reference is None:
            why = " ".join(reading.notes) or "there is no reference; `learn_boot` keeps a good boot"
            yield NotChecked("departures from a good boot", why.removesuffix("."))
            return
        found = differences(self._log, reading.reference)
        if crashes := self._log.crashes:  # which have findings of their own
            found = [each for each in found if each.line < crashes[0].line]
        if not self._is_stuck:  # it is still on its way, or was stopped on purpose
            found = [each for each in found if each.kind != "ends"]
        yield from boot_findings.of_departure(found, printable(reading.reference_name))

    def _facts(self) -> Iterator[Outcome]:
        log = self._log
        if not any(entry.is_unattended for entry in log.entries):
            yield NotChecked("how it booted", "that was not heard; `reset` gives a whole boot")
        elif log.stages:
            last = log.stages[-1]
            # Where we typed at the first prompt, the log has only a later one.
            is_timed = last.name not in ("bootloader_prompt", "shell")
            when = f" after {last.time_s:.1f} s" if is_timed else ""
            yield Fact(f"Boot {log.number} reached the stage {last.name}{when}.")
        if log.warnings:
            yield Fact(boot_text.warnings_line(log.warnings))
