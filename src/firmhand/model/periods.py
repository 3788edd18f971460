"""Lengths of time as people type them."""

import re

_UNITS_S = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_period_s(text: str) -> int:
    if not (period := re.fullmatch(r"(\d{1,6}) ?([smhd]?)", text.strip().lower())):
        raise ValueError("must be a number and a unit, such as 30s, 15m, 8h or 7d")
    return int(period[1]) * _UNITS_S[period[2]]
