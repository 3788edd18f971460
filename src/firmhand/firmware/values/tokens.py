"""The words of a C expression, and the values of its literals."""

import re
from typing import NamedTuple

from firmhand.firmware.values import types
from firmhand.firmware.values.errors import bad_expression
from firmhand.model.text import printable

MAX_EXPRESSION_CHARACTERS = 1000
_TOKEN = re.compile(
    r"""\s*(?:
      (?P<number>0[xX][\w.]*(?:(?<=[pP])[+-]\w+)?|\.?\d[\w.]*(?:(?<=[eE])[+-]\w+)?)
    | (?P<name>\$?[^\W\d][\w$]*)
    | (?P<character>'(?:[^'\\]|\\x[0-9a-fA-F]+|\\[0-7]{1,3}|\\.)'(?!\s*::))
    | (?P<quoted>'[^']+')
    | (?P<string>"(?:[^"\\]|\\.)*")
    | (?P<sign>->|::|\+\+|--|<<=?|>>=?|&&|\|\||[-+*/%&|^<>=!]=|[-+*/%&|^<>=!~?:.,@()\[\]])
    )""",
    re.VERBOSE,
)
_INTEGER = re.compile(r"(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]*)(u?l{0,2}|l{1,2}u)")
_REAL = re.compile(r"((?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[+-]?\d+)?)([fl]?)", re.ASCII)
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", re.DOTALL)
_LETTERS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_CHANGES = re.compile(r"\+\+|--|(?:[-+*/%&|^]|<<|>>)?=")


class Token(NamedTuple):
    kind: str  # a group of `_TOKEN`, or "end"
    text: str


def tokenise(text: str) -> list[Token]:
    if len(text) > MAX_EXPRESSION_CHARACTERS:
        raise bad_expression(f"An expression may have {MAX_EXPRESSION_CHARACTERS:,} characters.")
    text, position, tokens = text.strip().removesuffix(";").rstrip(), 0, []
    while position < len(text):
        found = _TOKEN.match(text, position)
        if found is None or found.lastgroup is None:
            raise bad_expression(f"`{printable(text[position:].strip()[:20])}` is not C.")
        tokens.append(token := Token(found.lastgroup, found[found.lastgroup]))
        if _CHANGES.fullmatch(token.text):
            raise bad_expression(
                f"`{token.text}` would change the target, which an expression never does.",
                "Compare with `==`, or use `write_value`.",
            )
        position = found.end()
    return [*tokens, Token("end", "")]


def number_literal(text: str) -> tuple[int | float, types.Type]:
    if real := _REAL.fullmatch(text.lower()):
        return float(real[1]), types.FLOAT if real[2] == "f" else types.DOUBLE
    whole = _INTEGER.fullmatch(text.lower().replace("_", ""))
    if whole is None:
        raise bad_expression(f"`{printable(text)}` is not a number.")
    digits, suffix = whole.groups()
    number = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
    for type_ in (types.INT, types.UNSIGNED, types.LONG_LONG, types.UNSIGNED_LONG_LONG):
        is_wanted = (
            "u" not in suffix
            if type_.is_signed
            else "u" in suffix or digits[0] == "0" or type_.size == 8
        )
        if is_wanted and type_.decode(number) == number and ("ll" not in suffix or type_.size == 8):
            return number, type_
    raise bad_expression(f"{text} does not fit in 64 bits.")


def unquoted(literal: str) -> bytes:
    def byte(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        if code[0] in b"01234567":
            return bytes([int(code, 8) % 256])
        return bytes([int(code[1:], 16) if code[1:] else _LETTERS.get(code[0], code[0])])

    return _ESCAPE.sub(byte, literal[1:-1].encode(errors="replace"))
