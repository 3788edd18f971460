"""diagnose"""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Literal

from firmhand.bench.mcu import Mcu
from firmhand.config.values import AnyCase
from firmhand.firmware import unwind
from firmhand.firmware.faults import FaultReport, explain_fault
from firmhand.firmware.scb import Scb
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.text import clipped, count
from firmhand.ops.arguments import doc
from firmhand.ops.call import Target
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Live, Subject

_PC_SAMPLES = 12
_OUTPUT_LINES = 2
_OUTPUT_CHARACTERS = 80


@dataclass(frozen=True)
class Diagnosis(Result):
    crashed: bool
    warning: str
    fault: FaultReport | None
    backtrace: unwind.Backtrace | None  # of a halted core that has not crashed
    notes: list[str]
    last_output: list[str]

    def text(self) -> str:
        output = ", ".join(f'"{line}"' for line in self.last_output)
        parts = [
            self.warning,
            self.fault.text() if self.fault else "",
            *self.notes,
            self.backtrace.text() if self.backtrace else "",
            output and f"last output: {output}",
        ]
        return "\n".join(filter(None, parts))


@operation(Effect.CONTROL)
def diagnose(
    subject: Subject,
    symptom: Annotated[Literal["auto", "fault"], AnyCase] = "auto",
    *,
    halt: Annotated[
        bool, doc("Also halt a core that has not crashed, to see where it is.")
    ] = False,
) -> Diagnosis:
    """Find out why a board crashed: the cause, the source line and the call chain. Call this
    first, before any reset. It halts only a core that has crashed."""
    target = subject.target
    if subject.run == "halted":
        return _of_halted(subject)
    if target is None:
        return _of_memory_alone(subject)
    state = target.mcu.state
    if not halt_if_crashed(target, even_healthy=halt):
        return _of_running(target)
    diagnosis = _of_halted(subject)
    if diagnosis.crashed or halt:
        return diagnosis
    target.mcu.resume()
    target.look_again()
    return _of_running(
        target, f"It was seen in {state and state.crash} and halted briefly, but had moved on."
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


def diagnose_crash(target: Target) -> Diagnosis | None:
    """For a call that has just seen a crash. It asks no question, and its failure is no loss."""
    state = target.board.mcu.state
    if state and state.crash:
        try:
            return diagnose(Live(target))
        except FirmhandError as error:
            target.board.mcu.drop_if_lost(error)
    return None


def _of_halted(subject: Subject) -> Diagnosis:
    stop, firmware, memory_map = subject.stopped(), subject.firmware(), subject.memory_map

    def analyse() -> FaultReport | unwind.Backtrace:
        program = firmware.program
        return explain_fault(stop, program, memory_map) or unwind.backtrace(stop, program)

    found = firmware.confirmed(stop, analyse)
    if isinstance(found, FaultReport):
        return Diagnosis(True, firmware.warning, found, None, [], _last_output(subject))
    notes = [
        "No crash: the core is not in a fault, a lockup or a failed assertion.",
        *_history(subject),
    ]
    if subject.target and (halt_note := subject.target.mcu.halt_note):
        notes.append(f"While it is halted, {halt_note}.")
    return Diagnosis(False, firmware.warning, None, found, notes, _last_output(subject))


def _of_memory_alone(dump: Subject) -> Diagnosis:
    notes = [
        "No crash was seen when this dump was saved. The core was left running, so the dump has "
        "no call stack.",
        *_history(dump),
    ]
    return Diagnosis(False, dump.firmware().warning, None, None, notes, _last_output(dump))


def _of_running(target: Target, *remarks: str) -> Diagnosis:
    mcu, live = target.mcu, Live(target)
    notes = [
        f"No crash in progress: the core is {mcu.state}, and was left so.",
        *remarks,
        *_history(live),
        _where_it_runs(mcu),
        "Only crashes were looked for. If it is stuck, `diagnose` with halt=true shows where.",
    ]
    return Diagnosis(False, mcu.firmware().warning, None, None, notes, _last_output(live))


def _where_it_runs(mcu: Mcu) -> str:
    samples = mcu.sample_pc(_PC_SAMPLES)
    if not samples:
        return "Its PC cannot be sampled, so a failed assertion would not show without a halt."
    firmware = mcu.firmware()
    firmware.confirm_code(mcu.probe, [pc for pc, _ in Counter(samples).most_common(3)])
    places = Counter(str(firmware.program.place(pc)) for pc in samples)
    shares = ", ".join(f"{place} ({times})" for place, times in places.most_common(3))
    return f"Of {count(len(samples), 'sample')} of its PC: {shares}."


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


def _last_output(subject: Subject) -> list[str]:
    return [clipped(line, _OUTPUT_CHARACTERS) for line in subject.last_output()[-_OUTPUT_LINES:]]
