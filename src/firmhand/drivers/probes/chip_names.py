"""Match a part number, as printed on a chip or in a schematic, to a back end's target names."""

import difflib
import re
from collections.abc import Collection

from firmhand.model.probe import ChipMatch

_LISTED = 12
# After the line (stm32f103) come pins (c) and flash size (8), then only package and grade (t6).
_ST_STYLE_LINE = re.compile(r"(?:stm32|py32|gd32|apm32|air32)(?:w[bl]\d\w|[a-z]\w{3})")
_KNOWN_LINE = re.compile(
    r"stm32(c0\d1|f0[3-9]\d|f10[0-7]|f2[01][57]|f3[0-9]\d|f4[0-7]\d|f7[2-7]\d|g[04][3-9a-c]\d"
    r"|h[57][02-7abrs]\d|l[0145][0-9apqrs]\d|u[05][0-9a-g]\d|wb[0-5a]\w|wl[35e]\d)|py32f0[0-7]\w"
)
_FAMILY = re.compile(r"[a-z]+\d{2,}(?:[a-z]\d{2,})?")


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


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


def match_chip(name: str, targets: Collection[str]) -> ChipMatch:
    part = _plain(name)
    plain = {_plain(target): target for target in sorted(targets)}
    if not part:
        return ChipMatch(None, [], [])
    exact = plain.get(part) or next(
        (target for key, target in plain.items() if _same_die(part, key)), None
    )
    family = _ST_STYLE_LINE.match(part) or _FAMILY.match(part)
    near = [
        target
        for key, target in plain.items()
        if family and key.startswith(family[0]) and target != exact
    ]
    alike = [key for key in plain if part in key] or difflib.get_close_matches(part, plain, 5, 0.7)
    similar = [plain[key] for key in alike if plain[key] not in (exact, *near)]
    return ChipMatch(exact, near[:_LISTED], similar[:_LISTED], bool(_KNOWN_LINE.match(part)))
