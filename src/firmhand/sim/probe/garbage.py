"""Spoils the probe's replies. The commands themselves are carried out as they should be."""

import random

from firmhand.sim.injection import Injections

# Of DAP_Transfer and DAP_TransferBlock, before the words that were read.
_HEADER_BYTES = {0x05: 3, 0x06: 4}
_SURPLUS_BYTES = 16


class Garbler:
    def __init__(self, injections: Injections) -> None:
        self._injections = injections
        self._random = random.Random(0)
        self._previous = b""

    def pass_on(self, reply: bytes) -> bytes:
        previous, self._previous = self._previous, reply
        kind = self._injections.garbage
        if kind is None or not self._injections.spend("garbage_replies"):
            return reply
        header = reply[: _HEADER_BYTES.get(reply[0], len(reply))]
        data_bytes = len(reply) - len(header)
        return {
            "random": self._random.randbytes(len(reply)),
            "short": reply[: len(reply) // 2],
            "long": reply + self._random.randbytes(_SURPLUS_BYTES),
            "echo": bytes([reply[0] ^ 0x40]) + reply[1:],
            "stale": previous,
            "ones": header + b"\xff" * data_bytes,
            "zeros": header + bytes(data_bytes),
            "noise": header + self._random.randbytes(data_bytes),
        }[kind]
