"""firmhand, over MCP."""

import contextlib
import re

from benchmarks.peers.clients import FirmhandServer

NAME = "firmhand"


@contextlib.contextmanager
def attached(sim, elf):
    with FirmhandServer(sim=sim, elf=elf, console=None) as server:
        yield Firmhand(server)


def _frames(text):
    return re.findall(r"^#\d+ (\S+) +(?:\S+:(\d+))?", text, re.MULTILINE)


class Firmhand:
    def __init__(self, client):
        self.client, self._call = client, client.call

    def crash(self):
        frames = _frames(self._call("diagnose"))
        function, line = frames[0]
        return {"function": function, "line": int(line)}, [[name for name, _ in frames]]

    def halt(self):
        self._call("halt")

    def stack(self):
        text = self._call("backtrace", locals=True)
        values = re.findall(r"^ +(\w+) = (-?\d+)", text, re.MULTILINE)
        return {name: int(value) for name, value in values}, [[name for name, _ in _frames(text)]]

    def tasks(self):
        row = r"^\d+ +(\w+) +(\w+) +(\d+)(?: \(own \d+\))? +(\d+) of \d+ B *(.*)"
        tasks = {}
        for name, state, priority, left, rest in re.findall(
            row, self._call("list_rtos_tasks"), re.MULTILINE
        ):
            waits_on = re.match(r"(?:queue|mutex|semaphore|event group) ([^,]+)", rest)
            tasks[name] = {"state": state, "priority": int(priority), "stack left": int(left)}
            tasks[name]["waits on"] = waits_on and waits_on[1]
        running = [name for name, task in tasks.items() if task["state"] == "running"]
        return tasks, next(iter(running), None)

    def task_registers(self, task):
        pairs = re.findall(r"(\w+) (0x\w{8})", self._call("read_registers", task=task))
        return {name: int(value, 16) for name, value in pairs}

    def peripheral(self, name):
        pairs = re.findall(r"(\w+) ?= ?(0x\w+)", self._call("read_peripheral", name=name))
        return {register: int(value, 16) for register, value in pairs}

    def words(self, address, count):
        text = self._call("read_memory", at=hex(address), length=4 * count, width=32)
        return [int(word, 16) for word in re.findall(r"(?<= )[0-9a-f]{8}\b", text)]
