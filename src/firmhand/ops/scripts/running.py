"""Carry out the steps of a script that has been authorised. Each returns what it has to say."""

import contextlib
from collections.abc import Callable, Sequence

from firmhand.bench.mcu.dap import Port
from firmhand.firmware.vectors import vector_table_problem
from firmhand.formats.images import Image
from firmhand.formats.scripts import steps
from firmhand.formats.scripts.steps import Action
from firmhand.model.dap import DP_SELECT
from firmhand.model.deadline import TICK_S
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import ADDRESS_SPACE, Segment, Span, differences, is_device, merged
from firmhand.model.target import GENERAL_REGISTERS, SPECIAL_REGISTERS
from firmhand.model.text import count, printable
from firmhand.ops.building.running import check_freshness
from firmhand.ops.call import Target, devices_of
from firmhand.ops.mcu.debug_port import debug_port
from firmhand.ops.mcu.flash_steps import (
    carry_out,
    cautions,
    flash_request,
    plan_segments,
    why_unchecked,
    write_image,
)
from firmhand.ops.mcu.reading import read_span
from firmhand.ops.mcu.writing import WIDEST_ACCESS_BYTES, write_segment
from firmhand.ops.operations import run
from firmhand.ops.operations.memory import read_memory
from firmhand.ops.scripts.chip import Chip
from firmhand.ops.scripts.files import Files
from firmhand.ops.scripts.intent import Intent
from firmhand.ops.subject import Live

NEEDS_NO_CORE = steps.Setting | steps.Echo | steps.Sleep | steps.Quit | steps.DapAccess
_SELECT_INDEX = DP_SELECT // 4
_REGISTERS_IN_ROW = 6


class Runner:
    def __init__(self, target: Target, files: Files) -> None:
        self._target = target
        self._files = files
        self._ports = contextlib.ExitStack()
        self._port: Port | None = None
        self._select: int | None = None
        self._written: list[Span] = []  # RAM, which a flash algorithm would overwrite

    def close(self) -> None:
        self._port = None
        self._ports.close()

    def open_port(self) -> Port:
        if self._port is None:
            self._port = self._ports.enter_context(debug_port(self._target))
            if self._select is not None:
                self._port.raw(_SELECT_INDEX, self._select, is_ap=False)
        return self._port

    def report(self, done: float) -> None:
        if self._port is None:  # a monitor's turn would move TAR between two raw accesses
            self._target.call.report("running the script", done)

    def run(self, action: Action, intent: Intent, done: float) -> list[str]:
        if not isinstance(action, NEEDS_NO_CORE):
            self.close()
        self.report(done)
        match action:
            case steps.Echo(text):
                return [printable(text)]
            case steps.Sleep(ms):
                self._wait(ms, done, until=lambda: False)
            case steps.DapAccess(is_ap, index, value):
                found = self.open_port().raw(index, value, is_ap=is_ap)
                if value is None:
                    return [f"0x{found:08x}"]
                self._select = value if (is_ap, index) == (False, _SELECT_INDEX) else self._select
            case steps.WaitHalt(ms):
                mcu = self._target.mcu
                if not self._wait(ms, done, until=lambda: mcu.observe().run == "halted"):
                    raise FirmhandError("timeout", f"The core did not halt within {ms:,} ms.")
                return [str(mcu.state)]
            case _ if not isinstance(action, NEEDS_NO_CORE):
                self._target.mcu.observe()
                return self._on_core(action, intent)
        return []

    def _wait(self, ms: int, done: float, until: Callable[[], bool]) -> bool:
        deadline = self._target.call.deadline.renewed(ms / 1000)
        while not until():
            if deadline.passed():
                return False
            deadline.sleep(min(TICK_S, ms / 10_000))
            self.report(done)
        return True

    def _on_core(self, action: Action, intent: Intent) -> list[str]:
        target, mcu = self._target, self._target.mcu
        match action:
            case steps.ShowState():
                return [str(mcu.state)]
            case steps.Halt():
                run.halt(target)
            case steps.Resume() if mcu.is_halted:
                target.run()
            case steps.SingleStep(number) if number:
                run.halt(target)
                stepped = run.step(target, "instruction", number, timeout_s=60)
                if not stepped.ok:
                    raise FirmhandError("timeout", stepped.summary, "Step less at once.")
                return [f"{stepped.summary} It is {mcu.state}."]
            case steps.Reset(runs, method):
                run.reset(target, method, into="run" if runs else "halt")
            case steps.Release() if mcu.is_at_our_reset:
                return self._release()
            case steps.ReadRegisters(name):
                return self._registers([name] if name else GENERAL_REGISTERS + SPECIAL_REGISTERS)
            case steps.WriteRegister(name, value):
                return self._set_register(name, value & ~1 if name == "pc" else value)
            case steps.Read(span, width):
                return read_memory(Live(target), hex(span.start), span.length, width=width).lines
            case steps.Save(path, span):
                saved = read_memory(
                    Live(target), hex(span.start), span.length, format="bin", path=path
                )
                return [line for line in saved.lines if not line.startswith("0x")]
            case steps.Verify(file):
                return self._verify(self._files.image(file))
            case steps.Write() | steps.Load() | steps.Erase() | steps.EraseSectors():
                return self._change(action, intent)
        return []

    def _release(self) -> list[str]:
        stop = self._target.mcu.stopped()
        start = (stop.register("sp") or 0, (stop.register("pc") or 0) | 1)
        vectors = b"".join(word.to_bytes(4, "little") for word in start)
        if problem := vector_table_problem(vectors):
            return [f"Left halted, since it would not boot: {problem}."]
        self._target.run_from_reset()
        return []

    def _registers(self, names: Sequence[str]) -> list[str]:
        stop = self._target.mcu.stopped()
        values = {name: stop.register(name) for name in names}
        cells = [f"{name} 0x{value:08x}" for name, value in values.items() if value is not None]
        rows = range(0, len(cells), _REGISTERS_IN_ROW)
        return ["  ".join(cells[at : at + _REGISTERS_IN_ROW]) for at in rows]

    def _set_register(self, name: str, value: int) -> list[str]:
        mcu = self._target.mcu
        mcu.write_register(name, value)
        found = mcu.stopped().register(name) or 0
        return [] if found == value else [f"It reads back as 0x{found:08x}."]

    def _verify(self, image: Image) -> list[str]:
        for segment in image.segments:
            found = Segment(segment.start, read_span(Live(self._target), segment.span))
            if wrong := differences(segment, found.data):
                ours, theirs = (each.slice(wrong[0])[:8].hex(" ") for each in (segment, found))
                raise FirmhandError(
                    "verify_failed",
                    f"Memory differs from {image.name}: 0x{wrong[0].start:08x} holds {theirs}, "
                    f"not {ours}.",
                    "`verify_memory` lists the differences.",
                )
        return [f"All {count(image.size, 'byte')} match."]

    def _change(
        self, action: steps.Write | steps.Load | steps.Erase | steps.EraseSectors, intent: Intent
    ) -> list[str]:
        mcu = self._target.mcu
        chip = Chip(mcu.chip, mcu.connection, mcu.probe)
        if isinstance(action, steps.Write):
            segment = Segment(action.span.start, action.data)
            if intent.is_flash or (chip.is_flash(segment.span) and not chip.place([segment.span])):
                return self._flash(chip.in_flash(Image("the write", (segment,))), intent)
            width = min(len(action.unit), WIDEST_ACCESS_BYTES)
            return self._write(segment, intent, None if segment.start % width else width)
        if not isinstance(action, steps.Load):
            return self._flash(chip.blank(chip.erased_by(action)), intent, is_erase=True)
        image = self._files.image(action.file)
        flashed, written = chip.split(image, flash_only=action.flash_only)
        said = self._flash(flashed, intent, image) if flashed else []
        if path := self._files.paths.get(action.file):
            said += check_freshness(self._target, path, refuse=False)
        run.halt(self._target)
        return said + [line for each in written for line in self._write(each, intent)]

    def _write(self, segment: Segment, intent: Intent, width: int | None = None) -> list[str]:
        mcu = self._target.mcu
        result = write_segment(self._target, segment, width)
        if intent.effect is Effect.UNCHECKED:
            mcu.memory_changed([Span(0, ADDRESS_SPACE)])
        elif not is_device(segment.start):
            self._written.append(segment.span)
        if not result.ok and (mcu.is_halted or intent.effect is Effect.UNCHECKED):
            raise FirmhandError("verify_failed", result.text(), "Check the address and `chip`.")
        return [] if result.ok else [result.text()]

    def _flash(
        self,
        wanted: list[Segment],
        intent: Intent,
        image: Image | None = None,
        *,
        is_erase: bool = False,
    ) -> list[str]:
        """Planned afresh, since the steps before it, or the firmware, may have changed flash."""
        target, call = self._target, self._target.call
        plan = plan_segments(target, wanted)
        why = why_unchecked(target, plan)
        request = flash_request(intent.what, plan, why)
        call.policy.check_limits(request, devices_of(target.board), call.caller)
        if why and any(rest for sector in plan.sectors for rest in sector.without(intent.spans)):
            raise FirmhandError(
                "changed_meanwhile",
                f"Flash has changed since the script was authorised, and now {why}.",
                "Run the script again, so that this is asked about.",
            )
        notes = [] if is_erase else cautions(target, plan)
        in_ram = filter(self._is_main_ram, merged(self._written))
        kept = [Segment(span.start, read_span(Live(target), span)) for span in in_ram]
        if image:
            write_image(target, image, plan)
        else:
            carry_out(target, plan)
        for each in kept:
            target.mcu.probe.write(each.start, each.data)
            target.mcu.memory_changed([each.span])
        changed = f"{len(plan.sectors)} of {count(plan.sectors_spanned, 'sector')} changed"
        return [f"{changed}, and read back.", *notes]

    def _is_main_ram(self, span: Span) -> bool:
        """Any other is of no use to a flash algorithm, and the reset may have switched it off."""
        region = self._target.mcu.connection.memory_map.region_at(span.start)
        return region is not None and region.kind == "ram"
