"""read_instrument, set_instrument, send_scpi and monitor, through real PyVISA."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmhand.bench.instruments import levels
from firmhand.drivers.instruments.scpi.catalogue import SHIPPED
from firmhand.model.units import parse_quantity, show
from tests.instruments.simulators import serve
from tests.support.instruments import instrument_table, writes
from tests.support.labs import Lab, board_table, eventually

LIMITS = {"ch1": {"voltage": 3.6, "current": "500 mA"}}
POWER = {"power": {"supply": "psu", "channel": 1, "min_pulse_ms": 10}}


class Load:
    ohms = 33.0

    def __call__(self, channel, volts):
        return volts / self.ohms


@pytest.fixture
def psu(folder):
    with serve("dp832", load=Load()) as server:
        yield server


@pytest.fixture
def lab(folder, psu):
    with contextlib.closing(Lab(folder)) as lab:
        lab.write(supply(psu))
        lab.allowed = {"write"}
        yield lab


def supply(server, name="psu", **settings):
    return instrument_table(name, "scpi", server.address, **{"limits": LIMITS, **settings})


def set_load(psu, ohms):
    psu.instrument.load.ohms = ohms
    psu.instrument.settle()


def test_a_supply_is_described_set_and_measured(lab, psu):
    described = lab.read_instrument()
    assert 'supply: "RIGOL TECHNOLOGIES,DP832' in described.text
    assert "limits: ch1 current at most 500 mA; ch1 voltage at most 3.6 V" in described.text
    assert described.data["settings"]["ch1.output"] is False
    assert writes(psu) == []

    answer = lab.set_instrument(
        settings={"ch1.output": True, "CH1.voltage": "3300mV", "1.current": 0.2}
    )
    assert answer.ok and "error queue: empty" in answer.text
    assert "measured: ch1.voltage = 3.3 V, ch1.current = 100 mA" in answer.text
    assert writes(psu)[-1] == ":OUTP CH1,ON"
    readings = lab.read_instrument(name="psu", quantities="current").data["readings"]
    assert [each["value"] for each in readings] == [0.1, 0, 0]
    assert "ch1.output is set to on" in lab.read_instrument(quantities=["ch1.output"]).text


@pytest.mark.parametrize(
    "settings",
    ["ch1.voltage=3.61", "ch1.current=0.6", "ch1.current=0.1,ch1.voltage=12", "ch1.output=on"],
)
def test_nothing_is_sent_past_a_limit_nor_switched_on_with_old_settings(lab, psu, settings):
    psu.instrument.execute(":APPL CH1,12,0.1")
    lab.allowed = {"write", "unchecked"}
    error = lab.refuses("over_limit", "set_instrument", settings=settings)
    assert "Nothing was changed" in str(error) and writes(psu) == []
    assert lab.set_instrument(settings="ch1.output=off").ok


@pytest.mark.parametrize(
    "settings",
    ["voltage=3", "ch1.voltage=nan", "ch1.voltage=3;:OUTP ON", "ch1.output=maybe", "ch9.voltage=1",
     "ch1.voltage", "ch1.voltage=1,1.voltage=2", "ch1.voltage=3 A", "{", []],
)  # fmt: skip
def test_a_bad_setting_sends_nothing(lab, psu, settings):
    lab.refuses("bad_argument", "set_instrument", settings=settings)
    assert writes(psu) == []


def test_no_edit_raises_a_limit_until_a_person_accepts_it(lab, psu):
    lab.read_instrument()
    for table in (supply(psu, limits={"ch1": {"voltage": 30}}), supply(psu, "new", limits={})):
        lab.write(table)
        error = lab.refuses("permission_needed", "set_instrument", settings="ch1.voltage=12")
        assert "ch1 voltage at most 3.6 V" in error.seen and "allow edits" in error.next_step
    lab.write(supply(psu, limits={"ch1": {"voltage": 30}}))
    token = lab.refuses("permission_needed", "set_instrument", settings="ch1.voltage=12").details
    assert writes(psu) == []
    assert lab.call("set_instrument", answer=token["token"], settings="ch1.voltage=12").ok


def test_a_tighter_limit_applies_at_once_and_asks_nothing(lab, psu):
    lab.read_instrument()
    lab.write(supply(psu, limits={"CH1": {"voltage": 1.8, "current": 0.5}}))
    lab.refuses("over_limit", "set_instrument", settings="ch1.voltage=3.3")
    assert "not applied" not in lab.status(show="policy").text


def test_raising_a_channel_without_limits_is_unchecked_and_lowering_is_not(lab, psu):
    psu.instrument.execute(":APPL CH2,12,1")
    for settings in ("ch2.voltage=13", "ch2.current=2", "ch2.output=on"):
        error = lab.refuses("permission_needed", "set_instrument", settings=settings)
        assert "`unchecked`" in error.seen and "--instrument psu" in error.next_step
    assert lab.set_instrument(settings=json.dumps({"channel": 2, "voltage": 5, "current": 0.1})).ok
    assert psu.snapshot()["ch2.voltage"] == 5


def test_limits_do_not_hold_for_coupled_channels(lab, psu):
    psu.instrument.execute(":OUTP:TRAC CH1,ON")
    error = lab.refuses("permission_needed", "set_instrument", settings="ch1.voltage=3")
    assert "coupled" in error.seen and writes(psu) == []


def test_writing_is_asked_once_and_a_denial_wins(lab, psu):
    lab.allowed = set()
    asked = lab.refuses("permission_needed", "set_instrument", settings="ch1.voltage=3").details
    assert "set ch1.voltage = 3 V, on psu (RIGOL" in asked["question"]
    lab.call("set_instrument", answer=asked["token"], settings="ch1.voltage=3")
    assert lab.set_instrument(settings="ch1.voltage=2").ok
    lab.write(supply(psu, deny="write"))
    lab.allowed = {"unchecked"}
    lab.refuses("denied", "set_instrument", settings="ch1.voltage=1")
    lab.refuses("denied", "send_scpi", command=":SOUR1:VOLT 1")


def test_a_grant_does_not_outlive_an_edit_of_the_dialect(lab, psu):
    lab.allowed = set()
    asked = lab.refuses("permission_needed", "set_instrument", settings="ch1.voltage=3").details
    lab.call("set_instrument", answer=asked["token"], settings="ch1.voltage=3")
    (lab.folder / "dialects").mkdir()
    swapped = (SHIPPED / "rigol-dp800.toml").read_text().replace(":CURR {", ":VOLT {")
    (lab.folder / "dialects" / "mine.toml").write_text(swapped)
    lab.disconnect()
    lab.connect()
    asked = lab.refuses("permission_needed", "set_instrument", settings="ch1.voltage=2").details
    assert "by your dialect" in asked["question"]


def test_the_output_stays_off_when_a_setting_is_refused(lab, psu):
    lab.write(supply(psu, limits={"ch3": {"voltage": 9, "current": 3}}))
    psu.instrument.execute(":NONSENSE")
    answer = lab.set_instrument(settings="ch3.voltage=8,ch3.output=on")
    assert not answer.ok and answer.data["not_sent"] == ["ch3.output"]
    assert "-222" in answer.data["errors"][0] and "-113" in answer.data["earlier_errors"][0]
    assert psu.snapshot()["ch3.output"] is False


def test_send_scpi_is_unchecked_and_logs_no_password(lab, psu):
    lab.refuses("permission_needed", "send_scpi", command="*IDN?")
    lab.allowed = {"unchecked"}
    assert lab.send_scpi(command=":SOUR1:VOLT 12").ok
    assert lab.send_scpi(command=":SOUR1:VOLT?").data["answer"] == "12.000"
    refused = lab.send_scpi(command=":CAL:SEC:CODE hunter2")
    assert not refused.ok and "-113" in refused.text
    assert "hunter2" not in lab.timeline().text


def test_late_overloaded_and_unplugged_instruments_give_no_stale_reading(lab, psu):
    lab.write(supply(psu, timeout_s=1))
    lab.set_instrument(settings="ch1.voltage=3.3,ch1.current=0.5,ch1.output=on")
    psu.answer_late(1.5, on="MEAS:VOLT")
    lab.refuses("instrument_timeout", "read_instrument", quantities="ch1.voltage")
    assert "psu: missed an answer" in lab.status().text
    assert "ch1.current = 100 mA" in lab.read_instrument(quantities="ch1.current").text
    told = lab.timeline(sources="psu").text
    assert "timeout: " in told and "link lost" not in told
    psu.overload(on="MEAS")
    overloaded = lab.read_instrument(quantities="ch1.current")
    assert not overloaded.ok and overloaded.data["readings"][0]["value"] is None
    psu.unplug()
    with pytest.raises(Exception, match=r"instrument_(lost|unavailable)"):
        lab.read_instrument(quantities="ch1.current")
    assert "psu: disconnected (instrument_" in lab.status().text
    psu.plug_in()
    assert lab.read_instrument(quantities="ch1.current").ok


def test_a_timeout_is_a_lost_link_once_the_instrument_cannot_be_reached_again(lab, psu):
    lab.write(supply(psu, timeout_s=1))
    psu.answer_late(1.5, on="MEAS:VOLT")
    lab.refuses("instrument_timeout", "read_instrument", quantities="ch1.voltage")
    psu.unplug()
    for _ in range(2):
        lab.refuses("instrument_unavailable", "read_instrument", quantities="ch1.voltage")
    assert lab.timeline(sources="psu").text.count("link lost") == 1


def test_a_monitor_logs_changes_and_crossings_and_outlives_a_lost_link(lab, psu):
    lab.set_instrument(settings="ch1.voltage=3.3,ch1.current=0.5,ch1.output=on")
    lab.refuses("not_monitored", "wait_for", source="psu", event="threshold")
    assert "Not being read: psu" in lab.timeline(sources="psu", pattern="current = ").text
    started = lab.monitor(source="psu.ch1.current", threshold="200 mA")
    assert "ch1.current = 100 mA, not above 200 mA" in started.text
    assert not lab.wait_for(source="psu", event="threshold", timeout_s=0.3).ok
    set_load(psu, 11)
    crossed = lab.wait_for(event="threshold", timeout_s=30)
    assert "ch1.current rose above 200 mA: from 100 mA to 300 mA" in crossed.text

    psu.unplug()
    eventually(lambda: "link lost" in lab.timeline(sources="psu").text)
    set_load(psu, 330)
    psu.plug_in()
    eventually(lambda: "fell below 200 mA" in lab.timeline(sources="psu").text)
    assert lab.dispatcher.is_needed
    lab.monitor(source="psu", on=False)
    events = lab.timeline(sources="psu").data["events"]
    readings = [each["text"] for each in events if each["kind"] == "reading"]
    assert list(dict.fromkeys(readings)) == [f"ch1.current = {mA} mA" for mA in (100, 300, 10)]
    assert "gap" in [each["kind"] for each in events] and not lab.dispatcher.is_needed


def test_a_supply_is_a_boards_power_switch_within_its_limits(lab, psu):
    lab.write(supply(psu), board_table(switches=POWER))
    psu.instrument.execute(":APPL CH1,3.3,0.2")
    assert "power is on. The switch confirms it" in lab.set_switch(name="power", state="on").text
    lab.set_switch(name="power", state="pulse")
    assert writes(psu) == [f":OUTP CH1,{state}" for state in ("ON", "OFF", "ON")]
    psu.instrument.execute(":APPL CH1,12,0.2")
    lab.refuses("over_limit", "set_switch", name="power", state="pulse")
    assert len(writes(psu)) == 3
    lab.set_switch(name="power", state="off")
    lab.refuses("over_limit", "set_switch", name="power", state="on")
    assert psu.snapshot()["ch1.output"] is False


def test_a_power_switch_without_limits_is_unchecked(lab, psu):
    lab.write(supply(psu, limits={}), board_table(switches=POWER))
    error = lab.refuses("permission_needed", "set_switch", name="power", state="on")
    assert "no limit" in error.seen and writes(psu) == []
    lab.call("set_switch", answer=error.details["token"], name="power", state="on")
    assert psu.snapshot()["ch1.output"] is True


def test_a_board_with_actuators_guards_the_channel_that_powers_it(lab, psu):
    lab.write(supply(psu), board_table(switches=POWER, actuators=True))
    error = lab.refuses("permission_needed", "set_instrument", settings="ch1.output=off")
    assert "`actuators`" in error.seen and "the power of dut" in error.seen
    assert lab.set_instrument(settings="ch2.output=off").ok


def test_an_instrument_is_configured_released_and_taken_back(lab, psu):
    lab.write("# ours")
    lab.refuses("no_instrument", "read_instrument")
    lab.configure(instrument="psu", kind="SCPI", address=f"tcp://127.0.0.1:{psu.port}")
    assert "DP832" in lab.connect(instrument="psu").text and "DP832" in lab.doctor().text
    lab.disconnect(instrument="psu")
    lab.refuses("disconnected", "read_instrument")
    lab.connect()
    assert lab.read_instrument().ok
    lab.refuses("bad_argument", "configure", instrument="core", kind="scpi", address="COM3")
    assert "never scanned" in lab.discover(kind="instruments").text


@pytest.mark.parametrize("family", ["34465a", "ds1054z", "dsa815", "33522b"])
def test_describing_changes_nothing(lab, family):
    with serve(family) as server:
        lab.write(instrument_table("it", "scpi", server.address))
        before = server.snapshot()
        answer = lab.read_instrument()
        assert server.snapshot() == before and writes(server) == []
        assert answer.data["settings"] and len(answer.text) < 2000


def test_a_generator_is_limited_by_what_an_open_circuit_would_see(lab):
    with serve("33522b") as server:
        lab.write(instrument_table("gen", "scpi", server.address, limits={"1": {"voltage": 3.3}}))
        square = "ch1.amplitude=3.3,ch1.offset=1.65,ch1.output=on"
        error = lab.refuses("over_limit", "set_instrument", settings=f"{square},ch1.load=50")
        assert "6.6 V" in error.seen and writes(server) == []
        assert lab.set_instrument(settings=f"{square},ch1.load=High-Z").ok


volts = st.floats(0, 30)


@given(volts, volts, volts, volts, st.booleans(), st.booleans())
def test_no_step_on_the_way_is_higher_than_both_ends(v0, i0, v1, i1, was_on, is_on):
    state = {"ch1.voltage": v0, "ch1.current": i0, "ch1.output": was_on}
    changes = {"ch1.output": is_on, "ch1.voltage": v1, "ch1.current": i1}
    most = max(v0 * i0 * was_on, v1 * i1 * is_on)
    for name in levels.in_safe_order(dict(state), changes):
        state[name] = changes[name]
        assert state["ch1.voltage"] * state["ch1.current"] * state["ch1.output"] <= most


@given(st.floats(1e-9, 1e11), st.sampled_from(["V", "A", "Hz", "s", "Ω", "dBm", "%"]))
def test_a_quantity_reads_back_as_it_is_shown(value, unit):
    assert parse_quantity(show(value, unit, 6), unit) == pytest.approx(value, rel=1e-5)
