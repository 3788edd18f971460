"""Stack overflows: which stack, and what filled it."""

from collections import Counter
from itertools import takewhile

from firmhand.firmware.faults.report import Finding
from firmhand.firmware.faults.scene import Scene
from firmhand.firmware.unwind.frames import Call, Interruption
from firmhand.firmware.unwind.from_code import frame_bytes
from firmhand.model.text import count, printable

MAX_NAMED_USERS = 3
MIN_SHARE_OF_STACK = 0.1


def refused_in_own_frame(scene: Scene) -> bool:
    """An overflow, even though the exception frame found room beyond the guard."""
    call, address = scene.call, scene.accessed
    access = scene.instruction.access if scene.instruction else None
    if not (call and call.sp and access and address):
        return False
    return access.base == "sp" or call.sp <= address < (call.cfa or 0)


def silent_overflow(scene: Scene) -> str | None:
    """A remark, where a stack without a guard has run into a variable."""
    if scene.call is None or not scene.call.sp:
        return None
    innermost = scene.program.symbol_at(scene.call.sp)
    tops = [call.cfa for call in _calls_on_stack(scene) if call.cfa and not call.guessed]
    if innermost is None or not tops or tops[-1] <= innermost.span.end:
        return None
    name = printable(innermost.name)
    return f"The stack has overflowed into {name}, which is likely what corrupted memory."


def explain_overflow(scene: Scene, how: str) -> Finding:
    call = scene.call
    if call is None or call.interruption is None:
        return Finding("stack_overflow", f"stack overflow: {how}", unknown=("which stack",))
    users = _users(scene, call)
    address = call.interruption.frame_address
    if not users:
        summary = (
            f"the {call.interruption.stack} stack overflowed, or its pointer is corrupt: {how}"
        )
        return Finding("stack_overflow", summary, address, scene.describe(address))
    total = sum(size for _, size in users)
    sizes: Counter[str] = Counter()
    for name, size in users:
        sizes[name] += size
    calls = Counter(name for name, _ in users)
    shares = [
        f"{name} ({count(calls[name], 'call')}, {size:,} bytes)"
        for name, size in sizes.most_common(MAX_NAMED_USERS)
        if size >= total * MIN_SHARE_OF_STACK
    ]
    remark = f"{total:,} bytes are in use" + (f", most by {', '.join(shares)}." if shares else ".")
    return Finding(
        "stack_overflow",
        f"overflow of {_stack_name(scene, call.interruption)}: {how}",
        address,
        scene.describe(address),
        (remark,),
        () if call.interruption.is_stacked else ("the exact instruction, which was not stacked",),
        culprit=0 if call.interruption.is_stacked else 1,
    )


def _calls_on_stack(scene: Scene) -> list[Call]:
    first, *rest = [f.call for f in scene.frames if not f.inlined and not f.call.tail_call]
    stack = first.interruption and first.interruption.stack
    on_same_stack = takewhile(lambda c: not c.interruption or c.interruption.stack == stack, rest)
    return [first, *on_same_stack]


def _users(scene: Scene, faulting: Call) -> list[tuple[str, int]]:
    """The function and the size of each frame."""
    calls = _calls_on_stack(scene)
    users = [
        (scene.function_name(call.lookup_pc), call.cfa - call.sp)
        for call in calls
        if call.lookup_pc is not None and call.cfa and call.sp
    ]
    # The innermost function may not have got its frame, so ask its code how much it wanted.
    function = None if faulting.pc is None else scene.code.function_at(faulting.pc)
    entry = function.start if function else None
    if faulting.pc is None and len(calls) > 1 and (pc := calls[1].pc):
        made = scene.code.call_before(pc | 1)
        entry = made.target if made else None
    if entry is None:
        return users
    outer = users[1:] if faulting.cfa else users
    return [(scene.function_name(entry), frame_bytes(scene.code, entry)), *outer]


def _stack_name(scene: Scene, interruption: Interruption) -> str:
    name = f"the {interruption.stack} stack"
    outermost = _calls_on_stack(scene)[-1]
    top = outermost.cfa or outermost.sp
    array = scene.program.symbol_at(top - 1) if top else None
    if array and array.kind == "object":
        name += f" in {printable(array.name)} ({array.size:,} bytes)"
    if interruption.stack == "process" and outermost.lookup_pc is not None:
        name += f", under {scene.function_name(outermost.lookup_pc)}"
    return name
