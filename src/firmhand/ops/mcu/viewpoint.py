"""Where an operation's expressions are evaluated: in which frame, or in none on a running core."""

from functools import cached_property

from firmhand.bench.mcu.live import CachedMemory
from firmhand.firmware.faults import explain_fault
from firmhand.firmware.unwind import Frame, unwind
from firmhand.firmware.values import Scope, Value, device_registers
from firmhand.firmware.values.syntax import parse
from firmhand.formats.svd import Named
from firmhand.model.errors import FirmhandError
from firmhand.model.text import count, printable
from firmhand.ops.arguments import bad_argument
from firmhand.ops.mcu.tasks import stop_of
from firmhand.ops.subject import Subject


def require_elf(subject: Subject, text: str, *, to_change: bool = False) -> None:
    """A wrong ELF would send a change astray, so that needs all of it to match."""
    try:
        _check_elf(subject, text, to_change=to_change)
    except FirmhandError:
        if not names_only_peripherals(subject, text):
            raise


def names_only_peripherals(subject: Subject, text: str) -> bool:
    scope = Scope(subject.memory, subject.firmware().program_as_built)
    try:
        return not device_registers.needs_elf(scope, parse(text))
    except FirmhandError:
        return False  # not an expression


def _check_elf(subject: Subject, text: str, *, to_change: bool) -> None:
    firmware = subject.firmware()
    if to_change:
        firmware.confirm_whole(subject.memory)
        if firmware.warning:
            raise firmware.mismatch_error()
    if not firmware.program_as_built.files:
        raise next(iter(firmware.candidates.problems), None) or FirmhandError(
            "no_elf",
            f"`{printable(text)}` is not an address, and without an ELF there are no symbols.",
            "Set `elf` with `configure`, or give an address such as 0x20000010.",
        )


def frames_of(subject: Subject, task: str | None = None) -> list[Frame]:
    """Numbered as `backtrace` shows them."""
    stop, firmware = stop_of(subject, task), subject.firmware()
    frames = unwind(stop, firmware.program).frames
    if firmware.confirm_code(stop, [f.call.pc for f in frames if f.call.pc is not None]):
        return frames
    return unwind(stop, firmware.program).frames


class Viewpoint:
    def __init__(self, subject: Subject, frame: int | None = None, task: str | None = None) -> None:
        self._subject = subject
        self._is_chosen = frame is not None or task is not None
        is_stopped = self._is_chosen or subject.run == "halted"
        self._frames = frames_of(subject, task) if is_stopped else []
        if frame and frame >= len(self._frames):
            raise bad_argument(
                f"There is no frame {frame}: the stack has {count(len(self._frames), 'frame')}.",
                "`backtrace` shows their numbers, which start at 0.",
            )
        if not self._is_chosen and is_stopped and subject.target:
            frame = min(subject.target.mcu.cause.unentered, len(self._frames) - 1)
        self._scope = Scope(
            subject.stopped() if is_stopped else CachedMemory(subject.memory),
            subject.firmware().program_as_built,
            self._frames[frame or 0] if is_stopped else None,
            self._frames,
        )

    def evaluate(self, text: str) -> tuple[Value, str]:
        """The value, and a note where it was found in a frame that was not asked for."""
        try:
            return self._scope.evaluate(text), ""
        except FirmhandError as error:
            if error.code not in ("unknown_name", "ambiguous_name") or not self._culprit:
                raise
        frame = self._frames[self._culprit]
        note = f"in frame {self._culprit}, {frame.place}, where it crashed"
        return self._scope.in_frame(frame).evaluate(text), note

    def register(self, text: str) -> Named | None:
        """The peripheral's register or field, if that is all that the text names."""
        return device_registers.register_named(self._scope, parse(text))

    @cached_property
    def _culprit(self) -> int | None:
        if self._is_chosen or not self._frames:
            return None
        subject = self._subject
        report = explain_fault(subject.stopped(), subject.firmware().program, subject.memory_map)
        return report.frames[0].index if report and report.frames else None
