"""run_script"""

import contextlib
from collections.abc import Sequence
from typing import Annotated

from firmhand.bench.chips import memory_map
from firmhand.config.project import BoardConfig
from firmhand.firmware.peripherals.decoding import some
from firmhand.formats.scripts import steps
from firmhand.formats.scripts.reader import parse_script, read_script
from firmhand.formats.scripts.steps import Script
from firmhand.model.effects import Effect
from firmhand.model.errors import NOTHING_CHANGED, FirmhandError, file_error
from firmhand.model.groups import MCU
from firmhand.model.memory import MemoryMap
from firmhand.model.text import count, printable
from firmhand.ops.arguments import PathText, doc, exactly_one
from firmhand.ops.call import Call, Target, devices_of
from firmhand.ops.mcu.attaching import attach_to_control
from firmhand.ops.policy.request import Devices
from firmhand.ops.registry import BoardName, operation
from firmhand.ops.scripts.authorising import at_line, authorise, changing, with_refusals
from firmhand.ops.scripts.chip import Chip
from firmhand.ops.scripts.files import Files
from firmhand.ops.scripts.intent import Planned, highest
from firmhand.ops.scripts.outcome import Failure, ScriptOutcome, StepReport
from firmhand.ops.scripts.planning import Planner
from firmhand.ops.scripts.running import NEEDS_NO_CORE, Runner

_LINES_NAMED = 12
_TOUCHES_MEMORY = steps.Write | steps.Load | steps.Erase | steps.EraseSectors


@operation(Effect.UNCHECKED, chooses_device=True, groups=MCU)
def run_script(
    call: Call,
    path: Annotated[PathText | None, doc("Its file.")] = None,
    *,
    script: Annotated[str | None, doc("Or its text.")] = None,
    check_only: Annotated[bool, doc("Only list each step's effect.")] = False,
    board: BoardName = None,
) -> ScriptOutcome:
    """Run a J-Link Commander or OpenOCD script, all checked and authorised first."""
    call.effect = Effect.READ  # the declared one is the worst, and the steps will tell the real one
    exactly_one(path=path, script=script)
    file = call.path(path) if path else None
    if file:
        parsed = read_script(file, printable(call.shown(file)))
    else:
        parsed = parse_script(script or "", "the script")
    files = Files(call, file.parent if file else None)
    if check_only:
        target = call.on(board) if board or len(call.bench.boards) == 1 else None
        return _check(parsed, files, target).shortened(call)
    target = call.on(board)
    with contextlib.closing(Runner(target, files)) as runner:
        plan = _prepare(parsed, files, target, runner)
        return _run(parsed, plan, target, runner).shortened(call)


def _chip_name(script: Script, target: Target | None) -> str:
    named = (s.action.device for s in script.steps if isinstance(s.action, steps.Setting))
    return (target and target.board.config.chip) or next(filter(None, named), "")


def _chip_without_probe(script: Script, target: Target | None, call: Call) -> Chip:
    name = _chip_name(script, target)
    if target and (connection := target.board.mcu.link.connection):
        return Chip(name, connection)
    if not name or not any(isinstance(step.action, _TOUCHES_MEMORY) for step in script.steps):
        return Chip.unseen(name, MemoryMap())
    config = target.board.config if target else BoardConfig()
    files = config.model_copy(update={"chip": name}).chip_files(call.bench.project)
    return Chip.unseen(name, memory_map(files))


def _check(script: Script, files: Files, target: Target | None) -> ScriptOutcome:
    chip = _chip_without_probe(script, target, files.call)
    plan = Planner(chip, files, None).plan(script)
    if target:
        plan = with_refusals(plan, target, devices_of(target.board))
    reports = [
        StepReport.of(each, "refused", [f"{each.problem.code}: {each.problem.seen}"])
        if each.problem
        else StepReport.of(each, "would run")
        for each in plan
    ]
    failure = next((Failure.of(each, each.problem) for each in plan if each.problem), None)
    worst = next(each.step.line for each in plan if each.intent.effect == _effect(plan))
    summary = (
        f"Checked {_title(script)}: its highest effect is `{_effect(plan)}`, first at line "
        f"{worst}. Nothing was run."
    )
    if failure:
        summary = f"{_refusal(failure, 'It would be refused at')} {failure.next_step}\n{summary}"
    notes = _skipped(reports)
    if any(isinstance(step.action, _TOUCHES_MEMORY) for step in script.steps) and chip.guesses:
        notes.append("The chip's memories are not known, so all below 0x20000000 counts as flash.")
    if target is None and files.call.bench.boards:
        notes.append("No `board` was named, so no board's chip or limits were checked.")
    if target and any(each.intent.effect is Effect.FLASH for each in plan):
        notes.append("Flash was not read: changing a bootloader in it would be `unchecked`.")
    return ScriptOutcome(summary, script.dialect, _effect(plan), reports, failure, notes)


def _prepare(script: Script, files: Files, target: Target, runner: Runner) -> list[Planned]:
    """Raises unless every step may run."""
    name = _chip_name(script, target)
    # What is wrong with the files or the chip's name is said before a probe is looked for.
    plan = _sound(script, Planner(Chip.unseen(name, MemoryMap()), files, None))
    board = target.board
    if any(Effect.CONTROL in each.intent.effects for each in plan) and not _starts_raw(script):
        attach_to_control(target)
    try:
        mcu = target.mcu
    except FirmhandError as error:
        if error.code != "chip_locked" or not _starts_raw(script):
            raise
        plan = _sound(script, Planner(_chip_without_probe(script, target, files.call), files, None))
        devices = Devices(board.name, board.config, runner.open_port().probe_id)
    else:
        plan = _sound(script, Planner(Chip(mcu.chip, mcu.connection, mcu.probe), files, target))
        devices = devices_of(board)
    authorise(script, plan, target, devices)
    return plan


def _starts_raw(script: Script) -> bool:
    """Such a script may be there to unlock the chip."""
    for step in script.steps:
        if isinstance(step.action, steps.DapAccess) or not isinstance(step.action, NEEDS_NO_CORE):
            return isinstance(step.action, steps.DapAccess)
    return False


def _sound(script: Script, planner: Planner) -> list[Planned]:
    plan = planner.plan(script)
    for each in plan:
        if each.problem:
            raise at_line(each.problem, each, script)
    return plan


def _run(script: Script, plan: Sequence[Planned], target: Target, runner: Runner) -> ScriptOutcome:
    call = target.call
    call.journal(f"run_script: {_title(script)}, digest {script.digest}")
    reports: list[StepReport] = []
    failure, summary = None, f"Ran {_title(script)}."
    for number, each in enumerate(plan):
        call.changed = NOTHING_CHANGED
        try:
            call.deadline.check()
            output = runner.run(each.step.action, each.intent, number / len(plan))
        except (FirmhandError, OSError) as raised:
            error = raised if isinstance(raised, FirmhandError) else file_error(raised)
            target.board.mcu.drop_if_lost(error)
            changed = call.changed if error.changed == NOTHING_CHANGED else error.changed
            so_far = _so_far(plan, number, changed)
            if error.code == "cancelled":
                raise error.after(so_far) from None
            failure = Failure.of(each, error)
            summary = f"{_refusal(failure, 'Stopped at')} {so_far} {error.next_step}".strip()
            call.journal(f"run_script stopped at line {failure.line}: {error.code}")
            reports.append(StepReport.of(each, "failed"))
            reports += [StepReport.of(rest, "not run") for rest in plan[number + 1 :]]
            break
        if changing([each]):
            call.journal(f"line {each.step.line}: {each.intent.what}")
        reports.append(StepReport.of(each, "done", output))
    runner.close()
    _look_afresh(target)
    return ScriptOutcome(
        summary, script.dialect, _effect(plan), reports, failure, _skipped(reports)
    )


def _so_far(plan: Sequence[Planned], stopped_at: int, changed: str) -> str:
    itself = "" if changed == NOTHING_CHANGED else f" {changed}"
    if not stopped_at:
        return f"No step had run before it.{itself}".rstrip()
    done = f"{count(stopped_at, 'step')}, up to line {plan[stopped_at - 1].step.line}"
    return f"{done}, had run; the rest did not.{itself}".rstrip()


def _look_afresh(target: Target) -> None:
    """So that the state which ends the answer names the firmware that is there now."""
    mcu = target.board.mcu
    try:
        if mcu.state and mcu.observe().run == "halted":
            mcu.look_at_halt(mcu.cause)
        if mcu.state:
            mcu.firmware()
    except FirmhandError as error:
        mcu.drop_if_lost(error)


def _title(script: Script) -> str:
    return f"{script.name} ({script.dialect}, {count(len(script.steps), 'step')})"


def _effect(plan: Sequence[Planned]) -> str:
    return highest([each.intent.effect for each in plan]).value


def _refusal(failure: Failure, verb: str) -> str:
    return f"{failure.code}: {verb} line {failure.line}. {failure.seen}"


def _skipped(reports: Sequence[StepReport]) -> list[str]:
    lines = [f"{each.line}: {each.command}" for each in reports if each.status == "skipped"]
    named = some([f"`{line}`" for line in lines], _LINES_NAMED)
    return [f"Skipped, since the board's own settings are used: {named}"] if lines else []
