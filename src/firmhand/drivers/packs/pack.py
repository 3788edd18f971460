"""A CMSIS pack as a zip file, a folder or a lone description. Nothing is ever unpacked to disk."""

import io
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast
from xml.etree.ElementTree import Element, ElementTree

from pyocd.target.pack.cmsis_pack import CmsisPackDescription

from firmhand.formats.xml_reader import parse_xml
from firmhand.formats.zip_reader import Archive
from firmhand.model.bounds import Unusable, check_count, read_bounded
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable

MAX_DESCRIPTION_BYTES = 16 << 20
MAX_MEMBER_BYTES = 64 << 20
MAX_DEVICE_ENTRIES = 250_000  # the largest vendors' packs have some tens of thousands
MAX_DEVICE_MEMORIES = 128  # pyOCD compares each with all the others


class _Description(CmsisPackDescription):
    """pyOCD's reading of a tree that we have parsed, in which each device copies its family."""

    def __init__(self, pack: "Pack", root: Element) -> None:
        super().__init__(cast(Any, pack), io.BytesIO(b"<package/>"))
        self._pdsc = ElementTree(root)
        self._entries = 0
        for family in root.iter("family"):
            self._parse_devices(family)

    def _extract_families(self) -> list[str]:
        """pyOCD's first step for each device."""
        levels = self._state_stack
        check_count(
            sum(len(each.memories) for each in levels),
            MAX_DEVICE_MEMORIES,
            "memories in one device",
        )
        lists = (part for each in levels for part in vars(each).values() if isinstance(part, list))
        self._entries += 1 + sum(map(len, lists))
        check_count(
            self._entries, MAX_DEVICE_ENTRIES, "devices, memories, algorithms and sequences"
        )
        return super()._extract_families()


class Pack:
    """Takes the place of pyOCD's CmsisPack, which reads any path and any size."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.pack_path = str(path)
        self._is_zip = path.is_file() and path.suffix.lower() != ".pdsc"
        self._folder = path if path.is_dir() else path.parent
        self._description_name = self._find_description()
        self.description = self._read(self._description_name, MAX_DESCRIPTION_BYTES).lstrip()
        with self._explained():
            root = parse_xml(self.description)
        if root.tag != "package":
            raise self.bad("is XML, but not a pack's description")
        release = root.find("releases/release")
        self.vendor, self.name = (root.findtext(tag, "").strip() for tag in ("vendor", "name"))
        self.version = "" if release is None else release.get("version", "").strip()
        try:
            described = _Description(self, root)
        except Unusable as problem:
            raise self.bad(str(problem)) from None
        except KeyError as error:
            raise self.bad(f"describes a device without its {error} attribute") from None
        except ValueError:
            raise self.bad("describes a device without its 'Dname' attribute") from None
        self.devices: dict[str, Any] = {each.part_number: each for each in described.devices}

    def __str__(self) -> str:
        return printable(f"{self.vendor}.{self.name} {self.version}".strip())

    def bad(self, problem: str) -> FirmhandError:
        return FirmhandError(
            "bad_pack",
            printable(f"{self.path.name} {problem}."),
            "A pack is a .pack file, its unpacked folder, or the .pdsc in that folder. "
            "`firmhand pack install PART` fetches one.",
        )

    def get_file(self, name: str) -> IO[bytes]:
        """Named as the description names it. Raises FileNotFoundError, as pyOCD expects."""
        beside = posixpath.dirname(self._description_name)
        inside = posixpath.normpath(posixpath.join(beside, name.replace("\\", "/")))
        if inside.startswith(("/", "../")) or ":" in inside:
            raise self.bad(f"names a file outside itself: {name}")
        return io.BytesIO(self._read(inside, MAX_MEMBER_BYTES))

    def _find_description(self) -> str:
        if self._is_zip:
            with self._explained(), self.path.open("rb") as stream:
                names = [each.replace("\\", "/") for each in Archive(stream).sizes]
        elif self.path.is_dir():
            with self._explained():
                found = (*self.path.glob("*"), *self.path.glob("*/*"))
                names = [each.relative_to(self.path).as_posix() for each in found]
        elif self.path.is_file():
            return self.path.name
        else:
            raise self.bad(f"is not in {self.path.parent}")
        names = [
            name
            for name in names
            if name.lower().endswith(".pdsc") and not posixpath.basename(name).startswith(".")
        ]
        if not names:
            raise self.bad("holds no .pdsc file")
        depth = min(name.count("/") for name in names)
        first, *others = sorted(name for name in names if name.count("/") == depth)
        if others:
            raise self.bad(f"holds several descriptions, {first} and {others[0]}: name one")
        return first

    def _read(self, name: str, limit: int) -> bytes:
        """In any letter case, because packs are made on Windows."""
        with self._explained():
            return self._from_zip(name, limit) if self._is_zip else self._from_folder(name, limit)

    def _from_zip(self, name: str, limit: int) -> bytes:
        with self.path.open("rb") as stream:
            archive = Archive(stream)
            for member in archive.sizes:
                if member.replace("\\", "/").lower() == name.lower():
                    return archive.read(member, limit)
        raise FileNotFoundError(name)

    def _from_folder(self, name: str, limit: int) -> bytes:
        path = self._folder
        for part in name.split("/"):
            alike = (each for each in path.glob("*") if each.name.lower() == part.lower())
            path = path / part if (path / part).exists() else next(alike, path / part)
        if not path.is_file():
            raise FileNotFoundError(name)
        if path != self.path and not path.resolve().is_relative_to(self._folder.resolve()):
            raise self.bad(f"links to a file outside itself: {name}")
        try:
            return read_bounded(path, limit)
        except Unusable as problem:
            raise Unusable(f"holds {name}, which {problem}") from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except Unusable as problem:
            raise self.bad(str(problem)) from None
        except OSError as error:
            raise self.bad(f"cannot be read: {error.strerror}") from None
