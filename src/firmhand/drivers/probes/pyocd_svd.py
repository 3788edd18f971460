"""Find a chip's SVD among pyOCD's own files and the installed packs."""

import re
import zipfile
from importlib import resources
from typing import Any

from pyocd.core.session import Session
from pyocd.debug.svd.loader import BUILTIN_SVD_DATA_PATH
from pyocd.target import TARGET, normalise_target_type_name
from pyocd.target.pack.pack_target import ManagedPacks
from pyocd.tools.lists import StubProbe

from firmhand.drivers.probes import chip_names
from firmhand.model.probe import GENERIC_CHIP, SvdFile

_ST_FILE = re.compile(r"(stm32\w{4})x*\.svd")  # in which x stands for any digit


def find_svd(chip: str) -> SvdFile | None:
    """The part's own, or else that of another part in its line."""
    built_in = chip_names.match_chip(chip, TARGET)
    if built_in.exact == GENERIC_CHIP:
        return None
    if built_in.exact and (found := _of_target(built_in.exact)):
        return found
    devices = {
        normalise_target_type_name(device.part_number): device
        for device in ManagedPacks.get_installed_targets()
    }
    packed = chip_names.match_chip(chip, devices)
    for name in filter(None, (packed.exact, *packed.near)):
        if stream := devices[name].svd:
            return SvdFile(f"the pack's SVD for {devices[name].part_number}", stream.read())
    return next(filter(None, map(_of_target, built_in.near)), None) or _of_line(chip.lower())


def _of_target(name: str) -> SvdFile | None:
    # Only its constructor says which file a target has. `pyocd list` makes one in the same way.
    session: Any = Session(StubProbe(), no_config=True, target_override=name)
    svd = session.target._svd_location
    if svd is None or not isinstance(svd.filename, zipfile.ZipExtFile):
        return None
    return SvdFile(svd.filename.name, svd.filename.read())


def _of_line(chip: str) -> SvdFile | None:
    with (resources.files("pyocd") / BUILTIN_SVD_DATA_PATH).open("rb") as stream:
        bundle = zipfile.ZipFile(stream)
        for name in bundle.namelist():
            line = _ST_FILE.fullmatch(name.lower())
            if line and re.match(line[1].replace("x", r"\d"), chip):
                return SvdFile(name, bundle.read(name))
    return None
