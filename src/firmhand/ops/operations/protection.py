"""option_bytes, unlock"""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from firmhand.bench.options import wording
from firmhand.bench.options.identity import SERIES
from firmhand.bench.options.settings import apply_settings
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.groups import MCU
from firmhand.ops.arguments import Commas, doc
from firmhand.ops.call import Call, Target
from firmhand.ops.mcu import option_steps
from firmhand.ops.mcu.debug_port import debug_port
from firmhand.ops.mcu.option_steps import Options
from firmhand.ops.policy.sensitive import CODE_SPACE
from firmhand.ops.registry import BoardName, Result, operation

_MASS_ERASE = [
    "ALL FLASH IS ERASED, with the firmware, any bootloader, radio stack, settings and calibration "
    "in it, RAM, and the UICR or flash configuration field, and none of it can be read out first",
    "the chip is reset",
    "where the chip would lock itself again, the setting that keeps it open is written",
]
_NOT_LOCKED = "The chip is not locked, so nothing was changed."
CheckOnly = Annotated[bool, doc("Only say what it would cost.")]


@dataclass(frozen=True)
class Option:
    name: str
    value: str
    meaning: str


@dataclass(frozen=True)
class Protection(Result):
    report: list[str]
    options: list[Option]
    changed: bool = False
    needs_power_cycle: bool = False
    would_cost: str | None = None  # of a change that was only checked

    def text(self) -> str:
        width = max((len(f"{each.name}={each.value}") for each in self.options), default=0)
        rows = [f"{f'{o.name}={o.value}':{width}}  {o.meaning}".rstrip() for o in self.options]
        return "\n".join([*self.report, *rows])


def _foreseen(losses: list[str]) -> Protection:
    cost = option_steps.cost_of(losses)
    return Protection([cost, "Nothing was changed."], [], would_cost=cost)


@operation(Effect.UNCHECKED, chooses_device=True, cli_only=True, groups=MCU)
def option_bytes(
    call: Call,
    settings: Annotated[
        list[Annotated[str, Field(max_length=80)]] | None,
        Commas,
        Field(max_length=64),
        doc("NAME=VALUE, such as RDP=1 or nRST_STOP=0."),
    ] = None,
    *,
    check_only: CheckOnly = False,
    board: BoardName = None,
) -> Protection:
    """Show an STM32's option bytes, which needs no grant, or change the named ones.

    A change first says what it costs, keeps every other option, resets the chip and reads back.
    """
    target = option_steps.look_first(call, board)
    now = option_steps.read_options(target)
    layout = now.layout
    wanted = apply_settings(layout, now.stored, settings) if settings else now.stored
    pending = wording.changes(layout, now.in_force, now.stored)
    if settings and (pending or wanted != now.stored):
        if check_only:
            return _foreseen(wording.losses(layout, now.in_force, wanted))
        done = option_steps.write_options(target, now, wanted)
        return Protection(done.report, _listed(done.options), True, done.needs_power_cycle)
    report = ["They have those values already, so nothing was changed."] if settings else []
    if layout.level(now.in_force):
        report.append(
            f"This STM32{layout.series} is read-protected, and a debugger stops its firmware until "
            "a power cycle. `firmhand unlock` lifts that, and erases all flash."
        )
    else:
        report.append(f"The option bytes in force on this STM32{layout.series}:")
    if pending:
        report.insert(0, f"The next reset or power cycle changes {', '.join(pending)}.")
    return Protection(report, _listed(now))


def _listed(options: Options) -> list[Option]:
    layout, words = options.layout, options.in_force
    return [
        Option(each.name, wording.shown(layout, each, words), wording.meaning(layout, each, words))
        for each in layout.fields
    ]


@operation(Effect.UNCHECKED, chooses_device=True, cli_only=True, groups=MCU)
def unlock(call: Call, *, check_only: CheckOnly = False, board: BoardName = None) -> Protection:
    """Lift a chip's read protection, which ERASES ALL ITS FLASH. It first says what is lost."""
    target = option_steps.look_first(call, board)
    try:
        now = option_steps.read_options(target)
    except FirmhandError as error:
        if error.code not in ("chip_locked", "unknown_family"):
            raise
        return _erase_through_port(
            target, is_locked=error.code == "chip_locked", check_only=check_only
        )
    layout = now.layout
    report, is_locked = [_NOT_LOCKED], any(map(layout.level, (now.in_force, now.stored)))
    needs_power_cycle = False
    if is_locked:
        wanted = apply_settings(layout, now.stored, ["RDP=0"])
        if check_only:
            return _foreseen(wording.losses(layout, now.in_force, wanted))
        done = option_steps.write_options(target, now, wanted)
        now, report, needs_power_cycle = done.options, done.report, done.needs_power_cycle
    if wording.is_write_protected(layout, now.in_force):
        report.append(
            "Some flash is write-protected: `firmhand option-bytes` shows and lifts that."
        )
    return Protection(report, [], is_locked, needs_power_cycle)


def _erase_through_port(target: Target, *, is_locked: bool, check_only: bool) -> Protection:
    if target.board.config.backend != "pyocd":
        raise _cannot_unlock(target, 'Only the STM32s can do without backend = "pyocd".')
    with debug_port(target) as port:
        if not port.can_unlock():
            raise _cannot_unlock(target, "An STM32 must answer, with an id that is ST's.")
        if not is_locked:
            return Protection([_NOT_LOCKED], [])
        if check_only:
            return _foreseen(_MASS_ERASE)
        option_steps.permit(target, "unlock the chip", _MASS_ERASE, (CODE_SPACE,), port.probe_id)
        cost = option_steps.cost_of(_MASS_ERASE)
        target.call.changed = f"The chip was told to erase itself. {cost}"
        option_steps.forget_flash(target)
        port.unlock()
    target.mcu.reset_and_halt()
    start = target.mcu.connection.memory_map.of_kind("flash")[0].span.start
    outcome = f"The chip is unlocked. {option_steps.describe_erased(target, start)}"
    caution = "Flash it before any power cycle: recent chips lock again unless firmware opens them."
    return Protection([cost, outcome, caution], [], changed=True)


def _cannot_unlock(target: Target, note: str) -> FirmhandError:
    return FirmhandError(
        "unknown_family",
        f"firmhand does not know how to unlock the chip of {target.board.name}. It knows the STM32 "
        f"{', '.join(SERIES)}; the nRF52, nRF54L and nRF91; and Kinetis. {note}",
        "Check `chip`, or use the vendor's tool: a guess could lock the chip for good.",
    )
