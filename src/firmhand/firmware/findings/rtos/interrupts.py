"""Interrupts that call the kernel from above the priority that its critical sections mask."""

from collections.abc import Iterator
from dataclasses import replace

from firmhand.firmware import scb
from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, NotChecked, Outcome
from firmhand.firmware.program import Place
from firmhand.firmware.rtos import Kernel
from firmhand.firmware.rtos.calls import Calls
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.unwind.exceptions import Exceptions
from firmhand.model.target import read_word

_ICTR, _ISER, _IPR = 0xE000E004, 0xE000E100, 0xE000E400


def urgent_interrupts(exam: Exam, kernel: Kernel) -> Iterator[Outcome]:
    limit = kernel.interrupt_limit()
    if not limit:
        return
    code = Code(exam.memory, exam.program)
    exceptions, calls = Exceptions(code), Calls(code, kernel.is_interrupt_api)
    priorities = _enabled_priorities(exam)

    def paths_of(irq: int) -> list[list[Place]]:
        handler = exceptions.handler(scb.FIRST_INTERRUPT + irq)
        return list(calls.paths_from(handler)) if handler else []

    for irq in (irq for irq, priority in priorities.items() if priority < limit):
        if not (paths := paths_of(irq)):
            continue
        # Vendors' handlers share one callback, which calls the kernel for only some of them.
        allowed = (other for other, priority in priorities.items() if priority >= limit)
        shared = {path[-2].address for other in allowed for path in paths_of(other)}
        if own := [path for path in paths if path[-2].address not in shared]:
            yield _too_urgent(kernel, irq, priorities[irq], limit, own[0])
        else:
            yield NotChecked(
                f"whether IRQ {irq} calls {kernel.name}, which its priority forbids",
                f"it can reach the call in {paths[0][-2]}, but so can an interrupt that may",
            )
    if exam.is_asked_for:
        yield Fact(f"Interrupts may call {kernel.name} at priority values from 0x{limit:02x} up.")


def _enabled_priorities(exam: Exam) -> dict[int, int]:
    words = (read_word(exam.memory, _ICTR) & 0xF) + 1
    enabled = int.from_bytes(exam.memory.read(_ISER, 4 * words), "little")
    lines = enabled.bit_length()
    priorities = exam.memory.read(_IPR, lines + -lines % 4) if lines else b""
    return {irq: priorities[irq] for irq in range(lines) if enabled >> irq & 1}


def _too_urgent(kernel: Kernel, irq: int, priority: int, limit: int, path: list[Place]) -> Finding:
    handler = replace(path[0], offset=None).name
    unset = ", as after a reset" if not priority else ""
    return Finding(
        "interrupt_too_urgent",
        Likelihood.LIKELY,
        f"IRQ {irq} ({handler}) calls {kernel.name}, but is too urgent to: it can break into the "
        "kernel's critical sections",
        (
            f"its priority register is 0x{priority:02x}{unset}, and the kernel masks only "
            f"0x{limit:02x} and above (lower is more urgent)",
            " -> ".join(map(str, path)),
        ),
        f"Before enabling it, give it a priority value of 0x{limit:02x} or higher: "
        "NVIC_SetPriority(irq, configMAX_SYSCALL_INTERRUPT_PRIORITY >> (8 - __NVIC_PRIO_BITS)).",
        ("rtos_lists_damaged", "tick_stopped"),
    )
