"""SWO, the Event Recorder and expressions, on the built-in board."""

import re
import shutil
import struct

from tests.support.labs import disturbances, eventually
from tests.support.live import journalled, rtt_firmware
from tests.support.toolchain import build_firmware

CORE_HZ = 8_000_000
DBGMCU_CR, ITM_TCR, ITM_TER, TPIU_SPPR = 0xE004_2004, 0xE000_0E80, 0xE000_0E00, 0xE004_00F0
SCVD = """<component_viewer><events>
<group><component no="0x0A" brief="Motor"/></group>
<event id="0x0A00 + 2" property="Command" value="text=%t[val1]"/>
<event id="0xEF00" property="Start" value="%F[val1]:%d[val2]"/>
</events></component_viewer>"""


def start(start_sim, lab, source):
    elf = build_firmware(source, "stm32f103")
    sim = start_sim(elf=elf)
    lab.use(sim, allow=["write", "flash"], elf=elf)
    assert lab.wait_for(pattern="listening").ok
    return sim


def trace_registers(sim):
    addresses = (DBGMCU_CR, ITM_TCR, ITM_TER, TPIU_SPPR)
    return [struct.unpack("<I", sim.control.peek(address, 4))[0] for address in addresses]


def test_swo_by_port_through_overflow_and_reset(start_sim, lab):
    sim = start(start_sim, lab, "live/swo.c")
    before = trace_registers(sim)
    assert "core_hz" in lab.refuses("bad_argument", "monitor", source="swo").next_step
    assert "core_hz" in lab.refuses("not_monitored", "wait_for", source="swo").next_step
    sim.control.clear_log()
    lab.monitor(source="swo", core_hz=CORE_HZ)
    assert all(each.kind == "write" and each.address >> 20 == 0xE00 for each in disturbances(sim))

    lab.send_console(text="ports")
    eventually(lambda: journalled(lab, "swo") == ["first port, 温度"])
    assert journalled(lab, "swo31") == ["words"]
    assert journalled(lab, kind="gap") == []
    lab.reset()
    assert lab.wait_for(pattern="version 1 booted", source="swo").ok
    assert journalled(lab, kind="gap") == []
    assert lab.wait_for(pattern="listening").ok
    assert "swo | recovered" in lab.send_console(text="overflow", expect="recovered").text
    assert journalled(lab, kind="gap") == ["the ITM overflowed: output is missing here"]

    lab.send_console(text="slower")
    eventually(lambda: "500,000 baud" in lab.status().text)
    assert lab.send_console(text="still heard", expect="still heard").ok
    lab.disconnect()
    assert trace_registers(sim) == before
    lab.connect()
    assert lab.send_console(text="again", expect="again").ok
    lab.monitor(source="swo", on=False)
    assert trace_registers(sim) == before


def test_swo_with_the_wrong_clock_says_so(start_sim, lab):
    start(start_sim, lab, "live/swo.c")
    lab.monitor(source="swo", core_hz=72_000_000)
    lab.send_console(text="hello")
    eventually(lambda: "core_hz=72000000" in "".join(journalled(lab, kind="gap")))
    lab.monitor(source="swo", core_hz=CORE_HZ)
    assert lab.send_console(text="hello", expect="hello").ok


def test_event_recorder(start_sim, lab):
    def events(since=0):
        return [re.sub(r" \(at .*", "", line) for line in journalled(lab, "evr", since=since)]

    def boot(starts):
        return [f"EventRecorderInitialize start={starts} timer=1000 Hz", "Motor 0x0a01 " + values]

    values = "0x80000001 0x00000001"
    sim = start(start_sim, lab, "live/evr.c")
    lab.reset()
    assert lab.wait_for(pattern="listening").ok
    (lab.folder / "motor.scvd").write_text(SCVD)
    sim.control.clear_log()
    assert "evr | Motor 0x0a01" in lab.monitor(source="evr", scvd=lab.folder / "motor.scvd").text
    assert events() == boot(2)  # the ring also holds the first run
    assert lab.send_console(text="a chain of several records", expect="from printf").ok
    assert disturbances(sim) == []
    assert events()[2:4] == ["Motor Command text=a chain of several records", "Start motor.c:42"]

    eventually(lambda: events()[-1] == "from printf")
    since = lab.bench.journal.cursor
    lab.reset()
    assert lab.wait_for(pattern="listening").ok
    lab.send_console(text="reboot")
    eventually(lambda: events(since) == [*boot(3), *boot(4)])

    eventually(lambda: journalled(lab, "console").count("listening") == 4)
    since = lab.bench.journal.cursor
    assert lab.send_console(text="overrun", expect="0x0a03 0x00000063").ok
    lost = sum(int(gap.split()[1]) for gap in journalled(lab, kind="gap", since=since))
    assert lost + len(events(since)) == 100
    assert lost


def test_an_expression_is_logged_when_it_changes_and_follows_the_elf(start_sim, lab):
    elf = lab.folder / "app.elf"
    shutil.copy(rtt_firmware(), elf)
    sim = start_sim(elf=elf)
    lab.use(sim, allow=["write", "flash"], elf="app.elf", console=None)
    lab.refuses("unknown_name", "monitor", source="redy")
    lab.refuses("bad_argument", "monitor", source="$pc")
    lab.refuses("unreadable_memory", "monitor", source="*(uint32_t *)0x40013804")  # USART1's DR
    lab.refuses("unreadable_memory", "monitor", source="USART1.DR")
    lab.refuses("no_recorder", "monitor", source="evr")
    sim.control.clear_log()
    lab.monitor(source="ready")
    assert "heater.level: now 0." in lab.monitor(source="heater.level").text
    assert lab.wait_for(pattern="ready = 1", source="ready").ok
    assert disturbances(sim) == []

    lab.monitor(source="rtt")
    assert lab.send_console(text="heat", expect="heater.level = 50").ok
    assert not lab.wait_for(pattern="heater.level = 5", timeout_s=0).ok
    assert not lab.wait_for(pattern="ready", timeout_s=0).ok
    standing = lab.wait_for(pattern="^1$", source="ready", timeout_s=0)
    assert standing.ok
    assert "ready = 1" in standing.text
    cursor = standing.data["cursor"]
    assert not lab.wait_for(source="heater.level", since=cursor, timeout_s=0).ok
    lab.write_value(target="heater.level", value="-3")
    assert lab.wait_for(source="heater.level", since=cursor).data["match"]["text"].endswith("-3")
    assert journalled(lab, "heater.level", "value") == [f"heater.level = {n}" for n in (0, 50, -3)]

    shutil.copy(rtt_firmware(version="2", padding=100), elf)
    lab.refuses("elf_mismatch", "monitor", source="heater.mode")
    lab.monitor(source="RCC.CR.HSION")
    assert lab.wait_for(source="RCC.CR.HSION", pattern="1").ok
    eventually(lambda: "monitoring ready: suspended: app.elf does not match" in lab.status().text)
    assert not lab.wait_for(pattern="ready = 1", since=lab.bench.journal.cursor, timeout_s=0).ok
    assert lab.program_flash(expect="ready = 1").ok
    assert lab.send_console(text="heat", expect="heater.level = 50").ok
    lab.monitor(source="heater.level", on=False)
    assert "heater.level = -3" in lab.timeline(sources="heater.level").text
    lab.refuses("not_monitored", "wait_for", source="heater.level")
