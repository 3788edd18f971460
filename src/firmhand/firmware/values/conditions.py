"""Find what is wrong with a condition before the core has come to the place where it counts."""

from collections.abc import Iterator

from firmhand.firmware.program import Program
from firmhand.firmware.unwind.frames import Call, Frame, FrameView
from firmhand.firmware.values.errors import decoding
from firmhand.firmware.values.evaluation import Evaluation
from firmhand.firmware.values.scope import Scope
from firmhand.firmware.values.syntax import Node, Operation, TypeName, parse
from firmhand.model.errors import FirmhandError, Unreadable

_MISTAKES = ("unknown_name", "bad_expression")
_IN_SCOPE = "Use what is in scope where it stops, or name a file's static as 'file.c'::name."


class _Unreached:
    """A `Stopped` with every register, and nothing in them."""

    def read(self, address: int, length: int) -> bytes:
        raise Unreadable(address, "the core has not stopped here yet")

    def register(self, name: str) -> int | None:
        return 0


def frame_at(program: Program, pc: int, depth: int) -> Frame:
    """One that has the names and types of that place, but no values."""
    activations = program.activations(pc)
    found, function = activations[depth], next(iter(activations[-1].scopes), None)
    call = Call(FrameView(_Unreached(), {"pc": pc}), exception=0, is_exact=True, guessed=True)
    return Frame(call, found.place, found.inlined, found.scopes, function)


def mistake_in(condition: str, scope: Scope) -> FirmhandError | None:
    """Without a frame, any function's variable may be meant."""
    certain = (*_MISTAKES, "ambiguous_name") if scope.frame else _MISTAKES
    evaluation = Evaluation(scope, for_type_only=True)
    for part in _parts(Operation("!", (parse(condition, scope.is_type),))):
        try:
            with decoding():
                evaluation.value(part)
        except FirmhandError as error:
            if error.code in certain:
                # `set_breakpoint` has no `frame` to give.
                is_elsewhere = "`frame`" in error.next_step
                next_step = _IN_SCOPE if is_elsewhere else error.next_step
                return FirmhandError(error.code, f"In the condition: {error.seen}", next_step)
    return None


def _parts(node: Node) -> Iterator[Node]:
    """Each by itself, since `&&`, `||` and a name that has no value yet each hide what follows."""
    if isinstance(node, Operation):
        is_indexed = node.sign == "[]"  # half of a path such as PWM0.SEQ[1] means nothing
        for operand in node.operands[is_indexed:]:
            yield from _parts(operand)
    if not isinstance(node, TypeName):
        yield node
