"""McuBuddy, over MCP."""

import contextlib
import json
import re
import tempfile
from pathlib import Path

from benchmarks.peers import programs
from benchmarks.peers.clients import McpServer
from tests.support.svds import bundle

NAME = f"McuBuddy {programs.MCUBUDDY_VERSION}"
# From FreeRTOSConfig.h. With its default of 32 priorities it reads past the lists.
_NAMES = {"task_name_len": 10}
_KERNEL = {"max_priorities": 5, **_NAMES}
_ON_MAIN_STACK = ("0xfffffff1", "0xfffffff9", "0xffffffe1", "0xffffffe9")


@contextlib.contextmanager
def attached(sim, elf):
    with tempfile.TemporaryDirectory() as folder, McpServer(programs.mcubuddy(), folder) as server:
        tool = McuBuddy(server, Path(folder))
        assert tool.call("probe_connect", target=sim.chip, unique_id=sim.probe)["status"] == "ok"
        assert tool.call("elf_load", path=str(elf))["status"] == "ok"
        yield tool
        tool.call("disconnect_all")


def _line(source):
    return int(source.rpartition(":")[2]) if source else None


class McuBuddy:
    def __init__(self, client, folder):
        self.client, self._folder, self._svd = client, folder, None

    def call(self, tool, **arguments):
        return json.loads(self.client.call(tool, **arguments))

    def _chains(self):
        """It has two unwinders, and the better answer counts."""
        answers = map(self.call, ("dwarf_backtrace", "backtrace"))
        return [[frame["symbol"] for frame in answer["frames"]] for answer in answers]

    def crash(self):
        """Its report names only the handler, so its user looks up the stacked PC. That takes a
        handler that has pushed nothing, and the main stack: it shows no PSP."""
        report, place = self.call("diagnose_hardfault", include_logs=False), {}
        if report["fault"]["registers"]["lr"] in _ON_MAIN_STACK:
            frame = bytes.fromhex(report["stack_snapshot"]["data_hex"])
            lr, pc = (int.from_bytes(frame[at : at + 4], "little") for at in (20, 24))
            found = self.call("elf_addr_to_source", address=pc or lr - 3)  # a call to null
            place = {"function": found["symbol"], "line": _line(found["source"])}
        return place, self._chains()

    def halt(self):
        self.call("probe_halt")

    def stack(self):
        variables = self.call("get_locals")["variables"]
        return {each["name"]: each["value"] for each in variables}, self._chains()

    def tasks(self):
        listed = self.call("list_rtos_tasks", **_KERNEL)
        stacks = self.call("read_stack_usage", **_KERNEL)["tasks"]
        left = {each["name"]: each["min_free_bytes"] for each in stacks}
        tasks = {
            each["name"]: {
                "state": each["state"],
                "priority": each["priority"],
                "stack left": left.get(each["name"]),
                "stack used": each["stack_used_bytes"],
            }
            for each in listed["tasks"]
        }
        return tasks, re.search(r"Current: '(.*)'", listed["summary"])[1]

    def task_registers(self, task):
        registers = self.call("rtos_task_context", task_name=task, **_NAMES)["registers"]
        return {name: int(value, 16) for name, value in registers.items()}

    def peripheral(self, name):
        if not self._svd:
            with bundle() as archive:
                self._svd = archive.extract("STM32F103xx.svd", self._folder)
            assert self.call("svd_load", svd_path=self._svd)["status"] == "ok"
        registers = self.call("svd_read_peripheral", peripheral=name)["registers"]
        return {each["name"]: int(each["value"], 16) for each in registers}

    def words(self, address, count):
        answer = self.call("dump_memory", address=address, size=4 * count, format="hex")
        data = bytes.fromhex("".join(line[10:].partition("|")[0] for line in answer["hex_dump"]))
        return [int.from_bytes(data[at : at + 4], "little") for at in range(0, len(data), 4)]
