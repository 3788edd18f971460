"""Class each step of a script by what it would touch, before any of them runs."""

from collections.abc import Sequence
from dataclasses import replace

from firmhand.formats.images import Image
from firmhand.formats.scripts import steps
from firmhand.formats.scripts.steps import Action, Script, Step
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import Segment, Span, is_device, merged
from firmhand.model.probe import Ability
from firmhand.model.text import count, printable
from firmhand.ops.arguments import bad_argument
from firmhand.ops.call import Target
from firmhand.ops.mcu.flash_steps import plan_segments, ranges_text, why_unchecked
from firmhand.ops.policy.sensitive import reach_of_write
from firmhand.ops.scripts.chip import Chip
from firmhand.ops.scripts.chip_names import is_another_chip
from firmhand.ops.scripts.files import Files
from firmhand.ops.scripts.intent import CONTROLLING, FLASHING, Intent, Planned, plain_intent


class Planner:
    """With a `target` it also looks at the chip, and changes nothing."""

    def __init__(self, chip: Chip, files: Files, target: Target | None) -> None:
        self._chip = chip
        self._files = files
        self._target = target
        self._erased: list[Span] = []
        self._flash_is_unknown = False  # since a raw write may have changed any of it
        self._drives_controller = False  # the script has set up the flash controller by hand
        self._may_have_more_ram = False  # since a register may have switched it on

    def plan(self, script: Script) -> list[Planned]:
        self._files.start_over()
        return [self._planned(step) for step in script.steps]

    def _planned(self, step: Step) -> Planned:
        try:
            intent = self._intent(step.action)
        except FirmhandError as error:
            if error.code in ("cancelled", "timeout"):
                raise
            return Planned(step, plain_intent(step.action), error)
        self._flash_is_unknown |= intent.effect is Effect.UNCHECKED
        if set(FLASHING) <= set(intent.effects) or isinstance(step.action, steps.Reset):
            self._drives_controller = False
        return Planned(step, intent)

    def _intent(self, action: Action) -> Intent:
        match action:
            case steps.Setting(device) if device and is_another_chip(device, self._chip.name):
                raise FirmhandError(
                    "wrong_chip",
                    f"The script is for {printable(device)}, but the board has "
                    f"{printable(self._chip.name)}.",
                    "Name the board that it is for, or correct the script or `chip`.",
                )
            case steps.ReadRegisters(name) | steps.WriteRegister(name) if name and self._target:
                if name not in self._target.mcu.connection.registers:
                    raise bad_argument(f"This core has no register `{name}`.")
            case steps.Reset(method=method):
                self._require(Ability.HARDWARE_RESET if method == "hardware" else Ability.RESET)
            case steps.DapAccess():
                self._require(Ability.DAP)
            case steps.Write():
                return self._write(action)
            case steps.Load():
                return self._load(action)
            case steps.Erase() | steps.EraseSectors():
                return self._erase(action)
            case steps.Verify(file):
                image = self._files.expected_image(file)
                where = ranges_text(merged(each.span for each in image.segments))
                return Intent(f"compare {where} with {image.name}")
            case steps.Save(path, span):
                name = self._files.shown(self._files.to_save(path, span.length))
                return Intent(f"save {count(span.length, 'byte')} of {span} as {name}")
        return plain_intent(action)

    def _require(self, ability: Ability) -> None:
        self._chip.connection.require(ability)

    def _write(self, action: steps.Write) -> Intent:
        span, segment = action.span, Segment(action.span.start, action.data)
        what = f"write 0x{action.unit[::-1].hex()} to " + (
            f"0x{span.start:08x}" if span.length == len(action.unit) else f"all of {span}"
        )
        place = self._chip.place([span])
        is_raw = place and (self._drives_controller or self._chip.guesses)
        if self._chip.is_flash(span) and not is_raw:
            flashed = self._chip.in_flash(Image("the write", (segment,)))
            intent = self._flash(f"{what} in flash, which resets and halts the core", flashed)
            return replace(intent, is_flash=True)
        self._check_ram([segment])
        self._may_have_more_ram |= is_device(span.start)
        self._drives_controller |= bool(place) and is_device(span.start)
        return Intent(what, *reach_of_write(self._chip.name, [span]), place and f"it is {place}")

    def _load(self, action: steps.Load) -> Intent:
        image = self._files.expected_image(action.file)
        is_to_come = self._files.is_to_come(action.file)
        flashed, written = self._chip.split(image, flash_only=action.flash_only)
        self._check_ram(written)
        in_ram = merged(each.span for each in written)
        content = "as saved above" if is_to_come else f"digest {image.digest}"
        what = (
            f"{'flash' if flashed else 'halt, and load'} {image.name} "
            f"({count(image.size, 'byte')}, {content}) "
            f"to {ranges_text([*merged(each.span for each in flashed), *in_ram])}"
        )
        intent = Intent(what, CONTROLLING)
        if flashed:
            intent = self._flash(what, flashed, is_known=not is_to_come)
        place = self._chip.place(in_ram)
        includes, reach = reach_of_write(self._chip.name, in_ram)
        return Intent(
            what,
            (*intent.effects, *(includes if written else [])),
            (*intent.spans, *reach),
            intent.why_unchecked or (place and f"it changes {place}"),
        )

    def _erase(self, action: steps.Erase | steps.EraseSectors) -> Intent:
        spans, main = self._chip.erased_by(action), self._chip.main_flash
        if not spans:
            return plain_intent(action)
        self._erased += spans
        what = f"erase {ranges_text(spans)}"
        intent = self._flash(what, self._chip.blank(spans))
        if main and not any(rest for span in main for rest in span.without(self._erased)):
            return replace(intent, why_unchecked="it erases the whole chip")
        return intent

    def _flash(self, what: str, wanted: list[Segment], *, is_known: bool = True) -> Intent:
        spans = [each.span for each in wanted]
        sectors = self._chip.sectors(spans)
        if self._target is None:
            place = self._chip.place(spans)
            return Intent(what, FLASHING, tuple(sectors), place and f"it changes {place}")
        self._require(Ability.FLASH)
        plan = plan_segments(self._target, wanted)
        # What earlier flashes make it change, they have been authorised to change themselves.
        if self._flash_is_unknown or not is_known:
            plan = replace(plan, changing=tuple(spans), sectors=(*plan.sectors, *sectors))
        return Intent(what, FLASHING, plan.sectors, why_unchecked(self._target, plan))

    def _check_ram(self, segments: Sequence[Segment]) -> None:
        for span in (each.span for each in segments):
            self._chip.check_writable(span)
            is_plain = not is_device(span.start) and not self._chip.place([span])
            if self._target and is_plain and not self._may_have_more_ram:
                _check_is_there(self._target, span)


def _check_is_there(target: Target, span: Span) -> None:
    try:
        for address in (span.start, span.end - 1):
            target.mcu.probe.read(address, 1)
    except Unreadable as error:
        raise FirmhandError(
            "not_ram",
            f"This chip has neither flash nor RAM at 0x{error.address:08x}.",
            "Check the address, and that the script and its image are for this chip.",
        ) from None
