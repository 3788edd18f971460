"""The stand-in's SWO and RTT. As in SEGGER's library, a thread moves RTT's bytes unasked."""

import contextlib
import ctypes
import struct
import time
from collections import defaultdict

from pylink import enums, structs
from pyocd.core import exceptions

from firmhand.drivers.probes.pyocd import swo as pyocd_swo
from tests.support.jlink.signatures import U32, Int, Pointer

SWO, RTT = enums.JLinkSWOCommands, enums.JLinkRTTCommand
NOT_FOUND = enums.JLinkRTTErrors.RTT_ERROR_CONTROL_BLOCK_NOT_FOUND
HOST_BUFFER_BYTES = 1 << 16


class Streams:
    def __init__(self):
        super().__init__()
        self.swo = bytearray()
        self.rtt_address = self.rtt_counts = None
        self.overflows = 0

    def JLINKARM_SWO_Control(self, command: U32, data: Pointer) -> Int:
        probe = self.session.probe
        if command == SWO.START:
            probe.swo_start(structs.JLinkSWOStartInfo.from_address(data).Speed)
        elif command == SWO.STOP:
            probe.swo_stop()
        elif command == SWO.FLUSH:
            del self.swo[: U32.from_address(data).value]
        elif command == SWO.GET_NUM_BYTES:
            self.swo += pyocd_swo.read(probe).data
            return len(self.swo)
        elif command != SWO.SET_BUFFERSIZE_HOST:
            return -1
        return 0

    def JLINKARM_SWO_Read(self, into: Pointer, offset: U32, count: Pointer) -> None:
        data = bytes(self.swo[offset:][: U32.from_address(count).value])
        ctypes.memmove(into, data, len(data))
        U32.from_address(count).value = len(data)

    def JLINK_RTTERMINAL_Control(self, command: U32, data: Pointer) -> Int:
        if command == RTT.START:
            self.rtt_address = structs.JLinkRTTerminalStart.from_address(data).ConfigBlockAddress
            self.rtt_counts, self.up, self.down = None, defaultdict(bytes), defaultdict(bytes)
        elif command == RTT.STOP:
            self.rtt_address = self.rtt_counts = None
        elif command == RTT.GETNUMBUF:
            return self.rtt_counts[Int.from_address(data).value] if self.rtt_counts else NOT_FOUND
        elif command == RTT.GETSTAT:
            structs.JLinkRTTerminalStatus.from_address(data).HostOverflowCount = self.overflows
        else:
            return -1
        return 0

    def JLINK_RTTERMINAL_Read(self, channel: U32, into: Pointer, room: U32) -> Int:
        data, self.up[channel] = self.up[channel][:room], self.up[channel][room:]
        ctypes.memmove(into, data, len(data))
        return len(data)

    def JLINK_RTTERMINAL_Write(self, channel: U32, source: Pointer, length: U32) -> Int:
        self.down[channel] += ctypes.string_at(source, length)
        return length

    def move_rtt_for_ever(self):
        while True:
            time.sleep(0.005)
            with self.lock, contextlib.suppress(exceptions.Error):
                if self.rtt_address is not None:
                    self._move_rtt()

    def _read(self, address, length):
        return bytes(self.bus.read_memory_block8(address, length))

    def _move_rtt(self):
        if not self.rtt_counts:
            name, *counts = struct.unpack("<16sII", self._read(self.rtt_address, 24))
            self.rtt_counts = counts if name.startswith(b"SEGGER RTT") else None
            return
        ups, table = self.rtt_counts[0], self.rtt_address + 24
        descriptors = struct.iter_unpack("<6I", self._read(table, 24 * sum(self.rtt_counts)))
        for index, (_, start, size, written, read, _) in enumerate(descriptors):
            at = table + 24 * index
            if index < ups and size > max(written, read) and written != read:
                ring = self._read(start, size)
                data = (ring[read:] + ring)[: (written - read) % size]
                self.bus.write32(at + 16, written)
                if len(self.up[index]) + len(data) > HOST_BUFFER_BYTES:
                    self.overflows += 1
                else:
                    self.up[index] += data
            elif index >= ups and size and (waiting := self.down[index - ups]):
                count = min(len(waiting), (read - written - 1) % size)
                for offset, byte in enumerate(waiting[:count]):
                    self.bus.write8(start + (written + offset) % size, byte)
                self.bus.write32(at + 12, (written + count) % size)
                self.down[index - ups] = waiting[count:]
        self.session.target.flush()
