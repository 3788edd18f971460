"""uVision's XML files."""

from pathlib import Path
from xml.etree.ElementTree import Element

from firmhand.formats.xml_reader import parse_xml
from firmhand.model.bounds import Unusable, read_bounded
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable
from firmhand.model.typing_slips import no_file

MAX_FILE_BYTES = 16 << 20


def bad_project(path: Path, problem: str, next_step: str = "") -> FirmhandError:
    return FirmhandError(
        "bad_project",
        printable(f"{path.name} {problem}."),
        next_step or "Open it in uVision and save it again.",
    )


def read_xml(path: Path, root_tag: str) -> Element:
    if not path.is_file():
        raise no_file(path, str(path), '`discover` with kind="projects" lists the Keil projects.')
    try:
        root = parse_xml(read_bounded(path, MAX_FILE_BYTES))
    except Unusable as problem:
        raise bad_project(path, str(problem)) from None
    if root.tag != root_tag:
        raise bad_project(path, f"holds <{root.tag[:40]}>, where uVision writes <{root_tag}>")
    return root


def text_of(element: Element, path: str) -> str:
    if "\ufffd" in (text := (element.findtext(path) or "").strip()):
        raise FirmhandError(
            "bad_project",
            printable(f"The Keil project's {path} is not in the file's encoding: {text[:80]}."),
            "Save the project as UTF-8.",
        )
    return text
