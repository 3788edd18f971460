"""`firmhand pack search|install|list`. The work needs pyOCD, so a child process does it."""

import json
import re
import subprocess
import sys
from typing import Any

import click

from firmhand.cli.options import JSON, common
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable
from firmhand.model.typing_slips import typed_path

_URL = re.compile(r"https?://(\[[0-9a-f:]+\]|[\w.-]+)(:\d{1,5})?(/\S*)?", re.I)


def _url(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text and not _URL.fullmatch(text):
        raise click.BadParameter("it must be an http or https address, with no password.")
    return text


_INDEX = click.Option(
    ["--index"],
    envvar="FIRMHAND_PACK_INDEX",
    show_envvar=True,
    metavar="URL",
    callback=_url,
    help="A mirror's index.pidx, in place of the public one.",
)
_UPDATE = click.Option(["--update"], is_flag=True, help="Read the index again, even if recent.")


@click.group()
def pack() -> None:
    """Find and install CMSIS packs, which let more chips be flashed. pyOCD shares them."""


@pack.command(params=[JSON, _INDEX, _UPDATE])
@click.argument("part")
def search(part: str, index: str | None, update: bool) -> None:
    """Show the packs that have PART: a part number, or a piece of one."""
    _run_with_index("search", part, index, update)


@pack.command(params=[JSON, _INDEX, _UPDATE])
@click.argument("part", metavar="PART|FILE")
def install(part: str, index: str | None, update: bool) -> None:
    """Install the pack for a part number, a pack by its name, or a .pack file."""
    path = common().folder / typed_path(part)
    if path.is_file() or part.lower().endswith((".pack", ".pdsc", ".zip")) or {*part} & {*"/\\"}:
        _run("install_file", str(path))
    else:
        _run_with_index("install", part, index, update)


@pack.command("list", params=[JSON])
def list_installed() -> None:
    """Show the installed packs."""
    _run("installed")


def _run_with_index(command: str, part: str, index: str | None, update: bool) -> None:
    if not any(letter.isalnum() for letter in part):
        raise click.UsageError("Give a part number, such as STM32F103C8.")
    if sys.stderr.isatty():
        click.echo("Asking the index; its first download takes a few minutes.", err=True)
    _run(command, part, index, update)


def _run(*request: Any) -> None:
    child = [sys.executable, "-P", "-m", "firmhand.drivers.packs.commands", json.dumps(request)]
    done = subprocess.run(child, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2]
        raise FirmhandError(
            "driver_failed",
            f"The pack manager failed: {printable(last)}",
            "`firmhand pack list` shows what is installed.",
            changed="The outcome is unknown.",
        )
    answer = json.loads(done.stdout)
    if "error" in answer:
        raise FirmhandError.from_json(answer["error"])
    text = "\n".join(map(printable, answer.pop("lines")))
    click.echo(json.dumps({"ok": True, **answer}, indent=1) if common().as_json else text)
