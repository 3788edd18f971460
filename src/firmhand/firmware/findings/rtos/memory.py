"""Task stacks at their limits, and the kernel's heap."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, NotChecked, Outcome
from firmhand.firmware.rtos import Heap, Kernel, Stack, Task
from firmhand.firmware.thumb.code import Code

# A margin is thin below a tenth of the stack, within these bounds.
THIN_MARGIN_BYTES = (32, 128)
EXHAUSTED_BYTES = 64  # too little for a semaphore, the smallest object that tasks share
MIN_LEAKED_BLOCKS = 4
_USUAL_STACK_BYTES = 512
_START_S = 1.0
_CONSEQUENCES = ("rtos_lists_damaged", "rtos_heap_damaged")


def task_stacks(exam: Exam, kernel: Kernel) -> Iterator[Outcome]:
    tasks = [task for task in kernel.snapshot(exam.stop).tasks if task.state != "deleted"]
    stacks = kernel.stacks(tasks, exam.stop)
    findings = {t: found for t in tasks if (found := _stack_finding(t, stacks[t.address]))}
    # On a running core, a task may have been freed meanwhile, and its stack given to another.
    later = kernel.snapshot(exam.stop).tasks if findings else ()
    lasting = {(task.address, task.label) for task in later}
    for task, found in findings.items():
        if (task.address, task.label) in lasting:
            is_past = (stacks[task.address].free_now_bytes or 0) < 0
            place = kernel.place(task, exam.stop) if is_past else None
            yield (
                replace(found, evidence=(*found.evidence, f"it is in {place}")) if place else found
            )
    margins = {t.label: m for t in tasks if (m := stacks[t.address].never_used_bytes) is not None}
    if tasks and not margins:
        yield NotChecked(
            "how deep task stacks have been",
            "the kernel does not fill new stacks: set configCHECK_FOR_STACK_OVERFLOW to 2",
        )
    elif margins and exam.is_asked_for:
        name = min(margins, key=lambda name: margins[name])
        yield Fact(f"The tightest task stack is {name}'s, with {margins[name]:,} bytes never used.")


def _stack_finding(task: Task, stack: Stack) -> Finding | None:
    least, most = THIN_MARGIN_BYTES
    thin = min(max(least, (stack.size_bytes or _USUAL_STACK_BYTES) // 10), most)
    margin = stack.margin_bytes
    if margin is None or margin >= thin:
        return None
    size = f" of {stack.size_bytes:,} bytes" if stack.size_bytes else ""
    evidence = [f"its stack{size} ends at 0x{stack.limit:08x}"]
    if (now := stack.free_now_bytes) is not None:
        evidence.append(
            f"its stack pointer is {abs(now):,} bytes {'past' if now < 0 else 'above'} that"
        )
    if stack.never_used_bytes is not None:
        evidence.append(f"{stack.never_used_bytes} bytes there still hold the kernel's fill")
    step = (
        f"Give {task.label} a larger stack (xTaskCreate counts words, not bytes), or move large "
        "local arrays, recursion and printf out of it."
    )
    if margin > 0:
        summary = f"Task {task.label} has come within {margin} bytes of the end of its stack"
        return Finding("task_stack_low", Likelihood.LIKELY, summary, tuple(evidence), step)
    is_past = margin < 0
    return Finding(
        "task_stack_overflow",
        Likelihood.CERTAIN if is_past else Likelihood.LIKELY,
        f"Task {task.label} has overflowed its stack"
        + ("" if is_past else ", or something else has written over its end"),
        tuple(evidence),
        step,
        _CONSEQUENCES,
    )


def heap(exam: Exam, kernel: Kernel) -> Iterator[Outcome]:
    snapshot = kernel.snapshot(exam.stop)
    audit = None if snapshot.is_stale else kernel.heap(every_block=True)
    if audit is None:
        return
    if audit.heap.damage:
        yield Finding(
            "rtos_heap_damaged",
            Likelihood.CERTAIN,
            f"{kernel.name}'s heap is damaged",
            (audit.heap.damage,),
            "Look for a write past the end of the allocation before it, a use after free or a "
            "double free. A watchpoint on that address (`set_breakpoint`, on=write) shows who "
            "writes it.",
            ("rtos_lists_damaged",),
        )
        return
    stacks = kernel.stacks(snapshot.tasks, exam.stop)
    of_tasks = {*stacks, *(stack.limit for stack in stacks.values())}
    sizes = Counter(size for at, size in audit.blocks.items() if at not in of_tasks)
    least_stack = min((stack.size_bytes or 0 for stack in stacks.values()), default=0)
    if not snapshot.is_started and audit.heap.room_bytes < least_stack and _stays_so(exam, kernel):
        yield Finding(
            "rtos_heap_exhausted",
            Likelihood.LIKELY,
            f"{kernel.name}'s scheduler has not started, and its heap has no room for another task",
            (str(audit.heap), f"the smallest task so far has a stack of {least_stack:,} bytes"),
            "vTaskStartScheduler returns when it cannot create the idle and timer tasks. Raise "
            "configTOTAL_HEAP_SIZE, and check what xTaskCreate returns.",
        )
    elif finding := _exhaustion(kernel, audit.heap, sizes):
        yield finding
    elif exam.is_asked_for:
        yield Fact(f"{kernel.name}'s heap has {audit.heap}.")


def _stays_so(exam: Exam, kernel: Kernel) -> bool:
    if exam.stop and (pc := exam.stop.register("pc")) is not None:
        instruction = Code(exam.stop, exam.program).at(pc)
        return instruction is not None and instruction.target == pc
    return exam.pause(_START_S) and not kernel.snapshot(None).is_started


def _exhaustion(kernel: Kernel, heap: Heap, sizes: Counter[int]) -> Finding | None:
    """The kernel keeps no count of failures, so this goes by what would no longer fit."""
    room = heap.room_bytes
    leaks = [
        f"{times:,} allocations of {size:,} bytes are live, and another would not fit"
        for size, times in sizes.most_common()
        if times >= MIN_LEAKED_BLOCKS and size > room
    ]
    if not leaks and room >= EXHAUSTED_BYTES:
        return None
    return Finding(
        "rtos_heap_exhausted",
        Likelihood.LIKELY if leaks else Likelihood.POSSIBLE,
        f"{kernel.name}'s heap is exhausted, so allocations and new tasks or queues fail",
        (str(heap), *leaks[:1]),
        "Look for an allocation that is never freed, or raise configTOTAL_HEAP_SIZE. With "
        "configUSE_MALLOC_FAILED_HOOK, it stops at the call that fails.",
    )
