"""uVision's XML files, which never have a document type."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from firmhand.model.decoding import decoded_xml
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable
from firmhand.model.typing_slips import no_file

MAX_FILE_BYTES = 16 << 20


class _WithoutEntities(ElementTree.TreeBuilder):
    def doctype(self, name: str, public: str, system: str) -> None:
        raise ValueError("it has a DOCTYPE, whose entities could expand without bound")


def bad_project(path: Path, problem: str, next_step: str = "") -> FirmhandError:
    return FirmhandError(
        "bad_project",
        printable(f"{path.name} {problem}."),
        next_step or "Open it in uVision and save it again.",
    )


def read_xml(path: Path, root_tag: str) -> Element:
    if not path.is_file():
        raise no_file(path, str(path), '`discover` with kind="projects" lists the Keil projects.')
    if path.stat().st_size > MAX_FILE_BYTES:
        raise bad_project(path, f"is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    parser = ElementTree.XMLParser(target=_WithoutEntities())
    try:
        root = ElementTree.fromstring(decoded_xml(path.read_bytes()), parser)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise bad_project(path, f"is not the XML that uVision writes: {error}") from None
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
