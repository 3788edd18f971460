"""A reset or a failing link gives wrong data and no error, so a call's reads are checked last."""

import contextlib
from collections.abc import Iterator

from firmhand.model.effects import Effect
from firmhand.model.errors import NOTHING_CHANGED, OUTCOME_UNKNOWN, FirmhandError
from firmhand.ops.call import Call

_TORN = (
    "The chip was reset during this call, so what follows may mix its state before and after. "
    "Call again."
)


@contextlib.contextmanager
def reads_confirmed(call: Call) -> Iterator[None]:
    """Inside the call's lease."""
    try:
        yield
    except FirmhandError as error:
        if error.changed == OUTCOME_UNKNOWN and call.changed != NOTHING_CHANGED:
            error.changed = f"{call.changed} Whether its next step took effect is unknown."
        _confirm(call, error.changed)  # which names the true cause of a mismatch or a refusal
        raise
    _confirm(call, NOTHING_CHANGED)


def _confirm(call: Call, changed: str) -> None:
    if not (call.target and call.target.attached_probe):
        return
    mcu = call.target.board.mcu
    was_halted = mcu.is_halted
    try:
        was_reset = mcu.has_missed_a_reset()
    except FirmhandError as error:
        raise error.after(changed) from None
    if was_reset and was_halted:
        raise FirmhandError(
            "target_reset",
            "The chip was reset during this call, maybe by its watchdog, so the stop that was "
            f"being read is gone. It is now {mcu.state}.",
            '`diagnose` with symptom="startup" looks for the cause of resets.',
            changed=changed,
        )
    if was_reset and call.effect is Effect.READ:
        call.doubt = _TORN
