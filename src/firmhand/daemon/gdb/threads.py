"""An RTOS's tasks as GDB's threads, and the registers of each."""

import contextlib
import struct
from xml.etree.ElementTree import Element, SubElement

from firmhand.bench.mcu.mcu import Mcu
from firmhand.daemon.gdb.description import Register, document
from firmhand.daemon.gdb.seat import Seat
from firmhand.firmware import scb
from firmhand.firmware.rtos import Kernel, Snapshot, Task, find_kernel
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.target import Stopped
from firmhand.ops.call import Target

CORE = 1  # the thread of code that is no task; a task's id is the address of its control block
# An error would end GDB's list at that task, so its registers are given as unknown.
_OF_ONE_TASK = ("unknown_task", "no_task_context", "unsupported_rtos")


class Threads:
    """`on_core` is the thread that has the core's own registers."""

    def __init__(self) -> None:
        self.on_core = CORE
        self.chosen: int | None = None  # by GDB, for reading registers
        self._known: Stopped | None = None  # the stop that `on_core` holds for
        self._listed: tuple[Stopped, Snapshot] | None = None  # GDB asks for each task in turn

    def follow(self, mcu: Mcu) -> None:
        """After a run."""
        self.on_core = CORE
        with contextlib.suppress(FirmhandError):
            self._known = stop = mcu.stopped()
            if (
                not scb.exception_of(stop)
                and (kernel := _kernel(mcu))
                and kernel.running_name(stop)
            ):
                self.on_core = kernel.running() or CORE

    def stay(self, mcu: Mcu) -> None:
        """After a step, even into a handler: GDB aborts if a step ends in another thread."""
        self._known = mcu.stopped()

    def _catch_up(self, mcu: Mcu) -> None:
        """With what `monitor` or an agent has done. GDB's thread lives on, if only as the core."""
        if mcu.is_halted and mcu.stopped() is not self._known:
            is_task = self._task(mcu, self.on_core)
            (self.follow if is_task else self.stay)(mcu)

    def _task(self, mcu: Mcu, thread: int | None) -> Task | None:
        if not self._listed or self._listed[0] is not mcu.stopped():
            self._listed = (mcu.stopped(), _snapshot(mcu))
        return self._listed[1].task_at(thread)

    def listed(self, mcu: Mcu) -> dict[int, tuple[str, str]]:
        """The name and the state of each."""
        self._catch_up(mcu)
        threads = {self.on_core: ("core", _doing(mcu))}
        snapshot = _snapshot(mcu)
        self._listed = (mcu.stopped(), snapshot) if mcu.is_halted else None
        for task in snapshot.tasks:
            wait = f" on {snapshot.describe(task.wait)}" if task.wait else ""
            is_interrupted = task.state == "running" and scb.exception_of(mcu.stopped())
            state: str = "interrupted" if is_interrupted else task.state
            threads[task.address] = (task.name, f"{state}{wait}, priority {task.priority}")
        if snapshot.damage:
            name, state = threads[self.on_core]
            threads[self.on_core] = (name, f"{state}; tasks may be missing: {snapshot.damage[0]}")
        return threads

    def xml(self, mcu: Mcu) -> bytes:
        root = Element("threads")
        for thread, (name, state) in self.listed(mcu).items():
            SubElement(root, "thread", id=f"{thread:x}", name=name).text = state
        return document(root)

    def is_on_core(self, mcu: Mcu, thread: int | None) -> bool:
        self._catch_up(mcu)
        return thread in (None, self.on_core)

    def exists(self, mcu: Mcu, thread: int) -> bool:
        return self.is_on_core(mcu, thread) or bool(mcu.is_halted and self._task(mcu, thread))

    def context(self, mcu: Mcu, thread: int | None) -> Stopped:
        stop = mcu.stopped()
        kernel, task = _kernel(mcu), self._task(mcu, thread)
        if not kernel or not task:
            raise FirmhandError("unknown_task", "That thread is no longer there.")
        return kernel.context(task, stop)

    def values(self, mcu: Mcu, registers: list[Register]) -> bytes:
        """As the protocol has them: in hexadecimal, and as crosses where they are not known."""
        names = [name for each in registers for name in each.parts]
        words: dict[str, int | None] = {}
        if not mcu.is_halted:
            words["pc"] = mcu.sample_pc() or 0  # GDB cannot do without one
        elif self.is_on_core(mcu, self.chosen):
            words = {name: mcu.stopped().register(name) for name in names}
        else:
            try:
                context = self.context(mcu, self.chosen)
                words = {name: _of_task(name, context, mcu.stopped()) for name in names}
            except FirmhandError as error:
                if error.code not in _OF_ONE_TASK:
                    raise
        return b"".join(
            b"xxxxxxxx" if word is None else word.to_bytes(4, "little").hex().encode()
            for word in map(words.get, names)
        )

    def write(self, seat: Seat, target: Target, register: Register, data: bytes) -> None:
        """What changes nothing needs no grant: `load` sets the PC to where the reset has put it."""
        if not self.is_on_core(target.mcu, self.chosen):
            raise FirmhandError(
                "not_writable", "Only the thread that is on the core has registers to write."
            )
        for name, (word,) in zip(register.parts, struct.iter_unpack("<I", data), strict=True):
            value = word & ~1 if name == "pc" else word
            if target.mcu.stopped().register(name) == value:
                continue
            if name not in target.mcu.connection.registers:
                raise FirmhandError("not_writable", f"Write {name}_s or {name}_ns in its place.")
            mcu = seat.permit(target, f"set {name} to 0x{value:08x}", Effect.WRITE)
            mcu.write_register(name, value)
            self.stay(mcu)
            seat.diary.note(f"set {name} to 0x{value:08x}")


def _of_task(name: str, task: Stopped, core: Stopped) -> int | None:
    """GDB unwinds nothing without every stack pointer, though a task owns only one."""
    if name.startswith("psp_") and core.register(name) == core.register("psp"):
        return task.register("psp")
    is_stack = name.partition("_")[0] == "msp" or name.startswith("psp_")
    return (core if is_stack else task).register(name)


def _doing(mcu: Mcu) -> str:
    if not mcu.is_halted:
        return f"{mcu.state}, so its registers are not known"
    exception = scb.exception_of(mcu.stopped())
    return f"in {scb.exception_name(exception)}" if exception else "thread mode"


def _kernel(mcu: Mcu) -> Kernel | None:
    return find_kernel(mcu.stopped(), mcu.firmware().program) if mcu.is_halted else None


def _snapshot(mcu: Mcu) -> Snapshot:
    try:
        kernel = _kernel(mcu)
        return kernel.with_names(kernel.snapshot(mcu.stopped())) if kernel else Snapshot()
    except FirmhandError as error:
        return Snapshot(damage=(error.seen,))
