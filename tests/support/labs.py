"""A project with a bench on it, used in-process."""

import json
import time

import pytest

from firmhand.bench.bench import Bench
from firmhand.model.errors import FirmhandError
from firmhand.ops.dispatcher import Dispatcher
from firmhand.ops.policy.request import Caller
from tests.support.toolchain import build_firmware

DEBUG_REGISTERS = (
    range(0xE000EDF0, 0xE000EE00),  # DHCSR, DCRSR, DCRDR, DEMCR
    range(0xE0001000, 0xE0003000),  # DWT, FPB
)


def shell_firmware(board="stm32f103", version="1"):
    return build_firmware("programs/shell.c", board, flags=[f'-DVERSION="{version}"'])


def board_table(name="dut", sim=None, **settings):
    """TOML for a board. A setting of None is left out."""
    links = {"chip": sim.chip, "probe": sim.probe, "console": sim.console} if sim else {}
    lines = [f"{key} = {_toml(v)}" for key, v in {**links, **settings}.items() if v is not None]
    return "\n".join([f"[boards.{name}]", *lines, ""])


def _toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, default=str, ensure_ascii=False)


def eventually(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def disturbances(sim):
    """All that the debugger has done since `clear_log` beyond looking."""
    return [
        action
        for action in sim.control.log()
        if action.kind not in ("read", "power_up", "power_down", "clock")
        and not (action.kind == "write" and any(action.address in r for r in DEBUG_REGISTERS))
    ]


class Lab:
    """`lab.halt()` calls an operation, and `lab.refuses("code", "halt")` expects an error."""

    def __init__(self, folder, **bench_options):
        self.folder = folder
        self.bench = Bench(folder, **bench_options)
        self.dispatcher = Dispatcher(self.bench)
        self.allowed = set()

    def write(self, *tables):
        (self.folder / "firmhand.toml").write_text("\n".join(tables), "utf-8")

    def use(self, sim, allow=(), **settings):
        self.write(board_table(sim=sim, **settings))
        self.allowed = set(allow)
        return self

    def call(self, operation, /, answer=None, **arguments):
        caller = Caller(allowed=frozenset(self.allowed), answer=answer)
        plain = json.loads(json.dumps(arguments, default=str))
        return self.dispatcher.start(operation, plain, caller).future.result()

    def refuses(self, code, operation, /, **arguments):
        with pytest.raises(FirmhandError) as caught:
            self.call(operation, **arguments)
        assert caught.value.code == code, str(caught.value)
        return caught.value

    def __getattr__(self, operation):
        return lambda **arguments: self.call(operation, **arguments)

    def close(self):
        self.dispatcher.finish()
        self.bench.close()
