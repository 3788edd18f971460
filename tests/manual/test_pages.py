"""Every link, command and TOML block of the manual, against the real files, CLI and parser."""

import re
import tomllib

import click
import pytest

from firmhand.cli import operations as operation_commands
from firmhand.cli.main import main
from firmhand.client.catalogue import operations
from firmhand.config.loading import ProjectFiles
from firmhand.drivers.instruments.scpi.catalogue import load_dialect
from firmhand.model.errors import FirmhandError
from firmhand.model.old_names import OLD_NAMES
from firmhand.ops.operations import every_operation
from tests.manual.pages import (
    PAGES,
    ROOT,
    blocks,
    mentioned_commands,
    prose_of,
    shown_commands,
    text_of,
)

every_page = pytest.mark.parametrize("page", PAGES)
OTHER_PROGRAMS_TABLES = {"mcp_servers", "tool", "project"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", prose_of(page))
    return [target.partition("#")[::2] for target in targets if "://" not in target]


@every_page
def test_its_links_lead_somewhere(page):
    for file, anchor in links(page):
        path = (PAGES[page].parent / file).resolve() if file else PAGES[page]
        assert path.exists(), file
        assert not anchor or anchor in anchors(path.stem), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    assert {ROOT / file for file, _ in links("README")} >= {*PAGES.values()} - {PAGES["README"]}


def named_command(words):
    """The command that the words name, with its parents' contexts and the words left for it."""
    command, parent = main, None
    while isinstance(command, click.Group) and words:
        parent = command.make_context("firmhand", list(words), parent)
        at = next(at for at, word in enumerate(words) if not word.startswith("-"))
        _, command, words = command.resolve_command(parent, words[at:])
    return command, parent, words


def check(words):
    """Parses it as the CLI and then the operation would, and runs nothing."""
    command, parent, rest = named_command(words)
    context = command.make_context("firmhand", rest, parent)
    if command.name.replace("-", "_") in operations():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                operation_commands,
                "_call",
                lambda name, given: every_operation()[name].parse(given),
            )
            command.invoke(context)


def check_mention(words):
    """A sentence may name a command alone, or with PLACEHOLDERS for its values."""
    command, _, rest = named_command(words)
    if rest and not any(word.isupper() and word.isalpha() for word in rest):
        check(words)
    known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
    assert {word for word in rest if word.startswith("--")} <= known, words


@every_page
def test_its_commands_are_accepted(page):
    for words in shown_commands(page):
        check(words)
    for words in mentioned_commands(page):
        check_mention(words)


@pytest.mark.parametrize(
    "typed",
    [
        "diagnoze",
        "reset --into nowhere",
        "halt --now",
        "sim --board pdp11",
        "pack add x",
        "evaluate",
    ],
)
def test_a_wrong_command_would_be_noticed(typed):
    with pytest.raises((click.UsageError, FirmhandError)):
        check(typed.split())


@every_page
def test_its_toml_is_accepted(page, tmp_path):
    for block in blocks(page, "toml"):
        keys = tomllib.loads(block).keys()
        if "models" in keys:
            (tmp_path / "dialect.toml").write_text(block, "utf-8")
            assert load_dialect(tmp_path / "dialect.toml").models
        elif not keys & OTHER_PROGRAMS_TABLES:
            config = ProjectFiles(tmp_path, block).parse()
            assert config.boards or config.instruments


def test_the_old_tools_that_are_named_get_the_answer_that_is_promised():
    rows = re.findall(r"^\| (`.*?) \| (.*) \|$", text_of("coming-from"), re.MULTILINE)
    named = [(old, new) for olds, new in rows for old in re.findall(r"`(\w+)`", olds)]
    checked = [(old, new) for old, new in named if old in OLD_NAMES and "`" in new]
    assert len(checked) > 40
    for old, new in checked:
        if old not in ("update_config", "reload_config", "read_core_register"):
            assert f"`{re.search(r'[a-z_]+', OLD_NAMES[old])[0]}`" in new, old
