"""What a target is, and what all of them share."""

import functools
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from firmhand.model.errors import FirmhandError

STRETCHED_BYTES = 30_000  # quadratic work on this many takes seconds
ODD_NUMBERS = [
    *(b"", b"0", b"-1", b"0.0", b"1.2.3", b"1e999", b"1e308", b"-1e308", b"1e-320", b"nan", b"0x"),
    *(b"4294967296", b"9" * 19, b"9" * 400, b"9" * 4400, "²".encode(), "٣".encode()),
]
_NUMBER = re.compile(rb"-?(?:0x[0-9a-fA-F]+|\d[\d.]*(?:e[-+]?\d+)?)")


@dataclass(frozen=True)
class Target:
    parse: Callable[[bytes], object]  # it also asserts what must hold of any result
    seeds: Callable[[], list[bytes]]  # inputs that it accepts
    raises: tuple[type[Exception], ...]
    examples: int  # in the ordinary tests

    def run(self, data):
        try:
            self.parse(data)
        except self.raises as error:
            if isinstance(error, FirmhandError) and error.code == "internal_error":
                raise (error.__cause__ or error) from None


TARGETS: dict[str, Target] = {}


def target(*seeds, raises=(FirmhandError,), examples=25):
    """A seed is text, bytes, or a function that makes a list of those."""

    @functools.cache
    def made():
        every = [each for seed in seeds for each in (seed() if callable(seed) else [seed])]
        return [each.encode() if isinstance(each, str) else each for each in every]

    def register(parse):
        TARGETS[parse.__name__] = Target(parse, made, raises, examples)
        return parse

    return register


def stretched(data, at, length):
    """With one short piece repeated, as in an endless number or a line of padding."""
    piece = data[at : at + length] or b" "
    return data[:at] + piece * (STRETCHED_BYTES // len(piece)) + data[at:]


def with_number(data, which, odd):
    """With one of its numbers replaced. Changing bytes at random seldom makes 1e999 of one."""
    if not (numbers := list(_NUMBER.finditer(data))):
        return data + odd
    start, end = numbers[which % len(numbers)].span()
    return data[:start] + odd + data[end:]


def text(data):
    return data.decode(errors="replace")


def pieces(data):
    """The stream as it might arrive. Where it is cut depends on its own bytes."""
    at = 0
    while at < len(data):
        size = 1 + data[at] % 7 + len(data) // 200
        yield data[at : at + size]
        at += size


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="firmhand-parsers-")


def folder(name):
    (path := Path(_scratch().name, name)).mkdir(exist_ok=True)
    return path


def saved(name, data):
    (path := folder("files") / name).write_bytes(data)
    return path


def assert_harmless(*lines):
    """Nothing from outside may move a terminal's cursor."""
    for line in lines:
        assert "\x1b" not in line and "\r" not in line, repr(line)
        line.encode()
