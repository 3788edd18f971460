"""How to get from a function's registers to its caller's, whichever table or analysis said so."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

CALLEE_SAVED = tuple(f"r{number}" for number in range(4, 12))


class OnStack(NamedTuple):
    offset: int  # from the canonical frame address


class InRegister(NamedTuple):
    name: str


Rule = OnStack | InRegister | None  # None: the caller's value is lost


@dataclass(frozen=True)
class FrameRules:
    """The canonical frame address (CFA) is the stack pointer as it was before the call.

    The rule for "lr" finds the return address. A register without a rule is unchanged.
    """

    cfa_register: str = "sp"
    cfa_offset: int = 0
    saved: Mapping[str, Rule] = field(default_factory=dict)


UNTOUCHED = FrameRules()  # true at the first instruction of every function
