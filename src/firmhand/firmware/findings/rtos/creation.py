"""Tasks that the code creates, that do not exist, and for which the heap has no room."""

from collections.abc import Iterator
from typing import NamedTuple

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.results import Finding, Likelihood, Outcome
from firmhand.firmware.program import Place
from firmhand.firmware.rtos import Kernel
from firmhand.firmware.rtos.calls import Calls
from firmhand.firmware.thumb.callers import calls_to
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.paths import walk_function
from firmhand.firmware.thumb.state import State, constant_of
from firmhand.model.text import as_name

_MAX_NAME_BYTES = 32
_STACK_MEMORY_AT, _STACK_BYTES_AT = 16, 20  # in CMSIS-RTOS2's osThreadAttr_t
_ENDS_A_TASK = ("vTaskDelete", "osThreadExit", "osThreadTerminate")


class _Creation(NamedTuple):
    place: Place
    entry: int
    name: str
    stack_bytes: int


def failed_creations(exam: Exam, kernel: Kernel) -> Iterator[Outcome]:
    code = Code(exam.memory, exam.program)
    creations = list(_creations(code))
    audit = kernel.heap() if creations else None
    if audit is None or audit.heap.damage:
        return
    too_large = [each for each in creations if each.stack_bytes > audit.heap.room_bytes]
    snapshot = kernel.snapshot(exam.stop) if too_large else None
    if snapshot is None or not snapshot.is_started or snapshot.damage or snapshot.changing:
        return
    endings = Calls(code, _ENDS_A_TASK.__contains__)
    for each in too_large:
        exists = any(each.name[: snapshot.name_characters] == t.name for t in snapshot.tasks)
        # Had it ever been created, the heap would once have been lower by that much.
        least, free = audit.heap.least_free_bytes, audit.heap.free_bytes
        may_have_run = least is None or free - least >= each.stack_bytes
        if not exists and not (may_have_run and any(endings.paths_from(each.entry & ~1))):
            yield Finding(
                "task_not_created",
                Likelihood.POSSIBLE if may_have_run else Likelihood.LIKELY,
                f"There is no task {as_name(each.name)}: the heap has no room for its stack of "
                f"{each.stack_bytes:,} bytes ({each.stack_bytes // 4:,} words) in one piece",
                (f"{each.place} creates it", f"the heap has {audit.heap}"),
                "Raise configTOTAL_HEAP_SIZE or shrink the stack, and check that call's result.",
            )


def _creations(code: Code) -> Iterator[_Creation]:
    """Those at start-up whose arguments are constants. Any other may not have come yet."""
    starters = _functions_at(code, _sites(code, "vTaskStartScheduler", "osKernelStart"))
    called = {s.instruction.target for each in starters for s in walk_function(code, each)}
    for api in ("xTaskCreate", "osThreadNew"):
        sites = _sites(code, api)
        for function in sorted(_functions_at(code, sites) & {*starters, *called}):
            for step in walk_function(code, function):
                if step.instruction.address in sites and (found := _read(code, api, step.state)):
                    yield _Creation(code.program.place(step.instruction.address), *found)


def _sites(code: Code, *names: str) -> set[int]:
    symbols = (symbol for name in names for symbol in code.program.symbols_named(name))
    return {site for symbol in symbols for site in calls_to(code, symbol.address)}


def _functions_at(code: Code, addresses: set[int]) -> set[int]:
    return {span.start for span in map(code.function_at, addresses) if span}


def _read(code: Code, api: str, state: State) -> tuple[int, str, int] | None:
    entry, name, third = (constant_of(state[each]) for each in ("r0", "r1", "r2"))
    size: int | None = 4 * (third or 0)
    if api == "osThreadNew":
        if not third or code.number(third + _STACK_MEMORY_AT) != 0:
            return None
        name, size = code.number(third), code.number(third + _STACK_BYTES_AT)
    text = code.string(name, _MAX_NAME_BYTES) if name else ""
    return (entry, text, size) if entry and text and size else None
