"""What is done to the two microcontrollers."""

import shutil

from benchmarks.soak.lane import PATIENCE_S, Lane, expect, scene
from benchmarks.soak.rig import VERSIONS

SPARE_RAM = 0x20008000
SPARE_FLASH = 0x08030000
MONITORS = ("rtt", "setting")


def _functions(result):
    return [frame["function"] for frame in result["backtrace"]["frames"]]


class Firmware(Lane):
    """firmware/programs/worker.c, which runs and talks between the scenes."""

    name = board = "worker"
    share = 0.13
    version = VERSIONS[0]

    def prepare(self):
        self.call("connect")
        self.call("clear_breakpoints")
        self._restart()
        for source in MONITORS:
            self.call("monitor", source=source)

    def _restart(self):
        self.call("reset")
        self.call("wait_for", pattern=f"ready, version {self.version}$", timeout_s=PATIENCE_S)

    def _value(self, expression, **arguments):
        return self.call("evaluate", expressions=[expression], **arguments)["values"][0]["value"]

    @scene(300)
    def memory(self):
        data = self.random.randbytes(self.random.choice([4, 16, 64, 256]))
        at = SPARE_RAM + 4 * self.random.randrange(256)
        self.call("write_memory", at=hex(at), hex=data.hex())
        expect(self.call("read_memory", at=hex(at), length=len(data))["hex"], data.hex())

    @scene(300)
    def variable(self):
        number, term = self.random.randrange(1 << 20), self.random.randrange(1 << 20)
        self.call("write_value", target="setting", value=str(number))
        expect(self._value(f"setting + {term}"), number + term)

    @scene(300)
    def symbols(self):
        name = self.random.choice(["tick", "crash", "answers", "slots"])
        found = self.call("find_symbol", query=name)["matches"][0]
        expect(found["name"], name)
        if name in ("tick", "crash"):
            first = self.call("disassemble", at=name, count=4)["instructions"][0]
            expect(first["address"], found["address"])

    @scene(150)
    def peripheral(self):
        expect(self.call("read_peripheral", name="GPIOC.CRH")["registers"][0]["value"], 0x44244444)

    @scene(100)
    def halt_and_step(self):
        stop = self.call("halt")["stop"]
        expect(self.call("read_registers")["registers"]["pc"], stop["pc"])
        expect("main" in _functions(self.call("backtrace")))
        expect(self.call("step", by="instruction")["state"], "halted")
        expect(self.call("resume")["state"], "running")

    @scene(20)
    def breakpoint(self):
        self.call("set_breakpoint", at="tick")
        self.call("wait_for", state="halted", timeout_s=PATIENCE_S)
        expect(_functions(self.call("backtrace", locals=True))[:2], ["tick", "main"])
        expect(self.call("clear_breakpoints")["remaining"], [])
        self.call("resume")

    @scene(30)
    def conversation(self):
        before, token = self._value("answers"), self.token()
        link = self.random.choice([{}, {"channel": 0}])
        reply = f"answer {before + 1}: {token}"
        self.call("send_console", text=token, expect=reply, timeout_s=PATIENCE_S, **link)

    @scene(100)
    def mistakes(self):
        self.refused("target_running", "backtrace")
        self.refused("unknown_location", "read_memory", at=f"x{self.token()}")
        self.refused("unreadable_memory", "read_memory", at="0x60000000")
        self.refused("bad_argument", "write_memory", at="setting", hex="xyz")

    @scene(20)
    def claim(self):
        self.call("connect", claim="1m", route="MCP")
        self.refused("board_claimed", "halt", route="a client for one call")
        self.call("connect", claim="0", route="MCP")

    @scene(20)
    def script(self):
        word = self.random.getrandbits(32)
        self.call("run_script", script=f"mww {SPARE_RAM:#x} {word:#x}; mdw {SPARE_RAM:#x}")
        expect(self.rig.worker.control.peek_word(SPARE_RAM), word)
        expect(self.call("transfer_dap", transfers=["DPIDR"])["done"][0]["value"], 0x1BA01477)

    @scene(8)
    def monitors(self):
        source = self.random.choice(MONITORS)
        for on in (False, True):
            expect(self.call("monitor", source=source, on=on)["on"], on)

    @scene(4)
    def health(self):
        expect(self.call("diagnose")["findings"], [])
        expect(self.call("verify_memory")["matches"])

    @scene(6)
    def crash_and_dump(self):
        self.call("send_console", text="crash", expect="fault", timeout_s=PATIENCE_S)
        expect(self.call("diagnose")["fault"]["address"], 0x60000000)
        label = f"crash-{self.random.randrange(2)}"
        self.call("save_dump", label=label, replace=True)
        expect("crash" in _functions(self.call("backtrace", dump=label)))
        expect(self._value("ticks", dump=label), self._value("ticks"))
        self._restart()

    @scene(12)
    def flash(self):
        self.version = VERSIONS[1 - VERSIONS.index(self.version)]
        shutil.copy(
            self.rig.project / f"worker-{self.version}.elf", self.rig.project / "worker.elf"
        )
        expect(self.call("build_project")["built"])
        expect(self.call("plan_flash")["changing_bytes"])
        self.call("program_flash", expect=f"version {self.version}$", timeout_s=PATIENCE_S)

    @scene(2)
    def spare_flash(self):
        data = self.random.randbytes(64)
        self.call("program_flash", hex=data.hex(), address=hex(SPARE_FLASH))
        expect(self.rig.worker.control.peek(SPARE_FLASH, 64), data)
        self.call("erase_flash", at=hex(SPARE_FLASH), length=2048)
        expect(self.rig.worker.control.peek(SPARE_FLASH, 64), b"\xff" * 64)
        self._restart()

    @scene(5)
    def reconnection(self):
        self.call("disconnect")
        self.refused("disconnected", "read_memory", at="setting")
        self.prepare()

    @scene(1)
    def rarities(self):
        expect(self.call("option_bytes")["changed"], False)
        expect(self.call("unlock", check_only=True)["changed"], False)
        for on in (True, False):
            expect(self.call("set_server", kind="gdb", on=on, port=0)["on"], on)
        self.call("test_board")
        self.prepare()


class Kernel(Lane):
    """FreeRTOS, halted. Its probe is never reopened, so that a leak in its driver would show."""

    name = board = "kernel"
    share = 0.27

    def prepare(self):
        self.call("reset")
        self.call("wait_for", pattern="reported", timeout_s=PATIENCE_S)
        self.call("halt")
        self._registers = self.rig.kernel.control.registers()
        self.call("save_dump", label="kernel", replace=True)

    def _look(self, operation, **arguments):
        return self.call(operation, **arguments, **self.random.choice([{}, {"dump": "kernel"}]))

    @scene(35)
    def registers(self):
        name = self.random.choice(["r0", "r7", "pc"])
        expect(self._look("read_registers")["registers"][name], self._registers[name])

    @scene(40)
    def memory(self):
        at, length = 0x20000000 + self.random.randrange(4096), self.random.randrange(1, 200)
        read = self._look("read_memory", at=hex(at), length=length)
        expect(read["hex"], self.rig.kernel.control.peek(at, length).hex())

    @scene(10)
    def expression(self):
        factor = self.random.randrange(1 << 20)
        (value,) = self._look("evaluate", expressions=[f"xStart * {factor}"])["values"]
        expect(value["value"], 7 * factor)

    @scene(0.4)
    def tasks(self):
        states = {row["name"]: row["state"] for row in self._look("list_rtos_tasks")["tasks"]}
        expect(states["sender"], "blocked")
        expect(_functions(self._look("backtrace", task="receiver"))[-1], "receiver")
        self.refused("unknown_task", "backtrace", task=f"x{self.token()}")
