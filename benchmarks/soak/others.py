"""What is done to the Linux board, to the instruments and to the project as a whole."""

import math

from benchmarks.soak.lane import PATIENCE_S, Lane, expect, scene
from firmhand.config.paths import write_atomically

BOOT = """
U-Boot 2024.01 (Jan 01 2024 - 00:00:00 +0000)
Starting kernel ...
[    0.000000] Linux version 6.1.0 (builder) #1 SMP
[    0.900000] VFS: Mounted root (ext4 filesystem) on device 179:2.
[    1.000000] Run /sbin/init as init process
board:~# """


class Gateway(Lane):
    """A real shell, on whose terminal a kernel's words are printed."""

    name = board = "gateway"
    share = 0.14

    def prepare(self):
        expect(self.call("connect")["state"], "active")

    @scene(100)
    def command_status(self):
        token, status = self.token(), self.random.choice([0, 0, 0, 3])
        ran = self.attempt("run_command", command=f"echo {token}; (exit {status})")
        expect((ran.get("output"), ran.get("exit_status")), (f"{token}\n", status))

    @scene(200)
    def kernel_messages(self):
        cursor, token = self.call("timeline", limit=1)["cursor"], self.token()
        lines = [f"[   12.{number:06}] eth0: frame {token}" for number in range(20)]
        self.rig.gateway.say("\n".join(["", *lines, "board:~# "]))
        self.call("wait_for", pattern=f"19. eth0.*{token}", since=cursor, timeout_s=PATIENCE_S)
        found = self.call("timeline", since=cursor, pattern=token)["events"]
        expect([event["text"] for event in found], lines)

    @scene(4)
    def boot(self):
        cursor = self.call("mark_timeline", label="boot", new_boot=True)["cursor"]
        self.rig.gateway.say(BOOT)
        self.call("wait_for", pattern="init process", since=cursor, timeout_s=PATIENCE_S)
        self.call("wait_for", state="active", timeout_s=PATIENCE_S)
        expect("kernel" in [stage["name"] for stage in self.call("read_boot")["stages"]])
        self.call("learn_boot")
        expect(self.call("diagnose")["findings"], [])

    @scene(1)
    def long_output(self):
        ran = self.call("run_command", command="seq 4000", timeout_s=PATIENCE_S)
        expect((self.rig.project / ran["path"]).read_text().split()[-1], "4000")

    @scene(0.3)
    def lost_link(self):
        cursor = self.call("timeline", limit=1)["cursor"]
        self.rig.gateway.cut()
        self.call("wait_for", event="link_lost", since=cursor, timeout_s=PATIENCE_S)
        expect(self.call("run_command", command="echo back")["output"], "back\n")


class Instruments(Lane):
    name = "instruments"
    share = 0.12

    def prepare(self):
        self.call("connect", instrument="psu")
        self.call("monitor", source="pins")

    @scene(200)
    def supply(self):
        volts = self.random.randrange(10, 50) / 10
        self.call("set_instrument", name="psu", settings={"ch2.voltage": volts, "ch2.output": "on"})
        for _ in range(4):
            read = self.call("read_instrument", name="psu", quantities=["ch2.voltage"])
            expect(math.isclose(read["readings"][0]["value"], volts, abs_tol=0.01))

    @scene(100)
    def raw(self):
        expect("DP832" in self.call("send_scpi", name="psu", command="*IDN?")["answer"])
        self.refused("unknown_instrument", "read_instrument", name=f"x{self.token()}")

    @scene(10)
    def switch(self):
        for state in ("on", "off"):
            switched = self.call("set_switch", board="lamp", name="power", state=state)
            expect(switched["on"], state == "on")

    @scene(3)
    def edge(self):
        cursor = self.call("timeline", limit=1)["cursor"]
        edge = self.call(
            "wait_for", source="pins", event="edge", since=cursor, timeout_s=PATIENCE_S
        )
        expect(edge["match"]["text"].split()[0], "LED")

    @scene(1)
    def capture(self):
        taken = self.call("capture", name="logic", channels=["LED"], rate="100kHz", duration="20ms")
        expect(self.call("read_capture", path=taken["path"])["samples"], 2000)

    @scene(0.5)
    def reconnection(self):
        for name in ("psu", "pins"):
            self.call("disconnect", instrument=name)
        self.call("connect", instrument="pins")
        self.prepare()


class Project(Lane):
    name = "project"
    share = 0.34
    cursor = 0

    @scene(400)
    def status(self):
        status = self.call("status", show=self.random.choice(["boards", "policy", "config"]))
        expect(status["pid"], self.rig.daemon.pid)

    @scene(300)
    def mark(self):
        label = self.token()
        cursor = self.call("mark_timeline", board="lamp", label=label)["cursor"]
        found = self.call("timeline", board="lamp", since=self.cursor, pattern=f"^[^(]*{label}")
        self.cursor = cursor
        expect(len(found["events"]), 1)

    @scene(200)
    def mistakes(self):
        self.refused("unknown_board", "halt", board=f"x{self.token()}")
        self.refused("bad_pattern", "timeline", pattern=f"({self.token()}")

    @scene(50)
    def question(self):
        """Each leaves a token behind that nobody uses."""
        write = {"board": "kernel", "at": "0x2000b000", "hex": self.token()}
        self.refused("permission_needed", "write_memory", route="a client without rights", **write)

    @scene(8)
    def edit(self):
        baud = self.random.choice([9600, 57600, 115200])
        self.call("configure", board="lamp", baud=baud)
        (lamp,) = self.call("status", show="config", board="lamp")["boards"]
        expect(f"baud = {baud}" in lamp["details"])

    @scene(4)
    def passing_board(self):
        file, name = self.rig.project / "firmhand.toml", f"x{self.token()}"
        before = file.read_bytes()
        for text, is_there in ((f"\n[boards.{name}]\n", True), ("\n[broken", True), ("", False)):
            write_atomically(file, before + text.encode())
            boards = self.call("status", show="config")["boards"]
            expect(name in [board["name"] for board in boards], is_there)

    @scene(2)
    def command_line(self):
        expect(self.command("status")["pid"], self.rig.daemon.pid)

    @scene(0.2)
    def rarities(self):
        expect(self.call("discover", kind="chips", query="stm32f103rc")["chip"]["exact"])
        expect(self.attempt("doctor")["checks"])
        expect(self.call("begin_test", board="lamp", label="soak")["is_linux"], False)
