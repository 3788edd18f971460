"""A case is a correct program, and the edit that breaks it. They are listed in cases/."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

GROUPS = ("crashes", "hangs", "bootloader", "rtos", "linux", "signals")


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    symptom: str  # in its owner's words
    cause: str
    says: Sequence[str]  # the cause is named once the answers have matched all of these patterns
    program: str = "thermostat"
    board: str = "stm32f103"
    optimise: str = "-Og"
    bug: Sequence = ()  # [file, old, new]
    both: Sequence = ()  # edits that the twin has too
    is_crash: bool = False
    # What the symptom alone would lead one to call, in order.
    calls: Sequence = (["diagnose", {}],)
    after_s: float = 0.4  # of the board's time, before the first call
    sim: dict = field(default_factory=dict)  # options of the simulator
    # How else the bug differs from its twin.
    injection: dict = field(default_factory=dict)
    current_limit_a: float | None = None
    kernel_arguments: str = ""
    project_has_the_fix: bool = False
    # Behind a bootloader, the project may not have its ELF.
    has_bootloader_elf: bool = True
    last_words: str = ""  # of a Linux board's boot

    @property
    def calls_allowed(self):
        return 1 if self.is_crash else 3

    def twin(self):
        return replace(
            self,
            bug=(),
            injection={},
            current_limit_a=None,
            kernel_arguments="",
            last_words=self.last_words and "login:",
        )


def all_cases():
    cases = {}
    for group in GROUPS:
        tables = tomllib.loads((Path(__file__).parent / f"cases/{group}.toml").read_text("utf-8"))
        shared = tables.pop("defaults", {})
        cases |= {name: Case(name, group, **shared | table) for name, table in tables.items()}
    return cases
