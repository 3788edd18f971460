"""The probe's end of the cable: one client at a time, and what can go wrong with USB."""

import contextlib
import select
import socket
import threading
import time
from collections import deque

from firmhand.sim.activity import Activity
from firmhand.sim.cable import BUSY, CLAIM, GRANTED, GREETING, Cable
from firmhand.sim.injection import Injections
from firmhand.sim.probe.commands import Commands
from firmhand.sim.probe.garbage import Garbler

# A client that has just closed the probe may be back before its hang-up has been noticed.
_HANDOVER_S = 0.5
_HANG_POLL_S = 0.02
_MAX_QUEUED_PACKETS = 256


class ProbeServer:
    def __init__(
        self, commands: Commands, injections: Injections, activity: Activity, lock: threading.Lock
    ) -> None:
        self._commands = commands
        self._injections = injections
        self._activity = activity
        self._garbler = Garbler(injections)
        self._machine_lock = lock
        self._claim = threading.Lock()
        self._client: socket.socket | None = None

    @property
    def is_open(self) -> bool:
        return self._client is not None

    def unplug(self) -> None:
        if client := self._client:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def serve(self, connection: socket.socket) -> None:
        if self._injections.unplugged:
            return
        cable = Cable(connection)
        cable.send(GREETING)
        if cable.receive() != CLAIM:
            return
        if not self._claim.acquire(timeout=_HANDOVER_S):
            cable.send(BUSY)
            return
        try:
            self._client = connection
            cable.send(GRANTED)
            self._answer_packets(cable)
        finally:
            self._client = None
            self._claim.release()

    def _answer_packets(self, cable: Cable) -> None:
        queued: deque[bytes] = deque()
        while True:
            packet = queued.popleft() if queued else cable.receive()
            self._activity.packets += 1
            if self._activity.trigger.is_waiting:
                with self._machine_lock:
                    self._activity.trigger.before_packet()
            self._stall(cable, queued)
            with self._machine_lock:
                if self._injections.unplugged:
                    return
                reply = self._garbler.pass_on(self._commands.answer(packet))
            cable.send(reply)

    def _stall(self, cable: Cable, queued: deque[bytes]) -> None:
        """Wait out a delay or a hang. Reading on is how a dead client is noticed."""
        since = time.monotonic()
        while True:
            remaining_s = since + self._injections.delay_s - time.monotonic()
            if remaining_s <= 0 and not self._injections.hang:
                return
            wait_s = min(remaining_s, _HANG_POLL_S) if remaining_s > 0 else _HANG_POLL_S
            if select.select([cable.socket], [], [], wait_s)[0]:
                queued.append(cable.receive())
            if len(queued) > _MAX_QUEUED_PACKETS:
                raise ConnectionError("too many packets in flight")
