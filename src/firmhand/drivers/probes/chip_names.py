"""Match a part number, as printed on a chip or in a schematic, to a back end's target names."""

import difflib
import operator
import re
from collections.abc import Collection

from firmhand.model.chips import hint_for, plain_name
from firmhand.model.memory import Span
from firmhand.model.probe import ChipMatch

_LISTED = 12
# After the line (stm32f103) come pins (c) and flash size (8), then only package and grade (t6).
_ST_STYLE_LINE = re.compile(r"(?:stm32|py32|gd32|apm32|air32)(?:w(?:ba?|l)\d\w|[a-z]\w{3})")
_KNOWN_LINE = re.compile(
    r"stm32(c0\d1|f0[3-9]\d|f10[0-7]|f2[01][57]|f3[0-9]\d|f4[0-7]\d|f7[2-7]\d|g[04][3-9a-c]\d"
    r"|h[57][02-7abrs]\d|l[0145][0-9apqrs]\d|u[05][0-9a-g]\d|wb[0-5a]\w|wl[35e]\d)|py32f0[0-7]\w"
)
# Puya puts a pinout's digit between pins and flash size, and its packs write x for both.
_PUYA_PART = re.compile(r"(py32[a-z]\d{3}[abc]?)[a-z]\d([0-9a-f])(?:[a-z]\d.*)?")
_ST_FLASH_START = 0x0800_0000
_ST_FLASH_KIB = dict(
    zip(
        "3468bzcdefghij",
        (8, 16, 32, 64, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 4096),
        strict=True,
    )
)
_LINES_WITH_GAPS = ("stm32h7", "stm32g4")  # between the banks of their smaller parts
_FAMILY = re.compile(r"[a-z]+\d{2,}(?:[a-z]\d{2,})?")


def _same_die(part: str, target: str) -> bool:
    """True where both names give the same line and flash size, in ST's scheme and its copies."""
    line = _ST_STYLE_LINE.match(part)
    if not line or not target.startswith(line[0]):
        return False
    ours, theirs = part[line.end() :], target[line.end() :]
    if len(ours) < 2 or len(theirs) < 2:
        return False
    pins_agree = "x" in (ours[0], theirs[0]) or ours[0] == theirs[0]
    return pins_agree and ours[1] == theirs[1] != "x"


def match_exactly(name: str, targets: Collection[str]) -> str | None:
    return _exact(plain_name(name), {plain_name(target): target for target in sorted(targets)})


def _exact(part: str, plain: dict[str, str]) -> str | None:
    if part in plain:
        return plain[part]
    if (hint := hint_for(part)) and plain_name(hint.name) in plain:
        return plain[plain_name(hint.name)]
    if puya := _PUYA_PART.fullmatch(part):
        return plain.get(f"{puya[1]}x{puya[2]}")
    same = [key for key in plain if _same_die(part, key)]
    return plain[max(same, key=lambda key: sum(map(operator.eq, part, key)))] if same else None


def flash_start(name: str) -> int | None:
    return _ST_FLASH_START if _ST_STYLE_LINE.match(plain_name(name)) else None


def flash_by_name(name: str) -> Span | None:
    """The main flash, where the part number tells its size."""
    part = plain_name(name)
    line = _ST_STYLE_LINE.match(part)
    if not line or not part.startswith(("stm32", "gd32", "apm32")):
        return None
    pins, size = tuple(part[line.end() :].ljust(2)[:2])
    kib = _ST_FLASH_KIB.get(size)
    if not kib or not pins.isalpha() or part.startswith(_LINES_WITH_GAPS):
        return None
    return Span.at(_ST_FLASH_START, kib * 1024)


def match_chip(name: str, targets: Collection[str]) -> ChipMatch:
    part = plain_name(name)
    plain = {plain_name(target): target for target in sorted(targets)}
    if not part:
        return ChipMatch(None, [], [] if name else list(plain.values()))  # "" is like them all
    exact = _exact(part, plain)
    family = _ST_STYLE_LINE.match(part) or _FAMILY.match(part)
    near = [
        target
        for key, target in plain.items()
        if family and key.startswith(family[0]) and target != exact
    ]
    alike = [key for key in plain if part in key] or difflib.get_close_matches(part, plain, 5, 0.7)
    similar = [plain[key] for key in alike if plain[key] not in (exact, *near)]
    return ChipMatch(exact, near[:_LISTED], similar[:_LISTED], bool(_KNOWN_LINE.match(part)))
