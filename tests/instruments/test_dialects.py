"""Every shipped dialect against a simulator written apart from it, and users' own dialect files."""

import contextlib
import re
from pathlib import Path

import pytest

from firmhand.drivers.instruments.scpi import vocabulary
from firmhand.drivers.instruments.scpi.catalogue import SHIPPED, choose_dialect, load_dialect
from firmhand.drivers.instruments.scpi.instrument import ScpiInstrument
from firmhand.model.errors import FirmhandError
from firmhand.model.instrument import InstrumentKind
from tests.instruments.simulators import FAMILIES, serve
from tests.instruments.simulators.acquisition import Square

SUPPLIES = ["dp832", "e36312a", "spd3303x"]
METERS = ["34465a", "sdm3055", "34401a"]
SCOPES = ["ds1054z", "dsox2024a"]
ANALYSERS = ["dsa815", "ssa3021x"]
GENERATORS = ["33522b", "dg1022z"]
EXAMPLE = re.search(
    r"```toml\n(format = 1.*?)```",
    (Path(__file__).parents[2] / "docs/dialects.md").read_text(encoding="utf-8"),
    re.DOTALL,
)[1]

# For each of our settings: a value, and the simulator's own name for where it must land.
NUMBERS = {
    "voltage": (2.5, "voltage"),
    "current": (0.25, "current"),
    "ovp": (4.5, "ovp"),
    "ocp": (0.75, "ocp"),
    "range": (1000, "VOLT.range"),
    "nplc": (1, "VOLT.nplc"),
    "trigger_count": (3, "triggers"),
    "sample_count": (4, "samples"),
    "scale": (0.5, "scale"),
    "offset": (0.25, "offset"),
    "probe": (100, "probe"),
    "timebase": (2e-6, "timebase"),
    "delay": (1e-5, "position"),
    "memory_depth": (120_000, "depth"),
    "trigger_level": (0.7, "trigger.level"),
    "centre": (433.92e6, "centre"),
    "span": (2e6, "span"),
    "rbw": (3e3, "rbw"),
    "attenuation": (25, "attenuation"),
    "sweep_time": (0.02, "sweep_time"),
    "reference_level": (-15, "reference"),
    "frequency": (32768.5, "frequency"),
    "amplitude": (1.25, "amplitude"),
    "duty": (30, "duty"),
    "load": (75, "load"),
}


@contextlib.contextmanager
def opened(family, named=None, folders=(), identity=None, **options):
    if family == "34401a":  # it shares its commands with the Truevolt meters
        family, identity = "34465a", "HEWLETT-PACKARD,34401A,0,11-5-2"
    with serve(family, **options) as server, contextlib.closing(ScpiInstrument()) as driver:
        server.instrument.identity = identity or server.instrument.identity
        if "34401A" in server.instrument.identity:
            server.instrument.expose(":CALCulate:STATe", lambda _: "scaled")
        yield server, driver, driver.open(server.address, 9600, 20, named, list(folders))


def set_all(driver, settings):
    for name, value in settings.items():
        driver.write_setting(name, value)


def values(driver, names):
    return {reading.quantity: reading.value for reading in driver.measure(list(names))}


@pytest.mark.parametrize("family", FAMILIES)
def test_opening_and_reading_everything_sends_only_queries_and_changes_nothing(family):
    with serve(family) as untouched:
        before = untouched.snapshot()
    with opened(family) as (server, driver, can):
        driver.read_settings(list(can.settings))
        driver.measure(list(can.quantities))
        assert [line for line in server.log if not line.split()[0].endswith("?")] == []
        assert server.snapshot() == before
        assert server.instrument.errors == []


@pytest.mark.parametrize("family", [*FAMILIES, "34401a"])
def test_every_setting_is_written_and_read_back(family):
    with opened(family) as (server, driver, can):
        for name, setting in can.settings.items():
            channel, _, leaf = name.rpartition(".")
            if name == "coupling":
                continue
            if leaf == "duty":
                driver.write_setting(f"{channel}.shape", "square")
            before = driver.read_settings([name])[name]
            tried = [not before] if setting.is_switch else list(setting.choices)
            for value in tried:
                driver.write_setting(name, value)
                assert driver.read_settings([name]) == {name: value}
            if setting.unit or not tried:
                number, key = NUMBERS[leaf]
                driver.write_setting(name, number)
                assert driver.read_settings([name]) == {name: pytest.approx(number)}
                held = float(server.snapshot()[f"{channel}.{key}".lstrip(".")])
                sign = -1 if (family, leaf) == ("dsox2024a", "offset") else 1
                assert (name, held) == (name, pytest.approx(sign * number))
            driver.write_setting(name, before)
            assert (name, driver.errors(), server.instrument.errors) == (name, [], [])


@pytest.mark.parametrize("family", SUPPLIES)
def test_each_channel_of_a_supply_measures_its_own_load(family):
    with opened(family, load=lambda channel, volts: volts / (10 * channel)) as (_, driver, can):
        for n, channel in enumerate(can.channels, 1):
            names = [f"{channel}.{leaf}" for leaf in ("voltage", "current", "power")]
            driver.write_setting(f"{channel}.voltage", 1.5 * n)
            assert values(driver, names) == dict.fromkeys(names, 0)
            driver.write_setting(f"{channel}.output", True)
            assert list(values(driver, names).values()) == pytest.approx([1.5 * n, 0.15, 0.225 * n])


@pytest.mark.parametrize(
    ("family", "command", "coupling"),
    [
        ("dp832", ":OUTP:TRAC CH1,ON", "tracking"),
        ("dp832", ":OUTP:TRAC CH2,ON", "tracking"),
        ("e36312a", "OUTP:TRAC ON", "tracking"),
        ("e36312a", "OUTP:PAIR SER", "series"),
        ("e36312a", "OUTP:PAIR PAR", "parallel"),
        ("e36312a", "OUTP:COUP:CHAN CH1,CH2", "switched-together"),
        ("spd3303x", "OUTP:TRACK 1", "series"),
        ("spd3303x", "OUTP:TRACK 2", "parallel"),
    ],
)
def test_coupled_channels_are_told_and_cannot_be_set(family, command, coupling):
    with opened(family) as (server, driver, _):
        assert driver.read_settings(["coupling"]) == {"coupling": "independent"}
        server.instrument.execute(command)
        assert driver.read_settings(["coupling"]) == {"coupling": coupling}
        with pytest.raises(FirmhandError, match="can only be read"):
            driver.write_setting("coupling", "independent")


@pytest.mark.parametrize("family", METERS)
def test_a_meter_gives_only_the_quantity_of_its_present_function(family):
    nodes = [
        "VOLT",
        "VOLT:AC",
        "CURR",
        "CURR:AC",
        "RES",
        "FRES",
        "FREQ",
        "PER",
        "CAP",
        "CONT",
        "DIOD",
    ]
    inputs = {node: (index + 1) * 1e-6 for index, node in enumerate(nodes)}
    expected = dict(
        zip(vocabulary.QUANTITIES[InstrumentKind.MULTIMETER], inputs.values(), strict=True)
    )
    with opened(family, inputs=inputs) as (_, driver, can):
        for function in can.quantities:
            driver.write_setting("function", function)
            assert values(driver, can.quantities) == {
                name: pytest.approx(expected[name]) if name == function else None
                for name in can.quantities
            }
        assert "set function to voltage_dc" in driver.measure(["voltage_dc"])[0].problem
        assert driver.read_settings(["nplc"]) == {"nplc": "n/a while function is diode"}
        with pytest.raises(FirmhandError, match="cannot be set while function is diode"):
            driver.write_setting("nplc", 1)


@pytest.mark.parametrize("family", METERS)
@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("VOLT:RANG 0.1", "overload"),
        ("TRIG:SOUR EXT", "set trigger_source to immediate"),
        ("CALC:SCAL ON", "set math to off"),
        ("SAMP:COUN 5", "set sample_count to 1"),
    ],
)
def test_an_overloaded_or_waiting_meter_gives_no_value(family, command, problem):
    with opened(family, inputs={"VOLT": -3.3}) as (server, driver, _):
        assert values(driver, ["voltage_dc"]) == {"voltage_dc": -3.3}
        server.instrument.execute(command)
        [reading] = driver.measure(["voltage_dc"])
        assert reading.value is None
        assert reading.problem.endswith(problem)


@pytest.mark.parametrize(
    ("family", "command", "quantity", "remedy"),
    [
        ("34465a", "VOLT:NULL ON", "voltage_dc", "null to off"),
        ("sdm3055", "VOLT:NULL ON", "voltage_dc", "null to off"),
        ("ds1054z", ":CHAN1:UNIT AMP", "ch1.vpp", "ch1.unit to volts"),
        ("dsox2024a", ":CHAN1:UNIT AMP", "ch1.mean", "ch1.unit to volts"),
        ("dsa815", ":DISP:WIN:TRAC:X:SCAL:SPAC LOG", "peak_frequency", "frequency_axis to linear"),
    ],
)
def test_a_number_that_means_something_else_is_no_reading(family, command, quantity, remedy):
    with opened(family) as (server, driver, _):
        server.instrument.execute(command)
        [reading] = driver.measure([quantity])
        assert (reading.value, reading.problem.rpartition("set ")[2]) == (None, remedy)


@pytest.mark.parametrize("family", SCOPES)
def test_a_scope_measures_every_quantity_in_si_units(family):
    signal = Square(hertz=1000, low=1, high=3, duty=0.25, edge_s=5e-5)
    expected = {"frequency": 1000, "period": 1e-3, "duty": 25, "vpp": 2, "mean": 1.5, "rms": 1.71}
    expected |= {"min": 1, "max": 3, "rise_time": 4e-5, "fall_time": 4e-5}
    with opened(family, inputs={3: signal}) as (_, driver, can):
        assert "set ch3.enabled to on" in driver.measure(["ch3.vpp"])[0].problem
        driver.write_setting("ch3.enabled", True)
        measured = values(driver, [name for name in can.quantities if name.startswith("ch3")])
        assert measured == {f"ch3.{k}": pytest.approx(v, rel=0.08) for k, v in expected.items()}


@pytest.mark.parametrize("family", SCOPES)
@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"running": False}, "set running to on"),
        ({"trigger_mode": "normal", "trigger_level": 9.0}, "its trace is old"),
        ({"timebase": 5.0}, "from before a change"),
        ({"ch1.scale": 0.01}, "off the screen"),
    ],
)
def test_a_scope_never_passes_off_an_old_or_clipped_trace(family, settings, problem):
    with opened(family) as (_, driver, _):
        driver.write_setting("trigger_mode", "normal")
        assert values(driver, ["ch1.vpp"]) == {"ch1.vpp": pytest.approx(3.3)}
        set_all(driver, settings)
        [reading] = driver.measure(["ch1.vpp"])
        assert reading.value is None
        assert problem in reading.problem


@pytest.mark.parametrize("family", ANALYSERS)
def test_an_analyser_finds_the_peak_of_a_live_trace_in_dbm_only(family):
    with opened(family, tones=[(433.92e6, -31.5), (434.3e6, -50)]) as (server, driver, can):
        set_all(driver, {"centre": 434e6, "span": 1e6, "rbw": 1e3})
        assert values(driver, can.quantities) == {
            "peak_frequency": pytest.approx(433.92e6, abs=1700),
            "peak_level": pytest.approx(-31.5),
        }
        for command, remedy in [
            (":INIT:CONT OFF", "running to on"),
            (":FORM REAL", "trace_format to text"),
            (":TRAC1:MODE MAXH", "trace_mode to live"),
            (":UNIT:POW DBUV", "level_unit to dbm"),
        ]:
            server.instrument.execute(command)
            [reading] = driver.measure(["peak_level"])
            assert (reading.value, reading.problem.rpartition("set ")[2]) == (None, remedy)


@pytest.mark.parametrize("family", GENERATORS)
def test_amplitude_is_peak_to_peak_whatever_unit_the_generator_shows(family):
    with opened(family) as (server, driver, _):
        server.instrument.execute(":SOUR2:VOLT:UNIT VRMS;:SOUR2:VOLT 1")
        assert driver.read_settings(["ch2.amplitude"])["ch2.amplitude"] == pytest.approx(2.828427)
        driver.write_setting("ch2.amplitude", 1.0)
        assert driver.errors() == []  # a write has no answer, so this shows that it has arrived
        assert server.snapshot()["ch2.amplitude"] == 1


@pytest.mark.parametrize(
    ("identity", "name", "channels"),
    [
        ("RIGOL TECHNOLOGIES,DP811A,DP8D1,00.01.14", "Rigol DP800", 1),
        ("RIGOL TECHNOLOGIES,DP821,DP8E1,00.01.14", "Rigol DP800", 2),
        ("Keysight Technologies,E36311A,MY1,1.0", "Keysight E36300", 3),
        ("Siglent Technologies,SPD3303X-E,SPD1,1.01,V3.0", "Siglent SPD3303X", 2),
        ("Keysight, 34461A, 1000, A.02.16", "Keysight Truevolt", 0),
        ("Siglent Technologies,SDM3065X-SC,SDM1,3.01", "Siglent SDM3000", 0),
        ("RIGOL TECHNOLOGIES,DS1104Z Plus,DS1ZC1,00.04.04", "Rigol DS1000Z", 4),
        ("RIGOL TECHNOLOGIES,DS1202Z-E,DS1ZE1,00.06.02", "Rigol DS1000Z", 2),
        ("AGILENT TECHNOLOGIES,MSO-X 3034A,MY1,02.41", "Keysight InfiniiVision", 4),
        ("KEYSIGHT TECHNOLOGIES,DSOX1202G,CN1,02.12", "Keysight InfiniiVision", 2),
        ("Agilent Technologies,33511B,MY1,3.05", "Keysight 33500", 1),
        ("RIGOL TECHNOLOGIES,DG1022 ,DG1D1,,00.02", None, None),
        ("RIGOL TECHNOLOGIES,DS1052E,DS1ED1,00.04", None, None),
        ("Agilent Technologies,E3631A,0,2.1", None, None),
    ],
)
def test_models_are_told_apart(identity, name, channels):
    dialect, model = choose_dialect(identity, None, []) or (None, None)
    assert (dialect and dialect.name, model and model.channels) == (name, channels)


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.toml")), ids=lambda path: path.stem)
def test_a_shipped_dialect_says_what_it_was_checked_against(path):
    assert load_dialect(path).checked_against


@pytest.mark.parametrize("saved", [EXAMPLE, "\ufeff" + EXAMPLE.replace("\n", "\r\n")])
def test_the_documented_example_drives_a_supply_that_must_select_its_channel(tmp_path, saved):
    (folder := tmp_path / "我的 dialects").mkdir()
    (folder / "Acme.TOML").write_bytes(saved.encode())
    identity = "ACME,PS302,1,1.0"
    with opened("dp832", identity=identity) as (_, _, can):
        assert can.kind is InstrumentKind.UNKNOWN
    with opened("dp832", folders=[folder], identity=identity) as (server, driver, can):
        set_all(driver, {"ch2.voltage": 12.0, "ch2.output": True})
        assert values(driver, ["ch1.voltage", "ch2.voltage"]) == {
            "ch1.voltage": 0,
            "ch2.voltage": 12,
        }
        assert server.snapshot()["ch2.voltage"] == 12
        assert can.settings["ch1.voltage"].maximum == 30


def test_a_users_dialect_wins_over_a_shipped_one(tmp_path):
    (path := tmp_path / "mine.toml").write_text(EXAMPLE.replace("^ACME,PS302", "DP832"))
    with opened("dp832", folders=[tmp_path / "absent", tmp_path]) as (_, _, can):
        assert can.channels == ("ch1", "ch2")
    path.write_text(EXAMPLE)
    with opened("dp832", named=path) as (_, _, can):
        assert can.channels == ("ch1", "ch2")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("format = 1", "", "The key `format` is required"),
        ("format = 1", "format = 2", "needs a newer firmhand"),
        ("format = 1", "format = ", "not valid TOML"),
        ("format = 1", "format = 1\n#" + "x" * 300_000, "larger than the limit of 256 KiB"),
        ('"supply"', '"load"', "`kind` should be"),
        ("select =", "selcet =", "Unknown key `selcet`. Did you mean `select`?"),
        ('"INST:NSEL {n}"', '"OUTP CH{n},ON"', "`select` must only select a channel"),
        ('select = "INST:NSEL {n}"', "", "`channel_settings.voltage` names no channel"),
        ("^ACME", "(ACME", "`models.identity` is not a regular expression"),
        ("channels = 2", "", "`models.channels` is required"),
        ('"ch1.voltage"', '"ch9.voltage"', "`models.ranges` names `ch9.voltage`"),
        ('"VOLT?"', '"*RST;VOLT?"', "`channel_settings.voltage.read` must be a single query"),
        ('"VOLT?"', '"VOLT? 1;OUTP ON"', "must be a single query"),
        ('"VOLT?"', '"VOLT?\\nOUTP ON"', "must be a single query"),
        ('"VOLT?"', '"*TST?"', "must be a single query"),
        ('"VOLT {value}"', '"VOLT 5"', "`channel_settings.voltage` has a `write` without {value}"),
        ('"VOLT {value}"', '"VOLT{ch} {value}"', "has {ch}, which stands for nothing"),
        ('"VOLT {value}"', '"VOLT {value}", unit = "mV"', "convert with `factor`"),
        ('"VOLT {value}"', '"VOLT {value}", needs.mode = 1', "voltage.needs.mode` must name"),
        ('"VOLT {value}"', '"VOLT {value}", needs.voltage = 1', "more than two deep"),
        ("[channel_settings]", "[settings]", "`settings.voltage` belongs under [channel_settings]"),
        ("output =", "out =", "A supply needs `channel_settings.output`"),
        ('"supply"', '"multimeter"', "would change the function and range"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_dialect_is_refused_with_its_key(tmp_path, right, wrong, message):
    assert right in EXAMPLE
    (tmp_path / "mine.toml").write_text(EXAMPLE.replace(right, wrong, 1))
    with pytest.raises(FirmhandError, match=re.escape(message)) as raised:
        choose_dialect("RIGOL TECHNOLOGIES,DP832,1,1", None, [tmp_path])
    assert (raised.value.code, raised.value.seen[:10]) == ("bad_dialect", "mine.toml:")
