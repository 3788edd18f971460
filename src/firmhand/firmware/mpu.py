"""The memory protection unit, after the Architecture Reference Manuals of ARMv6-M to ARMv8-M."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from firmhand.firmware.scb import Scb, word_or_none
from firmhand.model.bounds import byte_size
from firmhand.model.memory import Span
from firmhand.model.target import Memory, read_word

MPU_TYPE, MPU_CTRL, MPU_RNR, MPU_RBAR = range(0xE000ED90, 0xE000EDA0, 4)
MPU_MAIR = 0xE000EDC0
RawRegion = tuple[int, int]  # RBAR, and RASR or RLAR

_ENABLE, _IN_HARD_FAULT, _DEFAULT_MAP = 1, 2, 4
_SUBREGIONS = 8
_SMALLEST_DIVIDED_BYTES = 256
_V7_ACCESS = (
    "no access",
    "privileged read-write",
    "privileged read-write, unprivileged read-only",
    "read-write",
    "reserved access bits",
    "privileged read-only",
    "read-only",
    "read-only",
)
_V8_ACCESS = ("privileged read-write", "read-write", "privileged read-only", "read-only")
# By TEX, C and B.
_V7_TYPES = {
    0b000_00: "strongly ordered",
    0b000_01: "device",
    0b000_10: "normal, write-through",
    0b000_11: "normal, write-back",
    0b001_00: "normal, not cached",
    0b001_11: "normal, write-back with write-allocate",
    0b010_00: "device, not shareable",
}
_V7_POLICIES = ("not cached", "write-back with write-allocate", "write-through", "write-back")
_V8_DEVICES = ("nGnRnE", "nGnRE", "nGRE", "GRE")


@dataclass(frozen=True)
class MpuRegion:
    number: int
    span: Span
    access: str
    executable: bool
    memory_type: str
    left_out: list[Span]  # subregions that are switched off

    def __str__(self) -> str:
        where = f"{self.span} ({byte_size(self.span.length)})"
        if self.span.length <= 0:
            where = f"empty, since its limit is below its base 0x{self.span.start:08x}"
        runs = "executable" if self.executable else "never executed"
        holes = f"; except {', '.join(map(str, self.left_out))}" if self.left_out else ""
        return f"region {self.number}: {where}; {self.access}; {runs}; {self.memory_type}{holes}"


def region_count(memory: Memory) -> int:
    return (word_or_none(memory, MPU_TYPE) or 0) >> 8 & 0xFF


def describe_control(control: int) -> str:
    if not control & _ENABLE:
        return "off, so no region applies"
    outside = "only privileged code may go" if control & _DEFAULT_MAP else "every access faults"
    handlers = "on" if control & _IN_HARD_FAULT else "off"
    return f"on; outside its regions {outside}; {handlers} in HardFault and NMI"


def enabled_regions(memory: Memory, raw: Sequence[RawRegion]) -> list[MpuRegion]:
    enabled = [(number, *words) for number, words in enumerate(raw) if words[1] & _ENABLE]
    if not Scb.read(memory).is_armv8m:
        return [_v7_region(*each) for each in enabled]
    attributes = read_word(memory, MPU_MAIR) | read_word(memory, MPU_MAIR + 4) << 32
    return [_v8_region(number, rbar, rlar, attributes) for number, rbar, rlar in enabled]


def _v7_region(number: int, rbar: int, rasr: int) -> MpuRegion:
    size = 2 << (rasr >> 1 & 0x1F)
    span = Span.at(rbar & ~0x1F & -size, size)
    kind = (rasr >> 19 & 7) << 2 | rasr >> 16 & 3
    memory_type = _V7_TYPES.get(kind, "reserved memory type")
    if kind & 0b100_00:
        memory_type = _normal(_V7_POLICIES[kind & 3], _V7_POLICIES[kind >> 2 & 3])
    if rasr >> 18 & 1 and memory_type.startswith("normal"):
        memory_type += ", shareable"
    access, executable = _V7_ACCESS[rasr >> 24 & 7], not rasr >> 28 & 1
    left_out = list(span.without(_active_parts(span, rasr >> 8 & 0xFF)))
    return MpuRegion(number, span, access, executable, memory_type, left_out)


def _active_parts(span: Span, disabled: int) -> Iterator[Span]:
    size = span.length // _SUBREGIONS
    for index in range(_SUBREGIONS):
        if span.length < _SMALLEST_DIVIDED_BYTES or not disabled >> index & 1:
            yield Span.at(span.start + index * size, size)


def _v8_region(number: int, rbar: int, rlar: int, attributes: int) -> MpuRegion:
    attribute = attributes >> 8 * (rlar >> 1 & 7) & 0xFF
    outer, inner = attribute >> 4, attribute & 0xF
    memory_type = f"device {_V8_DEVICES[inner >> 2]}"
    if outer:
        memory_type = _normal(_v8_policy(inner), _v8_policy(outer))
        memory_type += ", shareable" if rbar >> 4 & 1 else ""
    span = Span(rbar & ~0x1F, (rlar | 0x1F) + 1)
    access = _V8_ACCESS[rbar >> 1 & 3]
    if rlar >> 4 & 1:  # PXN, of Armv8.1-M
        access += ", not executed by privileged code"
    return MpuRegion(number, span, access, not rbar & 1, memory_type, [])


def _v8_policy(bits: int) -> str:
    return "not cached" if bits == 0b0100 else "write-back" if bits & 0b0100 else "write-through"


def _normal(inner: str, outer: str) -> str:
    return f"normal, {inner}" if inner == outer else f"normal, inner {inner}, outer {outer}"
