"""The syntax of GDB's requests: which handler each is for, and what its fields mean."""

import re
from collections.abc import Callable
from types import MethodType

from firmhand.model.errors import Unreadable
from firmhand.model.memory import ADDRESS_SPACE, Span

OK, FAILED, UNKNOWN = b"OK", b"E01", b""
_SHORTHAND = {
    b"<n>": rb"(<x>{1,16})",
    b"<bytes>": rb"((?:<x><x>)*)",
    b"<thread>": rb"(?::(-1|<x>{1,16}))?",
    b"<others>": rb"(?:;(?:c|C<x><x>)(?::-?<x>+)?)*",
    b"<x>": rb"[0-9a-fA-F]",
}

Handler = Callable[..., bytes]
Handlers = list[tuple[re.Pattern[bytes], Handler]]
HANDLERS: Handlers = []


def error_reply(text: str) -> bytes:
    return b"E.firmhand. " + re.sub(rb"[#$}*]", b"?", text.encode())


def answers(pattern: bytes) -> Callable[[Handler], Handler]:
    for short, long in _SHORTHAND.items():
        pattern = pattern.replace(short, long)

    def register(handler: Handler) -> Handler:
        HANDLERS.append((re.compile(pattern, re.DOTALL), handler))
        return handler

    return register


def handlers_of(*parts: object) -> Handlers:
    """Each bound to the part whose method it is."""
    return [
        (pattern, MethodType(handler, part))
        for part in parts
        for pattern, handler in HANDLERS
        if handler in vars(type(part)).values()
    ]


def span_of(address: bytes, length: int) -> Span:
    span = Span.at(int(address, 16), length)
    if span.end > ADDRESS_SPACE:
        raise Unreadable(span.start % ADDRESS_SPACE, "it runs off the end of the address space")
    return span


def thread_of(text: bytes | None) -> int | None:
    """None for "any" and "all"."""
    return max(int(text, 16), 0) or None if text else None


def bytes_of(digits: bytes) -> bytes:
    return bytes.fromhex(digits.decode())
