"""save_dump"""

import time
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from firmhand.bench.dumps.contents import MAX_AREA_BYTES, Collector, collect, may_stall
from firmhand.bench.dumps.store import Dumps, Manifest, SavedElf, listed, plain_spans
from firmhand.bench.elves import Candidate
from firmhand.firmware.mpu import RawRegion, region_count
from firmhand.firmware.program import Program
from firmhand.firmware.unwind.walk import unwind
from firmhand.formats import core_file
from firmhand.formats.svd import Device
from firmhand.formats.svd.files import zipped
from firmhand.journal.store import Filter
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind
from firmhand.model.groups import MCU
from firmhand.model.memory import Span
from firmhand.model.probe import Ability, Progress
from firmhand.model.target import (
    ARMV8M_REGISTERS,
    FPU_REGISTERS,
    GENERAL_REGISTERS,
    SPECIAL_REGISTERS,
    Stopped,
)
from firmhand.model.text import printable
from firmhand.ops.arguments import doc
from firmhand.ops.call import Target
from firmhand.ops.mcu.attaching import attach_to_control
from firmhand.ops.operations.diagnosis import halt_if_crashed
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Live

_REGISTERS = (*GENERAL_REGISTERS, *SPECIAL_REGISTERS, *ARMV8M_REGISTERS, *FPU_REGISTERS, "dhcsr")


@dataclass(frozen=True)
class SavedDump(Result):
    warning: str
    label: str
    file: str
    has_registers: bool
    spans: list[Span]  # of RAM and flash
    elf_files: list[str]  # copies of those inside it, for GDB
    lines: list[str]

    def text(self) -> str:
        return "\n".join(filter(None, [self.warning, *self.lines]))


@operation(Effect.CONTROL, groups=MCU)
def save_dump(
    target: Target,
    label: Annotated[
        Annotated[str, Field(max_length=200)] | None, doc("Default: the time.")
    ] = None,
    *,
    halt: Annotated[bool, doc("Halt a running core too, for its registers.")] = False,
    replace: Annotated[bool, doc("Overwrite this label.")] = False,
) -> SavedDump:
    """Save registers, memory and ELF under a label that reads take as `dump`, even after a reset or
    rebuild. Halts only a crashed core."""
    call, dumps = target.call, Dumps(target.call.bench.project)
    if label is None:
        label = f"{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() // 1_000_000 % 1000:03}"
    path = dumps.path_for(label, replace=replace)
    _halt_if_due(target, halt)
    live, since = Live(target), call.bench.journal.cursor
    stop = live.stopped() if live.run == "halted" else None
    saved, firmware = Collector(live.memory, stop), live.firmware()

    def progress(done: float) -> None:
        call.deadline.check()
        call.report("reading", done)

    device, of_peripherals = _save_peripherals(live, saved, progress)
    collect(saved, firmware, live.memory_map, progress)
    elves = firmware.as_built
    manifest = _manifest(live, stop, elves, device).model_dump_json().encode()
    threads = _threads(saved, firmware.program) if stop else []
    _check_undisturbed(target, since)
    attachments = [candidate.fingerprint.elf.content for candidate in elves]
    attachments += [zipped(device.content)] if device else []
    core = core_file.CoreFile(saved.segments, manifest, attachments)
    in_order = sorted(firmware.held, key=lambda candidate: candidate.fingerprint.start)
    for_gdb = [dumps.keep_for_gdb(candidate) for candidate in in_order]
    dumps.store(path, core_file.pack(core, threads), replace=replace)

    spans, file = plain_spans(core.segments), call.shown(path)
    lines = [f'Saved {file}. Read it with dump="{label}".', _contents(spans, stop, elves)]
    lines.append(of_peripherals)
    if stop and for_gdb:
        second = " (thread 2 is the code on the process stack)" if len(threads) > 1 else ""
        lines.append(f'For GDB: gdb-multiarch {call.shown(for_gdb[-1])} "{file}"{second}')
    lines += [f"Left out, being over {MAX_AREA_BYTES >> 20} MiB: {s}." for s in saved.too_large]
    return SavedDump(
        firmware.warning, label, str(path), stop is not None, spans, list(map(str, for_gdb)), lines
    )


def _halt_if_due(target: Target, even_healthy: bool) -> None:
    if even_healthy:
        attach_to_control(target)
    if not halt_if_crashed(target, even_healthy=even_healthy):
        return
    state = target.mcu.state
    if even_healthy or (state and state.crash):
        target.call.changed = "The core was halted."
    else:  # its fault handler had moved on
        target.mcu.resume()
        target.look_again()


def _mpu_regions(live: Live) -> list[RawRegion] | None:
    is_hidden = not live.target.mcu.can(Ability.WRITE_DEVICES) and region_count(live.memory)
    return None if is_hidden else live.mpu_regions()


def _manifest(
    live: Live, stop: Stopped | None, elves: list[Candidate], device: Device | None
) -> Manifest:
    mcu = live.target.mcu
    return Manifest(
        board=live.target.board.name,
        chip=live.chip,
        saved_at=time.strftime("%Y-%m-%d %H:%M:%S"),
        run=live.run,
        state="; ".join(map(str, filter(None, [mcu.state, mcu.unfinished_flash]))),
        memory_map=live.memory_map,
        registers=_registers(stop) if stop else {},
        mpu_regions=_mpu_regions(live) if stop else [],
        events=live.earlier_events(),
        output=live.last_output(),
        elves=[SavedElf.of(candidate) for candidate in elves],
        svd=device.file_name if device else None,
    )


def _save_peripherals(
    live: Live, saved: Collector, progress: Progress
) -> tuple[Device | None, str]:
    """The SVD to keep with them, and what to say. A crash is worth saving also without one."""
    try:
        device = live.svd()
        if device is None:
            return None, "It has no peripheral registers, for want of an SVD."
        if may_stall(live.chip, device):
            return device, (
                "It has no peripheral registers: on this chip, reading one whose clock is off can "
                "hang the bus. Use `read_peripheral` on those that are in use."
            )
        saved.save_peripherals(device, progress)
    except FirmhandError as error:
        if error.code != "bad_svd":
            raise
        return None, f"It has no peripheral registers. {error.seen}"
    return device, f"It has the peripheral registers that are safe to read, by {device.file_name}."


def _registers(stop: Stopped) -> dict[str, int]:
    return {name: value for name in _REGISTERS if (value := stop.register(name)) is not None}


def _threads(stop: Stopped, program: Program) -> list[core_file.Registers]:
    """A core file has no place for PSP, so GDB gets what a handler interrupted as a thread."""
    frames = unwind(stop, program).frames
    tasks = [f.call for f in frames if f.interruption and f.interruption.stack == "process"]
    known = [task.registers for task in tasks[:1] if task.pc is not None]
    return [_registers(each) for each in (stop, *known)]


def _check_undisturbed(target: Target, since: int) -> None:
    """Half of one boot and half of the next would pass for a state that never was."""
    mcu = target.mcu
    mcu.observe()
    wanted = Filter([target.board.name], kinds=[Kind.RESET])
    if any(target.call.bench.journal.latest(wanted, after=since)):
        raise FirmhandError(
            "target_reset",
            "The chip was reset while it was being read, maybe by its watchdog.",
            "Call `save_dump` again, with halt=true if it was running.",
            changed="No dump was saved.",
        )


def _contents(spans: list[Span], stop: Stopped | None, elves: list[Candidate]) -> str:
    memory = f"{sum(span.length for span in spans):,} bytes of memory ({listed(spans)})"
    names = printable(", ".join(candidate.name for candidate in elves)) or "no ELF"
    if stop:
        return f"It holds {memory}; core and system registers; {names}."
    return (
        f"It holds {memory}; system registers; {names}.\nThe core was left running, so the dump "
        "has no core registers or call stack, and its memory is not of one instant. halt=true "
        "gives them."
    )
