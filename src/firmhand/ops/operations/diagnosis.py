"""diagnose"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from firmhand.config.values import AnyCase
from firmhand.firmware import unwind
from firmhand.firmware.faults import FaultReport, explain_fault
from firmhand.firmware.findings.examine import Examined, Symptom, in_order
from firmhand.firmware.findings.results import Finding, NotChecked
from firmhand.firmware.scb import Scb
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.groups import BOARDS
from firmhand.model.probe import Ability
from firmhand.model.text import clipped, count, in_quotes, printable
from firmhand.ops.arguments import doc
from firmhand.ops.call import Target
from firmhand.ops.instruments.supplying import without_power
from firmhand.ops.linux.diagnosis import LinuxInquiry
from firmhand.ops.mcu.attaching import attach_to_control
from firmhand.ops.mcu.examining import examine_crash, examine_subject, sample_pc
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Live, Subject

_NO_ANSWER = ("no_target", "target_lost", "chip_locked")  # a chip that browns out seems locked
_OF_ANY_DEAD_END = ("handler_stuck", "interrupt_masked", "gave_up")
_OUTPUT_LINES = 2
_OUTPUT_CHARACTERS = 80
_FINDINGS_SHOWN = 6
_FACTS_SHOWN = 16


@dataclass(frozen=True)
class Diagnosis(Result):
    crashed: bool
    warning: str
    fault: FaultReport | None
    findings: tuple[Finding, ...]  # the likeliest first
    facts: tuple[str, ...]
    backtrace: unwind.Backtrace | None  # of a halted core that has not crashed
    checked: tuple[str, ...]
    not_checked: tuple[NotChecked, ...]
    last_output: list[str]

    def text(self) -> str:
        findings = _finding_lines(self.findings)
        fault = [self.fault.text()] if self.fault else []
        if not self.crashed and not findings:
            looked = f", and no finding in {', '.join(self.checked)}" if self.checked else ""
            findings = [f"No crash in progress{looked}."]
        # Where the chip cannot boot, the crash is only what followed.
        leading = [*findings, *fault] if not self.checked else [*fault, *findings]
        unchecked = "; ".join(f"{each.what} ({each.why})" for each in self.not_checked)
        output = ", ".join(map(in_quotes, self.last_output))
        parts = [
            self.warning,
            *leading,
            *self.facts[:_FACTS_SHOWN],
            self.backtrace.text() if self.backtrace else "",
            unchecked and f"not checked: {unchecked}",
            output and f"last output: {output}",
        ]
        return "\n".join(filter(None, parts))


def _finding_lines(findings: tuple[Finding, ...]) -> list[str]:
    lines = []
    for number, finding in enumerate(findings[:_FINDINGS_SHOWN], 1):
        causes = (n for n, each in enumerate(findings[:number], 1) if finding.code in each.explains)
        follows = next((f"; it may only follow from {cause}" for cause in causes), "")
        lines += [
            f"{number}. {finding.summary.removesuffix('.')} ({finding.likelihood}{follows})",
            f"   evidence: {'; '.join(finding.evidence)}" if finding.evidence else "",
            f"   next: {finding.next_step}",
        ]
    if rest := findings[_FINDINGS_SHOWN:]:
        lines.append(
            f"and {count(len(rest), 'more finding')}: {', '.join(each.code for each in rest)}"
        )
    return lines


@operation(Effect.CONTROL, groups=BOARDS)
def diagnose(
    subject: Subject,
    symptom: Annotated[Literal["auto", "fault", Symptom], AnyCase] = "auto",
    *,
    peripheral: Annotated[str | None, Field(max_length=100), doc("The suspect, as USART1.")] = None,
    halt: Annotated[bool, doc("Halt a running core too, to see more.")] = False,
) -> Diagnosis:
    """Find out why a board has crashed, or is silent, stuck or resetting: cause, evidence and next
    step. Call it before any reset. Halts only a crashed core."""
    target = subject.target
    if target and target.board.linux and not target.board.config.has_probe:
        return _of_linux(LinuxInquiry(target, target.board.linux), peripheral)
    if peripheral and symptom == "auto":
        symptom = "peripheral"
    try:
        if target and halt:
            attach_to_control(target)
        return _Inquiry(subject, symptom, peripheral).conclude(halt=halt)
    except FirmhandError as error:
        if not (target and error.code in _NO_ANSWER and (finding := without_power(target, error))):
            raise
        target.board.mcu.drop_if_lost(error)
        return Diagnosis(False, "", None, (finding,), (), None, ("its supply",), (), [])


def _of_linux(inquiry: LinuxInquiry, peripheral: str | None) -> Diagnosis:
    found = inquiry.examine()
    unseen = [NotChecked(printable(peripheral), "that takes a debug probe")] if peripheral else []
    return Diagnosis(
        inquiry.state == "crashed",
        "",
        None,
        found.findings,
        found.facts,
        None,
        found.checked,
        (*found.not_checked, *unseen),
        [clipped(line, _OUTPUT_CHARACTERS) for line in inquiry.last_output[-_OUTPUT_LINES:]],
    )


def halt_if_crashed(target: Target, *, even_healthy: bool) -> bool:
    """Whether this has halted the core."""
    mcu = target.mcu
    state = mcu.state
    assert state
    if state.run == "halted" or not (state.crash or even_healthy):
        return False
    target.control(f"halt the core, which has {state}" if state.crash else "halt the core")
    if console := target.board.console:
        console.settle()  # a fault handler may be half way through its last words
    mcu.halt()
    return True


def _require_readable(target: Target) -> None:
    try:
        target.mcu.require_readable()
    except FirmhandError as error:
        error.next_step = "If stopping it is safe, call `diagnose` with halt=true."
        raise


def diagnose_crash(target: Target) -> Diagnosis | None:
    """For a call that has just seen a crash. It asks no question, and its failure is no loss."""
    state = target.board.mcu.state
    if state and state.crash:
        try:
            return diagnose(Live(target))
        except FirmhandError as error:
            target.board.mcu.drop_if_lost(error)
    return None


class _Inquiry:
    def __init__(
        self, subject: Subject, symptom: Literal["auto", "fault", Symptom], focus: str | None
    ) -> None:
        self._subject, self._symptom, self._focus = subject, symptom, focus
        self._samples: tuple[int, ...] = ()

    def conclude(self, *, halt: bool) -> Diagnosis:
        subject, target = self._subject, self._subject.target
        if subject.run == "halted":
            return self._of_halted(Examined())
        if target is None:
            note = "The core was left running when this dump was saved, so it has no call stack."
            return self._result(self._examine(), notes=[note])
        if halt:
            target.control("halt the core")  # so that a refusal comes before the work
        seen, notes = Examined(), []
        if not halt:
            _require_readable(target)
        if not self._crash_of(target) and target.mcu.can(Ability.READ_RUNNING):
            self._samples = sample_pc(target)
            seen = self._examine()
        crash = self._crash_of(target)
        if halt_if_crashed(target, even_healthy=halt) or subject.run == "halted":
            diagnosis = self._of_halted(seen)
            if diagnosis.crashed or halt or not crash:
                return diagnosis
            target.mcu.resume()
            target.look_again()
            notes.append(f"It was seen in {crash} and halted briefly, but had moved on.")
        return self._result(seen, notes=[*notes, self._where_it_runs()])

    @staticmethod
    def _crash_of(target: Target) -> str | None:
        return target.mcu.state.crash if target.mcu.state else None

    def _examine(self) -> Examined:
        if self._symptom == "fault":
            return Examined()
        symptom = None if self._symptom == "auto" else self._symptom
        return examine_subject(self._subject, symptom, self._focus, self._samples)

    def _of_halted(self, while_running: Examined) -> Diagnosis:
        subject = self._subject
        stop, firmware = subject.stopped(), subject.firmware()

        def analyse() -> FaultReport | unwind.Backtrace:
            program = firmware.program
            return explain_fault(stop, program, subject.memory_map) or unwind.backtrace(
                stop, program
            )

        found = firmware.confirmed(stop, analyse)
        if isinstance(found, FaultReport):
            is_general = self._symptom in ("auto", "fault")
            examined = examine_crash(subject, found) if is_general else self._examine()
            others = tuple(each for each in examined.findings if each.code not in _OF_ANY_DEAD_END)
            return self._result(replace(examined, findings=others), fault=found)
        halted = self._examine()
        # Some things show only over time, and others only in the registers.
        codes = {finding.code for finding in halted.findings}
        both = [
            *halted.findings,
            *(each for each in while_running.findings if each.code not in codes),
        ]
        unchecked = halted.not_checked
        if while_running.checked:
            unchecked = tuple(
                each
                for each in unchecked
                if each.what in [e.what for e in while_running.not_checked]
            )
        merged = replace(halted, findings=in_order([*both], ()).findings, not_checked=unchecked)
        note = subject.target and subject.target.mcu.halt_note
        return self._result(
            merged, backtrace=found, notes=[f"While it is halted, {note}."] if note else []
        )

    def _is_about_the_focus(self, fact: str) -> bool:
        return bool(self._focus) and fact.upper().startswith((self._focus or "").upper())

    def _where_it_runs(self) -> str:
        if not self._samples:
            return (
                "Its PC cannot be sampled, so a stuck loop or a failed assertion shows only with "
                "halt=true."
            )
        firmware, counts = self._subject.firmware(), Counter(self._samples)
        firmware.confirm_code(self._subject.memory, [pc for pc, _ in counts.most_common(3)])
        places = Counter(str(firmware.program.place(pc)) for pc in self._samples)
        shares = ", ".join(f"{place} ({times})" for place, times in places.most_common(3))
        return f"It was left running. Of {count(len(self._samples), 'sample')} of its PC: {shares}."

    def _result(
        self,
        examined: Examined,
        *,
        fault: FaultReport | None = None,
        backtrace: unwind.Backtrace | None = None,
        notes: list[str] | None = None,
    ) -> Diagnosis:
        subject = self._subject
        history = [] if fault else _history(subject)
        # What was asked about comes before where the core happens to be.
        asked = [each for each in examined.facts if self._is_about_the_focus(each)]
        facts = dict.fromkeys([*history, *asked, *(notes or []), *examined.facts])
        output = subject.last_output()[-_OUTPUT_LINES:]
        return Diagnosis(
            fault is not None,
            subject.firmware().warning,
            fault,
            examined.findings,
            tuple(facts),
            backtrace,
            examined.checked,
            examined.not_checked,
            [clipped(line, _OUTPUT_CHARACTERS) for line in output],
        )


def _history(subject: Subject) -> list[str]:
    """Signs of a crash that is over, which must not pass for health."""
    notes = []
    system = Scb.read(subject.memory)
    if system.cfsr or system.hfsr:
        notes.append(
            f"It has faulted since its last reset, and went on: CFSR 0x{system.cfsr:08x}, "
            f"HFSR 0x{system.hfsr:08x}."
        )
    return [*notes, *subject.earlier_events()]
