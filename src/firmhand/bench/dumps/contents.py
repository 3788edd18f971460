"""Which memory a dump saves, and the reading of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from firmhand.bench.dumps.store import SavedMemory
from firmhand.bench.identified import Identified
from firmhand.firmware import cycles, mpu, scb, unwind
from firmhand.firmware.faults import explain_fault
from firmhand.firmware.peripherals import Peripherals
from firmhand.firmware.program import Program
from firmhand.firmware.thumb.code import EXTERNAL_MEMORY
from firmhand.formats.svd import Device
from firmhand.model.errors import Unreadable
from firmhand.model.memory import (
    ADDRESS_SPACE,
    DEVICE_SPACE,
    MemoryMap,
    Segment,
    Span,
    merged,
    outside,
)
from firmhand.model.target import Memory, Stopped

MAX_AREA_BYTES = 16 << 20  # more is a frame buffer or a file system, and would take many minutes
_MAX_UNKNOWN_FLASH_BYTES = 2 << 20
_RAM_BANK_BYTES = 1 << 20
_STEP_BYTES = 4096
_STACK_BYTES_BELOW, _STACK_BYTES_ABOVE = 256, 4096
_CODE_BYTES_AROUND = 256
_VECTOR_TABLE_BYTES = 1024
_STACK_POINTERS = ("msp", "psp", "msp_s", "psp_s", "msp_ns", "psp_ns")
_ICTR, _NVIC_PRIORITIES = 0xE000E004, 0xE000E400
_NVIC_BIT_ARRAYS = range(0xE000E100, 0xE000E380, 0x80)  # enabled, pending and active
# Elsewhere a peripheral whose clock is off answers with zeros or a fault.
_STALLING_FAMILIES = ("mimxrt", "lpc18", "lpc43", "lpc5", "rp2", "efm32", "efr32", "cy8c", "max32")


def may_stall(chip: str, device: Device) -> bool:
    """Whether reading a peripheral whose clock is off can hang the bus, and the firmware too."""
    return any(name.lower().startswith(_STALLING_FAMILIES) for name in (chip, device.name))


def register_spans(memory: Memory) -> list[Span]:
    """The core's own registers that a dump saves. None of them changes by being read.

    That rules out SYST_CSR, DHCSR and DWT_FUNCTION, which each clear a flag.
    """
    interrupt_words = ((scb.word_or_none(memory, _ICTR) or 0) & 0xF) + 1
    return [
        Span.at(cycles.DWT_CTRL, 0x1C),
        Span.at(_ICTR, 8),  # and ACTLR
        Span.at(0xE000E014, 12),  # SysTick's reload, current and calibration values
        *(Span.at(array, 4 * interrupt_words) for array in _NVIC_BIT_ARRAYS),
        Span.at(_NVIC_PRIORITIES, 32 * interrupt_words),
        Span.at(scb.SCB, 0x40),
        Span.at(0xE000ED88, 8),  # CPACR and NSACR
        Span(mpu.MPU_TYPE, mpu.MPU_RBAR + 8),
        Span.at(mpu.MPU_MAIR, 8),
        Span.at(scb.SFSR, 8),
        Span.at(cycles.DEMCR, 4),
        Span.at(scb.FPCCR, 0x18),  # to MVFR2
    ]


class Collector:
    """A `Stopped` that keeps whatever is read through it, and asks for nothing twice."""

    def __init__(self, memory: Memory, stop: Stopped | None) -> None:
        self.too_large: list[Span] = []
        self._memory, self._stop = memory, stop
        self._pieces: list[Segment] = []

    @property
    def segments(self) -> list[Segment]:
        saved = self._saved()
        return [Segment(span.start, saved.read(span.start, span.length)) for span in self._spans()]

    def register(self, name: str) -> int | None:
        return self._stop.register(name) if self._stop else None

    def read(self, address: int, length: int) -> bytes:
        if address >= 0 and address + length <= ADDRESS_SPACE:
            for part in Span.at(address, length).without(self._spans()):
                self._pieces.append(Segment(part.start, self._memory.read(part.start, part.length)))
        return self._saved().read(address, length)

    def save_registers(self, spans: Sequence[Span]) -> None:
        """A core may refuse those that it lacks."""
        for span in spans:
            try:
                self.read(span.start, span.length)
            except Unreadable:
                for address in range(span.start, span.end, 4):
                    scb.word_or_none(self, address)

    def save_peripherals(self, device: Device, progress: Callable[[float], None]) -> None:
        """Every register that a read leaves as it is."""
        peripherals, found = Peripherals(device, self._memory), []
        for done, peripheral in enumerate(device.peripherals):
            progress(done / len(device.peripherals))
            found += peripherals.gather(peripheral).segments
        end = 0  # peripherals may share registers
        for segment in sorted(outside(found, self._spans()), key=lambda segment: segment.start):
            self._pieces += outside([segment], [Span(0, end)])
            end = max(end, segment.span.end)

    def save_memory(self, spans: Sequence[Span], progress: Callable[[float], None]) -> None:
        """As much of them as is really there, and never a peripheral."""
        self.too_large += [span for span in spans if span.length > MAX_AREA_BYTES]
        plain = [
            part
            for span in merged(span for span in spans if 0 < span.length <= MAX_AREA_BYTES)
            for part in Span(max(span.start, 0), span.end).without(DEVICE_SPACE)
        ]
        steps = [step for span in plain for step in _steps(span)]
        is_in_hole = False
        for done, step in enumerate(steps):
            progress(done / len(steps))
            try:
                if is_in_hole:  # one word fails sooner than a block does
                    self.read(step.start, min(4, step.length))
                self.read(step.start, step.length)
                is_in_hole = False
            except Unreadable as error:
                is_in_hole = True
                with suppress(Unreadable):
                    self.read(step.start, max(0, error.address - step.start))

    def _spans(self) -> list[Span]:
        return merged(piece.span for piece in self._pieces)

    def _saved(self) -> SavedMemory:
        return SavedMemory(self._pieces, MemoryMap(), "it lies outside the address space")


def collect(
    saved: Collector, firmware: Identified, memory_map: MemoryMap, progress: Callable[[float], None]
) -> None:
    saved.save_registers(register_spans(saved))
    program = firmware.program_as_built
    ram = list(_ram(saved, program, memory_map))
    ram += list(_other_stacks(saved, ram))
    images = [segment.span for elf in program.files for segment in elf.load_segments]
    vectors = Span.at(scb.Scb.read(saved).vtor & ~0x7F, _VECTOR_TABLE_BYTES)
    saved.save_memory([*ram, *images, vectors], progress)
    firmware.confirm_whole(saved)
    if firmware.warning or not program.files:  # so that the right ELF can be checked later
        saved.save_memory(list(_internal_flash(memory_map)), progress)
    if saved.register("pc") is not None:
        # Whatever else these read, such as a stack in unlisted RAM, is then in the dump too.
        fault = explain_fault(saved, firmware.program, memory_map)
        frames = [
            *unwind.backtrace(saved, firmware.program).frames,
            *(fault.frames if fault else ()),
        ]
        code = {frame.pc for frame in frames if frame.pc is not None}
        around = [Span(pc - _CODE_BYTES_AROUND, pc + _CODE_BYTES_AROUND) for pc in code]
        saved.save_memory(around, progress)


def _ram(memory: Memory, program: Program, memory_map: MemoryMap) -> Iterator[Span]:
    """External RAM counts only where the ELF uses it: before its set-up it can stall the bus."""
    listed = [region.span for region in memory_map.of_kind("ram")]
    yield from (span for span in listed if span.start < EXTERNAL_MEMORY)
    used = [s.span for elf in program.files for s in elf.sections if s.is_allocated]
    yield from used
    top = scb.Scb.read(memory).vector(memory, 0)
    if top and top < EXTERNAL_MEMORY and not any(top - 1 in span for span in listed):
        # The heap and the main stack often have no section, and lie between the data and the top.
        bank = Span((top - 1) & -_RAM_BANK_BYTES, top)
        yield Span(min((s.start for s in used if s.start in bank), default=bank.start), top)


def _other_stacks(stop: Stopped, ram: Sequence[Span]) -> Iterator[Span]:
    for pointer in filter(None, map(stop.register, _STACK_POINTERS)):
        # One that has never been used holds anything at all.
        is_credible = pointer < EXTERNAL_MEMORY or pointer == stop.register("sp")
        if is_credible and not any(pointer - 1 in span for span in ram):
            yield Span(pointer - _STACK_BYTES_BELOW, pointer + _STACK_BYTES_ABOVE)


def _internal_flash(memory_map: MemoryMap) -> Iterator[Span]:
    for region in memory_map.of_kind("flash"):
        if region.alias_of is None and region.span.start < EXTERNAL_MEMORY:
            yield Span.at(region.span.start, min(region.span.length, _MAX_UNKNOWN_FLASH_BYTES))


def _steps(span: Span) -> Iterator[Span]:
    for start in range(span.start & -_STEP_BYTES, span.end, _STEP_BYTES):
        yield Span(max(start, span.start), min(start + _STEP_BYTES, span.end))
