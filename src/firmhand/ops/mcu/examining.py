"""Gather what the checks of `diagnose` need from a subject, and run them."""

import itertools
import time
from dataclasses import replace

from firmhand.firmware.faults import FaultReport
from firmhand.firmware.faults.scene import NULL_REACH_BYTES
from firmhand.firmware.findings import heap, memory, stack, startup
from firmhand.firmware.findings.constructors import constructors_not_run
from firmhand.firmware.findings.exam import Check, Exam, Reset
from firmhand.firmware.findings.examine import Examined, Symptom, examine, in_order, run_check
from firmhand.firmware.findings.resets import resets
from firmhand.firmware.findings.results import NotChecked
from firmhand.firmware.findings.rtos import checks as rtos
from firmhand.firmware.peripherals import Peripherals
from firmhand.journal.store import Filter
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind
from firmhand.model.probe import Ability
from firmhand.ops.call import Target
from firmhand.ops.subject import Live, Subject

_PC_SAMPLES = 32
_SAMPLE_GAP_S = 0.007  # no round number, so that the samples do not keep step with a tick
_RESET_WATCH_S = 2.5
_RESETS_FOR_A_LOOP = 3
_RECENT_S = 300.0
_RESETS_COUNTED = 1000
_POLL_S = 0.02
_SELF_EXPLANATORY = ("stack_overflow", "unhandled_interrupt", "task_returned")
_ALLOCATOR = ("_malloc_r", "_free_r", "_realloc_r", "_calloc_r", "_malloc_trim_r")


def sample_pc(target: Target) -> tuple[int, ...]:
    samples: list[int] = []
    for _ in range(_PC_SAMPLES if target.mcu.can(Ability.SAMPLE_PC) else 0):
        if (pc := target.mcu.sample_pc()) is not None:
            samples.append(pc)
        time.sleep(_SAMPLE_GAP_S)
    return tuple(samples)


def examine_subject(
    subject: Subject, symptom: Symptom | None, focus: str | None, samples: tuple[int, ...]
) -> Examined:
    target = subject.target
    unnoticed = target and target.mcu.connection.lacks.get(Ability.NOTICE_RESETS)
    is_watchable = not unnoticed and subject.run != "halted"
    has_watched = bool(target and is_watchable and (symptom == "startup" or _resets(target)))
    if target and has_watched:
        _watch_for_resets(subject, target)
    peripherals, unchecked = _peripherals(subject)
    if unnoticed and symptom in (None, "startup"):
        unchecked.append(NotChecked("repeated resets", unnoticed))
    first = _exam(subject, peripherals, focus, samples)
    found = examine(first, symptom)
    found = replace(found, not_checked=(*unchecked, *found.not_checked))
    if not _pause(subject, 0) or not target or len(_resets(target)) == len(first.resets):
        return found
    if not has_watched:
        _watch_for_resets(subject, target)
    # Just after a reset nothing is set up yet, so only what is seen twice stands.
    second = _exam(subject, peripherals, focus, samples)
    again = examine(second, symptom)
    lasting = {finding.code for finding in found.findings}
    kept = [finding for finding in again.findings if finding.code in lasting]
    ordered = in_order([*run_check(resets, second, "startup"), *kept], again.checked)
    return replace(found, findings=ordered.findings, facts=again.facts)


def _watch_for_resets(subject: Subject, target: Target) -> None:
    deadline = subject.call.deadline.renewed(_RESET_WATCH_S)
    while len(_resets(target)) < _RESETS_FOR_A_LOOP and not deadline.passed():
        _pause(subject, _POLL_S)


def examine_crash(subject: Subject, fault: FaultReport) -> Examined:
    """The few cheap checks whose findings make a crash a mere consequence."""
    exam = _exam(subject, None, None, ())
    checks: list[Check] = [
        *(startup.boot_vectors, startup.flashed_elsewhere),
        *(memory.data_never_copied, constructors_not_run),
    ]
    is_null = fault.address is not None and fault.address < NULL_REACH_BYTES
    if is_null and fault.cause != "null_function_pointer":
        checks.append(heap.failed_allocation)
    if fault.task and fault.cause not in _SELF_EXPLANATORY:
        checks += rtos.OF_A_CRASH
    if any(frame.function in _ALLOCATOR for frame in fault.frames):
        checks.append(heap.newlib_heap)
    outcomes = [outcome for check in checks for outcome in run_check(check, exam, "the crash")]
    unrelated = ("task_stack_low", *(() if is_null else ("rtos_heap_exhausted",)))
    return Examined(tuple(f for f in in_order(outcomes, ()).findings if f.code not in unrelated))


def note_old_traces(target: Target) -> None:
    """With the core halted at the reset after a flash."""
    target.mcu.before_flash = stack.near_the_limit(_exam(Live(target), None, None, ()))


def _peripherals(subject: Subject) -> tuple[Peripherals | None, list[NotChecked]]:
    try:
        return subject.peripherals(), []
    except FirmhandError as error:
        if error.code not in ("bad_svd", "file_not_found"):
            raise
        return None, [NotChecked("the chip's registers", error.seen.removesuffix("."))]


def _exam(
    subject: Subject, peripherals: Peripherals | None, focus: str | None, samples: tuple[int, ...]
) -> Exam:
    target, firmware = subject.target, subject.firmware()
    config = target.board.config if target else None
    stop = subject.stopped() if subject.run == "halted" else None
    return Exam(
        memory=subject.memory,
        stop=stop,
        program=firmware.program,
        memory_map=subject.memory_map,
        chip=subject.chip.lower(),
        peripherals=peripherals,
        crystal_hz=config.crystal_hz if config else None,
        baud=config.baud if config and config.console else None,
        focus=focus,
        is_asked_for=False,
        pc_samples=samples or ((stop.register("pc") or 0,) if stop else ()),
        resets=_resets(target) if target else (),
        pause=lambda seconds: _pause(subject, seconds),
        was_watched=bool(target and target.mcu.is_watched_since_reset),
        before_flash=target.mcu.before_flash if target else (),
        built=firmware.program_as_built,
        absent=tuple(
            each.fingerprint.elf
            for each in firmware.candidates.configured
            if each not in firmware.held
        ),
        constant=tuple(s for each in firmware.as_built for s in each.fingerprint.segments),
    )


def _pause(subject: Subject, seconds: float) -> bool:
    if subject.target is None or subject.run == "halted":
        return False
    subject.call.deadline.check()
    time.sleep(seconds)
    subject.target.mcu.observe()
    return True


def _resets(target: Target) -> tuple[Reset, ...]:
    wanted = Filter([target.board.name], kinds=[Kind.RESET])
    events = target.call.bench.journal.latest(wanted, after=target.board.mcu.our_last_reset)
    ages_s = (time.time() - event.time for event in itertools.islice(events, _RESETS_COUNTED))
    return tuple(Reset(age_s) for age_s in ages_s if age_s < _RECENT_S)[::-1]
