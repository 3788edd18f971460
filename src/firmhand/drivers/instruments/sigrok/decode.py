"""Ask sigrok-cli what its protocol decoders take, and run them."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from firmhand.drivers.instruments.sigrok.program import Ran, run_sigrok
from firmhand.formats.captures.capture import Capture
from firmhand.formats.captures.decoders import Annotation, Decoder, Option, Stage
from firmhand.formats.captures.sigrok import write_sr
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.text import clipped, printable, suggestion

_DESCRIBE_S = 30.0
_ANNOTATION = re.compile(r"^(\d+)-(\d+) [\w-]+: (.*?)\r?$", re.MULTILINE)
_OPTION = re.compile(r"(\w+): .*?\((?:([^()]*|'.*'), )?default (.*)\)")
_VALUE = re.compile(r"'([^']*)'|([^\s,']+)")
_described: dict[str, Decoder] = {}


def describe(name: str) -> Decoder:
    if name not in _described:
        _described[name] = _describe(name)
    return _described[name]


def _describe(name: str) -> Decoder:
    deadline = Deadline(_DESCRIBE_S)
    shown = ""
    if re.fullmatch(r"\w{1,60}", name, re.ASCII):
        shown = run_sigrok(["-P", name, "--show"], deadline).text
    if "Annotation classes:" not in shown:
        listed = run_sigrok(["-L"], deadline).text.partition("protocol decoders:")[2]
        raise FirmhandError(
            "bad_argument",
            f"sigrok has no decoder `{printable(clipped(name, 40))}`.",
            suggestion(name, re.findall(r"^  (\w+)", listed, re.MULTILINE))
            or "`sigrok-cli -L` lists them; uart, i2c and spi are the commonest.",
        )
    sections: dict[str, list[str]] = {}
    items: list[str] = []
    for line in shown.partition("Documentation:")[0].splitlines():
        if line.startswith("- "):
            items.append(line[2:])
        else:
            items = sections[line.rstrip(":")] = []

    def names(section: str) -> tuple[str, ...]:
        return tuple(re.split("[ :]", item)[0] for item in sections.get(section, []))

    rows = zip(names("Annotation rows"), sections.get("Annotation rows", []), strict=True)
    options = filter(None, map(_OPTION.fullmatch, sections.get("Options", [])))
    return Decoder(
        name,
        names("Possible decoder input IDs"),
        names("Possible decoder output IDs"),
        names("Required channels"),
        names("Optional channels"),
        {found[1]: _option(found[2] or "", found[3]) for found in options},
        names("Annotation classes"),
        {row: tuple(item.rpartition(": ")[2].split(", ")) for row, item in rows},
    )


def _option(choices: str, default: str) -> Option:
    values = tuple(text or number for text, number in _VALUE.findall(choices))
    return Option(default.strip("'"), default.startswith("'"), values)


def annotate(
    capture: Capture,
    stages: Sequence[Stage],
    classes: Sequence[str],
    folder: Path,
    deadline: Deadline,
) -> list[Annotation]:
    """Those of the last stage, in samples. No name or value may hold a colon or a comma."""
    stack = ",".join(
        ":".join(
            [stage.decoder.name, *map("=".join, [*stage.channels.items(), *stage.options.items()])]
        )
        for stage in stages
    )
    wanted = f"{stages[-1].decoder.name}={':'.join(classes)}"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="decoding-", dir=folder) as scratch:
        write_sr(capture, Path(scratch, "lines.sr"))
        arguments = ["-i", "lines.sr", "-P", stack, "-A", wanted, "--protocol-decoder-samplenum"]
        ran = run_sigrok(arguments, deadline, Path(scratch))
    _check(ran, stages[-1].decoder.name)
    return [Annotation(int(at[1]), int(at[2]), at[3]) for at in _ANNOTATION.finditer(ran.text)]


def _check(ran: Ran, name: str) -> None:
    """A decoder that raises leaves a part of the answer, and may leave the status at 0."""
    complaints = [line for line in ran.errors if line.startswith(("srd:", "cli:"))]
    if complaints or ran.status:
        said = (complaints or ran.errors or [f"it ended with status {ran.status}"])[0]
        raise FirmhandError(
            "decode_failed",
            f"sigrok's {name} decoder failed: {said.removeprefix('srd: ').rstrip('.')}.",
            f"Check the channels and options against `sigrok-cli -P {name} --show`.",
        )
