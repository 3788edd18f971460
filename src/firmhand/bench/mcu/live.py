"""A live target as analysis sees it, asking the probe for each thing only once."""

from collections.abc import Iterable, Iterator

from firmhand.firmware.peripherals.naming import svd_of
from firmhand.formats.svd import Device
from firmhand.model.errors import Unreadable
from firmhand.model.memory import ADDRESS_SPACE, Span, is_device, merged
from firmhand.model.probe import Core
from firmhand.model.target import (
    ARMV8M_REGISTERS,
    FPU_REGISTERS,
    GENERAL_REGISTERS,
    SPECIAL_REGISTERS,
    Memory,
    read_word,
)

# A block is what fits the smallest packet of a probe. Blocks start afresh in each page, so that
# none reaches over the end of a memory.
_BLOCK, _PAGE = 60, 1024
_DSCSR = 0xE000EE08
_IN_SECURE_STATE = 1 << 16
_REGISTER_GROUPS = ((*GENERAL_REGISTERS, *SPECIAL_REGISTERS), ARMV8M_REGISTERS, FPU_REGISTERS)


class CachedMemory:
    """For one look at a target. Devices are never cached or read ahead."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._blocks: dict[Span, bytes] = {}

    def read(self, address: int, length: int) -> bytes:
        wanted = Span.at(address, length)
        if address < 0 or wanted.end > ADDRESS_SPACE:
            raise Unreadable(address % ADDRESS_SPACE, "it runs off the end of the address space")
        if is_device(address) or is_device(wanted.end - 1):
            return self._memory.read(address, length)
        blocks = list(_blocks_under(wanted))
        try:
            self._fetch(block for block in blocks if block not in self._blocks)
        except Unreadable as error:
            if error.address in wanted:
                raise
            return self._memory.read(address, length)  # only the bytes around it are bad
        data = b"".join(self._blocks[block] for block in blocks)
        return data[address % _PAGE % _BLOCK :][:length]

    def svd(self) -> Device | None:
        return svd_of(self._memory)

    def forget_memory(self) -> None:
        self._blocks.clear()

    def _fetch(self, blocks: Iterable[Span]) -> None:
        for span in merged(blocks):
            data = self._memory.read(span.start, span.length)
            for block in _blocks_under(span):
                self._blocks[block] = data[block.start - span.start : block.end - span.start]


def _blocks_under(span: Span) -> Iterator[Span]:
    start = span.start - span.start % _PAGE % _BLOCK
    while start < span.end:
        end = start + min(_BLOCK, _PAGE - start % _PAGE)
        yield Span(start, end)
        start = end


class LiveStop(CachedMemory):
    """A `Stopped` for a halted core."""

    def __init__(self, core: Core, present: frozenset[str]) -> None:
        super().__init__(core)
        self._core = core
        self._present = present
        self._registers: dict[str, int] = {}

    def register(self, name: str) -> int | None:
        if name in ("msplim", "psplim"):
            return self.register(f"{name}_{self._security_state()}")
        if name not in self._registers and (name in self._present or name == "dhcsr"):
            group = next((each for each in _REGISTER_GROUPS if name in each), _REGISTER_GROUPS[0])
            self._registers |= self._core.read_registers([n for n in group if n in self._present])
        return self._registers.get(name)

    def _security_state(self) -> str:
        if "msp_s" not in self._present:
            return "ns"
        return "s" if read_word(self, _DSCSR) & _IN_SECURE_STATE else "ns"
