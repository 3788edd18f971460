"""C's operators, with its promotions. Signed results wrap, as they do on the core."""

import math
import operator
from collections.abc import Callable
from typing import Any

from firmhand.firmware.values import types
from firmhand.firmware.values.errors import bad_expression
from firmhand.firmware.values.types import Type
from firmhand.firmware.values.value import Value, element_bytes
from firmhand.model.text import printable

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


def divide(left: Any, right: Any) -> Any:
    if isinstance(left, float):
        return left / right if right else left * math.copysign(math.inf, right)
    if right == 0:
        raise bad_expression("It divides by zero.")
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


ON_NUMBERS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": divide,
}
ON_INTEGERS: dict[str, Callable[[Any, Any], Any]] = {
    "%": lambda left, right: left - divide(left, right) * right,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}


def promoted(value: Value) -> Type:
    type_ = value.type
    if type_.kind == "unknown":
        raise value.typeless()
    if not type_.is_number:
        raise bad_expression(f"A `{printable(str(type_))}` cannot be used in this arithmetic.")
    if type_.kind == "float":
        return types.DOUBLE if type_.size == 8 else types.FLOAT
    if value.bits < types.INT.bits:
        return types.INT
    if value.bits > types.INT.bits:
        return types.LONG_LONG if type_.is_signed else types.UNSIGNED_LONG_LONG
    return types.INT if type_.is_signed else types.UNSIGNED


def common_type(left: Value, right: Value) -> Type:
    return max(
        promoted(left),
        promoted(right),
        key=lambda type_: (type_.kind == "float", type_.bits, not type_.is_signed),
    )


def unary(sign: str, value: Value) -> Value:
    if sign == "!":
        return value.scope.constant(not value.is_true(), types.INT)
    value = value.referent()
    type_ = promoted(value)
    if sign == "~":
        return value.scope.constant(~whole_number(value), type_)
    return value.scope.constant(-value.number() if sign == "-" else value.number(), type_)


def binary(sign: str, left: Value, right: Value) -> Value:
    left, right, constant = left.decayed(), right.decayed(), left.scope.constant
    if "pointer" in (left.type.kind, right.type.kind):
        return _with_pointer(sign, left, right)
    if sign in ("<<", ">>"):
        type_, number, places = promoted(left), whole_number(left), whole_number(right)
        if not 0 <= places < type_.bits:
            raise bad_expression(f"C leaves a shift of {type_.bits} bits by {places} undefined.")
        return constant(number << places if sign == "<<" else number >> places, type_)
    type_ = common_type(left, right)
    operands = left.cast(type_).number(), right.cast(type_).number()
    if sign in COMPARISONS:
        return constant(COMPARISONS[sign](*operands), types.INT)
    if sign in ON_INTEGERS and type_.kind == "float":
        raise bad_expression(f"`{sign}` needs integers.")
    return constant((ON_NUMBERS | ON_INTEGERS)[sign](*operands), type_)


def whole_number(value: Value) -> int:
    if promoted(value.referent()).kind == "float":
        raise bad_expression("An integer is needed where it has a floating-point number.")
    return int(value)


def _with_pointer(sign: str, left: Value, right: Value) -> Value:
    constant = left.scope.constant
    if sign == "+" and left.type.kind != "pointer":
        left, right = right, left
    if sign in ("+", "-") and left.type.kind == "pointer":
        step = element_bytes(left.type.element)
        if sign == "-" and right.type.kind == "pointer":
            if step != element_bytes(right.type.element):
                raise bad_expression("The two pointers point to things of different sizes.")
            return constant(divide(types.INT.decode(int(left) - int(right)), step), types.INT)
        return constant(ON_NUMBERS[sign](int(left), step * whole_number(right)), left.type)
    # C forbids masking a pointer, but `$sp & 7` has only one meaning.
    numbers = [v.cast(types.UNSIGNED) if v.type.kind == "pointer" else v for v in (left, right)]
    return binary(sign, *numbers)
