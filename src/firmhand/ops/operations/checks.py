"""test_board"""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal, get_args

from firmhand.bench.flash.plan import explain_unreadable
from firmhand.firmware.vectors import vector_table_problem
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.ops.arguments import Commas, doc
from firmhand.ops.call import Target
from firmhand.ops.checking import Check, Checks, Skipped, check_elf_files, run_check
from firmhand.ops.linux import checks as linux_checks
from firmhand.ops.registry import operation

_ChipCheck = Literal["probe", "core", "flash", "elf", "console"]
CheckName = Literal[_ChipCheck, "linux", "switches", "relay", "wiring"]


@operation(Effect.CONTROL)
def test_board(
    target: Target,
    checks: Annotated[
        list[CheckName] | None,
        Commas,
        doc("relay and wiring reset the board, and run only if named."),
    ] = None,
) -> Checks:
    """First contact: check the links, core, flash and ELF. By default halts and resets nothing."""
    target.board.check_not_released()
    linux_checks.permit_proofs(target, checks or [])
    config = target.board.config
    examiners = {"probe": _probe, "core": _core, "flash": _flash, "elf": _elf, "console": _console}
    results: list[Check] = []
    unreachable = None if target.board.config.has_probe else "the board has no probe"
    unasked = ["console"] if config.is_linux and not config.has_probe else get_args(_ChipCheck)
    for name in get_args(_ChipCheck):
        if name not in (checks or unasked):
            continue
        if unreachable and name != "console":
            results.append(Check(name, "skipped", unreachable))
            continue
        results.append(run_check(name, partial(examiners[name], target)))
        link = target.board.mcu.link.probe
        if not unreachable and name != "console" and not (link and link.alive):
            unreachable = "the chip cannot be reached"
    return Checks([*results, *_wiring_checks(target, checks)])


def _wiring_checks(target: Target, checks: list[CheckName] | None) -> Iterator[Check]:
    board = target.board
    not_linux = None if board.linux else "it is not a Linux board with a console"
    no_switch = None if board.config.switches else "it has no `switches`"
    for name, examine, obstacle, runs_unasked in (
        ("linux", linux_checks.check_state, not_linux, True),
        ("switches", linux_checks.read_switches, no_switch, True),
        ("relay", _relay, no_switch, False),
        ("wiring", linux_checks.prove_wiring, not_linux or no_switch, False),
    ):
        if name in checks if checks else runs_unasked and not obstacle:
            skipped = Check(name, "skipped", obstacle) if obstacle else None
            yield skipped or run_check(name, partial(examine, target))


def _relay(target: Target) -> str:
    if proof := linux_checks.prove_relay(target):
        return proof
    raise Skipped("read-back is unsupported by its buttons; `wiring` proves them by their effect")


def _probe(target: Target) -> str:
    return target.mcu.connection.route


def _core(target: Target) -> str:
    target.mcu.require_readable()
    state = target.mcu.state
    detail = f"{target.mcu.connection.core}, {state}"
    if state and (state.crash or state.run == "in_reset"):
        raise FirmhandError("not_running", f"{detail}.", "Call `diagnose`.")
    return detail


def _flash(target: Target) -> str:
    memory, memory_map = target.mcu.probe, target.mcu.connection.memory_map
    flash = memory_map.of_kind("flash")
    if not flash:
        raise Skipped(f"no memory map is known for {target.mcu.connection.chip}")
    start = flash[0].span.start
    try:
        problem = vector_table_problem(memory.read(start, 8))
    except Unreadable as error:
        raise explain_unreadable(error, memory, memory_map) from None
    if problem:
        raise FirmhandError("no_program", f"At 0x{start:08x}, {problem}.", "Call `program_flash`.")
    return f"readable, with a vector table at 0x{start:08x}"


def _elf(target: Target) -> str:
    check_elf_files(target.board)
    firmware = target.mcu.firmware()
    firmware.confirm_whole(target.mcu.probe)
    if firmware.warning:
        raise firmware.mismatch_error()
    return firmware.summary


def _console(target: Target) -> str:
    if target.board.console is None:
        raise Skipped("no `console` is set")
    target.board.console.open()
    return f"{target.board.console.address} is open, and being logged"
