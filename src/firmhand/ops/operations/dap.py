"""transfer_dap"""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from firmhand.bench.mcu.dap import Port
from firmhand.model.dap import Transfer
from firmhand.model.effects import Effect
from firmhand.model.groups import MCU
from firmhand.model.memory import ADDRESS_SPACE, Span
from firmhand.ops.arguments import Commas, doc
from firmhand.ops.call import Target
from firmhand.ops.mcu import dap_registers
from firmhand.ops.mcu.debug_port import debug_port, permit_on
from firmhand.ops.policy.request import Request
from firmhand.ops.registry import Result, operation

_MAX_TRANSFERS = 256


@dataclass(frozen=True)
class Access:
    register: str
    written: bool
    value: int
    meaning: str

    def __str__(self) -> str:
        sign = "<-" if self.written else "="
        return f"{self.register} {sign} 0x{self.value:08x}  {self.meaning}".rstrip()


@dataclass(frozen=True)
class Accesses(Result):
    done: list[Access]
    failure: str | None

    @property
    def ok(self) -> bool:
        return self.failure is None

    def text(self) -> str:
        return "\n".join([*filter(None, [self.failure]), *map(str, self.done)])


@operation(Effect.UNCHECKED, groups=MCU)
def transfer_dap(
    target: Target,
    transfers: Annotated[
        list[Annotated[str, Field(max_length=80)]],
        Commas,
        Field(min_length=1, max_length=_MAX_TRANSFERS),
        doc("As DPIDR, AP1.0xFC or AP0.TAR=0x20000000."),
    ],
) -> Accesses:
    """Read and write raw DP and AP registers, even on a locked chip."""
    wanted = [dap_registers.parse_transfer(text) for text in transfers]
    with debug_port(target) as port:
        # Before the user's own, since a later read would change what RDBUFF holds for them.
        mem_aps = {ap for ap in {each.ap for each in wanted} if _is_mem_ap(port, ap)}
        permit_on(target, port, _request(wanted, mem_aps))
        outcome = port.transfer(wanted)
    done = []
    for each, value in zip(wanted, outcome.values, strict=False):
        name, meaning = dap_registers.describe(each, value, of_mem_ap=each.ap in mem_aps)
        done.append(Access(name, each.value is not None, value, meaning))
    failure = outcome.failure and (
        f"Stopped at transfer {len(done) + 1} of {len(wanted)}, {_spelt(wanted[len(done)])}: "
        f"{outcome.failure}."
    )
    return Accesses(done, failure)


def _spelt(transfer: Transfer) -> str:
    name, _ = dap_registers.describe(transfer, 0, of_mem_ap=False)
    return name if transfer.value is None else f"{name}=0x{transfer.value:x}"


def _request(wanted: list[Transfer], mem_aps: set[int | None]) -> Request:
    action = f"make the raw debug transfers {', '.join(map(_spelt, wanted))}"
    writes = [each for each in wanted if each.ap is not None and each.value is not None]
    if all(each.ap in mem_aps and each.register in dap_registers.SET_UP for each in writes):
        return Request(Effect.UNCHECKED, action)
    return Request(
        Effect.UNCHECKED,
        f"{action} (a write to an AP can change any memory, or erase the chip)",
        (Span(0, ADDRESS_SPACE),),
        also=frozenset([Effect.CONTROL, Effect.WRITE, Effect.FLASH]),
    )


def _is_mem_ap(port: Port, ap: int | None) -> bool:
    if ap is None:
        return False
    return any(
        map(dap_registers.is_mem_ap, port.transfer([Transfer(ap, dap_registers.IDR)]).values)
    )
