"""Write all that is derived from the operations and the support matrix: ./dev generate"""

import itertools
import json
import re
from pathlib import Path

from firmhand.client.wire import CATALOGUE
from firmhand.ops.descriptions import describe
from firmhand.ops.operations import MODULES_FILE, every_operation
from firmhand.ops.support import SUPPORT_FILE
from tools.typed_api import typed_api

REFERENCE = Path(__file__).resolve().parents[1] / "docs" / "operations.md"
SUPPORT = REFERENCE.with_name("support.md")
INTRODUCTION = """\
# Operations

<!-- Written by `./dev generate` from the operations' definitions. -->

Each operation is an MCP tool (`read_memory`), a command (`firmhand read-memory --at 0x20000000`)
and a [Python method](python.md). A number may be given as text, such as `"0x9000"`, and an
unknown argument is refused. [Safety](safety.md) explains the effects.
"""


def kind_of(field):
    if field["type"] == "array":
        return f"list of {kind_of(field['items'])}"
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    return field["type"] if isinstance(field["type"], str) else field["type"][0]


def section(description):
    schema = description["schema"]
    usage = "".join(f" [{name.upper()}]" for name in description["positional"])
    lines = [
        f"## {description['name']}",
        "",
        description["description"].replace("|", "\\|"),
        "",
        f"Effect: {description['effect']}. {'No MCP tool. ' if description.get('cli_only') else ''}"
        f"Command: `firmhand {description['name'].replace('_', '-')}{usage}`",
    ]
    if schema["properties"]:
        lines += ["", "| Argument | Type | Meaning |", "|---|---|---|"]
    for name, field in schema["properties"].items():
        required = "Required. " if name in schema.get("required", ()) else ""
        meaning = f"{required}{field.get('description', '')}".replace("|", "\\|")
        lines.append(f"| `{name}` | {kind_of(field)} | {meaning} |")
    return "\n".join(lines) + "\n"


def support_matrix():
    """Each table row, and each paragraph, as one line of plain text."""
    page = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", SUPPORT.read_text("utf-8"))
    introduction, *parts = page.split("\n## ")
    sections = {}
    for part in parts:
        name, *blocks = part.strip().split("\n\n")
        sections[name] = [line for block in blocks for line in lines_of(block)]
    return {"summary": " ".join(introduction.split("\n\n")[1].split()), "sections": sections}


def lines_of(block):
    if not block.startswith("|"):
        return [" ".join(block.split())]
    heads, _, *rows = (re.split(r"\s*\|\s*", line)[1:-1] for line in block.splitlines())
    for above, row in itertools.pairwise(rows):  # a query may show a row without its neighbours
        row[:] = [
            re.sub("^the same", a.partition(". ")[0], c) for a, c in zip(above, row, strict=True)
        ]
    return [
        f"{row[0]}. " + "; ".join(f"{h}: {c}" for h, c in zip(heads[1:], row[1:], strict=True) if c)
        for row in rows
    ]


def generated():
    operations = dict(sorted(every_operation().items()))
    descriptions = [describe(each) for each in operations.values()]
    modules = {name: each.function.__module__ for name, each in operations.items()}
    return {
        CATALOGUE: json.dumps(descriptions, indent=1) + "\n",
        MODULES_FILE: json.dumps(modules, indent=1) + "\n",
        SUPPORT_FILE: json.dumps(support_matrix(), indent=1) + "\n",
        REFERENCE: "\n".join([INTRODUCTION, *map(section, descriptions)]),
        **typed_api(descriptions),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, "utf-8", newline="\n")
