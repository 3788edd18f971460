"""From an expression's tree to its value."""

from dataclasses import replace
from typing import TYPE_CHECKING

from firmhand.firmware.values import arithmetic, device_registers, types
from firmhand.firmware.values.errors import bad_expression, no_debug_information
from firmhand.firmware.values.storage import Computed, Storage
from firmhand.firmware.values.syntax import Access, Literal, Name, Node, Operation, TypeName
from firmhand.firmware.values.types import Type
from firmhand.firmware.values.value import Value
from firmhand.model.memory import ADDRESS_SPACE
from firmhand.model.text import printable

if TYPE_CHECKING:
    from firmhand.firmware.values.scope import Scope


class Evaluation:
    def __init__(self, scope: "Scope", *, for_type_only: bool = False) -> None:
        """`for_type_only` is for what C does not evaluate: it reads nothing of the target."""
        self._scope = scope
        self._for_type_only = for_type_only

    def value(self, node: Node) -> Value:
        value = self._value(node)
        if not self._for_type_only:
            return value
        is_scalar = value.type.is_number or value.type.kind in ("pointer", "reference")
        stand_in = Storage.of(Computed(1)) if is_scalar else Storage.at(0)
        return value if isinstance(node, Literal) else replace(value, storage=stand_in)

    def type(self, name: TypeName) -> Type:
        type_ = self._scope.type_named(name.base) if isinstance(name.base, str) else name.base
        for step in name.derivations:
            if isinstance(step, int):
                type_ = type_.array(step)
            else:
                type_ = type_.pointer() if step == "*" else Type("function", target=type_)
        return type_

    def _value(self, node: Node) -> Value:
        if named := device_registers.register_named(self._scope, node):
            return device_registers.register_value(self._scope, named)
        match node:
            case Literal(bytes(data)):
                content = Computed(int.from_bytes(data, "little"))
                return Value(self._scope, types.CHAR.array(len(data) + 1), Storage.of(content))
            case Literal(int(number) | float(number), type_):
                return self._scope.constant(number, type_)
            case Name(name, file):
                return self._scope.lookup(name, file)
            case Access(record, member):
                return self.value(record).member(member)
            case Operation("cast", (TypeName() as name, operand)):
                return self.value(operand).cast(self.type(name))
            case Operation(sign, (operand,)):
                return self._unary(sign, operand)
            case Operation("?:", (condition, first, second)):
                return self._choice(condition, first, second)
            case Operation("[:]", (whole, start, end)):
                first_index, last = (arithmetic.whole_number(self.value(n)) for n in (start, end))
                return _repeated(self.value(whole), first_index, last - first_index)
            case Operation(sign, (left, right)):
                return self._binary(sign, self.value(left), right)
        raise bad_expression("A type stands where a value should be.")

    def _unevaluated(self, node: Node) -> Value:
        return Evaluation(self._scope, for_type_only=True).value(node)

    def _unary(self, sign: str, operand: Node) -> Value:
        if sign == "sizeof":
            is_type = isinstance(operand, TypeName)
            type_ = self.type(operand) if isinstance(operand, TypeName) else None
            type_ = type_ or self._unevaluated(operand).referent().type
            if type_.size is None:
                what = "type" if is_type else "value"
                raise no_debug_information(f"The size of that {what} is not known.")
            return self._scope.constant(type_.size, types.STANDARD_TYPES["size_t"])
        if sign == "&" and isinstance(operand, Operation) and operand.sign == "[]":
            return self._binary("+", self.value(operand.operands[0]), operand.operands[1])
        value = self.value(operand)
        if sign == "&" and self._for_type_only:
            return self._scope.constant(0, value.referent().type.pointer())
        if sign == "&":
            return value.address_of()
        return value.deref() if sign == "*" else arithmetic.unary(sign, value)

    def _binary(self, sign: str, left: Value, other: Node) -> Value:
        if sign in ("&&", "||"):
            truth = left.is_true()
            truth = truth if truth == (sign == "||") else self.value(other).is_true()
            return self._scope.constant(truth, types.INT)
        right = self.value(other)
        if sign == "[]":
            left, right = (right, left) if left.referent().type.is_integer else (left, right)
            index = 0 if self._for_type_only else arithmetic.whole_number(right)
            _check_bounds(left, index, index)
            return left[index]
        if sign == "@":
            return _repeated(left.address_of(), 0, arithmetic.whole_number(right))
        if any(
            isinstance(v.storage.only, Computed) and v.type.kind == "array" for v in (left, right)
        ):
            raise bad_expression("C has no operators for strings.", "Compare single characters.")
        return arithmetic.binary(sign, left, right)

    def _choice(self, condition: Node, first: Node, second: Node) -> Value:
        taken, left = (first, second) if self.value(condition).is_true() else (second, first)
        value = self.value(taken).referent()
        if value.type.is_number and (other := self._unevaluated(left).referent()).type.is_number:
            is_one_enum = value.type.kind == "enum" and value.type.die == other.type.die
            return value if is_one_enum else value.cast(arithmetic.common_type(value, other))
        return value


def _check_bounds(whole: Value, first: int, last: int) -> None:
    """An array of one element is exempt: old code ends a structure of any length with one."""
    length = whole.referent().type.length or 0
    if length > 1 and (first < 0 or last >= length):
        raise bad_expression(
            f"Element {first if first < 0 else last} is outside an array of {length:,}.",
            "To look beyond its ends on purpose, write `*(array + index)`.",
        )


def _repeated(whole: Value, start: int, length: int) -> Value:
    _check_bounds(whole, start, start + length - 1)
    first = whole[start]
    if not 0 < length < ADDRESS_SPACE or first.type.size is None:
        raise bad_expression(f"There can be no array of {length} `{printable(str(first.type))}`.")
    type_ = first.type.array(length)
    if whole.type.kind != "array":
        return Value(whole.scope, type_, first.storage)
    return Value(whole.scope, type_, whole.storage.part(start * first.type.bits, type_.bits))
