"""The files that a script reads and writes."""

import filecmp
from pathlib import Path, PureWindowsPath

from firmhand.formats.images import MAX_IMAGE_BYTES, Image, read_image
from firmhand.formats.scripts.steps import ImageFile
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment
from firmhand.model.text import printable
from firmhand.model.typing_slips import typed_path, why_missing
from firmhand.ops.arguments import bad_argument
from firmhand.ops.call import Call


class Files:
    def __init__(self, call: Call, script_folder: Path | None) -> None:
        self.call = call
        self._script_folder = script_folder
        self._saved: dict[Path, int] = {}  # by earlier steps, with their lengths
        self._images: dict[ImageFile, Image] = {}
        self.paths: dict[ImageFile, Path] = {}  # of those images

    def start_over(self) -> None:
        """For another pass through the script."""
        self._saved.clear()

    def shown(self, path: Path) -> str:
        return printable(self.call.shown(path))

    def to_save(self, text: str, length: int) -> Path:
        path = self.call.path(text)
        if _is_foreign(text) or not path.is_relative_to(self.call.bench.project):
            outside = printable(text if _is_foreign(text) else str(path))
            raise bad_argument(f"{outside} is outside the project.", "Name a file under it.")
        if path.exists() or path in self._saved:
            why = "exists already" if path.exists() else "is saved by an earlier step"
            raise bad_argument(f"{self.shown(path)} {why}.", "Name a new file.")
        if blocking := [each for each in path.parents if each.is_file() or each in self._saved]:
            raise bad_argument(f"{self.shown(blocking[0])} is a file, not a folder.")
        self._saved[path] = length
        return path

    def is_to_come(self, file: ImageFile) -> bool:
        return self.call.path(file.path) in self._saved

    def expected_image(self, file: ImageFile) -> Image:
        """Read once, so that what is flashed is what was authorised.

        A file that an earlier step is to save has its length, but not yet its content.
        """
        if self.is_to_come(file):
            path = self.call.path(file.path)
            return Image(self.shown(path), (Segment(file.address, bytes(self._saved[path])),))
        if file not in self._images:
            if sum(image.size for image in self._images.values()) > MAX_IMAGE_BYTES:
                raise bad_argument(f"A script may read at most {MAX_IMAGE_BYTES >> 20} MiB.")
            self.paths[file] = self._find(file.path)
            self._images[file] = self._read(self.paths[file], file)
        return self._images[file]

    def image(self, file: ImageFile) -> Image:
        """When its step runs."""
        if file in self._images:
            return self._images[file]
        return self._binary(self.call.path(file.path), file.address)

    def _binary(self, path: Path, address: int) -> Image:
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise bad_argument(f"{self.shown(path)} is larger than {MAX_IMAGE_BYTES >> 20} MiB.")
        return Image(self.shown(path), (Segment(address, path.read_bytes()),))

    def _read(self, path: Path, file: ImageFile) -> Image:
        if file.is_bin:
            return self._binary(path, file.address)
        name = self.shown(path)
        if not file.moves or not file.address:
            return read_image(path, name, file.address, only_for_bin=True)
        unmoved = read_image(path, name, 0, only_for_bin=True).segments
        return Image(name, tuple(Segment(each.start + file.address, each.data) for each in unmoved))

    def _find(self, text: str) -> Path:
        """Both tools start from the working folder, which is often the script's own."""
        relative = typed_path(text)
        folders = filter(None, (self._script_folder, self.call.bench.project))
        places = [self.call.path(text), *((each / relative).resolve() for each in folders)]
        found = [place for place in dict.fromkeys(places) if place.is_file()]
        if not found:
            names = " or ".join(dict.fromkeys(map(self.shown, places)))
            raise FirmhandError(
                "file_not_found",
                f"{printable(text)} is a path on a Windows machine."
                if _is_foreign(text)
                else f"There is no file {names}.",
                next(filter(None, map(why_missing, places)), "")
                or "Build it, or correct the path in the script.",
            )
        for other in found[1:]:
            if not filecmp.cmp(found[0], other, shallow=False):
                raise FirmhandError(
                    "ambiguous_file",
                    f"It could mean {self.shown(found[0])} or {self.shown(other)}, which differ.",
                    "Remove the stale one, or give a fuller path in the script.",
                )
        return found[0]


def _is_foreign(text: str) -> bool:
    return bool(PureWindowsPath(text).drive) and not Path(text).is_absolute()
