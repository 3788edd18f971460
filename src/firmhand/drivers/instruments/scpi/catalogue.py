"""Reads dialect files, and finds the one that fits an instrument's identity."""

import hashlib
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from firmhand.drivers.instruments.scpi.consistency import check_consistency
from firmhand.drivers.instruments.scpi.dialect import FORMAT, Dialect, Model, Table
from firmhand.model.bounds import Unusable, read_bounded
from firmhand.model.errors import FirmhandError
from firmhand.model.shipped import shipped
from firmhand.model.text import in_quotes, printable, suggestion
from firmhand.model.toml_text import toml_document, toml_text

SHIPPED = Path(__file__).with_name("dialects")
MAX_FILE_BYTES = 256 * 1024


def load_dialect(path: Path) -> Dialect:
    try:
        document = toml_document(toml_text(read_bounded(path, MAX_FILE_BYTES)))
    except Unusable as problem:
        raise _bad(path, f"It {problem}.") from None
    except OSError as error:
        raise _bad(path, f"It cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise _bad(path, f"{error}.") from None
    if isinstance(version := document.get("format"), int) and version > FORMAT:
        raise _bad(path, f"It has format {version}, which needs a newer firmhand.")
    try:
        dialect = Dialect.model_validate(document)
        check_consistency(dialect)
    except ValidationError as error:
        sentences = dict.fromkeys(_sentence(problem) for problem in error.errors()[:5])
        raise _bad(path, " ".join(sentences)) from None
    except ValueError as error:
        raise _bad(path, f"{error}.") from None
    return dialect


def choose_dialect(
    identity: str, named: Path | None, folders: list[Path]
) -> tuple[Dialect, Model] | None:
    """A user's broken file is an error: a shipped one must not quietly take its place."""
    if named:
        dialect = load_dialect(named)
        if model := _fitting(dialect, identity):
            return dialect, model
        if len(dialect.models) > 1:
            raise _bad(named, f"No `models.identity` in it matches {in_quotes(identity)}.")
        return dialect, dialect.models[0]
    for folder in [*folders, SHIPPED]:
        for path in sorted(folder.glob("[!.]*.[tT][oO][mM][lL]")):
            dialect = load_dialect(path)
            if model := _fitting(dialect, identity):
                return dialect, model
    return None


def own_digest(dialect: Dialect) -> str:
    """Empty for one that ships with firmhand."""
    if any(dialect == load_dialect(path) for path in SHIPPED.glob("*.toml")):
        return ""
    return hashlib.sha256(dialect.model_dump_json().encode()).hexdigest()[:8]


def _fitting(dialect: Dialect, identity: str) -> Model | None:
    compact = re.sub(r"\s*,\s*", ",", identity)
    for model in dialect.models:
        if any(re.search(model.identity, text, re.IGNORECASE) for text in (identity, compact)):
            return model
    return None


def _keys(table: type[Table]) -> set[str]:
    return set(table.model_fields).union(*(_keys(kind) for kind in table.__subclasses__()))


def _sentence(problem: Any) -> str:
    key = ".".join(p for p in problem["loc"] if isinstance(p, str) and "[" not in p)[:80]
    if problem["type"] == "extra_forbidden":
        typed = str(problem["loc"][-1])
        return f"Unknown key `{key}`. {suggestion(typed, _keys(Table) - {typed})}".strip()
    if problem["type"] == "missing":
        return f"The key `{key}` is required."
    if problem["type"] in ("model_type", "dict_type"):
        return f"`{key}` must be a table of keys and values."
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return f"`{key}` {message}." if key else f"{message}."


def _bad(path: Path, problem: str) -> FirmhandError:
    return FirmhandError(
        "bad_dialect",
        printable(f"{path.name}: {problem}"),
        f"Correct {path}; {shipped('docs/dialects.md')} describes the format.",
    )
