"""What FreeRTOS means by the crashes that its newcomers all meet."""

import re
from collections.abc import Sequence

from firmhand.firmware import scb
from firmhand.firmware.faults.report import Finding
from firmhand.firmware.program import Program
from firmhand.firmware.unwind.frames import Frame
from firmhand.firmware.unwind.walk import Walk

_PORT_HANDLERS = {
    11: ("vPortSVCHandler", "SVC_Handler"),
    scb.PENDSV: ("xPortPendSVHandler", "PendSV_Handler"),
    15: ("xPortSysTickHandler", "SysTick_Handler"),
}
_API = re.compile(r"[a-z]{1,2}(Queue|Task|Timer|EventGroup|StreamBuffer|Port)[A-Z]")


def explain_assertion(finding: Finding, frames: Sequence[Frame], walk: Walk) -> tuple[str, ...]:
    """`frames` begin with the innermost."""
    number = frames[0].call.exception
    if finding.cause != "assertion_failed" or number < scb.FIRST_INTERRUPT:
        return ()
    names = [f.place.name for f in frames if f.place and f.call.exception == number]
    called = next((name for name in reversed(names) if _API.match(name)), None)
    # Its own frame is gone if it ends in that call.
    handler = walk.program.activations(walk.exceptions.handler(number) or 0)[-1].place.name
    if "vPortValidateInterruptPriority" in names:
        return (
            f"{handler} calls FreeRTOS, and its interrupt is too urgent for that. Give it a "
            "priority value of configMAX_SYSCALL_INTERRUPT_PRIORITY or more, with no bits for "
            "sub-priorities (NVIC_SetPriorityGrouping(0), or ST's NVIC_PRIORITYGROUP_4).",
        )
    if "vPortEnterCritical" in names:
        return (f"{handler} calls {called}, which is for tasks: a handler needs ...FromISR.",)
    return ()


def explain_missing_handler(program: Program, number: int) -> str | None:
    if number not in _PORT_HANDLERS or not program.symbols_named("xPortStartScheduler"):
        return None
    ports, vectors = _PORT_HANDLERS[number]
    return f"FreeRTOS needs it: put `#define {ports} {vectors}` in FreeRTOSConfig.h."
