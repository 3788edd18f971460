"""Tell which tool a script is for, and turn all of it into steps, or refuse it."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePath

from firmhand.formats.scripts import jlink, openocd, steps
from firmhand.formats.scripts.command import BadLine, Command, Parser, quoted
from firmhand.formats.scripts.steps import Action, Dialect, Script, Step
from firmhand.model.decoding import decoded, plain_lines
from firmhand.model.errors import FirmhandError
from firmhand.model.text import suggestion
from firmhand.model.typing_slips import lookalike, no_file

MAX_SCRIPT_BYTES = 1 << 20
MAX_LINE_LETTERS = 16_384
MAX_STEPS = 10_000
MAX_INSTRUCTIONS = 10_000
MAX_WAIT_S = 300

_JLINK_WORDS = set(jlink.COMMANDS)
_OPENOCD_WORDS = {name.split()[0] for name in openocd.COMMANDS} | openocd.CONTROL_FLOW
_IN_DOUBT = (_JLINK_WORDS & _OPENOCD_WORDS) | {"echo", "reg"}
_FIRST_WORD = re.compile(r"^[^\S\n]*([\w-]+)", re.MULTILINE)
_OTHER_LANGUAGES = (
    (
        r"tar(?:get)?\s+(?:rem|ext)|mon(?:itor)?\s+\w|t?break\s+\S|(?:symbol-)?file\s+\S+$|load$",
        "a GDB script",
        'Run it in GDB, through the port that `set_server` opens with kind="gdb".',
    ),
    (
        r"(?:void|int)\s+\w+\s*\(",
        "a J-Link script file, in SEGGER's dialect of C",
        "Only SEGGER's library runs those. Give a Commander command file.",
    ),
)


def read_script(path: Path, name: str) -> Script:
    if not path.is_file():
        raise no_file(path, name, "Correct the path.")
    with path.open("rb") as file:
        content = file.read(MAX_SCRIPT_BYTES + 1)
    _check_size(len(content), name)
    # A comment may be in any code page. A file name that is not UTF-8 is refused later.
    return parse_script(decoded(content), name)


def parse_script(text: str, name: str) -> Script:
    _check_size(len(text), name)
    if "\0" in text:
        raise _bad(
            f"{name} is binary, or partly UTF-16, as PowerShell's >> leaves it.",
            "Give a text file, in UTF-8.",
        )
    text = plain_lines(text)
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE_LETTERS:
            raise _bad(f"Line {number} of {name}: it has over {MAX_LINE_LETTERS:,} letters.")
    dialect, is_mixed = _dialect(text, name)
    try:
        found = _steps_of_jlink(text, is_mixed) if dialect != "OpenOCD" else _steps_of_tcl(text)
        _check_totals(found)
    except BadLine as error:
        _refuse_other_languages(text, name)
        slip = lookalike(error.problem)
        next_step = f"It {slip}. {error.next_step}".strip() if slip else error.next_step
        raise _bad(f"Line {error.line} of {name}: {error.problem}.", next_step) from None
    if not found:
        raise _bad(f"There are no commands in {name}.")
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
    return Script(name, dialect, tuple(found), digest)


def _dialect(text: str, name: str) -> tuple[Dialect, bool]:
    """And whether it has commands of both tools."""
    words = {word.lower() for word in _FIRST_WORD.findall(text.replace("\\\n", " "))}
    if not words - _IN_DOUBT:
        words |= {word.lower() for word in re.findall(r"\w; *(\w+)", text)}
    suffix = PurePath(name).suffix.lower()
    of_jlink = words & _JLINK_WORDS - _IN_DOUBT - openocd.CONTROL_FLOW
    of_openocd = words & _OPENOCD_WORDS - _IN_DOUBT
    if re.search(r"^[^\S\n]*if\s+(?:swd|jtag|\d)\s*$", text, re.IGNORECASE | re.MULTILINE):
        of_jlink.add("if")
    if of_jlink or (not of_openocd and suffix == ".jlink"):
        return "J-Link Commander", bool(of_openocd)
    return "OpenOCD", False


def _steps_of_tcl(text: str) -> list[Step]:
    table = jlink.COMMANDS | openocd.COMMANDS
    return list(_steps(openocd.split(text), table))


def _steps_of_jlink(text: str, is_mixed: bool) -> list[Step]:
    table = openocd.COMMANDS | jlink.COMMANDS | {"if": _interface}
    if is_mixed:
        table |= {name: openocd.COMMANDS[name] for name in ("reset", "step", "halt")}

    def is_command(command: Command) -> bool:
        try:
            return bool(command.words and _actions(replace(command, words=[*command.words]), table))
        except BadLine:
            return False

    commands = jlink.split(text.split("\n"), is_command)
    return list(jlink.in_context(list(_steps(commands, table))))


def _interface(command: Command) -> Action:
    if not command.option("swd", "jtag", "cjtag", "0", "1"):
        raise command.refusal("names no interface, and Tcl control flow is not run")
    return steps.Setting()


def _steps(commands: Iterable[Command], table: Mapping[str, Parser]) -> Iterator[Step]:
    """Up to the command that quits: neither tool reads on."""
    for number, command in enumerate(commands, 1):
        if number > MAX_STEPS:
            raise BadLine(command.line, f"a script may have at most {MAX_STEPS:,} commands")
        for action in _actions(command, table):
            yield Step(command.line, command.text, action)
            if isinstance(action, steps.Quit):
                return


def _actions(command: Command, table: Mapping[str, Parser]) -> list[Action]:
    if assigned := re.fullmatch("(device|speed)=(.*)", command.words[0], re.IGNORECASE):
        command.words[:1] = assigned.groups()
    one, two = (" ".join(command.words[:length]).lower() for length in (1, 2))
    name = two if two in table else one
    if name not in table:
        is_group = any(known.startswith(f"{one} ") for known in table)
        unknown = two if is_group else one
        raise BadLine(
            command.line,
            f"{quoted(unknown)} is not a command that firmhand runs",
            suggestion(unknown[:40], table) or "Take it out, if the script can do without it.",
        )
    del command.words[: 1 if name == one else 2]
    parsed = table[name](command)
    if command.words:
        raise command.refusal(f"has {quoted(command.rest())} left over")
    return parsed if isinstance(parsed, list) else [parsed]


def _check_totals(script: list[Step]) -> None:
    waited_ms = instructions = 0
    for step in script:
        action = step.action
        waited_ms += action.ms if isinstance(action, steps.Sleep | steps.WaitHalt) else 0
        instructions += action.count if isinstance(action, steps.SingleStep) else 0
        if waited_ms > MAX_WAIT_S * 1000:
            raise BadLine(step.line, f"a script may wait at most {MAX_WAIT_S} s in all")
        if instructions > MAX_INSTRUCTIONS:
            raise BadLine(step.line, f"a script may step at most {MAX_INSTRUCTIONS:,} instructions")


def _refuse_other_languages(text: str, name: str) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        for start, language, next_step in _OTHER_LANGUAGES:
            if re.match(start, line.strip()):
                raise _bad(
                    f"Line {number} of {name}: {quoted(line.strip())} shows that it is {language}, "
                    "not a command file for J-Link Commander or OpenOCD.",
                    next_step,
                )


def _check_size(length: int, name: str) -> None:
    if length > MAX_SCRIPT_BYTES:
        raise _bad(f"A script may have at most {MAX_SCRIPT_BYTES >> 20} MiB, and {name} has more.")


def _bad(seen: str, next_step: str = "") -> FirmhandError:
    return FirmhandError("bad_script", seen, next_step)
