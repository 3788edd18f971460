"""A core in a loop that has no way out, where the source shows that it was meant to have one."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, Outcome
from firmhand.firmware.program import Activation, Place, Program
from firmhand.firmware.thumb.code import Code, read_plain
from firmhand.firmware.thumb.instruction import Instruction
from firmhand.firmware.thumb.paths import walk_function
from firmhand.model.text import printable

_MAX_INSTRUCTIONS = 200
_MAX_SOURCE_LINES = 300
_MIN_SHARE_OF_SAMPLES = 0.6  # interrupts take the rest
_LINES_AFTER = 3  # compilers may give an empty loop the line of the statement before it
_FOR_EVER = re.compile(
    r"\bfor\s*\([^;]*;\s*;|\bwhile\s*\(\s*(true|[A-Z_\d]+u?|pdTRUE)\s*\)|\bgoto\b"
)
_WAITS = re.compile(r"\bwhile\s*\((.*[a-z].*)\)\s*(;|\{\s*\}?|__WF[IE]\(\);)?\s*(//.*|/\*.*)?$")
_COUNTS = re.compile(r"\bfor\s*\([^;]*;\s*(\w+\s*(?:<=?|>=)[^;<>]+);[^;]*\S[^;]*\)")
_NAME = re.compile(r"(?<![\w.])(?<!->)[A-Za-z_]\w*")
_SLEEPS = ("wfi", "wfe")


def endless_loop(exam: Exam) -> Iterator[Outcome]:
    if not exam.pc_samples:
        return
    code = Code(exam.memory, exam.program)
    loop = _closed_loop(code, Counter(exam.pc_samples).most_common(1)[0][0])
    seen = sum(any(pc in (each.address, each.end) for each in loop) for pc in exam.pc_samples)
    if not loop or seen < _MIN_SHARE_OF_SAMPLES * len(exam.pc_samples):
        return
    samples = f"{seen} of {len(exam.pc_samples)} PC samples"
    is_empty = not any(each.access for each in loop)
    finding = (_unread_flag(exam, loop) if is_empty else None) or _endless_count(exam.program, loop)
    if finding:
        yield replace(finding, evidence=(*finding.evidence, samples))
    elif is_empty and not any(each.text.startswith(_SLEEPS) for each in loop):
        yield _spin(code, loop[0].address, samples)


def _closed_loop(code: Code, pc: int) -> list[Instruction]:
    """All that the core can reach from `pc`, if every path leads back there."""
    steps = list(itertools.islice(walk_function(code, pc), _MAX_INSTRUCTIONS))
    if len(steps) == _MAX_INSTRUCTIONS or any(s.leaves or s.instruction.is_call for s in steps):
        return []
    returning: set[int] = set()
    while more := {
        step.instruction.address
        for step in steps
        if step.instruction.address not in returning and {pc, *returning} & {*step.following}
    }:
        returning |= more
    instructions = sorted({step.instruction for step in steps}, key=lambda each: each.address)
    return instructions if len(returning) == len(instructions) else []


def _lines(program: Program, place: Place, first: int, last: int) -> list[str]:
    numbers = range(first, last + 1)
    return [program.source_line(replace(place, line=number)).text or "" for number in numbers]


def _unread_flag(exam: Exam, loop: list[Instruction]) -> Finding | None:
    program = exam.program
    place = program.place(loop[-1].address)
    if not place.line:
        return None
    line, *after = _lines(program, place, place.line, place.line + _LINES_AFTER)
    waits = _WAITS.search(line)
    if not waits or any(map(_FOR_EVER.search, (line, *after))):
        return None
    named = (symbol for name in _NAME.findall(waits[1]) for symbol in program.symbols_named(name))
    variables = [each for each in dict.fromkeys(named) if each.kind == "object"]
    what = ", ".join(printable(each.name) for each in variables) or "what it waits for"
    values = (
        f"{printable(each.name)} is {int.from_bytes(data, 'little')} now"
        for each in variables
        if each.size <= 4 and (data := read_plain(exam.memory, each.address, each.size))
    )
    return Finding(
        "never_read_again",
        Likelihood.LIKELY,
        f"The core is stuck in {place}: the compiler reads {what} only once, as it is not volatile",
        (line, *values, f"the loop at 0x{loop[0].address:08x} reads no memory, and has no exit"),
        f"Declare {what} volatile, or atomic, since a handler or the hardware changes it.",
    )


def _endless_count(program: Program, loop: list[Instruction]) -> Finding | None:
    nests = [program.activations(each.address)[::-1] for each in loop]
    for depth, outer in enumerate(nests[0]):
        levels = [nest[depth] for nest in nests if len(nest) > depth]
        if len(levels) < len(nests) or len({each.scopes[:1] for each in levels}) > 1:
            return None
        numbers = sorted({each.place.line for each in levels if each.place.line})
        if not numbers or not _has_no_loop_for_ever(program, outer, numbers[-1]):
            return None
        # The line that closes the loop need not be the `for`, which lies just above its body.
        for number in sorted({numbers[0] - 1, *numbers}):
            place = replace(outer.place, line=number)
            if counts := _COUNTS.search(line := program.source_line(place).text or ""):
                return Finding(
                    "endless_loop",
                    Likelihood.LIKELY,
                    f"The loop in {place} never ends: `{counts[1].strip()}` is always true",
                    (line, f"the compiled loop, at 0x{loop[0].address:08x}, has no exit"),
                    "Look for a counter whose type is too narrow or unsigned, or for an index past "
                    "an array's end, which lets the compiler drop the test.",
                )
    return None


def _has_no_loop_for_ever(program: Program, function: Activation, last: int) -> bool:
    """From the function's head to the loop's end. False where the source does not tell."""
    first = function.scopes[0].number("decl_line") if function.scopes else None
    if not first or last - first > _MAX_SOURCE_LINES:
        return False
    lines = _lines(program, function.place, first, last + _LINES_AFTER)
    return any(lines) and not any(map(_FOR_EVER.search, lines))


def _spin(code: Code, address: int, samples: str) -> Outcome:
    place, made = code.program.place(address), code.call_before(address | 1)
    if made and made.target and code.program.activations(made.target)[-1].place.function == "main":
        return Fact("main has returned, so only interrupts still run.")
    function, outermost = code.function_at(address), code.program.activations(address)[-1].place
    steps = walk_function(code, function.start) if function else ()
    if outermost.function == "main" or not any(
        step.leaves and step.instruction.target is None for step in steps
    ):
        return Fact(f"It spins for good in {place}, so only interrupts still run.")
    first = max((place.line or 1) - 2, 1)
    source = " ".join(filter(None, _lines(code.program, place, first, place.line or 0)))
    return Finding(
        "gave_up",
        Likelihood.LIKELY,
        f"The firmware has given up in {place}: it spins there for good",
        (*filter(None, [source]), f"{outermost.name} returns on its other paths", samples),
        "`diagnose` with halt=true gives the callers, and `backtrace` with locals=true the values "
        "that failed the check before it.",
    )
