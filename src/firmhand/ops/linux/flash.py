"""`plan_flash` and `program_flash` for a board that a tool of the user's flashes."""

import time
from dataclasses import dataclass

from firmhand.bench.flasher.plan import LocalFile, ToolPlan, make_plan
from firmhand.bench.flasher.running import run_tool, staged
from firmhand.bench.flasher.usb import UsbWatch
from firmhand.bench.linux.restarting import SWITCH_OF, Method, Restarter
from firmhand.config.flasher import Part
from firmhand.config.programs import flash_texts
from firmhand.config.switches import POWER, RESET
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.ops.call import Target, devices_of
from firmhand.ops.linux.reset import BOOT_TIMEOUT_S, hard_method, restarter_for
from firmhand.ops.policy.request import Request
from firmhand.ops.registry import Result
from firmhand.ops.switching import permit_switching, switch_of
from firmhand.ops.waits import Waited, expectation, wait

_OWN_RESTART_S = 5.0  # most tools restart the board, and a first boot should not be cut short


@dataclass(frozen=True)
class ToolPlanned(Result):
    part: Part
    image: str
    sha256: str | None
    steps: list[str]
    effect: str

    def text(self) -> str:
        steps = [f"{number}. {step}" for number, step in enumerate(self.steps, 1)]
        why = ", since a bad loader can leave a board unable to boot" * (self.part == "loader")
        needs = f"It needs `{self.effect}`{why}; and `host` for any command that is new."
        return "\n".join([f"To flash {self.image} as `{self.part}`:", *steps, needs])


@dataclass(frozen=True)
class ToolFlashed(Result):
    part: Part
    image: str
    sha256: str | None
    usb_device: str | None
    seconds: float
    booted: bool
    boot: str
    tool_output: list[str]
    expect: Waited | None

    @property
    def ok(self) -> bool:
        return self.booted and (self.expect is None or self.expect.ok)

    def text(self) -> str:
        through = f" through {self.usb_device}" if self.usb_device else ""
        done = f"Flashed {self.image} as `{self.part}`{through}"
        headline = f"{done}; {self.boot}. It took {self.seconds:g} s."
        if not self.booted:
            headline = f"{done}, but Linux was not seen to start: {self.boot}. Call `diagnose`."
        said = [f"tool | {line}" for line in self.tool_output]
        return "\n".join([headline, *said, *([self.expect.text()] if self.expect else [])])


def _plan(target: Target, image: str | None, part: Part | None) -> ToolPlan:
    call, board = target.call, target.board
    path = call.path(image) if image else None
    if path is None and part != "loader" and board.config.image:
        path = (call.bench.project / board.config.image).resolve()
    return make_plan(board.name, call.bench.config.boards, call.bench.project, part, path)


def _effect(plan: ToolPlan) -> Effect:
    return Effect.UNCHECKED if plan.part == "loader" else Effect.FLASH


def _sha256(plan: ToolPlan) -> str | None:
    return plan.image.sha256 if isinstance(plan.image, LocalFile) else None


def _action(plan: ToolPlan) -> str:
    return f"flash {plan.image} as `{plan.part}`, by `{plan.command(plan.part)}`"


def plan_with_tool(target: Target, image: str | None, part: Part | None) -> ToolPlanned:
    plan = _plan(target, image, part)
    also = frozenset([Effect.FLASH, Effect.CONTROL, Effect.HOST])
    request = Request(_effect(plan), _action(plan), also=also)
    if refusal := target.call.policy.refusal(request, devices_of(target.board)):
        raise refusal
    config, steps = plan.config, []
    for file in dict.fromkeys(plan.files.values()) if config.host else ():
        upload = f"upload {file} to {config.host}:{config.upload_dir}, and check its SHA-256 there"
        steps.append(f"find {file} on {config.host}" if isinstance(file, str) else upload)
    if plan.entry != "none":
        stop = "stop the board, and keep it stopped"
        steps.append(stop if plan.entry == "off" else f"restart the board into {plan.entry}")
    where = config.host or "this computer"
    steps += [f"run `{plan.command(step)}` on {where}" for step in plan.steps]
    steps.append("confirm that the board boots")
    return ToolPlanned(plan.part, str(plan.image), _sha256(plan), steps, _effect(plan).value)


def _method(target: Target, plan: ToolPlan) -> Method | None:
    """Storage that another program writes must have no power if that can be had."""
    if plan.entry == "off" and POWER in target.board.config.switches:
        return "power"
    method = hard_method(target)
    return None if plan.entry == "none" and method == "power" else method


def flash_with_tool(
    target: Target, image: str | None, part: Part | None, expect: str | None, timeout_s: float
) -> ToolFlashed:
    call, started_s = target.call, time.monotonic()
    plan = _plan(target, image, part)
    restarter = restarter_for(target)
    method = _method(target, plan)
    names = [SWITCH_OF[method]] if method else []
    names += [plan.entry] if plan.entry in ("maskrom", "recovery") else []
    permit_switching(
        target,
        _action(plan),
        [switch_of(target, name) for name in names],
        cuts_power=method == "power",
        effect=_effect(plan),
        programs=flash_texts(plan.config, plan.steps),
    )
    wanted = expectation(target, expect)
    usb, said = UsbWatch(plan.config, call.bench.project), list[str]()
    boot_s = max(timeout_s, BOOT_TIMEOUT_S)
    with staged(plan, usb.host, call.bench.project, call.deadline, call.report) as paths:

        def write() -> None:
            restarter.look_from_now()
            target.board.set_mark()
            said.extend(run_tool(plan, paths, usb, call.report))
            call.changed = "The image was flashed."
            call.report("booting", 0)

        target.board.listen()
        if method and plan.entry == "off":
            outcome = restarter.restart(method, "run", boot_s, while_stopped=write)
            booted, seen = outcome.verdict == "confirmed", outcome.seen
        elif method and plan.entry in ("maskrom", "recovery"):
            _enter_loader(restarter, method, plan, usb)
            call.changed = f"Nothing was flashed; the board waits in {plan.entry} until `reset`."
        if plan.entry != "off":
            write()
            booted, seen = _start(target, restarter, method, boot_s)
    seconds = round(time.monotonic() - started_s, 1)
    waited = wait(target, wanted, timeout_s) if wanted and booted else None
    device = str(usb.device) if usb.device else None
    return ToolFlashed(
        plan.part, str(plan.image), _sha256(plan), device, seconds, booted, seen, said, waited
    )


def _enter_loader(restarter: Restarter, method: Method, plan: ToolPlan, usb: UsbWatch) -> None:
    assert plan.entry in ("maskrom", "recovery")
    outcome = restarter.restart(method, plan.entry, BOOT_TIMEOUT_S, usb=usb)
    if not outcome.ok:
        raise FirmhandError(
            "loader_not_entered",
            f"The board did not enter {plan.entry}: {outcome.seen}.",
            f"Check the wiring of its {plan.entry} and {RESET} switches.",
            changed="Nothing was flashed.",
        )


def _start(
    target: Target, restarter: Restarter, method: Method | None, boot_s: float
) -> tuple[bool, str]:
    deadline = target.call.deadline
    own_restart = deadline.renewed(_OWN_RESTART_S)
    while not restarter.has_booted and not own_restart.passed():
        time.sleep(_OWN_RESTART_S / 100)
    outcome = restarter.arrive("run", deadline.renewed(boot_s)) if restarter.has_booted else None
    # A loader that was sent to RAM prints a banner too, and then only waits.
    if outcome is None or (method and not outcome.ok and not restarter.has_reached_kernel):
        outcome = restarter.restart(method or "soft", "run", boot_s)
    return outcome.verdict == "confirmed", outcome.seen
