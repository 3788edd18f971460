"""halt, resume and reset"""

from dataclasses import dataclass
from typing import Annotated, Literal

from firmhand.config.values import AnyCase
from firmhand.model.effects import Effect
from firmhand.model.probe import ResetMethod
from firmhand.ops.arguments import doc
from firmhand.ops.call import Target
from firmhand.ops.registry import Result, operation


@dataclass(frozen=True)
class Done(Result):
    summary: str
    pc: int | None = None

    def text(self) -> str:
        return self.summary


def _halted(target: Target, summary: str) -> Done:
    mcu = target.mcu
    lines = (mcu.firmware().warning, f"{summary}; {mcu.halt_note}.")
    return Done("\n".join(filter(None, lines)), mcu.stopped().register("pc"))


@operation(Effect.CONTROL)
def halt(target: Target) -> Done:
    """Stop the core and freeze its watchdogs. Motors, radios and USB may not survive a stop."""
    target.control("halt the core").halt()
    target.board.set_mark(settled=True)
    return _halted(target, "Halted")


@operation(Effect.CONTROL)
def resume(target: Target) -> Done:
    """Let a halted core run."""
    if target.mcu.state and target.mcu.state.run != "halted":
        return Done("The core was not halted.")
    target.control("start the core")
    target.run()
    return Done("Resumed.")


@operation(Effect.CONTROL)
def reset(
    target: Target,
    method: Annotated[
        ResetMethod, AnyCase, doc("system asks the chip; hardware pulls the probe's reset line.")
    ] = "system",
    *,
    into: Annotated[
        Literal["run", "halt"], AnyCase, doc("halt stops at the first instruction.")
    ] = "run",
) -> Done:
    """Reset the chip. This wipes out a crash, so `diagnose` first."""
    mcu = target.control("reset the chip")
    target.board.listen()
    mcu.reset_and_halt(method)
    if into == "halt":
        target.board.set_mark(settled=True, new_line=True)
        return _halted(target, "Reset, and halted")
    target.run_from_reset()
    return Done("Reset.")
