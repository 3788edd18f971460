"""A QEMU machine behind the debug components.

QEMU has no halting debug, so breakpoints, watchpoints and vector catch become points in its GDB
stub. Pausing QEMU to use the stub stops its clocks too, so the firmware cannot tell.
"""

import contextlib
import socket
from collections.abc import Callable, Iterator

from firmhand.sim.architecture import (
    CFSR,
    LOCKUP_PC,
    PRIVATE_BUS,
    SYSTEM_CONTROL_SPACE,
    WFI,
    XPSR_EXCEPTION,
    HaltReason,
    Register,
    Vector,
    is_bkpt,
)
from firmhand.sim.boards import Board
from firmhand.sim.coresight.core_debug import VC_ANY_FAULT, VC_CORERESET
from firmhand.sim.coresight.dwt import Watchpoint
from firmhand.sim.errors import BusError
from firmhand.sim.listener import in_background
from firmhand.sim.machine import Machine
from firmhand.sim.qemu.bus import Bus
from firmhand.sim.qemu.core import Core
from firmhand.sim.qemu.monitor import Monitor
from firmhand.sim.qemu.pacing import INSTRUCTION_S, Pacer
from firmhand.sim.qemu.process import Channel, Process, start_qemu
from firmhand.sim.qemu.stub import Point, PointKind, Stop, Stub

_FAULT_VECTORS = [vector for vector in Vector if Vector.HARD_FAULT <= vector <= Vector.SECURE_FAULT]


class QemuMachine(Machine):
    def __init__(self, board: Board, process: Process) -> None:
        super().__init__(board)
        self._uart = process.sockets["uart"]
        self._monitor = Monitor(Channel(process, "qmp"), process.folder)
        self._stub = Stub(Channel(process, "gdb"))
        self._bus = Bus(Channel(process, "qtest"), self._monitor.regions())
        self._core = Core(board, self._stub, self._monitor, self._bus)
        self._has_secure_bank = board.core.architecture >= 8
        self._patched: set[int] = set()
        """Where the debugger has written what may be a BKPT, which would fault in QEMU."""
        self._going = False
        self._resumed_on_point = False
        self._pacer = Pacer()
        self._stub.write(board.boot_address, b"\xff" * board.flash_bytes)

    def advance(self) -> float | None:
        self._note_firmware_resets(wait_for_news=False)
        if self._going and not self._pacer.burst_left_s:
            self._stop()
            self._pacer.end_burst(self._monitor.instructions(), sleeping=self._stub.is_sleeping())
        self._start()
        if not self.running:
            return None
        return self._pacer.burst_left_s if self._going else self._pacer.rest_left_s

    def resume(self) -> None:
        self._pacer.restart()
        # The point that stands for a vector catch would fire again, though no vector is fetched.
        pc = self._core.read_register(Register.PC)
        self._resumed_on_point = Point(PointKind.BREAK, pc) in self._points()
        super().resume()

    def step(self) -> None:
        pc = self._core.read_register(Register.PC)
        self._core.forget()
        self._stub.set_points(self._points())
        if self._is_breakpoint(pc):
            self.halt(HaltReason.BREAKPOINT)
            return
        if self._halfword(pc) == WFI:
            self._core.write_register(Register.PC, pc + 2)
        elif not self._would_lock_up():
            stop = self._stub.step(interrupts=not self.debug.masks_interrupts)
            if stop.watched_address is not None:
                self._finish_watched_access(stop.watched_address)
        self.halt(HaltReason.REQUEST)

    def halt(self, reason: HaltReason) -> None:
        super().halt(reason)
        self._core.wake()

    def is_sleeping(self) -> bool:
        with self._paused():
            self._note_firmware_resets(wait_for_news=False)
            return self._stub.is_sleeping()

    def cycles(self) -> int:
        return self._monitor.instructions()

    def time_s(self) -> float:
        return self.cycles() * INSTRUCTION_S

    def read(self, address: int, size: int) -> int:
        if self._has_secure_bank and address in SYSTEM_CONTROL_SPACE:
            with self._paused():
                return self._core.read_system(address, size)
        return self._bus.read(address, size)

    def write(self, address: int, size: int, value: int) -> None:
        if self._has_secure_bank and address in SYSTEM_CONTROL_SPACE:
            with self._paused():
                self._core.wake()
                self._core.write_system(address, size, value)
            return
        halfwords = range(address & ~1, address + size, 2)
        top_bytes = {
            a: value >> 8 * (a + 1 - address) & 0xFF for a in halfwords if a + 1 < address + size
        }
        patches = {
            a for a, byte in top_bytes.items() if is_bkpt(byte << 8) and a not in PRIVATE_BUS
        }
        if patches or not self._patched.isdisjoint(top_bytes):
            with self._paused():
                self._bus.write(address, size, value)
                self._patched = self._patched - top_bytes.keys() | patches
        else:
            self._bus.write(address, size, value)

    def peek(self, address: int, length: int) -> bytes:
        if address in SYSTEM_CONTROL_SPACE and length == 4:
            return self.read(address, length).to_bytes(length, "little")
        return self._bus.read_bytes(address, length)

    def poke(self, address: int, data: bytes) -> None:
        self._bus.check(address, len(data))
        if address - self.board.boot_address in range(self.board.flash_bytes):
            with self._paused():
                self._stub.write(address, data)
        elif data:
            self._bus.write_bytes(address, data)

    def read_register(self, selector: int) -> int:
        with self._paused():
            return self._core.read_register(selector)

    def write_register(self, selector: int, value: int) -> None:
        self._core.write_register(selector, value)

    def traps_changed(self) -> None:
        # Starting again is what hands them to the stub.
        self._stop()
        self._start()

    def receive(self, data: bytes) -> None:
        self._uart.sendall(data)

    def _start(self) -> None:
        if not self.running or self._going or self._pacer.rest_left_s:
            return
        if self._would_lock_up():
            self._core.write_register(Register.PC, LOCKUP_PC)
            self.locked_up = True
            return
        self._stub.set_points(self._points())
        self._core.forget()
        self._stub.go()
        self._going = True

    def _stop(self) -> None:
        if self._going:
            self._stopped(self._stub.poll() or self._stub.interrupt())

    def _reset(self, *, core_only: bool) -> None:
        self._monitor.reset()
        self._core.forget()

    def _fetch_reset_vector(self) -> None:
        self._reset(core_only=False)

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        self._stop()
        try:
            yield
        finally:
            self._start()

    def _would_lock_up(self) -> bool:
        """A blank part is held back, because lockup aborts QEMU."""
        pc = self._core.read_register(Register.PC)
        return pc == LOCKUP_PC or (pc == 0 and not self._core.handler(Vector.HARD_FAULT))

    def _note_firmware_resets(self, *, wait_for_news: bool) -> bool:
        count = self._monitor.take_resets(wait_for_news=wait_for_news)
        if count:
            self.resets += count
            self.debug.note_reset()
        return bool(count)

    def _points(self) -> frozenset[Point]:
        debug = self.debug
        if not debug.enabled:
            return frozenset()
        vectors = _FAULT_VECTORS if debug.vector_catch & VC_ANY_FAULT else []
        if debug.vector_catch & VC_CORERESET:
            vectors = [Vector.RESET, *vectors]
        handlers = {address for vector in vectors if (address := self._core.handler(vector))}
        addresses = debug.fpb.addresses() | self._patched | handlers
        breakpoints = {Point(PointKind.BREAK, address) for address in addresses}
        return frozenset(breakpoints | set(map(_watch_point, debug.watchpoints())))

    def _stopped(self, stop: Stop) -> None:
        """QEMU has stopped. Halt the core if that was for one of the debugger's traps."""
        self._going = False
        watched = stop.watched_address
        if not stop.trapped:
            watched = self._core.unreported_watchpoint() if self._stub.is_watching else None
        elif watched is None and (reason := self._reason_for_trap()):
            self.halt(reason)
        elif watched is None and not self._would_lock_up():
            watched = self._stub.step().watched_address
        if watched is not None:
            self._finish_watched_access(watched)

    def _reason_for_trap(self) -> HaltReason | None:
        pc = self._core.read_register(Register.PC)
        vector = self._core.read_register(Register.XPSR) & XPSR_EXCEPTION
        if self._resumed_on_point:
            self._resumed_on_point = False
            return HaltReason.BREAKPOINT if self._is_breakpoint(pc) else None
        if self.debug.vector_catch & VC_CORERESET and pc == self._core.handler(Vector.RESET):
            was_reset = self._note_firmware_resets(wait_for_news=True)
            if was_reset or self._core.read_register(Register.LR) == LOCKUP_PC | 1:
                return HaltReason.VECTOR_CATCH
        if (
            vector in _FAULT_VECTORS
            and pc == self._core.handler(Vector(vector))
            and self.debug.catches(vector, self._core.read_system(CFSR, 4))
        ):
            return HaltReason.VECTOR_CATCH
        return HaltReason.BREAKPOINT if self._is_breakpoint(pc) else None

    def _finish_watched_access(self, address: int) -> None:
        """QEMU stops before the access, and silicon after it."""
        self._stub.set_points(frozenset())
        self._stub.step()
        for watchpoint in self.debug.watchpoints():
            if watchpoint.overlaps(address, 1):
                self.debug.dwt.note_match(watchpoint)
        self.halt(HaltReason.WATCHPOINT)

    def _is_breakpoint(self, pc: int) -> bool:
        return pc in self.debug.fpb.addresses() or is_bkpt(self._halfword(pc))

    def _halfword(self, address: int) -> int:
        try:
            return self._bus.read(address, 2)
        except BusError:
            return 0


def _watch_point(watchpoint: Watchpoint) -> Point:
    one_way = PointKind.READ if watchpoint.on_read else PointKind.WRITE
    kind = PointKind.ACCESS if watchpoint.on_read and watchpoint.on_write else one_way
    return Point(kind, watchpoint.address, watchpoint.length)


def _relay(uart: socket.socket, transmit: Callable[[bytes], None]) -> None:
    with contextlib.suppress(OSError):
        while data := uart.recv(4096):
            transmit(data)


@contextlib.contextmanager
def qemu_machine(board: Board, transmit: Callable[[bytes], None]) -> Iterator[QemuMachine]:
    with start_qemu(board.name) as process:
        in_background(_relay, process.sockets["uart"], transmit)
        yield QemuMachine(board, process)
