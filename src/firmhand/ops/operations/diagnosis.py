"""diagnose"""

import itertools
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Literal

from firmhand.bench import waiting
from firmhand.bench.mcu import Mcu
from firmhand.config.values import AnyCase
from firmhand.firmware import unwind
from firmhand.firmware.faults import FaultReport, explain_fault
from firmhand.firmware.scb import Scb
from firmhand.journal.store import Filter
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind
from firmhand.model.text import clipped, count
from firmhand.ops.arguments import doc
from firmhand.ops.call import Target
from firmhand.ops.registry import Result, operation

_PC_SAMPLES = 12
_OUTPUT_LINES = 2
_OUTPUT_CHARACTERS = 80
_EVENTS_COUNTED = 1000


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
    target: Target,
    symptom: Annotated[Literal["auto", "fault"], AnyCase] = "auto",
    *,
    halt: Annotated[
        bool, doc("Also halt a core that has not crashed, to see where it is.")
    ] = False,
) -> Diagnosis:
    """Find out why a board crashed: the cause, the source line and the call chain. Call this
    first, before any reset. It halts only a core that has crashed."""
    mcu = target.mcu
    state = mcu.state
    assert state
    if state.run == "halted":
        return _of_halted(target)
    if not state.crash and not halt:
        return _of_running(target)
    target.control(f"halt the core, which has {state}" if state.crash else "halt the core")
    if console := target.board.console:
        console.settle()  # a fault handler may be half way through its last words
    mcu.halt()
    diagnosis = _of_halted(target)
    if diagnosis.crashed or halt:
        return diagnosis
    mcu.resume()
    return _of_running(
        target, f"It was seen in {state.crash} and halted briefly, but had moved on."
    )


def diagnose_crash(target: Target) -> Diagnosis | None:
    """For a call that has just seen a crash. It asks no question, and its failure is no loss."""
    state = target.board.mcu.state
    if state and state.crash:
        try:
            return diagnose(target)
        except FirmhandError as error:
            target.board.mcu.drop_if_lost(error)
    return None


def _of_halted(target: Target) -> Diagnosis:
    mcu = target.mcu
    stop, firmware, memory_map = mcu.stopped(), mcu.firmware(), mcu.connection.memory_map

    def analyse() -> FaultReport | unwind.Backtrace:
        program = firmware.program
        return explain_fault(stop, program, memory_map) or unwind.backtrace(stop, program)

    found = firmware.confirmed(stop, analyse)
    if isinstance(found, FaultReport):
        return Diagnosis(True, firmware.warning, found, None, [], _last_output(target))
    notes = [
        "No crash: the core is not in a fault, a lockup or a failed assertion.",
        *_history(target),
    ]
    if mcu.halt_note:
        notes.append(f"While it is halted, {mcu.halt_note}.")
    return Diagnosis(False, firmware.warning, None, found, notes, _last_output(target))


def _of_running(target: Target, *remarks: str) -> Diagnosis:
    mcu = target.mcu
    notes = [
        f"No crash in progress: the core is {mcu.state}, and was left so.",
        *remarks,
        *_history(target),
        _where_it_runs(mcu),
        "Only crashes were looked for. If it is stuck, `diagnose` with halt=true shows where.",
    ]
    return Diagnosis(False, mcu.firmware().warning, None, None, notes, _last_output(target))


def _where_it_runs(mcu: Mcu) -> str:
    samples = mcu.sample_pc(_PC_SAMPLES)
    if not samples:
        return "Its PC cannot be sampled, so a failed assertion would not show without a halt."
    firmware = mcu.firmware()
    firmware.confirm_code(mcu.probe, [pc for pc, _ in Counter(samples).most_common(3)])
    places = Counter(str(firmware.program.place(pc)) for pc in samples)
    shares = ", ".join(f"{place} ({times})" for place, times in places.most_common(3))
    return f"Of {count(len(samples), 'sample')} of its PC: {shares}."


def _history(target: Target) -> list[str]:
    """Signs of a crash that is over, which must not pass for health."""
    notes = []
    system = Scb.read(target.mcu.probe)
    if system.cfsr or system.hfsr:
        notes.append(
            f"It has faulted since its last reset, and went on: CFSR 0x{system.cfsr:08x}, "
            f"HFSR 0x{system.hfsr:08x}."
        )
    wanted = Filter([target.board.name], kinds=[Kind.FAULT, Kind.RESET])
    recent = target.call.bench.journal.latest(wanted, after=target.mcu.our_last_reset)
    events = list(itertools.islice(recent, _EVENTS_COUNTED))
    for kind in (Kind.FAULT, Kind.RESET):
        if seen := [event for event in events if event.kind == kind]:
            notes.append(
                f"Earlier: {seen[0].text} ({count(len(seen), 'time')}, last at {seen[0].clock})."
            )
    return notes


def _last_output(target: Target) -> list[str]:
    journal, board = target.call.bench.journal, target.board
    lines = waiting.last_lines(journal, board, 4 * _OUTPUT_LINES, target.mcu.our_last_reset)
    return [clipped(line.text, _OUTPUT_CHARACTERS) for line in lines if line.text][-_OUTPUT_LINES:]
