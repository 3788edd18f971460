"""Holds QEMU to about real time, by running it in bursts.

QEMU's own `-icount align=on` sleeps for seconds on end when firmware polls a device.
"""

import time

ICOUNT_SHIFT = 6
INSTRUCTION_S: float = 2**ICOUNT_SHIFT * 1e-9
_BURST_S = 0.003
_LEAST_REST_S = 0.009
_LONGEST_REST_S = 0.06


class Pacer:
    def __init__(self) -> None:
        self._instructions = 0
        self.restart()

    def restart(self) -> None:
        self._burst_start = time.monotonic()

    @property
    def rest_left_s(self) -> float:
        return max(0.0, self._burst_start - time.monotonic())

    @property
    def burst_left_s(self) -> float:
        return max(0.0, self._burst_start + _BURST_S - time.monotonic())

    def end_burst(self, instructions: int, *, sleeping: bool) -> None:
        """A sleeping core costs the host nothing, and its timers need QEMU to go on."""
        now = time.monotonic()
        ahead_s = (instructions - self._instructions) * INSTRUCTION_S - (now - self._burst_start)
        least_s = 0.0 if sleeping else _LEAST_REST_S
        self._burst_start = now + min(max(ahead_s, least_s), _LONGEST_REST_S)
        self._instructions = instructions
