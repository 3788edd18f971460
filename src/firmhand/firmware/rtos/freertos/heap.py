"""The kernel's allocators. heap_4 and heap_5 keep their free blocks in address order."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from firmhand.firmware.rtos.freertos.variables import Variables, number
from firmhand.firmware.rtos.look import MAX_WALKS
from firmhand.firmware.rtos.model import Heap, HeapAudit
from firmhand.firmware.values import Value
from firmhand.model.errors import Unreadable
from firmhand.model.memory import Span

MAX_BLOCKS = 2048
_FREE_BYTES, _NEXT_FREE_BYTE = "xFreeBytesRemaining", "xNextFreeByte"
_ALIGNMENT = 8
_ALLOCATED = 1 << 31


class _Damaged(Exception):
    pass


class Allocator:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables

    def audit(self, *, every_block: bool) -> HeapAudit | None:
        """A running core may be allocating, so damage counts once it is met three times running."""
        met: list[str] = []
        for _ in range(MAX_WALKS):
            self._variables.look.again()
            found = self._audit(every_block)
            if found is None or found.heap.damage is None:
                return found
            if met[-2:] == [found.heap.damage] * 2:
                return found
            met.append(found.heap.damage)
        assert found
        return HeapAudit(replace(found.heap, damage=None), {})

    def size_of(self, allocation: int) -> int | None:
        """It may be a few bytes more than was asked for."""
        if not self._find("pxEnd") or not self._arena or allocation not in self._arena:
            return None
        with suppress(Unreadable):
            following, size = self._header(allocation - self._header_bytes)
            if not following and self._header_bytes < size - _ALLOCATED <= self._arena.length:
                return size - _ALLOCATED - self._header_bytes
        return None

    def _find(self, name: str) -> Value | None:
        return self._variables.find(name, _FREE_BYTES) if self._has_counter else None

    def _number(self, name: str) -> int | None:
        found = self._find(name)
        return int(found) if found else None

    @cached_property
    def _has_counter(self) -> bool:
        return self._variables.find(_FREE_BYTES, _FREE_BYTES) is not None

    @cached_property
    def _arena(self) -> Span | None:
        """heap_5 has none: it is given its regions at run time."""
        symbols = self._variables.scope.program.symbols_named("ucHeap")
        is_own = not self._variables.scope.program.symbols_named("vPortDefineHeapRegions")
        return symbols[0].span if len(symbols) == 1 and symbols[0].size and is_own else None

    @cached_property
    def _start(self) -> Value:
        start = self._find("xStart")
        assert start
        return start

    @property
    def _header_bytes(self) -> int:
        return _aligned(self._start.size)

    def _header(self, address: int) -> tuple[int, int]:
        return self._fields(self._variables.whole(self._start.type, address))

    def _fields(self, header: Value) -> tuple[int, int]:
        """The next free block and the size. configENABLE_HEAP_PROTECTOR scrambles the first."""
        canary = self._number("xHeapCanary") or 0
        return number(header, "pxNextFreeBlock") ^ canary, number(header, "xBlockSize")

    def _audit(self, every_block: bool) -> HeapAudit | None:
        size = self._arena.length if self._arena else None
        free, end = self._number(_FREE_BYTES), self._number("pxEnd")
        if free is None:  # heap_1 only counts what it has given out
            used = self._variables.number(_NEXT_FREE_BYTE, _NEXT_FREE_BYTE)
            if used is None or size is None:
                return None
            return HeapAudit(Heap(size - _ALIGNMENT - used, size_bytes=size), {})
        if end == 0:  # nothing has been allocated yet
            return HeapAudit(Heap(size, size_bytes=size), {}) if size else None
        heap = Heap(free, self._number("xMinimumEverFreeBytesRemaining"), size)
        if end is None or not self._find("xStart"):
            return HeapAudit(heap, {})
        # The allocator suspends the scheduler while its sums are wrong.
        is_at_rest = not self._variables.number("uxSchedulerSuspended")
        try:
            blocks = self._allocations(end, is_at_rest) if every_block else {}
            sizes = self._free_sizes(end, free if is_at_rest else None)
        except _Damaged as damage:
            return HeapAudit(replace(heap, damage=str(damage)), {})
        if sizes is not None:
            heap = replace(heap, largest_free_bytes=max(0, max(sizes) - self._header_bytes))
        return HeapAudit(heap, blocks)

    def _free_sizes(self, end: int, total: int | None) -> list[int] | None:
        """None where the list is too long to follow."""
        bounds = Span(self._arena.start if self._arena else 1, end + 1)
        address, _ = self._fields(self._start)
        link, sizes = "the free list starts at", [0]
        while address != end:
            if address % _ALIGNMENT or address not in bounds:
                raise _Damaged(f"{link} 0x{address:08x}, where no free block can be")
            try:
                following, size = self._header(address)
            except Unreadable:
                raise _Damaged(f"{link} 0x{address:08x}, which cannot be read") from None
            if size % _ALIGNMENT or address + size > end:
                raise _Damaged(f"the free block at 0x{address:08x} has the size 0x{size:08x}")
            if len(sizes) > MAX_BLOCKS:
                return None
            sizes.append(size)
            link = f"the free block at 0x{address:08x} links to"
            bounds = Span(address + (size if total is not None and size else 1), end + 1)
            address = following
        if total is not None and sum(sizes) != total:
            raise _Damaged(f"the free list holds {sum(sizes):,} bytes, but {total:,} are counted")
        return sizes

    def _allocations(self, end: int, is_at_rest: bool) -> dict[int, int]:
        """Every block begins where the last one ends, so an overrun shows in the next header."""
        blocks: dict[int, int] = {}
        if self._arena is None:
            return blocks
        if end not in self._arena:
            raise _Damaged(f"its end marker, pxEnd, is 0x{end:08x}, outside ucHeap")
        address, before = _aligned(self._arena.start), ""
        for _ in range(MAX_BLOCKS):
            if address == end:
                break
            following, marked_size = self._header(address)
            size, is_allocated = marked_size % _ALLOCATED, marked_size >= _ALLOCATED
            is_linked = following and (is_allocated or following not in self._arena)
            if not size or size % _ALIGNMENT or address + size > end or (is_linked and is_at_rest):
                raise _Damaged(
                    f"the block header at 0x{address:08x} has been overwritten "
                    f"(link 0x{following:08x}, size 0x{marked_size:08x}){before}"
                )
            before = ""
            if is_allocated:
                start, length = address + self._header_bytes, size - self._header_bytes
                blocks[start] = length
                before = f", right after the {length:,} bytes allocated at 0x{start:08x}"
            address += size
        return blocks


def _aligned(address: int) -> int:
    return address + -address % _ALIGNMENT
