"""The stack machine of DWARF location expressions (DWARF 5, sections 2.5 and 2.6)."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from elftools.dwarf.dwarf_expr import DW_OP_name2opcode

from firmhand.firmware.dwarf.cursor import Cursor
from firmhand.firmware.dwarf.entries import Die
from firmhand.firmware.dwarf.units import Unit
from firmhand.firmware.values import arithmetic
from firmhand.firmware.values.errors import decoding, label_of, optimised_out
from firmhand.firmware.values.storage import Computed, Missing, Piece, PointingAt, Storage
from firmhand.firmware.values.types import INT, UNSIGNED, Type
from firmhand.firmware.values.value import Value
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import is_device
from firmhand.model.target import Memory

MAX_STEPS = 2000
_MAX_OPERAND_BYTES = 16
# GCC's extensions to DWARF 2 to 4 became standard under the same names.
OPERATIONS = {
    **{code: name[6:].removeprefix("GNU_") for name, code in DW_OP_name2opcode.items()},
    0xF0: "nop",
    0xF9: "reinterpret",
    0xFA: "parameter_ref",
    0xFD: "variable_value",
}
_SIGNS = {
    "plus": "+",
    "minus": "-",
    "mul": "*",
    "div": "/",
    "mod": "%",
    "and": "&",
    "or": "|",
    "xor": "^",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "gt": ">",
    "le": "<=",
    "ge": ">=",
}
_GENERIC = INT  # as wide as an address, and signed where that matters


class Context(Protocol):
    """What an expression may ask of its frame. Each raises where the answer is not known."""

    @property
    def memory(self) -> Memory: ...
    def register(self, number: int) -> Storage: ...
    def frame_base(self) -> int: ...
    def cfa(self) -> int: ...
    def entry_value(self, register: bytes | Die) -> int: ...
    def variable(self, die: Die) -> Value: ...
    def base_type(self, die: Die) -> Type: ...


class _Item(NamedTuple):
    raw: int
    type: Type = _GENERIC

    @property
    def number(self) -> int | float:
        return self.type.decode(self.raw)


def run(code: bytes, unit: Unit, context: Context, *pushed: int) -> Storage:
    """Where an expression says that a value is. Raises one of `DAMAGE` on nonsense."""
    return _Machine(code, unit, context, pushed).run()


def compute(code: bytes, unit: Unit, context: Context) -> int:
    """The bits that an expression yields, where it stands for a number and not for a place."""
    machine = _Machine(code, unit, context, ())
    storage = machine.run()
    return machine.stack[-1].raw if storage.is_in_memory else storage.read(context.memory, INT.bits)


class _Machine:
    def __init__(self, code: bytes, unit: Unit, context: Context, pushed: tuple[int, ...]) -> None:
        self._cursor = Cursor(code)
        self._unit = unit
        self._context = context
        self.stack = [_Item(number) for number in pushed]
        self._place: Storage | None = None  # where the current piece is, if not in memory
        self._failure: FirmhandError | None = None  # which spoils only the current piece
        self._pieces: list[Piece] = []

    def run(self) -> Storage:
        cursor = self._cursor
        for _ in range(MAX_STEPS):
            if cursor.position >= len(cursor.data):
                return Storage(tuple(self._pieces)) if self._pieces else self._finished()
            self._step(OPERATIONS[cursor.byte()])
        raise ValueError("the expression does not end")

    def _finished(self) -> Storage:
        if self._failure or not (self._place or self.stack):
            return Storage.of(Missing(self._failure or optimised_out()))
        return self._place or Storage.at(self.stack[-1].raw)

    def _push(self, number: int | float, type_: Type = _GENERIC) -> None:
        self.stack.append(_Item(type_.encode(number), type_))

    def _fetch(self, fetch: Callable[[], int], type_: Type = _GENERIC) -> None:
        """After a failure a stand-in is pushed, so that the following pieces are still found."""
        raw = 1
        try:
            raw = raw if self._failure else fetch()
        except FirmhandError as error:
            if label_of(error) is None:
                raise
            self._failure = error
        self.stack.append(_Item(raw % (1 << type_.bits), type_))

    def _register(self, number: int, bits: int = INT.bits) -> int:
        return self._context.register(number).read(self._context.memory, bits)

    def _load(self, size: int, type_: Type = _GENERIC) -> None:
        address = self.stack.pop().raw
        if is_device(address):
            self._failure = optimised_out("only reading a device register would tell it")
        self._fetch(lambda: Storage.at(address).read(self._context.memory, 8 * size), type_)

    def _type(self) -> Type:
        offset = self._cursor.uleb()
        if not offset:
            return _GENERIC
        type_ = self._context.base_type(Die(self._unit, self._unit.offset + offset))
        if not type_.is_number or not 0 < type_.bits <= 8 * _MAX_OPERAND_BYTES:
            raise ValueError("not a base type")
        return type_

    def _entry(self) -> Die:
        offset = self._cursor.unsigned()
        return Die(self._unit.info.unit_holding(offset), offset)

    def _step(self, name: str) -> None:
        family = name.rstrip("0123456789")
        if family in ("lit", "reg", "breg"):
            self._numbered(family, int(name.removeprefix(family)))
        elif name in _SIGNS or name in ("shl", "shr", "shra"):
            self._binary(name)
        elif not (self._constant(name) or self._from_frame(name) or self._describe(name)):
            self._on_stack(name)

    def _numbered(self, family: str, number: int) -> None:
        if family == "lit":
            self._push(number)
        elif family == "reg":
            self._place = self._context.register(number)
        else:
            offset = self._cursor.sleb()
            self._fetch(lambda: self._register(number) + offset)

    def _constant(self, name: str) -> bool:
        cursor = self._cursor
        match name:
            case "addr":
                self._push(cursor.unsigned())
            case "addrx" | "constx" | "addr_index" | "const_index":
                self._push(self._unit.indexed_address(cursor.uleb()))
            case "constu" | "consts":
                self._push(cursor.uleb() if name == "constu" else cursor.sleb())
            case "const_type":
                type_ = self._type()
                self.stack.append(_Item(cursor.unsigned(cursor.byte()), type_))
            case _ if name.startswith("const"):
                data = cursor.take(int(name[5]))
                self._push(int.from_bytes(data, "little", signed=name.endswith("s")))
            case _:
                return False
        return True

    def _from_frame(self, name: str) -> bool:
        cursor, context = self._cursor, self._context
        match name:
            case "regx" | "bregx":
                self._numbered(name[:-1], cursor.uleb())
            case "fbreg":
                offset = cursor.sleb()
                self._fetch(lambda: context.frame_base() + offset)
            case "call_frame_cfa":
                self._fetch(context.cfa)
            case "regval_type":
                number, type_ = cursor.uleb(), self._type()
                self._fetch(lambda: self._typed_register(number, type_), type_)
            case "deref" | "deref_size":
                self._load(4 if name == "deref" else cursor.byte())
            case "deref_type":
                self._load(cursor.byte(), self._type())
            case "entry_value":
                self._at_entry(cursor.take(cursor.uleb()))
            case "parameter_ref":
                parameter = Die(self._unit, self._unit.offset + cursor.unsigned())
                self._fetch(lambda: context.entry_value(parameter))
            case "variable_value":
                variable = self._entry()
                self._fetch(lambda: int(context.variable(variable)))
            case _:
                return False
        return True

    def _typed_register(self, number: int, type_: Type) -> int:
        """A type wider than its register goes on in the next."""
        pieces = self._context.register(number).pieces
        if sum(piece.bits for piece in pieces) < type_.bits:
            pieces += self._context.register(number + 1).pieces
        return Storage(pieces).read(self._context.memory, type_.bits)

    def _at_entry(self, register: bytes) -> None:
        type_ = _GENERIC
        if OPERATIONS[register[0]] == "regval_type":
            inner = _Machine(register[1:], self._unit, self._context, ())
            inner._cursor.uleb()
            type_ = inner._type()
        self._fetch(lambda: self._context.entry_value(register), type_)

    def _describe(self, name: str) -> bool:
        cursor = self._cursor
        match name:
            case "stack_value":
                top = self.stack[-1]
                self._place = Storage((Piece(Computed(top.raw), 0, max(top.type.bits, INT.bits)),))
            case "implicit_value":
                size = cursor.uleb()
                self._place = Storage((Piece(Computed(cursor.unsigned(size)), 0, 8 * size),))
            case "implicit_pointer":
                target, offset = self._entry(), cursor.sleb()
                self._place = Storage.of(PointingAt(lambda: self._pointee(target), offset))
            case "piece" | "bit_piece":
                bits = cursor.uleb() * (8 if name == "piece" else 1)
                self._pieces += self._finished().cut(0 if name == "piece" else cursor.uleb(), bits)
                self.stack, self._place, self._failure = [], None, None
            case _:
                return False
        return True

    def _pointee(self, target: Die) -> Value:
        """It is asked for only as the value is shown, after the expression has been run."""
        with decoding():
            return self._context.variable(target)

    def _binary(self, name: str) -> None:
        right, left = self.stack.pop(), self.stack.pop()
        type_ = right.type if left.type is _GENERIC and name in _SIGNS else left.type
        sign = _SIGNS.get(name, "")
        if not sign:
            places = min(right.raw, type_.bits)
            number = left.raw if name != "shra" else INT.decode(left.raw, type_.bits)
            self._push(int(number) << places if name == "shl" else int(number) >> places, type_)
        elif sign in arithmetic.COMPARISONS:
            self._push(arithmetic.COMPARISONS[sign](left.number, right.number))
        elif sign in "/%" and type_.kind != "float" and not right.raw:
            self._failure = self._failure or optimised_out("working it out divides by zero")
            self._push(0, type_)
        else:
            reading = UNSIGNED if name == "mod" and type_ is _GENERIC else type_
            apply = (arithmetic.ON_NUMBERS | arithmetic.ON_INTEGERS)[sign]
            self._push(apply(reading.decode(left.raw), reading.decode(right.raw)), type_)

    def _on_stack(self, name: str) -> None:
        stack, cursor = self.stack, self._cursor
        match name:
            case "dup" | "over" | "pick":
                stack.append(stack[-1 - (cursor.byte() if name == "pick" else name == "over")])
            case "drop":
                stack.pop()
            case "swap":
                stack[-2:] = stack[-1], stack[-2]
            case "rot":
                stack[-3:] = stack[-1], stack[-3], stack[-2]
            case "skip" | "bra":
                distance = int.from_bytes(cursor.take(2), "little", signed=True)
                if name == "skip" or stack.pop().raw:
                    cursor.position += distance
                if cursor.position < 0:
                    raise ValueError("a jump out of the expression")
            case "nop":
                pass
            case _:
                self._unary(name, stack.pop())

    def _unary(self, name: str, top: _Item) -> None:
        match name:
            case "abs" | "neg":
                self._push(abs(top.number) if name == "abs" else -top.number, top.type)
            case "not":
                self._push(~top.raw, top.type)
            case "plus_uconst":
                self._push(top.number + self._cursor.uleb(), top.type)
            case "convert":
                type_ = self._type()
                is_address = top.type is _GENERIC and not type_.is_signed
                self._push(top.raw if is_address else top.number, type_)
            case "reinterpret":
                self.stack.append(_Item(top.raw, self._type()))
            case _:
                raise ValueError(f"DW_OP_{name} is not supported")
