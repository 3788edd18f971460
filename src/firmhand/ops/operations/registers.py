"""read_registers"""

from dataclasses import dataclass
from typing import Annotated, Literal

from firmhand.model.effects import Effect
from firmhand.model.target import GENERAL_REGISTERS, SPECIAL_REGISTERS
from firmhand.ops.arguments import Commas, doc
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Subject


@dataclass(frozen=True)
class Registers(Result):
    registers: dict[str, int]
    notes: list[str]

    def text(self) -> str:
        cells = [f"{name:>9} 0x{value:08x}" for name, value in self.registers.items()]
        rows = ["".join(cells[start : start + 4]).strip() for start in range(0, len(cells), 4)]
        return "\n".join([*(" ".join(row.split()) for row in rows), *self.notes])


@operation(Effect.READ)
def read_registers(
    subject: Subject,
    groups: Annotated[list[Literal["core"]] | None, Commas, doc("Default core.")] = None,
) -> Registers:
    """Read the registers of a halted core."""
    stop = subject.stopped()
    values = {name: stop.register(name) for name in (*GENERAL_REGISTERS, *SPECIAL_REGISTERS)}
    return Registers({name: value for name, value in values.items() if value is not None}, [])
