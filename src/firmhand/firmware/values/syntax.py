"""C expressions as trees, with GDB's `$register`, `'file.c'::name` and `@`, and `[from:to]`."""

from collections.abc import Callable
from dataclasses import dataclass

from firmhand.firmware.values.errors import bad_expression
from firmhand.firmware.values.tokens import Token, number_literal, tokenise, unquoted
from firmhand.firmware.values.types import INT, STANDARD_TYPES, TYPE_WORDS, Type, basic_type
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable

MAX_NESTING = 48
MAX_TOKENS = 400  # a chain of operators is a tree as deep as it is long
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "@", "+ -", "* / %")
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_UNARY = ("-", "+", "!", "~", "*", "&")
_ONLY_OPERANDS = ("(", "~", "!", "::")  # after `(name)`, these make it a cast
_QUALIFIERS = ("const", "volatile")
_TAGS = ("struct", "union", "enum", "class")


@dataclass(frozen=True)
class Literal:
    content: int | float | bytes
    type: Type = INT


@dataclass(frozen=True)
class Name:
    name: str  # with its namespaces, or its function
    file: str | None = None


@dataclass(frozen=True)
class TypeName:
    base: Type | str
    derivations: tuple[str | int, ...] = ()  # "*", "()" or an array's length, from the base out


@dataclass(frozen=True)
class Access:
    record: "Node"
    member: str


@dataclass(frozen=True)
class Operation:
    sign: str  # also "[]", "[:]", "?:", "cast" and "sizeof"
    operands: tuple["Node", ...]


Node = Literal | Name | TypeName | Access | Operation


def parse(text: str, is_type: Callable[[str], bool] = lambda name: False) -> Node:
    """`is_type` settles `(a) - b` and `sizeof(a)`, which are well formed either way."""
    tokens = tokenise(text)
    if len(tokens) > MAX_TOKENS:
        raise bad_expression(f"An expression may have {MAX_TOKENS} words and signs.")
    return _Parser(tokens, is_type).whole()


def is_lvalue(node: Node) -> bool:
    """Whether it names an object, wherever the compiler keeps that."""
    if isinstance(node, Operation):
        return node.sign in ("[]", "[:]", "@") or (node.sign, len(node.operands)) == ("*", 1)
    return isinstance(node, Name | Access)


def uses_elf(node: Node) -> bool:
    match node:
        case Name(name):
            return not name.startswith("$")
        case TypeName(base):
            return isinstance(base, str) and base not in STANDARD_TYPES
        case Access(record):
            return uses_elf(record)
        case Operation(_, operands):
            return any(map(uses_elf, operands))
    return False


class _Parser:
    def __init__(self, tokens: list[Token], is_type: Callable[[str], bool]) -> None:
        self._tokens = tokens
        self._is_type = is_type
        self._position = self._depth = 0

    def whole(self) -> Node:
        node = self._conditional()
        if self._next.kind != "end":
            raise self._unexpected("an operator")
        return node

    @property
    def _next(self) -> Token:
        return self._ahead(0)

    def _ahead(self, distance: int) -> Token:
        return self._tokens[min(self._position + distance, len(self._tokens) - 1)]

    def _take(self) -> Token:
        self._position += 1
        return self._ahead(-1)

    def _accept(self, *texts: str) -> str | None:
        return self._take().text if self._next.text in texts else None

    def _expect(self, text: str) -> None:
        if not self._accept(text):
            raise self._unexpected(f"`{text}`")

    def _unexpected(self, wanted: str) -> FirmhandError:
        found = f"`{printable(self._next.text)}` stands" if self._next.text else "It ends"
        return bad_expression(f"{found} where {wanted} should be.")

    def _nested(self, rule: Callable[[], Node]) -> Node:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise bad_expression(f"An expression may be nested {MAX_NESTING} deep.")
        node = rule()
        self._depth -= 1
        return node

    def _conditional(self) -> Node:
        condition = self._binary(0)
        if not self._accept("?"):
            return condition
        chosen = self._nested(self._conditional)
        self._expect(":")
        return Operation("?:", (condition, chosen, self._nested(self._conditional)))

    def _binary(self, lowest: int) -> Node:
        node = self._unary()
        while (level := _PRECEDENCE.get(self._next.text, -1)) >= lowest:
            node = Operation(self._take().text, (node, self._binary(level + 1)))
        return node

    def _unary(self) -> Node:
        if sign := self._accept(*_UNARY):
            return Operation(sign, (self._nested(self._unary),))
        if self._accept("sizeof"):
            return Operation("sizeof", (self._bracketed_type() or self._nested(self._unary),))
        if type_name := self._bracketed_type():
            return Operation("cast", (type_name, self._nested(self._unary)))
        return self._postfix(self._primary())

    def _postfix(self, node: Node) -> Node:
        while sign := self._accept(".", "->", "[", "("):
            if sign == "(":
                raise bad_expression(
                    "It has a call, and firmhand never runs code on the target.",
                    "Name the variable that the function or macro would read.",
                )
            if sign != "[":
                node = Access(node, self._identifier())
                continue
            index = Literal(0) if self._next.text == ":" else self._nested(self._conditional)
            if self._accept(":"):
                node = Operation("[:]", (node, index, self._nested(self._conditional)))
            else:
                node = Operation("[]", (node, index))
            self._expect("]")
        return node

    def _primary(self) -> Node:
        if self._accept("("):
            node = self._nested(self._conditional)
            self._expect(")")
            return node
        match self._next.kind:
            case "number":
                return Literal(*number_literal(self._take().text))
            case "string":
                return Literal(unquoted(self._take().text))
            case "character":
                return Literal(int.from_bytes(unquoted(self._take().text), "big"))
            case "quoted" if "." in self._next.text and self._ahead(1).text == "::":
                file = self._take().text[1:-1]
                return Name(self._qualified().removeprefix("::"), file)
            case "name" | "quoted":
                return Name(self._qualified())
        if self._next.text != "::":
            raise self._unexpected("a value")
        return Name(self._qualified())

    def _identifier(self) -> str:
        if self._next.kind not in ("name", "quoted"):
            raise self._unexpected("a name")
        return self._take().text.strip("'")

    def _qualified(self) -> str:
        parts = [""] if self._accept("::") else []
        parts.append(self._identifier())
        while self._accept("::"):
            parts.append(self._identifier())
        return "::".join(parts)

    def _bracketed_type(self) -> TypeName | None:
        if self._next.text != "(" or not self._type_follows():
            return None
        self._take()
        words: list[str] = []
        while word := self._accept(*_QUALIFIERS, *TYPE_WORDS):
            words += [word] if word in TYPE_WORDS else []
        if words:
            base: Type | str | None = basic_type(words)
        else:
            base = " ".join(filter(None, [self._accept(*_TAGS), self._qualified()]))
        if base is None:
            raise bad_expression(f"`{' '.join(words)}` is not a type.")
        type_name = TypeName(base, self._declarator())
        self._expect(")")
        return type_name

    def _type_follows(self) -> bool:
        first = self._ahead(1)
        if first.text in (*TYPE_WORDS, *_QUALIFIERS, *_TAGS):
            return True
        if first.kind not in ("name", "quoted") or first.text == "sizeof":
            return False
        end = 2
        while self._ahead(end).text == "::":
            end += 2
        after, then = self._ahead(end).text, self._ahead(end + 1)
        if after in _QUALIFIERS or (after, then.text) == ("(", "*"):
            return True
        if after == "*":
            while self._ahead(end).text in ("*", *_QUALIFIERS):
                end += 1
            return self._ahead(end).text == ")"
        if after == ")" and (then.kind not in ("sign", "end") or then.text in _ONLY_OPERANDS):
            return True
        name = "".join(self._ahead(index).text.strip("'") for index in range(1, end))
        return after in (")", "[") and self._is_type(name)

    def _declarator(self) -> tuple[str | int, ...]:
        stars: list[str | int] = []
        while word := self._accept("*", *_QUALIFIERS):
            stars += ["*"] if word == "*" else []
        inner: tuple[str | int, ...] = ()
        if self._next.text == "(" and self._ahead(1).text == "*":
            self._take()
            inner = self._declarator()
            self._expect(")")
        suffixes: list[str | int] = []
        while bracket := self._accept("[", "("):
            if bracket == "[":
                suffixes.append(self._length())
            else:
                suffixes.append("()")
                while self._next.text not in (")", ""):
                    self._take()
            self._expect("]" if bracket == "[" else ")")
        return (*stars, *reversed(suffixes), *inner)

    def _length(self) -> int:
        length = number_literal(self._next.text)[0] if self._next.kind == "number" else None
        if not isinstance(length, int):
            raise self._unexpected("an array's length")
        self._take()
        return length
