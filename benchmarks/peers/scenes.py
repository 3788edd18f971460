"""Boards in a known state, and the truth about each, from its firmware's source.

A scene's `prepare` puts the board into that state, running. Its `examine` asks one debugger, and
yields a `Score` for each question.
"""

import random
import re
import socket
import struct

from benchmarks.peers.judging import judge, judge_chain
from tests.firmware import test_faults_on_emulators as faults
from tests.support.cores import Rig, attached, build_case, guilty_line, load
from tests.support.freertos import build_rtos
from tests.support.labs import eventually
from tests.support.toolchain import build_firmware

CHAIN = "Call chain"


def _best_chain(truth, chains):
    scores = [judge_chain(truth, chain) for chain in chains]
    return max(scores, key=lambda score: (score.right, -score.wrong))


def _only(keys, claims):
    return {key: claims.get(key) for key in keys}


def _console(sim):
    return socket.create_connection(("127.0.0.1", int(sim.console.rpartition(":")[2])), 120)


def _restart(sim, last_words, then_type=b""):
    """Returns what the firmware printed."""
    with attached(sim) as target:
        target.reset_and_halt()  # so that nothing of an earlier run is heard
    with _console(sim) as console, console.makefile() as lines:
        with attached(sim) as target:
            target.resume()
        printed = ""
        for line in lines:
            printed += line
            if last_words in line:
                break
        console.sendall(then_type)
    return printed


class Crash:
    kind = "Five crashes"

    def __init__(self, build, case):
        self.board, handlers, *options = faults.BUILDS[build]
        self.elf, self._case = build_case(["faults.c", *handlers], self.board, *options), case

    def prepare(self, sim):
        with attached(sim) as target:
            rig = Rig(target, self.elf)
            faults.crash(rig, self._case)
            rig.run_into("HardFault_Handler", "Default_Handler")
            target.resume()

    def examine(self, tool, sim):
        case = faults.CASES[self._case]
        chain = case.frames.split()
        functions = set(chain[:2] if chain[0] == "sensor_read" else chain[:1])  # it is inlined
        place, chains = tool.crash()
        truth = {"function": functions, "line": guilty_line("faults.c", case.guilty)}
        yield "Faulting function and line", judge(truth, place)
        yield CHAIN, _best_chain(chain, chains)


class Locals:
    kind, board = "Locals, at -O0 and -O2", "stm32f103"

    def __init__(self, optimise):
        self.elf = build_firmware("programs/locals.c", self.board, optimise)

    def prepare(self, sim):
        _restart(sim, "waiting")

    def examine(self, tool, sim):
        tool.halt()
        values, chains = tool.stack()
        own = {"channel": 3, "rate_hz": 8000, "gain": 7, "total": 24000}
        own["offset"] = {-12, -12 & 0xFFFFFFFF}
        callers = {"count": 41, "attempt": 42}
        yield CHAIN, _best_chain(["filter", "sample", "measure", "main"], chains)
        yield "Locals", judge(own, _only(own, values))
        yield "A caller's locals", judge(callers, _only(callers, values))


class Tasks:
    kind, board = "FreeRTOS", "stm32f103"
    _WAITING = ("receiver", "sender", "porter", "holder", "waiter", "watcher")

    def __init__(self):
        self.elf = build_rtos("waits.c", self.board, "-Og")

    def prepare(self, sim):
        self._printed = _restart(sim, "reported")

    def _symbol(self, name):
        return load(self.elf).symbols_named(name)[0]

    def examine(self, tool, sim):
        states = dict.fromkeys(self._WAITING, "blocked")
        states |= {"paused": "suspended", "finished": "deleted", "reporter": "running"}
        states |= {"marked": "ready", "IDLE": "ready"}
        states["notified"] = {"blocked", "suspended"}  # this kernel itself says the second
        # The kernel's own figures. "reporter" goes on after it has printed them.
        printed = re.findall(r"task (?!reporter)(\w+) \d \d+ (\d+)", self._printed)
        left = {name: int(never_used) for name, never_used in printed}
        assert left.keys() == states.keys() - {"reporter", "IDLE"}, self._printed
        used = {("used", name): range(96 * 4 - size + 1) for name, size in left.items()}
        handles = {"receiver": ("inbox", 0), "porter": ("doorbell", 0), "watcher": ("flags", 0)}
        handles["waiter"] = ("bus.locks[1]", 8)
        objects = {
            task: {name, sim.control.peek_word(self._symbol(name.split(".")[0]).address + offset)}
            for task, (name, offset) in handles.items()
        }
        marked = self._symbol("marked").span
        saved = {"pc": marked.end - 2} | {f"r{number}": 16 + number for number in range(13)}

        tool.halt()
        tasks, current = tool.tasks()

        def claims(what):
            return {name: task.get(what) for name, task in tasks.items()}

        stacks = _only(left, claims("stack left"))
        stacks |= {("used", name): size for name, size in _only(left, claims("stack used")).items()}
        yield "FreeRTOS: tasks", judge(dict.fromkeys(states, True), dict.fromkeys(tasks, True))
        yield "FreeRTOS: the current task", judge({"task": "reporter"}, {"task": current})
        yield "FreeRTOS: states", judge(states, _only(states, claims("state")))
        yield "FreeRTOS: objects waited on", judge(objects, _only(objects, claims("waits on")))
        yield "FreeRTOS: stack left", judge(left, stacks, unasked=used)
        registers = _only(saved, tool.task_registers("marked"))
        yield "FreeRTOS: a saved PC and registers", judge(saved, registers)


class _Idle(Locals):
    def __init__(self):
        super().__init__("-O0")


class Peripherals(_Idle):
    """Each tool's view of a whole peripheral, while the UART holds a byte for the firmware."""

    kind = "USART1 and RCC, by name"
    _USART1_SR, _RXNE = 0x40013800, 1 << 5

    def _holds_byte(self, sim):
        return bool(sim.control.peek_word(self._USART1_SR) & self._RXNE)

    def prepare(self, sim):
        _restart(sim, "waiting", then_type=b"x")
        eventually(lambda: self._holds_byte(sim))

    def examine(self, tool, sim):
        truth = {"BRR": 8_000_000 // 115200, "CR1": 0x200C, "APB2ENR": 0x4004}
        values = tool.peripheral("USART1") | tool.peripheral("RCC")
        yield "Peripheral registers", judge(truth, _only(truth, values))
        kept = {"byte": self._holds_byte(sim) or None}
        yield "The UART's byte is left unread", judge({"byte": True}, kept)


class Memory(_Idle):
    kind = "1 KiB of RAM"
    _AT, _DATA = 0x20004000, random.Random(1).randbytes(1024)

    def prepare(self, sim):
        super().prepare(sim)
        sim.control.poke(self._AT, self._DATA)

    def examine(self, tool, sim):
        truth = {"words": list(struct.unpack("<256I", self._DATA))}
        yield "1 KiB of RAM", judge(truth, {"words": tool.words(self._AT, 256)})


def every_scene():
    return [
        Crash("m3-gcc-Os-default", "bus_error"),
        Crash("m3-gcc-Os-default", "null_call"),
        Crash("m3-gcc-Os-default", "in_task"),
        Crash("m4f-gcc-O3-lto", "divide_by_zero"),
        Crash("m0-clang-Os-logging", "in_interrupt_of_task"),
        Locals("-O0"),
        Locals("-O2"),
        Tasks(),
        Peripherals(),
        Memory(),
    ]
