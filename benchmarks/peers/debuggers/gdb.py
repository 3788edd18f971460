"""GDB's own command line, through `pyocd gdbserver`."""

import contextlib
import re
import subprocess

from benchmarks.peers import programs
from benchmarks.peers.clients import Client
from tests.support.gdb import gdbserver

NAME = "GDB"
_END = "@@end"
_SETTINGS = (
    *("prompt", "confirm off", "width unlimited", "height unlimited", "remotetimeout 60"),
    *("filename-display basename", "mem inaccessible-by-default off", "debuginfod enabled off"),
)
_FRAME = re.compile(r"^#\d+ +(?:0x\w+ in )?(<signal|\w+|\?\?)(?:.* at \S+:(\d+))?", re.MULTILINE)
_STACK_WORDS = 96


class GdbClient(Client):
    def __init__(self, *arguments):
        settings = [f"-iex=set {each}" for each in _SETTINGS]
        super().__init__(
            [programs.gdb(), "-nx", "-q", *settings, *arguments], stderr=subprocess.STDOUT
        )

    def call(self, command):
        self.send(f"{command}\necho {_END}\\n")
        text = ""
        while not text.endswith(f"{_END}\n"):
            text += self.receive()
        return self.counted(text.removesuffix(f"{_END}\n"))


@contextlib.contextmanager
def attached(sim, elf):
    # Given the ELF, pyOCD finds FreeRTOS's lists, and does not ask the probe for code.
    server = gdbserver(sim, f"--elf={elf}", python=programs.pyocd("python"))
    with server as port, GdbClient(elf) as client:
        client.call(f"target remote 127.0.0.1:{port}")
        yield Gdb(client)
        client.call("disconnect")


class Gdb:
    def __init__(self, client):
        self.client, self._call, self._threads = client, client.call, {}

    def crash(self):
        frames = _FRAME.findall(self._call("bt"))
        names = [name for name, _ in frames]
        below = frames[names.index("<signal") + 1 :] if "<signal" in names else []
        places = [{"function": name, "line": int(line)} for name, line in below if line]
        return next(iter(places), {}), [[name for name in names if name not in ("<signal", "??")]]

    def halt(self):
        """Attaching has."""

    def stack(self):
        text = self._call("bt full")
        values = re.findall(r"(\w+) ?= ?(?:\w+@entry=)?(-?\d+)\b", text)
        chain = [name for name, _ in _FRAME.findall(text)]
        return {name: int(value) for name, value in values}, [chain]

    def tasks(self):
        self._call("monitor threads enable")
        row = r"^[* ] +(\d+) +Thread (\d+) \"(\w+)\" \((\w+); Priority (\d+)\)"
        tasks, current = {}, None
        for number, tcb, name, state, priority in re.findall(
            row, self._call("info threads"), re.MULTILINE
        ):
            self._threads[name], current = number, name if state == "Running" else current
            stack = self._call(f"print/x *((TCB_t *){tcb})->pxStack@{_STACK_WORDS}")
            filled = re.search(r"= \{0xa5a5a5a5 <repeats (\d+) times>", stack)
            tasks[name] = {"state": state.lower(), "priority": int(priority)}
            tasks[name]["stack left"] = filled and 4 * int(filled[1])
        for part in self._call("thread apply all bt").split("\nThread ")[1:]:
            handle = re.search(r"\b(?:xQueue|xMutex|xEventGroup)=(?:\w+@entry=)?(0x\w+)", part)
            tasks[part.split('"')[1]]["waits on"] = handle and int(handle[1], 16)
        return tasks, current

    def task_registers(self, task):
        text = self._call(f"thread apply {self._threads[task]} info registers")
        pairs = re.findall(r"^(\w+) +(0x\w+)", text, re.MULTILINE)
        return {name: int(value, 16) for name, value in pairs}

    def peripheral(self, name):
        pairs = re.findall(r"\.(\w+) @ \w+ = (\w+)", self._call(f"monitor reg {name}"))
        return {register: int(value, 16) for register, value in pairs}

    def words(self, address, count):
        text = self._call(f"print -elements {count} -- /x *(int *){address:#x}@{count}")
        return [int(word, 16) for word in re.findall(r"0x\w+", text)]
