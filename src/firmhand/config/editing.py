"""Change one table of the project file, keeping the comments and layout of the rest."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Item, Table

from firmhand.config.project import ProjectConfig, parse
from firmhand.config.reading import invalid, parse_toml, read_text
from firmhand.config.saved_text import as_saved, replace_content
from firmhand.model.errors import FirmhandError

_OURS = "# init: "


def update_entry(path: Path, table: str, name: str, settings: Mapping[str, Any]) -> None:
    """An empty string removes its key. Nothing is written unless the result is valid."""
    text = with_entry(read_text(path), path, table, name, settings)
    replace_content(path, as_saved(path, text))


def with_entry(
    text: str,
    path: Path,
    table: str,
    name: str,
    settings: Mapping[str, Any],
    comments: Mapping[str, str] | None = None,
) -> str:
    document = tomlkit.parse(text)
    if table not in document:
        document[table] = tomlkit.table(is_super_table=True)
    entries: Any = document[table]
    if name not in entries:
        entries[name] = {}
        # Where other tables lie between the entries, `entries` now holds only a copy of it.
        document = tomlkit.parse(tomlkit.dumps(document))
        entries = document[table]
    entry: Any = entries[name]
    for key, value in settings.items():
        if value == "":
            entry.pop(key, None)
            continue
        if isinstance(value, dict):
            _update_table(entry, key, value)
        else:
            entry[key] = value
        if isinstance(entry, Table):
            _comment(entry.item(key), comments.get(key) if comments else None)
    text = tomlkit.dumps(document)
    try:
        parse(ProjectConfig, text, path)
    except FirmhandError as error:
        raise FirmhandError("bad_argument", error.seen.removeprefix(f"{path.name}: ")) from None
    saved = parse_toml(text, path)[table].get(name, {})
    if any(saved.get(key, "") != value for key, value in settings.items()):
        raise invalid(path, f"Its layout cannot be kept: put all of [{table}.{name}] together.")
    return text


def as_toml(value: Any) -> str:
    """On one line, as the file would have it."""
    if isinstance(value, dict):
        (table := tomlkit.inline_table()).update(value)
        return table.as_string()
    return str(tomlkit.item(value).as_string())


def _comment(item: Any, text: str | None) -> None:
    """The user's comment stays. Ours was about the former value."""
    if isinstance(item, Item) and (item.trivia.comment or _OURS).startswith(_OURS):
        item.trivia.comment_ws, item.trivia.comment = ("  ", _OURS + text) if text else ("", "")


def _update_table(entry: Any, key: str, content: Mapping[str, Any]) -> None:
    """One that is there keeps its form, inline or under a heading, and its comments."""
    if key not in entry:
        entry[key] = tomlkit.inline_table()
    table = entry[key]
    for name, value in content.items():
        if table.get(name) != value:
            table[name] = value
    for name in table.keys() - content.keys():
        del table[name]
