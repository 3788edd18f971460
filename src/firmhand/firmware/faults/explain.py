"""Why a stopped core has crashed."""

from contextlib import suppress
from dataclasses import replace

from firmhand.firmware import scb
from firmhand.firmware.faults.dead_ends import (
    ASSERTION,
    explain_dead_end,
    is_default_handler,
    spins_in_assertion,
    unless_shared,
)
from firmhand.firmware.faults.instructions import explain_cause, explain_without_status, fits
from firmhand.firmware.faults.jumps import explain_jump, has_thumb_bit
from firmhand.firmware.faults.kernel import explain_assertion, explain_missing_handler
from firmhand.firmware.faults.overflow import (
    explain_overflow,
    refused_in_own_frame,
    silent_overflow,
)
from firmhand.firmware.faults.report import FaultReport, Finding
from firmhand.firmware.faults.scene import Scene
from firmhand.firmware.faults.status import Cause, Status
from firmhand.firmware.faults.variables import involved
from firmhand.firmware.peripherals.naming import exception_name
from firmhand.firmware.program import Program
from firmhand.firmware.rtos import find_kernel
from firmhand.firmware.unwind.frames import Frame, Unwound
from firmhand.firmware.unwind.report import summarise
from firmhand.firmware.unwind.walk import LOCKUP_ADDRESSES, Walk
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import MemoryMap
from firmhand.model.target import Stopped
from firmhand.model.text import as_name, printable

MAX_LIBRARY_FRAMES = 8
_LIBRARY_NAMESPACES = ("std::", "core::", "alloc::")
_ERASED = 0xFFFFFFFF
_OF_A_FETCH = ("IACCVIOL", "IBUSERR", "INVSTATE", "UNDEFINSTR")
_OF_A_RETURN = ("MUNSTKERR", "UNSTKERR", "INVPC", "INVIS", "INVER")
_TRAPS = ("breakpoint_instruction", "undefined_instruction", "semihosting_call")


def explain_fault(stop: Stopped, program: Program, memory_map: MemoryMap) -> FaultReport | None:
    """None unless the core is in a fault, a lockup, a dead end or an unhandled interrupt."""
    return _Inquiry(stop, program, memory_map).report()


class _Inquiry:
    def __init__(self, stop: Stopped, program: Program, memory_map: MemoryMap) -> None:
        self._walk = Walk(stop, program)
        self._memory_map = memory_map
        self._unwound: Unwound = self._walk.run()
        self._frames = self._unwound.frames

    def report(self) -> FaultReport | None:
        stop, code = self._walk.stop, self._walk.code
        is_locked_up = (stop.register("dhcsr") or 0) & scb.DHCSR_LOCKUP
        if is_locked_up or stop.register("pc") in LOCKUP_ADDRESSES:
            return self._lockup()
        for frame in self._frames:
            if frame.call.exception in scb.FAULTS and not frame.call.guessed:
                return self._fault(frame.call.exception)
        if dead_end := explain_dead_end(code, self._frames):
            return self._report(*dead_end, first=0)
        if (pc := stop.register("pc")) is not None and spins_in_assertion(code, pc):
            finding = Finding(ASSERTION.cause, ASSERTION.summary)
            return self._report(ASSERTION.kind, unless_shared(code, finding, self._frames), 0)
        number = self._frames[0].call.exception
        handler = self._walk.exceptions.handler(number) if number else None
        if handler is not None and is_default_handler(code, number, handler):
            return self._unhandled(number, handler)
        return None

    def _interrupted_by(self, exception: int) -> int | None:
        for index, frame in enumerate(self._frames):
            if frame.interruption and frame.interruption.exception == exception:
                return index
        return None

    def _scene(self, first: int | None) -> Scene:
        system = self._walk.exceptions.system
        status = Status.read(self._walk.stop, system)
        frames = [] if first is None else self._frames[first:]
        return Scene(self._walk.code, self._memory_map, system, status, frames)

    def _fault(self, exception: int) -> FaultReport:
        first = self._interrupted_by(exception)
        scene = self._scene(first)
        kind, finding = scb.exception_name(exception), _find_cause(scene, exception)
        # Many assertion handlers end in a trap, and the assertion is then the news.
        if finding.cause in _TRAPS and (
            dead_end := explain_dead_end(scene.code, scene.frames, trapped=True)
        ):
            kind, finding = dead_end
        elif finding.cause != "stack_overflow" and (overflow := silent_overflow(scene)):
            finding = replace(finding, remarks=(*finding.remarks, overflow))
        return self._report(kind, finding, first, scene)

    def _lockup(self) -> FaultReport:
        exception = self._frames[0].call.exception
        first = self._interrupted_by(exception)
        scene = self._scene(first)
        if unbootable := _explain_vectors(scene):
            return self._report("Lockup", unbootable, None, scene)
        if exception not in (scb.NMI, scb.HARD_FAULT):
            summary = "a fault was raised where HardFault could not be taken"
            return self._report("Lockup", Finding("lockup", summary, is_placed=False), 0, scene)
        name = scb.exception_name(exception)
        if exception == scb.NMI:
            finding = Finding("lockup", f"the {name} handler faulted", is_placed=False)
            return self._report("Lockup", finding, 0, scene)
        finding = _find_cause(scene, exception)
        remark = f"The {name} handler then faulted too, or could not start, which locked the core."
        if len(scene.status.causes(exception)) > 1 and finding.cause != "stack_overflow":
            remark += " The status bits of both faults are set."
        finding = replace(finding, remarks=(*finding.remarks, remark))
        return self._report("Lockup", finding, first, scene)

    def _unhandled(self, number: int, handler: int) -> FaultReport:
        name = exception_name(self._walk.stop, number)
        target = self._scene(None).function_name(handler)
        remark = explain_missing_handler(self._walk.program, number) or (
            f'Define it {self._handler_name(name, handler)} (extern "C" in C++), or disable it.'
            " The frames show what it happened to interrupt."
        )
        finding = Finding(
            "unhandled_interrupt",
            f"{name} has no handler: its vector leads to {target}, which never returns",
            remarks=(remark,),
            is_placed=False,
        )
        return self._report("Unhandled interrupt", finding, self._interrupted_by(number))

    def _handler_name(self, exception: str, default: int) -> str:
        """The start-up file's weak name for it is one of the default handler's aliases."""
        image = self._walk.program.image_at(default)
        short = exception.rpartition("(")[2].removesuffix(")")
        names = (each.name for each in (image.symbols.starting_at(default) if image else ()))
        wanted = (f"{short}_IRQHandler", f"{short}_Handler", f"{short.lower()}_isr")
        name = next((each for each in names if each in wanted), None)
        return f"as exactly {printable(name)}" if name else "under the name in the vector table"

    def _quote_caller(self, culprit: int) -> str | None:
        """A library function, such as memcpy, is seldom to blame for its arguments."""
        for frame in self._frames[culprit + 1 : culprit + 1 + MAX_LIBRARY_FRAMES]:
            if frame.call.guessed or frame.interruption or frame.place is None:
                break
            is_library = frame.place.name.startswith(_LIBRARY_NAMESPACES)
            if not is_library and (text := self._walk.program.source_line(frame.place).text):
                return f"  called from {frame.place.file_and_line}  {text}"
        return None

    def _report(
        self, kind: str, finding: Finding, first: int | None, scene: Scene | None = None
    ) -> FaultReport:
        unknown = list(finding.unknown)
        meaning = explain_assertion(finding, self._frames[first or 0 :], self._walk)
        finding = replace(finding, remarks=(*finding.remarks, *meaning))
        start = min((first or 0) + finding.culprit, len(self._frames) - 1)
        culprit = self._frames[start]
        place = culprit.place if first is not None and finding.is_placed else None
        if finding.instruction is not None:
            place = self._walk.program.place(finding.instruction)
        source = None
        if place and place.function:
            source, why_not = self._walk.program.source_line(place)
            unknown += [f"the source text, since {why_not}"] if why_not else []
            is_library = why_not or place.function.startswith(_LIBRARY_NAMESPACES)
            if is_library and (caller := self._quote_caller(start)):
                finding = replace(finding, remarks=(caller, *finding.remarks))
        elif not any(image.symbols.has_functions for image in self._walk.program.images):
            unknown.append("names and lines, for want of an ELF with symbols")
        if first is None and finding.is_placed:
            unknown.append("where it happened, since the exception frame was not found")
        if any(frame.call.guessed for frame in self._frames[start:]) and self._unwound.notes:
            unknown.append(f"whether guessed frames are real, since {self._unwound.notes[0]}")
        if not self._unwound.is_complete and finding.is_placed:
            unknown.append(f"further callers, since {self._unwound.ended}")
        if task := self._task():
            remark = "a handler had interrupted" if culprit.call.exception and place else "in"
            finding = replace(finding, remarks=(*finding.remarks, f"{remark} task {as_name(task)}"))
        return FaultReport(
            kind,
            finding.cause,
            finding.summary,
            place,
            source,
            finding.address,
            finding.address_is,
            finding.remarks,
            summarise(self._frames, start),
            tuple(_evidence(scene, self._frames[first or 0]) if scene else ()),
            tuple(unknown),
            involved(self._walk.code, self._frames, start, source)
            if place == culprit.place
            else (),
            task,
        )

    def _task(self) -> str | None:
        """A kernel that cannot be read must not cost the report."""
        stop = self._walk.stop
        with suppress(FirmhandError):
            kernel = find_kernel(stop, self._walk.program)
            return kernel.running_name(stop) if kernel else None
        return None


def _find_cause(scene: Scene, exception: int) -> Finding:
    causes = scene.status.causes(exception)
    interruption = scene.call.interruption if scene.call else None
    if causes and causes[0].code == "stack_overflow":
        return explain_overflow(scene, causes[0].summary)
    if interruption and not interruption.is_stacked and not causes:
        return explain_overflow(scene, "the exception frame lies outside memory")
    if causes and causes[0].bit in _OF_A_RETURN:
        return replace(explain_cause(scene, causes[0]), is_placed=False)
    if _could_be_a_jump(scene, causes) and (jump := explain_jump(scene)):
        return jump
    for cause in causes:
        if fits(cause, scene):
            if cause.bit in ("DACCVIOL", "PRECISERR") and refused_in_own_frame(scene):
                return explain_overflow(scene, f"{cause.summary} in the function's own frame")
            return explain_cause(scene, cause)
    if decoded := explain_without_status(scene):
        return decoded
    why = (
        "this core has no fault status registers"
        if scene.system.is_baseline
        else ("no status bit fits (the handler may have cleared them)")
    )
    return Finding("unknown", "the cause is not recorded", unknown=(f"the cause, since {why}",))


def _could_be_a_jump(scene: Scene, causes: list[Cause]) -> bool:
    """Code that no ELF describes may be real, so a data fault there is taken at its word."""
    if scene.call is None or scene.call.pc is None:
        return False
    if any(cause.bit in _OF_A_FETCH and fits(cause, scene) for cause in causes):
        return True
    if not has_thumb_bit(scene.call) or scene.instruction is None:
        return True
    return scene.program.image_at(scene.call.pc) is not None or not (
        causes or scene.instruction.access
    )


def _explain_vectors(scene: Scene) -> Finding | None:
    """A core that could not even start."""
    stack_top, reset = (scene.system.vector(scene.code.memory, number) for number in (0, scb.RESET))
    remark = "Flash an image that is linked for the address where the chip boots."
    if stack_top is None or reset is None:
        summary = f"the vector table at 0x{scene.system.vtor:08x} cannot be read"
        remark = (
            "Under read protection, attaching a debugger itself causes this: `test_board` tells, "
            f"and only a person's `firmhand unlock` lifts it. Otherwise: {remark}"
        )
    elif reset in (0, _ERASED):
        summary = f"the vector table at 0x{scene.system.vtor:08x} is blank, so there is no program"
    elif not reset & 1:
        summary = f"the reset vector, 0x{reset:08x}, lacks the Thumb bit"
    else:
        return None
    return Finding("bad_vector_table", summary, scene.system.vtor, None, (remark,), is_placed=False)


def _evidence(scene: Scene, interrupted: Frame) -> list[str]:
    evidence = scene.status.evidence()
    if (call := scene.call) and call.pc is not None:
        shown = scene.instruction if scene.code.could_be_code(call.pc) else None
        evidence.append(f"PC 0x{call.pc:08x}" + (f" `{shown.text}`" if shown else ""))
    if interrupted.interruption:
        evidence.append(f"{interrupted.interruption.stack} stack")
        if interrupted.call.exception:
            evidence.append(f"inside {scb.exception_name(interrupted.call.exception)}")
    return evidence
