"""The line that runs a command at U-Boot's prompt, and what its answer means."""

import re

from firmhand.console.shell.protocol import framed
from firmhand.model.errors import FirmhandError

_QUOTED_OR_COMMENT = re.compile(r"""(\\.|'[^']*'|"(?:\\.|[^"\\])*")|(?:^|(?<=[\s;]))#.*""")
_OPENS = re.compile(r"(?:^|[\s;])(?:then|do|else)$|(?:;|&&|\|\|)$")


def command_line(command: str, token: str) -> str:
    """One line, without its Enter, that ends by printing the status."""
    text = ""
    for line in command.replace("\t", " ").splitlines():
        if part := _QUOTED_OR_COMMENT.sub(lambda found: found[1] or "", line).strip():
            if re.search(r"""["'\\]""", _QUOTED_OR_COMMENT.sub("", part)):
                raise _refusal("has a quote that is not closed on its line")
            text += f"{part} " if _OPENS.search(part) else f"{part}; "
    if not (text.isascii() and text.isprintable()):
        raise _refusal("has characters other than printable ASCII")
    return f"{text}echo {framed(f'{token},$?')}"


def _refusal(why: str) -> FirmhandError:
    return FirmhandError(
        "bad_argument", f"The command {why}, which U-Boot cannot take.", "Correct the command."
    )


def status(frame: str, token: str) -> str | None:
    """Digits, except from a U-Boot built without its hush shell."""
    found = re.fullmatch(rf"{token},(.*)", frame)
    return found[1] if found else None


def output(heard: bytes, token: str) -> bytes:
    """`heard` starts with the echo of Enter."""
    text = re.sub(rb"(?<!\r)\r+\n", b"\n", heard).partition(b"\n")[2]
    return text.partition(f"@:{token},".encode())[0]
