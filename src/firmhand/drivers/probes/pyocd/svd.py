"""Find a chip's SVD in its pack, among pyOCD's own files, or in the installed packs."""

import inspect
import re
from collections.abc import Callable, Iterator
from importlib import resources
from typing import Any

from pyocd.debug.svd.loader import BUILTIN_SVD_DATA_PATH
from pyocd.target.builtin import BUILTIN_TARGETS

from firmhand.drivers.probes import chip_names
from firmhand.drivers.probes.pyocd import targets
from firmhand.formats.svd.files import MAX_SVD_BYTES
from firmhand.formats.zip_reader import Archive
from firmhand.model.probe import GENERIC_CHIP, SvdFile
from firmhand.model.text import printable

_ST_FILE = re.compile(r"(stm32\w{4})x*\.svd")  # in which x stands for any digit


def find_svd(chip: str) -> SvdFile | None:
    """The part's own, or else that of another part in its line."""
    definition = targets.definition_of(chip)
    if definition and definition.device and (found := _of_device(definition.device)):
        return found
    built_in = chip_names.match_chip(chip, BUILTIN_TARGETS)
    if built_in.exact == GENERIC_CHIP:
        return None
    if built_in.exact and (found := _of_target(built_in.exact)):
        return found
    devices = targets.installed()
    packed = chip_names.match_chip(chip, devices)
    for name in filter(None, (packed.exact, *packed.near)):
        if found := _of_device(devices[name][1]):
            return found
    return next(filter(None, map(_of_target, built_in.near)), None) or _of_line(chip.lower())


def _of_device(device: Any) -> SvdFile | None:
    if stream := device.svd:
        return SvdFile(f"the pack's SVD for {printable(device.part_number)}", stream.read())
    return None


def _of_target(name: str) -> SvdFile | None:
    # Only a target's constructor names its file, and running that would take a second session,
    # which pyOCD would then hold for the current one.
    constructors = (vars(each).get("__init__") for each in BUILTIN_TARGETS[name].__mro__)
    mentioned = [c for f in constructors if inspect.isfunction(f) for c in f.__code__.co_consts]
    return _from_bundle(lambda names: (each for each in mentioned if each in names))


def _of_line(chip: str) -> SvdFile | None:
    def fits(name: str) -> bool:
        line = _ST_FILE.fullmatch(name.lower())
        return bool(line and re.match(line[1].replace("x", r"\d"), chip))

    return _from_bundle(lambda names: filter(fits, names))


def _from_bundle(choose: Callable[[list[str]], Iterator[str]]) -> SvdFile | None:
    path = resources.files("pyocd") / BUILTIN_SVD_DATA_PATH
    with path.open("rb") as stream:
        bundle = Archive(stream)
        name = next(choose(list(bundle.sizes)), None)
        return SvdFile(name, bundle.read(name, MAX_SVD_BYTES)) if name else None
