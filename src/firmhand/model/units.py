"""Quantities as engineers type and read them: "500 mA", "1.5MHz"."""

import math
import re

from firmhand.model.text import printable

_PREFIXES = {"p": -12, "n": -9, "µ": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9}
_TYPED_PREFIXES = _PREFIXES | {"u": -6, "μ": -6, "K": 3, "g": 9}
_SPELLINGS = {"Hz": ("hz", "sa/s", "s/s", "sps"), "Ω": ("ω", "ohms", "ohm"), "s": ("sec", "s")}
_UNSCALED = ("", "%", "dB", "dBm", "°", "°C")
_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))(?:[eE]([-+]?\d{1,3}))?\s*(.*)", re.DOTALL)


def parse_quantity(text: str, unit: str) -> float:
    """In `unit`, which the text may leave out. Raises ValueError with a clause that says why."""
    found = _QUANTITY.fullmatch(text.strip())
    prefix = found[3] if found else ""
    for spelling in _SPELLINGS.get(unit, (unit.lower(),)):
        if spelling and prefix.lower().endswith(spelling):
            prefix = prefix[: -len(spelling)]
            break
    if unit == "Hz" and prefix == "m" and not text.strip().endswith("mHz"):
        prefix = "M"  # nobody who types 1mhz or 1m for a rate means a thousandth
    if found and prefix in (("",) if unit in _UNSCALED else _TYPED_PREFIXES):
        value = float(f"{found[1]}e{int(found[2] or 0) + _TYPED_PREFIXES[prefix]}")
        if math.isfinite(value):
            return value
    example = f'of {unit}, such as 1.5 or "1.5 {"" if unit in _UNSCALED else "m"}{unit}"'
    raise ValueError(f'"{printable(text[:40])}" is not a number {example if unit else ""}'.strip())


def show(value: float, unit: str, digits: int = 4) -> str:
    rounded = float(f"{value:.{digits}g}")
    if unit in _UNSCALED or rounded == 0 or not math.isfinite(rounded):
        return f"{rounded + 0:g}{'' if unit in ('', '%', '°') else ' '}{unit}"
    exponent = min(max(math.floor(math.log10(abs(rounded)) / 3) * 3, -12), 9)
    prefix = next(name for name, power in _PREFIXES.items() if power == exponent)
    return f"{rounded / 10**exponent:.{max(digits, 3)}g} {prefix}{unit}"
