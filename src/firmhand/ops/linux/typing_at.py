"""What operations share when they type at a console."""

from firmhand.bench.linux.board import LinuxBoard
from firmhand.bench.linux.tracker import State
from firmhand.console.shell.risks import effect_of
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.ops.call import Target
from firmhand.ops.policy.request import Request


def require_linux(target: Target) -> LinuxBoard:
    target.require_console()
    if target.board.linux is None:
        raise FirmhandError(
            "not_linux",
            f"{target.board.name} is not set up as a Linux board.",
            "Set `linux = true` for it if it is one. `send_console` types at any console.",
        )
    return target.board.linux


def permit_text(target: Target, text: str, action: str) -> None:
    """Text is classed by the commands in it. Firmware has commands of its own, with any name."""
    target.require_console().check_no_person()
    is_firmware = target.board.config.has_probe and not target.board.linux
    effect = Effect.WRITE if is_firmware else effect_of(text)
    also = {Effect.WRITE} if effect == Effect.FLASH else {Effect.WRITE, Effect.FLASH}
    lesser = frozenset(() if effect == Effect.WRITE else also)
    target.permit(Request(effect, action, by_console=True, also=lesser))


def find_state(target: Target, *, log_in: bool = False) -> list[str]:
    """Ask a Linux board for its state, where that is allowed. Returns what stood in the way."""
    linux, deadline = target.board.linux, target.call.deadline
    if linux is None:
        return []
    console = target.require_console()
    console.open()
    try:
        console.check_no_person()
        target.permit(Request(Effect.CONTROL, "type a probe at the console", by_console=True))
        target.lease()
        if linux.observe(deadline) == State.LOGIN and log_in and target.board.config.login_user:
            linux.log_in(deadline)
    except FirmhandError as error:
        if error.code == "cancelled":
            raise
        return [f"{error.seen} {error.next_step}"]
    return []
