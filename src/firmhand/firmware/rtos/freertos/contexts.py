"""A task as a `Stopped`: from its saved context, or from the core while it is the current one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from firmhand.firmware import scb
from firmhand.firmware.frame_rules import CALLEE_SAVED
from firmhand.firmware.peripherals.naming import svd_of
from firmhand.firmware.rtos.freertos.switch import SavedLayout, saved_layout
from firmhand.firmware.rtos.freertos.variables import CURRENT_TASK, Variables, address_of
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.unwind import exceptions
from firmhand.firmware.unwind.frames import Call, FrameView
from firmhand.firmware.unwind.walk import Walk
from firmhand.formats.svd import Device
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.target import FPU_REGISTERS, GENERAL_REGISTERS, Memory, Stopped, read_word

ON_PROCESS_STACK = 2  # in CONTROL
_HANDLERS = ("xPortPendSVHandler", "PendSV_Handler")
_OF_A_TASK = (*GENERAL_REGISTERS, *FPU_REGISTERS, "xpsr", "psp", "psplim", "control")


@dataclass(frozen=True)
class TaskStop:
    """Masks and the main stack belong to the core and not to a task, so they are absent."""

    memory: Memory
    registers: Mapping[str, int]
    frame_address: int | None = None  # of the exception frame that it was switched out with

    def read(self, address: int, length: int) -> bytes:
        return self.memory.read(address, length)

    def svd(self) -> Device | None:
        return svd_of(self.memory)

    def register(self, name: str) -> int | None:
        return self.registers.get(name) if name in _OF_A_TASK else None


class Contexts:
    def __init__(self, variables: Variables, memory: Memory) -> None:
        self._variables = variables
        self._memory = memory

    @cached_property
    def layouts(self) -> tuple[SavedLayout, SavedLayout] | None:
        """For a task without an FPU frame, and for one with it."""
        program = self._variables.scope.program
        code = Code(self._memory, program)
        current = address_of(self._variables.required(CURRENT_TASK))
        handlers = [symbol.address for name in _HANDLERS for symbol in program.symbols_named(name)]
        for handler in [*handlers, exceptions.Exceptions(code).handler(scb.PENDSV) or 0]:
            plain = saved_layout(code, handler, current, with_fpu=False)
            if plain and (with_fpu := saved_layout(code, handler, current, with_fpu=True)):
                return plain, with_fpu
        return None

    def saved(self, task: int) -> TaskStop:
        if self.layouts is None:
            raise FirmhandError(
                "unsupported_rtos",
                "The PendSV handler does not save a task as a FreeRTOS port does.",
                "Check that the PendSV vector leads to the port's own handler.",
            )
        top = read_word(self._variables.look, task)
        try:
            return self._unstack(top, *self.layouts)
        except Unreadable as error:
            raise _no_context(
                f"its saved stack pointer, 0x{top:08x}, is corrupt: {error.seen[:-1]}"
            ) from None

    def live(self, stop: Stopped) -> Stopped:
        """The current task, as it was when any handlers interrupted it."""
        exception = scb.exception_of(stop)
        if not exception:
            return stop
        walk = Walk(stop, self._variables.scope.program)
        calls = (frame.call for frame in walk.run().frames if not frame.call.guessed)
        call = next(
            (c for c in calls if c.interruption and c.interruption.stack == "process"), None
        )
        if call is None:
            lost = FrameView(stop, dict.fromkeys((*CALLEE_SAVED, *FPU_REGISTERS)))
            call = walk.exceptions.infer(Call(lost, exception), "process", any_pc=True)
        if call is None or call.pc is None:
            raise _no_context(f"the frame that {scb.exception_name(exception)} left is lost")
        values = {name: call.registers.register(name) for name in _OF_A_TASK}
        registers = {name: value for name, value in values.items() if value is not None}
        registers["control"] = (stop.register("control") or 0) | ON_PROCESS_STACK
        return TaskStop(stop, registers)

    def _unstack(self, top: int, plain: SavedLayout, with_fpu: SavedLayout) -> TaskStop:
        look = self._variables.look
        exc_return = exceptions.TO_PROCESS_STACK
        if "lr" in plain.registers:
            exc_return = read_word(look, top + plain.registers["lr"])
        if not exceptions.is_exception_return(exc_return):
            raise _no_context(f"its saved EXC_RETURN, 0x{exc_return:08x}, is corrupt")
        if exc_return & exceptions.SECURE_STACK and not exc_return & exceptions.SECURE_HANDLER:
            raise _no_context("it was switched out in Secure code")
        has_fpu = not exc_return & exceptions.NO_FP
        layout = with_fpu if has_fpu else plain
        registers = self._words({name: top + at for name, at in layout.registers.items()})
        frame = registers["psp"] if layout.frame is None else top + layout.frame
        names = (*exceptions.BASIC_FRAME, *(exceptions.FP_FRAME if has_fpu else ()))
        copies = {offset: top + at for offset, at in layout.frame_copy.items()}
        slots = {name: copies.get(4 * at, frame + 4 * at) for at, name in enumerate(names)}
        registers |= self._words(slots)
        sp = frame + 4 * (len(names) + has_fpu)  # an FPU frame ends in a reserved word
        sp += 4 if registers["xpsr"] & scb.XPSR_REALIGNED else 0
        if registers["xpsr"] & (scb.XPSR_THUMB | scb.EXCEPTION_NUMBER) != scb.XPSR_THUMB:
            raise _no_context(f"its saved xPSR, 0x{registers['xpsr']:08x}, is corrupt")
        control = registers.get("control", 0) | ON_PROCESS_STACK
        registers |= {"pc": registers["pc"] & ~1, "sp": sp, "psp": sp, "control": control}
        return TaskStop(self._memory, registers, frame)

    def _words(self, slots: dict[str, int]) -> dict[str, int]:
        look, first, last = self._variables.look, min(slots.values()), max(slots.values())
        look.read(first, last + 4 - first)
        return {name: read_word(look, address) for name, address in slots.items()}


def is_on_main_stack(stop: Stopped) -> bool:
    """In thread mode, so before the first task."""
    control = stop.register("control")
    return not scb.exception_of(stop) and control is not None and not control & ON_PROCESS_STACK


def process_stack_pointer(stop: Stopped) -> int | None:
    """Not every GDB server shows PSP, but a task that runs has it as its SP."""
    psp = stop.register("psp")
    return stop.register("sp") if psp is None and not scb.exception_of(stop) else psp


def _no_context(why: str) -> FirmhandError:
    return FirmhandError(
        "no_task_context",
        f"The task's registers cannot be had, since {why}.",
        "`list_rtos_tasks` shows whether a stack has overflowed.",
    )
