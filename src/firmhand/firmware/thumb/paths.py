"""Following the paths through a function without running it."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.instruction import Instruction
from firmhand.firmware.thumb.state import State

MAX_INSTRUCTIONS = 2000
MAX_CASES = 256
_PADDING = ("nop", "mov r8, r8")
_TRAPS = ("udf", "trap")
# On a Cortex-M0, GCC's switch calls one of these, with the table where the call would return.
_CASE_HELPER = "__gnu_thumb1_case_"


class Step(NamedTuple):
    instruction: Instruction
    state: State  # before the instruction
    # Control goes where we cannot follow: a return, an indirect jump, or undecodable code.
    leaves: bool
    following: tuple[int, ...]  # where it goes otherwise


class _Position(NamedTuple):
    address: int
    state: State
    skips: tuple[bool, ...] = ()  # for the rest of an IT block, on this path


def walk(
    code: Code,
    start: int,
    *,
    stay_within: Callable[[int], bool] = lambda address: True,
    distinguish: Callable[[State], Hashable] = lambda state: None,
) -> Iterator[Step]:
    """Each instruction that can be reached from `start`, by the paths with fewest calls first.

    That order matters because a call may never return, and what follows it is then unrelated.
    An instruction is met once for each state that `distinguish` tells apart.
    """
    pending = deque([_Position(start, State())])
    seen: set[Hashable] = set()
    while pending and len(seen) < MAX_INSTRUCTIONS:
        address, state, skips = pending.popleft()
        key = (address, skips, distinguish(state))
        instruction = None if key in seen or code.is_literal(address) else code.at(address)
        if instruction is None:
            continue
        seen.add(key)
        if skips and skips[0]:
            pending.appendleft(_Position(instruction.end, state, skips[1:]))
            continue
        targets = _successors(code, instruction)
        inside = [
            target
            for target in targets or ()
            if stay_within(target) and (code.is_literal(target) or code.at(target))
        ]
        falls_off = instruction.is_call or instruction.text in _PADDING  # nothing returns here
        leaves = targets is None or (len(inside) < len(targets) and not falls_off)
        yield Step(instruction, state, leaves, tuple(inside))
        after = state.after(instruction, code)
        futures = _it_outcomes(instruction) if instruction.operation == "it" else [skips[1:]]
        following = [_Position(target, after, future) for target in inside for future in futures]
        (pending.extend if instruction.is_call else pending.extendleft)(following)


def walk_function(
    code: Code, start: int, distinguish: Callable[[State], Hashable] = lambda state: None
) -> Iterator[Step]:
    """`walk`, kept to the function that holds `start` where its extent is known."""
    span = code.function_at(start)

    def stay_within(address: int) -> bool:
        return span is None or address in span or code.is_glue(address)

    return walk(code, start, stay_within=stay_within, distinguish=distinguish)


def never_returns(code: Code, start: int) -> bool:
    """Whether every path from `start` ends in a loop, a trap or a call with nothing after it."""
    count = 0
    for step in walk_function(code, start):
        if step.leaves:
            return False
        count += 1
    return 0 < count < MAX_INSTRUCTIONS // 2


def branches_into(code: Code, start: int, goal: int) -> list[int]:
    """The last decisions on the paths from `start`, after which `goal` cannot be avoided."""
    steps = {
        step.instruction.address: step
        for step in walk_function(code, start)
        if not _is_last_call(code, step.instruction)
    }
    doomed = {goal}
    while more := {
        address
        for address, step in steps.items()
        if address not in doomed
        and not (step.leaves or step.instruction.operation == "it")
        and step.following
        and doomed.issuperset(step.following)
    }:
        doomed |= more
    return [
        address
        for address, step in steps.items()
        if address not in doomed and not doomed.isdisjoint(step.following)
    ]


def _is_last_call(code: Code, instruction: Instruction) -> bool:
    target = instruction.target if instruction.is_call else None
    return target is not None and never_returns(code, target)


def _it_outcomes(instruction: Instruction) -> list[tuple[bool, ...]]:
    letters = instruction.text.split()[0][1:]
    return [tuple(letter == skipped for letter in letters) for skipped in "te"]


def _successors(code: Code, instruction: Instruction) -> list[int] | None:
    if instruction.operation in _TRAPS:
        return []
    if instruction.operation in ("tbb", "tbh"):
        return _cases(code, instruction.end, 1 if instruction.operation == "tbb" else 2)
    if instruction.is_call:
        helper = code.program.symbol_at(instruction.target) if instruction.target else None
        if helper and helper.name.startswith(_CASE_HELPER):
            width = {"uqi": 1, "uhi": 2}.get(helper.name.removeprefix(_CASE_HELPER))
            return _cases(code, instruction.end, width) if width else None
        return [instruction.end]
    if instruction.target is not None:
        return [instruction.target, *([instruction.end] if instruction.is_conditional else [])]
    if instruction.target_register or "pc" in instruction.written:
        return None
    return [instruction.end]


def _cases(code: Code, table: int, width: int) -> list[int]:
    """A branch table does not say how long it is, but it ends where its first case begins."""
    targets: list[int] = []
    for entry in range(table, table + MAX_CASES * width, width):
        distance = code.number(entry, width)
        if not distance or (targets and entry >= min(targets)) or table + 2 * distance <= entry:
            break
        targets.append(table + 2 * distance)
    return targets
