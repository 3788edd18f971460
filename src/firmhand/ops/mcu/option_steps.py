"""Ask about a change to an STM32's option bytes, make it, and see what has come of it."""

import contextlib
from dataclasses import dataclass

from firmhand.bench.options import wording
from firmhand.bench.options.controllers import controller
from firmhand.bench.options.identity import identify
from firmhand.bench.options.layouts import Layout, Words
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import Span
from firmhand.model.probe import Ability
from firmhand.ops.call import Call, Target
from firmhand.ops.policy.request import Devices, Request

_FLASH = (Span(0, 0x0040_0000), Span(0x0800_0000, 0x0900_0000))  # with its aliases
_STORED_BYTES = 0x80
_BLANK_CHECK_BYTES = 256
_CYCLE = "run `firmhand disconnect`, cycle the board's power, and run `firmhand connect`"


@dataclass(frozen=True)
class Options:
    layout: Layout
    in_force: Words
    stored: Words


@dataclass(frozen=True)
class Written:
    options: Options
    needs_power_cycle: bool
    report: list[str]


def look_first(call: Call, board: str | None) -> Target:
    """As a `read`, so that even a refusal can say what the change would have cost."""
    call.effect = Effect.READ
    return call.on(board)


def permit(
    target: Target, action: str, losses: list[str], spans: tuple[Span, ...], probe_id: str
) -> None:
    call, board = target.call, target.board
    worded = f"{action} ({'; '.join(losses)})"
    call.effect = Effect.UNCHECKED
    includes = frozenset([Effect.FLASH, Effect.WRITE, Effect.CONTROL])
    request = Request(Effect.UNCHECKED, worded, spans, also=includes)
    target.permit(request, Devices(board.name, board.config, probe_id))
    call.journal(worded)


def read_options(target: Target) -> Options:
    mcu = target.mcu
    layout = identify(mcu.probe, target.board.config, mcu.connection.core)
    chip = controller(mcu.probe.unguarded, layout)
    return Options(layout, chip.in_force(), chip.stored())


def cost_of(losses: list[str]) -> str:
    return f"What this costs: {'; '.join(losses)}."


def write_options(target: Target, now: Options, wanted: Words) -> Written:
    mcu, layout, call = target.mcu, now.layout, target.call
    mcu.connection.require(Ability.WRITE_DEVICES)
    changes = ", ".join(wording.changes(layout, now.in_force, wanted)) or "back to those in force"
    losses = wording.losses(layout, now.in_force, wanted)
    old_level, new_level = layout.level(now.in_force), layout.level(wanted)
    # Protecting flash dooms a protected range too, since the only way back erases it.
    spans = (Span.at(layout.address, _STORED_BYTES), *(_FLASH if old_level != new_level else ()))
    permit(target, f"change the option bytes: {changes}", losses, spans, mcu.connection.probe.id)

    cost = cost_of(losses)
    was_running = not mcu.is_halted
    mcu.reset_and_halt()  # the firmware must not be using the flash controller
    call.changed = f"The chip was reset, and its option bytes may be partly written. {cost}"
    chip = controller(mcu.probe.unguarded, layout)
    chip.write(wanted)
    call.changed = f"The option bytes were written. {cost}"
    if new_level < old_level:
        forget_flash(target)
    after = _reload(target, dropped_link=chip.launch())
    is_stored = not wording.changes(layout, after.stored, wanted)
    # While the old protection lasts, it hides what is stored.
    is_hidden = layout.kind == "halves" and layout.level(after.in_force) > 0
    if not (is_stored or is_hidden):
        raise FirmhandError(
            "verify_failed",
            "The option bytes do not read back as written: they differ in "
            f"{', '.join(wording.changes(layout, wanted, after.stored))}.",
            f"This part may lack that option. Otherwise {_CYCLE}, and look again.",
        )
    is_in_force = not wording.changes(layout, after.in_force, wanted)
    is_in_force &= bool(new_level) or flash_is_blank(target, _FLASH[1].start) is not None
    report = [cost, f"Changed {changes}; every other option was kept."]
    if not is_in_force:
        report.append(f"NOT YET IN FORCE: {_CYCLE}, then check with `firmhand option-bytes`.")
    elif new_level:
        report.append(
            "Read back, and in force. The firmware runs only after a power cycle with no debugger "
            "attached: run `firmhand disconnect`, then cycle the board's power."
        )
    elif old_level:
        report.append(f"Read back, and in force. {describe_erased(target, _FLASH[1].start)}")
    else:
        report.append("Read back, and in force; no power cycle is needed.")
        if was_running:
            target.run_from_reset()
    return Written(after, not is_in_force or bool(new_level), report)


def _reload(target: Target, *, dropped_link: bool) -> Options:
    try:
        if dropped_link:
            with contextlib.suppress(FirmhandError):
                target.board.monitors.let_go(target.board.mcu)
            target.board.mcu.detach("the chip is loading its option bytes")
            target.board.mcu.attach()
        target.mcu.reset_and_halt()
        return read_options(target)
    except FirmhandError as error:
        error.next_step = f"To read them back, {_CYCLE}, then run `firmhand option-bytes`."
        raise error.after(target.call.changed) from None


def forget_flash(target: Target) -> None:
    """What a failed flash had saved must not come back into the next one."""
    target.board.mcu.rescue.settle()


def flash_is_blank(target: Target, start: int) -> bool | None:
    """Judged by its start. None if that cannot be read."""
    try:
        return not target.mcu.probe.read(start, _BLANK_CHECK_BYTES).strip(b"\xff")
    except Unreadable:
        return None


def describe_erased(target: Target, start: int) -> str:
    if flash_is_blank(target, start):
        return (
            "Flash is blank and can be flashed again. If the new firmware does not start, cycle "
            "the power once."
        )
    return "The start of flash is not blank, though: check it before relying on the erase."
