"""The variables that a faulting line works with."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from firmhand.firmware.thumb.code import Code, read_plain
from firmhand.firmware.unwind.frames import Frame
from firmhand.firmware.values import Scope
from firmhand.firmware.values.listing import Variable
from firmhand.firmware.values.storage import InRegister
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.target import Memory

MAX_VARIABLES = 6
MAX_TRIED = 16
MAX_CHARACTERS = 240
_NOT_CODE = re.compile(r"""//.*|/\*.*?(?:\*/|$)|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_ROOT = re.compile(r"(?<![\w.:])(?<!->)[^\W\d]\w*")
_STEP = re.compile(r"(?:->|\.)[^\W\d]\w*|\[\w+\]")
_DEREFERENCE = re.compile(r"(?:^|[^\w\s*])\s*\*[\s*]*$")  # and not the star of a declaration
_ASSIGNMENT = re.compile(r"\s*=(?!=)")


class _WithoutDevices:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def read(self, address: int, length: int) -> bytes:
        if (data := read_plain(self._memory, address, length)) is None:
            raise Unreadable(address)
        return data


def involved(
    code: Code, frames: Sequence[Frame], culprit: int, source: str | None
) -> tuple[Variable, ...]:
    """Those of the line, those that the instruction uses, then the arguments: numbers only."""
    frame = frames[culprit]
    if not frame.scopes or frame.call.guessed:
        return ()
    scope = Scope(_WithoutDevices(frame.call.registers), code.program, frame, frames)
    expressions: list[str] = []
    with suppress(FirmhandError):
        expressions += _in_text(scope, source or "")
        expressions += [] if source else _in_registers(scope, code, frame)
        expressions += [n for n, d in scope.local_entries.items() if d.tag == "formal_parameter"]
    found: list[Variable] = []
    for expression in list(dict.fromkeys(expressions))[:MAX_TRIED]:
        with suppress(FirmhandError):
            value = scope.evaluate(expression).referent()
            if value.type.is_number or value.type.kind == "pointer":
                variable = Variable.of(expression, value)
                fits = sum(len(str(each)) for each in [*found, variable]) <= MAX_CHARACTERS
                found += [variable] if variable.value is not None and fits else []
        if len(found) == MAX_VARIABLES:
            break
    return tuple(found)


def _in_text(scope: Scope, source: str) -> Iterator[str]:
    """Each start of `a->b[i].c`, but not what the line is about to set."""
    text = _NOT_CODE.sub(" ", source)
    for root in _ROOT.finditer(text):
        if not scope.is_variable(root[0]):
            continue
        ends = [root.end()]
        while step := _STEP.match(text, ends[-1]):
            ends.append(step.end())
        if _ASSIGNMENT.match(text, ends[-1]) and not _DEREFERENCE.search(text[: root.start()]):
            ends.pop()
        yield from (text[root.start() : end] for end in ends)


def _in_registers(scope: Scope, code: Code, frame: Frame) -> Iterator[str]:
    call = frame.call
    instruction = code.at(call.pc) if call.is_exact and call.pc is not None else None
    if instruction is None:
        return
    used = {*instruction.operands}
    used |= {instruction.access.base, instruction.access.index} if instruction.access else set()
    for name, value in scope.locals():
        if isinstance(source := value.storage.only, InRegister) and source.name in used:
            yield name
