"""Which chip a folder's files name. The surest kind of file that names any decides."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from firmhand.agents.setup.builds import Build
from firmhand.agents.setup.folder import Folder, text_of
from firmhand.agents.setup.toolchains import cargo_settings
from firmhand.model.chips import plain_name
from firmhand.model.toml_text import toml_document

Clue = tuple[str, Path]

NOT_CORTEX_M = re.compile(r"esp|atmega|attiny|atxmega|avr|ch32[vx]|gd32v|msp430|pic|stm8", re.I)
_PART = (
    r"(?:stm|gd|py|apm|at|air|hc|mm|n)32(?:[a-z]\d|w[bl])[0-9a-z]{2,9}|nrf5\d[0-9a-z]\d{2}"
    r"|rp2(?:040|350)|lpc\d[0-9a-z]{3,10}|(?:at)?sam[cdelrsv]\d[0-9a-z]{1,7}"
    r"|mimxrt\d{3,4}[0-9a-z]*|mk[a-z]?\d{2}[a-z]{1,2}\d{2,3}[0-9a-z]*|efm32[a-z]{2}\d[0-9a-z]+"
)
_IN_NAME = re.compile(rf"(?<![a-z0-9])({_PART})(?![a-z0-9])", re.I)
_DEFINE = re.compile(rf"(?:-D\s?|(?<![\w./-]))_*({_PART})(?:_+|_xx[a-z]{{2}})?(?![\w./-])", re.I)
_FAMILY = re.compile(r"[a-z]+32[a-z]{1,2}\d{0,2}x+", re.I)  # as in stm32f1xx_hal.c
# Nordic's AA is a part's full size, which is what its bare number means to pyOCD.
_SIZE_AA = re.compile(r"(?<=nrf5\d{4})[_-]?[a-z]{2}aa$", re.I)
_IOC_KEYS = ("Mcu.CPN", "ProjectManager.DeviceId", "Mcu.UserName")
_BUILD_FILES = ("makefile", "gnumakefile", "*.mk", "cmakelists.txt", "*.cmake")


def find_chips(folder: Folder, builds: list[Build]) -> dict[str, Path]:
    """Each with the file that names it. `builds` are those that are still in question."""
    return {_SIZE_AA.sub("", name): path for name, path in _named(folder, builds).items()}


def _named(folder: Folder, builds: list[Build]) -> dict[str, Path]:
    if len(builds) == 1 and builds[0].chip:
        return {builds[0].chip: builds[0].chip_source or builds[0].source}
    stated = [(each.chip, each.chip_source or each.source) for each in builds if each.chip]
    texts = {}
    for path in folder.named(*_BUILD_FILES):
        with folder.reading(path):
            texts[path] = re.sub(r"#.*", "", text_of(path))
    for clues in (
        [*stated, *_in_settings(folder)],
        _in_names(folder.named("*.ld", "*.icf", "*.sct"), texts.values()),
        [(name, path) for path, text in texts.items() for name in _parts(_DEFINE, text)],
        _in_names(folder.named("*startup_*"), texts.values()),
    ):
        if clues:
            return _distinct(
                _nearest(clues, builds[0].source.parent) if len(builds) == 1 else clues
            )
    return {}


def _in_settings(folder: Folder) -> Iterator[Clue]:
    for path in folder.named("*.ioc"):
        with folder.reading(path):
            values = dict(re.findall(r"^([\w.]+)\s*=\s*(\w+)\s*$", text_of(path), re.MULTILINE))
            yield from [(values[key], path) for key in _IOC_KEYS if key in values][:1]
    for path in folder.named("embed.toml"):
        with folder.reading(path):
            profiles = toml_document(text_of(path)).values()
            chips = (profile.get("general", {}).get("chip") for profile in profiles)
            yield from ((str(chip), path) for chip in chips if chip)
    for manifest in folder.named("cargo.toml"):
        with folder.reading(path := cargo_settings(manifest.parent)):
            for target in toml_document(text_of(path)).get("target", {}).values():
                runner = target.get("runner", "")
                line = runner if isinstance(runner, str) else " ".join(runner)
                yield from ((chip, path) for chip in re.findall(r"--chip[ =]+(\w+)", line))


def _parts(pattern: re.Pattern[str], text: str) -> list[str]:
    return [name for name in pattern.findall(text) if not _FAMILY.fullmatch(name)]


def _in_names(paths: list[Path], build_texts: Iterable[str]) -> list[Clue]:
    used = [path for path in paths if any(path.name in text for text in build_texts)]
    return [(name, path) for path in used or paths for name in _parts(_IN_NAME, path.stem)]


def _nearest(clues: list[Clue], place: Path) -> list[Clue]:
    """Those of the build's own project, where a folder holds several."""
    for around in (place, *place.parents):
        if inside := [clue for clue in clues if clue[1].is_relative_to(around)]:
            return inside
    return clues


def _distinct(clues: list[Clue]) -> dict[str, Path]:
    """A name that only says less than another, as STM32F103xB of STM32F103RBT6, is dropped."""
    chips: dict[str, Path] = {}
    for name, path in sorted(clues, key=lambda clue: -len(plain_name(clue[0]).replace("x", ""))):
        pattern = plain_name(name).replace("x", ".")
        if not any(re.match(pattern, plain_name(other)) for other in chips):
            chips[name] = path
    return chips
